//! The arguments of a scan.

use std::ffi::CStr;
use std::sync::Arc;

use koblitz::SecretKey;
use koblitz::silent_payments::ScanKeys;
use zeroize::Zeroizing;

use super::progress::ScanId;
use crate::engine::Engine;
use crate::ffi::{self, Parameter, Parameters};
use crate::{Result, points};

pub const BATCH_SIZE: &CStr = c"batch_size";
pub const BACKEND: &CStr = c"backend";
pub const TOTAL_ROWS: &CStr = c"total_rows";

const DEFAULT_BATCH_SIZE: i64 = 300_000;
const MAX_BATCH_SIZE: i64 = 10_000_000;

pub struct ScanQuery {
    /// `None` for a spend key off the curve, which upstream answers with no rows and no error.
    pub keys: Option<ScanKeys>,
    pub engine: Engine,
    /// How many rows a thread gathers before it scans them.
    pub batch_rows: usize,
    pub id: ScanId,
    pub total_rows: u64,
}

pub fn bind(parameters: &Parameters) -> Result<Arc<dyn ffi::BoundQuery>> {
    let [scan, spend, Parameter::List(labels)] = &parameters.positional[..] else {
        return Err("label_keys is NULL: pass CAST([] AS BLOB[]) for no labels".into());
    };
    let scan = sized(scan, "scan_private_key", 32)?;
    let spend = sized(spend, "spend_public_key", 64)?;
    let labels = labels.iter().map(|label| sized(label, "each of label_keys", 64));
    let labels = points::parse(labels.collect::<Result<Vec<_>>>()?);
    let labels: Vec<_> = labels.into_iter().flatten().collect();

    let mut big_endian = Zeroizing::new(scan.to_vec());
    big_endian.reverse();
    let secret = SecretKey::from_slice(&big_endian)
        .map_err(|_| "scan_private_key is zero, or not below the group order")?;

    let integer = |name, default| match parameters.named(name) {
        &Parameter::Integer(value) => value,
        _ => default,
    };
    let batch_size = integer(BATCH_SIZE, DEFAULT_BATCH_SIZE);
    if !(1..=MAX_BATCH_SIZE).contains(&batch_size) {
        return Err(format!("batch_size must be from 1 to {MAX_BATCH_SIZE}, got {batch_size}"));
    }
    let engine = match parameters.named(BACKEND) {
        Parameter::Text(name) => Engine::gpu_by_default(name.as_bytes())?,
        _ => Engine::gpu_by_default(b"auto")?,
    };
    Ok(Arc::new(ScanQuery {
        keys: points::parse([spend])[0].map(|spend| ScanKeys::new(&secret, &spend, &labels)),
        // A larger batch would be no faster, and would delay cancellation.
        batch_rows: engine.matcher().batch_rows().min(batch_size as usize),
        engine,
        id: ScanId::of(scan),
        total_rows: integer(TOTAL_ROWS, 0).try_into().unwrap_or(0),
    }))
}

fn sized<'a>(parameter: &'a Parameter, name: &str, size: usize) -> Result<&'a [u8]> {
    let seen = match parameter {
        Parameter::Blob(bytes) if bytes.len() == size => return Ok(bytes),
        Parameter::Blob(bytes) => format!("{} bytes", bytes.len()),
        _ => "NULL".into(),
    };
    Err(format!("{name} must be exactly {size} bytes, got {seen}"))
}
