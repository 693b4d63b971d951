//! Reading flat vectors. A view checks the vector's type once, and the row on each access.

use std::ffi::c_void;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use super::api::{self, Handle};
use super::types::{id, type_of};
use crate::Result;

/// Rows that DuckDB lends us for one call.
pub struct DataChunk {
    handle: Handle,
    len: usize,
    columns: usize,
}

impl DataChunk {
    /// # Safety
    /// `handle` must be a chunk of flat vectors that outlives the result and does not change.
    pub(super) unsafe fn new(handle: Handle) -> Self {
        // SAFETY: the chunk is live.
        let (len, columns) =
            unsafe { (api::data_chunk_get_size(handle), api::data_chunk_get_column_count(handle)) };
        Self { handle, len: len as usize, columns: columns as usize }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.len
    }

    /// The column at `index`, or `None` if there is none of that type.
    pub fn optional<'a, C: Column<'a>>(&'a self, index: usize) -> Option<C> {
        if index >= self.columns {
            return None;
        }
        // SAFETY: the column exists, and is flat and borrowed like the chunk.
        C::open(unsafe {
            Vector::new(api::data_chunk_get_vector(self.handle, index as u64), self.len)
        })
    }

    pub fn column<'a, C: Column<'a>>(&'a self, index: usize) -> Result<C> {
        let missing = || format!("column {} is missing or is not {}", index + 1, C::name());
        self.optional(index).ok_or_else(missing)
    }
}

#[derive(Clone, Copy)]
pub struct Vector<'a> {
    handle: Handle,
    type_id: u32,
    len: usize,
    data: *const c_void,
    /// One bit a row, or null if no row is NULL.
    validity: *const u64,
    chunk: PhantomData<&'a DataChunk>,
}

impl<'a> Vector<'a> {
    /// # Safety
    /// `handle` must be a flat vector of `len` rows that stays as it is for `'a`.
    unsafe fn new(handle: Handle, len: usize) -> Self {
        // SAFETY: the vector is live.
        unsafe {
            let type_id = api::get_type_id(type_of(handle).get());
            let data = api::vector_get_data(handle);
            let validity = api::vector_get_validity(handle);
            Self { handle, type_id, len, data, validity, chunk: PhantomData }
        }
    }

    /// A bare `NULL` has a type of its own, which passes for any other.
    fn of_type(self, ids: &[u32]) -> Option<Self> {
        (self.type_id == id::SQLNULL || ids.contains(&self.type_id)).then_some(self)
    }

    /// # Safety
    /// `T` must be how DuckDB stores the vector's type.
    unsafe fn get<T>(&self, row: usize) -> Option<&'a T> {
        assert!(row < self.len);
        // SAFETY: the row exists, and its data is initialised unless it is NULL.
        unsafe {
            let valid =
                self.validity.is_null() || *self.validity.add(row / 64) >> (row % 64) & 1 == 1;
            (valid && self.type_id != id::SQLNULL).then(|| &*self.data.cast::<T>().add(row))
        }
    }
}

pub trait Column<'a>: Copy {
    type Item;

    fn name() -> String;
    fn open(vector: Vector<'a>) -> Option<Self>;
    /// `None` is NULL.
    fn item(&self, row: usize) -> Option<Self::Item>;
}

/// Gives a view `get`, so that its users need not import the trait.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident => $item:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'a>(Vector<'a>);

        impl<'a> $name<'a> {
            pub fn get(&self, row: usize) -> Option<$item> {
                self.item(row)
            }
        }
    };
}

view!(Booleans => bool);
view!(
    /// `INTEGER`, `UINTEGER` or `BIGINT`.
    Integers => i64
);
view!(
    /// `BLOB` or `VARCHAR`.
    Blobs => &'a [u8]
);

impl<'a> Column<'a> for Booleans<'a> {
    type Item = bool;

    fn name() -> String {
        "BOOLEAN".into()
    }

    fn open(vector: Vector<'a>) -> Option<Self> {
        vector.of_type(&[id::BOOLEAN]).map(Self)
    }

    fn item(&self, row: usize) -> Option<bool> {
        // SAFETY: a BOOLEAN is a byte.
        unsafe { self.0.get::<u8>(row) }.map(|&byte| byte != 0)
    }
}

