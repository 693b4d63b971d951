//! Reads Arrow arrays where they lie. `_arrow.py` has checked their types.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::types::{Int32Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, GenericBinaryArray, GenericListArray, OffsetSizeTrait};
use arrow_array::{ArrowPrimitiveType, make_array};
use arrow_buffer::ToByteSlice;
use arrow_schema::DataType;
use koblitz_chain::internals::{self, Chunk, Visit};
use koblitz_chain::{Error, ErrorKind, Result};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::error::raise;

/// From an item of `_arrow.chunks`.
pub fn chunk(given: &Bound<PyAny>) -> PyResult<Chunk> {
    let (rows, arrays): (usize, Vec<(String, Bound<PyAny>)>) = given.extract()?;
    let column = |(name, array)| Ok((name, Box::new(Column(import(&array)?)) as _));
    Ok(Chunk { rows, columns: arrays.into_iter().map(column).collect::<PyResult<_>>()? })
}

/// Shares an array's buffers, through Arrow's C data interface.
#[allow(unsafe_code)]
fn import(array: &Bound<PyAny>) -> PyResult<ArrayRef> {
    let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
        array.call_method0("__arrow_c_array__")?.extract()?;
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules with these names hold these structs, and live until this function ends.
    // `from_raw` leaves a released array behind, as the interface asks of a consumer.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    // This checks the buffers' sizes. Each offset is checked when it is used.
    let data = data.and_then(|data| data.validate().map(|()| data));
    data.map(make_array).map_err(|error| raise(format!("Arrow data: {error}")))
}

struct Column(ArrayRef);

impl internals::Array for Column {
    fn each(&self, rows: Range<usize>, visit: &mut Visit) -> Result<()> {
        match self.0.data_type() {
            DataType::List(_) => elements(self.0.as_list::<i32>(), rows, visit),
            DataType::LargeList(_) => elements(self.0.as_list::<i64>(), rows, visit),
            _ => values(&self.0, rows, visit),
        }
    }
}

fn elements<O: OffsetSizeTrait>(
    lists: &GenericListArray<O>,
    rows: Range<usize>,
    visit: &mut Visit,
) -> Result<()> {
    for row in rows.filter(|&row| lists.is_valid(row)) {
        let items = span(lists.value_offsets(), row, lists.values().len())?;
        values(lists.values(), items, &mut |_, value| visit(row, value))?;
    }
    Ok(())
}

fn values(array: &ArrayRef, items: Range<usize>, visit: &mut Visit) -> Result<()> {
    for item in items {
        let value = array.is_valid(item).then(|| match array.data_type() {
            DataType::Binary => binary(array.as_binary::<i32>(), item),
            DataType::LargeBinary => binary(array.as_binary::<i64>(), item),
            DataType::FixedSizeBinary(_) => Ok(array.as_fixed_size_binary().value(item)),
            DataType::Int32 => Ok(integer::<Int32Type>(array, item)),
            DataType::Int64 => Ok(integer::<Int64Type>(array, item)),
            DataType::UInt64 => Ok(integer::<UInt64Type>(array, item)),
            other => Err(Error::new(ErrorKind::Malformed, format!("{other} is not read"))),
        });
        visit(item, value.transpose()?)?;
    }
    Ok(())
}

fn binary<O: OffsetSizeTrait>(array: &GenericBinaryArray<O>, item: usize) -> Result<&[u8]> {
    Ok(&array.value_data()[span(array.value_offsets(), item, array.value_data().len())?])
}

fn integer<T: ArrowPrimitiveType>(array: &ArrayRef, item: usize) -> &[u8] {
    array.as_primitive::<T>().values()[item].to_byte_slice()
}

/// The crate's own accessors trust the offsets, and to validate a slice would cost as much as to
/// validate the array that it was cut from.
fn span<O: OffsetSizeTrait>(offsets: &[O], item: usize, len: usize) -> Result<Range<usize>> {
    match (offsets[item].as_usize(), offsets[item + 1].as_usize()) {
        (start, end) if start <= end && end <= len => Ok(start..end),
        _ => Err(Error::new(ErrorKind::Malformed, "the array is damaged")),
    }
}
