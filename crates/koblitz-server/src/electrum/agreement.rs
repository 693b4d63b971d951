//! How much of our chain a connection's upstream server has too.
//!
//! Only that much can be fetched from it. Either side may be ahead, or on another branch.

use std::sync::Arc;
use std::time::Duration;

use koblitz_chain::{Chain, View};
use tokio::sync::watch;
use tokio::time::sleep;

use super::protocol::Tip;
use super::upstream::Upstream;

/// The pause after the upstream server has refused a header below its own tip.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Agreement {
    pub chain: Arc<Chain>,
    /// Below this height, the upstream server has the blocks of `chain`.
    pub end: u64,
    /// That server's tip.
    pub theirs: Tip,
}

/// `None` while the link is down, or the two chains are being compared.
pub type Agreements = watch::Receiver<Option<Agreement>>;

impl Agreement {
    /// Below this height, the upstream server has the blocks of another state of our chain.
    pub fn end_on(&self, chain: &Chain) -> u64 {
        valid_end(self.end, &self.chain, chain)
    }
}

/// What remains of the heights below `end` of `chain` in another state of it.
pub fn valid_end(end: u64, chain: &Chain, other: &Chain) -> u64 {
    chain.fork_with(other).map_or(end, |fork| end.min(fork.into()))
}

/// Compares the chains again whenever either has changed.
pub async fn maintain(
    mut views: watch::Receiver<View>,
    mut upstream: Upstream,
    agreements: watch::Sender<Option<Agreement>>,
) {
    loop {
        let chain = views.borrow_and_update().chain.clone();
        let theirs = *upstream.tip.borrow_and_update();
        // Most comparisons need no call, and then nobody sees this.
        agreements.send_replace(None);
        if let Some(theirs) = theirs {
            let Some(end) = common_end(&chain, theirs, &upstream).await else {
                sleep(RETRY).await;
                continue;
            };
            if *upstream.tip.borrow() == Some(theirs) {
                agreements.send_replace(Some(Agreement { chain: chain.clone(), end, theirs }));
            }
        }
        let is_open = tokio::select! {
            view = views.wait_for(|view| !Arc::ptr_eq(&view.chain, &chain)) => view.is_ok(),
            changed = upstream.tip.changed() => changed.is_ok(),
        };
        if !is_open {
            return;
        }
    }
}

/// A height below which the chains are the same. Across a deep fork it errs on the low side.
async fn common_end(chain: &Chain, theirs: Tip, upstream: &Upstream) -> Option<u64> {
    let mut end = chain.end().min(theirs.end());
    let mut step = 0;
    // Rows from a table have no headers to compare.
    while let Some(ours) = end.checked_sub(1).and_then(|height| chain.block(height as u32)) {
        let is_same = match theirs.height - ours.height {
            0 => theirs.header == ours.header,
            1 => theirs.header[4..36] == ours.hash.to_wire(),
            _ => upstream.block(ours.height).await?.header == ours.header,
        };
        if is_same {
            break;
        }
        end = end.saturating_sub(1 + step / 2);
        step += 1 + step / 2;
    }
    Some(end)
}
