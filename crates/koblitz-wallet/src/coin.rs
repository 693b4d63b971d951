//! Coins, and what a scan for them gives.

use std::collections::BTreeMap;
use std::fmt;

use koblitz_chain::{BlockId, Hash256, Network, OutPoint};
use serde::{Deserialize, Serialize};

/// The blocks that must be on top of a coinbase before it is spent, its own included.
const MATURITY: u32 = 100;

/// A confirmed output that a wallet can spend, or could.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coin {
    /// The wallet's place in the scanned list.
    pub wallet: usize,
    /// The output.
    pub outpoint: OutPoint,
    /// Its x-only key.
    #[serde(with = "const_hex")]
    pub key: [u8; 32],
    /// Its amount in satoshis.
    pub value: u64,
    /// The label that was paid; 0 is change.
    pub label: Option<u32>,
    /// Added to the wallet's secret spend key, this gives the output's secret key. Big-endian.
    #[serde(with = "const_hex")]
    pub priv_key_tweak: [u8; 32],
    /// Whether it was sent to the key of another coin, not derived from the address.
    pub is_reused: bool,
    /// Whether a coinbase made it.
    pub is_coinbase: bool,
    /// The block that made it.
    pub block: BlockId,
    /// How a block has spent it.
    pub spent: Option<Spent>,
}

/// The confirmed spend of a coin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spent {
    /// The transaction, which a remote source cannot always tell.
    pub txid: Option<Hash256>,
    /// Its block.
    pub block: BlockId,
    /// Whether the block may have spent another coin with the same key instead.
    pub is_uncertain: bool,
}

impl Coin {
    /// Whether it is a coinbase output that the block after `tip` could not yet spend.
    pub fn is_immature(&self, tip: u32) -> bool {
        self.is_coinbase && tip.saturating_sub(self.block.height) < MATURITY - 1
    }

    /// Whether the source could not tell if it was spent, or another coin with its key.
    pub fn is_uncertain(&self) -> bool {
        self.spent.is_some_and(|spent| spent.is_uncertain)
    }
}

/// Leaves out `priv_key_tweak`, which with this coin's secret key would give away the spend key.
impl fmt::Debug for Coin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coin")
            .field("wallet", &self.wallet)
            .field("outpoint", &self.outpoint)
            .field("key", &self.key)
            .field("value", &self.value)
            .field("label", &self.label)
            .field("is_reused", &self.is_reused)
            .field("is_coinbase", &self.is_coinbase)
            .field("block", &self.block)
            .field("spent", &self.spent)
            .finish_non_exhaustive()
    }
}

/// The coins of some wallets as of one block.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Coins {
    /// Spent or not, by height, txid and vout.
    pub all: Vec<Coin>,
    /// The network, if the source says.
    pub network: Option<Network>,
    /// The first height that is covered.
    pub first_height: u32,
    /// The last block that is covered.
    pub tip: BlockId,
    /// The tweak rows that this run scanned.
    pub rows: u64,
    /// What the user should know, such as what can have been left out.
    pub notes: Vec<String>,
}

impl Coins {
    /// The coins that are surely unspent.
    pub fn unspent(&self) -> impl Iterator<Item = &Coin> {
        self.all.iter().filter(|coin| coin.spent.is_none())
    }

    /// Their sum in satoshis, immature coins included.
    pub fn balance(&self) -> u64 {
        total(self.unspent())
    }

    /// The balance by wallet and label.
    pub fn balance_by_label(&self) -> BTreeMap<(usize, Option<u32>), u64> {
        let mut balances = BTreeMap::new();
        for coin in self.unspent() {
            let balance: &mut u64 = balances.entry((coin.wallet, coin.label)).or_default();
            *balance = balance.saturating_add(coin.value);
        }
        balances
    }
}

pub(crate) fn total<'a>(coins: impl IntoIterator<Item = &'a Coin>) -> u64 {
    coins.into_iter().fold(0, |sum, coin| sum.saturating_add(coin.value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_shows_no_tweak() {
        let hash = Hash256::from_wire([0; 32]);
        let coin = |priv_key_tweak| Coin {
            wallet: 0,
            outpoint: OutPoint { txid: hash, vout: 0 },
            key: [0; 32],
            value: 4321,
            label: None,
            priv_key_tweak,
            is_reused: false,
            is_coinbase: false,
            block: BlockId::new(0, hash, None),
            spent: None,
        };
        let [one, other] = [[1; 32], [2; 32]].map(|tweak| format!("{:?}", coin(tweak)));
        assert_eq!(one, other);
        assert!(one.contains("4321"));
    }
}
