//! The forms that results are shown in.

pub mod chart;
pub mod compare;
mod machine;
pub mod markdown;
pub mod page;
pub mod table;
pub mod text;

use std::path::Path;

use anyhow::{Context, Result};
pub use machine::Machine;

use crate::harness::Record;

/// An array with one row a line. Rows that name no machine get this one.
pub fn json(records: &[Record], machine: &Machine) -> Result<String> {
    let line = |record: &Record| match record.machine.is_empty() {
        true => serde_json::to_string(&Record { machine: machine.to_string(), ..record.clone() }),
        false => serde_json::to_string(record),
    };
    Ok(format!("[\n{}\n]\n", records.iter().map(line).collect::<Result<Vec<_>, _>>()?.join(",\n")))
}

pub fn read_records(path: &Path) -> Result<Vec<Record>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .with_context(|| format!("{} is not the output of --json", path.display()))
}
