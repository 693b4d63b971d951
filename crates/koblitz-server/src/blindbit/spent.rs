//! Which outputs are spent as of a tip.
//!
//! The whole set takes tens of megabytes on mainnet. So it is split at a height that moves once a
//! day: a new block rereads only the spends above it, and streams at different tips share the rest.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use koblitz_chain::internals::SpentOutputs;
use koblitz_chain::{Chain, Result};

use super::block::Block;
use crate::lock::lock;

/// The split is at a multiple of this, and at least `MARGIN` below the tip.
const STEP: u32 = 144;
const MARGIN: u32 = 6;

pub struct SpentAsOf {
    chain: Arc<Chain>,
    /// The first height of `recent`.
    split: u32,
    older: Arc<SpentOutputs>,
    recent: SpentOutputs,
}

impl SpentAsOf {
    /// For each of the block's outputs, whether it is spent.
    pub fn flags(&self, block: &Block) -> Vec<bool> {
        let mut flags = self.older.flags(block.numbers());
        let recent = self.recent.flags(block.numbers());
        flags.iter_mut().zip(recent).for_each(|(flag, recent)| *flag |= recent);
        flags
    }
}

/// The sets for the last two tips that were asked about. Requests that queued before a new block
/// still want the earlier one.
#[derive(Default)]
pub struct LatestSpent(Mutex<Vec<Arc<SpentAsOf>>>);

impl LatestSpent {
    /// The chain must have an index with spends up to its tip.
    pub fn at(&self, chain: &Arc<Chain>) -> Result<Arc<SpentAsOf>> {
        let age = |chain: &Chain| (chain.reorgs(), chain.end());
        let mut known = lock(&self.0);
        if let Some(same) = known.iter().find(|known| age(&known.chain) == age(chain)) {
            return Ok(same.clone());
        }
        let index = chain.index().expect("it has a tip");
        let (first, tip) = chain.heights().expect("it has a tip").into_inner();
        let split = (tip.saturating_sub(MARGIN) / STEP * STEP).max(first);
        let shares = |known: &&Arc<SpentAsOf>| {
            known.split == split && known.chain.fork_with(chain).is_none_or(|fork| fork >= split)
        };
        let older = match known.iter().find(shares) {
            Some(known) => known.older.clone(),
            None if split == first => Arc::default(),
            None => Arc::new(index.spent_outputs(first..=split - 1)?),
        };
        let recent = index.spent_outputs(split..=tip)?;
        let spent = Arc::new(SpentAsOf { chain: chain.clone(), split, older, recent });
        known.push(spent.clone());
        known.sort_by_key(|known| Reverse(age(&known.chain)));
        known.truncate(2);
        Ok(spent)
    }
}
