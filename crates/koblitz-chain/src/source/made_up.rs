//! A regtest chain that a test or a benchmark makes up, without scripts or signatures.

use std::ops::RangeInclusive;
use std::sync::Arc;

use koblitz::silent_payments::Tweaks;
use koblitz::{Backend, PublicKey};

use crate::batch::prefix;
use crate::block::Header;
use crate::reader::{Plan, Read, Reader, Request, Unit};
use crate::{
    Batch, BlockInfo, Changes, Hash256, Network, OtherOutput, OutPoint, Output, Result, Source,
    Spend,
};

/// A transaction of a [`made_up_chain`].
#[derive(Clone, Debug, Default)]
pub struct MadeUpTransaction {
    /// Its id.
    pub txid: Hash256,
    /// Its tweak. With one and with outputs, it is a row.
    pub tweak: Option<PublicKey>,
    /// Whether its outputs have to mature.
    pub is_coinbase: bool,
    /// The key and the value of each taproot output, from `vout` 0 on.
    pub outputs: Vec<([u8; 32], u64)>,
    /// The taproot outputs that it spends, each with its key.
    pub spends: Vec<(OutPoint, [u8; 32])>,
}

type Transactions = Arc<dyn Fn(u32) -> Vec<MadeUpTransaction> + Send + Sync>;

/// The genesis block, and one more for each of `nonces`. Two chains share their blocks as far as
/// their nonces agree. `transactions` gives the content of the block at a height.
pub fn made_up_chain(
    nonces: impl IntoIterator<Item = u32>,
    transactions: impl Fn(u32) -> Vec<MadeUpTransaction> + Send + Sync + 'static,
) -> Source {
    let genesis = "3ba3edfd7a7b12b27ac72c3e67768f617fc81bc3888a51323a9fb8aa4b1e5e4a\
                   dae5494dffff7f2002000000";
    let mut header = [0; 80];
    header[0] = 1;
    const_hex::decode_to_slice(genesis, &mut header[36..]).expect("a constant");
    let mut blocks = vec![Header::parse(&header).at_height(0)];
    for nonce in nonces {
        let parent = blocks[blocks.len() - 1];
        header[4..36].copy_from_slice(&parent.hash.0);
        header[68..72].copy_from_slice(&(parent.time + 600).to_le_bytes());
        header[76..].copy_from_slice(&nonce.to_le_bytes());
        blocks.push(Header::parse(&header).at_height(parent.height + 1));
    }
    Source::new("a made-up chain", Chain { blocks, transactions: Arc::new(transactions) })
}

struct Chain {
    blocks: Vec<BlockInfo>,
    transactions: Transactions,
}

impl Reader for Chain {
    fn network(&self) -> Option<Network> {
        Some(Network::Regtest)
    }

    fn heights(&self) -> Option<RangeInclusive<u32>> {
        Some(0..=self.blocks.last()?.height)
    }

    fn header(&self, height: u32) -> Result<Option<[u8; 80]>> {
        Ok(self.blocks.get(height as usize).map(|block| block.header))
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let heights = request.range(self.heights().expect("it has a genesis block"), 0)?;
        let blocks = self.blocks[*heights.start() as usize..=*heights.end() as usize].to_vec();
        let weight = blocks.len() as u64;
        let transactions = self.transactions.clone();
        let units = blocks.into_iter().map(move |block| Ok(Block(block, transactions.clone())));
        Ok(Plan { heights: Some(heights), ..Plan::new(units, Some(weight)) })
    }
}

struct Block(BlockInfo, Transactions);

impl Block {
    fn make(&self) -> Changes {
        let Self(block, transactions) = self;
        let height = Some(block.height);
        let mut changes = Changes::default();
        for tx in if block.height == 0 { vec![] } else { transactions(block.height) } {
            let MadeUpTransaction { txid, is_coinbase, .. } = tx;
            for (outpoint, key) in tx.spends {
                let prefix = prefix(&key);
                changes.spends.push(Spend { outpoint, prefix, txid, height, coin_height: None });
            }
            let tweak = tx.tweak.filter(|_| !tx.outputs.is_empty());
            let outputs = (0..).zip(tx.outputs);
            if let Some(tweak) = tweak {
                let output = |(vout, (key, value))| Output::new(key, Some(vout), Some(value));
                changes.rows.push_encoded(txid, height, &Tweaks::raw(&tweak), outputs.map(output));
            } else {
                changes.others.extend(outputs.map(|(vout, (key, value))| {
                    let outpoint = OutPoint { txid, vout };
                    OtherOutput { outpoint, key, value, height, is_coinbase }
                }));
            }
        }
        changes.rows.blocks = vec![*block];
        changes
    }
}

impl Unit for Block {
    fn weight(&self) -> u64 {
        1
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        Ok(self.make().rows)
    }

    fn changes(&mut self, _: Backend) -> Result<Option<Changes>> {
        Ok(Some(self.make()))
    }
}
