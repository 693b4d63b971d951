//! From a transaction's inputs to its tweak, the point `input_hash·A` of BIP-352.

use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use crate::arith::{Affine, Fe, batch};
use crate::hash::{TaggedHash, hash160};
use crate::{Backend, Point, PublicKey, Scalar};

/// BIP-341's H, which has no known secret. An output built on it can only be spent by script.
pub(super) const NUMS_KEY: Fe =
    Fe::from_hex("50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0");
const ANNEX_TAG: u8 = 0x50;

/// The output key, if `script` pays to taproot. It need not be on the curve.
pub fn taproot_key(script: &[u8]) -> Option<&[u8; 32]> {
    script.strip_prefix(&[0x51, 0x20])?.try_into().ok()
}

fn is_p2wpkh(script: &[u8]) -> bool {
    script.len() == 22 && script.starts_with(&[0x00, 0x14])
}

/// One input of a transaction, with the script of the output that it spends.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    outpoint: [u8; 36],
    spent_script: &'a [u8],
    script_sig: &'a [u8],
    witness: &'a [&'a [u8]],
}

/// What an input contributes to its transaction's tweak.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Eligibility {
    /// This key is added to the sum.
    Key(PublicKey),
    /// Only its outpoint counts.
    Skipped(SkipReason),
    /// It spends a witness program of version 2 or later, so the transaction has no tweak.
    FutureSegwit,
}

/// Why an input adds no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// It is not P2TR, P2WPKH, P2SH-P2WPKH or P2PKH.
    ScriptType,
    /// It shows no valid compressed key.
    NoCompressedKey,
    /// It is a taproot script spend whose internal key is exactly BIP-341's point H.
    UnspendableInternalKey,
}

/// Why a transaction has no tweak, and so can hold no silent payment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoTweak {
    /// No input adds a key.
    NoEligibleInput,
    /// An input spends a witness program of version 2 or later.
    FutureSegwit,
    /// The input keys sum to infinity.
    KeysCancel,
    /// The input hash is zero or not below the group order.
    InvalidHash,
}

impl<'a> Input<'a> {
    /// `outpoint` is as in the transaction: the txid in wire order, then the little-endian index.
    pub fn new(
        outpoint: [u8; 36],
        spent_script: &'a [u8],
        script_sig: &'a [u8],
        witness: &'a [&'a [u8]],
    ) -> Self {
        Self { outpoint, spent_script, script_sig, witness }
    }

    /// Classifies the input by the script that it spends.
    pub fn eligibility(&self) -> Eligibility {
        if self.spends_future_segwit() {
            return Eligibility::FutureSegwit;
        }
        let lift = |(x, odd)| Affine::lift_x_vartime(x, odd).ok_or(SkipReason::NoCompressedKey);
        match self.claimed_key().and_then(lift) {
            Ok(key) => Eligibility::Key(PublicKey(key)),
            Err(reason) => Eligibility::Skipped(reason),
        }
    }

    /// Whether it lacks the witness or scriptSig that would show if its key counts. The transaction
    /// is then unsigned or stripped, and its tweak would be wrong.
    pub fn is_unsigned(&self) -> bool {
        let needs_script_sig = matches!(self.spent_script,
            [0xa9, 0x14, hash @ .., 0x87] | [0x76, 0xa9, 0x14, hash @ .., 0x88, 0xac] if hash.len() == 20);
        let needs_witness =
            taproot_key(self.spent_script).is_some() || self.spends_witness_key_hash();
        needs_script_sig && self.script_sig.is_empty() || needs_witness && self.witness.is_empty()
    }

    /// Whether it is P2WPKH, bare or inside P2SH.
    fn spends_witness_key_hash(&self) -> bool {
        match self.spent_script {
            [0xa9, 0x14, hash @ .., 0x87] if hash.len() == 20 => {
                self.script_sig.get(1..).is_some_and(is_p2wpkh)
            }
            script => is_p2wpkh(script),
        }
    }

    fn spends_future_segwit(&self) -> bool {
        matches!(self.spent_script, [0x52..=0x60, len @ 2..=40, program @ ..]
            if program.len() == usize::from(*len))
    }

    /// The x and parity of the input's key, not yet checked against the curve.
    fn claimed_key(&self) -> Result<(Fe, bool), SkipReason> {
        if let Some(key) = taproot_key(self.spent_script) {
            return self.taproot_claim(key);
        }
        let key = match self.spent_script {
            _ if self.spends_witness_key_hash() => self.witness.last().copied(),
            // Anyone can add to a scriptSig, so the key is whatever has the right hash.
            [0x76, 0xa9, 0x14, hash @ .., 0x88, 0xac] if hash.len() == 20 => {
                let is_key = |bytes: &&[u8]| matches!(bytes[0], 2 | 3) && hash160(bytes) == *hash;
                self.script_sig.windows(33).rev().find(is_key)
            }
            _ => return Err(SkipReason::ScriptType),
        };
        key.and_then(PublicKey::split_compressed).ok_or(SkipReason::NoCompressedKey)
    }

    fn taproot_claim(&self, key: &[u8; 32]) -> Result<(Fe, bool), SkipReason> {
        let stack = match self.witness {
            [] => return Err(SkipReason::NoCompressedKey),
            [stack @ .., [ANNEX_TAG, ..]] if !stack.is_empty() => stack,
            stack => stack,
        };
        if let [_, .., control] = stack
            && control.get(1..33) == Some(&NUMS_KEY.to_bytes())
        {
            return Err(SkipReason::UnspendableInternalKey);
        }
        Fe::from_bytes_vartime(key).map(|x| (x, false)).ok_or(SkipReason::NoCompressedKey)
    }
}

