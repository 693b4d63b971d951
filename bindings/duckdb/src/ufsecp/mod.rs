//! The functions of Frigate's `ufsecp` and `cudasp` extensions.

mod plan;
mod progress;
mod worker;

use std::ffi::CStr;

use crate::Result;
use crate::engine::Engine;
use crate::ffi::Type::{self, BigInt, Blob, Double, Integer, Varchar};
use crate::ffi::{Blobs, DataChunk, ScalarFunction, TableFunction, Values};
use plan::{BACKEND, BATCH_SIZE, TOTAL_ROWS};

pub const SCANS: &[TableFunction] = &[
    scan(c"ufsecp_scan", &[(BATCH_SIZE, Integer), (BACKEND, Varchar), (TOTAL_ROWS, BigInt)]),
    scan(c"cudasp_scan", &[(BATCH_SIZE, Integer), (BACKEND, Varchar)]),
];

const fn scan(name: &'static CStr, named: &'static [(&'static CStr, Type)]) -> TableFunction {
    TableFunction {
        name,
        parameters: &[Blob, Blob, Type::BLOBS],
        named_parameters: named,
        input_columns: 4,
        result: &[(c"txid", Blob), (c"height", Integer), (c"tweak_key", Blob)],
        bind: plan::bind,
    }
}

pub const FUNCTIONS: &[ScalarFunction] = &[
    ScalarFunction::new(c"ufsecp_backend", &[&[]], Varchar, backend),
    ScalarFunction::new(c"ufsecp_set_cache_dir", &[&[Varchar]], Varchar, echo).volatile(),
    ScalarFunction::new(c"ufsecp_progress", &[&[Blob]], Double, progress).volatile(),
];

fn backend(chunk: &DataChunk) -> Result<Values> {
    Ok(Values::Texts(vec![Some(Engine::gpu_by_default(b"auto")?.describe()); chunk.len()]))
}

/// Our tables are compiled in, so there is nothing to cache.
fn echo(chunk: &DataChunk) -> Result<Values> {
    let paths: Blobs = chunk.column(0)?;
    let path = |row| Some(String::from_utf8_lossy(paths.get(row)?).into_owned());
    Ok(Values::Texts(chunk.rows().map(path).collect()))
}

fn progress(chunk: &DataChunk) -> Result<Values> {
    let keys: Blobs = chunk.column(0)?;
    let percent =
        |row| Some(progress::percent(progress::ScanId::of(keys.get(row)?)).unwrap_or(-1.0));
    Ok(Values::Doubles(chunk.rows().map(percent).collect()))
}
