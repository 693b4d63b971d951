//! Writes a segment's spends and other outputs, and finds which outputs of rows they spend.

use std::mem::take;
use std::ops::Range;

use super::folder::{Folder, Reserved};
use super::lookup::{self, Entry};
use super::manifest::{Ledger, Run};
use super::parquet::{FlatFile, FlatWriter, Record};
use super::spent::{self, NO_OUTPUT};
use crate::{Batch, Error, OtherOutput, OutPoint, Result, Spend};

/// Takes either new blocks or copies of committed ones, never both.
pub(super) struct LedgerWriter {
    others: FlatWriter<OtherOutput>,
    spends: FlatWriter<Spend>,
    outputs: Range<u32>,
    /// For each spend, the number of its output, once that is known.
    numbers: Vec<u32>,
    new_outputs: Vec<Entry>,
    /// Each with its place in `numbers`.
    new_spends: Vec<Entry>,
}

impl LedgerWriter {
    pub fn new([others, spends]: [Reserved; 2], first_output: u32, group_rows: usize) -> Self {
        Self {
            others: FlatWriter::new(others, group_rows),
            spends: FlatWriter::new(spends, group_rows),
            outputs: first_output..first_output,
            numbers: vec![],
            new_outputs: vec![],
            new_spends: vec![],
        }
    }

    pub fn records(&self) -> u64 {
        self.others.rows() + self.spends.rows()
    }

    /// Numbers the outputs of rows that come from whole blocks.
    pub fn push_rows(&mut self, batch: &Batch, rows: Range<usize>) -> Result<()> {
        for row in rows.map(|row| batch.row(row)) {
            for output in row.outputs().expect("whole keys") {
                if self.outputs.end == NO_OUTPUT {
                    return Err(Error::limit(format!("an index holds up to {NO_OUTPUT} outputs")));
                }
                let outpoint = OutPoint { txid: row.txid(), vout: output.vout.expect("parsed") };
                self.new_outputs.push(Entry::new(outpoint, self.outputs.end));
                self.outputs.end += 1;
            }
        }
        Ok(())
    }

    pub fn push(&mut self, others: &[OtherOutput], spends: &[Spend]) -> Result<()> {
        for spend in spends {
            self.new_spends.push(Entry::new(spend.outpoint, self.numbers.len() as u32));
            self.numbers.push(NO_OUTPUT);
        }
        self.others.push(others)?;
        self.spends.push(spends)
    }

    /// Copies a ledger up to the height `last`, below which its rows have `outputs` outputs.
    pub fn copy(&mut self, folder: &Folder, from: &Ledger, outputs: u32, last: u32) -> Result<()> {
        self.outputs.end += outputs;
        if let Some(table) = &from.others {
            copy(&FlatFile::open(folder, table)?, last, &mut self.others)?;
        }
        if let Some(table) = &from.spends {
            copy(&FlatFile::open(folder, table)?, last, &mut self.spends)?;
            self.numbers.extend(spent::numbers(folder, from)?);
            self.numbers.truncate(self.spends.rows() as usize);
        }
        Ok(())
    }

    /// Looks up the new spends, and returns the new outputs, sorted, for a run of their own.
    pub fn find_spent(&mut self, folder: &Folder, runs: &[Run]) -> Result<Vec<Entry>> {
        let mut own = take(&mut self.new_outputs);
        own.sort_unstable();
        lookup::join(folder, runs, &own, take(&mut self.new_spends), &mut self.numbers)?;
        Ok(own)
    }

    pub fn finish(self, spent_file: Reserved, first: u32, last: u32) -> Result<Ledger> {
        let write = || spent::write(spent_file.stage()?, &self.numbers, first, last);
        Ok(Ledger {
            first_output: self.outputs.start,
            end_output: self.outputs.end,
            spent: (!self.numbers.is_empty()).then(write).transpose()?,
            others: self.others.finish(first, last)?,
            spends: self.spends.finish(first, last)?,
        })
    }
}

fn copy<T: Record>(from: &FlatFile<T>, last: u32, to: &mut FlatWriter<T>) -> Result<()> {
    from.groups(&(0..=last)).try_for_each(|group| {
        let records = from.read_group(group)?;
        to.push(&records[..records.partition_point(|record| record.height() <= Some(last))])
    })
}
