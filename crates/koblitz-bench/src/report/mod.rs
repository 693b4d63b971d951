//! The forms that results are shown in.

pub mod chart;
pub mod compare;
mod cost_chart;
mod machine;
pub mod markdown;
pub mod pages;
pub mod results;
mod svg;
pub mod table;

use std::path::Path;

use anyhow::{Context, Result};
pub use machine::Machine;

use crate::harness::Record;

/// An array with one row a line.
pub fn json(records: &[Record]) -> Result<String> {
    let lines = records.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?;
    Ok(format!("[\n{}\n]\n", lines.join(",\n")))
}

pub fn read_records(path: &Path) -> Result<Vec<Record>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(&koblitz_chain::internals::decode_text(&bytes))
        .with_context(|| format!("{} is not the output of --json", path.display()))
}
