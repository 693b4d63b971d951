//! Block headers in memory, in runs that successive views share.

use std::sync::Arc;

use crate::block::Header;
use crate::{Hash256, Result};

/// A new block copies only the last run.
const RUN: usize = 1024;

#[derive(Clone)]
struct Cached {
    /// `None` where the rows came from a table.
    block: Option<([u8; 80], Hash256)>,
    /// The latest time of any block up to here, or `MAX` once one is unknown.
    latest_time: u32,
}

/// Headers of consecutive blocks, by their place from 0.
#[derive(Clone, Default)]
pub(super) struct Headers {
    runs: Vec<Arc<Vec<Cached>>>,
}

impl Headers {
    pub fn len(&self) -> usize {
        self.runs.last().map_or(0, |last| (self.runs.len() - 1) * RUN + last.len())
    }

    fn cached(&self, place: usize) -> Option<&Cached> {
        self.runs.get(place / RUN)?.get(place % RUN)
    }

    pub fn get(&self, place: usize) -> Option<&([u8; 80], Hash256)> {
        self.cached(place)?.block.as_ref()
    }

    /// Searches from the tip, where nearly all questions are.
    pub fn place_of(&self, hash: Hash256) -> Option<usize> {
        (0..self.len()).rfind(|&place| self.get(place).is_some_and(|block| block.1 == hash))
    }

    /// How many blocks come before the first that is later than `time`, or is unknown.
    pub fn count_until(&self, time: u32) -> usize {
        let is_early = |cached: &Cached| cached.latest_time <= time.min(u32::MAX - 1);
        let whole = self.runs.partition_point(|run| run.last().is_some_and(is_early));
        match self.runs.get(whole) {
            Some(run) => whole * RUN + run.partition_point(is_early),
            None => self.len(),
        }
    }

    pub fn push(&mut self, header: Option<&Header>) {
        let before = self.runs.last().and_then(|run| run.last()).map_or(0, |c| c.latest_time);
        let cached = Cached {
            block: header.map(|header| (header.bytes, header.hash)),
            latest_time: header.map_or(u32::MAX, |header| header.time.max(before)),
        };
        match self.runs.last_mut().filter(|run| run.len() < RUN) {
            Some(run) => Arc::make_mut(run).push(cached),
            None => self.runs.push(Arc::new(vec![cached])),
        }
    }

    pub fn truncate(&mut self, len: usize) {
        if len < self.len() {
            self.runs.truncate(len.div_ceil(RUN));
            if let Some(last) = self.runs.get_mut(len / RUN) {
                Arc::make_mut(last).truncate(len % RUN);
            }
        }
    }
}

/// The first of `count` ascending blocks that another chain has replaced. A block commits to all
/// below it, so those that are kept come first. When none is replaced, this asks once.
pub(super) fn first_replaced(
    count: usize,
    is_kept: impl Fn(usize) -> Result<bool>,
) -> Result<Option<usize>> {
    if count == 0 || is_kept(count - 1)? {
        return Ok(None);
    }
    let mut low = 0;
    let mut high = count - 1;
    while low < high {
        let middle = low.midpoint(high);
        if is_kept(middle)? { low = middle + 1 } else { high = middle }
    }
    Ok(Some(low))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(time: usize) -> Header {
        let mut bytes = [0; 80];
        bytes[68..72].copy_from_slice(&(time as u32).to_le_bytes());
        Header::parse(&bytes)
    }

    #[test]
    fn cutting_at_any_boundary_leaves_earlier_copies_alone() {
        let mut all = Headers::default();
        (0..2 * RUN + 5).for_each(|time| all.push(Some(&header(time))));
        for len in [0, 1, RUN - 1, RUN, RUN + 1, 2 * RUN, 2 * RUN + 5] {
            let mut cut = all.clone();
            cut.truncate(len);
            cut.push(Some(&header(9999)));
            assert_eq!((cut.len(), cut.place_of(header(9999).hash)), (len + 1, Some(len)));
            assert_eq!(cut.count_until(9998), len);
            cut.push(None);
            assert_eq!(cut.count_until(u32::MAX), len + 1);
        }
        assert_eq!(all.place_of(header(RUN).hash), Some(RUN));
    }

    #[test]
    fn an_early_time_after_a_late_one_does_not_count() {
        let mut all = Headers::default();
        [1, 9, 2, 2, 2].into_iter().for_each(|time| all.push(Some(&header(time))));
        assert_eq!(all.count_until(5), 1);
    }

    #[test]
    fn a_fork_is_found_at_every_depth() {
        for kept in 0..=9 {
            let found = first_replaced(9, |place| Ok(place < kept)).unwrap();
            assert_eq!(found, (kept < 9).then_some(kept));
        }
    }
}
