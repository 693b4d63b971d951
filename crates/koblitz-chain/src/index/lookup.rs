//! The writer's table from outpoints to the numbers of outputs, in a few sorted files.
//!
//! A segment's spends are sorted and joined with each file in one forward pass, newest file first,
//! since most coins are spent young. A file is pages of entries, each page followed by its CRC-32.
//! Then come the first entry of every page, and the CRC-32 of those.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::ops::Range;

use super::folder::{Folder, Staged};
use super::manifest::{Run, damaged};
use super::parquet::read_at;
use crate::{OutPoint, Result};

const PAGE_ENTRIES: usize = 256;
const ENTRY_BYTES: usize = 16;
const PAGE_BYTES: u64 = (PAGE_ENTRIES * ENTRY_BYTES + 4) as u64;

/// 96 bits that name an outpoint, above a 32-bit number.
///
/// With 64 bits, someone could grind a txid whose spend marks a stranger's coin as spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry(u128);

impl Entry {
    pub fn new(outpoint: OutPoint, number: u32) -> Self {
        let txid = u128::from_le_bytes(*outpoint.txid.0.first_chunk().expect("16 of 32 bytes"));
        Self(txid.wrapping_add(outpoint.vout.into()) << 32 | u128::from(number))
    }

    fn key(self) -> u128 {
        self.0 >> 32
    }

    fn number(self) -> u32 {
        self.0 as u32
    }

    fn from_bytes(bytes: &[u8; ENTRY_BYTES]) -> Self {
        Self(u128::from_le_bytes(*bytes))
    }
}

/// Sets `numbers[spend.number()]` for each of `spends` whose output is in `own` or in `runs`.
/// `own` is sorted.
pub(super) fn join(
    folder: &Folder,
    runs: &[Run],
    own: &[Entry],
    mut spends: Vec<Entry>,
    numbers: &mut [u32],
) -> Result<()> {
    spends.sort_unstable();
    let mut own = own.iter().peekable();
    spends.retain(|spend| {
        while own.next_if(|output| output.key() < spend.key()).is_some() {}
        let found = own.peek().filter(|output| output.key() == spend.key());
        found.map(|output| numbers[spend.number() as usize] = output.number()).is_none()
    });
    for run in runs.iter().rev() {
        if spends.is_empty() {
            break;
        }
        let mut file = RunFile::open(folder, run)?;
        let fences = file.fences()?;
        let mut missing = vec![];
        let mut rest = &spends[..];
        while let Some(first) = rest.first() {
            let next_page = fences.partition_point(|fence| fence.key() <= first.key());
            let is_in_page = |s: &&Entry| fences.get(next_page).is_none_or(|f| s.key() < f.key());
            let (here, later) = rest.split_at(rest.iter().take_while(is_in_page).count());
            let page = next_page.checked_sub(1).map_or(Ok(vec![]), |page| file.page(page))?;
            let page = page.as_chunks().0;
            for spend in here {
                let at = page.binary_search_by_key(&spend.key(), |b| Entry::from_bytes(b).key());
                match at.map(|at| Entry::from_bytes(&page[at]).number()) {
                    Ok(number) if number < run.end_output => {
                        numbers[spend.number() as usize] = number;
                    }
                    _ => missing.push(*spend),
                }
            }
            rest = later;
        }
        spends = missing;
    }
    Ok(())
}

/// Writes sorted entries as a run.
pub(super) fn write(
    file: Staged,
    entries: &[Entry],
    outputs: Range<u32>,
    heights: (u32, u32),
) -> Result<Run> {
    let mut writer = RunWriter::new(file);
    entries.iter().try_for_each(|&entry| writer.push(entry))?;
    writer.finish(outputs, heights)
}

/// Joins consecutive runs into one, without their void entries.
pub(super) fn merge(folder: &Folder, runs: &[Run], file: Staged) -> Result<Run> {
    let open = |run| Ok(Cursor { file: RunFile::open(folder, run)?, page: vec![], taken: 0 });
    let mut cursors = runs.iter().map(open).collect::<Result<Vec<_>>>()?;
    let mut heads = BinaryHeap::new();
    for (at, cursor) in cursors.iter_mut().enumerate() {
        heads.extend(cursor.next()?.map(|entry| Reverse((entry, at))));
    }
    let mut writer = RunWriter::new(file);
    while let Some(mut head) = heads.peek_mut() {
        let Reverse((entry, at)) = *head;
        writer.push(entry)?;
        match cursors[at].next()? {
            Some(next) => *head = Reverse((next, at)),
            None => _ = std::collections::binary_heap::PeekMut::pop(head),
        }
    }
    let oldest = &runs[0];
    let newest = &runs[runs.len() - 1];
    let heights = (oldest.file.heights().0, newest.file.heights().1);
    writer.finish(oldest.first_output..newest.end_output, heights)
}

