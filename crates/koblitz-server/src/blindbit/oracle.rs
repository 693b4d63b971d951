//! What both protocols can be asked: the tip, blocks, and which outputs are spent.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use koblitz_chain::internals::blindbit::Info;
use koblitz_chain::{Chain, Error, Hash256, Network};
use tracing::warn;

use super::block::Block;
use super::cache::Cache;
use super::early::EarlyHashes;
use super::refusal::Refusal;
use super::spent::{LatestSpent, SpentAsOf};
use crate::lock::lock;
use crate::state::State;

/// An index that is further than this behind its node does not give its height as the tip.
const MAX_LAG: u32 = 6;

pub struct Oracle {
    pub state: Arc<State>,
    cache: Cache,
    spent: LatestSpent,
    early: EarlyHashes,
    last_fault: Mutex<String>,
}

impl Oracle {
    pub fn new(state: Arc<State>) -> Self {
        let cache = Cache::default();
        let spent = LatestSpent::default();
        let early = EarlyHashes::new(state.followed.network.first_height());
        Self { state, cache, spent, early, last_fault: Mutex::default() }
    }

    pub fn snapshot(self: &Arc<Self>) -> Result<Snapshot, Refusal> {
        let view = self.state.followed.view();
        // Clients of version 1 never notice a reorg, so they must not get blocks that may be stale.
        if !view.is_checked {
            return Err(Refusal::NotReady("the index has yet to be checked against the node"));
        }
        Ok(Snapshot { oracle: self.clone(), chain: view.chain, target: view.target })
    }

    /// Logs a fault, unless it only repeats the last.
    pub fn fault(&self, error: Error) -> Refusal {
        let text = error.to_string();
        if std::mem::replace(&mut *lock(&self.last_fault), text.clone()) != text {
            warn!("cannot answer a light wallet: {text}");
        }
        Refusal::Fault
    }
}

/// One state of the chain. It gives the same answers however often it is asked.
#[derive(Clone)]
pub struct Snapshot {
    oracle: Arc<Oracle>,
    chain: Arc<Chain>,
    /// The height that the node has, or is heading for.
    target: Option<u32>,
}

impl Snapshot {
    pub fn info(&self) -> Result<Info, Refusal> {
        let height = self.tip()?;
        // A wallet that reaches the tip calls itself synchronised.
        if let Some(target) = self.target.filter(|&target| target > height + MAX_LAG) {
            return Err(Refusal::Syncing { height, target });
        }
        // Bitcoin Core's names, which are what Dana parses.
        let network = match self.oracle.state.followed.network {
            Network::Mainnet => "main",
            Network::Testnet3 => "test",
            other => other.name(),
        };
        Ok(Info {
            network: network.into(),
            height: height.into(),
            tweaks_only: false,
            tweaks_full_basic: true,
            tweaks_full_with_dust_filter: true,
            tweaks_cut_through_with_dust_filter: true,
        })
    }

    /// The last height, if all that is indexed has spends.
    pub fn tip(&self) -> Result<u32, Refusal> {
        let held = self.chain.heights().ok_or(Refusal::NotReady("the index is still empty"))?;
        self.without_spends().map_or(Ok(*held.end()), |first| Err(Refusal::NoSpends(first)))
    }

    /// Fails unless every height from `first` to `last` can be served.
    pub fn range(&self, first: u64, last: u64) -> Result<RangeInclusive<u32>, Refusal> {
        let activation = u64::from(self.activation());
        if last >= activation {
            for height in [first.max(activation), last] {
                let held = self.chain.heights();
                if !held.zip(height.try_into().ok()).is_some_and(|(held, at)| held.contains(&at)) {
                    return Err(Refusal::NotIndexed(height));
                }
            }
            if let Some(lacking) = self.without_spends().filter(|&at| u64::from(at) <= last) {
                return Err(Refusal::NoSpends(lacking));
            }
        }
        Ok(first as u32..=last as u32)
    }

    pub fn height(&self, height: u64) -> Result<u32, Refusal> {
        Ok(*self.range(height, height)?.start())
    }

    /// The hash at `height`, if the index has it.
    pub fn indexed_hash(&self, height: u32) -> Option<Hash256> {
        Some(self.chain.block(height)?.hash)
    }

    /// Whether the server's chain has had a reorg since.
    pub fn is_replaced(&self) -> bool {
        self.oracle.state.followed.view().chain.reorgs() != self.chain.reorgs()
    }

    /// Learns the hashes of those of these heights that are before taproot. The range must be short.
    pub async fn fetch_early_hashes(&self, heights: RangeInclusive<u32>) -> Result<(), Refusal> {
        let Oracle { state, early, .. } = &*self.oracle;
        match &state.followed.node {
            Some(node) if self.indexed_hash(*heights.start()).is_none() => {
                early.fetch(node, heights).await.map_err(|error| self.oracle.fault(error))
            }
            _ => Ok(()),
        }
    }

    pub fn hash(&self, height: u32) -> Result<Hash256, Refusal> {
        let hash = self.indexed_hash(height).or_else(|| self.oracle.early.get(height));
        hash.ok_or(Refusal::NotIndexed(height.into()))
    }

    /// Reads the disk. `height` must have passed [`range`](Self::range).
    pub fn block(&self, height: u32) -> Result<Arc<Block>, Refusal> {
        if self.is_early(height) {
            // A hash that nobody can tell us is sent as zeros.
            return Ok(Arc::new(Block::empty(height, self.hash(height).unwrap_or_default())));
        }
        let (first, last) = self.chain.heights().expect("the height was checked").into_inner();
        let held = first..=self.without_spends().map_or(last, |lacking| lacking - 1);
        self.oracle.cache.block(&self.chain, held, height).map_err(|error| self.oracle.fault(error))
    }

    /// What is spent as of this tip. Reads the disk.
    pub fn spent(&self) -> Result<Arc<SpentAsOf>, Refusal> {
        self.tip()?;
        self.oracle.spent.at(&self.chain).map_err(|error| self.oracle.fault(error))
    }

    /// Whether `height` is below taproot's activation, and so needs nothing of the index.
    pub fn is_early(&self, height: u32) -> bool {
        height < self.activation()
    }

    fn activation(&self) -> u32 {
        self.oracle.state.followed.network.first_height()
    }

    fn without_spends(&self) -> Option<u32> {
        Some(*self.chain.index()?.without_spends()?.start())
    }
}
