//! What there is to scan: snapshots of the index and the mempool, and the thread that renews them.

mod follower;
mod mempool;
mod pool;
mod snapshot;

use std::sync::Arc;

pub use follower::Follower;
pub use pool::{Pool, batch};
pub use snapshot::Chain;

/// The chain and the mempool, as subscriptions see them.
///
/// The pool was read when the node's tip was this chain's or an earlier view's. So a transaction
/// that has left it for a block is in the chain, and one in the chain never joins a later pool.
#[derive(Clone)]
pub struct View {
    /// Higher in each later view.
    pub serial: u64,
    pub chain: Arc<Chain>,
    pub pool: Arc<Pool>,
    pub status: Status,
    /// False until a node, if there is one, has confirmed or replaced what the index held at the start.
    pub is_checked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Status {
    /// Whether the index holds all blocks that are known to exist.
    pub is_synced: bool,
    /// The height that the index is heading for, if a node has said.
    pub target: Option<u32>,
}

impl View {
    /// One more than the highest height that is known to exist.
    pub fn known_end(&self) -> u64 {
        self.chain.end().max(self.status.target.map_or(0, |tip| u64::from(tip) + 1))
    }
}