impl<'a> Column<'a> for Integers<'a> {
    type Item = i64;

    fn name() -> String {
        "INTEGER or BIGINT".into()
    }

    fn open(vector: Vector<'a>) -> Option<Self> {
        vector.of_type(&[id::INTEGER, id::UINTEGER, id::BIGINT]).map(Self)
    }

    fn item(&self, row: usize) -> Option<i64> {
        // SAFETY: each arm reads the type that it names, and `open` lets no others in.
        unsafe {
            match self.0.type_id {
                id::INTEGER => self.0.get::<i32>(row).map(|&value| value.into()),
                id::UINTEGER => self.0.get::<u32>(row).map(|&value| value.into()),
                _ => self.0.get::<i64>(row).copied(),
            }
        }
    }
}

/// `duckdb_string_t`. Up to 12 bytes follow the length directly, over the other two fields.
#[repr(C)]
struct StringEntry {
    len: u32,
    prefix: [u8; 4],
    pointer: std::mem::MaybeUninit<*const u8>,
}

impl<'a> Column<'a> for Blobs<'a> {
    type Item = &'a [u8];

    fn name() -> String {
        "BLOB".into()
    }

    fn open(vector: Vector<'a>) -> Option<Self> {
        vector.of_type(&[id::BLOB, id::VARCHAR]).map(Self)
    }

    fn item(&self, row: usize) -> Option<&'a [u8]> {
        // SAFETY: both types are stored so, and the bytes live as long as the vector.
        unsafe {
            let entry = self.0.get::<StringEntry>(row)?;
            let data = match entry.len {
                ..=12 => std::ptr::from_ref(entry).cast::<u8>().add(size_of::<u32>()),
                _ => entry.pointer.assume_init(),
            };
            Some(slice::from_raw_parts(data, entry.len as usize))
        }
    }
}

/// `duckdb_list_entry`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct ListEntry {
    pub offset: u64,
    pub len: u64,
}

#[derive(Clone, Copy)]
pub struct Lists<'a, C> {
    entries: Vector<'a>,
    elements: C,
}

impl<'a, C: Column<'a>> Lists<'a, C> {
    pub fn get(&self, row: usize) -> Option<List<C>> {
        self.item(row)
    }
}

impl<'a, C: Column<'a>> Column<'a> for Lists<'a, C> {
    type Item = List<C>;

    fn name() -> String {
        format!("a list of {}", C::name())
    }

    fn open(vector: Vector<'a>) -> Option<Self> {
        let entries = vector.of_type(&[id::LIST])?;
        let elements = match entries.type_id {
            // SAFETY: a flat list owns a flat vector of this size.
            id::LIST => unsafe {
                let len = api::list_vector_get_size(entries.handle) as usize;
                Vector::new(api::list_vector_get_child(entries.handle), len)
            },
            _ => entries,
        };
        Some(Self { entries, elements: C::open(elements)? })
    }

    fn item(&self, row: usize) -> Option<List<C>> {
        // SAFETY: lists are stored so.
        let entry = *unsafe { self.entries.get::<ListEntry>(row) }?;
        Some(List { vector: self.entries.handle, entry, elements: self.elements })
    }
}

/// One row's list. It compares and hashes by content.
#[derive(Clone, Copy)]
pub struct List<C> {
    vector: Handle,
    entry: ListEntry,
    elements: C,
}

impl<'a, C: Column<'a>> List<C> {
    pub fn len(&self) -> usize {
        self.entry.len as usize
    }

    /// The elements, with `None` for NULL.
    pub fn iter(self) -> impl Iterator<Item = Option<C::Item>> {
        let start = self.entry.offset as usize;
        (start..start + self.len()).map(move |index| self.elements.item(index))
    }
}

impl<'a, C: Column<'a, Item: Eq>> PartialEq for List<C> {
    fn eq(&self, other: &Self) -> bool {
        // All rows of a constant share one entry, so a long list is not compared over and over.
        (self.vector, self.entry) == (other.vector, other.entry) || self.iter().eq(other.iter())
    }
}

impl<'a, C: Column<'a, Item: Eq>> Eq for List<C> {}

impl<'a, C: Column<'a, Item: Hash>> Hash for List<C> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().for_each(|element| element.hash(state));
    }
}
