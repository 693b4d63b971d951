//! Finds the outputs and spends of watched keys in an index.
//!
//! It reads only the columns of prefixes, and the other columns of the row groups that have a hit.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Index;
use super::parquet::{FlatFile, RowFile};
use crate::batch::prefix;
use crate::pipeline::ordered;
use crate::reader::Columns;
use crate::watched::{Mentions, Watched};
use crate::{Found, Job, OtherOutput, Result, Spend};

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
        let mut rows = 0;
        let mut segments = 0;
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

    /// What one of the [`windows`](Self::windows) has of the watched keys, given its payments.
    pub(crate) fn mentions(
        &self,
        heights: &RangeInclusive<u32>,
        watched: &Watched,
        found: &[Found],
        job: &Job,
    ) -> Result<Mentions> {
        let mut all = Mentions::default();
        if watched.is_empty() {
            return Ok(all);
        }
        let mut hits = vec![];
        let search = |task: Task| Ok((task.hits(watched)?, task));
        ordered(
            self.tasks(heights)?.into_iter().map(Ok),
            job.threads,
            &job.cancel,
            search,
            |hit| {
                hits.extend((!hit.0.is_empty()).then_some(hit));
                Ok(())
            },
        )?;

        // Nearly all hits among the rows are the payments themselves, which need no second reading.
        let mut unexplained: HashMap<u64, i64> = HashMap::new();
        for (prefixes, _) in hits.iter().filter(|(_, task)| matches!(task, Task::Rows(..))) {
            prefixes.iter().for_each(|&prefix| *unexplained.entry(prefix).or_default() += 1);
        }
        // Two wallets can find one output.
        let paid =
            found.iter().filter_map(|found| Some((found.txid, found.payment.as_ref()?.output)));
        let paid: HashMap<_, _> =
            paid.map(|(txid, output)| ((txid, output.vout), output.key)).collect();
        paid.values().for_each(|key| *unexplained.entry(prefix(key)).or_default() -= 1);
        hits.retain(|(prefixes, task)| {
            !matches!(task, Task::Rows(..)) || prefixes.iter().any(|prefix| unexplained[prefix] > 0)
        });

        let read = |(_, task): (_, Task)| task.read(watched);
        ordered(hits.into_iter().map(Ok), job.threads, &job.cancel, read, |mentions| {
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
    /// The watched prefixes in its row group, each as often as it occurs.
    fn hits(&self, watched: &Watched) -> Result<Vec<u64>> {
        let prefixes = match self {
            Self::Rows(file, group) => file.read_prefixes(*group)?,
            Self::Others(file, group) => file.prefixes(*group)?,
            Self::Spends(file, group) => file.prefixes(*group)?,
        };
        Ok(prefixes.iter().copied().filter(|&prefix| watched.contains(prefix)).collect())
    }

    fn read(self, watched: &Watched) -> Result<Mentions> {
        let is_watched = |prefix| watched.contains(prefix);
        let mut mentions = Mentions::default();
        match self {
            Self::Rows(file, group) => {
                mentions.outputs = watched.outputs_in(&file.read_group(group, Columns::All)?);
            }
            Self::Others(file, group) => mentions.outputs = file.read_where(group, is_watched)?,
            Self::Spends(file, group) => mentions.spends = file.read_where(group, is_watched)?,
        }
        Ok(mentions)
    }
}
