//! Brings an index up to date with a source: decides what stays, and reads the rest.

use std::ops::{ControlFlow, RangeInclusive};

use super::append::{Appender, gap};
use super::parquet::with_raw_tweaks;
use super::snapshot::doubtful_heights;
use super::{Index, IndexEvent, IndexWriter};
use crate::reader::{Columns, Reader, Request, SourceKind, Unit};
use crate::summary::Seen;
use crate::{Changes, Error, Hash256, Hint, Job, Result, Source};

/// A source that would replace more blocks than this is taken for another chain.
const MAX_REORG: u32 = 1000;
pub(super) const UNIT_ROWS: usize = 8192;

impl IndexWriter {
    /// Adds what `source` has beyond the index, and replaces the blocks that it has reorganised.
    ///
    /// A new index starts at the job's first height, and any stops at its last. Blocks are committed
    /// as they come, and up to the fault if reading fails or is cancelled. A table is committed whole
    /// or not at all. For a node, [`sync`](Self::sync) also survives a reorg during the update.
    pub fn update(
        &mut self,
        source: &mut Source,
        job: &Job,
        mut events: impl FnMut(IndexEvent),
    ) -> Result<()> {
        let name = source.name.clone();
        let events = &mut events;
        self.guarded(|writer| writer.extend(source, job, events)).map_err(|e| e.in_file(name))?;
        events(IndexEvent::CaughtUp(&self.index));
        Ok(())
    }

    /// As [`rewind`](Self::rewind), but fails with nothing changed if an [`update`](Self::update)
    /// from `source` could clearly not go on from there. A table shows that only as it is read.
    pub fn rewind_for(&mut self, height: u32, source: &Source, job: &Job) -> Result<()> {
        let check = || {
            let held = self.index.heights();
            let kept = held.clone().filter(|held| height > *held.start());
            let kept = kept.map(|kept| *kept.start()..=(height - 1).min(*kept.end()));
            check_fit(&self.index, kept.clone(), source, job)?;
            source.reader.survey(&job.request(UNIT_ROWS), 0)?;
            let needed = kept.map(|kept| kept.end() + 1).or(job.from);
            let needed = needed.filter(|&needed| held.is_some_and(|held| needed <= *held.end()));
            match needed.zip(source.reader.heights()) {
                Some((needed, theirs)) if !theirs.contains(&needed) => {
                    let (first, last) = theirs.into_inner();
                    Err(Error::incomplete(format!(
                        "it holds heights {first} to {last}, so it cannot replace block {needed}"
                    )))
                }
                _ => Ok(()),
            }
        };
        check().map_err(|error| error.in_file(&source.name))?;
        self.rewind(height)
    }

    pub(super) fn extend(
        &mut self,
        source: &mut Source,
        job: &Job,
        events: &mut dyn FnMut(IndexEvent),
    ) -> Result<()> {
        check_fit(&self.index, self.index.heights(), source, job)?;
        let mut request = job.request(UNIT_ROWS);
        let notes = source.reader.survey(&request, lowest_needed(&self.index, job))?;
        let mut draft = self.draft();
        if let Some(network) = source.network() {
            draft.manifest.set_network(network);
        }
        let covered = match source.reader.heights() {
            // The appender applies the range, since it has to see how far a table reaches.
            None => {
                (request.from, request.to) = (None, None);
                None
            }
            Some(held) => {
                let Some(missing) = missing(&self.index, source, held, job)? else {
                    notes.iter().for_each(|note| events(IndexEvent::Note(note)));
                    return self.check_sizes_once();
                };
                draft.cut(*missing.start())?;
                request.from = Some(*missing.start());
                Some(missing)
            }
        };
        self.index.check_sizes()?;

        let wants_changes =
            self.keeps_spends && draft.manifest.is_upgraded() && source.reader.has_all_changes();
        let mut appender = Appender::new(self, draft, covered, job, events);
        appender.anchor(&*source.reader)?;
        let read = job.read(Columns::All);
        let decode = |unit: &mut dyn Unit| {
            let changes = if wants_changes { unit.changes(read.backend)? } else { None };
            let has_spends = changes.is_some();
            let mut changes = match changes {
                Some(changes) => changes,
                None => Changes { rows: unit.read(&read)?, ..Changes::default() },
            };
            let seen = Seen::new(&changes.rows, unit);
            changes.rows = with_raw_tweaks(changes.rows, unit, read.backend)?;
            Ok(((changes, has_spends), seen))
        };
        let request = Request { wants_changes, ..request };
        let result = job.drive(source, request, decode, |(changes, has_spends), progress| {
            appender.add(&changes, has_spends, progress).map(ControlFlow::Continue)
        });
        match result {
            Ok(summary) => appender.finish(&*source.reader, &summary.notes),
            Err(error) => appender.salvage().and(Err(error)),
        }
    }
}

