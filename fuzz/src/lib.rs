//! What the targets share.

#[path = "../../crates/koblitz-chain/tests/support/mock_node.rs"]
pub mod mock_node;
#[path = "../../crates/koblitz-chain/tests/support/replay.rs"]
pub mod replay;
pub mod server;

use std::fmt::Display;
use std::fs;
use std::io::Cursor;
use std::sync::LazyLock;

use koblitz::PublicKey;
use koblitz_chain::{Hash256, Job, Node, Result, Source, SourceOptions};

use crate::mock_node::MockNode;

/// The bundled chain.
pub const REGTEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/regtest");
/// An index of it up to height 109, in 26 files.
pub const INDEX: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/koblitz-chain/tests/fixtures/index-v2");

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

/// As [`split`], at every marker.
pub fn parts(mut data: &[u8]) -> Vec<&[u8]> {
    let mut parts = vec![];
    while let Some((part, rest)) = split(data) {
        parts.push(part);
        data = rest;
    }
    parts.push(data);
    parts
}

/// Damages up to 32 files. Each five bytes of `edits` say where and how, up to eight times.
pub fn damage(files: &mut [Vec<u8>], edits: &[u8]) {
    for &[kind, high, middle, low, value] in edits.as_chunks().0.iter().take(8) {
        let file = &mut files[usize::from(kind >> 3) % files.len()];
        let at = u32::from_be_bytes([0, high, middle, low]) as usize % (file.len() + 1);
        let span = at..file.len().min(at + 8 * usize::from(value));
        match kind & 7 {
            0 => file.truncate(at),
            1 => file[at..].fill(0),
            2 => file[span].fill(0),
            3 => drop(file.drain(span)),
            4 => file.extend_from_within(span),
            _ => file[span].iter_mut().take(1).for_each(|byte| *byte ^= value),
        }
    }
}

/// The tests' stand-in for a node, at height 102, and a client of it. All inputs share them.
pub fn node() -> (&'static MockNode, Node) {
    static NODE: LazyLock<MockNode> = LazyLock::new(|| MockNode::start(102));
    static CLIENT: LazyLock<Node> = LazyLock::new(|| NODE.client());
    NODE.replay.settings().requests.clear();
    (&NODE, CLIENT.clone())
}
