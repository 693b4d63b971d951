//! One state of the index, and how it relates to earlier ones.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use koblitz_chain::internals::doubtful_heights;
use koblitz_chain::{Index, Job, Network, Result};

pub struct Chain {
    pub index: Index,
    /// Where a whole index starts: nobody was paid below.
    first_payable: u32,
    /// The lowest replaced height of each reorg since the server started.
    forks: Vec<u32>,
    /// For each indexed height, the latest time of any block up to it. `MAX` where unknown.
    times: Vec<u32>,
}

impl Chain {
    pub fn new(index: Index, network: Network) -> Result<Self> {
        Self { index, first_payable: network.first_height(), forks: vec![], times: vec![] }.timed()
    }

    /// The next state, in which the heights from `fork` on have been replaced.
    pub fn advance(&self, index: Index, fork: Option<u32>) -> Result<Self> {
        let replaced = fork.map_or(self.end(), u64::from).saturating_sub(self.first());
        let same_anchors = index.unanchored() == self.index.unanchored();
        let kept = if same_anchors { self.times.len().min(replaced as usize) } else { 0 };
        let forks = self.forks.iter().copied().chain(fork).collect();
        Self { index, forks, times: self.times[..kept].to_vec(), ..*self }.timed()
    }

    fn timed(mut self) -> Result<Self> {
        // Bounds the headers in memory.
        const STEP: usize = 20_000;
        let (end, known) = (self.end() as u32, self.first() as u32 + self.times.len() as u32);
        for from in (known..end).step_by(STEP) {
            let heights = from..=(end - 1).min(from + STEP as u32 - 1);
            let blocks = self.index.blocks(heights.clone())?;
            for nth in 0..heights.count() {
                let time = blocks.as_ref().map_or(u32::MAX, |blocks| blocks[nth].time);
                self.times.push(self.times.last().map_or(time, |&last| last.max(time)));
            }
        }
        Ok(self)
    }

    /// The first height that the index holds, or will.
    pub fn first(&self) -> u64 {
        self.index.heights().map_or(self.first_payable, |heights| *heights.start()).into()
    }

    /// One more than the last indexed height.
    pub fn end(&self) -> u64 {
        self.index.heights().map_or(0, |heights| u64::from(*heights.end()) + 1)
    }

    /// Whether a scan from `height` would miss no block that could hold a payment.
    pub fn covers(&self, height: u32) -> bool {
        self.first() <= height.max(self.first_payable).into()
    }

    /// The last height up to which no block is later than `time`, or 0 if the index has none.
    ///
    /// Block times can go backwards, and this errs on the early side.
    pub fn height_at(&self, time: u32) -> u32 {
        match self.times.partition_point(|&latest| latest <= time && latest != u32::MAX) {
            0 => 0,
            count => self.first() as u32 + count as u32 - 1,
        }
    }

    /// The lowest height at which the two may have different blocks; `MAX` if there is none.
    pub fn fork_with(&self, other: &Self) -> u64 {
        let newer = if self.forks.len() > other.forks.len() { self } else { other };
        let between = &newer.forks[self.forks.len().min(other.forks.len())..];
        between.iter().min().map_or(u64::MAX, |&height| height.into())
    }

    /// The lowest of our heights that `index`, which another process wrote, has replaced.
    pub fn replaced_in(&self, index: &Index) -> Result<Option<u32>> {
        let Some(ours) = self.index.heights() else { return Ok(None) };
        let hash = |index: &Index, height| -> Result<_> {
            Ok(index.blocks(height..=height)?.map(|blocks| blocks[0].hash))
        };
        let is_kept = |height| -> Result<bool> {
            let is_held = index.heights().is_some_and(|theirs| theirs.contains(&height));
            Ok(is_held && hash(&self.index, height)? == hash(index, height)?)
        };
        let (mut low, mut high) = ours.into_inner();
        if index.heights().is_none_or(|theirs| *theirs.start() != low) {
            return Ok(Some(0));
        }
        if is_kept(high)? {
            // Rows of a table have no hashes, and a longer table may replace the last of them.
            let doubtful = doubtful_heights(&self.index);
            return doubtful
                .map_or(Ok(None), |heights| first_difference(&self.index, index, heights));
        }
        while low < high {
            let middle = low.midpoint(high);
            if is_kept(middle)? { low = middle + 1 } else { high = middle }
        }
        Ok(Some(low))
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
