//! A change to an index that has not been committed: a new manifest and the files staged for it.

use std::ops::{Range, RangeInclusive};

use super::Index;
use super::folder::Staged;
use super::manifest::{Anchor, FileKind, Manifest, Segment};
use super::parquet::RowFileWriter;
use crate::block::Header;
use crate::reader::Columns;
use crate::{Batch, Error, Hash256, Result};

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
}

impl OpenSegment {
    pub fn push(&mut self, batch: &Batch, rows: Range<usize>) -> Result<()> {
        self.rows.push(batch, rows)
    }
}

impl Draft {
    pub fn new(base: Index, sizes: Sizes) -> Self {
        Self { manifest: (*base.manifest).clone(), base, replaced_from: None, sizes }
    }

    fn stage(&mut self, kind: FileKind) -> Result<Staged> {
        let serial = self.manifest.next_serial;
        self.manifest.next_serial = serial.saturating_add(1);
        self.base.folder.stage(kind, serial)
    }

    pub fn open(&mut self, first: u32) -> Result<OpenSegment> {
        let rows = RowFileWriter::new(self.stage(FileKind::Rows)?, self.sizes.group_rows);
        Ok(OpenSegment { first, rows, headers: vec![] })
    }

    pub fn is_full(&self, open: &OpenSegment) -> bool {
        weight(open.rows.rows(), open.headers.len() as u64) >= self.sizes.segment
    }

    /// Adds `open` as the last segment, reaching up to the height `last`.
    pub fn close(&mut self, open: OpenSegment, last: u32) -> Result<()> {
        self.manifest.segments.push(open.rows.finish(open.first, last)?);
        if open.headers.is_empty() {
            return Ok(());
        }
        self.anchor(self.manifest.segments.len() - 1, &open.headers)
    }

    /// Gives a segment its headers, which must link up with each other and with its neighbours'.
    pub fn anchor(&mut self, at: usize, headers: &[[u8; 80]]) -> Result<()> {
        let segments = &self.manifest.segments;
        let (first, last) = (segments[at].first, segments[at].last);
        let before = segments[..at].last().and_then(Segment::last_hash);
        check_links(before, first..=last, headers)?;
        let tip = Header::parse(&headers[headers.len() - 1]);
        // An anchored segment above an unanchored one is never new, so it can be read.
        if let Some(Segment { anchor: Some(anchor), last: end, .. }) = segments.get(at + 1) {
            check_links(Some(tip.hash), last + 1..=*end, &self.base.read_headers(anchor)?)?;
        }
        let mut file = self.stage(FileKind::Headers)?;
        file.write(headers.as_flattened())?;
        let (last_hash, file) = (tip.hash.to_string(), file.finish(first, last)?);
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
        if lowest.first < height { self.rewrite(&[lowest], height - 1) } else { Ok(()) }
    }

    /// Merges the last segments if enough small ones have gathered, and says whether it did.
    ///
    /// The oldest of them at least triples in size, so a row is rewritten only a few times.
    pub fn merge(&mut self) -> Result<bool> {
        let segments = &self.manifest.segments;
        let Some(newest) = segments.last() else { return Ok(false) };
        let (mut newer, mut start) = (0, None);
        for (at, segment) in segments.iter().enumerate().rev() {
            let own = weight(segment.rows, segment.blocks());
            let alike = segment.anchor.is_some() == newest.anchor.is_some();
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
        let mut open = self.open(segments[0].first)?;
        for segment in segments {
            let file = self.base.open_rows(segment)?;
            for group in 0..file.groups() {
                if file.group_heights(group).is_none_or(|heights| *heights.start() <= last) {
                    let batch = file.read_group(group, Columns::All)?;
                    open.push(&batch, 0..batch.heights.partition_point(|&h| h <= Some(last)))?;
                }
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
