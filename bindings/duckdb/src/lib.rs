//! Two DuckDB extensions: `koblitz`, with scalar functions on the stable C API, and `ufsecp`, with
//! the table functions that Frigate calls. `build.py` builds both; docs/duckdb.md is the manual.

mod batch;
mod engine;
#[allow(unsafe_code)]
mod entry;
#[allow(unsafe_code)]
mod ffi;
mod groups;
mod points;
mod scan;
mod secp256k1;
mod ufsecp;
mod verify;

/// The error is shown to the user. It never quotes an argument, since any of them may be a key.
type Result<T> = std::result::Result<T, String>;
