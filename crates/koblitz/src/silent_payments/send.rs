//! Sending: the output keys that pay a list of addresses.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::fmt;

use zeroize::Zeroizing;

use super::scan::output_tweak;
use super::tweak::{NUMS_KEY, input_hash};
use super::{Address, Eligibility, Input, K_MAX, Network, taproot_key};
use crate::hash::hash160;
use crate::{Keypair, PublicKey, Scalar, SecretKey, XOnlyPublicKey};

/// An input of the transaction that is being built.
#[derive(Clone, Copy, Debug)]
pub struct SenderInput<'a> {
    outpoint: [u8; 36],
    spent_script: &'a [u8],
    claim: Claim<'a>,
}

/// What the sender says of an input. It is checked against the spent script.
#[derive(Clone, Copy, Debug)]
enum Claim<'a> {
    Key(&'a SecretKey),
    OtherScript,
    UncompressedKey(&'a PublicKey),
    Unspendable { merkle_root: [u8; 32] },
}

impl<'a> SenderInput<'a> {
    /// An input whose key the recipient will see: P2TR, or P2WPKH, P2SH-P2WPKH or P2PKH with a
    /// compressed key. The outpoint is in wire order.
    ///
    /// For P2TR, `key` is the secret of the output key, so it includes the Taproot tweak. That holds
    /// for script-path spends too. Either parity will do.
    pub fn with_key(outpoint: [u8; 36], spent_script: &'a [u8], key: &'a SecretKey) -> Self {
        Self { outpoint, spent_script, claim: Claim::Key(key) }
    }

    /// An input of any other type, such as P2WSH or P2SH multisig.
    ///
    /// [`send`] refuses P2TR, P2WPKH and P2PKH here. It cannot see inside P2SH: passing P2SH-P2WPKH
    /// makes outputs that the recipient cannot find.
    pub fn ineligible(outpoint: [u8; 36], spent_script: &'a [u8]) -> Self {
        Self { outpoint, spent_script, claim: Claim::OtherScript }
    }

    /// A P2PKH, P2WPKH or P2SH-P2WPKH input with a 65-byte form of `key`. Recipients skip it.
    pub fn uncompressed(outpoint: [u8; 36], spent_script: &'a [u8], key: &'a PublicKey) -> Self {
        Self { outpoint, spent_script, claim: Claim::UncompressedKey(key) }
    }

    /// A P2TR input whose internal key is exactly BIP-341's point H. Recipients skip it.
    ///
    /// They do count an internal key H + r·G, whose secret nobody knows. Such a coin cannot be spent
    /// in a silent payment.
    pub fn unspendable_taproot(
        outpoint: [u8; 36],
        spent_script: &'a [u8],
        merkle_root: [u8; 32],
    ) -> Self {
        Self { outpoint, spent_script, claim: Claim::Unspendable { merkle_root } }
    }

    /// The key as the recipient will count it, if at all.
    fn counted(&self, input: usize) -> Result<Option<(SecretKey, PublicKey)>, SendError> {
        let output_key = taproot_key(self.spent_script);
        let is_output_key = |key: XOnlyPublicKey| output_key == Some(&key.to_byte_array());
        let (fits, counted) = match self.claim {
            Claim::Key(key) => {
                let pair = Keypair::from_secret_key(key);
                let even = pair.x_only_public_key().0;
                if is_output_key(even) {
                    (true, Some((pair.even_secret(), PublicKey(even.0))))
                } else {
                    (self.pays_to(&pair.public.serialize()), Some((pair.secret, pair.public)))
                }
            }
            Claim::UncompressedKey(key) => {
                let plain = key.serialize_uncompressed();
                let hybrid = [&[6 | plain[64] & 1], &plain[1..]].concat();
                (self.pays_to(&plain) || self.pays_to(&hybrid), None)
            }
            Claim::Unspendable { merkle_root } => {
                let internal = XOnlyPublicKey::from_byte_array(NUMS_KEY.to_bytes());
                let tweaked = internal.and_then(|key| key.tap_tweak(Some(&merkle_root)));
                (tweaked.is_ok_and(|(key, _)| is_output_key(key)), None)
            }
            Claim::OtherScript if output_key.is_some() || self.key_hash().is_some() => {
                return Err(SendError::KeyRequired { input });
            }
            Claim::OtherScript => (true, None),
        };
        fits.then_some(counted).ok_or(SendError::WrongKey { input })
    }

    /// The hash in a P2WPKH or P2PKH script.
    fn key_hash(&self) -> Option<&[u8; 20]> {
        match self.spent_script {
            [0x00, 20, hash @ ..] | [0x76, 0xa9, 20, hash @ .., 0x88, 0xac] => hash.try_into().ok(),
            _ => None,
        }
    }

    /// Whether the script is P2WPKH, P2PKH or P2SH-P2WPKH for this serialised key.
    fn pays_to(&self, key: &[u8]) -> bool {
        let key_hash = hash160(key);
        match self.spent_script {
            [0xa9, 20, hash @ .., 0x87] => *hash == hash160(&[&[0, 20], &key_hash[..]].concat()),
            _ => self.key_hash() == Some(&key_hash),
        }
    }
}

/// The taproot output key for each recipient, in the order given. List an address once per output.
///
/// `inputs` must be every input of the final transaction, and every key returned must be used:
/// adding or removing either makes payments impossible to find. So do not sign with
/// `SIGHASH_ANYONECANPAY`. Among recipients with one scan key, k counts up in the order given.
///
/// Call this once for a transaction, with all of its silent-payment recipients, change included.
/// If inputs or recipients change, replace every output.
pub fn send(
    inputs: &[SenderInput<'_>],
    recipients: &[Address],
) -> Result<Vec<XOnlyPublicKey>, SendError> {
    let _steady = crate::ct::SteadyTiming::enter();
    let on_mainnet = |address: &Address| address.network() == Network::Mainnet;
    if recipients.iter().any(on_mainnet) && !recipients.iter().all(on_mainnet) {
        return Err(SendError::MixedNetworks);
    }
    let mut order: Vec<_> = recipients.iter().enumerate().collect();
    order.sort_by_cached_key(|(_, address)| address.scan_key().serialize());
    let groups = order.chunk_by(|(_, a), (_, b)| a.scan_key() == b.scan_key());
    if let Some(&(recipient, _)) = groups.clone().find_map(|group| group.get(K_MAX as usize)) {
        return Err(SendError::TooManyOutputs { recipient });
    }

    let secret = transaction_secret(inputs)?;
    let mut outputs = Vec::with_capacity(recipients.len());
    for group in groups {
        let shared = Zeroizing::new(group[0].1.scan_key().mul_secret(&secret));
        let shared = Zeroizing::new(shared.to_compressed());
        for (k, &(index, address)) in (0..).zip(group) {
            let key =
                output_tweak(&shared, k).and_then(|t| address.spend_key().add_exp_tweak(&t).ok());
            outputs.push((index, key.ok_or(SendError::InvalidHash)?.into()));
        }
    }
    outputs.sort_unstable_by_key(|&(index, _)| index);
    Ok(outputs.into_iter().map(|(_, key)| key).collect())
}

/// As [`send`], and it refuses three more slips that would lose coins: an address that is not for
/// `network`, an outpoint listed twice, and an ineligible input whose script is of no standard type.
/// All test networks count as one.
pub fn send_on(
    network: Network,
    inputs: &[SenderInput<'_>],
    recipients: &[Address],
) -> Result<Vec<XOnlyPublicKey>, SendError> {
    let is_mainnet = |network| network == Network::Mainnet;
    let is_foreign = |address: &Address| is_mainnet(address.network()) != is_mainnet(network);
    if let Some(recipient) = recipients.iter().position(is_foreign) {
        return Err(SendError::WrongNetwork { recipient });
    }
    let mut seen = BTreeSet::new();
    for (input, given) in inputs.iter().enumerate() {
        if !seen.insert(given.outpoint) {
            return Err(SendError::RepeatedInput { input });
        }
        if matches!(given.claim, Claim::OtherScript) && !is_standard(given.spent_script) {
            return Err(SendError::UnknownScript { input });
        }
    }
    send(inputs, recipients)
}

/// Whether it is a witness program, P2SH, P2PKH, P2PK or bare multisig.
fn is_standard(script: &[u8]) -> bool {
    match script {
        [0xa9, 20, hash @ .., 0x87] | [0x76, 0xa9, 20, hash @ .., 0x88, 0xac] => hash.len() == 20,
        [len @ (33 | 65), key @ .., 0xac] => key.len() == usize::from(*len),
        [0x51..=0x60, 33 | 65, .., 0x51..=0x60, 0xae] => true,
        [0 | 0x51..=0x60, len @ 2..=40, program @ ..] => program.len() == usize::from(*len),
        _ => false,
    }
}

/// The sum of the eligible secret keys, times the input hash.
fn transaction_secret(inputs: &[SenderInput<'_>]) -> Result<SecretKey, SendError> {
    // A partial sum may be zero, so this is not yet a key.
    let mut sum = Zeroizing::new(Scalar::ZERO);
    let mut points = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let unsigned = Input::new(input.outpoint, input.spent_script, &[], &[]);
        if matches!(unsigned.eligibility(), Eligibility::FutureSegwit) {
            return Err(SendError::FutureSegwit { input: index });
        }
        if let Some((secret, public)) = input.counted(index)? {
            *sum = *sum + secret.0;
            points.push(public.0);
        }
    }
    let smallest = inputs.iter().map(|input| input.outpoint).min();
    let smallest = smallest.filter(|_| !points.is_empty()).ok_or(SendError::NoEligibleInput)?;
    let point = PublicKey::sum(points).ok_or(SendError::KeysCancel)?;
    let hash = input_hash(&smallest, &point).ok_or(SendError::InvalidHash)?;
    Ok(SecretKey(*sum * hash))
}

/// Why a transaction cannot make these silent payments. Indexes count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SendError {
    /// No input has a key that the recipient would see.
    NoEligibleInput,
    /// An input spends segwit version 2 or later, so recipients would skip the transaction.
    FutureSegwit {
        /// The input's index.
        input: usize,
    },
    /// A key or merkle root does not belong to its input's script, or the script is of no eligible type.
    WrongKey {
        /// The input's index.
        input: usize,
    },
    /// An input that was given as ineligible is P2TR, P2WPKH or P2PKH.
    KeyRequired {
        /// The input's index.
        input: usize,
    },
    /// The input keys sum to zero.
    KeysCancel,
    /// More than [`K_MAX`] outputs go to one scan key.
    TooManyOutputs {
        /// The first recipient beyond the limit.
        recipient: usize,
    },
    /// Some addresses are for mainnet and some for a test network.
    MixedNetworks,
    /// A hash is not a usable scalar. The chance of this is about 2^-128.
    InvalidHash,
    /// An address is for another network than the transaction.
    WrongNetwork {
        /// The recipient's index.
        recipient: usize,
    },
    /// An input has the outpoint of an earlier one.
    RepeatedInput {
        /// The later input's index.
        input: usize,
    },
    /// The script of an input that was given as ineligible is of no standard type.
    UnknownScript {
        /// The input's index.
        input: usize,
    },
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoEligibleInput => f.write_str("no input is eligible for silent payments"),
            Self::FutureSegwit { input } => {
                write!(f, "input {input} spends segwit version 2 or later, so nobody would scan it")
            }
            Self::WrongKey { input } => write!(
                f,
                "the key or merkle root of input {input} does not match its script \
                 (a taproot key must be the tweaked one)"
            ),
            Self::KeyRequired { input } => {
                write!(
                    f,
                    "input {input} is P2TR, P2WPKH or P2PKH, so it needs its key, or the reason why recipients skip it"
                )
            }
            Self::KeysCancel => f.write_str("the input keys sum to zero"),
            Self::TooManyOutputs { recipient } => {
                write!(f, "recipient {recipient} exceeds the {K_MAX} outputs allowed per scan key")
            }
            Self::MixedNetworks => f.write_str("the addresses mix mainnet with a test network"),
            Self::InvalidHash => f.write_str("a hash is out of range; choose other inputs"),
            Self::WrongNetwork { recipient } => {
                write!(f, "recipient {recipient} is for another network than the transaction")
            }
            Self::RepeatedInput { input } => write!(f, "input {input} repeats an earlier outpoint"),
            Self::UnknownScript { input } => write!(
                f,
                "the script of input {input} is of no standard type: \
                 give the spent output's own bytes, with no length before them"
            ),
        }
    }
}

impl core::error::Error for SendError {}
