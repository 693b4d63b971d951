//! The saved results: one file for each CPU, in the format of `--json`.

use std::path::{Path, PathBuf};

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
    save_in(&folder(), group)
}

fn save_in(folder: &Path, group: &[Record]) -> Result<()> {
    let Some(first) = group.first() else { return Ok(()) };
    let path = folder.join(file_stem(&first.cpu) + ".json");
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
    load_from(&folder())
}

fn load_from(folder: &Path) -> Result<Vec<Cpu>> {
    let mut all = vec![];
    for entry in std::fs::read_dir(folder).with_context(|| folder.display().to_string())? {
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

#[cfg(test)]
mod tests {
    use super::*;

    /// A saved row that was measured beside libsecp256k1, under other names.
    fn row(group: &str, name: &str) -> Record {
        let saved = load().unwrap()[0].scan(1).unwrap().0.clone();
        let chart = Some(name.into());
        Record { group: group.into(), name: name.into(), chart, cpu: "A CPU".into(), ..saved }
    }

    #[test]
    fn saving_replaces_one_group_and_keeps_the_others_in_order() {
        let dir = tempfile::tempdir().unwrap();
        save_in(dir.path(), &[row("scan", "old")]).unwrap();
        save_in(dir.path(), &[row("verify", "kept")]).unwrap();
        save_in(dir.path(), &[row("scan", "new"), row("scan", "also new")]).unwrap();
        let saved = read_records(&dir.path().join("a-cpu.json")).unwrap();
        let names: Vec<_> = saved.iter().map(|record| &*record.name).collect();
        assert_eq!(names, ["new", "also new", "kept"]);
    }

    #[test]
    fn every_row_of_a_file_must_name_its_commit_and_the_same_cpu() {
        let dir = tempfile::tempdir().unwrap();
        let sound = row("scan", "a row");
        let load_with = |second: Record| {
            write(&dir.path().join("a-cpu.json"), json(&[sound.clone(), second])?)?;
            load_from(dir.path()).map(|cpus| cpus[0].records.len())
        };
        assert_eq!(load_with(sound.clone()).unwrap(), 2);
        let foreign = Record { cpu: "Another CPU".into(), ..sound.clone() };
        for second in [foreign, Record { commit: String::new(), ..sound.clone() }] {
            let error = load_with(second).unwrap_err().to_string();
            assert!(error.contains("a-cpu.json: every row must name its commit"), "{error}");
        }
    }

    #[test]
    fn a_headline_is_its_whole_name_with_or_without_a_back_end() {
        let is_headline = |chart: &str| {
            let cpu = Cpu { name: String::new(), records: vec![row("ops", chart)] };
            cpu.headline("Sign").is_some()
        };
        assert!(is_headline("Sign") && is_headline("Sign, avx2"));
        assert!(!is_headline("Signature parsing") && !is_headline("Sign in batches, avx2"));
    }
}