/// `None` if the hash is not a valid secret key.
pub(crate) fn input_hash(smallest_outpoint: &[u8; 36], sum: &Affine) -> Option<Scalar> {
    const INPUTS: TaggedHash = TaggedHash::new(b"BIP0352/Inputs");
    let hash = INPUTS.hash(&[smallest_outpoint, &sum.to_compressed()]);
    Scalar::from_be_bytes(hash).ok().filter(|hash| *hash != Scalar::ZERO)
}

/// The tweak of a transaction with these inputs.
///
/// Only transactions with a taproot output need one, and a coinbase has none. For many
/// transactions, [`TweakBatch`] is several times faster.
///
/// # Errors
/// The reason why the transaction can hold no silent payment.
pub fn tweak(inputs: &[Input<'_>]) -> Result<PublicKey, NoTweak> {
    let mut batch = TweakBatch::new();
    batch.push(inputs);
    batch.compute(Backend::portable())[0]
}

/// Computes the tweaks of many transactions on the lanes.
#[derive(Clone, Default)]
pub struct TweakBatch {
    keys: Vec<(Fe, bool)>,
    transactions: Vec<Result<Pending, NoTweak>>,
}

#[derive(Clone)]
struct Pending {
    smallest_outpoint: [u8; 36],
    keys: Range<usize>,
}

impl TweakBatch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a transaction, given all of its inputs.
    pub fn push(&mut self, inputs: &[Input<'_>]) {
        let pending = match inputs.iter().map(|input| input.outpoint).min() {
            None => Err(NoTweak::NoEligibleInput),
            Some(_) if inputs.iter().any(Input::spends_future_segwit) => Err(NoTweak::FutureSegwit),
            Some(smallest_outpoint) => {
                let start = self.keys.len();
                self.keys.extend(inputs.iter().filter_map(|input| input.claimed_key().ok()));
                Ok(Pending { smallest_outpoint, keys: start..self.keys.len() })
            }
        };
        self.transactions.push(pending);
    }

    /// The number of transactions.
    pub fn len(&self) -> usize {
        self.transactions.len()
    }

    /// Whether it holds no transaction.
    pub fn is_empty(&self) -> bool {
        self.transactions.is_empty()
    }

    /// What [`tweak`] gives for each transaction, in the order they were added.
    pub fn compute(self, backend: Backend) -> Vec<Result<PublicKey, NoTweak>> {
        let lifted = batch::lift_x_vartime(backend, &self.keys);
        let keys = |pending: &Pending| lifted[pending.keys.clone()].iter().flatten();
        let sum = |pending: &Result<Pending, NoTweak>| {
            pending
                .iter()
                .flat_map(keys)
                .fold(Point::INFINITY, |sum, key| sum.add_affine_vartime(key))
        };
        let sums: Vec<_> = self.transactions.iter().map(sum).collect();
        let mut space = alloc::vec![Fe::ZERO; 2 * sums.len()];
        let sums = Point::all_to_affine_vartime(&sums, &mut space);

        let factors = |(pending, sum): (Result<Pending, NoTweak>, Option<Affine>)| {
            let pending = pending?;
            keys(&pending).next().ok_or(NoTweak::NoEligibleInput)?;
            let sum = sum.ok_or(NoTweak::KeysCancel)?;
            Ok((sum, input_hash(&pending.smallest_outpoint, &sum).ok_or(NoTweak::InvalidHash)?))
        };
        let mut results: Vec<_> = self.transactions.into_iter().zip(sums).map(factors).collect();
        let (points, hashes): (Vec<_>, Vec<_>) = results.iter().flatten().copied().unzip();
        let products = batch::mul(backend, &points, &hashes);
        for ((point, _), product) in results.iter_mut().flatten().zip(products.iter()) {
            *point = *product;
        }
        results.into_iter().map(|result| result.map(|(point, _)| PublicKey(point))).collect()
    }
}

impl fmt::Debug for TweakBatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TweakBatch").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl fmt::Display for Eligibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "counts with the key {key}"),
            Self::Skipped(reason) => write!(f, "skipped: {reason}"),
            Self::FutureSegwit => f.write_str("spends segwit version 2 or later"),
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ScriptType => "it is not P2TR, P2WPKH, P2SH-P2WPKH or P2PKH",
            Self::NoCompressedKey => "it shows no valid compressed key",
            Self::UnspendableInternalKey => "its taproot internal key is BIP-341's point H",
        })
    }
}

impl fmt::Display for NoTweak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoEligibleInput => "no input is eligible",
            Self::FutureSegwit => "an input spends segwit version 2 or later",
            Self::KeysCancel => "the input keys sum to infinity",
            Self::InvalidHash => "the input hash is not a valid scalar",
        })
    }
}

impl core::error::Error for NoTweak {}
