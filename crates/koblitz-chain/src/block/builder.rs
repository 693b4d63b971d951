//! Transactions to their changes, with the curve work of many blocks done at once.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use koblitz::Backend;
use koblitz::silent_payments::{TweakBatch, Tweaks};

use super::visit::{Transaction, Visitor};
use crate::batch::prefix;
use crate::{BlockInfo, Changes, Hash256, OtherOutput, OutPoint, Output, Spend};

/// Gathers transactions into one [`Changes`].
#[derive(Default)]
pub(crate) struct ChangeBuilder {
    /// Tweaks that need not be computed, in raw form.
    known: Option<Arc<HashMap<Hash256, [u8; 64]>>>,
    /// Whether to leave `others` and `spends` empty, as a scan does.
    rows_only: bool,
    /// One entry for each of `pending` that is neither a coinbase nor known.
    tweaks: TweakBatch,
    pending: Vec<Pending>,
    outputs: Vec<Output>,
    spends: Vec<Spend>,
    blocks: Vec<BlockInfo>,
}

/// A transaction with taproot outputs, which may turn out to have a tweak.
struct Pending {
    txid: Hash256,
    height: Option<u32>,
    is_coinbase: bool,
    known: Option<[u8; 64]>,
    /// Into [`ChangeBuilder::outputs`].
    outputs: Range<usize>,
}

impl Visitor for ChangeBuilder {
    fn transaction(&mut self, tx: &Transaction) {
        let Transaction { txid, height, is_coinbase, .. } = *tx;
        if !self.rows_only {
            for (outpoint, key, coin_height) in tx.taproot_spends() {
                let prefix = prefix(key);
                self.spends.push(Spend { outpoint, prefix, txid, height, coin_height });
            }
        }
        if tx.outputs.is_empty() {
            return;
        }
        let known = self.known.as_ref().and_then(|known| known.get(&txid).copied());
        if !is_coinbase && known.is_none() {
            tx.with_inputs(|inputs| self.tweaks.push(inputs));
        }
        let start = self.outputs.len();
        self.outputs.extend(tx.outputs);
        let outputs = start..self.outputs.len();
        self.pending.push(Pending { txid, height, is_coinbase, known, outputs });
    }

    fn block(&mut self, block: BlockInfo) {
        self.blocks.push(block);
    }
}

impl ChangeBuilder {
    pub fn rows_only() -> Self {
        Self { rows_only: true, ..Self::default() }
    }

    pub fn knowing(tweaks: Arc<HashMap<Hash256, [u8; 64]>>) -> Self {
        Self { known: Some(tweaks), ..Self::default() }
    }

    pub fn finish(self, backend: Backend) -> Changes {
        let mut tweaks = self.tweaks.compute(backend).into_iter();
        let mut changes = Changes { spends: self.spends, ..Changes::default() };
        for Pending { txid, height, is_coinbase, known, outputs } in self.pending {
            let outputs = self.outputs[outputs].iter().copied();
            let computed = || Some(Tweaks::raw(&tweaks.next()?.ok()?));
            match if is_coinbase { None } else { known.or_else(computed) } {
                // With y at hand, neither a scan nor an index has to take a square root for it.
                Some(tweak) => changes.rows.push_encoded(txid, height, &tweak, outputs),
                _ if self.rows_only => {}
                _ => changes.others.extend(outputs.map(|output| OtherOutput {
                    outpoint: OutPoint { txid, vout: output.vout.expect("parsed") },
                    key: output.key,
                    value: output.value.expect("parsed"),
                    height,
                    is_coinbase,
                })),
            }
        }
        changes.rows.blocks = self.blocks;
        changes
    }
}
