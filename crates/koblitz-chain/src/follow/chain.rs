//! One state of a chain, and how it relates to earlier ones.

use std::collections::HashSet;
use std::fmt;
use std::ops::RangeInclusive;

use super::headers::{Headers, first_replaced};
use crate::block::Header;
use crate::index::doubtful_heights;
use crate::reader::Reader;
use crate::{BlockId, BlockInfo, Error, ErrorKind, Hash256, Index, Job, Network, Result};

/// Headers that are read at a time.
const STEP: u32 = 20_000;

/// A chain as a [`Follower`](crate::Follower) saw it, with its headers in memory. It never changes.
#[derive(Clone, Default)]
pub struct Chain {
    pub(super) network: Option<Network>,
    index: Option<Index>,
    /// The height of the first of `headers`.
    first: u32,
    headers: Headers,
    /// The lowest replaced height of each reorg since the follower started.
    forks: Vec<u32>,
}

impl Chain {
    /// The network, if the node, the index or the follower's owner has named it.
    pub fn network(&self) -> Option<Network> {
        self.network
    }

    /// The index that holds these blocks' rows. A follower of a node alone has none.
    pub fn index(&self) -> Option<&Index> {
        self.index.as_ref()
    }

    /// The heights that it holds.
    pub fn heights(&self) -> Option<RangeInclusive<u32>> {
        let last = self.headers.len().checked_sub(1)?;
        Some(self.first..=self.first + last as u32)
    }

    /// One more than the last height, or 0 while it is empty.
    #[doc(hidden)]
    pub fn end(&self) -> u64 {
        self.heights().map_or(0, |heights| u64::from(*heights.end()) + 1)
    }

    /// The block at `height`, unless that is not held or came from a table.
    pub fn block(&self, height: u32) -> Option<BlockInfo> {
        Some(Header::parse(&self.cached(height)?.0).at_height(height))
    }

    /// Its last block, unless it is empty or that came from a table.
    pub fn last_block(&self) -> Option<BlockId> {
        Some((&self.block(*self.heights()?.end())?).into())
    }

    /// The serialized header of that [`block`](Self::block).
    pub fn header(&self, height: u32) -> Option<[u8; 80]> {
        Some(self.cached(height)?.0)
    }

    /// The height of the block with this hash.
    pub fn height_of(&self, hash: Hash256) -> Option<u32> {
        Some(self.first + self.headers.place_of(hash)? as u32)
    }

    /// The last height up to which no block is later than `time`. Block times can go backwards,
    /// and this errs on the early side.
    pub fn height_at(&self, time: u32) -> Option<u32> {
        Some(self.first + self.headers.count_until(time).checked_sub(1)? as u32)
    }

    /// How many times blocks have been replaced since the follower started.
    #[doc(hidden)]
    pub fn reorgs(&self) -> usize {
        self.forks.len()
    }

    /// The lowest height at which two chains from one follower may have different blocks.
    pub fn fork_with(&self, other: &Self) -> Option<u32> {
        let newer = if self.reorgs() > other.reorgs() { self } else { other };
        newer.forks[self.reorgs().min(other.reorgs())..].iter().copied().min()
    }

    fn cached(&self, height: u32) -> Option<&([u8; 80], Hash256)> {
        self.headers.get(height.checked_sub(self.first)? as usize)
    }

    pub(super) fn hash(&self, height: u32) -> Option<Hash256> {
        Some(self.cached(height)?.1)
    }

    pub(super) fn tip(&self) -> Option<Hash256> {
        self.hash(*self.heights()?.end())
    }

    /// The next state, from a later snapshot of the index. `replaced` is what its writer reported.
    pub(super) fn with_index(&self, index: &Index, replaced: Option<u32>) -> Result<Self> {
        let fork = replaced.into_iter().chain(self.replaced_in(index)?).min();
        let mut next = self.cut(fork, index.network(), "the index")?;
        let unanchored = index.unanchored();
        if self.index.as_ref().is_some_and(|old| old.unanchored() != unanchored) {
            next.headers.truncate(0);
        }
        next.index = Some(index.clone());
        let Some((first, last)) = index.heights().map(RangeInclusive::into_inner) else {
            return Ok(next);
        };
        next.first = first;
        for gap in unanchored {
            next.load(index, *gap.start())?;
            (next.next_height()..=*gap.end()).for_each(|_| next.headers.push(None));
        }
        next.load(index, last + 1)?;
        Ok(next)
    }

