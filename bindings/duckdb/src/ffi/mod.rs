//! DuckDB's C API behind safe types. All of the crate's `unsafe` is here, but for the entry points.
//!
//! Each callback computes inside [`guard`], so that no panic leaves it. Calls that make DuckDB
//! allocate stay outside: they may throw a C++ exception, which has to unwind back into DuckDB.

pub mod api;
mod column;
mod load;
mod parameter;
mod scalar;
mod table;
mod types;
mod values;

use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use column::{Blobs, Booleans, DataChunk, Integers, List, Lists};
pub use load::{Access, load};
pub use parameter::{Parameter, Parameters};
pub use scalar::ScalarFunction;
pub use table::{BoundQuery, Run, TableFunction, Worker};
pub use types::Type;
pub use values::Values;

use crate::Result;

/// Runs `work`, and turns its error or its panic into a message for DuckDB.
fn guard<T>(work: impl FnOnce() -> Result<T>) -> std::result::Result<T, CString> {
    let result = catch_unwind(AssertUnwindSafe(work));
    let result = result.unwrap_or_else(|_| Err("internal error in koblitz".into()));
    result.map_err(|message| CString::new(message.replace('\0', "")).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::guard;

    #[test]
    fn a_panic_becomes_an_error_without_its_text() {
        let error = guard::<()>(|| panic!("a key")).unwrap_err();
        assert_eq!(error.as_c_str(), c"internal error in koblitz");
    }
}
