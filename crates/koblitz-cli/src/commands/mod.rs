//! One module for each command, with its `Args` and its `run`.

pub mod address;
pub mod completions;
pub mod explain;
pub mod index;
pub mod info;
pub mod scan;
pub mod serve;
pub mod tweaks;
pub mod verify;
