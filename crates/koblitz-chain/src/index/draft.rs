//! A change to an index that has not been committed: a new manifest and the files staged for it.

use std::ops::{Range, RangeInclusive};

use super::Index;
use super::blocks::within;
use super::folder::{Reserved, Staged};
use super::ledger::LedgerWriter;
use super::lookup;
use super::manifest::{Anchor, FileKind, Ledger, Manifest, Run, Segment};
use super::parquet::RowFileWriter;
use crate::block::Header;
use crate::reader::Columns;
use crate::{Batch, Changes, Error, Hash256, Result};

/// How large things get. Readers rely on none of this.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sizes {
    pub group_rows: usize,
    /// The [`weight`] at which a segment is full.
    pub segment: u64,
    /// The fewest segments that are worth merging.
    pub merge: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { group_rows: 8192, segment: 1 << 20, merge: 8 }
    }
}

/// Counting blocks as well keeps header files small where rows are rare.
fn weight(rows: u64, blocks: u64) -> u64 {
    rows + 16 * blocks
}

/// A segment is also full at this many spends and other outputs for each unit of weight.
const RECORDS_PER_WEIGHT: u64 = 4;

pub(super) struct Draft {
    /// What the draft starts from.
    pub base: Index,
    pub manifest: Manifest,
    /// The lowest height that was dropped from `base`.
    pub replaced_from: Option<u32>,
    sizes: Sizes,
}

/// A segment being written.
pub(super) struct OpenSegment {
    first: u32,
    rows: RowFileWriter,
    /// One for each height, or none.
    pub headers: Vec<[u8; 80]>,
    ledger: Option<LedgerWriter>,
}

impl OpenSegment {
    pub fn push(&mut self, batch: &Batch, rows: Range<usize>) -> Result<()> {
        self.rows.push(batch, rows)
    }

    /// Adds all that `changes` has at these heights, but for the headers.
    pub fn push_blocks(&mut self, changes: &Changes, heights: RangeInclusive<u32>) -> Result<()> {
        let rows = within(&changes.rows.heights, |&height| height, &heights);
        if let Some(ledger) = &mut self.ledger {
            let others = within(&changes.others, |other| other.height, &heights);
            let spends = within(&changes.spends, |spend| spend.height, &heights);
            ledger.push_rows(&changes.rows, rows.clone())?;
            ledger.push(&changes.others[others], &changes.spends[spends])?;
        }
        self.rows.push(&changes.rows, rows)
    }
}

impl Draft {
    pub fn new(base: Index, sizes: Sizes) -> Self {
        Self { manifest: (*base.manifest).clone(), base, replaced_from: None, sizes }
    }

    fn stage(&mut self, kind: FileKind) -> Result<Staged> {
        self.reserve(kind).stage()
    }

    fn reserve(&mut self, kind: FileKind) -> Reserved {
        let serial = self.manifest.next_serial;
        self.manifest.next_serial = serial.saturating_add(1);
        Reserved { folder: self.base.folder.clone(), kind, serial }
    }

    /// Starts a segment of rows alone.
    pub fn open(&mut self, first: u32) -> Result<OpenSegment> {
        let rows = RowFileWriter::new(self.stage(FileKind::Rows)?, self.sizes.group_rows);
        Ok(OpenSegment { first, rows, headers: vec![], ledger: None })
    }

    /// Starts a segment that follows the last one with a ledger, and has one too.
    pub fn open_with_ledger(&mut self, first: u32) -> Result<OpenSegment> {
        let files = [self.reserve(FileKind::Others), self.reserve(FileKind::Spends)];
        let ledger = LedgerWriter::new(files, self.manifest.outputs(), self.sizes.group_rows);
        Ok(OpenSegment { ledger: Some(ledger), ..self.open(first)? })
    }

