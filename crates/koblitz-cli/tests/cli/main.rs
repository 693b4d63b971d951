//! The real binary, run as a user would.

mod blocks;
mod explain;
mod folders;
mod node_files;
mod scan;
mod support;
mod tables;
mod wallets;
