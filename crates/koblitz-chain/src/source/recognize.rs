//! Telling sources apart by their content.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::stream::Stream;
use super::{Source, folder, getblock, raw, table};
use crate::{Error, Network, Result};

/// What some sources need beside their location.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    spent: Option<PathBuf>,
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

    /// As [`Source::open`], with these options.
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Source> {
        let path = Path::new(location.as_ref());
        let is_folder = path != "-" && path.is_dir();
        if let Some(spent) = &self.spent {
            if is_folder || (path == "-" && spent == path) {
                let cause = "--spent goes with a raw block in a file of its own";
                return Err(Error::mismatch(cause).in_file(path.display()));
            }
            return raw::open(Stream::open(path)?, Stream::open(spent)?);
        }
        if is_folder {
            return folder::open(path);
        }
        text(Stream::open(path)?)
    }
}

/// Opens a stream that should hold JSON or a table, and says what it is if not.
pub(super) fn text(stream: Stream) -> Result<Source> {
    let head = &stream.buffer[..];
    let refusal = match head {
        _ if head.trim_ascii().is_empty() && stream.at_end => "it is empty",
        _ if getblock::starts_like_json(head) => return Ok(getblock::open(stream)),
        [a, b, c, d, ..] if Network::from_magic([*a, *b, *c, *d]).is_some() => {
            "this is one of a node's block or undo files: give the folder that holds it"
        }
        _ if raw::holds_block(head) => {
            "a raw block does not hold the outputs that it spends: give them with --spent FILE"
        }
        [0x1f, 0x8b, ..] => "gzip is not read: use zstd, or pipe `gzip -dc` into `-`",
        [b'P', b'K', 3, 4, ..] => "this is a workbook or a zip archive: save the table as CSV",
        _ => return table::open(stream),
    };
    Err(Error::malformed(refusal).in_file(stream.name))
}