    pub fn is_full(&self, open: &OpenSegment) -> bool {
        let records = open.ledger.as_ref().map_or(0, LedgerWriter::records);
        weight(open.rows.rows(), open.headers.len() as u64).max(records / RECORDS_PER_WEIGHT)
            >= self.sizes.segment
    }

    /// Adds `open` as the last segment, reaching up to the height `last`.
    pub fn close(&mut self, open: OpenSegment, last: u32) -> Result<()> {
        let mut segment = open.rows.finish(open.first, last)?;
        if let Some(ledger) = open.ledger {
            segment.ledger = Some(self.close_ledger(ledger, open.first, last)?);
        }
        self.manifest.segments.push(segment);
        if open.headers.is_empty() {
            return Ok(());
        }
        self.anchor(self.manifest.segments.len() - 1, &open.headers)
    }

    /// Gives the lowest segment without a ledger the one in `open`, and its rows if they differ.
    pub fn close_upgraded(&mut self, open: OpenSegment) -> Result<()> {
        let at = self.manifest.with_ledger().len();
        let old = self.manifest.segments[at].clone();
        let mut new = open.rows.finish(old.first, old.last)?;
        if new.file.sha256 == old.file.sha256 {
            new.file = old.file;
        } else if old.prefix_rows > 0 || new.rows != old.rows {
            self.replaced_from = Some(old.first);
        }
        let ledger = open.ledger.expect("opened with a ledger");
        new.ledger = Some(self.close_ledger(ledger, old.first, old.last)?);
        self.manifest.segments[at] = Segment { anchor: old.anchor, ..new };
        Ok(())
    }

    fn close_ledger(&mut self, mut ledger: LedgerWriter, first: u32, last: u32) -> Result<Ledger> {
        let entries = ledger.find_spent(&self.base.folder, &self.manifest.lookup)?;
        let ledger = ledger.finish(self.reserve(FileKind::Spent), first, last)?;
        if !entries.is_empty() {
            let outputs = ledger.first_output..ledger.end_output;
            let file = self.stage(FileKind::Lookup)?;
            self.manifest.lookup.push(lookup::write(file, &entries, outputs, (first, last))?);
        }
        Ok(ledger)
    }

    /// Gives a segment its headers, which must link up with each other and with its neighbours'.
    pub fn anchor(&mut self, at: usize, headers: &[[u8; 80]]) -> Result<()> {
        let segments = &self.manifest.segments;
        let first = segments[at].first;
        let last = segments[at].last;
        let before = segments[..at].last().and_then(Segment::last_hash);
        check_links(before, first..=last, headers)?;
        let tip = Header::parse(&headers[headers.len() - 1]);
        // An anchored segment above an unanchored one is never new, so it can be read.
        if let Some(Segment { anchor: Some(anchor), last: end, .. }) = segments.get(at + 1) {
            check_links(Some(tip.hash), last + 1..=*end, &self.base.read_headers(anchor)?)?;
        }
        let mut file = self.stage(FileKind::Headers)?;
        file.write(headers.as_flattened())?;
        let last_hash = tip.hash.to_string();
        let file = file.finish(first, last)?;
        self.manifest.segments[at].anchor = Some(Anchor { last_hash, last_time: tip.time, file });
        Ok(())
    }

    /// Drops `height` and everything above it. No segment may have been added yet.
    pub fn cut(&mut self, height: u32) -> Result<()> {
        let kept = self.manifest.segments.partition_point(|segment| segment.last < height);
        let Some(lowest) = self.manifest.segments.split_off(kept).into_iter().next() else {
            return Ok(());
        };
        self.replaced_from = Some(height.max(lowest.first));
        if lowest.first < height {
            self.rewrite(&[lowest], height - 1)?;
        }
        let outputs = self.manifest.outputs();
        self.manifest.lookup.retain(|run| run.first_output < outputs);
        if let Some(run) = self.manifest.lookup.last_mut() {
            run.end_output = outputs;
        }
        Ok(())
    }