/// `kept` is the part of the index that the source is to extend.
fn check_fit(
    index: &Index,
    kept: Option<RangeInclusive<u32>>,
    source: &Source,
    job: &Job,
) -> Result<()> {
    if source.kind() == SourceKind::Remote {
        let cause = "a server has no headers and only some spends: index a node or its block files";
        return Err(Error::mismatch(cause));
    }
    if let (Some(ours), Some(theirs)) = (index.network(), source.network())
        && ours != theirs
    {
        return Err(Error::mismatch(format!("it is on {theirs}, but the index is on {ours}")));
    }
    match (kept, job.from, job.to) {
        (_, Some(from), Some(to)) if from > to => {
            Err(Error::mismatch(format!("the range starts at {from}, after its end at {to}")))
        }
        (Some(held), Some(from), _) if from < *held.start() => Err(Error::mismatch(format!(
            "the index starts at height {} and grows only upwards, so it cannot start at {from}",
            held.start()
        ))),
        (Some(held), Some(from), _) if from > held.end() + 1 => Err(gap(held.end() + 1, from)),
        _ => Ok(()),
    }
}

/// The lowest height at which an update may have to compare or read the source.
fn lowest_needed(index: &Index, job: &Job) -> u32 {
    match index.heights() {
        None => job.from.unwrap_or(0),
        Some(_) if !index.unanchored().is_empty() => 0,
        Some(held) => job.to.unwrap_or(u32::MAX).min(*held.end()).saturating_sub(MAX_REORG),
    }
}

/// The heights to read from a source that holds `held`. They replace any that the index has.
fn missing(
    index: &Index,
    source: &mut Source,
    held: RangeInclusive<u32>,
    job: &Job,
) -> Result<Option<RangeInclusive<u32>>> {
    let end = job.to.unwrap_or(*held.end());
    let start = match (index.heights(), job.from) {
        (Some(indexed), _) => resume_height(index, indexed, source, end.min(*held.end()), job)?,
        (None, Some(from)) => from,
        (None, None) => match source.network().map_or(0, |network| network.first_height()) {
            first if first > end => first,
            _ => {
                let plan = source.reader.plan(&job.request(UNIT_ROWS))?;
                *plan.heights.unwrap_or(held.clone()).start()
            }
        },
    };
    if start <= end && start < *held.start() {
        return Err(Error::incomplete(format!(
            "the index needs block {start} next, but this source is pruned or partial: it starts \
             at {}",
            held.start()
        )));
    }
    if start <= end && end > *held.end() {
        let last = held.end();
        return Err(Error::incomplete(format!("it ends at height {last}, before {end}")));
    }
    Ok((start <= end).then_some(start..=end))
}

/// The first height that the index lacks, or cannot keep, given the source's blocks up to `end`.
///
/// A source that is merely behind changes nothing: only a different block makes one stale.
fn resume_height(
    index: &Index,
    indexed: RangeInclusive<u32>,
    source: &mut Source,
    end: u32,
    job: &Job,
) -> Result<u32> {
    let (first, last) = indexed.into_inner();
    let mut resume = last + 1;
    let top = last.min(end);
    let Some(header) = source.reader.header(top)? else { return Ok(resume) };
    if top == last && index.tip() == Some(Hash256::of(&[&header])) {
        return Ok(resume);
    }
    if let Some(doubtful) = doubtful_heights(index) {
        if top < last {
            return Ok(resume);
        }
        resume = *doubtful.start();
        check_same_chain(index, resume, source, job)?;
    }
    for height in (first..resume.min(top + 1)).rev() {
        match (index.header(height)?, source.reader.header(height)?) {
            (Some(ours), Some(theirs)) if ours != theirs => resume = height,
            _ => break,
        }
        if last - height >= MAX_REORG {
            return Err(Error::mismatch(format!(
                "its chain differs from the index's at height {height}, over {MAX_REORG} blocks \
                 deep: it may be another network; if not, use <hint>"
            ))
            .with_hint(Hint::Rewind(None)));
        }
    }
    Ok(resume)
}

/// A table does not name its network. Before it is anchored, one of its transactions must turn up
/// in the source at the same height: the last height with rows below `resume`, or else the first.
fn check_same_chain(index: &Index, resume: u32, source: &mut Source, job: &Job) -> Result<()> {
    let mut probe = None;
    'search: for segment in index.manifest.segments.iter().rev().take_while(|s| s.anchor.is_none())
    {
        let file = index.open_rows(segment)?;
        for group in (0..file.groups()).rev() {
            let batch = file.read_group(group, Columns::All)?;
            let below = batch.heights.partition_point(|&height| height < Some(resume));
            if let Some(&Some(height)) = batch.heights.get(below.saturating_sub(1)) {
                let rows = batch.rows().filter(|row| row.height() == Some(height));
                probe = Some((height, rows.map(|row| row.txid()).collect::<Vec<_>>()));
            }
            if below > 0 {
                break 'search;
            }
        }
    }
    let held = source.reader.heights();
    let Some((height, txids)) = probe.filter(|(h, _)| held.is_some_and(|held| held.contains(h)))
    else {
        return Ok(());
    };
    let request = Request { from: Some(height), to: Some(height), ..job.request(UNIT_ROWS) };
    let read = job.read(Columns::All);
    for unit in source.reader.plan(&request)?.units {
        if unit?.read(&read)?.txids.iter().any(|txid| txids.contains(txid)) {
            return Ok(());
        }
    }
    Err(Error::mismatch(format!(
        "its block {height} has none of the transactions that the imported table lists there: the \
         table may be from another network"
    )))
}
