//! Why one transaction did or did not pay a wallet.

use koblitz::PublicKey;
use koblitz::silent_payments::{Eligibility, K_MAX, NoTweak, Scanner};

use crate::scan::{payments, tweak_point};
use crate::source::{Columns, Read, Unit};
use crate::{Batch, Error, Hash256, Job, NamedWallet, Output, Payment, Progress, Result, Source};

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
    /// The search ignores the wallet's birth height, and stops at the first match. `progress` is
    /// called once a batch. It is an error if the transaction is not there.
    pub fn explain(
        &self,
        source: &mut Source,
        wallet: &NamedWallet,
        txid: Hash256,
        mut progress: impl FnMut(Progress),
    ) -> Result<Explanation> {
        let read = Read { watch: Some(txid), ..self.read(Columns::All) };
        let find = |unit: &mut dyn Unit, batch: Batch| find(unit, batch, txid);
        let mut found = None;
        let outcome = self.run(source, self.request(2048), read, find, |result, so_far| {
            progress(so_far);
            found = result;
            // An error is the one way to stop early. It is dropped below.
            if found.is_some() { Err(Error::mismatch("found")) } else { Ok(()) }
        });
        let Some(mut explanation) = found else {
            let within = match outcome?.heights {
                Some(heights) => format!(" at heights {} to {}", heights.start(), heights.end()),
                None => String::new(),
            };
            let cause = format!(
                "transaction {txid} is not here{within}. Tables and indexes hold only \
                 transactions that have a tweak; block files and nodes hold all"
            );
            return Err(Error::incomplete(cause).in_file(&source.name));
        };

        if let Ok(tweak) = &explanation.tweak {
            let scanner = Scanner::new(self.backend);
            explanation.payments = payments(&scanner, wallet, tweak, &explanation.outputs);
            let (k, wallet) = (explanation.payments.len() as u32, wallet.wallet());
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
}

/// The part of an explanation that does not depend on the wallet.
fn find(unit: &dyn Unit, batch: Batch, txid: Hash256) -> Result<Option<Explanation>> {
    let (height, inputs, tweak, outputs, prefixes) = if let Some(tx) = batch.watched {
        let inputs = tx.inputs.into_iter().map(|(outpoint, eligibility)| ExplainedInput {
            txid: Hash256(*outpoint.first_chunk().expect("32 of 36 bytes")),
            vout: u32::from_le_bytes(*outpoint.last_chunk().expect("4 of 36 bytes")),
            eligibility,
        });
        (tx.height, Some(inputs.collect()), tx.tweak, tx.outputs, vec![])
    } else if let Some(index) = batch.txids.iter().position(|&other| other == txid) {
        let row = batch.row(index);
        let tweak = Ok(tweak_point(row).map_err(|error| unit.locate(index, error))?);
        match row.outputs() {
            Some(outputs) => (row.height(), None, tweak, outputs.collect(), vec![]),
            None => (row.height(), None, tweak, vec![], row.prefixes().collect()),
        }
    } else {
        return Ok(None);
    };
    let (payments, expected) = (vec![], vec![]);
    Ok(Some(Explanation { height, inputs, tweak, outputs, prefixes, payments, expected }))
}
