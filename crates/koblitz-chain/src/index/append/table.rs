//! Rows that come without their blocks. They are committed only once the source has ended, since
//! a row out of order would show an earlier height to be incomplete.

use std::collections::HashSet;

use super::{Appender, gap, storable};
use crate::index::IndexEvent;
use crate::index::draft::OpenSegment;
use crate::index::snapshot::doubtful_heights;
use crate::reader::Reader;
use crate::{Batch, Error, Hash256, Hint, Index, Job, Result};

impl Appender<'_> {
    pub(super) fn add_table_rows(&mut self, batch: &Batch) -> Result<()> {
        let mut end = 0;
        for run in batch.heights.chunk_by(PartialEq::eq) {
            let rows = end..end + run.len();
            let txid = batch.txids[end];
            end = rows.end;
            let height = storable(run[0].ok_or_else(|| {
                Error::mismatch(format!("an index needs heights, and {txid} has none"))
            })?)?;
            let previous = self.last_row.replace(height);
            if previous > Some(height) {
                return Err(Error::mismatch(format!(
                    "{txid} at height {height} follows a higher row: sort the table by height"
                )));
            }
            if previous.is_none() {
                self.check_first_row(height)?;
                self.overlap(height)?;
            }
            if let Some((_, known)) = self.seam.as_ref().filter(|seam| seam.0 == height)
                && !batch.txids[rows.clone()].iter().all(|txid| known.contains(txid))
            {
                return Err(Error::mismatch(format!(
                    "it starts at height {height}, where the index ends with other rows: import \
                     a table that has all rows of that block, after <hint>"
                ))
                .with_hint(Hint::Rewind(Some(height))));
            }
            let next = *self.next.get_or_insert(height);
            if height < next && !self.is_same_chain {
                self.compare(height, &batch.txids[rows.clone()])?;
            }
            if height < next || height > self.to {
                continue;
            }
            if previous < Some(height) && self.open.as_ref().is_some_and(|o| self.draft.is_full(o))
            {
                self.close(height - 1)?;
            }
            self.open_at_next()?.push(batch, rows)?;
        }
        Ok(())
    }

    /// A table cannot show that the heights before its first row are empty. The user can say so.
    fn check_first_row(&mut self, height: u32) -> Result<()> {
        match self.next {
            Some(next) if height > next && self.covered.is_none() => {
                if self.from.is_none() {
                    return Err(Error::incomplete(format!(
                        "{}; if the blocks between have no rows, say so with <hint>",
                        gap(next, height)
                    ))
                    .with_hint(Hint::StartAt(next)));
                }
                let last = self.to.min(height - 1);
                let note = format!("heights {next} to {last} are taken to have no rows");
                (self.events)(IndexEvent::Note(&note));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// A table does not name its network, but it must agree with the first anchored block it meets.
    fn compare(&mut self, height: u32, txids: &[Hash256]) -> Result<()> {
        let index = &self.writer.index;
        if index.header(height)?.is_some() {
            let known = txids_at(index, height)?;
            if !txids.iter().any(|txid| known.contains(txid)) {
                return Err(Error::mismatch(format!(
                    "the index has none of its transactions at height {height}: it may be from \
                     another network"
                )));
            }
            self.is_same_chain = true;
        }
        Ok(())
    }

    /// An earlier table's last blocks may be stale or incomplete, so one that reaches further
    /// replaces them. Its own first height is left alone: it may be incomplete too.
    fn overlap(&mut self, first_row: u32) -> Result<()> {
        let index = &self.writer.index;
        let (Some(doubtful), None) = (doubtful_heights(index), &self.covered) else {
            return Ok(());
        };
        let (start, last) = doubtful.into_inner();
        if first_row == last {
            self.seam = Some((last, txids_at(index, last)?));
        } else if first_row < last {
            let start = start.max(first_row + 1);
            self.draft.cut(start)?;
            self.next = Some(start);
        }
        Ok(())
    }

    pub(super) fn finish_table(mut self, source: &dyn Reader) -> Result<()> {
        // A table cannot show that the heights after its last row are empty.
        let last = self.covered.as_ref().map(|heights| *heights.end()).or(self.last_row);
        let last = last.ok_or_else(|| Error::incomplete("it has no rows"))?.min(self.to);
        let held = self.writer.index.heights();
        if self.covered.is_none() && held.is_some_and(|held| last <= *held.end()) {
            self.writer.discard_staged();
            return Ok(());
        }
        if self.next.is_some_and(|next| next <= last) {
            self.open_at_next()?;
            self.close(last)?;
        }
        self.anchor(source)?;
        self.commit()
    }

    fn open_at_next(&mut self) -> Result<&mut OpenSegment> {
        let first = self.next.expect("set by the first row or by the range");
        let open = self.open.take().map_or_else(|| self.draft.open(first), Ok)?;
        Ok(self.open.insert(open))
    }
}

fn txids_at(index: &Index, height: u32) -> Result<HashSet<Hash256>> {
    let mut txids = HashSet::new();
    Job::new().from_height(height).to_height(height).tweaks(&mut index.source(), |batch, _| {
        txids.extend(batch.txids.iter().copied());
        Ok(())
    })?;
    Ok(txids)
}
