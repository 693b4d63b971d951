//! Finds the outputs and spends of watched keys in an index.
//!
//! It reads only the columns of prefixes, and the other columns of the row groups that have a hit.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Index;
use super::parquet::{FlatFile, Record, RowFile};
use crate::pipeline::ordered;
use crate::reader::Columns;
use crate::watched::{Mentions, Watched};
use crate::{Job, OtherOutput, Result, Spend};

/// The fewest rows in a window. Threads idle at the end of each, so it must not be short.
const WINDOW_ROWS: u64 = 1 << 19;
/// Bounds the files that are open at once.
const MAX_WINDOW_SEGMENTS: usize = 32;

/// A row group of one of the three tables.
enum Task {
    Rows(Arc<RowFile>, usize),
    Others(Arc<FlatFile<OtherOutput>>, usize),
    Spends(Arc<FlatFile<Spend>>, usize),
}

impl Index {
    /// Cuts heights that have spends into ranges of whole segments, to be finished one by one.
    pub(crate) fn windows(&self, heights: RangeInclusive<u32>) -> Result<Vec<RangeInclusive<u32>>> {
        let mut windows = vec![];
        let (mut first, last) = heights.clone().into_inner();
        let (mut rows, mut segments) = (0, 0);
        for (segment, _) in self.ledgers(&heights)? {
            rows += segment.rows;
            segments += 1;
            if rows >= WINDOW_ROWS || segments == MAX_WINDOW_SEGMENTS || segment.last >= last {
                windows.push(first..=segment.last.min(last));
                (first, rows, segments) = (segment.last + 1, 0, 0);
            }
        }
        Ok(windows)
    }

    /// What one of the [`windows`](Self::windows) has of the watched keys.
    pub(crate) fn mentions(
        &self,
        heights: &RangeInclusive<u32>,
        watched: &Watched,
        job: &Job,
    ) -> Result<Mentions> {
        let mut all = Mentions::default();
        if watched.is_empty() {
            return Ok(all);
        }
        let tasks = self.tasks(heights)?.into_iter().map(Ok);
        let work = |task: Task| task.run(watched);
        ordered(tasks, job.threads, &job.cancel, work, |mentions| {
            all.outputs.extend(mentions.outputs);
            all.spends.extend(mentions.spends);
            Ok(())
        })?;
        let is_wanted = |height: Option<u32>| height.is_some_and(|at| heights.contains(&at));
        all.outputs.retain(|output| is_wanted(output.height));
        all.spends.retain(|spend| is_wanted(spend.height));
        Ok(all)
    }

    fn tasks(&self, heights: &RangeInclusive<u32>) -> Result<Vec<Task>> {
        let mut tasks = vec![];
        for (segment, ledger) in self.ledgers(heights)? {
            let file = Arc::new(self.open_rows(segment)?);
            let groups = file.groups_at(heights).into_iter();
            tasks.extend(groups.map(|group| Task::Rows(file.clone(), group)));
            if let Some(table) = &ledger.others {
                let file = Arc::new(FlatFile::open(&self.folder, table)?);
                tasks.extend(file.groups(heights).map(|group| Task::Others(file.clone(), group)));
            }
            if let Some(table) = &ledger.spends {
                let file = Arc::new(FlatFile::open(&self.folder, table)?);
                tasks.extend(file.groups(heights).map(|group| Task::Spends(file.clone(), group)));
            }
        }
        Ok(tasks)
    }
}

impl Task {
    fn run(self, watched: &Watched) -> Result<Mentions> {
        let mut mentions = Mentions::default();
        match self {
            Self::Rows(file, group) => {
                if watched.contains_any(&file.read_prefixes(group)?) {
                    mentions.outputs = watched.outputs_in(&file.read_group(group, Columns::All)?);
                }
            }
            Self::Others(file, group) => mentions.outputs = records(&file, group, watched)?,
            Self::Spends(file, group) => mentions.spends = records(&file, group, watched)?,
        }
        Ok(mentions)
    }
}

fn records<T: Record>(file: &FlatFile<T>, group: usize, watched: &Watched) -> Result<Vec<T>> {
    if !watched.contains_any(&file.prefixes(group)?) {
        return Ok(vec![]);
    }
    let records = file.read_group(group)?.into_iter();
    Ok(records.filter(|record| watched.contains(record.prefix())).collect())
}
