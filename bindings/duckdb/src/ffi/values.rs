//! Result columns, and writing them into vectors.

use zeroize::Zeroizing;

use super::Type;
use super::api::{self, Handle};
use super::column::ListEntry;

/// One column of results. `None` is NULL.
pub enum Values {
    Booleans(Vec<Option<bool>>),
    Integers(Vec<Option<i32>>),
    BigInts(Vec<Option<i64>>),
    Doubles(Vec<Option<f64>>),
    /// Wiped, since some are shared secrets.
    Blobs(Vec<Option<Zeroizing<Vec<u8>>>>),
    Texts(Vec<Option<String>>),
    /// The length of each list, and all their elements.
    Lists(Vec<Option<usize>>, Box<Values>),
    /// A column for each field.
    Structs(Vec<Values>),
}

impl Values {
    pub fn blobs<B: AsRef<[u8]>>(blobs: impl IntoIterator<Item = Option<B>>) -> Self {
        let copy = |blob: B| Zeroizing::new(blob.as_ref().to_vec());
        Self::Blobs(blobs.into_iter().map(|blob| blob.map(copy)).collect())
    }

    pub(super) fn fits(&self, sql_type: Type, rows: usize) -> bool {
        match (self, sql_type) {
            (Self::Booleans(values), Type::Boolean) => values.len() == rows,
            (Self::Integers(values), Type::Integer) => values.len() == rows,
            (Self::BigInts(values), Type::BigInt) => values.len() == rows,
            (Self::Doubles(values), Type::Double) => values.len() == rows,
            (Self::Blobs(values), Type::Blob) => values.len() == rows,
            (Self::Texts(values), Type::Varchar) => values.len() == rows,
            (Self::Lists(lengths, elements), Type::List(element)) => {
                lengths.len() == rows && elements.fits(*element, lengths.iter().flatten().sum())
            }
            (Self::Structs(columns), Type::Struct(fields)) => all_fit(columns, fields, rows),
            _ => false,
        }
    }

    /// Never panics.
    ///
    /// # Safety
    /// `vector` must be flat, writable and without NULLs, and the values must [`fit`](Self::fits)
    /// its type and its capacity.
    pub(super) unsafe fn write(&self, vector: Handle) {
        // SAFETY: each arm writes the layout of the type that it fits.
        unsafe {
            match self {
                Self::Booleans(values) => write_plain(vector, values),
                Self::Integers(values) => write_plain(vector, values),
                Self::BigInts(values) => write_plain(vector, values),
                Self::Doubles(values) => write_plain(vector, values),
                Self::Blobs(values) => write_strings(vector, values),
                Self::Texts(values) => write_strings(vector, values),
                Self::Lists(lengths, elements) => {
                    let mut total = 0;
                    let mut place = |len: usize| {
                        let entry = ListEntry { offset: total, len: len as u64 };
                        total += entry.len;
                        entry
                    };
                    let entries: Vec<_> = lengths.iter().map(|len| len.map(&mut place)).collect();
                    // Both fail only for a null handle.
                    api::list_vector_reserve(vector, total);
                    api::list_vector_set_size(vector, total);
                    write_plain(vector, &entries);
                    elements.write(api::list_vector_get_child(vector));
                }
                Self::Structs(columns) => {
                    for (field, column) in (0..).zip(columns) {
                        column.write(api::struct_vector_get_child(vector, field));
                    }
                }
            }
        }
    }
}

pub(super) fn all_fit<N>(columns: &[Values], fields: &[(N, Type)], rows: usize) -> bool {
    columns.len() == fields.len()
        && columns.iter().zip(fields).all(|(column, field)| column.fits(field.1, rows))
}

/// Marks the NULL rows, and passes the others to `write`.
///
/// # Safety
/// As for [`Values::write`].
unsafe fn write_rows<T>(vector: Handle, values: &[Option<T>], write: impl Fn(usize, &T)) {
    for (row, value) in values.iter().enumerate() {
        match value {
            Some(value) => write(row, value),
            // SAFETY: the row is within the vector, and the first call gives it a mask.
            None => unsafe {
                api::vector_ensure_validity_writable(vector);
                api::validity_set_row_invalid(api::vector_get_validity(vector), row as u64);
            },
        }
    }
}

/// # Safety
/// As for [`Values::write`], and `T` must be how DuckDB stores the vector's type.
unsafe fn write_plain<T: Copy>(vector: Handle, values: &[Option<T>]) {
    // SAFETY: the caller's.
    unsafe {
        let data = api::vector_get_data(vector).cast::<T>();
        write_rows(vector, values, |row, &value| data.add(row).write(value));
    }
}

/// # Safety
/// As for [`Values::write`].
unsafe fn write_strings<T: AsRef<[u8]>>(vector: Handle, values: &[Option<T>]) {
    // SAFETY: the caller's. DuckDB copies the bytes.
    unsafe {
        write_rows(vector, values, |row, value| {
            let data = value.as_ref().as_ptr().cast();
            let len = value.as_ref().len() as u64;
            api::vector_assign_string_element_len(vector, row as u64, data, len);
        });
    }
}
