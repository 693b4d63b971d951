//! The cells of a column, whatever tool wrote it.

use std::cell::RefCell;
use std::ops::Range;

use super::Field;
use super::container::guarded;
use super::decoder::Decoder;
use super::file::RowFile;
use crate::{Error, Result};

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

impl Column<'_> {
    /// Runs `decode` with the chunk's decoder, which is made when first needed.
    fn with_decoder(
        self,
        slot: &mut Option<Decoder>,
        decode: impl FnOnce(&mut Decoder) -> Result<()>,
    ) -> Result<()> {
        let Some(column) = self.file.column(self.field) else { return Ok(()) };
        let run = || match slot {
            Some(decoder) => decode(decoder),
            None => decode(slot.insert(Decoder::new(self.file, self.group, column)?)),
        };
        guarded(run).map_err(|error| {
            let place = format!("column `{}` of row group {}", self.field.name(), self.group + 1);
            error.about(place).in_file(self.file.name())
        })
    }

    fn whole<'a>(self, decoder: &'a RefCell<Option<Decoder>>) -> Stretch<'a>
    where
        Self: 'a,
    {
        Stretch { column: self, first: 0, rows: self.file.group_rows(self.group), decoder }
    }
}

impl Cells for Column<'_> {
    fn exists(self) -> bool {
        self.file.column(self.field).is_some()
    }

    fn blobs(self, visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.whole(&RefCell::default()).blobs(visit)
    }

    fn integers(self, visit: impl FnMut(usize, Option<i64>) -> Result<()>) -> Result<()> {
        self.whole(&RefCell::default()).integers(visit)
    }

    #[cold]
    fn at_row(self, row: usize, error: Error) -> Error {
        self.file.locate(self.group, row, error)
    }
}

/// Some rows of a column. Those that share a decoder are read in their order.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub column: Column<'a>,
    pub first: usize,
    pub rows: usize,
    pub decoder: &'a RefCell<Option<Decoder>>,
}

impl Stretch<'_> {
    fn range(self) -> Range<usize> {
        self.first..self.first + self.rows
    }
}

impl Cells for Stretch<'_> {
    fn exists(self) -> bool {
        self.column.exists()
    }

    fn blobs(self, mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.column.with_decoder(&mut self.decoder.borrow_mut(), |decoder| {
            decoder.blobs(self.range(), |row, value| {
                visit(row, value).map_err(|error| self.at_row(row, error))
            })
        })
    }

    fn integers(self, mut visit: impl FnMut(usize, Option<i64>) -> Result<()>) -> Result<()> {
        self.column.with_decoder(&mut self.decoder.borrow_mut(), |decoder| {
            decoder.integers(self.range(), |row, value| {
                visit(row, value).map_err(|error| self.at_row(row, error))
            })
        })
    }

    #[cold]
    fn at_row(self, row: usize, error: Error) -> Error {
        self.column.at_row(self.first + row, error)
    }
}
