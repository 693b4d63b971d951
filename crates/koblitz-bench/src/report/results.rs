//! The saved results: one file for each CPU, in the format of `--json`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{json, read_records};
use crate::files::{workspace, write};
use crate::groups;
use crate::harness::LIBSECP;
use crate::harness::Record;

fn folder() -> PathBuf {
    workspace().join("docs/benchmarks/results")
}

/// A CPU's name as its files have it, such as `amd-zen-4`.
pub fn file_stem(cpu: &str) -> String {
    let words = cpu.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

/// Replaces one group's rows in the file of the CPU that measured them.
pub fn save(group: &[Record]) -> Result<()> {
    let Some(first) = group.first() else { return Ok(()) };
    let path = folder().join(file_stem(&first.cpu) + ".json");
    let mut records = if path.exists() { read_records(&path)? } else { vec![] };
    records.retain(|record| record.group != first.group);
    records.extend_from_slice(group);
    records.sort_by_key(|record| groups::ALL.iter().position(|group| group.name == record.group));
    write(&path, json(&records)?)
}

/// The commits at which these rows were measured, sorted and without repeats.
pub fn commits<'a>(records: impl Iterator<Item = &'a Record>) -> Vec<&'a str> {
    let mut commits: Vec<_> = records.map(|record| &*record.commit).collect();
    commits.sort_unstable();
    commits.dedup();
    commits
}

/// All that one CPU has measured.
pub struct Cpu {
    pub name: String,
    pub records: Vec<Record>,
}

/// A row, and its lower ratio to libsecp256k1.
pub type Rated<'a> = (&'a Record, f64);

impl Cpu {
    /// The fastest of the rows that pass `filter`.
    fn best(&self, filter: impl Fn(&Record) -> bool) -> Option<Rated<'_>> {
        let rows = self.records.iter().filter(|record| filter(record));
        let rated = rows.filter_map(|row| Some((row, row.peer(LIBSECP)?.lower_ratio())));
        rated.max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// A headline row, on its best back end.
    pub fn headline(&self, name: &str) -> Option<Rated<'_>> {
        self.best(|record| {
            let rest = record.chart.as_ref().and_then(|chart| chart.strip_prefix(name));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(", "))
        })
    }

    /// The scan for this many wallets. For one, that is the standard workload.
    pub fn scan(&self, wallets: usize) -> Option<Rated<'_>> {
        let name = crate::text::counted(wallets, "wallet");
        match wallets {
            1 => self.headline("Silent-payments scan"),
            _ => self.best(|record| record.group == "wallets" && record.name == name),
        }
    }
}

/// Every CPU's results, the one whose scan leads by most first.
pub fn load() -> Result<Vec<Cpu>> {
    let mut all = vec![];
    for entry in std::fs::read_dir(folder()).with_context(|| folder().display().to_string())? {
        let path = entry?.path();
        let records = read_records(&path)?;
        let name = records.first().map(|record| record.cpu.clone()).unwrap_or_default();
        let is_named = |record: &Record| !record.commit.is_empty() && record.cpu == name;
        ensure!(
            !name.is_empty() && records.iter().all(is_named),
            "{}: every row must name its commit, and the same CPU",
            path.display()
        );
        all.push(Cpu { name, records });
    }
    let lead = |cpu: &Cpu| cpu.scan(1).map_or(0.0, |scan| scan.1);
    all.sort_by(|a, b| lead(b).total_cmp(&lead(a)).then(a.name.cmp(&b.name)));
    Ok(all)
}
