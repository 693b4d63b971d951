//! The scan: a matcher finds the rows that hit, and those few are resolved in full.

use std::borrow::Borrow;

use koblitz::silent_payments::{self, Hit, Matcher, ScanKeys, Scanner};
use koblitz::{PublicKey, Scalar};

use crate::job::engine_fault;
use crate::reader::{Columns, Read, Request, Unit};
use crate::secret::hide_secrets;
use crate::{
    Batch, Error, Hash256, Job, NamedWallet, Network, Output, Progress, Result, Row, Source,
    Summary,
};

/// How many wallets share a pass over a batch. Between passes a scan can be cancelled.
const WALLETS_PER_PASS: usize = 256;

/// An output that pays a wallet or, where a source has only prefixes, a transaction that may.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The wallet's place in the scanned list.
    pub wallet: usize,
    /// The transaction.
    pub txid: Hash256,
    /// The height of its block, if known.
    pub height: Option<u32>,
    /// The transaction's tweak, compressed.
    pub tweak: [u8; 33],
    /// `None` for a candidate: the first eight bytes of one of its keys are the expected ones.
    pub payment: Option<Payment>,
}

/// An output that pays a wallet.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Payment {
    /// The output.
    pub output: Output,
    /// Its number among the transaction's payments to this wallet.
    pub k: u32,
    /// The label that was paid; 0 is change.
    pub label: Option<u32>,
    /// Added to the wallet's secret spend key, this gives the output's secret key.
    pub priv_key_tweak: Scalar,
}

impl Job {
    /// Scans the source for all the wallets at once.
    ///
    /// `each` is called once a batch, with what it held (often nothing), by transaction, then
    /// wallet, then output. Without [`from_height`](Self::from_height), a chain is scanned from the
    /// earliest birth height if every wallet has one.
    pub fn scan(
        &self,
        source: &mut Source,
        wallets: &[impl Borrow<NamedWallet>],
        mut each: impl FnMut(&[Found], Progress) -> Result<()>,
    ) -> Result<Summary> {
        if wallets.is_empty() {
            return Err(Error::mismatch("there is no wallet to scan for"));
        }
        let wallets: Vec<&NamedWallet> = wallets.iter().map(Borrow::borrow).collect();
        let search = Search::new(self, &wallets);
        let work = |unit: &mut dyn Unit, batch: Batch| search.find(unit, &batch);
        let sink = |found: Vec<Found>, progress| each(&found, progress);
        let mut summary = self.run(source, search.request(), search.read(), work, sink)?;
        summary.notes.extend(foreign_wallets(&wallets, summary.network));
        Ok(summary)
    }
}

/// A note for each wallet that is for another network than the source.
pub(crate) fn foreign_wallets(wallets: &[&NamedWallet], network: Option<Network>) -> Vec<String> {
    let Some(network) = network else { return vec![] };
    let is_main = |family| family == silent_payments::Network::Mainnet;
    let is_foreign = |named: &&&NamedWallet| {
        named.network().is_some_and(|family| is_main(family) != is_main(network.addresses()))
    };
    let note = |named: &&NamedWallet| {
        let name = hide_secrets(named.name(), named.name());
        format!("the wallet {name} is for another network than {network}")
    };
    wallets.iter().filter(is_foreign).map(note).collect()
}

/// What the worker threads of a scan share.
pub(crate) struct Search<'a> {
    job: &'a Job,
    wallets: &'a [&'a NamedWallet],
    keys: Vec<&'a ScanKeys>,
    scanner: Scanner,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job, wallets: &'a [&'a NamedWallet]) -> Self {
        let keys = wallets.iter().map(|named| named.wallet().keys()).collect();
        Self { job, wallets, keys, scanner: Scanner::new(job.backend) }
    }

    fn matcher(&self) -> &dyn Matcher {
        self.job.matcher.as_deref().unwrap_or(&self.scanner)
    }

    pub fn request(&self) -> Request {
        self.job.request(self.matcher().batch_rows()).for_wallets(self.wallets)
    }

    pub fn read(&self) -> Read {
        let prefers_keys = self.matcher().prefers_keys(&self.keys);
        self.job.read(if prefers_keys { Columns::Keys } else { Columns::Prefixes })
    }

    /// The payments in the batch that `unit` gave.
    pub fn find(&self, unit: &mut dyn Unit, batch: &Batch) -> Result<Vec<Found>> {
        let rows = batch.lean.as_rows();
        let mut hits = vec![];
        for (pass, keys) in self.keys.chunks(WALLETS_PER_PASS).enumerate() {
            self.job.cancel.check()?;
            let found =
                self.matcher().find(keys, &rows).map_err(|error| engine_fault(unit, error))?;
            let first = pass * WALLETS_PER_PASS;
            hits.extend(found.iter().map(|Hit { row, wallet, .. }| (*row, first + wallet)));
        }
        hits.sort_unstable();
        resolve(&self.scanner, self.wallets, unit, batch, &hits)
    }
}

