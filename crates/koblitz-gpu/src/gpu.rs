//! Opened devices, as callers see them.

use std::fmt;

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Hit, Matcher, Rows, ScanError, ScanKeys};
use koblitz::{Error, Keypair, Message, PublicKey, XOnlyPublicKey, schnorr};

use crate::device::Device;
use crate::dispatch::{Dispatcher, Stats};
use crate::scan::{self, Columns};
use crate::sign::sign;
use crate::verify::verify;

/// Devices that have passed the self-test. It scans as a [`Matcher`], signs and verifies.
///
/// Many threads may call it at once. It prints as, for example, `cuda (2 devices)`.
pub struct Gpu {
    pub(crate) dispatcher: Dispatcher,
}

impl Gpu {
    /// The devices that passed the self-test. There is at least one, and all share an API.
    pub fn devices(&self) -> &[Device] {
        &self.dispatcher.devices
    }

    /// Where the work has run so far.
    pub fn stats(&self) -> Stats {
        self.dispatcher.stats()
    }

    /// The signatures of [`batch::sign_ecdsa`](koblitz::batch::sign_ecdsa).
    /// Each is verified against its pair's public key.
    ///
    /// The keys go to the device, where constant time is not promised.
    pub fn sign_ecdsa(&self, items: &[(Message, &Keypair)]) -> Vec<ecdsa::Signature> {
        sign(&self.dispatcher, items)
    }

    /// The signatures of [`batch::sign_schnorr`](koblitz::batch::sign_schnorr).
    /// Each is verified against its pair's public key.
    ///
    /// The keys go to the device, where constant time is not promised.
    pub fn sign_schnorr(&self, items: &[(&[u8], &Keypair, [u8; 32])]) -> Vec<schnorr::Signature> {
        sign(&self.dispatcher, items)
    }

    /// The verdicts of [`batch::verify_ecdsa`](koblitz::batch::verify_ecdsa).
    pub fn verify_ecdsa(
        &self,
        items: &[(ecdsa::Signature, Message, PublicKey)],
        high_s: HighS,
    ) -> Vec<Result<(), Error>> {
        let mut verdicts = verify(&self.dispatcher, items);
        if high_s == HighS::Reject {
            for (verdict, _) in verdicts.iter_mut().zip(items).filter(|(_, i)| !i.0.has_low_s()) {
                *verdict = Err(Error::IncorrectSignature);
            }
        }
        verdicts
    }

    /// The verdicts of [`batch::verify_schnorr`](koblitz::batch::verify_schnorr).
    pub fn verify_schnorr(
        &self,
        items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    ) -> Vec<Result<(), Error>> {
        verify(&self.dispatcher, items)
    }
}

impl Matcher for Gpu {
    fn find(&self, wallets: &[&ScanKeys], rows: &Rows<'_>) -> Result<Vec<Hit>, ScanError> {
        scan::find(&self.dispatcher, wallets, rows, Columns::of)
    }

    fn prefers_keys(&self, wallets: &[&ScanKeys]) -> bool {
        wallets.iter().any(|keys| keys.label_count() >= scan::LOOK_UP_LABELS)
    }

    fn batch_rows(&self) -> usize {
        self.dispatcher.batch_items - scan::PLANTED_ROWS
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let api = self.devices()[0].api();
        let count = self.devices().len();
        write!(f, "{api} ({count} device{})", if count == 1 { "" } else { "s" })
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("devices", &self.devices()).finish_non_exhaustive()
    }
}
