//! The confirmed coins, and the blocks by which a reorg is noticed.

use std::collections::{BTreeMap, HashMap};

use koblitz_chain::internals::{Activity, KeySpend, Watched};
use koblitz_chain::{BlockId, Error, ErrorKind, Found, OtherOutput, OutPoint, Result};
use serde::{Deserialize, Serialize};

use crate::coin::{Coin, Spent};

/// So many of the last blocks are remembered, and below them one in [`SPARSE`].
const DENSE: u32 = 144;
const SPARSE: u32 = 2016;
/// Keeps the arithmetic on heights far from overflow.
const MAX_HEIGHT: u32 = i32::MAX as u32;

#[derive(Default, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub(crate) struct Ledger {
    /// The highest is the last block that has been read.
    blocks: BTreeMap<u32, BlockId>,
    /// The spends and reuses of every key are known below this height.
    followed_below: u32,
    /// From this height on, a remote source may have missed some of them.
    remote_from: Option<u32>,
    /// A key's first coin is the payment that it was found by.
    coins: Vec<Coin>,
    #[serde(skip)]
    by_outpoint: HashMap<OutPoint, usize>,
    #[serde(skip)]
    by_key: HashMap<[u8; 32], usize>,
}

/// A ledger without the tables that are derived.
#[derive(Deserialize)]
struct Stored {
    blocks: BTreeMap<u32, BlockId>,
    followed_below: u32,
    remote_from: Option<u32>,
    coins: Vec<Coin>,
}

impl From<Stored> for Ledger {
    fn from(Stored { blocks, followed_below, remote_from, coins }: Stored) -> Self {
        let mut ledger = Self { blocks, followed_below, remote_from, ..Self::default() };
        coins.into_iter().for_each(|coin| ledger.insert(coin));
        ledger
    }
}

impl Ledger {
    pub fn is_sound(&self, wallets: usize) -> bool {
        let is_read = |block: BlockId| self.tip().is_some_and(|tip| block.height <= tip.height);
        let fits = |coin: &Coin| {
            coin.wallet < wallets
                && is_read(coin.block)
                && coin.spent.is_none_or(|spent| is_read(spent.block))
        };
        self.blocks.iter().all(|(&height, block)| height == block.height && height <= MAX_HEIGHT)
            && self.coins.iter().all(fits)
    }

    pub fn tip(&self) -> Option<BlockId> {
        self.blocks.values().next_back().copied()
    }

    pub fn block(&self, height: u32) -> Option<BlockId> {
        self.blocks.get(&height).copied()
    }

    /// The blocks that it remembers up to `height`, from the highest down.
    pub fn blocks_down_from(&self, height: u32) -> impl Iterator<Item = BlockId> {
        self.blocks.range(..=height).rev().map(|(_, block)| *block)
    }

    /// The lowest height that all but a deep reorg leave alone.
    pub fn recent_height(&self) -> Option<u32> {
        Some(self.tip()?.height.saturating_sub(DENSE))
    }

    /// The first height at which some key has not been followed, if there are any keys.
    pub fn unfollowed(&self) -> Option<u32> {
        (!self.coins.is_empty()).then_some(self.followed_below)
    }

    /// Notes that a remote source has followed the keys at this height.
    pub fn note_remote(&mut self, height: u32) {
        if !self.coins.is_empty() {
            self.remote_from = Some(self.remote_from.map_or(height, |from| from.min(height)));
        }
    }

    /// Lets a fuller source follow the keys again wherever a remote one did.
    pub fn unfollow_remote(&mut self) {
        self.followed_below =
            self.remote_from.take().into_iter().fold(self.followed_below, u32::min);
    }

    pub fn coins(&self) -> &[Coin] {
        &self.coins
    }

    /// The payment by which this key was found.
    pub fn origin(&self, key: &[u8; 32]) -> Option<&Coin> {
        Some(&self.coins[*self.by_key.get(key)?])
    }

    pub fn watched(&self) -> Watched {
        let mut watched = Watched::default();
        self.coins.iter().for_each(|coin| watched.insert(coin.outpoint, &coin.key));
        watched
    }

