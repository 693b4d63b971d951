//! From transactions and blocks to coins.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::slice;

use bitcoin::{Block, OutPoint, Transaction, TxOut};

use super::{Coin, TransactionError, outpoint_bytes};
use crate::silent_payments::{
    Input, Outputs, Rows, Scanner, TweakBatch, Tweaks, Wallet, taproot_key,
};
use crate::{Backend, PublicKey};

/// Gives the output at an outpoint, as for the `bitcoin` crate's `Transaction::verify`.
type Lookup<'a> = dyn FnMut(&OutPoint) -> Option<TxOut> + 'a;

/// The tweak of a signed transaction, or `None` if it can hold no silent payment. `spent` gives the
/// output that an input spends.
pub fn transaction_tweak(
    transaction: &Transaction,
    mut spent: impl FnMut(&OutPoint) -> Option<TxOut>,
) -> Result<Option<PublicKey>, TransactionError> {
    let found = tweaks(Backend::portable(), slice::from_ref(transaction), &mut spent)?;
    Ok(found.first().map(|&(_, tweak)| tweak))
}

impl Wallet {
    /// The coins that a signed transaction pays to this wallet, in output order. `spent` gives the
    /// output that an input spends.
    pub fn scan_transaction(
        &self,
        scanner: &Scanner,
        transaction: &Transaction,
        mut spent: impl FnMut(&OutPoint) -> Option<TxOut>,
    ) -> Result<Vec<Coin>, TransactionError> {
        self.coins(scanner, slice::from_ref(transaction), &mut spent)
    }

    /// The coins that a block pays to this wallet, in order, even those that it also spends.
    ///
    /// `spent` is asked only about transactions with a taproot output. It need not know the outputs
    /// of the block itself.
    pub fn scan_block(
        &self,
        scanner: &Scanner,
        block: &Block,
        mut spent: impl FnMut(&OutPoint) -> Option<TxOut>,
    ) -> Result<Vec<Coin>, TransactionError> {
        let mut by_txid: Option<BTreeMap<_, _>> = None;
        let mut in_block = |outpoint: &OutPoint| {
            let by_txid = by_txid.get_or_insert_with(|| {
                block.txdata.iter().map(|parent| (parent.compute_txid(), parent)).collect()
            });
            by_txid.get(&outpoint.txid)?.output.get(outpoint.vout as usize).cloned()
        };
        self.coins(scanner, &block.txdata, &mut |at| spent(at).or_else(|| in_block(at)))
    }

    fn coins(
        &self,
        scanner: &Scanner,
        transactions: &[Transaction],
        spent: &mut Lookup,
    ) -> Result<Vec<Coin>, TransactionError> {
        let eligible = tweaks(scanner.backend(), transactions, spent)?;
        let mut raw_tweaks = Vec::new();
        let mut keys = Vec::new();
        let mut vouts = Vec::new();
        let mut offsets = alloc::vec![0];
        for (transaction, tweak) in &eligible {
            for (vout, key) in taproot_outputs(transaction) {
                vouts.push(vout);
                keys.push(*key);
            }
            raw_tweaks.push(Tweaks::raw(tweak));
            offsets.push(keys.len() as u32);
        }
        let payments = Rows::new(Tweaks::Raw(&raw_tweaks), &offsets, Outputs::Keys(&keys))
            .and_then(|rows| self.scan(scanner, &rows))
            .expect("the rows hold valid tweaks and whole keys");

        let mut coins = Vec::with_capacity(payments.len());
        for payments in payments.chunk_by(|a, b| a.0 == b.0) {
            let transaction = eligible[payments[0].0].0;
            let txid = transaction.compute_txid();
            coins.extend(payments.iter().map(|&(row, payment)| {
                let vout = vouts[offsets[row] as usize + payment.output];
                let output = transaction.output[vout as usize].clone();
                Coin { outpoint: OutPoint { txid, vout }, output, payment }
            }));
        }
        Ok(coins)
    }
}

fn taproot_outputs(transaction: &Transaction) -> impl Iterator<Item = (u32, &[u8; 32])> {
    let outputs = (0..).zip(&transaction.output);
    outputs.filter_map(|(vout, output)| Some((vout, taproot_key(output.script_pubkey.as_bytes())?)))
}

/// The transactions that can hold a silent payment, each with its tweak.
fn tweaks<'a>(
    backend: Backend,
    transactions: &'a [Transaction],
    spent: &mut Lookup,
) -> Result<Vec<(&'a Transaction, PublicKey)>, TransactionError> {
    let candidates = transactions.iter().filter(|transaction| {
        !transaction.is_coinbase() && taproot_outputs(transaction).next().is_some()
    });
    let mut batch = TweakBatch::new();
    for transaction in candidates.clone() {
        push(&mut batch, transaction, spent)?;
    }
    let results = candidates.zip(batch.compute(backend));
    Ok(results.filter_map(|(transaction, tweak)| Some((transaction, tweak.ok()?))).collect())
}

fn push(
    batch: &mut TweakBatch,
    transaction: &Transaction,
    spent: &mut Lookup,
) -> Result<(), TransactionError> {
    let mut parts = Vec::new();
    for input in &transaction.input {
        let outpoint = input.previous_output;
        let output = spent(&outpoint).ok_or(TransactionError::UnknownSpent(outpoint))?;
        parts.push((output.script_pubkey, input.witness.iter().collect::<Vec<_>>()));
    }
    let mut inputs = Vec::new();
    for (input, (script, witness)) in transaction.input.iter().zip(&parts) {
        let outpoint = outpoint_bytes(input.previous_output);
        let ours = Input::new(outpoint, script.as_bytes(), input.script_sig.as_bytes(), witness);
        if ours.is_unsigned() {
            return Err(TransactionError::Unsigned(input.previous_output));
        }
        inputs.push(ours);
    }
    batch.push(&inputs);
    Ok(())
}
