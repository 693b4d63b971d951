//! An index: tweak rows and spends in a folder of Parquet files, which a manifest ties together.
//!
//! `docs/index.md` describes the format. A commit stages new files, moves them into place,
//! replaces the manifest, and then retires the files that it no longer lists. The replacement is
//! the one step that counts: [`folder::Folder::tidy`] undoes or finishes the others after a crash.

mod append;
mod blocks;
mod draft;
mod folder;
mod ledger;
mod lookup;
mod manifest;
mod mentions;
mod open_files;
mod parquet;
mod sieve;
mod snapshot;
mod spent;
mod split;
#[cfg(test)]
mod tests;
mod update;
mod upgrade;
mod verify;
mod writer;

pub use blocks::{BlockReader, NumberedRows};
pub(crate) use parquet::LoneFile;
pub use parquet::memory;
pub use snapshot::Index;
pub(crate) use snapshot::doubtful_heights;
pub use spent::SpentOutputs;
pub use split::split;
pub use writer::{IndexEvent, IndexWriter};
