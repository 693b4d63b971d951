//! A table in the caller's memory, with the columns of an index's files.

use std::ops::Range;
use std::sync::Arc;

use super::Field;
use super::column::Cells;
use super::group;
use crate::reader::{Columns, Request};
use crate::tabular::{self, Locate, Part, Rows, Table};
use crate::{Error, Result, Source};

/// Takes a row's number and a value's bytes, or `None` for a null.
pub type Visit<'a> = dyn FnMut(usize, Option<&[u8]>) -> Result<()> + 'a;

/// A column. Integers have four or eight bytes, in the machine's order.
pub trait Array: Send + Sync {
    /// Visits the value of each of these rows or, in a list column, each element.
    fn each(&self, rows: Range<usize>, visit: &mut Visit) -> Result<()>;
}

/// Consecutive rows of the table.
pub struct Chunk {
    /// The number of rows.
    pub rows: usize,
    /// The columns, by name.
    pub columns: Vec<(String, Box<dyn Array>)>,
}

/// The chunks as a source. Each worker reads the rows that it is about to scan, and no others.
pub fn source(name: &str, chunks: impl Iterator<Item = Result<Chunk>> + Send + 'static) -> Source {
    tabular::source(name, Chunks(Box::new(chunks)))
}

struct Chunks(Box<dyn Iterator<Item = Result<Chunk>> + Send>);

impl Table for Chunks {
    /// Rows count from 0, as in Arrow.
    const LOCATE: Locate = |error, row| error.about(format!("row {row}"));

    fn cut(
        self,
        request: &Request,
    ) -> Result<(impl Iterator<Item = Result<Part>> + Send + use<>, Option<u64>)> {
        let request = request.clone();
        let mut seen = 0;
        let parts = self.0.flat_map(move |chunk| {
            let chunk = match chunk {
                Ok(chunk) => Arc::new(chunk),
                Err(error) => return vec![Err(error)],
            };
            let before = seen;
            let step = request.share(chunk.rows as u64);
            seen += chunk.rows;
            let part = |start: usize| {
                let rows = start..chunk.rows.min(start + step);
                let weight = rows.len() as u64;
                let slice = Slice { chunk: chunk.clone(), first: (before + start) as u64, rows };
                Ok(Part { weight, decode: Box::new(move || slice.decode()) })
            };
            (0..chunk.rows).step_by(step).map(part).collect()
        });
        Ok((parts, None))
    }
}

struct Slice {
    chunk: Arc<Chunk>,
    rows: Range<usize>,
    /// The first row's place in the table.
    first: u64,
}

impl Slice {
    fn decode(&self) -> Result<Vec<Rows>> {
        let column = |field| Column { slice: self, field };
        Ok(vec![Rows::numbered(group::read(self.rows.len(), Columns::All, column)?, self.first)])
    }
}

#[derive(Clone, Copy)]
struct Column<'a> {
    slice: &'a Slice,
    field: Field,
}

impl<'a> Column<'a> {
    fn array(self) -> Option<&'a dyn Array> {
        let found = self.slice.chunk.columns.iter().find(|(name, _)| name == self.field.name());
        found.map(|(_, array)| &**array)
    }
}

impl Cells for Column<'_> {
    fn exists(self) -> bool {
        self.array().is_some()
    }

    fn blobs(self, mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()> {
        let (Some(array), rows) = (self.array(), &self.slice.rows) else { return Ok(()) };
        let mut visit = |row: usize, value: Option<&[u8]>| {
            visit(row - rows.start, value).map_err(|error| self.at_row(row - rows.start, error))
        };
        let in_column = |error: Error| error.about(format!("column `{}`", self.field.name()));
        array.each(rows.clone(), &mut visit).map_err(in_column)
    }

    fn integers(self, mut visit: impl FnMut(usize, Option<i64>) -> Result<()>) -> Result<()> {
        let integer = |bytes: &[u8]| match (bytes.try_into(), bytes.try_into()) {
            (Ok(bytes), _) => Ok(i64::from_ne_bytes(bytes)),
            (_, Ok(bytes)) => Ok(i32::from_ne_bytes(bytes).into()),
            _ => Err(Error::malformed("expected an integer")),
        };
        self.blobs(|row, value| visit(row, value.map(integer).transpose()?))
    }

    fn at_row(self, row: usize, error: Error) -> Error {
        Chunks::LOCATE(error, self.slice.first + row as u64)
    }
}
