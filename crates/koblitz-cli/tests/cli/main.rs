//! The real binary, run as a user would.

mod blocks;
mod coins;
mod explain;
mod folders;
mod gpu;
mod index;
mod node_files;
#[path = "../../../koblitz-chain/tests/support/replay.rs"]
mod replay;
mod scan;
mod support;
mod tables;
mod tails;
mod wallets;
