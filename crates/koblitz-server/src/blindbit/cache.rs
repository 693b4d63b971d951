//! Decoded blocks, kept for the next request.
//!
//! The index is read a row group at a time, and a group spans several blocks. Dana asks three times
//! for each of 200 heights at once. So blocks are read in runs, and the latest runs are kept.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use koblitz_chain::internals::BlockReader;
use koblitz_chain::{Chain, Index, Result};

use super::block::Block;
use crate::lock::lock;

/// Holds Dana's 200 heights where all blocks are full.
const CAPACITY: usize = 128 << 20;
/// What a run counts for at least, which bounds their number.
const SMALLEST_RUN: usize = 64 << 10;
/// A run has about a row group's rows, unless that takes more than this many blocks.
const RUN_ROWS: u64 = 8192;
const RUN_BLOCKS: u32 = 32;
/// Each holds a few megabytes and three open files.
const IDLE_READERS: usize = 8;

/// The number of reorgs that a chain has seen, and heights in it.
type Key = (usize, RangeInclusive<u32>);

#[derive(Default)]
pub struct Cache {
    runs: Mutex<Runs>,
    /// The least recently used comes first.
    idle: Mutex<Vec<IdleReader>>,
}

#[derive(Default)]
struct Runs {
    entries: HashMap<Key, Entry>,
    bytes: usize,
    clock: u64,
}

#[derive(Default)]
struct Entry {
    /// Empty until it is read. Whoever reads it holds the lock, so that it is read once.
    blocks: Arc<Mutex<Vec<Arc<Block>>>>,
    bytes: usize,
    last_use: u64,
}

/// It still has the row groups in which the run before `next_height` ended.
struct IdleReader {
    reader: BlockReader,
    chain: Arc<Chain>,
    next_height: u32,
}

impl Cache {
    /// The block at `height`, which must be among `held`.
    pub fn block(
        &self,
        chain: &Arc<Chain>,
        held: RangeInclusive<u32>,
        height: u32,
    ) -> Result<Arc<Block>> {
        let index = chain.index().expect("it holds heights");
        let run = run_around(index, height);
        let run = *run.start().max(held.start())..=*run.end().min(held.end());
        let key = (chain.reorgs(), run.clone());
        let cell = lock(&self.runs).entry(&key);
        let mut blocks = lock(&cell);
        if blocks.is_empty() {
            let read = self.read(chain, index, run.clone());
            lock(&self.runs).weigh(&key, read.iter().flatten().map(Block::bytes).sum());
            *blocks = read?.into_iter().map(Arc::new).collect();
        }
        Ok(blocks[(height - run.start()) as usize].clone())
    }

    fn read(
        &self,
        chain: &Arc<Chain>,
        index: &Index,
        run: RangeInclusive<u32>,
    ) -> Result<Vec<Block>> {
        let mut idle = lock(&self.idle);
        idle.retain(|idle| Arc::ptr_eq(&idle.chain, chain));
        let place = idle.iter().position(|idle| idle.next_height == *run.start());
        let place = place.or((idle.len() >= IDLE_READERS).then_some(0));
        let mut reader = place.map_or_else(|| index.block_reader(), |at| idle.remove(at).reader);
        drop(idle);

        let next_height = run.end() + 1;
        let blocks = Block::read(&mut reader, run)?;
        let mut idle = lock(&self.idle);
        if idle.len() >= IDLE_READERS {
            idle.remove(0);
        }
        idle.push(IdleReader { reader, chain: chain.clone(), next_height });
        Ok(blocks)
    }
}

impl Runs {
    fn entry(&mut self, key: &Key) -> Arc<Mutex<Vec<Arc<Block>>>> {
        self.clock += 1;
        let entry = self.entries.entry(key.clone()).or_default();
        entry.last_use = self.clock;
        entry.blocks.clone()
    }

    /// Notes a run's size, and drops the least recently used runs that no longer fit.
    fn weigh(&mut self, key: &Key, bytes: usize) {
        if let Some(entry) = self.entries.get_mut(key) {
            self.bytes -= entry.bytes;
            entry.bytes = bytes.max(SMALLEST_RUN);
            self.bytes += entry.bytes;
        }
        while self.bytes > CAPACITY {
            let oldest = self.entries.iter().min_by_key(|(_, entry)| entry.last_use);
            let oldest = oldest.expect("entries make up the bytes").0.clone();
            self.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
    }
}

/// The longest aligned run that is small enough. All its heights give the same answer.
fn run_around(index: &Index, height: u32) -> RangeInclusive<u32> {
    let runs = (1..=RUN_BLOCKS.ilog2()).rev().map(|bits| {
        let mask = (1 << bits) - 1;
        height & !mask..=height | mask
    });
    let mut fitting = runs.filter(|run| index.estimate_rows(run.clone()) <= RUN_ROWS);
    fitting.next().unwrap_or(height..=height)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_run_makes_room() {
        let mut runs = Runs::default();
        for height in [1, 2, 1, 3] {
            let key = (0, height..=height);
            runs.entry(&key);
            runs.weigh(&key, CAPACITY / 2);
        }
        let mut kept: Vec<_> = runs.entries.keys().map(|key| *key.1.start()).collect();
        kept.sort_unstable();
        assert_eq!((kept, runs.bytes), (vec![1, 3], CAPACITY));
    }
}
