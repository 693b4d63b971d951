//! Writes rows as a Parquet file, one row group at a time.

use std::mem::take;
use std::ops::Range;

use koblitz::Backend;
use koblitz::silent_payments::{Outputs, Tweaks, TweaksBuf};
use parquet::basic::Encoding;
use parquet::data_type::{ByteArrayType, FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::errors::ParquetError;

use super::encoder::{Encoder, GroupWriter, Levels, blobs, column, properties};
use super::{Field, SCHEMA};
use crate::index::folder::Staged;
use crate::index::manifest::Segment;
use crate::job::engine_fault;
use crate::reader::Unit;
use crate::{Batch, Error, Output, Result};

/// A row group ends early at this many outputs, which bounds the memory of its readers.
const GROUP_OUTPUTS: u32 = 1 << 17;

/// Checks that a batch can be stored, and gives its tweaks the form in which they are.
pub(in crate::index) fn with_raw_tweaks(
    mut batch: Batch,
    unit: &dyn Unit,
    backend: Backend,
) -> Result<Batch> {
    let points = batch.tweaks().validate(backend).map_err(|e| engine_fault(unit, e))?;
    batch.set_tweaks(TweaksBuf::Raw(points.iter().map(Tweaks::raw).collect()));
    let too_large = |output: Output| {
        output.vout > Some(i32::MAX as u32) || output.value > Some(i64::MAX as u64)
    };
    let unfit = batch.rows().position(|row| row.outputs().into_iter().flatten().any(too_large));
    match unfit {
        Some(row) => Err(unit.locate(row, Error::limit("a vout or a value is too large to store"))),
        None => Ok(batch),
    }
}

pub(in crate::index) struct RowFileWriter {
    encoder: Encoder,
    group: Batch,
    group_rows: usize,
    rows: u64,
    prefix_rows: u64,
}

impl RowFileWriter {
    pub fn new(file: Staged, group_rows: usize) -> Self {
        let element = |list: Field| [list.name(), "list", "element"].map(String::from).to_vec();
        let properties = properties()
            .set_column_dictionary_enabled(element(Field::Indexes).into(), true)
            .set_column_encoding(element(Field::Keys).into(), Encoding::DELTA_LENGTH_BYTE_ARRAY)
            .set_column_dictionary_enabled(Field::Height.name().into(), true);
        let encoder = Encoder::new(file, SCHEMA, properties);
        Self { encoder, group: Batch::new(), group_rows, rows: 0, prefix_rows: 0 }
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds `rows` of a full batch. They must have heights, and tweaks in the stored form.
    pub fn push(&mut self, batch: &Batch, mut rows: Range<usize>) -> Result<()> {
        self.rows += rows.len() as u64;
        self.prefix_rows += if batch.has_keys() { 0 } else { rows.len() as u64 };
        while !rows.is_empty() {
            if self.group.len() >= self.group_rows
                || self.group.offsets()[self.group.len()] >= GROUP_OUTPUTS
                || self.group.has_keys() != batch.has_keys()
            {
                self.write_group()?;
            }
            let end = rows.end.min(rows.start + self.group_rows - self.group.len());
            self.group.append(batch, rows.start..end);
            rows.start = end;
        }
        Ok(())
    }

    /// Ends the file, which holds every row of these heights.
    pub fn finish(mut self, first: u32, last: u32) -> Result<Segment> {
        self.write_group()?;
        let (file, footer_crc32) = self.encoder.finish(first, last)?;
        let rows = self.rows;
        let prefix_rows = self.prefix_rows;
        Ok(Segment {
            first,
            last,
            rows,
            prefix_rows,
            file,
            footer_crc32,
            anchor: None,
            ledger: None,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let batch = take(&mut self.group);
        if batch.is_empty() {
            return Ok(());
        }
        self.encoder.write_group(|group| encode(group, &batch))
    }
}

fn encode(group: &mut GroupWriter, batch: &Batch) -> Result<(), ParquetError> {
    let Tweaks::Raw(tweaks) = batch.tweaks() else { unreachable!("see `with_raw_tweaks`") };
    let txids: Vec<_> = batch.txids.iter().map(|txid| txid.to_display()).collect();
    let heights: Vec<_> = batch.heights.iter().flatten().map(|h| h.cast_signed()).collect();
    let prefixes: Vec<_> =
        batch.rows().flat_map(|row| row.prefixes()).map(u64::cast_signed).collect();
    column::<FixedLenByteArrayType>(group, &blobs(txids.as_flattened(), 32), None)?;
    column::<Int32Type>(group, &heights, None)?;
    column::<FixedLenByteArrayType>(group, &blobs(tweaks.as_flattened(), 64), None)?;
    column::<Int64Type>(group, &prefixes, Some(&Levels::lists(batch, 0, |_| 1)))?;

    let Outputs::Keys(keys) = batch.outputs() else {
        let nulls = Levels { definition: vec![0; batch.len()], repetition: vec![0; batch.len()] };
        column::<ByteArrayType>(group, &[], Some(&nulls))?;
        column::<Int32Type>(group, &[], Some(&nulls))?;
        return column::<Int64Type>(group, &[], Some(&nulls));
    };
    let keys = blobs(keys.as_flattened(), 32);
    column::<ByteArrayType>(group, &keys, Some(&Levels::lists(batch, 1, |_| 2)))?;
    let indexes: Vec<_> = batch.vouts.iter().flatten().map(|n| n.cast_signed()).collect();
    let levels = Levels::lists(batch, 1, |i| 2 + i16::from(batch.vouts[i].is_some()));
    column::<Int32Type>(group, &indexes, Some(&levels))?;
    let values: Vec<_> = batch.values.iter().flatten().map(|n| n.cast_signed()).collect();
    let levels = Levels::lists(batch, 1, |i| 2 + i16::from(batch.values[i].is_some()));
    column::<Int64Type>(group, &values, Some(&levels))
}

impl Levels {
    /// One list for each row, given the definition levels of an empty list and of each output.
    fn lists(batch: &Batch, empty: i16, output: impl Fn(usize) -> i16) -> Self {
        let mut definition = vec![];
        let mut repetition = vec![];
        for span in batch.offsets().windows(2) {
            if span[0] == span[1] {
                definition.push(empty);
            }
            definition.extend((span[0] as usize..span[1] as usize).map(&output));
            repetition.push(0);
            repetition.resize(definition.len(), 1);
        }
        Self { definition, repetition }
    }
}
