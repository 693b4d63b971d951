//! Readers of files and streams, and of batches in memory.

pub(crate) mod batches;
pub(crate) mod folder;
pub(crate) mod getblock;
#[cfg(any(test, feature = "made-up"))]
pub(crate) mod made_up;
pub(crate) mod raw;
pub(crate) mod stream;
pub(crate) mod table;
