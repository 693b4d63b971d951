//! The output keys whose later payments and spends are wanted.

use std::collections::{HashMap, HashSet};
use std::fmt;

use crate::batch::prefix;
use crate::{Batch, BlockId, Changes, Hash256, OtherOutput, OutPoint, Result, Spend};

/// 32 kB, which stays in the cache.
const FILTER_WORDS: usize = 1 << 12;

/// A set of output keys, kept by their first eight bytes, which is all that a spend has.
#[derive(Clone)]
pub struct Watched {
    prefixes: HashSet<u64>,
    /// The prefix of each output that is known to have one of the keys.
    outputs: HashMap<OutPoint, u64>,
    /// A bit for each prefix. Nearly all searches end here, without hashing.
    filter: Box<[u64; FILTER_WORDS]>,
}

/// Outputs and spends whose keys start like watched ones. Anyone can make such a key, so compare
/// whole keys and outpoints before believing them.
#[derive(Clone, Debug, Default)]
pub struct Mentions {
    /// Of transactions with a tweak or without, in no particular order.
    pub outputs: Vec<OtherOutput>,
    /// In chain order.
    pub spends: Vec<Spend>,
    /// The spends whose outpoints the source cannot tell, in chain order. None repeats one of `spends`.
    pub key_spends: Vec<KeySpend>,
}

/// A block spends an output whose key starts like this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySpend {
    /// The key's first eight bytes, read as a big-endian number.
    pub prefix: u64,
    /// The block's height.
    pub height: u32,
}

/// Consecutive blocks that have been scanned, and can still be asked about keys.
///
/// A worker makes it. It is asked in chain order, once the keys that its blocks pay are watched.
pub(crate) trait Outline: Send {
    /// The hash of the block below the first, if there are any.
    fn parent(&self) -> Option<Hash256>;

    /// The blocks, ascending.
    fn blocks(&self) -> Vec<BlockId>;

    fn mentions(&self, watched: &Watched) -> Result<Mentions>;
}

impl Outline for Changes {
    fn parent(&self) -> Option<Hash256> {
        Some(self.rows.blocks.first()?.previous)
    }

    fn blocks(&self) -> Vec<BlockId> {
        self.rows.blocks.iter().map(BlockId::from).collect()
    }

    fn mentions(&self, watched: &Watched) -> Result<Mentions> {
        let mut outputs = watched.outputs_in(&self.rows);
        outputs.extend(self.others.iter().filter(|other| watched.contains(prefix(&other.key))));
        let spends = self.spends.iter().filter(|spend| watched.contains(spend.prefix));
        Ok(Mentions { outputs, spends: spends.copied().collect(), key_spends: vec![] })
    }
}

impl Default for Watched {
    fn default() -> Self {
        Self {
            prefixes: HashSet::new(),
            outputs: HashMap::new(),
            filter: Box::new([0; FILTER_WORDS]),
        }
    }
}

impl Watched {
    /// Adds an output and its x-only key.
    pub fn insert(&mut self, output: OutPoint, key: &[u8; 32]) {
        let (word, bit) = position(prefix(key));
        self.filter[word] |= bit;
        self.prefixes.insert(prefix(key));
        self.outputs.insert(output, prefix(key));
    }

    /// The prefix of this output's key, if it has been found or mentioned.
    pub fn prefix_of(&self, output: OutPoint) -> Option<u64> {
        self.outputs.get(&output).copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }

    pub(crate) fn contains(&self, prefix: u64) -> bool {
        let (word, bit) = position(prefix);
        self.filter[word] & bit != 0 && self.prefixes.contains(&prefix)
    }

    #[cfg(feature = "remote")]
    pub(crate) fn contains_any(&self, prefixes: &[u64]) -> bool {
        prefixes.iter().any(|&prefix| self.contains(prefix))
    }

    /// The watched outputs of rows that come from whole transactions.
    pub(crate) fn outputs_in(&self, rows: &Batch) -> Vec<OtherOutput> {
        let mut found = vec![];
        for row in rows.rows() {
            let outputs = row.outputs().into_iter().flatten();
            found.extend(outputs.filter(|output| self.contains(prefix(&output.key))).filter_map(
                |output| {
                    Some(OtherOutput {
                        outpoint: OutPoint { txid: row.txid(), vout: output.vout? },
                        key: output.key,
                        value: output.value?,
                        height: row.height(),
                        is_coinbase: false,
                    })
                },
            ));
        }
        found
    }
}

fn position(prefix: u64) -> (usize, u64) {
    ((prefix >> 6) as usize % FILTER_WORDS, 1 << (prefix % 64))
}

impl fmt::Debug for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watched").field(&self.prefixes.len()).finish()
    }
}
