//! Joining neighbouring rows that are parts of one transaction.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use koblitz::silent_payments::OutputsBuf;

use crate::reader::Request;
use crate::{Batch, Error, Output, Result, Row};

/// A block has room for 23,255 taproot outputs.
const MAX_JOINED_OUTPUTS: usize = 100_000;

/// Adds a row's place, as its format counts places, to an error about it.
pub(crate) type Locate = fn(Error, u64) -> Error;

/// A batch with all its columns, and where each of its rows is in the table.
#[derive(Default)]
pub(crate) struct Rows {
    pub batch: Batch,
    pub places: Vec<u64>,
}

impl Rows {
    /// Rows whose places count up from `first`.
    pub fn numbered(batch: Batch, first: u64) -> Self {
        Self { places: (first..).take(batch.len()).collect(), batch }
    }

    fn len(&self) -> usize {
        self.places.len()
    }

    fn append(&mut self, from: &Self, rows: Range<usize>) {
        self.batch.append(&from.batch, rows.clone());
        self.places.extend_from_slice(&from.places[rows]);
    }

    fn slice(&self, rows: Range<usize>) -> Self {
        let mut part = Self::default();
        part.append(self, rows);
        part
    }

    /// Those in the request's range of heights.
    pub(super) fn within(self, request: &Request, locate: Locate) -> Result<Self> {
        if request.from.or(request.to).is_none() {
            return Ok(self);
        }
        let mut kept = Self::default();
        let mut start = 0;
        for run in self.batch.heights.chunk_by(PartialEq::eq) {
            if request.admits_row(run[0]).map_err(|error| locate(error, self.places[start]))? {
                kept.append(&self, start..start + run.len());
            }
            start += run.len();
        }
        Ok(kept)
    }

    /// With one row for each run of rows of one transaction.
    pub(super) fn joined(self, locate: Locate) -> Result<Self> {
        let row = |index| self.batch.row(index);
        // The rows before `copied` are in `joined`. Most tables need no copy at all.
        let mut joined = Self::default();
        let mut copied = 0;
        let mut start = 0;
        while start < self.len() {
            let end = (start + 1..self.len()).find(|&next| !is_same(row(start), row(next)));
            let end = end.unwrap_or(self.len());
            if end - start > 1 || may_repeat_a_vout(row(start)) {
                joined.append(&self, copied..start);
                let parts: Vec<_> = (start..end).map(|index| (&self, index)).collect();
                joined.append(&merge(&parts, locate)?, 0..1);
                copied = end;
            }
            start = end;
        }
        if copied == 0 {
            return Ok(self);
        }
        joined.append(&self, copied..self.len());
        Ok(joined)
    }

    /// Takes the first row of `next` if it belongs to our last. Both have been joined.
    pub(super) fn complete_from(&mut self, next: &mut Self, locate: Locate) -> Result<()> {
        let last = self.len() - 1;
        if next.len() > 0 && is_same(self.batch.row(last), next.batch.row(0)) {
            let whole = merge(&[(self, last), (next, 0)], locate)?;
            *self = self.slice(0..last);
            self.append(&whole, 0..1);
            *next = next.slice(1..next.len());
        }
        Ok(())
    }
}

/// A spreadsheet may give the height on the first row alone.
fn is_same(a: Row, b: Row) -> bool {
    let heights = a.height().zip(b.height());
    a.txid() == b.txid() && heights.is_none_or(|(a, b)| a == b) && a.tweak() == b.tweak()
}

fn may_repeat_a_vout(row: Row) -> bool {
    let vouts = row.outputs().into_iter().flatten().filter_map(|output| output.vout);
    !vouts.is_sorted_by(|a, b| a < b)
}

/// One row with the outputs of all these, in the place of the first.
fn merge(parts: &[(&Rows, usize)], locate: Locate) -> Result<Rows> {
    let (first, index) = parts[0];
    let mut outputs = Outputs::default();
    let mut prefixes = Prefixes::default();
    for (nth, &(rows, index)) in parts.iter().enumerate() {
        let here = |error| locate(error, rows.places[index]);
        if rows.batch.has_keys() != first.batch.has_keys() {
            return Err(here(Error::malformed(
                "one row of this transaction has whole keys, and another only prefixes",
            )));
        }
        let row = rows.batch.row(index);
        match row.outputs() {
            Some(more) => outputs.add_row(more).map_err(here)?,
            None => prefixes.add_row(row.prefixes()),
        }
        if nth > 0 && outputs.list.len() + prefixes.list.len() > MAX_JOINED_OUTPUTS {
            return Err(here(Error::limit(format!(
                "the rows of this transaction have over {MAX_JOINED_OUTPUTS} outputs, which no \
                 block can hold: remove repeated rows"
            ))));
        }
    }

    let mut merged = first.slice(index..index + 1);
    let batch = &mut merged.batch;
    let mut outputs = outputs.list;
    if parts.len() > 1 && outputs.iter().all(|output| output.vout.is_some()) {
        outputs.sort_by_key(|output| output.vout);
    }
    let offsets = vec![0, (outputs.len() + prefixes.list.len()) as u32];
    batch.heights[0] = parts.iter().find_map(|&(rows, index)| rows.batch.heights[index]);
    batch.vouts = outputs.iter().map(|output| output.vout).collect();
    batch.values = outputs.iter().map(|output| output.value).collect();
    let column = match batch.has_keys() {
        true => OutputsBuf::Keys(outputs.iter().map(|output| output.key).collect()),
        false => OutputsBuf::Prefixes(prefixes.list),
    };
    let (tweak, ..) = std::mem::take(&mut batch.lean).into_columns();
    batch.lean = Batch::from_columns(tweak, offsets, column).lean;
    Ok(merged)
}

/// A transaction's outputs, with each `vout` once. Two without a `vout` may share a key.
#[derive(Default)]
struct Outputs {
    list: Vec<Output>,
    places: HashMap<u32, usize>,
}

impl Outputs {
    fn add_row(&mut self, outputs: impl Iterator<Item = Output>) -> Result<()> {
        for output in outputs {
            let next = self.list.len();
            let place = output.vout.map_or(next, |vout| *self.places.entry(vout).or_insert(next));
            let (Some(known), Some(vout)) = (self.list.get_mut(place), output.vout) else {
                self.list.push(output);
                continue;
            };
            if known.key != output.key || known.value.zip(output.value).is_some_and(|(a, b)| a != b)
            {
                let cause = format!("output {vout} is listed twice, with another key or value");
                return Err(Error::malformed(cause));
            }
            known.value = known.value.or(output.value);
        }
        Ok(())
    }
}

/// A transaction's prefixes. To find candidates, each is needed once.
#[derive(Default)]
struct Prefixes {
    list: Vec<u64>,
    seen: HashSet<u64>,
}

impl Prefixes {
    fn add_row(&mut self, prefixes: impl Iterator<Item = u64>) {
        self.list.extend(prefixes.filter(|&prefix| self.seen.insert(prefix)));
    }
}
