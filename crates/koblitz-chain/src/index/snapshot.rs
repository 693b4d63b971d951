//! Reading an index: one manifest, and the files that it lists.

use std::any::Any;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use super::folder::Folder;
use super::manifest::{Anchor, Manifest, Segment};
use super::open_files::OpenFiles;
use super::parquet::{RowFile, Units};
use crate::block::Header;
use crate::reader::{Plan, Reader, Request, SourceKind, Unit};
use crate::{BlockInfo, Error, Hash256, Hint, Network, Result, Source};

/// A table's last blocks may be stale or incomplete, and it has no hashes that would show it.
/// So this many are read again from the next source that has them.
const RECHECK: u32 = 100;

/// A snapshot of an index. Whatever a writer does, it stays readable and unchanged for 24 hours.
///
/// Clones are cheap. To see later commits, open the index again.
#[derive(Clone, Debug)]
pub struct Index {
    pub(super) folder: Folder,
    /// It never changes, or `open_files` would be of another.
    pub(super) manifest: Arc<Manifest>,
    open_files: Arc<OpenFiles>,
}

impl Index {
    /// Opens the index in `dir` as it stands. This takes no lock and writes nothing.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let folder = Folder::new(dir.as_ref());
        let manifest = folder.read_manifest()?;
        Ok(Self::new(folder, manifest))
    }

    /// Opens the snapshot of the index in `dir` that [`pin`](Self::pin) described.
    pub fn open_pinned(dir: impl AsRef<Path>, pin: &str) -> Result<Self> {
        Ok(Self::new(Folder::new(dir.as_ref()), Manifest::parse(pin.as_bytes())?))
    }

    pub(super) fn new(folder: Folder, manifest: Manifest) -> Self {
        Self { folder, manifest: Arc::new(manifest), open_files: Arc::default() }
    }

    /// This snapshot as text, with which another process can read the same rows.
    pub fn pin(&self) -> String {
        self.manifest.to_json()
    }

    /// Whether `dir` looks like an index.
    pub(crate) fn is_at(dir: &Path) -> bool {
        Folder::new(dir).has_manifest()
    }

    /// The rows, for a [`Job`](crate::Job).
    pub fn source(&self) -> Source {
        Source::new(self.folder.root().display(), self.clone())
    }

    /// The index that `source` reads, if it is one.
    pub(crate) fn behind(source: &Source) -> Option<&Self> {
        (&*source.reader as &dyn Any).downcast_ref()
    }

    /// The version of the format on disk: 2 once it holds spends, and else 1.
    pub fn format_version(&self) -> u32 {
        self.manifest.version()
    }

    /// The heights that lack spends. [`IndexWriter::upgrade`](crate::IndexWriter::upgrade) adds them.
    pub fn without_spends(&self) -> Option<RangeInclusive<u32>> {
        let lacking = &self.manifest.segments[self.manifest.with_ledger().len()..];
        Some(lacking.first()?.first..=lacking.last()?.last)
    }

    /// Fails, and names the remedy, unless the index has the spends up to `height`.
    #[doc(hidden)]
    pub fn check_spends(&self, height: u32) -> Result<()> {
        match self.without_spends().map(RangeInclusive::into_inner) {
            Some((first, last)) if first <= height => Err(Error::mismatch(format!(
                "the index has no spends for heights {first} to {last}: add them with <hint>"
            ))
            .with_hint(Hint::Upgrade)
            .in_file(self.folder.root().display())),
            _ => Ok(()),
        }
    }

    /// The network. It is unknown while all rows have come from tables.
    pub fn network(&self) -> Option<Network> {
        self.manifest.network()
    }

    /// The heights that are indexed, with or without rows. There are never gaps.
    pub fn heights(&self) -> Option<RangeInclusive<u32>> {
        self.manifest.heights()
    }

    /// The hash of the last block, unless that is unanchored.
    pub fn tip(&self) -> Option<Hash256> {
        self.manifest.tip()
    }

    /// The heights that came from a table and have no block headers yet.
    pub fn unanchored(&self) -> Vec<RangeInclusive<u32>> {
        let runs = self.manifest.segments.chunk_by(|a, b| a.anchor.is_some() == b.anchor.is_some());
        let runs = runs.filter(|run| run[0].anchor.is_none());
        runs.map(|run| run[0].first..=run[run.len() - 1].last).collect()
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.manifest.segments.iter().map(|segment| segment.rows).sum()
    }

    /// About how many rows these heights have, taking each file's to be spread evenly. Reads nothing.
    pub fn estimate_rows(&self, heights: RangeInclusive<u32>) -> u64 {
        let share = |segment: &Segment| {
            let wanted = segment.first.max(*heights.start())..=segment.last.min(*heights.end());
            segment.rows * wanted.count() as u64 / segment.blocks()
        };
        self.manifest.overlapping(&heights).iter().map(share).sum()
    }

    /// The number of rows that have only prefixes of their outputs, and so give only candidates.
    pub fn prefix_rows(&self) -> u64 {
        self.manifest.segments.iter().map(|segment| segment.prefix_rows).sum()
    }

    /// The number of Parquet files of rows.
    pub fn files(&self) -> usize {
        self.manifest.segments.len()
    }

    /// The size of its files on disk.
    pub fn bytes(&self) -> u64 {
        self.manifest.files().fold(0, |sum, file| sum.saturating_add(file.bytes))
    }

    /// The size of the files that are kept only for readers of earlier snapshots.
    pub fn retired_bytes(&self) -> u64 {
        self.folder.retired_bytes()
    }

    /// The blocks at these heights, or `None` unless all are indexed and anchored.
    pub fn blocks(&self, heights: RangeInclusive<u32>) -> Result<Option<Vec<BlockInfo>>> {
        let headers = self.headers(heights.clone())?;
        Ok(headers.map(|headers| {
            heights.zip(&headers).map(|(h, raw)| Header::parse(raw).at_height(h)).collect()
        }))
    }

    /// The heights that a request means, and what the user should know about them.
    pub(crate) fn range(&self, request: &Request) -> Result<(RangeInclusive<u32>, Vec<String>)> {
        let held = self.heights().ok_or_else(|| Error::incomplete("the index is still empty"))?;
        let first = *held.start();
        let is_whole = first <= self.network().unwrap_or(Network::Regtest).first_height()
            || self.network().is_none() && first == Network::Mainnet.first_height();
        let birth = match is_whole {
            // Nobody was paid before a whole index starts.
            true => request.birth.map(|birth| birth.max(first)),
            // A wallet without a birth height must not hide that another's is missing.
            false => request.birth.or(request.lowest_birth.filter(|&birth| birth < first)),
        };
        let heights = Request { birth, ..request.clone() }.range(held, first)?;
        let mut notes = vec![];
        if !is_whole && request.from.or(birth).is_none() {
            notes.push(format!("heights below {first} are not indexed"));
        }
        Ok((heights, notes))
    }

    pub(super) fn read_headers(&self, anchor: &Anchor) -> Result<Vec<[u8; 80]>> {
        Ok(self.folder.read(&anchor.file)?.as_chunks().0.to_vec())
    }

    pub(super) fn open_rows(&self, segment: &Segment) -> Result<RowFile> {
        RowFile::of_segment(&self.folder, segment)
    }

    /// As `open_rows`, but it may be open already.
    pub(super) fn shared_rows(&self, segment: &Segment) -> Result<Arc<RowFile>> {
        self.open_files.get(&self.folder, segment)
    }
}

