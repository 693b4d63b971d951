//! Transactions to tweak rows, with the curve work of many blocks done at once.

use std::ops::Range;

use koblitz::PublicKey;
use koblitz::silent_payments::{self, Eligibility, Input, NoTweak, TweakBatch};

use super::spent::Script;
use super::transactions::TxIn;
use super::{Block, Prevouts, Spent, Transactions, coinbase_height, json};
use crate::batch::TweakColumn;
use crate::source::Read;
use crate::{Batch, BlockInfo, Error, Hash256, Output, Result};

/// Everything about one transaction that decides whether it pays a wallet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Watched {
    pub height: Option<u32>,
    /// Each outpoint and what it contributes. Empty for a coinbase.
    pub inputs: Vec<([u8; 36], Eligibility)>,
    pub tweak: Result<PublicKey, NoTweak>,
    pub outputs: Vec<Output>,
}

/// Gathers blocks into one [`Batch`].
pub(crate) struct RowBuilder {
    read: Read,
    batch: Batch,
    tweaks: TweakBatch,
    /// For each entry of `tweaks`: the txid, the height and its part of `outputs`.
    pending: Vec<(Hash256, Option<u32>, Range<usize>)>,
    outputs: Vec<Output>,
}

impl RowBuilder {
    pub fn new(read: &Read) -> Self {
        let (batch, tweaks) = (Batch::new(), TweakBatch::new());
        Self { read: *read, batch, tweaks, pending: vec![], outputs: vec![] }
    }

    /// Adds a serialized block. Without a `height`, the one in its coinbase is used.
    pub fn add_block(
        &mut self,
        bytes: &[u8],
        spent: Spent,
        height: Option<u32>,
    ) -> Result<BlockInfo> {
        let block = Block::parse(bytes)?;
        let height = height.or_else(|| coinbase_height(bytes));
        let height =
            height.ok_or_else(|| Error::incomplete("the block does not state its height"))?;
        self.add_parsed(&block, &Prevouts::parse(spent)?, height)
    }

    /// Adds the result of `getblock <hash> 3`, bare or inside a JSON-RPC reply.
    pub fn add_json(&mut self, text: &[u8]) -> Result<BlockInfo> {
        self.add_json_at(text, 1)
    }

    /// As `add_json`, for text that starts on `line` of its file.
    pub fn add_json_at(&mut self, text: &[u8], line: u64) -> Result<BlockInfo> {
        let raw = json::serialize(text, line)?;
        let block = Block::parse(&raw.block)?;
        let prevouts = Prevouts::parse(Spent::Rest(&raw.spent))?;
        self.add_parsed(&block, &prevouts, raw.height)
    }

    pub fn add_parsed(
        &mut self,
        block: &Block,
        prevouts: &Prevouts,
        height: u32,
    ) -> Result<BlockInfo> {
        self.add_transactions(&block.transactions, prevouts, Some(height))?;
        let info = block.header.at_height(height);
        self.batch.blocks.push(info);
        Ok(info)
    }

    pub fn add_transactions(
        &mut self,
        list: &Transactions,
        prevouts: &Prevouts,
        height: Option<u32>,
    ) -> Result<()> {
        prevouts.check_shape(list)?;
        for (index, tx) in list.txs.iter().enumerate() {
            let (txins, scripts) = (&list.inputs[tx.inputs.clone()], prevouts.of(index));
            let outputs = &list.taproot[tx.taproot.clone()];
            match self.read.watch {
                Some(txid) if txid == tx.txid => with_inputs(txins, scripts, |inputs| {
                    let verdicts = txins.iter().zip(inputs);
                    self.batch.watched = Some(Box::new(Watched {
                        height,
                        inputs: verdicts
                            .map(|(txin, i)| (*txin.outpoint, i.eligibility()))
                            .collect(),
                        tweak: silent_payments::tweak(inputs),
                        outputs: outputs.to_vec(),
                    }));
                }),
                None if !tx.is_coinbase && !outputs.is_empty() => {
                    with_inputs(txins, scripts, |inputs| self.tweaks.push(inputs));
                    let start = self.outputs.len();
                    self.outputs.extend(outputs);
                    self.pending.push((tx.txid, height, start..self.outputs.len()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Batch {
        let tweaks = self.tweaks.compute(self.read.backend);
        // With y at hand, neither a scan nor an index has to take a square root to find it again.
        let raw = tweaks.iter().flatten().map(silent_payments::Tweaks::raw).collect();
        let blocks = std::mem::take(&mut self.batch.blocks);
        for ((txid, height, outputs), tweak) in self.pending.into_iter().zip(tweaks) {
            if let Ok(tweak) = tweak {
                let outputs = self.outputs[outputs].iter().copied();
                self.batch.push(txid, height, tweak.serialize(), outputs);
            }
        }
        Batch { tweaks: TweakColumn::Raw(raw), blocks, ..self.batch }
    }
}

/// Calls `f` with the inputs in the form that the engine takes.
fn with_inputs(txins: &[TxIn], scripts: &[Script], f: impl FnOnce(&[Input])) {
    let owned = txins
        .iter()
        .zip(scripts)
        .map(|(txin, script)| (txin, script.concat(), txin.witness().collect::<Vec<_>>()));
    let owned: Vec<_> = owned.collect();
    let inputs = owned.iter().map(|(txin, script, witness)| {
        Input::new(*txin.outpoint, script, txin.script_sig, witness)
    });
    f(&inputs.collect::<Vec<_>>());
}
