//! Finding a transaction whose rows are not neighbours, in a table of any length.
//!
//! Each row leaves a fingerprint. They are dealt into buckets, which overflow into a temporary
//! file, so that one bucket at a time can be sorted when the table has ended.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use crate::{Error, Result, Row};

const BUCKETS: usize = 256;
/// Half a million rows fit in memory, in 8 MiB.
const BUCKET_ROOM: usize = if cfg!(test) { 8 } else { 2048 };

/// From the top: 64 bits that tell the transaction, the first 32 of its txid, and 32 that tell
/// its outputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(u128);

impl Entry {
    pub fn of(row: Row) -> Self {
        let mut hasher = DefaultHasher::new();
        // Without the height: a transaction has the same outputs in any block.
        (row.txid().0, row.tweak()).hash(&mut hasher);
        let txid = u32::from_le_bytes(*row.txid().0.last_chunk().expect("4 of 32 bytes"));
        // A sum, so that their order makes no difference.
        let outputs = row.prefixes().fold(0, u64::wrapping_add);
        let outputs = (outputs ^ outputs >> 32) as u32;
        Self(u128::from(hasher.finish()) << 64 | u128::from(txid) << 32 | u128::from(outputs))
    }

    fn transaction(self) -> u128 {
        self.0 >> 32
    }
}

#[derive(Clone, Default)]
struct Bucket {
    entries: Vec<Entry>,
    /// Where its other entries are in the file.
    stored: Vec<Range<u64>>,
}

pub(super) struct Ledger {
    buckets: Vec<Bucket>,
    file: Option<File>,
    /// The file cannot be written, so all further entries stay in memory.
    is_file_full: bool,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); BUCKETS], file: None, is_file_full: false }
    }
}

impl Ledger {
    pub fn add(&mut self, entries: &[Entry]) {
        for &entry in entries {
            let bucket = &mut self.buckets[(entry.0 >> 64) as usize % BUCKETS];
            bucket.entries.push(entry);
            if bucket.entries.len() < BUCKET_ROOM || self.is_file_full {
                continue;
            }
            bucket.entries.sort_unstable();
            bucket.entries.dedup();
            if bucket.entries.len() > BUCKET_ROOM / 2 {
                self.is_file_full = bucket.store(&mut self.file).is_err();
            }
        }
    }

    /// Fails if two rows of one transaction have different outputs. A row may be repeated whole.
    pub fn check(&mut self) -> Result<()> {
        for mut bucket in std::mem::take(&mut self.buckets) {
            if let Some(file) = &mut self.file {
                bucket.load(file).map_err(|error| Error::from(error).about("a temporary file"))?;
            }
            bucket.entries.sort_unstable();
            let are_parts = |[a, b]: &&[Entry; 2]| a != b && a.transaction() == b.transaction();
            if let Some([part, _]) = bucket.entries.array_windows().find(are_parts) {
                return Err(Error::incomplete(format!(
                    "the outputs of the transaction whose txid starts with {:08x} are on rows that \
                     are not neighbours or differ in height, so payments may have been missed: \
                     sort the table by height and then by txid",
                    part.transaction() as u32
                )));
            }
        }
        Ok(())
    }
}

impl Bucket {
    fn store(&mut self, file: &mut Option<File>) -> io::Result<()> {
        let file = match file {
            Some(file) => file,
            None => file.insert(tempfile::tempfile()?),
        };
        let bytes: Vec<_> = self.entries.iter().map(|entry| entry.0.to_ne_bytes()).collect();
        let start = file.stream_position()?;
        file.write_all(bytes.as_flattened())?;
        self.stored.push(start..start + bytes.as_flattened().len() as u64);
        self.entries.clear();
        Ok(())
    }

    fn load(&mut self, file: &mut File) -> io::Result<()> {
        for range in &self.stored {
            let mut bytes = vec![[0; 16]; (range.end - range.start) as usize / 16];
            file.seek(SeekFrom::Start(range.start))?;
            file.read_exact(bytes.as_flattened_mut())?;
            self.entries.extend(bytes.into_iter().map(|bytes| Entry(u128::from_ne_bytes(bytes))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_forgotten_when_the_file_cannot_be_written() {
        let read_only = File::open(std::env::current_exe().unwrap()).unwrap();
        let mut ledger = Ledger { file: Some(read_only), ..Ledger::default() };
        ledger.add(&Vec::from_iter((0..100).map(|transaction| Entry(transaction << 32))));
        ledger.add(&[Entry(1)]);
        assert!(ledger.check().unwrap_err().to_string().contains("not neighbours"));
    }
}