    /// Merges the last files if enough small ones have gathered, and says whether it did.
    ///
    /// The oldest of them at least triples in size, so a row is rewritten only a few times.
    pub fn merge(&mut self) -> Result<bool> {
        Ok(self.merge_segments()? | self.merge_runs()?)
    }

    fn merge_runs(&mut self) -> Result<bool> {
        let runs = &self.manifest.lookup;
        let Some(end) = runs.last().map(|run| run.end_output) else { return Ok(false) };
        let is_small =
            |run: &Run| (run.end_output - run.first_output) <= (end - run.end_output) / 2;
        let start = runs.iter().position(is_small);
        let Some(start) = start.filter(|start| runs.len() - start >= self.sizes.merge.min(4))
        else {
            return Ok(false);
        };
        let merged = self.manifest.lookup.split_off(start);
        let file = self.stage(FileKind::Lookup)?;
        self.manifest.lookup.push(lookup::merge(&self.base.folder, &merged, file)?);
        Ok(true)
    }

    fn merge_segments(&mut self) -> Result<bool> {
        let segments = &self.manifest.segments;
        let Some(newest) = segments.last() else { return Ok(false) };
        let mut newer = 0;
        let mut start = None;
        for (at, segment) in segments.iter().enumerate().rev() {
            let records = segment.ledger.as_ref().map_or(0, Ledger::records);
            let own = weight(segment.rows, segment.blocks()).max(records / RECORDS_PER_WEIGHT);
            let alike = segment.anchor.is_some() == newest.anchor.is_some()
                && segment.ledger.is_some() == newest.ledger.is_some();
            if !alike || newer + own > self.sizes.segment {
                break;
            }
            if segments.len() - at >= self.sizes.merge && 2 * own <= newer {
                start = Some(at);
            }
            newer += own;
        }
        let (Some(start), last) = (start, newest.last) else { return Ok(false) };
        let merged = self.manifest.segments.split_off(start);
        self.rewrite(&merged, last)?;
        Ok(true)
    }

    /// Copies committed segments, up to the height `last`, into a new one.
    fn rewrite(&mut self, segments: &[Segment], last: u32) -> Result<()> {
        let mut open = match segments[0].ledger {
            Some(_) => self.open_with_ledger(segments[0].first)?,
            None => self.open(segments[0].first)?,
        };
        for segment in segments {
            let file = self.base.open_rows(segment)?;
            let mut outputs = 0;
            for group in 0..file.groups() {
                if file.group_heights(group).is_none_or(|heights| *heights.start() <= last) {
                    let batch = file.read_group(group, Columns::All)?;
                    let rows = batch.heights.partition_point(|&h| h <= Some(last));
                    open.push(&batch, 0..rows)?;
                    outputs += batch.offsets()[rows];
                }
            }
            if let Some((to, from)) = open.ledger.as_mut().zip(segment.ledger.as_ref()) {
                to.copy(&self.base.folder, from, outputs, last)?;
            }
            if let Some(anchor) = &segment.anchor {
                open.headers.extend(self.base.read_headers(anchor)?);
            }
        }
        open.headers.truncate((last - open.first) as usize + 1);
        self.close(open, last)
    }
}

/// Checks that there is a header for each height, and that each is the child of the one before.
pub(super) fn check_links(
    mut parent: Option<Hash256>,
    heights: RangeInclusive<u32>,
    headers: &[[u8; 80]],
) -> Result<()> {
    if heights.size_hint().0 != headers.len() {
        return Err(Error::incomplete(format!(
            "headers from height {} are missing",
            heights.start()
        )));
    }
    for (height, header) in heights.zip(headers) {
        let header = Header::parse(header);
        if parent.is_some_and(|parent| parent != header.previous) {
            return Err(Error::mismatch(format!(
                "block {height} ({}) is not a child of the block below it in the index",
                header.hash
            )));
        }
        parent = Some(header.hash);
    }
    Ok(())
}
