//! The rows of an index that pass cut-through and a dust limit, as a source for a scan.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::Index;
use super::blocks::within;
use super::parquet::RowFile;
use super::spent::{RowFilter, SpentOutputs};
use crate::reader::{Columns, Plan, Read, Reader, Request, Unit};
use crate::{Batch, Result, Source};

/// Bounds a unit's time where nearly all rows are dropped.
const MAX_UNIT_GROUPS: usize = 64;

#[derive(Clone)]
struct Sieve {
    index: Index,
    spent: Option<Arc<SpentOutputs>>,
    dust: u64,
}

impl Index {
    /// The rows that have an output of at least `dust` satoshis which is not among `spent`.
    pub(crate) fn sieved(&self, spent: Option<Arc<SpentOutputs>>, dust: u64) -> Source {
        if spent.is_none() && dust == 0 {
            return self.source();
        }
        Source::new(self.folder.root().display(), Sieve { index: self.clone(), spent, dust })
    }
}

impl Reader for Sieve {
    /// It holds all the range's files open, so ranges should be short.
    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let (heights, _) = self.index.range(request)?;
        let mut units = vec![];
        let mut unit = self.unit(&heights);
        let mut expected_rows = 0;
        for (segment, ledger) in self.index.ledgers(&heights)? {
            let file = Arc::new(self.index.open_rows(segment)?);
            let starts = file.output_starts();
            for number in file.groups_at(&heights) {
                let start = ledger.first_output + starts[number];
                let end = starts.get(number + 1).map(|next| ledger.first_output + next);
                let outputs = start..end.unwrap_or(ledger.end_output);
                let spent = self.spent.as_ref().map_or(0, |spent| spent.count(outputs.clone()));
                // Units are sized by the rows that are left, so that the matcher's lanes stay full.
                expected_rows += file.group_rows(number).min(outputs.len() - spent as usize);
                unit.groups.push(Group { file: file.clone(), number, outputs, kept: vec![] });
                if expected_rows >= request.unit_rows || unit.groups.len() == MAX_UNIT_GROUPS {
                    units.push(std::mem::replace(&mut unit, self.unit(&heights)));
                    expected_rows = 0;
                }
            }
        }
        units.push(unit);
        let weight = units.iter().map(Unit::weight).sum();
        Ok(Plan { heights: Some(heights), ..Plan::new(units.into_iter().map(Ok), Some(weight)) })
    }
}

impl Sieve {
    fn unit(&self, heights: &RangeInclusive<u32>) -> Groups {
        Groups { sieve: self.clone(), heights: heights.clone(), groups: vec![] }
    }
}

struct Group {
    file: Arc<RowFile>,
    number: usize,
    /// The numbers of its outputs.
    outputs: Range<u32>,
    /// The rows that passed, once it has been read.
    kept: Vec<usize>,
}

impl Group {
    /// The places of the rows at these heights.
    fn rows_at(&self, heights: &RangeInclusive<u32>) -> Result<Range<usize>> {
        match self.file.group_heights(self.number) {
            Some(held) if heights.contains(held.start()) && heights.contains(held.end()) => {
                Ok(0..self.file.group_rows(self.number))
            }
            _ => Ok(within(&self.file.read_heights(self.number)?, |&height| height, heights)),
        }
    }
}

struct Groups {
    sieve: Sieve,
    heights: RangeInclusive<u32>,
    groups: Vec<Group>,
}

impl Unit for Groups {
    fn weight(&self) -> u64 {
        self.groups.iter().map(|group| group.file.group_rows(group.number) as u64).sum()
    }

    fn read(&mut self, read: &Read) -> Result<Batch> {
        let filter = RowFilter { spent: self.sieve.spent.as_deref(), dust: self.sieve.dust };
        let mut all = Batch::new();
        for group in &mut self.groups {
            let batch = group.file.read_group(group.number, read.columns)?;
            let values = match filter.dust {
                0 => vec![],
                _ => group.file.read_values(group.number, batch.offsets())?,
            };
            let keeps = filter.keeps(batch.offsets(), &values, group.outputs.start);
            group.kept = group.rows_at(&self.heights)?.filter(|&row| keeps[row]).collect();
            for run in group.kept.chunk_by(|a, b| a + 1 == *b) {
                all.append(&batch, run[0]..run[0] + run.len());
            }
        }
        Ok(all)
    }

    fn read_rows(&mut self, mut rows: &[usize]) -> Result<Batch> {
        let mut all = Batch::new();
        let mut before = 0;
        for group in &self.groups {
            let end = before + group.kept.len();
            let (here, later) = rows.split_at(rows.partition_point(|&row| row < end));
            if !here.is_empty() {
                let batch = group.file.read_group(group.number, Columns::All)?;
                for row in here.iter().map(|row| group.kept[row - before]) {
                    all.append(&batch, row..row + 1);
                }
            }
            (rows, before) = (later, end);
        }
        Ok(all)
    }
}
