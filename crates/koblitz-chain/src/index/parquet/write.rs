//! Writes rows as a Parquet file, one row group at a time.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use koblitz::Backend;
use koblitz::silent_payments::Tweaks;
use parquet::basic::Encoding;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, FixedLenByteArrayType};
use parquet::data_type::{Int32Type, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnPath;

use super::{CHECKSUMS_KEY, CREATED_BY, Checksums, Field, SCHEMA};
use crate::batch::{OutputColumn, TweakColumn};
use crate::index::folder::Staged;
use crate::index::manifest::Segment;
use crate::job::engine_fault;
use crate::reader::Unit;
use crate::{Batch, Error, Output, Result};

/// A row group ends early at this many outputs, which bounds the memory of its readers.
const GROUP_OUTPUTS: u32 = 1 << 17;

type GroupWriter<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// Checks that a batch can be stored, and gives its tweaks the form in which they are.
pub(in crate::index) fn with_raw_tweaks(
    mut batch: Batch,
    unit: &dyn Unit,
    backend: Backend,
) -> Result<Batch> {
    let points = batch.engine_tweaks().validate(backend).map_err(|e| engine_fault(unit, e))?;
    batch.tweaks = TweakColumn::Raw(points.iter().map(Tweaks::raw).collect());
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
    file: Staged,
    /// Encodes into memory, where each row group is summed before it goes to `file`.
    encoder: SerializedFileWriter<Vec<u8>>,
    group: Batch,
    group_rows: usize,
    checksums: Checksums,
    rows: u64,
    prefix_rows: u64,
}

impl RowFileWriter {
    pub fn new(file: Staged, group_rows: usize) -> Self {
        let height = ColumnPath::from(Field::Height.name());
        let element = |list: Field| [list.name(), "list", "element"].map(String::from).to_vec();
        // Hashes and points neither compress nor have useful bounds.
        let properties = WriterProperties::builder()
            .set_created_by(CREATED_BY.into())
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::None)
            .set_offset_index_disabled(true)
            .set_column_dictionary_enabled(element(Field::Indexes).into(), true)
            .set_column_encoding(element(Field::Keys).into(), Encoding::DELTA_LENGTH_BYTE_ARRAY)
            .set_column_dictionary_enabled(height.clone(), true)
            .set_column_statistics_enabled(height, EnabledStatistics::Chunk)
            .build();
        let schema = parse_message_type(SCHEMA).expect("a constant");
        let encoder = SerializedFileWriter::new(vec![], Arc::new(schema), Arc::new(properties))
            .expect("a sound schema, written to memory");
        let (group, checksums) = Default::default();
        Self { file, encoder, group, group_rows, checksums, rows: 0, prefix_rows: 0 }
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
                || self.group.offsets[self.group.len()] >= GROUP_OUTPUTS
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
        let checksums = serde_json::to_string(&self.checksums).expect("plain data");
        self.encoder.append_key_value_metadata(KeyValue::new(CHECKSUMS_KEY.into(), checksums));
        let tail = self.encoder.into_inner().map_err(encoding)?;
        self.file.write(&tail)?;
        // A file ends with its footer, the footer's length and four letters.
        let (rest, trailer) = tail.split_last_chunk::<8>().expect("a trailer");
        let length = u32::from_le_bytes(*trailer.first_chunk().expect("4 of 8 bytes"));
        Ok(Segment {
            first,
            last,
            rows: self.rows,
            prefix_rows: self.prefix_rows,
            file: self.file.finish(first, last)?,
            footer_crc32: crc32fast::hash(&rest[rest.len() - length as usize..]),
            anchor: None,
        })
    }

    fn write_group(&mut self) -> Result<()> {
        let batch = take(&mut self.group);
        if batch.is_empty() {
            return Ok(());
        }
        let mut group = self.encoder.next_row_group().map_err(encoding)?;
        encode(&mut group, &batch).map_err(encoding)?;
        let metadata = group.close().map_err(encoding)?;
        self.encoder.flush()?;
        let bytes = take(self.encoder.inner_mut());
        let offset = self.encoder.bytes_written() - bytes.len();
        let chunks = metadata.columns().iter().map(|column| {
            let (start, length) = column.byte_range();
            crc32fast::hash(&bytes[start as usize - offset..][..length as usize])
        });
        self.checksums.0.push(chunks.collect());
        self.file.write(&bytes)
    }
}

fn encoding(error: ParquetError) -> Error {
    Error::malformed(error).about("cannot encode the rows")
}

fn encode(group: &mut GroupWriter, batch: &Batch) -> Result<(), ParquetError> {
    let TweakColumn::Raw(tweaks) = &batch.tweaks else { unreachable!("see `with_raw_tweaks`") };
    let txids: Vec<_> = batch.txids.iter().map(|txid| txid.to_display()).collect();
    let heights: Vec<_> = batch.heights.iter().flatten().map(|h| h.cast_signed()).collect();
    let prefixes: Vec<_> =
        batch.rows().flat_map(|row| row.prefixes()).map(u64::cast_signed).collect();
    column::<FixedLenByteArrayType>(group, &blobs(&txids), None)?;
    column::<Int32Type>(group, &heights, None)?;
    column::<FixedLenByteArrayType>(group, &blobs(tweaks), None)?;
    column::<Int64Type>(group, &prefixes, Some(&Levels::lists(batch, 0, |_| 1)))?;

    let OutputColumn::Keys(keys) = &batch.outputs else {
        let nulls = Levels { definition: vec![0; batch.len()], repetition: vec![0; batch.len()] };
        column::<ByteArrayType>(group, &[], Some(&nulls))?;
        column::<Int32Type>(group, &[], Some(&nulls))?;
        return column::<Int64Type>(group, &[], Some(&nulls));
    };
    column::<ByteArrayType>(group, &blobs(keys), Some(&Levels::lists(batch, 1, |_| 2)))?;
    let indexes: Vec<_> = batch.vouts.iter().flatten().map(|n| n.cast_signed()).collect();
    let levels = Levels::lists(batch, 1, |i| 2 + i16::from(batch.vouts[i].is_some()));
    column::<Int32Type>(group, &indexes, Some(&levels))?;
    let values: Vec<_> = batch.values.iter().flatten().map(|n| n.cast_signed()).collect();
    let levels = Levels::lists(batch, 1, |i| 2 + i16::from(batch.values[i].is_some()));
    column::<Int64Type>(group, &values, Some(&levels))
}

fn column<T: DataType>(
    group: &mut GroupWriter,
    values: &[T::T],
    levels: Option<&Levels>,
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.expect("a column of the schema");
    let (definition, repetition) = levels.map(|l| (&l.definition[..], &l.repetition[..])).unzip();
    column.typed::<T>().write_batch(values, definition, repetition)?;
    column.close()
}

fn blobs<T: From<ByteArray>, const N: usize>(values: &[[u8; N]]) -> Vec<T> {
    let bytes = Bytes::copy_from_slice(values.as_flattened());
    let value = |i| ByteArray::from(bytes.slice(i * N..(i + 1) * N)).into();
    (0..values.len()).map(value).collect()
}

/// Parquet's description of where lists start and what is null.
struct Levels {
    definition: Vec<i16>,
    repetition: Vec<i16>,
}

impl Levels {
    /// One list for each row, given the definition levels of an empty list and of each output.
    fn lists(batch: &Batch, empty: i16, output: impl Fn(usize) -> i16) -> Self {
        let (mut definition, mut repetition) = (vec![], vec![]);
        for span in batch.offsets.windows(2) {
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
