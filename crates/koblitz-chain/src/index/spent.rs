//! Which outputs of rows are spent.
//!
//! Each segment lists the outputs that its own blocks spend. Nothing is ever updated: "spent as of a
//! height" is the union of those lists, and a reorg drops a list with its blocks.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use roaring::RoaringBitmap;

use super::Index;
use super::folder::{Folder, Staged};
use super::manifest::{Ledger, SpentFile, damaged};
use super::parquet::{FlatFile, read_at};
use crate::{Result, Spend};

/// Stands for an output that no row has: one without a tweak, or from below the index's start.
pub(super) const NO_OUTPUT: u32 = u32::MAX;

/// The numbers of spent outputs of rows, from [`Index::spent_outputs`].
#[derive(Clone, Default)]
pub struct SpentOutputs(RoaringBitmap);

impl SpentOutputs {
    /// For each of these numbers, whether its output is spent.
    pub fn flags(&self, numbers: Range<u32>) -> Vec<bool> {
        let mut flags = vec![false; numbers.len()];
        let set = |number: u32| flags[(number - numbers.start) as usize] = true;
        self.0.range(numbers.clone()).for_each(set);
        flags
    }

    /// How many of these numbers are spent.
    pub fn count(&self, numbers: Range<u32>) -> u64 {
        self.0.range_cardinality(numbers)
    }
}

impl fmt::Debug for SpentOutputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SpentOutputs").field(&self.0.len()).finish()
    }
}

/// Cut-through and a dust limit. They drop a whole row or nothing: k = 1 is found only through k = 0.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowFilter<'a> {
    /// Outputs that do not count.
    pub spent: Option<&'a SpentOutputs>,
    /// Nor do those of fewer satoshis than this.
    pub dust: u64,
}

impl RowFilter<'_> {
    /// For each row, whether one of its outputs counts. `first` numbers the first output of all. One
    /// whose value is unknown is no dust.
    pub fn keeps(&self, offsets: &[u32], values: &[Option<u64>], first: u32) -> Vec<bool> {
        let numbers = first..first.saturating_add(offsets[offsets.len() - 1]);
        let mut is_void = self.spent.map_or(vec![], |spent| spent.flags(numbers));
        is_void.resize(offsets[offsets.len() - 1] as usize, false);
        for (is_void, value) in is_void.iter_mut().zip(values) {
            *is_void |= value.is_some_and(|value| value < self.dust);
        }
        let keeps = |span: &[u32]| is_void[span[0] as usize..span[1] as usize].contains(&false);
        offsets.windows(2).map(keeps).collect()
    }
}

impl Index {
    /// Which outputs of the rows at these heights are spent as of the last of them. It may list
    /// older outputs too. This takes about a bit of memory for each output.
    #[doc(hidden)]
    pub fn spent_outputs(&self, heights: RangeInclusive<u32>) -> Result<SpentOutputs> {
        let as_of = *heights.end();
        self.check_spends(as_of)?;
        let mut all = RoaringBitmap::new();
        for segment in self.manifest.overlapping(&heights) {
            let ledger = segment.ledger.as_ref().expect("checked above");
            let Some((table, file)) = ledger.spends.as_ref().zip(ledger.spent.as_ref()) else {
                continue;
            };
            all |= if segment.last <= as_of {
                read_bitmap(&self.folder, file)?
            } else {
                let count = FlatFile::<Spend>::open(&self.folder, table)?.count_through(as_of)?;
                bitmap(&numbers(&self.folder, ledger)?[..count])
            };
        }
        Ok(SpentOutputs(all))
    }
}

fn bitmap(numbers: &[u32]) -> RoaringBitmap {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    numbers.dedup();
    numbers.pop_if(|number| *number == NO_OUTPUT);
    RoaringBitmap::from_sorted_iter(numbers).expect("sorted")
}

pub(super) fn write(mut file: Staged, numbers: &[u32], first: u32, last: u32) -> Result<SpentFile> {
    let mut bytes = vec![];
    bitmap(numbers).serialize_into(&mut bytes)?;
    let bitmap_bytes = bytes.len() as u64;
    let bitmap_crc32 = crc32fast::hash(&bytes);
    bytes.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    file.write(&bytes)?;
    Ok(SpentFile { file: file.finish(first, last)?, bitmap_bytes, bitmap_crc32 })
}

fn read_bitmap(folder: &Folder, spent: &SpentFile) -> Result<RoaringBitmap> {
    let read = || {
        let length = spent.bitmap_bytes.min(spent.file.bytes);
        let bytes = read_at(&folder.open(&spent.file)?, 0, length)?;
        if crc32fast::hash(&bytes) != spent.bitmap_crc32 {
            return Err(damaged("its checksum does not match"));
        }
        RoaringBitmap::deserialize_from(&bytes[..]).map_err(damaged)
    };
    read().map_err(|error| error.in_file(folder.path(&spent.file.path).display()))
}

/// For each of a ledger's spends, the number of the output that it spends.
pub(super) fn numbers(folder: &Folder, ledger: &Ledger) -> Result<Vec<u32>> {
    let Some((table, spent)) = ledger.spends.as_ref().zip(ledger.spent.as_ref()) else {
        return Ok(vec![]);
    };
    let bytes = folder.read(&spent.file)?;
    let numbers = bytes.get(spent.bitmap_bytes as usize..).unwrap_or_default().as_chunks().0;
    if numbers.len() as u64 != table.rows {
        let cause = "it has not a number for each spend";
        return Err(damaged(cause).in_file(folder.path(&spent.file.path).display()));
    }
    Ok(numbers.iter().copied().map(u32::from_le_bytes).collect())
}

pub(super) fn verify(folder: &Folder, ledger: &Ledger) -> Result<()> {
    let Some(spent) = &ledger.spent else { return Ok(()) };
    let stored = read_bitmap(folder, spent)?;
    if stored != bitmap(&numbers(folder, ledger)?) || stored.max() >= Some(ledger.end_output) {
        let cause = "its bitmap does not fit its numbers";
        return Err(damaged(cause).in_file(folder.path(&spent.file.path).display()));
    }
    Ok(())
}
