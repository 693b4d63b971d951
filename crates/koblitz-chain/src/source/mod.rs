//! Sources of tweak rows.

mod batches;
mod folder;
mod getblock;
mod plan;
mod raw;
mod recognize;
mod stream;
mod table;

use std::ffi::OsStr;
use std::fmt;

pub(crate) use plan::{Columns, Plan, Read, Reader, Request, Unit, take_once};
pub use recognize::SourceOptions;

use crate::{Batch, Network, Result};

/// Something that tweak rows can be read from. A [`Job`](crate::Job) reads it.
///
/// Files and standard input are streams, and serve one job each.
pub struct Source {
    pub(crate) name: String,
    pub(crate) reader: Box<dyn Reader>,
}

impl Source {
    pub(crate) fn new(name: impl fmt::Display, reader: impl Reader + 'static) -> Self {
        Self { name: name.to_string(), reader: Box::new(reader) }
    }

    /// Opens a path, a node's URL or `-` for standard input, and recognises what it holds by its content.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self> {
        SourceOptions::new().open(location)
    }

    /// Rows from the caller. Each batch is one thread's work, so a few thousand rows suit best.
    pub fn from_batches<I>(batches: I) -> Self
    where
        I: IntoIterator<Item = Result<Batch>, IntoIter: Send + 'static>,
    {
        Self::new("rows in memory", batches::Batches(Some(Box::new(batches.into_iter()))))
    }

    /// Reads a table or `getblock` JSON from any stream, zstd-compressed or not. Errors cite `name`.
    pub fn from_reader(name: &str, reader: impl std::io::Read + Send + 'static) -> Result<Self> {
        recognize::text(stream::Stream::new(name.into(), Box::new(reader), None)?)
    }

    /// The network, if the data says.
    pub fn network(&self) -> Option<Network> {
        self.reader.network()
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}
