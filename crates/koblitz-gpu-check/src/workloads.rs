//! Calls to time, of any size. Each is a public call, with its packing, transfers and checks, and
//! each result must be the CPU's. Items repeat to fill a call; no kernel gains from that.

use std::time::Duration;

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Hit, Matcher, RowsBuf, ScanKeys};
use koblitz::{Backend, Keypair, Message, batch, schnorr};
use koblitz_gpu::Gpu;

use crate::outcome::{Outcome, no_fallback, same};
use crate::samples::{Table, bytes, keypairs, payment, points, wallet};
use crate::timer::timed;

/// The distinct rows, of which the first pays the wallet.
const DISTINCT_ROWS: usize = 10_007;
const DISTINCT_SIGNERS: usize = 512;

/// The form of a scan.
#[derive(Clone, Copy)]
pub struct Form {
    pub labels: usize,
    pub compressed: bool,
    pub whole_keys: bool,
}

impl Form {
    /// As an index has its rows, for a wallet with only the change label.
    pub const USUAL: Self = Self { labels: 1, compressed: false, whole_keys: false };

    /// A row has a tweak, an offset and two outputs.
    pub fn row_bytes(self) -> usize {
        (if self.compressed { 33 } else { 64 }) + 4 + 2 * (if self.whole_keys { 32 } else { 8 })
    }
}

pub struct Scan {
    keys: ScanKeys,
    distinct: RowsBuf,
    rows: RowsBuf,
}

impl Scan {
    pub fn new(form: Form) -> Self {
        let mut table = Table::new();
        for (row, tweak) in points("tweak", DISTINCT_ROWS).iter().enumerate() {
            let other = tweak.x_only_public_key().0.to_byte_array();
            table.push(
                tweak,
                &[other, if row == 0 { payment(&wallet(0, 0), tweak, 0) } else { other }],
            );
        }
        let mut distinct = RowsBuf::new();
        distinct.extend(&table.rows(DISTINCT_ROWS, form.compressed, form.whole_keys));
        Self { keys: wallet(0, form.labels), distinct, rows: RowsBuf::new() }
    }

    pub fn call(&mut self, gpu: &Gpu, count: usize) -> Outcome<Duration> {
        while self.rows.len() < count {
            self.rows.extend(&self.distinct.as_rows());
        }
        let (hits, took) = timed(|| gpu.find(&[&self.keys], &self.rows.as_rows().slice(0..count)));
        let expected = (0..count).step_by(DISTINCT_ROWS).map(|row| Hit { row, wallet: 0 });
        same(hits?, expected.collect(), "hits")?;
        no_fallback(gpu).map(|()| took)
    }
}

pub struct Signatures {
    signers: Vec<Keypair>,
    digests: Vec<[u8; 32]>,
    ecdsa: Vec<ecdsa::Signature>,
    schnorr: Vec<schnorr::Signature>,
}

pub type SignatureCall = fn(&Signatures, &Gpu, usize) -> Outcome<Duration>;

impl Signatures {
    /// A little more than any of the calls takes for an item and its result.
    pub const ITEM_BYTES: usize = 200;

    pub fn new() -> Self {
        let signers = keypairs(DISTINCT_SIGNERS);
        let digests: Vec<_> = (0..DISTINCT_SIGNERS).map(|i| bytes("digest", i)).collect();
        let pairs = || digests.iter().zip(&signers);
        let ecdsa =
            pairs().map(|(&digest, signer)| ecdsa::sign(digest, &signer.secret_key())).collect();
        let requests: Vec<_> =
            pairs().map(|(digest, signer)| (&digest[..], signer, *digest)).collect();
        let schnorr = batch::sign_schnorr(Backend::best(), &requests);
        Self { signers, digests, ecdsa, schnorr }
    }

    pub fn verify_ecdsa(&self, gpu: &Gpu, count: usize) -> Outcome<Duration> {
        let item = |i: usize| (self.ecdsa[i], self.digests[i].into(), self.signers[i].public_key());
        time(gpu, count, item, |items| gpu.verify_ecdsa(items, HighS::Reject), |_| Ok(()))
    }

    pub fn sign_ecdsa(&self, gpu: &Gpu, count: usize) -> Outcome<Duration> {
        let item = |i: usize| (Message::from(self.digests[i]), &self.signers[i]);
        time(gpu, count, item, |items| gpu.sign_ecdsa(items), |i| self.ecdsa[i])
    }

    pub fn verify_schnorr(&self, gpu: &Gpu, count: usize) -> Outcome<Duration> {
        let key = |i: usize| self.signers[i].x_only_public_key().0;
        let item = |i: usize| (self.schnorr[i], &self.digests[i][..], key(i));
        time(gpu, count, item, |items| gpu.verify_schnorr(items), |_| Ok(()))
    }

    pub fn sign_schnorr(&self, gpu: &Gpu, count: usize) -> Outcome<Duration> {
        let item = |i: usize| (&self.digests[i][..], &self.signers[i], self.digests[i]);
        time(gpu, count, item, |items| gpu.sign_schnorr(items), |i| self.schnorr[i])
    }
}

/// `item` and `expected` take the number of a signer.
fn time<I, T: PartialEq>(
    gpu: &Gpu,
    count: usize,
    item: impl Fn(usize) -> I,
    call: impl FnOnce(&[I]) -> Vec<T>,
    expected: impl Fn(usize) -> T,
) -> Outcome<Duration> {
    let signers = || (0..count).map(|i| i % DISTINCT_SIGNERS);
    let items: Vec<_> = signers().map(item).collect();
    let (results, took) = timed(|| call(&items));
    same(results.into_iter().eq(signers().map(expected)), true, "signatures or verdicts")?;
    no_fallback(gpu).map(|()| took)
}
