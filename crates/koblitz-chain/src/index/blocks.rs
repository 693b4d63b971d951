//! Reads what an index holds of whole blocks: rows, other outputs and spends.

use std::fmt;
use std::ops::{Range, RangeInclusive};

use koblitz::Backend;

use super::Index;
use super::manifest::{Ledger, Segment, Table};
use super::parquet::{FlatFile, Record, RowFile};
use crate::reader::{Columns, Plan, Read, Unit};
use crate::{Batch, BlockInfo, Changes, Error, OtherOutput, Result, Spend};

/// About how many rows and spends a unit of whole blocks has.
const UNIT_RECORDS: u64 = 1 << 16;

/// Rows with whole keys, whose outputs have consecutive numbers.
#[derive(Clone, Debug, Default)]
pub struct NumberedRows {
    /// The rows.
    pub rows: Batch,
    /// The number of their first output, as [`SpentOutputs`](super::SpentOutputs) has it.
    pub first_output: u32,
}

/// Reads blocks of one snapshot. Heights that are not indexed, or lack spends, are errors.
///
/// It keeps the row group that it last decoded of each table, about 3 MB in all, so that going up
/// through the heights decodes everything once.
pub struct BlockReader {
    index: Index,
    rows: Option<Held<(RowFile, Vec<u32>), Batch>>,
    others: Option<Held<FlatFile<OtherOutput>, Vec<OtherOutput>>>,
    spends: Option<Held<FlatFile<Spend>, Vec<Spend>>>,
    headers: Option<(u32, Vec<[u8; 80]>)>,
}

/// A segment's open file, and one of its row groups.
struct Held<F, G> {
    /// The segment's first height.
    segment: u32,
    file: F,
    group: Option<(usize, G)>,
}

impl<F, G> Held<F, G> {
    fn open<'a>(
        slot: &'a mut Option<Self>,
        segment: &Segment,
        open: impl FnOnce() -> Result<F>,
    ) -> Result<&'a mut Self> {
        let held = match slot.take().filter(|held| held.segment == segment.first) {
            Some(held) => held,
            None => Self { segment: segment.first, file: open()?, group: None },
        };
        Ok(slot.insert(held))
    }

    fn group(&mut self, group: usize, read: impl FnOnce(&F) -> Result<G>) -> Result<&G> {
        let held = match self.group.take().filter(|held| held.0 == group) {
            Some(held) => held,
            None => (group, read(&self.file)?),
        };
        Ok(&self.group.insert(held).1)
    }
}

impl Index {
    /// A reader of whole blocks.
    #[doc(hidden)]
    pub fn block_reader(&self) -> BlockReader {
        BlockReader { index: self.clone(), rows: None, others: None, spends: None, headers: None }
    }

    /// The segments that hold these heights, each with its ledger.
    pub(super) fn ledgers(
        &self,
        heights: &RangeInclusive<u32>,
    ) -> Result<impl Iterator<Item = (&Segment, &Ledger)> + use<'_>> {
        let is_held = |height: &&u32| self.heights().is_some_and(|held| held.contains(height));
        if let Some(height) = [heights.start(), heights.end()].into_iter().find(|h| !is_held(h)) {
            return Err(Error::incomplete(format!("height {height} is not indexed")));
        }
        self.check_spends(*heights.end())?;
        let segments = self.manifest.overlapping(heights).iter();
        Ok(segments.map(|segment| (segment, segment.ledger.as_ref().expect("checked above"))))
    }

    /// Cuts these heights into units of whole blocks.
    pub(super) fn plan_changes(&self, heights: RangeInclusive<u32>) -> Result<Plan> {
        let mut ranges = vec![];
        for (segment, ledger) in self.ledgers(&heights)? {
            let records = segment.rows + ledger.records();
            let step = (UNIT_RECORDS * segment.blocks() / records.max(1)).clamp(1, 1 << 16) as u32;
            let last = segment.last.min(*heights.end());
            let starts = (segment.first.max(*heights.start())..=last).step_by(step as usize);
            ranges.extend(starts.map(|start| start..=last.min(start + step - 1)));
        }
        let index = self.clone();
        let units =
            ranges.into_iter().map(move |heights| Ok(Span { index: index.clone(), heights }));
        let weight = heights.clone().count() as u64;
        Ok(Plan { heights: Some(heights), ..Plan::new(units, Some(weight)) })
    }
}

