//! What a follower publishes.

use std::sync::Arc;

use super::chain::Chain;
use super::mempool::Mempool;
use crate::{Changes, Error, Hash256, Result};

/// The chain and the mempool at one moment. Clones are cheap.
///
/// The mempool was read when the node's tip was this chain's or an earlier view's. So a transaction
/// that has left it for a block is in the chain.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// Higher in each later view.
    pub serial: u64,
    /// The blocks.
    pub chain: Arc<Chain>,
    /// Empty unless the follower reads the mempool.
    pub mempool: Arc<Mempool>,
    /// Whether the chain holds all blocks that are known to exist.
    pub is_synced: bool,
    /// False until the node, if there is one, has confirmed or replaced what the index began with.
    #[doc(hidden)]
    pub is_checked: bool,
    /// The height that the chain is heading for, once a node has said.
    pub target: Option<u32>,
    /// Whether the node answered the last poll.
    pub is_node_up: bool,
    /// Whether the last reading of the mempool worked.
    pub is_mempool_up: bool,
    /// True until the mempool has been read through once, or that has failed.
    pub is_mempool_loading: bool,
    /// The last ticket from [`refresh`](crate::FollowerHandle::refresh) that this view honours.
    pub refreshed: u64,
}

/// What a [`Follower`](crate::Follower) reports.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ChainEvent<'a> {
    /// Blocks that were connected, or named as known, are no longer in the chain.
    Disconnected {
        /// The lowest height to undo.
        from: u32,
    },
    /// The next blocks.
    Connected(&'a Changes),
    /// Transactions that were confirmed, replaced or evicted. This follows the block that confirms
    /// them, and precedes their replacements.
    MempoolRemoved(&'a [Hash256]),
    /// New unconfirmed transactions, parents first, without heights.
    MempoolAdded(&'a Changes),
    /// The view has changed.
    View(&'a View),
    /// Something that the user should know.
    Note(&'a str),
    /// A round of [`run`](crate::Follower::run) failed, and the next will try again.
    Fault(&'a Error),
    /// A round has worked after one that failed.
    Recovered,
}

/// Takes a follower's events.
pub(super) type Events<'a> = dyn FnMut(ChainEvent) -> Result<()> + 'a;
