//! Receiving: a wallet's labels, addresses and payments.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

use zeroize::Zeroizing;

use super::{Address, Matcher, Network, Rows, ScanError, ScanKeys, Scanner};
use crate::hash::TaggedHash;
use crate::{Backend, Error, PublicKey, Scalar, SecretKey, batch};

const LABEL: TaggedHash = TaggedHash::new(b"BIP0352/Label");

/// The most labels that a [`Wallet`] holds, counting the change label.
pub const MAX_LABELS: usize = 1 << 20;

/// All that is needed to find payments, but not to spend them.
pub struct Wallet {
    /// Ascending from 0, in the order of the label points in `keys`.
    labels: Vec<u32>,
    keys: ScanKeys,
}

impl Wallet {
    /// Prepares a wallet. The change label, 0, is always added, and repeats are dropped.
    ///
    /// Fails if there are more than [`MAX_LABELS`] labels.
    pub fn new(
        scan: SecretKey,
        spend: PublicKey,
        labels: impl IntoIterator<Item = u32>,
    ) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        let mut labels: Vec<u32> = labels.into_iter().take(MAX_LABELS + 1).collect();
        let given = labels.len();
        labels.push(0);
        labels.sort_unstable();
        labels.dedup();
        if given.max(labels.len()) > MAX_LABELS {
            return Err(Error::TooManyLabels { limit: MAX_LABELS });
        }
        let tweaks: Vec<_> = labels.iter().map(|&label| label_tweak(&scan, label)).collect();
        let keys = ScanKeys::new(&scan, &spend, &batch::public_keys(Backend::best(), &tweaks));
        Ok(Self { labels, keys })
    }

    /// The keys as a [`Matcher`] takes them.
    pub fn keys(&self) -> &ScanKeys {
        &self.keys
    }

    /// The labels that are scanned for, ascending from 0.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The address without a label.
    pub fn address(&self, network: Network) -> Address {
        Address::new(network, self.keys.scan_key().public_key(), self.keys.spend_key())
    }

    /// The address for `label`. Label 0 is for the wallet's own change: never hand it out.
    ///
    /// Fails unless the wallet scans for `label`, since payments to it would go unseen.
    pub fn labelled_address(&self, network: Network, label: u32) -> Result<Address, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        self.labels.binary_search(&label).map_err(|_| Error::UnknownLabel(label))?;
        let scan = self.keys.scan_key();
        let spend = self.keys.spend_key().combine(&label_tweak(scan, label).public_key())?;
        Ok(Address::new(network, scan.public_key(), spend))
    }

    /// The payments in one transaction, in output order.
    ///
    /// `outputs` must hold all of its taproot output keys, spent or not: a later payment is found
    /// only through the earlier ones. If a key repeats, each of its outputs is a payment.
    pub fn payments(
        &self,
        scanner: &Scanner,
        tweak: &PublicKey,
        outputs: &[[u8; 32]],
    ) -> Vec<Payment> {
        let _steady = crate::ct::SteadyTiming::enter();
        let matches = scanner.resolve(&self.keys, tweak, outputs);
        let by_key: BTreeMap<_, _> =
            matches.iter().map(|found| (&outputs[found.output], found)).collect();
        let payment = |(output, key)| {
            let found = by_key.get(key)?;
            let label = found.label_index.map(|index| self.labels[index]);
            let offset = label.map_or(Scalar::ZERO, |m| label_tweak(self.keys.scan_key(), m).0);
            Some(Payment { output, k: found.k, label, priv_key_tweak: found.t_k + offset })
        };
        outputs.iter().enumerate().filter_map(payment).collect()
    }

    /// Every payment in `rows` with its row number, in order. The rows must hold whole keys.
    pub fn scan(&self, scanner: &Scanner, rows: &Rows) -> Result<Vec<(usize, Payment)>, ScanError> {
        let _steady = crate::ct::SteadyTiming::enter();
        let outputs = |row| rows.keys(row).ok_or(ScanError::KeysRequired);
        // Refuse prefixes up front, so that the outcome does not depend on there being a hit.
        if !rows.is_empty() {
            outputs(0)?;
        }
        let mut found = Vec::new();
        for hit in scanner.find(&[&self.keys], rows)? {
            let payments = self.payments(scanner, &rows.tweak(hit.row)?, outputs(hit.row)?);
            found.extend(payments.into_iter().map(|payment| (hit.row, payment)));
        }
        Ok(found)
    }
}

impl fmt::Debug for Wallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wallet").field("labels", &self.labels.len()).finish_non_exhaustive()
    }
}

pub(crate) fn label_tweak(scan: &SecretKey, label: u32) -> SecretKey {
    let scan = Zeroizing::new(scan.to_secret_bytes());
    SecretKey::from_hash(LABEL.hash(&[&*scan, &label.to_be_bytes()]))
}

/// An output that pays a [`Wallet`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Payment {
    /// The output's place in the list that was scanned, which holds only taproot outputs.
    pub output: usize,
    /// BIP-352's k: how many outputs to this scan key the sender derived before this one.
    pub k: u32,
    /// The label of the address that was paid. 0 is change.
    pub label: Option<u32>,
    /// What to add to the secret spend key. It includes the label, as in BIP-376.
    pub priv_key_tweak: Scalar,
}

impl Payment {
    /// The secret key of the output, given the wallet's secret spend key.
    ///
    /// Sign with it directly, by the key path: no further Taproot tweak applies.
    pub fn spending_key(&self, spend: &SecretKey) -> Result<SecretKey, Error> {
        spend.add_tweak(&self.priv_key_tweak)
    }
}
