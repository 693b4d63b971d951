//! Adds a source's batches to a draft, so that no height is skipped and none is added twice.

mod table;

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::draft::{Draft, OpenSegment, check_links};
use super::manifest::MAX_HEIGHT;
use super::snapshot::doubtful_heights;
use super::{IndexEvent, IndexWriter};
use crate::reader::Reader;
use crate::{BlockInfo, Changes, Error, Hash256, Job, Progress, Result};

/// The most work on blocks that a crash can cost.
const COMMIT_INTERVAL: Duration = Duration::from_secs(60);

pub(super) struct Appender<'a> {
    writer: &'a mut IndexWriter,
    events: &'a mut dyn FnMut(IndexEvent),
    draft: Draft,
    open: Option<OpenSegment>,
    /// The heights that the source gives in full, if it vouches for any.
    covered: Option<RangeInclusive<u32>>,
    from: Option<u32>,
    to: u32,
    /// The height above the last whole one, in the draft and `open`.
    next: Option<u32>,
    /// The hash of the block below `next`.
    tip: Option<Hash256>,
    /// The height of the last row of a table, whether it was taken or not.
    last_row: Option<u32>,
    /// The rows that the index has at its last height, if a table starts at that very height.
    seam: Option<(u32, HashSet<Hash256>)>,
    /// Whether a table's rows have been found among the index's anchored ones.
    is_same_chain: bool,
    /// Whether a whole block has come, and nothing has gone wrong in writing since.
    can_salvage: bool,
    saw_block: bool,
    committed: Instant,
}

impl<'a> Appender<'a> {
    pub fn new(
        writer: &'a mut IndexWriter,
        draft: Draft,
        covered: Option<RangeInclusive<u32>>,
        job: &Job,
        events: &'a mut dyn FnMut(IndexEvent),
    ) -> Self {
        let from = covered.as_ref().map(|heights| *heights.start()).or(job.from);
        Self {
            next: draft.manifest.heights().map(|heights| heights.end() + 1).or(from),
            tip: draft.manifest.tip(),
            writer,
            events,
            draft,
            open: None,
            covered,
            from,
            to: job.to.unwrap_or(u32::MAX),
            last_row: None,
            seam: None,
            is_same_chain: false,
            can_salvage: false,
            saw_block: false,
            committed: Instant::now(),
        }
    }

    /// Gives the unanchored segments whatever headers `source` has for them.
    pub fn anchor(&mut self, source: &dyn Reader) -> Result<()> {
        for at in 0..self.draft.manifest.segments.len() {
            let segment = &self.draft.manifest.segments[at];
            if segment.anchor.is_none()
                && let Some(headers) = source.headers(segment.heights())?
            {
                self.draft.anchor(at, &headers)?;
            }
        }
        self.tip = self.draft.manifest.tip();
        Ok(())
    }

    /// `has_spends` says whether `changes` is more than rows.
    pub fn add(&mut self, changes: &Changes, has_spends: bool, progress: Progress) -> Result<()> {
        let batch = &changes.rows;
        self.can_salvage = false;
        match (&batch.blocks[..], self.last_row) {
            ([], _) if !self.saw_block || batch.is_empty() => self.add_table_rows(batch)?,
            (blocks @ [_, ..], None) => {
                blocks.iter().try_for_each(|block| self.add_block(block, changes, has_spends))?;
            }
            _ => return Err(Error::mismatch("it mixes whole blocks with rows of a table")),
        }
        self.can_salvage = self.saw_block;
        (self.events)(IndexEvent::Progress(progress));
        Ok(())
    }

    fn add_block(&mut self, block: &BlockInfo, changes: &Changes, has_spends: bool) -> Result<()> {
        self.saw_block = true;
        let height = storable(block.height)?;
        match self.next {
            _ if height > self.to => return Ok(()),
            Some(next) if height > next => return Err(gap(next, height)),
            Some(next) if height < next => {
                return match self.writer.index.header(height)? {
                    Some(ours) if ours != block.header => Err(Error::mismatch(format!(
                        "the index has another block at height {height}; only a node or a folder \
                         of block files can settle a reorg"
                    ))),
                    _ => Ok(()),
                };
            }
            _ if self.covered.is_none() && doubtful_heights(&self.writer.index).is_some() => {
                return Err(Error::mismatch(
                    "the index ends with rows of a table, whose last blocks may be stale: go on \
                     from a node, a folder of block files or a longer table",
                ));
            }
            _ => check_links(self.tip, height..=height, &[block.header])?,
        }
        let mut open = match self.open.take() {
            Some(open) => open,
            None if has_spends => self.draft.open_with_ledger(height)?,
            None => self.draft.open(height)?,
        };
        open.push_blocks(changes, height..=height)?;
        open.headers.push(block.header);
        (self.next, self.tip) = (Some(height + 1), Some(block.hash));
        let due = self.draft.is_full(&open) || self.committed.elapsed() >= COMMIT_INTERVAL;
        self.open = Some(open);
        if due { self.commit() } else { Ok(()) }
    }

    fn close(&mut self, last: u32) -> Result<()> {
        self.next = Some(last + 1);
        self.open.take().map_or(Ok(()), |open| self.draft.close(open, last))
    }

    /// Commits the blocks so far.
    fn commit(&mut self) -> Result<()> {
        if let (Some(next), Some(_)) = (self.next, &self.open) {
            self.close(next - 1)?;
        }
        self.committed = Instant::now();
        self.writer.commit(&mut self.draft, self.events)
    }

    /// Commits everything, after the source has ended well.
    pub fn finish(mut self, source: &dyn Reader, notes: &[String]) -> Result<()> {
        notes.iter().for_each(|note| (self.events)(IndexEvent::Note(note)));
        if self.saw_block { self.commit() } else { self.finish_table(source) }
    }

    /// Commits the whole blocks that came before the source failed.
    pub fn salvage(mut self) -> Result<()> {
        if self.can_salvage { self.commit() } else { Ok(()) }
    }
}

fn storable(height: u32) -> Result<u32> {
    let too_high = || Error::limit(format!("height {height} is above {MAX_HEIGHT}"));
    (height <= MAX_HEIGHT).then_some(height).ok_or_else(too_high)
}

pub(super) fn gap(needed: u32, offered: u32) -> Error {
    Error::incomplete(format!(
        "the index needs block {needed} next, so going on from {offered} would leave a gap"
    ))
}