struct RunFile<'a> {
    run: &'a Run,
    file: File,
    name: String,
}

impl<'a> RunFile<'a> {
    fn open(folder: &Folder, run: &'a Run) -> Result<Self> {
        let name = folder.path(&run.file.path).display().to_string();
        Ok(Self { run, file: folder.open(&run.file)?, name })
    }

    fn fences(&mut self) -> Result<Vec<Entry>> {
        let pages = (self.run.entries as usize).div_ceil(PAGE_ENTRIES);
        let start = u64::from(self.run.entries) * ENTRY_BYTES as u64 + 4 * pages as u64;
        Ok(self.checked(start, pages)?.as_chunks().0.iter().map(Entry::from_bytes).collect())
    }

    fn page(&mut self, page: usize) -> Result<Vec<u8>> {
        let entries = PAGE_ENTRIES.min(self.run.entries as usize - page * PAGE_ENTRIES);
        self.checked(page as u64 * PAGE_BYTES, entries)
    }

    /// Entries that are followed by their checksum.
    fn checked(&mut self, start: u64, entries: usize) -> Result<Vec<u8>> {
        let length = entries * ENTRY_BYTES;
        let bytes = read_at(&self.file, start, length as u64 + 4);
        let mut bytes = bytes.map_err(|error| error.in_file(&self.name))?;
        if bytes[length..] != crc32fast::hash(&bytes[..length]).to_le_bytes() {
            return Err(damaged("its checksum does not match").in_file(&self.name));
        }
        bytes.truncate(length);
        Ok(bytes)
    }
}

/// Reads a run's valid entries in order.
struct Cursor<'a> {
    file: RunFile<'a>,
    page: Vec<u8>,
    taken: usize,
}

impl Cursor<'_> {
    fn next(&mut self) -> Result<Option<Entry>> {
        while self.taken < self.file.run.entries as usize {
            if self.taken.is_multiple_of(PAGE_ENTRIES) {
                self.page = self.file.page(self.taken / PAGE_ENTRIES)?;
            }
            let entry = Entry::from_bytes(&self.page.as_chunks().0[self.taken % PAGE_ENTRIES]);
            self.taken += 1;
            if entry.number() < self.file.run.end_output {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }
}

struct RunWriter {
    file: Staged,
    /// Whole pages that are not yet written, and the one being filled.
    buffer: Vec<u8>,
    page_start: usize,
    fences: Vec<u8>,
    entries: u32,
}

impl RunWriter {
    fn new(file: Staged) -> Self {
        Self { file, buffer: vec![], page_start: 0, fences: vec![], entries: 0 }
    }

    fn push(&mut self, entry: Entry) -> Result<()> {
        if self.buffer.len() == self.page_start {
            self.fences.extend(entry.0.to_le_bytes());
        }
        self.buffer.extend(entry.0.to_le_bytes());
        self.entries += 1;
        if (self.entries as usize).is_multiple_of(PAGE_ENTRIES) {
            self.end_page();
            if self.buffer.len() >= 1 << 18 {
                self.file.write(&self.buffer)?;
                self.buffer.clear();
                self.page_start = 0;
            }
        }
        Ok(())
    }

    fn end_page(&mut self) {
        if self.buffer.len() > self.page_start {
            let checksum = crc32fast::hash(&self.buffer[self.page_start..]);
            self.buffer.extend(checksum.to_le_bytes());
            self.page_start = self.buffer.len();
        }
    }

    fn finish(mut self, outputs: Range<u32>, (first, last): (u32, u32)) -> Result<Run> {
        self.end_page();
        self.buffer.append(&mut self.fences);
        self.end_page();
        self.file.write(&self.buffer)?;
        Ok(Run {
            first_output: outputs.start,
            end_output: outputs.end,
            entries: self.entries,
            file: self.file.finish(first, last)?,
        })
    }
}
