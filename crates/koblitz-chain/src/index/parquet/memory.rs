//! A table in the caller's memory, with the columns of an index's files.

use std::ops::Range;
use std::sync::Arc;

use super::Field;
use super::column::Cells;
use super::group;
use crate::reader::{Columns, Plan, Read, Reader, Request, Unit, take_once};
use crate::{Batch, Error, Result, Source};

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
    Source::new(name, Table(Some(chunks)))
}

struct Table<I>(Option<I>);

impl<I: Iterator<Item = Result<Chunk>> + Send + 'static> Reader for Table<I> {
    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let (request, mut seen) = (request.clone(), 0);
        let units = take_once(&mut self.0)?.flat_map(move |chunk| {
            let chunk = match chunk {
                Ok(chunk) => Arc::new(chunk),
                Err(error) => return vec![Err(error)],
            };
            let (before, step) = (seen, request.share(chunk.rows as u64));
            seen += chunk.rows;
            let part = |start: usize| {
                let (rows, request) = (start..chunk.rows.min(start + step), request.clone());
                Ok(Part { chunk: chunk.clone(), before, rows, request })
            };
            (0..chunk.rows).step_by(step).map(part).collect()
        });
        Ok(Plan::new(units, None))
    }
}

struct Part {
    chunk: Arc<Chunk>,
    /// The rows in earlier chunks.
    before: usize,
    rows: Range<usize>,
    request: Request,
}

impl Part {
    fn whole(&self) -> Result<Batch> {
        group::read(self.rows.len(), Columns::All, |field| Column { part: self, field })
    }

    /// The rows of `whole` that are in the wanted range.
    fn admitted(&self, whole: &Batch) -> Result<Vec<usize>> {
        let admit = |(row, &height): (usize, &Option<u32>)| {
            let admitted = self.request.admits_row(height).map_err(|e| self.at_row(row, e));
            admitted.map(|admitted| admitted.then_some(row)).transpose()
        };
        whole.heights.iter().enumerate().filter_map(admit).collect()
    }

    /// Names a row by its place in the table, counted from 0 as in Arrow.
    fn at_row(&self, row: usize, error: Error) -> Error {
        error.about(format!("row {}", self.before + self.rows.start + row))
    }
}

impl Unit for Part {
    fn weight(&self) -> u64 {
        self.rows.len() as u64
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        let whole = self.whole()?;
        let admitted = self.admitted(&whole)?;
        if admitted.len() == whole.len() {
            return Ok(whole);
        }
        Ok(whole.select(admitted))
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        match self.whole().and_then(|whole| self.admitted(&whole)) {
            Ok(admitted) => self.at_row(admitted[row], error),
            Err(_) => error,
        }
    }
}

#[derive(Clone, Copy)]
struct Column<'a> {
    part: &'a Part,
    field: Field,
}

impl<'a> Column<'a> {
    fn array(self) -> Option<&'a dyn Array> {
        let found = self.part.chunk.columns.iter().find(|(name, _)| name == self.field.name());
        found.map(|(_, array)| &**array)
    }
}

impl Cells for Column<'_> {
    fn exists(self) -> bool {
        self.array().is_some()
    }

    fn blobs(self, mut visit: impl FnMut(usize, Option<&[u8]>) -> Result<()>) -> Result<()> {
        let (Some(array), rows) = (self.array(), &self.part.rows) else { return Ok(()) };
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
        self.part.at_row(row, error)
    }
}
