//! A transaction that spends taproot outputs by their keys, into one output.

use koblitz_chain::Hash256;
use koblitz_chain::internals::compact_size;
use sha2::{Digest, Sha256};

use super::destination::taproot_script;
use crate::Coin;

pub(super) const VERSION: u32 = 2;
/// The highest that signals replaceability (BIP-125). It also lets the lock time count.
pub(super) const SEQUENCE: u32 = 0xffff_fffd;
/// An outpoint, an empty script and a sequence, then a witness of one 64-byte signature.
pub(super) const INPUT_WEIGHT: u64 = 4 * (36 + 1 + 4) + (1 + 1 + 64);

pub(super) struct Transaction<'a> {
    pub inputs: &'a [Coin],
    pub amount: u64,
    pub script: &'a [u8],
    pub lock_time: u32,
}

/// The weight once it is signed.
pub(super) fn weight(inputs: usize, script_len: usize) -> u64 {
    let output = 8 + 1 + script_len;
    let base = 4 + compact_size(inputs).len() + 1 + output + 4;
    // Segwit's marker and flag weigh one each.
    4 * base as u64 + 2 + INPUT_WEIGHT * inputs as u64
}

pub(super) fn with_length(bytes: &[u8]) -> Vec<u8> {
    [&compact_size(bytes.len()), bytes].concat()
}

pub(super) fn output(amount: u64, script: &[u8]) -> Vec<u8> {
    [&amount.to_le_bytes()[..], &with_length(script)].concat()
}

impl Transaction<'_> {
    /// What each input signs under BIP-341's `SIGHASH_DEFAULT`: all inputs and the output.
    pub fn sighashes(&self) -> Vec<[u8; 32]> {
        let of_inputs = |part: fn(&Coin) -> Vec<u8>| {
            Sha256::digest(self.inputs.iter().flat_map(part).collect::<Vec<_>>())
        };
        let tag = Sha256::digest("TapSighash");
        let shared = Sha256::new()
            .chain_update(tag)
            .chain_update(tag)
            .chain_update([0, 0]) // The epoch and the hash type.
            .chain_update(VERSION.to_le_bytes())
            .chain_update(self.lock_time.to_le_bytes())
            .chain_update(of_inputs(|coin| coin.outpoint.to_wire().into()))
            .chain_update(of_inputs(|coin| coin.value.to_le_bytes().into()))
            .chain_update(of_inputs(|coin| with_length(&taproot_script(&coin.key))))
            .chain_update(of_inputs(|_| SEQUENCE.to_le_bytes().into()))
            .chain_update(Sha256::digest(output(self.amount, self.script)))
            .chain_update([0]); // The key path, without an annex.
        let of_input =
            |index: u32| shared.clone().chain_update(index.to_le_bytes()).finalize().into();
        (0..self.inputs.len() as u32).map(of_input).collect()
    }

    pub fn txid(&self) -> Hash256 {
        Hash256::from_wire(Sha256::digest(Sha256::digest(self.serialize(&[]))).into())
    }

    /// With a signature for each input, or with no witnesses at all.
    pub fn serialize(&self, signatures: &[[u8; 64]]) -> Vec<u8> {
        let mut bytes = VERSION.to_le_bytes().to_vec();
        if !signatures.is_empty() {
            bytes.extend([0, 1]);
        }
        bytes.extend(compact_size(self.inputs.len()));
        for coin in self.inputs {
            bytes.extend(coin.outpoint.to_wire());
            bytes.extend(with_length(&[]));
            bytes.extend(SEQUENCE.to_le_bytes());
        }
        bytes.extend(compact_size(1));
        bytes.extend(output(self.amount, self.script));
        for signature in signatures {
            bytes.extend(compact_size(1));
            bytes.extend(with_length(signature));
        }
        bytes.extend(self.lock_time.to_le_bytes());
        bytes
    }
}
