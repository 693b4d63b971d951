//! A made-up chain that knows what it pays, and an index of it.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use koblitz::SecretKey;
use koblitz::silent_payments::{Scanner, Wallet};
use koblitz_chain::internals::{MadeUpTransaction, made_up_chain};
use koblitz_chain::{Hash256, IndexWriter, Job, NamedWallet, OutPoint, Source};
use koblitz_wallet::{Coin, CoinScan, Coins};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub const LABELS: u32 = 3;

pub fn secret(byte: u8) -> SecretKey {
    SecretKey::from_secret_bytes([byte; 32]).unwrap()
}

pub fn wallet_of(scan: u8, labels: u32) -> NamedWallet {
    let wallet = Wallet::new(secret(scan), secret(2).public_key(), 0..=labels).unwrap();
    NamedWallet::new(format!("wallet {scan}"), wallet)
}

pub fn wallet(labels: u32) -> NamedWallet {
    wallet_of(1, labels)
}

pub fn job() -> Job {
    Job::new().threads(1)
}

pub fn scan() -> CoinScan {
    CoinScan::new(job(), [wallet(LABELS)])
}

/// What can be compared of a coin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub outpoint: OutPoint,
    pub height: u32,
    pub value: u64,
    pub label: Option<u32>,
    pub is_reused: bool,
    pub spent: Option<(Hash256, u32)>,
}

pub fn facts(coins: &Coins) -> HashSet<Fact> {
    let fact = |coin: &Coin| Fact {
        outpoint: coin.outpoint,
        height: coin.block.height,
        value: coin.value,
        label: coin.label,
        is_reused: coin.is_reused,
        spent: coin.spent.map(|spent| (spent.txid.unwrap(), spent.block.height)),
    };
    coins.all.iter().map(fact).collect()
}

/// The options of a scan.
#[derive(Clone, Copy, Debug)]
pub struct Ask {
    pub from: u32,
    pub labels: u32,
    pub is_quick: bool,
    pub dust: u64,
}

pub const EVERYTHING: Ask = Ask { from: 0, labels: LABELS, is_quick: false, dust: 0 };

pub struct Model {
    /// The nonce and the transactions of each block from height 1 on.
    pub blocks: Vec<(u32, Vec<MadeUpTransaction>)>,
    /// The label of each transaction that pays the wallet, and how many of its outputs do.
    payments: HashMap<Hash256, (Option<u32>, usize)>,
    seed: u64,
    folder: TempDir,
}

