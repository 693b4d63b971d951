//! Decodes one column chunk, a range of rows at a time.

use std::ops::Range;

use parquet::basic::CompressionCodec as Codec;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;

use super::container::{Container, MAX_CHUNK_VALUES, miscounted, undecodable};
use crate::{Error, Result};

/// Rows decoded at a time, so that the decoder's buffers stay in the cache.
const STRIDE: usize = 1024;

pub(super) struct Decoder {
    reader: ColumnReader,
    position: Position,
}

/// How far a chunk has been read, and what its levels mean.
struct Position {
    next_row: usize,
    rows: usize,
    levels_seen: usize,
    /// The definition level of a value that is not null.
    present: i16,
    /// The lowest definition level of a list's element.
    element: i16,
}

impl Decoder {
    pub fn new(file: &Container, group: usize, column: usize) -> Result<Self> {
        let metadata = file.metadata.row_group(group).column(column);
        let codec = metadata.compression_codec();
        if !matches!(codec, Codec::UNCOMPRESSED | Codec::SNAPPY | Codec::ZSTD) {
            let cause = format!("{codec:?} is not read: write the file with Snappy or Zstandard");
            return Err(Error::malformed(cause));
        }
        let descriptor = metadata.column_descr_ptr();
        let position = Position {
            next_row: 0,
            rows: file.group_rows(group),
            levels_seen: 0,
            present: descriptor.max_def_level(),
            element: descriptor.repeated_ancestor_def_level(),
        };
        Ok(Self {
            reader: get_column_reader(descriptor, file.page_stream(group, column)?),
            position,
        })
    }

    /// Visits the values of `rows`, which come after all that were read before. Rows count from
    /// the first of them.
    pub fn blobs(
        &mut self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>,
    ) -> Result<()> {
        match &mut self.reader {
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.position.read(reader, rows, |row, value| visit(row, value.map(|v| v.data())))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.position.read(reader, rows, |row, value| visit(row, value.map(|v| v.data())))
            }
            _ => Err(Error::malformed("expected bytes")),
        }
    }

    /// As `blobs`.
    pub fn integers(
        &mut self,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<i64>) -> Result<()>,
    ) -> Result<()> {
        match &mut self.reader {
            ColumnReader::Int32ColumnReader(reader) => {
                self.position.read(reader, rows, |row, value| visit(row, value.map(|&v| v.into())))
            }
            ColumnReader::Int64ColumnReader(reader) => {
                self.position.read(reader, rows, |row, value| visit(row, value.copied()))
            }
            _ => Err(Error::malformed("expected integers")),
        }
    }
}

impl Position {
    fn read<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<&T::T>) -> Result<()>,
    ) -> Result<()> {
        let passed = rows.start - std::mem::replace(&mut self.next_row, rows.end);
        if passed > 0 && reader.skip_records(passed).map_err(undecodable)? != passed {
            return Err(miscounted());
        }
        // At the chunk's end, a row too many must show.
        let wanted = rows.len() + usize::from(rows.end == self.rows);
        let mut definitions = vec![];
        let mut repetitions = vec![];
        let mut values = vec![];
        let mut rows_seen = 0;
        while rows_seen < wanted {
            definitions.clear();
            repetitions.clear();
            values.clear();
            let most = STRIDE.min(wanted - rows_seen);
            let (_, _, levels) = reader
                .read_records(most, Some(&mut definitions), Some(&mut repetitions), &mut values)
                .map_err(undecodable)?;
            self.levels_seen += levels;
            if levels == 0 {
                break;
            }
            let mut values = values.iter();
            for level in 0..levels {
                rows_seen += usize::from(repetitions.get(level).is_none_or(|&r| r == 0));
                if !(1..=rows.len()).contains(&rows_seen) || self.levels_seen > MAX_CHUNK_VALUES {
                    return Err(miscounted());
                }
                let definition = definitions.get(level).copied().unwrap_or(self.present);
                if definition >= self.element {
                    let value = if definition == self.present { values.next() } else { None };
                    visit(rows_seen - 1, value)?;
                }
            }
        }
        if rows_seen == rows.len() { Ok(()) } else { Err(miscounted()) }
    }
}
