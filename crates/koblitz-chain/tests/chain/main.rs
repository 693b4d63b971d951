//! The public interface, on the bundled chain and a replay of its node.

mod changes;
mod explain;
mod follower;
mod mempool;
#[path = "../support/mock_node.rs"]
mod mock_node;
#[path = "../support/replay.rs"]
mod replay;
mod secrets;