    /// Takes in blocks that start no higher than [`unfollowed`](Self::unfollowed). They may have
    /// been applied before. After an error nothing has changed.
    pub fn apply(&mut self, activity: &Activity) -> Result<()> {
        let blocks = &activity.blocks;
        let block_at = |height: Option<u32>| {
            let place = height.zip(blocks.first()).and_then(|(at, b)| at.checked_sub(b.height));
            let block = place.and_then(|place| blocks.get(place as usize).copied());
            block.ok_or_else(|| Error::new(ErrorKind::Mismatch, "coins need whole blocks"))
        };
        let mentions = &activity.mentions;
        let found = activity.found.iter().map(|found| payment(found, block_at(found.height)?));
        let found = found.collect::<Result<Vec<_>>>()?;
        let outputs = mentions.outputs.iter().map(|output| Ok((output, block_at(output.height)?)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let spends = mentions.spends.iter().map(|spend| Ok((spend, block_at(spend.height)?)));
        let spends = spends.collect::<Result<Vec<_>>>()?;
        let key_spends = mentions.key_spends.iter().map(|s| Ok((*s, block_at(Some(s.height))?)));
        let key_spends = key_spends.collect::<Result<Vec<_>>>()?;
        let Some((first, last)) = blocks.first().zip(blocks.last()) else { return Ok(()) };
        self.check_links(activity)?;

        let coins_before = self.coins.len();
        for coin in found {
            self.insert(Coin { is_reused: self.by_key.contains_key(&coin.key), ..coin });
        }
        for (output, block) in outputs {
            self.add_reuse(output, block);
        }
        // What was guessed from keys alone is worked out again.
        let heights = first.height..=last.height;
        for coin in &mut self.coins {
            coin.spent.take_if(|s| s.txid.is_none() && heights.contains(&s.block.height));
        }
        for (spend, block) in spends {
            if let Some(&place) = self.by_outpoint.get(&spend.outpoint) {
                let txid = Some(spend.txid);
                self.coins[place].spent = Some(Spent { txid, block, is_uncertain: false });
            }
        }
        for (spend, block) in &key_spends {
            let count = key_spends.iter().filter(|(other, _)| other == spend).count();
            self.spend_by_key(*spend, *block, count, activity);
        }

        // A new coin has been followed only this far, however far the others have come.
        let kept = if self.coins.len() > coins_before { 0 } else { self.followed_below };
        self.followed_below = kept.max(last.height + 1);
        self.remember(blocks);
        Ok(())
    }

    fn check_links(&self, activity: &Activity) -> Result<()> {
        let below = activity.blocks[0].height.checked_sub(1).zip(activity.parent);
        let hashes = activity.blocks.iter().map(|block| (block.height, block.hash));
        for (height, hash) in below.into_iter().chain(hashes) {
            if height > MAX_HEIGHT {
                return Err(Error::new(ErrorKind::Limit, format!("height {height} is too high")));
            }
            if self.block(height).is_some_and(|ours| ours.hash != hash) {
                let cause = format!("block {height} changed while the chain was read: try again");
                return Err(Error::new(ErrorKind::Incomplete, cause));
            }
        }
        Ok(())
    }

    /// A coin that is known stays, but may learn its time.
    fn insert(&mut self, coin: Coin) {
        let place = *self.by_outpoint.entry(coin.outpoint).or_insert(self.coins.len());
        match self.coins.get_mut(place) {
            Some(known) => known.block.time = known.block.time.or(coin.block.time),
            None => self.coins.push(coin),
        }
        self.by_key.entry(coin.key).or_insert(place);
    }

    fn add_reuse(&mut self, output: &OtherOutput, block: BlockId) {
        let OtherOutput { outpoint, value, is_coinbase, .. } = *output;
        let origin = self.origin(&output.key).filter(|coin| coin.block.height <= block.height);
        if let Some(&origin) = origin {
            let is_reused = true;
            let spent = None;
            self.insert(Coin { outpoint, value, is_reused, is_coinbase, block, spent, ..origin });
        }
    }

    /// The block spends `count` outputs with this prefix, beside those whose outpoints it gave.
    fn spend_by_key(&mut self, spend: KeySpend, block: BlockId, count: usize, activity: &Activity) {
        let is_named = |coin: &Coin| {
            activity.mentions.spends.iter().any(|spend| spend.outpoint == coin.outpoint)
        };
        let is_candidate = |coin: &&mut Coin| {
            coin.key.starts_with(&spend.prefix.to_be_bytes())
                && coin.block.height <= block.height
                && coin.spent.is_none_or(|s| s.is_uncertain || s.block.height >= block.height)
                && !is_named(coin)
        };
        let candidates = self.coins.iter_mut().filter(is_candidate);
        // A fuller source may have told some of their spends before.
        let (told, open): (Vec<_>, Vec<_>) =
            candidates.partition(|coin| coin.spent.is_some_and(|spent| spent.txid.is_some()));
        let is_here =
            |coin: &&&mut Coin| coin.spent.is_some_and(|s| s.block.height == block.height);
        let unexplained = count.saturating_sub(told.iter().filter(is_here).count());
        let is_uncertain = unexplained < open.len();
        for coin in open.into_iter().filter(|_| unexplained > 0) {
            // A doubt dates from its first block, so that it outlasts a reorg of a later one.
            coin.spent.take_if(|spent| spent.block.height > block.height);
            coin.spent.get_or_insert(Spent { txid: None, block, is_uncertain });
        }
    }

    fn remember(&mut self, blocks: &[BlockId]) {
        self.blocks.extend(blocks.iter().map(|block| (block.height, *block)));
        let tip = self.tip().map_or(0, |tip| tip.height);
        self.blocks.retain(|height, _| tip - height < DENSE || height.is_multiple_of(SPARSE));
    }

    /// Forgets the blocks from `height` on. The one below must be remembered, unless that is 0.
    pub fn undo(&mut self, height: u32) {
        let Self { mut blocks, followed_below, remote_from, mut coins, .. } = std::mem::take(self);
        blocks.split_off(&height);
        coins.retain(|coin| coin.block.height < height);
        for coin in &mut coins {
            coin.spent.take_if(|spent| spent.block.height >= height);
        }
        let followed_below = followed_below.min(height);
        *self = Stored { blocks, followed_below, remote_from, coins }.into();
    }
}

fn payment(found: &Found, block: BlockId) -> Result<Coin> {
    let coin = found.payment.as_ref().and_then(|payment| {
        Some(Coin {
            wallet: found.wallet,
            outpoint: OutPoint { txid: found.txid, vout: payment.output.vout? },
            key: payment.output.key,
            value: payment.output.value?,
            label: payment.label,
            priv_key_tweak: payment.priv_key_tweak.to_be_bytes(),
            is_reused: false,
            is_coinbase: false,
            block,
            spent: None,
        })
    });
    let cause = || format!("the source lacks the outputs of transaction {}", found.txid);
    coin.ok_or_else(|| Error::new(ErrorKind::Incomplete, cause()))
}

#[cfg(test)]
mod tests {
    use koblitz_chain::Hash256;

    use super::*;

    fn block(height: u32) -> BlockId {
        BlockId::new(height, Hash256::from_wire([height as u8; 32]), None)
    }

    /// Two coins with one key, and a third with another.
    fn ledger() -> Ledger {
        let coin = |(vout, key)| Coin {
            wallet: 0,
            outpoint: OutPoint { txid: Hash256::default(), vout },
            key: [key; 32],
            value: 1000,
            label: None,
            priv_key_tweak: [0; 32],
            is_reused: vout == 1,
            is_coinbase: false,
            block: block(1),
            spent: None,
        };
        let coins = [(0, 1), (1, 1), (2, 2)].map(coin).into();
        Stored { blocks: [(1, block(1))].into(), followed_below: 2, remote_from: None, coins }
            .into()
    }

    /// For each coin that is marked, whether that is uncertain.
    fn after_spends_of(ledger: &mut Ledger, keys: &[u8]) -> Vec<Option<bool>> {
        let mut activity = Activity { blocks: vec![block(2)], ..Activity::default() };
        let spend = |&key: &u8| KeySpend { prefix: u64::from_be_bytes([key; 8]), height: 2 };
        activity.mentions.key_spends = keys.iter().map(spend).collect();
        ledger.apply(&activity).unwrap();
        ledger.coins.iter().map(|coin| coin.spent.map(|spent| spent.is_uncertain)).collect()
    }

    #[test]
    fn a_spend_of_a_key_is_certain_only_if_it_takes_all_its_coins() {
        let mut ledger = ledger();
        assert_eq!(after_spends_of(&mut ledger, &[1, 2]), [Some(true), Some(true), Some(false)]);
        assert_eq!(after_spends_of(&mut ledger, &[1, 1]), [Some(false), Some(false), None]);

        let txid = Some(Hash256::default());
        ledger.coins[0].spent = Some(Spent { txid, block: block(2), is_uncertain: false });
        assert_eq!(after_spends_of(&mut ledger, &[1]), [Some(false), None, None]);
    }

    #[test]
    fn a_doubt_outlasts_the_reorg_of_a_second_one() {
        let mut ledger = ledger();
        after_spends_of(&mut ledger, &[1]);
        let mut activity = Activity { blocks: vec![block(3)], ..Activity::default() };
        activity.mentions.key_spends.push(KeySpend { prefix: 0x0101_0101_0101_0101, height: 3 });
        ledger.apply(&activity).unwrap();
        ledger.undo(3);
        assert!(ledger.coins[..2].iter().all(Coin::is_uncertain));
    }

    #[test]
    fn a_block_that_does_not_follow_changes_nothing() {
        let mut ledger = ledger();
        let parent = Some(block(9).hash);
        let activity = Activity { parent, blocks: vec![block(2)], ..Activity::default() };
        assert_eq!(ledger.apply(&activity).unwrap_err().kind(), ErrorKind::Incomplete);
        assert_eq!(ledger.tip(), Some(block(1)));
    }
}
