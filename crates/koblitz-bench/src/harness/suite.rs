//! Runs the rows that the filters choose, and gathers their outcomes.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use koblitz::Backend;

use super::{Measured, Mode, Outcome, Race, Record, Settings, Side, interleave, profile, side};

/// Rows that belong together, and one section of each CPU's page in `docs/benchmarks`.
pub struct Group {
    pub name: &'static str,
    pub about: &'static str,
    /// It is called whenever a filter may match, so it leaves its set-up to the rows' closures.
    pub rows: fn(&mut Suite) -> Result<()>,
}

/// A group's name chooses that group. Any other filter is looked for in `group/row`, in any case.
#[derive(Clone)]
pub struct Filters {
    groups: Vec<String>,
    parts: Vec<String>,
}

impl Filters {
    pub fn new(filters: &[String], all: &[Group]) -> Self {
        let is_group = |filter: &String| all.iter().any(|group| group.name == filter);
        let (groups, parts) =
            filters.iter().map(|filter| filter.to_lowercase()).partition(is_group);
        Self { groups, parts }
    }

    pub fn are_groups(&self) -> bool {
        self.parts.is_empty()
    }

    fn admit(&self, group: &str, row: &str) -> bool {
        let path = format!("{group}/{row}").to_lowercase();
        (self.groups.is_empty() && self.parts.is_empty())
            || self.groups.iter().any(|name| name == group)
            || self.parts.iter().any(|part| path.contains(part))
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
    pub fn new(settings: Settings, filters: Filters) -> Self {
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
        let filters = Filters::new(&["scan".into(), "BATCH/ecdsa".into()], crate::groups::ALL);
        assert!(filters.admit("scan", "10 labels") && filters.admit("batch", "ECDSA verify"));
        assert!(!filters.admit("index", "scan of 1,000 rows") && !filters.admit("ops", "ECDSA"));
    }
}
