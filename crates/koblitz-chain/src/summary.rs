//! Keeping count of exactly what a job has covered.

use std::ops::RangeInclusive;

use crate::reader::{Reader, Request, Unit};
use crate::{Batch, BlockId, BlockInfo, Error, Hash256, Network, Result};

/// How far a job has come, counting the results that it is handed with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The work done, in a unit that suits the source.
    pub done: u64,
    /// All the work, if known. Reaching it does not mean success: only the job's result does.
    pub total: Option<u64>,
    /// The rows so far.
    pub rows: u64,
    /// Those of them that have prefixes in place of whole output keys.
    pub prefix_rows: u64,
}

/// What a finished job covered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The network, if the source says.
    pub network: Option<Network>,
    /// The heights covered or, without `whole_blocks`, the lowest and highest of the rows.
    pub heights: Option<RangeInclusive<u32>>,
    /// Whether every block in `heights` was read in full. A table cannot promise that.
    pub whole_blocks: bool,
    /// The hash of the last block in `heights`, if known.
    pub tip: Option<Hash256>,
    /// The rows read.
    pub rows: u64,
    /// Those of them that have prefixes in place of whole output keys.
    pub prefix_rows: u64,
    /// What the user should know, such as blocks that were left out.
    pub notes: Vec<String>,
}

/// What is remembered of a batch.
pub(crate) struct Seen {
    rows: u64,
    has_prefixes: bool,
    heights: Option<RangeInclusive<u32>>,
    blocks: Vec<BlockInfo>,
    last: Option<BlockId>,
}

impl Seen {
    pub fn new(batch: &Batch, unit: &dyn Unit) -> Self {
        let heights = batch.heights.iter().flatten().copied();
        let heights = heights.chain(batch.blocks.iter().map(|block| block.height));
        Self {
            rows: batch.len() as u64,
            has_prefixes: !(batch.has_keys() || batch.is_lean() && unit.has_keys()),
            heights: heights.clone().min().zip(heights.max()).map(|(min, max)| min..=max),
            blocks: batch.blocks.clone(),
            last: batch.blocks.last().map(BlockId::from).or(unit.last_block()),
        }
    }
}

pub(crate) struct Tally {
    summary: Summary,
    progress: Progress,
    /// The source learns its range only by being read.
    streams_blocks: bool,
    last: Option<BlockInfo>,
    /// As `last`, but also where there are no headers.
    last_id: Option<BlockId>,
}

impl Tally {
    pub fn new(
        reader: &dyn Reader,
        heights: Option<RangeInclusive<u32>>,
        total: Option<u64>,
        notes: Vec<String>,
    ) -> Self {
        let network = reader.network();
        let whole_blocks = heights.is_some();
        Self {
            summary: Summary { network, heights, whole_blocks, notes, ..Summary::default() },
            progress: Progress { total, ..Progress::default() },
            streams_blocks: reader.streams_blocks(),
            last: None,
            last_id: None,
        }
    }

    /// Fails if the blocks do not continue the chain.
    pub fn add(&mut self, weight: u64, seen: Seen) -> Result<Progress> {
        for block in seen.blocks {
            let Some(last) = self.last.replace(block) else { continue };
            let is_next = last.height.checked_add(1) == Some(block.height);
            if (is_next && block.previous != last.hash) || (!is_next && self.streams_blocks) {
                return Err(Error::incomplete(format!(
                    "the chain has a gap: block {} at height {} does not follow block {} at height {}",
                    block.hash, block.height, last.hash, last.height
                )));
            }
        }
        if let (false, Some(new)) = (self.summary.whole_blocks, seen.heights) {
            let old = self.summary.heights.take().unwrap_or(new.clone());
            self.summary.heights = Some(*old.start().min(new.start())..=*old.end().max(new.end()));
        }
        self.last_id = seen.last.or(self.last_id);
        self.progress.done += weight;
        self.progress.rows += seen.rows;
        self.progress.prefix_rows += if seen.has_prefixes { seen.rows } else { 0 };
        Ok(self.progress)
    }

    pub fn finish(self, reader: &dyn Reader, request: &Request) -> Result<Summary> {
        let Progress { rows, prefix_rows, .. } = self.progress;
        let mut summary = Summary { rows, prefix_rows, ..self.summary };
        reader.finish()?;
        if self.streams_blocks {
            let is_held =
                |height: &u32| summary.heights.as_ref().is_some_and(|h| h.contains(height));
            if let Some(height) = request.from.iter().chain(&request.to).find(|h| !is_held(h)) {
                return Err(Error::incomplete(format!("it holds no block at height {height}")));
            }
            summary.whole_blocks = true;
        }
        let end = summary.heights.as_ref().map(|heights| *heights.end());
        summary.tip = self.last_id.filter(|last| Some(last.height) == end).map(|last| last.hash);
        if let (None, true, Some(end)) = (summary.tip, summary.whole_blocks, end) {
            summary.tip = reader.block_id(end)?.map(|block| block.hash);
        }
        Ok(summary)
    }
}