    /// The next state, from a node, or `None` if it has nothing new. A node that is merely behind
    /// changes nothing. Headers below `first` are not needed.
    pub(super) fn with_node(&self, node: &dyn Reader, first: u32) -> Result<Option<Self>> {
        let tip = node.heights().map_or(0, |heights| *heights.end());
        let fork = self.first_unlike(node, tip)?;
        if fork.is_none() && u64::from(tip) < self.end() {
            return Ok(None);
        }
        let mut next = self.cut(fork, node.network(), "the node")?;
        if next.headers.len() == 0 {
            next.first = first.min(tip);
        }
        next.load(node, tip + 1)?;
        Ok(Some(next))
    }

    fn next_height(&self) -> u32 {
        self.first + self.headers.len() as u32
    }

    /// A copy without the heights from `fork` on, for a source that says it is on `network`.
    fn cut(&self, fork: Option<u32>, network: Option<Network>, source: &str) -> Result<Self> {
        if let Some((ours, theirs)) = self.network.zip(network).filter(|(a, b)| a != b) {
            return Err(Error::mismatch(format!("{source} is now on {theirs}, not {ours}")));
        }
        let mut next = Self { network: self.network.or(network), ..self.clone() };
        if let Some(fork) = fork {
            next.headers.truncate(fork.saturating_sub(self.first) as usize);
            next.forks.push(fork);
        }
        Ok(next)
    }

    /// Adds the source's headers below `end`.
    fn load(&mut self, source: &dyn Reader, end: u32) -> Result<()> {
        let moved = || Error::new(ErrorKind::Incomplete, "the chain changed while it was read");
        for from in (self.next_height()..end).step_by(STEP as usize) {
            for bytes in source.headers(from..=end.min(from + STEP) - 1)?.ok_or_else(moved)? {
                let header = Header::parse(&bytes);
                if self.tip().is_some_and(|tip| tip != header.previous) {
                    return Err(moved());
                }
                self.headers.push(Some(&header));
            }
        }
        Ok(())
    }

    /// The lowest of our heights up to `last` at which the source has another block, or none.
    fn first_unlike(&self, source: &dyn Reader, last: u32) -> Result<Option<u32>> {
        let count = self.headers.len().min(last.saturating_add(1).saturating_sub(self.first) as _);
        let is_kept = |place: usize| {
            let height = self.first + place as u32;
            let is_held = source.heights().is_some_and(|held| height <= *held.end());
            Ok(is_held
                && match self.cached(height) {
                    Some((ours, _)) => source.header(height)? == Some(*ours),
                    None => true,
                })
        };
        Ok(first_replaced(count, is_kept)?.map(|place| self.first + place as u32))
    }

    /// The lowest of our heights that a later snapshot of the index has dropped or replaced.
    fn replaced_in(&self, index: &Index) -> Result<Option<u32>> {
        let Some(old) = self.index.as_ref().filter(|_| self.end() > 0) else { return Ok(None) };
        let Some(held) = index.heights().filter(|held| *held.start() == self.first) else {
            return Ok(Some(0));
        };
        let fork = self.first_unlike(index, u32::MAX)?;
        // Rows of a table have no hashes, and a later source may replace the last of them.
        let doubtful = doubtful_heights(old).map(|old| *old.start()..=*old.end().min(held.end()));
        let differing = match doubtful.filter(|heights| !heights.is_empty()) {
            Some(heights) => first_difference(old, index, heights)?,
            None => None,
        };
        Ok(fork.into_iter().chain(differing).min())
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Chain");
        fields.field("heights", &self.heights()).field("tip", &self.tip()).finish_non_exhaustive()
    }
}

/// The lowest of `heights` at which the two hold different transactions.
fn first_difference(a: &Index, b: &Index, heights: RangeInclusive<u32>) -> Result<Option<u32>> {
    let job = Job::new().threads(1).from_height(*heights.start()).to_height(*heights.end());
    let rows = |index: &Index| {
        let mut rows = HashSet::new();
        let summary = job.tweaks(&mut index.source(), |batch, _| {
            rows.extend(batch.rows().map(|row| (row.height(), row.txid())));
            Ok(())
        });
        summary.map(|_| rows)
    };
    Ok(rows(a)?.symmetric_difference(&rows(b)?).filter_map(|&(height, _)| height).min())
}
