//! Keeps an index at a node's tip.

use super::inbox::POLL_INTERVAL;
use crate::{ErrorKind, IndexEvent, IndexWriter, Job, Node, Result};

impl IndexWriter {
    /// As [`update`](Self::update) from the node's best chain, but starts over if that changes.
    pub fn sync(
        &mut self,
        node: &Node,
        job: &Job,
        mut events: impl FnMut(IndexEvent),
    ) -> Result<()> {
        let node = node.with_cancel(&job.cancel);
        loop {
            let mut source = node.source()?;
            let tip = source.reader.heights().map_or(0, |heights| *heights.end());
            let before = match source.reader.header(tip) {
                Err(error) if error.kind() == ErrorKind::Incomplete && has_moved(&node, tip)? => {
                    continue;
                }
                header => header?,
            };
            let Err(error) = self.update(&mut source, job, &mut events) else { return Ok(()) };
            // A reorg makes blocks vanish, or breaks the link between two of them.
            let may_be_reorg = matches!(
                error.kind(),
                ErrorKind::Incomplete | ErrorKind::Mismatch | ErrorKind::Malformed
            );
            if !may_be_reorg || node.source()?.reader.header(tip)? == before {
                return Err(error);
            }
        }
    }

    /// Calls [`sync`](Self::sync) twice a second until the job is cancelled, which is no error.
    ///
    /// It waits for an unavailable node however long that takes. Other faults end it.
    pub fn follow(
        &mut self,
        node: &Node,
        job: &Job,
        mut events: impl FnMut(IndexEvent),
    ) -> Result<()> {
        loop {
            match self.sync(node, job, &mut events) {
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    events(IndexEvent::Waiting(&error));
                }
                Err(error) if error.kind() != ErrorKind::Cancelled => return Err(error),
                _ => {}
            }
            if job.cancel.sleep(POLL_INTERVAL).is_err() {
                return Ok(());
            }
        }
    }
}

fn has_moved(node: &Node, tip: u32) -> Result<bool> {
    Ok(node.source()?.reader.heights().is_none_or(|heights| *heights.end() != tip))
}