impl Model {
    pub fn new(seed: u64) -> Self {
        Self { blocks: vec![], payments: HashMap::new(), seed, folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn tip(&self) -> u32 {
        self.blocks.len() as u32
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.seed >> 33) as u32 % limit
    }

    fn bytes(&mut self) -> [u8; 32] {
        self.below(1);
        Sha256::digest(self.seed.to_le_bytes()).into()
    }

    pub fn transaction(&mut self) -> MadeUpTransaction {
        MadeUpTransaction { txid: Hash256::from_wire(self.bytes()), ..Default::default() }
    }

    /// Pays each value to one label, with k counting up.
    pub fn payment(&mut self, label: Option<u32>, values: &[u64]) -> MadeUpTransaction {
        let tweak = SecretKey::from_secret_bytes(self.bytes()).unwrap().public_key();
        let wallet = wallet(LABELS);
        let output = |(k, &value): (u32, &u64)| {
            let keys = Scanner::default().expected_outputs(wallet.wallet().keys(), &tweak, k);
            (keys[label.map_or(0, |label| label as usize + 1)].unwrap(), value)
        };
        let outputs = (0..).zip(values).map(output).collect();
        let tx = MadeUpTransaction { tweak: Some(tweak), outputs, ..self.transaction() };
        self.payments.insert(tx.txid, (label, values.len()));
        tx
    }

    pub fn spend(&mut self, paid: &MadeUpTransaction, vout: u32) -> MadeUpTransaction {
        let spent = (OutPoint { txid: paid.txid, vout }, paid.outputs[vout as usize].0);
        MadeUpTransaction { spends: vec![spent], ..self.transaction() }
    }

    pub fn mine(&mut self, transactions: impl Into<Vec<MadeUpTransaction>>) {
        let nonce = self.below(1 << 30);
        self.blocks.push((nonce, transactions.into()));
    }

    /// Each transaction, with its height.
    fn transactions(&self) -> impl Iterator<Item = (u32, &MadeUpTransaction)> {
        (1..)
            .zip(&self.blocks)
            .flat_map(|(height, block)| block.1.iter().map(move |tx| (height, tx)))
    }

    fn spends(&self) -> HashMap<OutPoint, (Hash256, u32)> {
        let spends = self.transactions().flat_map(|(height, tx)| {
            tx.spends.iter().map(move |(outpoint, _)| (*outpoint, (tx.txid, height)))
        });
        spends.collect()
    }

    pub fn mine_at_random(&mut self) {
        self.mine([]);
        for _ in 0..self.below(5) {
            let spends = self.spends();
            let outputs = self.transactions().flat_map(|(_, tx)| {
                (0..).zip(&tx.outputs).map(|(vout, out)| (OutPoint { txid: tx.txid, vout }, out.0))
            });
            let (spent, unspent): (Vec<_>, Vec<_>) =
                outputs.partition(|o| spends.contains_key(&o.0));
            let values: Vec<_> = (0..=self.below(2)).map(|_| self.below(1200).into()).collect();
            let label = self.below(LABELS + 2).checked_sub(1);
            let mut tx = match self.below(2) {
                0 => self.payment(label, &values),
                _ => self.transaction(),
            };
            let tweak = (self.below(2) == 0).then(|| secret(9).public_key());
            tx.tweak = tx.tweak.or(tweak);
            let old: Vec<_> = spent.iter().chain(&unspent).map(|output| output.1).collect();
            if let Some(mut key) = old.get(self.below(2 * old.len() as u32 + 1) as usize).copied() {
                // Half of these only start like the old key.
                key[31] ^= self.below(2) as u8;
                tx.outputs.push((key, values[0]));
            }
            tx.spends.extend(unspent.get(self.below(unspent.len() as u32 + 1) as usize));
            self.blocks.last_mut().unwrap().1.push(tx);
        }
    }

    /// Replaces up to `most` blocks. The first one's transactions may come back a block later.
    pub fn reorg(&mut self, most: u32) {
        let kept = self.tip().saturating_sub(1 + self.below(most));
        let mut stale = self.blocks.split_off(kept as usize);
        stale.truncate(self.below(2) as usize);
        self.mine([]);
        stale.into_iter().for_each(|(_, transactions)| self.mine(transactions));
    }

    /// The coins that a fresh scan with these options finds.
    pub fn coins(&self, ask: Ask) -> HashSet<Fact> {
        let spends = self.spends();
        let outpoint = |tx: &MadeUpTransaction, vout| OutPoint { txid: tx.txid, vout };
        let mut origins = HashMap::new();
        for (height, tx) in self.transactions().filter(|(height, _)| *height >= ask.from) {
            let Some(&(label, count)) = self.payments.get(&tx.txid) else { continue };
            let counts = |(vout, &(_, value)): (u32, &([u8; 32], u64))| {
                value >= ask.dust && !(ask.is_quick && spends.contains_key(&outpoint(tx, vout)))
            };
            if label <= Some(ask.labels) && (0..).zip(&tx.outputs).any(counts) {
                for (vout, (key, _)) in (0..).zip(&tx.outputs[..count]) {
                    origins.insert(*key, (height, outpoint(tx, vout), label));
                }
            }
        }
        let mut coins = HashSet::new();
        for (height, tx) in self.transactions() {
            for (vout, (key, value)) in (0..).zip(&tx.outputs) {
                let Some(&(_, first, label)) = origins.get(key).filter(|o| o.0 <= height) else {
                    continue;
                };
                let outpoint = outpoint(tx, vout);
                let is_reused = outpoint != first;
                let spent = spends.get(&outpoint).copied();
                coins.insert(Fact { outpoint, height, value: *value, label, is_reused, spent });
            }
        }
        coins
    }

    pub fn source(&self) -> Source {
        let blocks = Arc::new(self.blocks.clone());
        let nonces = self.blocks.iter().map(|(nonce, _)| *nonce);
        made_up_chain(nonces, move |height| blocks[height as usize - 1].1.clone())
    }

    /// The folder `index`, brought up to date.
    pub fn index(&self) -> Source {
        let mut writer = IndexWriter::open(self.path("index")).unwrap();
        writer.update(&mut self.source(), &job(), |_| {}).unwrap();
        writer.index().source()
    }
}