/// Turns (row, wallet) hits, which are sorted, into payments.
fn resolve(
    scanner: &Scanner,
    wallets: &[&NamedWallet],
    unit: &mut dyn Unit,
    batch: &Batch,
    hits: &[(usize, usize)],
) -> Result<Vec<Found>> {
    let by_row = || hits.chunk_by(|a, b| a.0 == b.0);
    let fetched = match batch.is_lean() && !hits.is_empty() {
        true => Some(unit.read_rows(&by_row().map(|hits| hits[0].0).collect::<Vec<_>>())?),
        false => None,
    };
    let mut found = vec![];
    for (nth, hits) in by_row().enumerate() {
        let row = fetched.as_ref().map_or(batch.row(hits[0].0), |fetched| fetched.row(nth));
        let txid = row.txid();
        let height = row.height();
        let tweak = row.tweak();
        let outputs: Option<Vec<_>> = row.outputs().map(Iterator::collect);
        let point = tweak_point(row).map_err(|error| unit.locate(hits[0].0, error))?;
        for &(_, wallet) in hits {
            let entry = |payment| Found { wallet, txid, height, tweak, payment };
            match &outputs {
                Some(outputs) => {
                    let payments = payments(scanner, wallets[wallet], &point, outputs);
                    found.extend(payments.into_iter().map(Some).map(entry));
                }
                None => found.push(entry(None)),
            }
        }
    }
    Ok(found)
}

pub(crate) fn tweak_point(row: Row) -> Result<PublicKey> {
    PublicKey::from_slice(&row.tweak())
        .map_err(|_| Error::malformed("the tweak is not a point on the curve"))
}

/// The outputs that pay the wallet, in their order.
pub(crate) fn payments(
    scanner: &Scanner,
    wallet: &NamedWallet,
    tweak: &PublicKey,
    outputs: &[Output],
) -> Vec<Payment> {
    let keys: Vec<_> = outputs.iter().map(|output| output.key).collect();
    let payments = wallet.wallet().payments(scanner, tweak, &keys).into_iter();
    payments
        .map(|p| Payment {
            output: outputs[p.output],
            k: p.k,
            label: p.label,
            priv_key_tweak: p.priv_key_tweak,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use koblitz::silent_payments::{OutputsBuf, Rows, RowsBuf, ScanError};

    use super::*;
    use crate::ErrorKind;

    const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/regtest");

    fn wallet() -> NamedWallet {
        NamedWallet::from_file(format!("{EXAMPLE}/wallet.json"), []).unwrap()
    }

    fn batches() -> Vec<Batch> {
        let mut batches = vec![];
        let keep = |batch: &Batch, _| {
            batches.push(batch.clone());
            Ok(())
        };
        Job::new().tweaks(&mut Source::open(EXAMPLE).unwrap(), keep).unwrap();
        batches
    }

    fn scan(
        job: Job,
        batches: Vec<Batch>,
        wallets: &[NamedWallet],
    ) -> Result<(Vec<Found>, Summary)> {
        let mut source = Source::from_batches(batches.into_iter().map(Ok));
        let mut all = vec![];
        let summary = job.scan(&mut source, wallets, |found, _| {
            all.extend_from_slice(found);
            Ok(())
        })?;
        Ok((all, summary))
    }

    #[test]
    fn prefixes_give_one_candidate_for_each_paying_transaction() {
        let (whole, _) = scan(Job::new(), batches(), &[wallet()]).unwrap();
        let mut expected: Vec<_> =
            whole.into_iter().map(|f| Found { payment: None, ..f }).collect();
        expected.dedup();

        let mut batches = batches();
        for batch in &mut batches {
            let prefixes = OutputsBuf::Prefixes(batch.rows().flat_map(Row::prefixes).collect());
            let (tweaks, offsets, _) = batch.lean.clone().into_columns();
            batch.lean = RowsBuf::from_columns(tweaks, offsets, prefixes).unwrap();
        }
        let (found, summary) = scan(Job::new(), batches, &[wallet()]).unwrap();
        assert_eq!((found.len(), summary.prefix_rows), (31, 33));
        assert_eq!(found, expected);
    }

    #[test]
    fn wallets_beyond_one_pass_keep_their_places() {
        let wallets: Vec<_> = (0..=WALLETS_PER_PASS).map(|_| wallet()).collect();
        let (found, _) =
            scan(Job::new().from_height(111).to_height(112), batches(), &wallets).unwrap();
        let places = found.iter().map(|found| (found.height.unwrap(), found.wallet));
        assert!(
            places.eq([111, 112].into_iter().flat_map(|h| (0..wallets.len()).map(move |w| (h, w))))
        );
    }

    #[test]
    fn a_failing_matcher_fails_the_scan() {
        struct Broken;
        impl Matcher for Broken {
            fn find(&self, _: &[&ScanKeys], _: &Rows) -> Result<Vec<Hit>, ScanError> {
                Err(ScanError::InvalidOffsets)
            }
        }
        let error = scan(Job::new().matcher(Arc::new(Broken)), batches(), &[wallet()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Engine);
    }
}
