//! Tells a consumer of each block's changes once, and of the blocks that it must undo.

use super::chain::Chain;
use super::headers::first_replaced;
use super::view::{ChainEvent, Events};
use crate::{Error, Hash256, Job, Result, Source};

/// After a deeper reorg than this, the consumer starts again.
const REMEMBERED: usize = 2000;

/// How far a consumer has come.
pub(super) struct Delivery {
    /// The first height that it wants.
    first: u32,
    /// Blocks that it has, ascending, up to its last.
    known: Vec<(u32, Hash256)>,
}

impl Delivery {
    pub fn new(first: u32, known: impl IntoIterator<Item = (u32, Hash256)>) -> Self {
        let mut known = Vec::from_iter(known);
        known.sort_unstable_by_key(|(height, _)| *height);
        Self { first, known }
    }

    /// The lowest height whose header is needed.
    pub fn lowest(&self) -> u32 {
        self.known.first().map_or(self.first, |(height, _)| *height)
    }

    pub fn is_ahead_of(&self, chain: &Chain) -> bool {
        self.known.last().is_some_and(|(height, _)| u64::from(*height) >= chain.end())
    }

    fn next(&self) -> u32 {
        self.known.last().map_or(0, |(height, _)| height + 1).max(self.first)
    }

    /// Brings the consumer to the chain's tip, with blocks from `source`.
    pub fn catch_up(
        &mut self,
        chain: &Chain,
        source: impl FnOnce() -> Result<Source>,
        job: &Job,
        events: &mut Events,
    ) -> Result<()> {
        let Some(tip) = chain.heights().map(|heights| *heights.end()) else { return Ok(()) };
        let differs = |height, hash| chain.hash(height).is_some_and(|ours| ours != hash);
        let comparable = self.known.partition_point(|(height, _)| *height <= tip);
        let is_kept = |place: usize| Ok(!differs(self.known[place].0, self.known[place].1));
        if let Some(place) = first_replaced(comparable, is_kept)? {
            // Nothing vouches for the blocks between two that are known.
            let from = self.known[..place].last().map_or(self.first, |(height, _)| height + 1);
            events(ChainEvent::Disconnected { from })?;
            self.known.truncate(place);
        }
        if self.next() > tip {
            return Ok(());
        }
        let job = job.clone().from_height(self.next()).to_height(tip);
        job.changes(&mut source()?, |changes, _| {
            if changes.blocks().iter().any(|block| differs(block.height, block.hash)) {
                return Err(Error::incomplete("the chain changed while it was read"));
            }
            events(ChainEvent::Connected(changes))?;
            self.known.extend(changes.blocks().iter().map(|block| (block.height, block.hash)));
            if self.known.len() > 2 * REMEMBERED {
                self.known.drain(..self.known.len() - REMEMBERED);
            }
            Ok(())
        })?;
        // A source need not name its blocks.
        self.known.extend((self.next()..=tip).filter_map(|at| Some((at, chain.hash(at)?))));
        Ok(())
    }
}
