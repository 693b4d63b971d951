//! BIP-352's tweak of a transaction, with libsecp256k1 and none of koblitz's code.

use ripemd::Ripemd160;
use sha2::{Digest, Sha256};

use super::block::{Input, Transaction};
use crate::peers::libsecp::{self, PublicKey};

/// The x of BIP-341's point H, for which nobody knows the secret.
const UNSPENDABLE: &str = "50929b74c1a04954b78b4b6035e97a5e078a5a0f28ec96d547bfee9ace803ac0";

fn witness_key(input: &Input) -> Option<PublicKey> {
    input.witness.last().filter(|key| key.len() == 33).and_then(|key| libsecp::parse(key))
}

fn key_of(input: &Input) -> Option<PublicKey> {
    match input.spent_script {
        [0x76, 0xa9, 20, hash @ .., 0x88, 0xac] if hash.len() == 20 => {
            let is_key = |key: &&[u8]| Ripemd160::digest(Sha256::digest(key))[..] == *hash;
            libsecp::parse(input.script_sig.windows(33).rev().find(is_key)?)
        }
        [0xa9, 20, hash @ .., 0x87] if hash.len() == 20 => match input.script_sig {
            [22, 0, 20, hash @ ..] if hash.len() == 20 => witness_key(input),
            _ => None,
        },
        [0, 20, hash @ ..] if hash.len() == 20 => witness_key(input),
        [0x51, 32, x @ ..] => {
            let stack = match &input.witness[..] {
                [stack @ .., [0x50, ..]] if !stack.is_empty() => stack,
                stack => stack,
            };
            let internal = if let [_, .., control] = stack { control.get(1..33) } else { None };
            let is_unspendable = internal.is_some_and(|x| const_hex::encode(x) == UNSPENDABLE);
            if is_unspendable { None } else { libsecp::lift(x.try_into().ok()?) }
        }
        _ => None,
    }
}

fn is_future_segwit(script: &[u8]) -> bool {
    matches!(script, [0x52..=0x60, len @ 2..=40, program @ ..] if program.len() == *len as usize)
}

pub fn tweak(transaction: &Transaction) -> Option<[u8; 33]> {
    let inputs = &transaction.inputs;
    let keys: Vec<_> = inputs.iter().filter_map(key_of).collect();
    let sum = match &keys[..] {
        _ if inputs.iter().any(|input| is_future_segwit(input.spent_script)) => return None,
        [] => return None,
        [key] => *key,
        _ => libsecp::combine(&keys.iter().collect::<Vec<_>>())?,
    };
    let outpoint = inputs.iter().map(|input| input.outpoint).min()?;
    let data = [&outpoint[..], &libsecp::serialize(&sum)].concat();
    let hash = libsecp::tagged_hash(b"BIP0352/Inputs", &data);
    Some(libsecp::serialize(&libsecp::tweak_mul(&sum, &hash)))
}
