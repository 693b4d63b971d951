//! Reads Arrow arrays where they lie. pyarrow imports them, and `_arrow.py` hands over the buffers.

use std::ops::Range;

use koblitz_chain::internals::{self, Chunk, Visit};
use koblitz_chain::{Error, ErrorKind, Result};
use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

/// The fields of `_arrow.Layout`.
type Layout<'py> = (usize, usize, Given<'py>, Given<'py>, Given<'py>, Given<'py>);
type Given<'py> = Option<Bound<'py, PyAny>>;

/// A buffer, or nothing in place of one that the array does not have.
struct Buffer(Option<PyBuffer<i8>>);

impl Buffer {
    fn new(given: Given) -> PyResult<Self> {
        match given.as_ref().map(PyBuffer::get).transpose()? {
            Some(buffer) if !buffer.is_c_contiguous() => Err(PyBufferError::new_err("it has gaps")),
            buffer => Ok(Self(buffer.filter(|buffer| buffer.len_bytes() > 0))),
        }
    }

    #[allow(unsafe_code)]
    fn get(&self, range: Range<usize>) -> Result<&[u8]> {
        let bytes = self.0.as_ref().map_or(&[][..], |buffer| {
            // SAFETY: it is contiguous, and stays in place while we hold it. Arrow data is
            // immutable by contract.
            unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) }
        });
        bytes.get(range).ok_or_else(|| Error::new(ErrorKind::Malformed, "the array is damaged"))
    }
}

struct Array {
    /// The place of its first item in the buffers.
    start: usize,
    /// The bytes of an offset if it has offsets, and else of an item.
    width: usize,
    validity: Buffer,
    offsets: Buffer,
    data: Buffer,
    /// What the offsets point into, if this is a list.
    elements: Option<Box<Array>>,
}

impl Array {
    fn new(layout: &Bound<PyAny>) -> PyResult<Self> {
        let (start, width, validity, offsets, data, elements): Layout = layout.extract()?;
        Ok(Self {
            start,
            width,
            validity: Buffer::new(validity)?,
            offsets: Buffer::new(offsets)?,
            data: Buffer::new(data)?,
            elements: elements.as_ref().map(Self::new).transpose()?.map(Box::new),
        })
    }

    /// Where an item is in `data` or `elements`, unless it is null.
    fn span(&self, item: usize) -> Result<Option<Range<usize>>> {
        let at = self.start.saturating_add(item);
        if self.validity.0.is_some()
            && self.validity.get(at / 8..at / 8 + 1)?[0] >> (at % 8) & 1 == 0
        {
            return Ok(None);
        }
        let place = |at: usize| at.saturating_mul(self.width)..(at + 1).saturating_mul(self.width);
        if self.offsets.0.is_none() {
            return Ok(Some(place(at)));
        }
        let offset = |at| {
            let bytes = self.offsets.get(place(at))?;
            let offset = match bytes.try_into() {
                Ok(narrow) => i32::from_ne_bytes(narrow).into(),
                Err(_) => bytes.try_into().map_or(-1, i64::from_ne_bytes),
            };
            usize::try_from(offset).map_err(|error| Error::new(ErrorKind::Malformed, error))
        };
        Ok(Some(offset(at)?..offset(at + 1)?))
    }

    fn value(&self, item: usize) -> Result<Option<&[u8]>> {
        self.span(item)?.map(|span| self.data.get(span)).transpose()
    }
}

impl internals::Array for Array {
    fn each(&self, mut rows: Range<usize>, visit: &mut Visit) -> Result<()> {
        rows.try_for_each(|row| match &self.elements {
            None => visit(row, self.value(row)?),
            Some(elements) => {
                self.span(row)?.unwrap_or(0..0).try_for_each(|at| visit(row, elements.value(at)?))
            }
        })
    }
}

/// From an item of `_arrow.chunks`.
pub fn chunk(given: &Bound<PyAny>) -> PyResult<Chunk> {
    let (rows, layouts): (usize, Vec<(String, Bound<PyAny>)>) = given.extract()?;
    let column = |(name, layout)| Ok((name, Box::new(Array::new(&layout)?) as _));
    Ok(Chunk { rows, columns: layouts.into_iter().map(column).collect::<PyResult<_>>()? })
}
