//! Telling sources apart by their content.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::index::LoneFile;
use crate::source::stream::Stream;
use crate::source::{batches, folder, getblock, raw, table};
use crate::{Batch, Error, Hint, Index, Network, Node, NodeOptions, Result, Source, tabular};

impl Source {
    /// Opens a path, a node's URL or `-` for standard input, and recognises what it holds by its content.
    ///
    /// With the feature `remote`, `grpc://HOST:PORT` and `grpcs://HOST` name a BlindBit server. Such a
    /// source blocks on a runtime of its own, so async code must use it through `spawn_blocking`.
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
        text(Stream::new(name.into(), Box::new(reader), None)?)
    }
}

/// What some sources need beside their location.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    spent: Option<PathBuf>,
    node: NodeOptions,
}

impl SourceOptions {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// The file with the outputs that a raw block, or a list of transactions, spends.
    pub fn spent(mut self, path: impl Into<PathBuf>) -> Self {
        self.spent = Some(path.into());
        self
    }

    /// How to talk to a node.
    pub fn node(mut self, options: NodeOptions) -> Self {
        self.node = options;
        self
    }

    /// The node at `location`, if that is a URL. Nothing is sent to it yet.
    #[doc(hidden)]
    pub fn node_at(&self, location: impl AsRef<OsStr>) -> Result<Option<Node>> {
        let text = location.as_ref().to_string_lossy();
        let location = Path::new(&location);
        if !text.contains("://") || is_server(&text) || location.exists() {
            return Ok(None);
        }
        if self.spent.is_some() {
            let cause = "<hint> goes with a raw block, not with a node";
            return Err(Error::mismatch(cause).with_hint(Hint::Spent));
        }
        Node::new(&text, self.node.clone()).map(Some)
    }

    /// As [`Source::open`], with these options.
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Source> {
        if let Some(node) = self.node_at(&location)? {
            return node.source();
        }
        let path = Path::new(location.as_ref());
        if let Some(url) = path.to_str().filter(|url| is_server(url)) {
            return self.server(url);
        }
        let is_folder = path != "-" && path.is_dir();
        if let Some(spent) = &self.spent {
            if is_folder || (path == "-" && spent == path) {
                let cause = "<hint> goes with a raw block in a file of its own";
                return Err(Error::mismatch(cause).with_hint(Hint::Spent).in_file(path.display()));
            }
            return raw::open(Stream::open(path)?, Stream::open(spent)?);
        }
        if is_folder && Index::is_at(path) {
            return Ok(Index::open(path)?.source());
        }
        if is_folder {
            return folder::open(path);
        }
        if path != "-"
            && let Some(file) = LoneFile::open(path)?
        {
            return Ok(tabular::source(path.display(), file));
        }
        text(Stream::open(path)?)
    }

    #[cfg(feature = "remote")]
    fn server(&self, url: &str) -> Result<Source> {
        if self.spent.is_some() {
            let cause = "<hint> goes with a raw block, not with a server";
            return Err(Error::mismatch(cause).with_hint(Hint::Spent));
        }
        crate::remote::open(url, self.node.retry.clone())
    }

    #[cfg(not(feature = "remote"))]
    fn server(&self, _url: &str) -> Result<Source> {
        Err(Error::mismatch(
            "this build cannot read a BlindBit server: it lacks the feature `remote`",
        ))
    }
}

/// Whether `location` is the URL of a BlindBit server.
fn is_server(location: &str) -> bool {
    let scheme = location.split_once("://").map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("grpc") || scheme.eq_ignore_ascii_case("grpcs")
}

/// Opens a stream that should hold JSON or a table, and says what it is if not.
fn text(stream: Stream) -> Result<Source> {
    let head = &stream.buffer[..];
    let refusal = match head {
        _ if head.trim_ascii().is_empty() && stream.at_end => "it is empty",
        _ if getblock::starts_like_json(head) => return Ok(getblock::open(stream)),
        [a, b, c, d, ..] if Network::from_magic([*a, *b, *c, *d]).is_some() => {
            "this is one of a node's block or undo files: give the folder that holds it"
        }
        _ if raw::holds_block(head) => {
            let cause =
                "a raw block does not hold the outputs that it spends: give them with <hint>";
            return Err(Error::malformed(cause).with_hint(Hint::Spent).in_file(stream.name));
        }
        [b'P', b'A', b'R', b'1', ..] => "Parquet is read only from a plain file, not from a stream",
        [0x1f, 0x8b, ..] => "gzip is not read: use zstd, or pipe `gzip -dc` into `-`",
        [b'P', b'K', 3, 4, ..] => "this is a workbook or a zip archive: save the table as CSV",
        _ => return table::open(stream),
    };
    Err(Error::malformed(refusal).in_file(stream.name))
}
