//! Following a chain as it grows: polling, fork-finding, cached headers and the mempool.

mod chain;
mod delivery;
mod follower;
mod headers;
mod inbox;
mod mempool;
mod sync;
mod tracker;
mod unconfirmed;
mod view;

pub use chain::Chain;
pub use follower::Follower;
pub use inbox::FollowerHandle;
pub use mempool::Mempool;
pub use view::{ChainEvent, View};
