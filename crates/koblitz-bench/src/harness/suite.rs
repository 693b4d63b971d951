//! Runs the rows that the filters choose, and gathers their outcomes.

use std::io::{IsTerminal, stderr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use koblitz::Backend;

use super::{Measured, Outcome, Race, Record, Side, interleave, profile, side};
use crate::groups;

/// Rows that belong together, and one section of each CPU's page in `docs/benchmarks`.
pub struct Group {
    pub name: &'static str,
    pub about: &'static str,
    /// It is called whenever a filter may match, so it leaves its set-up to the rows' closures.
    pub rows: fn(&mut Suite) -> Result<()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Full,
    /// One pass over small inputs.
    Quick,
    /// A flame graph of one row.
    Profile,
}

#[derive(Clone)]
pub struct Settings {
    pub mode: Mode,
    pub binary: Option<PathBuf>,
    pub rows: Option<usize>,
    pub plant_error: bool,
}

/// A group's name chooses that group. Any other filter is looked for in `group/row`, in any case.
pub struct Filters(Vec<String>);

fn is_group(filter: &str) -> bool {
    groups::ALL.iter().any(|group| group.name.eq_ignore_ascii_case(filter))
}

impl Filters {
    fn new(filters: &[String]) -> Self {
        Self(filters.iter().map(|filter| filter.to_lowercase()).collect())
    }

    pub fn are_groups(filters: &[String]) -> bool {
        filters.iter().all(|filter| is_group(filter))
    }

    fn admit(&self, group: &str, row: &str) -> bool {
        let path = format!("{group}/{row}").to_lowercase();
        let admits = |f: &String| if is_group(f) { f == group } else { path.contains(f) };
        self.0.is_empty() || self.0.iter().any(admits)
    }
}

fn row_name(name: &str, backend: Option<Backend>) -> String {
    backend.map_or(name.into(), |backend| format!("{name}, {backend}"))
}

pub struct Suite {
    pub settings: Settings,
    filters: Filters,
    group: &'static str,
    table: &'static str,
    outcomes: Vec<Outcome>,
    flame_graph: Option<Vec<u8>>,
}

impl Suite {
    pub fn new(settings: Settings, filters: &[String]) -> Self {
        let filters = Filters::new(filters);
        Self { settings, filters, group: "", table: "", outcomes: vec![], flame_graph: None }
    }

    pub fn run(&mut self, group: &Group) -> Result<Vec<Outcome>> {
        (self.group, self.table) = (group.name, "");
        let result = (group.rows)(self);
        progress("");
        result.map(|()| std::mem::take(&mut self.outcomes))
    }

    pub fn take_flame_graph(&mut self) -> Option<Vec<u8>> {
        self.flame_graph.take()
    }

    pub fn is_quick(&self) -> bool {
        self.settings.mode == Mode::Quick
    }

    /// The size of an input: `full`, or `quick` under `--quick`.
    pub fn size(&self, full: usize, quick: usize) -> usize {
        if self.is_quick() { quick } else { full }
    }

    /// Starts a table. Its heading says what one operation is.
    pub fn table(&mut self, heading: &'static str) {
        self.table = heading;
    }

    pub fn wants(&self, name: &str) -> bool {
        self.flame_graph.is_none() && self.filters.admit(self.group, name)
    }

    /// Shows that a row cannot run, and why.
    pub fn skip(&mut self, name: &str, reason: impl ToString) {
        if self.wants(name) {
            let name = format!("{}/{name}", self.group);
            let reason = reason.to_string();
            self.outcomes.push(Outcome::Skipped { name, reason });
        }
    }

    /// Shows that this CPU cannot run the row on some back ends.
    pub fn skip_absent_backends(&mut self, name: &str) {
        for absent in Backend::NAMES.iter().filter(|name| name.parse::<Backend>().is_err()) {
            self.skip(&format!("{name}, {absent}"), "this CPU lacks the instructions");
        }
    }

    /// Builds, times and checks a row, if the filters want it.
    pub fn race<'a>(&mut self, name: &str, build: impl FnOnce() -> Result<Race<'a>>) -> Result<()> {
        if !Backend::available().any(|backend| self.wants(&row_name(name, Some(backend)))) {
            return Ok(());
        }
        self.step(name, |suite| suite.run_race(name, build()?))
    }

    /// Does a part of a row's work, and names the row on the terminal and in any error.
    pub fn step<T>(&mut self, name: &str, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let path = format!("{}/{name}", self.group);
        progress(&path);
        work(self).context(path)
    }

    fn run_race(&mut self, name: &str, mut race: Race) -> Result<()> {
        race.ours.retain(|(backend, _)| self.wants(&row_name(name, *backend)));
        let (backends, mut sides): (Vec<_>, Vec<_>) = race.ours.into_iter().unzip();
        let Some(&first) = backends.first() else { return Ok(()) };
        sides.extend(race.peers);
        let Some(measured) = self.measure(&row_name(name, first), sides)? else { return Ok(()) };
        let (ours, peers) = measured.split_at(backends.len());
        for (backend, ours) in backends.into_iter().zip(ours) {
            let mut record = Record::new(row_name(name, backend), ours.clone(), peers);
            race.annotations.iter().for_each(|annotate| annotate(&mut record, backend));
            self.add(record);
        }
        Ok(())
    }

    /// Times and checks sides, for a group that makes its own records. When the suite is
    /// profiling, it profiles the first side instead, and returns `None`.
    pub fn measure(&mut self, name: &str, mut sides: Vec<Side>) -> Result<Option<Vec<Measured>>> {
        if self.settings.mode == Mode::Profile {
            let title = format!("{}/{name}", self.group);
            self.flame_graph = Some(profile::flame_graph(&title, &mut sides[0])?);
            return Ok(None);
        }
        let samples = interleave(&mut sides, self.settings.mode)?;
        let measured = sides.iter().zip(&samples);
        let measured = measured.map(|(side, s)| Measured::new(side.label.clone(), s)).collect();
        side::check(sides, self.settings.plant_error)?;
        Ok(Some(measured))
    }

    pub fn add(&mut self, mut record: Record) {
        (record.group, record.table) = (self.group.into(), self.table.into());
        if self.is_quick() {
            record.notes.retain(|note| !note.starts_with("goal "));
        }
        self.outcomes.push(Outcome::Measured(Box::new(record)));
    }
}

fn progress(text: &str) {
    if stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_groups_name_chooses_only_that_group() {
        let filters = Filters::new(&["scan".into(), "BATCH/ecdsa".into()]);
        assert!(filters.admit("scan", "10 labels") && filters.admit("batch", "ECDSA verify"));
        assert!(!filters.admit("index", "scan of 1,000 rows") && !filters.admit("ops", "ECDSA"));
    }
}
