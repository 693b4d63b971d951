//! The single-key signatures of a real block, in the bytes that a script interpreter has.

use anyhow::{Context, Result};
use bitcoin::consensus::{Decodable, deserialize};
use bitcoin::hashes::Hash;
use bitcoin::script::Instruction;
use bitcoin::sighash::{Prevouts, SighashCache};
use bitcoin::{EcdsaSighashType, Script, TapSighashType, Transaction, TxOut, VarInt};

use super::block::Block;

/// A signature without its sighash byte, the hash that it signs, and its key.
#[derive(Clone)]
pub struct Check {
    pub signature: Vec<u8>,
    pub hash: [u8; 32],
    pub key: Vec<u8>,
}

/// The checks of P2PKH, P2WPKH and P2SH-P2WPKH inputs, and of taproot key-path spends.
#[derive(Clone, Default)]
pub struct Checks {
    pub ecdsa: Vec<Check>,
    pub schnorr: Vec<Check>,
}

impl Checks {
    pub fn of(block: &Block) -> Result<Self> {
        let transactions = deserialize::<bitcoin::Block>(&block.bytes)?.txdata;
        let mut spent = &block.spent[..];
        let mut checks = Self::default();
        VarInt::consensus_decode(&mut spent)?;
        for transaction in &transactions {
            let coins: Vec<TxOut> = Decodable::consensus_decode(&mut spent)?;
            let mut hashes = SighashCache::new(transaction);
            for index in 0..coins.len() {
                checks.add_input(&mut hashes, &coins, index)?;
            }
        }
        Ok(checks)
    }

    pub fn len(&self) -> usize {
        self.ecdsa.len() + self.schnorr.len()
    }

    fn add_input(
        &mut self,
        hashes: &mut SighashCache<&Transaction>,
        coins: &[TxOut],
        index: usize,
    ) -> Result<()> {
        let input = hashes.transaction().input[index].clone();
        let TxOut { value, script_pubkey: script } = &coins[index];
        let witness: Vec<_> = input.witness.iter().collect();
        let pushes: Vec<_> = (input.script_sig.instructions().flatten())
            .filter_map(|step| match step {
                Instruction::PushBytes(bytes) => Some(bytes.as_bytes()),
                Instruction::Op(_) => None,
            })
            .collect();

        if let [signature] = witness[..]
            && script.is_p2tr()
        {
            let kind = TapSighashType::from_consensus_u8(*signature.get(64).unwrap_or(&0))?;
            let hash =
                hashes.taproot_key_spend_signature_hash(index, &Prevouts::All(coins), kind)?;
            self.schnorr.push(Check {
                signature: signature[..64].to_vec(),
                hash: hash.to_byte_array(),
                key: script.as_bytes()[2..].to_vec(),
            });
            return Ok(());
        }

        let program = match pushes[..] {
            [nested] if script.is_p2sh() => Script::from_bytes(nested),
            _ => script,
        };
        let (signature, key) = match (&witness[..], &pushes[..]) {
            (&[signature, key], _) if program.is_p2wpkh() => (signature, key),
            (_, &[signature, key]) if script.is_p2pkh() => (signature, key),
            _ => return Ok(()),
        };
        let (&kind, der) = signature.split_last().context("a signature is empty")?;
        let hash = if script.is_p2pkh() {
            hashes.legacy_signature_hash(index, script, kind.into())?.to_byte_array()
        } else {
            let kind = EcdsaSighashType::from_consensus(kind.into());
            hashes.p2wpkh_signature_hash(index, program, *value, kind)?.to_byte_array()
        };
        self.ecdsa.push(Check { signature: der.to_vec(), hash, key: key.to_vec() });
        Ok(())
    }
}
