//! What the targets for chain data share.

use std::fmt::Display;
use std::fs;
use std::io::Cursor;

use koblitz::PublicKey;
use koblitz_chain::{Hash256, Job, Result, Source, SourceOptions};

/// An error must say something, and must be safe to print on a terminal.
pub fn check_error(error: impl Display) {
    let message = error.to_string();
    assert!(!message.is_empty() && !message.contains(char::is_control), "{message:?}");
}

/// Reads the whole source. `None` if it is refused.
pub fn rows(source: Result<Source>) -> Option<Vec<(Hash256, [u8; 33])>> {
    let mut rows = Vec::new();
    let read = |mut source| {
        Job::new().threads(1).tweaks(&mut source, |batch, _| {
            for row in batch.rows() {
                PublicKey::from_slice(&row.tweak()).expect("a checked tweak");
                assert!(row.outputs().is_none_or(|keys| keys.len() == row.prefixes().len()));
                rows.push((row.txid(), row.tweak()));
            }
            Ok(())
        })
    };
    source.and_then(read).map_err(check_error).ok().map(|_| rows)
}

/// Reads a stream: a table or `getblock` JSON.
pub fn read_text(bytes: &[u8]) -> Option<Vec<(Hash256, [u8; 33])>> {
    rows(Source::from_reader("input", Cursor::new(bytes.to_vec())))
}

/// Reads a block, or a list of transactions, with its spent outputs.
pub fn read_pair(block: &[u8], spent: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let block_path = folder.path().join("block");
    let spent_path = folder.path().join("spent");
    fs::write(&block_path, block).unwrap();
    fs::write(&spent_path, spent).unwrap();
    rows(SourceOptions::new().spent(spent_path).open(block_path));
}

/// Two inputs from one. They meet at a marker, since a length would not survive mutation.
pub fn split(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = data.windows(4).position(|window| window == b"====")?;
    Some((&data[..at], &data[at + 4..]))
}
