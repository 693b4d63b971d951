//! SQL types.

use std::ffi::CStr;

use super::api::{self, Handle, Owned};

/// The values of `duckdb_type`.
pub mod id {
    pub const BOOLEAN: u32 = 1;
    pub const INTEGER: u32 = 4;
    pub const BIGINT: u32 = 5;
    pub const UINTEGER: u32 = 8;
    pub const DOUBLE: u32 = 11;
    pub const VARCHAR: u32 = 17;
    pub const BLOB: u32 = 18;
    pub const LIST: u32 = 24;
    pub const ANY: u32 = 34;
    pub const SQLNULL: u32 = 36;
}

#[derive(Clone, Copy)]
pub enum Type {
    Any,
    Boolean,
    Integer,
    UInteger,
    BigInt,
    Double,
    Varchar,
    Blob,
    List(&'static Type),
    Struct(&'static [(&'static CStr, Type)]),
}

impl Type {
    pub const BLOBS: Self = Self::List(&Self::Blob);
    pub const BIGINTS: Self = Self::List(&Self::BigInt);

    /// # Safety
    /// The API must be installed.
    pub(super) unsafe fn create(self) -> Owned {
        // SAFETY: DuckDB copies the inner types and names, and the new handle is ours.
        unsafe {
            let handle = match self {
                Self::Any => api::create_logical_type(id::ANY),
                Self::Boolean => api::create_logical_type(id::BOOLEAN),
                Self::Integer => api::create_logical_type(id::INTEGER),
                Self::UInteger => api::create_logical_type(id::UINTEGER),
                Self::BigInt => api::create_logical_type(id::BIGINT),
                Self::Double => api::create_logical_type(id::DOUBLE),
                Self::Varchar => api::create_logical_type(id::VARCHAR),
                Self::Blob => api::create_logical_type(id::BLOB),
                Self::List(element) => api::create_list_type(element.create().get()),
                Self::Struct(fields) => {
                    let owned: Vec<_> = fields.iter().map(|field| field.1.create()).collect();
                    let mut types: Vec<_> = owned.iter().map(Owned::get).collect();
                    let mut names: Vec<_> = fields.iter().map(|field| field.0.as_ptr()).collect();
                    let count = fields.len() as u64;
                    api::create_struct_type(types.as_mut_ptr(), names.as_mut_ptr(), count)
                }
            };
            Owned::new(handle, api::destroy_logical_type)
        }
    }
}

/// # Safety
/// `vector` must be a live vector.
pub unsafe fn type_of(vector: Handle) -> Owned {
    // SAFETY: DuckDB returns a copy, which is ours.
    unsafe { Owned::new(api::vector_get_column_type(vector), api::destroy_logical_type) }
}
