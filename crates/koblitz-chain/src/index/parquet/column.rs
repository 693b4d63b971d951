//! Decodes one column chunk, whatever tool wrote it.

use parquet::basic::{CompressionCodec as Codec, Type};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{ByteArrayType, DataType, FixedLenByteArrayType, Int32Type, Int64Type};

use super::Field;
use super::container::{MAX_CHUNK_VALUES, guarded, miscounted, undecodable};
use super::file::RowFile;
use crate::{Error, Result};

/// Rows decoded at a time, so that the decoder's buffers stay in the cache.
const STRIDE: usize = 1024;

/// One column of some rows, from a file or from memory.
///
/// `blobs` and `integers` call `visit` with the row and the value, `None` if it is null, for each
/// row of a plain column and each element of a list column. A missing column has no values.
pub(super) trait Cells: Copy {
    fn exists(self) -> bool;
    fn blobs(self, visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()>;
    fn integers(self, visit: impl FnMut(usize, Option<i64>) -> Result<()>) -> Result<()>;
    /// Adds the place of a row to an error about it.
    fn at_row(self, row: usize, error: Error) -> Error;
}

/// One column of one row group.
#[derive(Clone, Copy)]
pub(super) struct Column<'a> {
    pub file: &'a RowFile,
    pub group: usize,
    pub field: Field,
}

impl Cells for Column<'_> {
    fn exists(self) -> bool {
        self.physical_type().is_some()
    }

    fn blobs(self, mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()> {
        match self.physical_type() {
            None => Ok(()),
            Some(Type::BYTE_ARRAY) => {
                self.each::<ByteArrayType>(|row, value| visit(row, value.map(|v| v.data())))
            }
            Some(_) => {
                self.each::<FixedLenByteArrayType>(|row, value| visit(row, value.map(|v| v.data())))
            }
        }
    }

    fn integers(self, mut visit: impl FnMut(usize, Option<i64>) -> Result<()>) -> Result<()> {
        match self.physical_type() {
            None => Ok(()),
            Some(Type::INT32) => {
                self.each::<Int32Type>(|row, value| visit(row, value.map(|&v| v.into())))
            }
            Some(_) => self.each::<Int64Type>(|row, value| visit(row, value.copied())),
        }
    }

    #[cold]
    fn at_row(self, row: usize, error: Error) -> Error {
        self.file.locate(self.group, row, error)
    }
}

impl Column<'_> {
    fn physical_type(self) -> Option<Type> {
        Some(self.file.chunk(self.group, self.field)?.column_type())
    }

    fn each<T: DataType>(
        self,
        visit: impl FnMut(usize, Option<&T::T>) -> Result<()>,
    ) -> Result<()> {
        guarded(|| self.decode::<T>(visit)).map_err(|error| {
            let place = format!("column `{}` of row group {}", self.field.name(), self.group + 1);
            error.about(place).in_file(self.file.name())
        })
    }

    fn decode<T: DataType>(
        self,
        mut visit: impl FnMut(usize, Option<&T::T>) -> Result<()>,
    ) -> Result<()> {
        let metadata = self.file.chunk(self.group, self.field).expect("it has a type");
        let codec = metadata.compression_codec();
        if !matches!(codec, Codec::UNCOMPRESSED | Codec::SNAPPY | Codec::ZSTD) {
            let cause = format!("{codec:?} is not read: write the file with Snappy or Zstandard");
            return Err(Error::malformed(cause));
        }
        let rows = self.file.group_rows(self.group);
        let pages = self.file.pages(self.group, self.file.column(self.field).expect("likewise"))?;
        let column = metadata.column_descr_ptr();
        let (present, element) = (column.max_def_level(), column.repeated_ancestor_def_level());
        let mut reader = ColumnReaderImpl::<T>::new(column, Box::new(pages));

        let (mut definitions, mut repetitions, mut values) = (vec![], vec![], vec![]);
        let (mut rows_seen, mut levels_seen) = (0, 0);
        loop {
            definitions.clear();
            repetitions.clear();
            values.clear();
            let (_, _, levels) = reader
                .read_records(STRIDE, Some(&mut definitions), Some(&mut repetitions), &mut values)
                .map_err(undecodable)?;
            levels_seen += levels;
            if levels == 0 || levels_seen > MAX_CHUNK_VALUES {
                return if levels == 0 && rows_seen == rows { Ok(()) } else { Err(miscounted()) };
            }
            let mut values = values.iter();
            for level in 0..levels {
                rows_seen += usize::from(repetitions.get(level).is_none_or(|&r| r == 0));
                if !(1..=rows).contains(&rows_seen) {
                    return Err(miscounted());
                }
                let definition = definitions.get(level).copied().unwrap_or(present);
                if definition >= element {
                    let value = if definition == present { values.next() } else { None };
                    visit(rows_seen - 1, value)
                        .map_err(|error| self.at_row(rows_seen - 1, error))?;
                }
            }
        }
    }
}
