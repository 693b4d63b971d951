//! The one writer of an index: its lock, its commits and its recovery.

use std::path::Path;

use super::Index;
use super::draft::{Draft, Sizes};
use super::folder::{Folder, Lock};
use crate::{Error, Progress, Result};

/// What an [`IndexWriter`] reports as it works.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum IndexEvent<'a> {
    /// More of the source has been read.
    Progress(Progress),
    /// The rows or heights of the index have changed, durably.
    #[non_exhaustive]
    Committed {
        /// The index as it is now.
        index: &'a Index,
        /// The lowest height whose rows were replaced, as after a reorg.
        replaced_from: Option<u32>,
    },
    /// The index is as high as the source can take it.
    CaughtUp(&'a Index),
    /// The node that is being followed is unavailable, and will be tried again.
    Waiting(&'a Error),
    /// Something that the user should know.
    Note(&'a str),
}

/// The right to change an index. There is one at a time, across all processes.
///
/// After an error the index is whole, at its last commit, and the writer can be used again.
#[derive(Debug)]
pub struct IndexWriter {
    pub(super) index: Index,
    pub(super) sizes: Sizes,
    pub(super) keeps_spends: bool,
    /// Set while the folder may differ from `index`.
    dirty: bool,
    has_checked_sizes: bool,
    _lock: Lock,
}

impl IndexWriter {
    /// Opens the index in `dir` and clears up after any crash. Makes one in a new or empty folder.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let lock = Folder::new(dir.as_ref()).lock()?;
        let index = Index::open(dir)?;
        index.folder.tidy(&index.manifest)?;
        Ok(Self {
            index,
            sizes: Sizes::default(),
            keeps_spends: true,
            dirty: false,
            has_checked_sizes: false,
            _lock: lock,
        })
    }

    /// Writes only what format 1 has, as a baseline for benchmarks and tests.
    #[doc(hidden)]
    pub fn without_spends(self) -> Self {
        Self { keeps_spends: false, ..self }
    }

    /// The index at the last commit.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Drops `height` and everything above it, so that those blocks are indexed again.
    ///
    /// This mends a damaged file too, given the first height in its name.
    pub fn rewind(&mut self, height: u32) -> Result<()> {
        self.guarded(|writer| {
            let mut draft = writer.draft();
            draft.cut(height)?;
            writer.commit(&mut draft, &mut |_| {})
        })
    }

    /// Runs a change, and then clears away whatever it staged and did not commit.
    pub(super) fn guarded(&mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.recover()?;
        let result = change(self);
        self.dirty |= result.is_err();
        result.and(self.recover())
    }

    /// Gives up a draft without an error.
    pub(super) fn discard_staged(&mut self) {
        self.dirty = true;
    }

    /// Even a run with nothing to add reports a missing file, but a follower's polls stay cheap.
    pub(super) fn check_sizes_once(&mut self) -> Result<()> {
        if !self.has_checked_sizes {
            self.index.check_sizes()?;
            self.has_checked_sizes = true;
        }
        Ok(())
    }

    /// A commit that fails may have happened, so only the disk knows.
    fn recover(&mut self) -> Result<()> {
        if self.dirty {
            self.index = Index::open(self.index.folder.root())?;
            self.index.folder.tidy(&self.index.manifest)?;
            self.dirty = false;
        }
        Ok(())
    }

    pub(super) fn draft(&self) -> Draft {
        Draft::new(self.index.clone(), self.sizes)
    }

    /// Commits `draft`, then merges small files. Leaves a fresh draft in its place.
    pub(super) fn commit(
        &mut self,
        draft: &mut Draft,
        events: &mut dyn FnMut(IndexEvent),
    ) -> Result<()> {
        if draft.manifest.segments == self.index.manifest.segments {
            return Ok(());
        }
        self.replace(draft)?;
        events(IndexEvent::Committed { index: &self.index, replaced_from: draft.replaced_from });
        *draft = self.draft();
        if draft.merge()? {
            self.replace(draft)?;
            *draft = self.draft();
        }
        Ok(())
    }

    fn replace(&mut self, draft: &Draft) -> Result<()> {
        self.index.folder.commit(&self.index.manifest, &draft.manifest)?;
        self.index = Index::new(self.index.folder.clone(), draft.manifest.clone());
        Ok(())
    }
}
