//! Why one transaction did or did not pay a wallet.

use std::ops::ControlFlow;

use koblitz::PublicKey;
use koblitz::silent_payments::{self, Eligibility, K_MAX, NoTweak, Scanner};

use crate::block::{Transaction, Visitor};
use crate::reader::{Columns, Read, Unit};
use crate::scan::{payments, tweak_point};
use crate::summary::Seen;
use crate::{
    Batch, BlockInfo, Error, Hash256, Job, NamedWallet, Output, Payment, Progress, Result, Source,
};

/// An input, and what it adds to its transaction's tweak.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainedInput {
    /// The transaction whose output it spends.
    pub txid: Hash256,
    /// That output's index.
    pub vout: u32,
    /// Its key, or why it has none.
    pub eligibility: Eligibility,
}

/// An output key that would pay the wallet.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Expected {
    /// The payment's number within the transaction.
    pub k: u32,
    /// The label, if any.
    pub label: Option<u32>,
    /// The x-only key.
    pub key: [u8; 32],
}

/// The steps from a transaction to the payments in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The height of its block, if known.
    pub height: Option<u32>,
    /// Whether it was found in a node's mempool.
    pub is_unconfirmed: bool,
    /// Empty for a coinbase, and `None` if the source holds tweak rows and not transactions.
    pub inputs: Option<Vec<ExplainedInput>>,
    /// The tweak, or why there is none.
    pub tweak: Result<PublicKey, NoTweak>,
    /// The taproot outputs. Empty if the source has only `prefixes`.
    pub outputs: Vec<Output>,
    /// The first eight bytes of each taproot output's key, if the source has no more.
    pub prefixes: Vec<u64>,
    /// The outputs that pay the wallet.
    pub payments: Vec<Payment>,
    /// The keys, one of which a further payment would need: unlabelled, then for each label.
    pub expected: Vec<Expected>,
}

impl Job {
    /// Finds a transaction in the source, and works out whether it pays the wallet.
    ///
    /// A node's mempool comes first, unless the job has a last height. The search ignores the
    /// wallet's birth height. It stops at the first match, except that a table is read to its end.
    /// `progress` is called once a batch. It is an error if the transaction is not there.
    pub fn explain(
        &self,
        source: &mut Source,
        wallet: &NamedWallet,
        txid: Hash256,
        progress: impl FnMut(Progress),
    ) -> Result<Explanation> {
        let mut explanation = self.search(source, txid, progress)?;
        if let Ok(tweak) = &explanation.tweak {
            let scanner = Scanner::new(self.backend);
            explanation.payments = payments(&scanner, wallet, tweak, &explanation.outputs);
            // Outputs that repeat a key share their k.
            let k = explanation.payments.iter().map(|payment| payment.k + 1).max().unwrap_or(0);
            let wallet = wallet.wallet();
            if k < K_MAX {
                let labels = [None].into_iter().chain(wallet.labels().iter().copied().map(Some));
                let keys = labels.zip(scanner.expected_outputs(wallet.keys(), tweak, k));
                explanation.expected = keys
                    .filter_map(|(label, key)| Some(Expected { k, label, key: key? }))
                    .collect();
            }
        }
        Ok(explanation)
    }

    fn search(
        &self,
        source: &mut Source,
        txid: Hash256,
        mut progress: impl FnMut(Progress),
    ) -> Result<Explanation> {
        let mut finder = Finder::new(txid);
        let mempool = match self.to {
            None => source.reader.search_mempool(txid, &self.cancel, &mut finder),
            Some(_) => None,
        };
        if let (Some(found), Some(Ok(()))) = (finder.found, &mempool) {
            return Ok(Explanation { is_unconfirmed: true, ..found });
        }

        let read = self.read(Columns::All);
        let mut found = None;
        let may_stop = !source.reader.is_table();
        let sink = |result: Option<Explanation>, so_far| {
            progress(so_far);
            found = found.take().or(result);
            let stops = found.is_some() && may_stop;
            Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        };
        let summary =
            self.drive(source, self.request(2048), |unit| find(unit, &read, txid), sink)?;
        found.ok_or_else(|| {
            let within = match summary.heights {
                Some(heights) => format!(" at heights {} to {}", heights.start(), heights.end()),
                None => String::new(),
            };
            let elsewhere = match mempool {
                None => ". Tables and indexes hold only transactions that have a tweak; block \
                    files and nodes hold all"
                    .into(),
                Some(Ok(())) => ", nor in the mempool".into(),
                Some(Err(error)) => format!(", and the mempool could not be searched ({error})"),
            };
            // A txid looks just like a key that was given in its place, so it is not repeated.
            let cause = format!("the transaction is not here{within}{elsewhere}");
            Error::incomplete(cause).in_file(&source.name)
        })
    }
}

/// The part of an explanation that does not depend on the wallet.
fn find(unit: &mut dyn Unit, read: &Read, txid: Hash256) -> Result<(Option<Explanation>, Seen)> {
    let mut finder = Finder::new(txid);
    if unit.walk(&mut finder)? {
        return Ok((finder.found, Seen::new(&finder.passed, unit)));
    }
    let batch = unit.read(read)?;
    let seen = Seen::new(&batch, unit);
    let Some(index) = batch.txids.iter().position(|&other| other == txid) else {
        return Ok((None, seen));
    };
    let row = batch.row(index);
    let found = Explanation {
        height: row.height(),
        is_unconfirmed: false,
        inputs: None,
        tweak: Ok(tweak_point(row).map_err(|error| unit.locate(index, error))?),
        outputs: row.outputs().into_iter().flatten().collect(),
        prefixes: if batch.has_keys() { vec![] } else { row.prefixes().collect() },
        payments: vec![],
        expected: vec![],
    };
    Ok((Some(found), seen))
}

/// Looks for one transaction among whole ones.
struct Finder {
    txid: Hash256,
    found: Option<Explanation>,
    /// The blocks that were looked through, without rows.
    passed: Batch,
}

impl Finder {
    fn new(txid: Hash256) -> Self {
        Self { txid, found: None, passed: Batch::new() }
    }
}

impl Visitor for Finder {
    fn transaction(&mut self, tx: &Transaction) {
        if tx.txid != self.txid {
            return;
        }
        self.found = Some(tx.with_inputs(|inputs| {
            let explained = tx.outpoints().zip(inputs).map(|(outpoint, input)| ExplainedInput {
                txid: outpoint.txid,
                vout: outpoint.vout,
                eligibility: input.eligibility(),
            });
            Explanation {
                height: tx.height,
                is_unconfirmed: false,
                inputs: Some(explained.collect()),
                tweak: silent_payments::tweak(inputs),
                outputs: tx.outputs.to_vec(),
                prefixes: vec![],
                payments: vec![],
                expected: vec![],
            }
        }));
    }

    fn block(&mut self, block: BlockInfo) {
        self.passed.blocks.push(block);
    }
}
