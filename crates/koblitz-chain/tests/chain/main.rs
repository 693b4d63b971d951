//! The public interface, on the bundled chain and a replay of its node.

mod changes;
#[path = "../support/replay.rs"]
mod replay;
