//! One module for each command, with its `Args` and its `run`.

pub mod address;
pub mod coins;
pub mod completions;
pub mod explain;
pub mod index;
pub mod info;
pub mod scan;
pub mod serve;
pub mod sweep;
pub mod tweaks;
pub mod verify;
pub mod wallet;
pub mod watch;
