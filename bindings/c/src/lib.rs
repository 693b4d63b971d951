//! The C interface. `include/koblitz.h` is generated from the comments and signatures here.
//!
//! # Safety
//!
//! Every function has the one contract that opens the header: a pointer is null, or valid for the
//! stated number of elements during the call, and a handle is null or live.

#![allow(unsafe_code, clippy::missing_safety_doc)]

pub mod batch;
pub mod keys;
mod pointer;
pub mod scan;
pub mod signatures;
pub mod status;
pub mod wallet;

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use koblitz::Backend;

/// The library's version, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn koblitz_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The back end that batches and scans use on this CPU, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn koblitz_backend() -> *const c_char {
    static NAME: LazyLock<CString> =
        LazyLock::new(|| CString::new(Backend::best().name()).unwrap_or_default());
    NAME.as_ptr()
}