impl BlockReader {
    /// The snapshot that it reads.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// The blocks at these heights.
    pub fn blocks(&mut self, heights: RangeInclusive<u32>) -> Result<Vec<BlockInfo>> {
        let mut blocks = vec![];
        for (segment, _) in self.index.ledgers(&heights)? {
            let headers = match self.headers.take().filter(|held| held.0 == segment.first) {
                Some((_, headers)) => headers,
                None => {
                    self.index.read_headers(segment.anchor.as_ref().expect("it has a ledger"))?
                }
            };
            for height in segment.first.max(*heights.start())..=segment.last.min(*heights.end()) {
                let header = &headers[(height - segment.first) as usize];
                blocks.push(crate::block::Header::parse(header).at_height(height));
            }
            self.headers = Some((segment.first, headers));
        }
        Ok(blocks)
    }

    /// The rows at these heights, in chain order.
    pub fn rows(&mut self, heights: RangeInclusive<u32>) -> Result<NumberedRows> {
        let mut all = NumberedRows::default();
        for (segment, ledger) in self.index.ledgers(&heights)? {
            let held = Held::open(&mut self.rows, segment, || {
                let file = self.index.open_rows(segment)?;
                let starts = file.output_starts();
                Ok((file, starts))
            })?;
            for group in held.file.0.groups_at(&heights) {
                let start = ledger.first_output + held.file.1[group];
                let batch = held.group(group, |file| file.0.read_group(group, Columns::All))?;
                let rows = within(&batch.heights, |&height| height, &heights);
                if all.rows.is_empty() {
                    all.first_output = start + batch.offsets()[rows.start];
                }
                all.rows.append(batch, rows);
            }
        }
        Ok(all)
    }

    /// The taproot outputs of transactions without a tweak at these heights, in chain order.
    pub fn others(&mut self, heights: RangeInclusive<u32>) -> Result<Vec<OtherOutput>> {
        records(&self.index, &mut self.others, |ledger| &ledger.others, heights)
    }

    /// The spends of taproot outputs at these heights, in chain order.
    pub fn spends(&mut self, heights: RangeInclusive<u32>) -> Result<Vec<Spend>> {
        records(&self.index, &mut self.spends, |ledger| &ledger.spends, heights)
    }

    /// All of the above.
    pub fn changes(&mut self, heights: RangeInclusive<u32>) -> Result<Changes> {
        let mut rows = self.rows(heights.clone())?.rows;
        rows.blocks = self.blocks(heights.clone())?;
        Ok(Changes { rows, others: self.others(heights.clone())?, spends: self.spends(heights)? })
    }
}

impl fmt::Debug for BlockReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BlockReader").field(&self.index.folder).finish()
    }
}

fn records<T: Record>(
    index: &Index,
    slot: &mut Option<Held<FlatFile<T>, Vec<T>>>,
    table: fn(&Ledger) -> &Option<Table>,
    heights: RangeInclusive<u32>,
) -> Result<Vec<T>> {
    let mut all = vec![];
    for (segment, ledger) in index.ledgers(&heights)? {
        let Some(table) = table(ledger) else { continue };
        let held = Held::open(slot, segment, || FlatFile::open(&index.folder, table))?;
        for group in held.file.groups(&heights) {
            let records = held.group(group, |file| file.read_group(group))?;
            all.extend_from_slice(&records[within(records, T::height, &heights)]);
        }
    }
    Ok(all)
}

/// The places of the items at these heights, in a list that is sorted by height.
pub(super) fn within<T>(
    items: &[T],
    height: impl Fn(&T) -> Option<u32>,
    heights: &RangeInclusive<u32>,
) -> Range<usize> {
    let start = items.partition_point(|item| height(item) < Some(*heights.start()));
    start..items.partition_point(|item| height(item) <= Some(*heights.end())).max(start)
}

struct Span {
    index: Index,
    heights: RangeInclusive<u32>,
}

impl Unit for Span {
    fn weight(&self) -> u64 {
        self.heights.clone().count() as u64
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        Ok(self.index.block_reader().rows(self.heights.clone())?.rows)
    }

    fn changes(&mut self, _: Backend) -> Result<Option<Changes>> {
        self.index.block_reader().changes(self.heights.clone()).map(Some)
    }
}