impl Reader for Index {
    fn kind(&self) -> SourceKind {
        SourceKind::Index
    }

    fn network(&self) -> Option<Network> {
        self.network()
    }

    fn heights(&self) -> Option<RangeInclusive<u32>> {
        self.heights()
    }

    fn has_all_changes(&self) -> bool {
        self.manifest.is_upgraded()
    }

    fn header(&self, height: u32) -> Result<Option<[u8; 80]>> {
        Ok(self.headers(height..=height)?.map(|headers| headers[0]))
    }

    fn headers(&self, heights: RangeInclusive<u32>) -> Result<Option<Vec<[u8; 80]>>> {
        let (from, to) = heights.clone().into_inner();
        if !self.heights().is_some_and(|held| held.contains(&from) && held.contains(&to)) {
            return Ok(None);
        }
        let mut headers = vec![];
        for segment in self.manifest.overlapping(&heights) {
            let Some(anchor) = &segment.anchor else { return Ok(None) };
            let all = segment.heights().zip(self.read_headers(anchor)?);
            headers.extend(all.filter(|(h, _)| heights.contains(h)).map(|(_, header)| header));
        }
        Ok(Some(headers))
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let (heights, notes) = self.range(request)?;
        if request.wants_changes {
            return Ok(Plan { notes, ..self.plan_changes(heights)? });
        }
        let segments = self.manifest.overlapping(&heights).to_vec();
        let mut units = Units { heights: Some(heights.clone()), unit_rows: 0 };
        let mut weight = 0;
        for segment in &segments {
            let whole = heights.contains(&segment.first) && heights.contains(&segment.last);
            weight += if whole { segment.rows } else { units.weight(&*self.shared_rows(segment)?) };
        }
        units.unit_rows = request.share(weight);
        // Files are opened one by one, so that memory does not grow with the index.
        let index = self.clone();
        let units = segments.into_iter().flat_map(move |segment| {
            let (units, error) = match index.shared_rows(&segment) {
                Ok(file) => (Some(units.of(file)), None),
                Err(error) => (None, Some(Err::<Box<dyn Unit>, _>(error))),
            };
            units.into_iter().flatten().map(Ok).chain(error)
        });
        Ok(Plan { units: Box::new(units), weight: Some(weight), heights: Some(heights), notes })
    }
}

/// The last heights of the index, if they came from a table.
pub fn doubtful_heights(index: &Index) -> Option<RangeInclusive<u32>> {
    let (first, last) = index.unanchored().pop().filter(|_| index.tip().is_none())?.into_inner();
    Some(first.max(last.saturating_sub(RECHECK - 1))..=last)
}
