//! A sweep whose coins and fee are settled: as a PSBT, or signed.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use koblitz::silent_payments::{Network, SenderInput, send_on};
use koblitz::{PublicKey, Scalar, SecretKey, XOnlyPublicKey, schnorr};
use koblitz_chain::internals::compact_size;
use koblitz_chain::{Error, ErrorKind, Hash256, Result};

use super::destination::{Payee, taproot_script};
use super::transaction::{SEQUENCE, Transaction, VERSION, output, with_length};
use crate::Coin;

/// The types of PSBT fields, from BIP-174, BIP-370, BIP-375 and BIP-376.
mod field {
    pub const TX_VERSION: u8 = 0x02;
    pub const FALLBACK_LOCKTIME: u8 = 0x03;
    pub const INPUT_COUNT: u8 = 0x04;
    pub const OUTPUT_COUNT: u8 = 0x05;
    pub const PSBT_VERSION: u8 = 0xfb;

    pub const WITNESS_UTXO: u8 = 0x01;
    pub const PREVIOUS_TXID: u8 = 0x0e;
    pub const OUTPUT_INDEX: u8 = 0x0f;
    pub const SEQUENCE: u8 = 0x10;
    pub const SP_SPEND_BIP32_DERIVATION: u8 = 0x1f;
    pub const SP_TWEAK: u8 = 0x20;

    pub const AMOUNT: u8 = 0x03;
    pub const SCRIPT: u8 = 0x04;
    pub const SP_V0_INFO: u8 = 0x09;
}

/// Why a sweep does not spend a coin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LeftOut {
    /// It is a coinbase output with fewer than 100 confirmations.
    Immature,
    /// The source could not tell whether it is spent.
    Uncertain,
    /// Its input would cost at least its value.
    Uneconomic,
    /// The node has a transaction that spends it.
    SpentInMempool,
    /// The sweep has as many coins as it may.
    OverLimit,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Immature => "immature",
            Self::Uncertain => "perhaps spent",
            Self::Uneconomic => "costs more than it holds",
            Self::SpentInMempool => "spent in the mempool",
            Self::OverLimit => "left for the next part",
        })
    }
}

/// A transaction that has passed a [`Sweep`](super::Sweep)'s checks, and has yet to be signed.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) inputs: Vec<Coin>,
    pub(super) left_out: Vec<(Coin, LeftOut)>,
    pub(super) payee: Payee,
    /// That of the coins, where the source or the wallet names it.
    pub(super) network: Option<Network>,
    pub(super) amount: u64,
    pub(super) fee: u64,
    pub(super) vsize: u64,
    pub(super) lock_time: u32,
    pub(super) spend_key: PublicKey,
    /// The value of BIP-376's derivation field.
    pub(super) derivation: Vec<u8>,
    pub(super) notes: Vec<String>,
}

/// A transaction that is ready to be broadcast.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Signed {
    /// Its id.
    pub txid: Hash256,
    /// It, serialized.
    pub bytes: Vec<u8>,
}

impl Draft {
    /// The coins that it spends.
    pub fn inputs(&self) -> &[Coin] {
        &self.inputs
    }

    /// The coins that were asked for, and that it does not spend.
    pub fn left_out(&self) -> &[(Coin, LeftOut)] {
        &self.left_out
    }

    /// The satoshis that arrive.
    pub fn amount(&self) -> u64 {
        self.amount
    }

    /// The fee in satoshis.
    pub fn fee(&self) -> u64 {
        self.fee
    }

    /// The virtual size once it is signed.
    pub fn vsize(&self) -> u64 {
        self.vsize
    }

    /// What the user should know.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// An unsigned PSBT of version 2, in Base64. A silent payment's output has no script yet.
    pub fn psbt(&self) -> String {
        let mut psbt = Psbt(b"psbt\xff".to_vec());
        psbt.put(&[field::TX_VERSION], &VERSION.to_le_bytes());
        psbt.put(&[field::FALLBACK_LOCKTIME], &self.lock_time.to_le_bytes());
        psbt.put(&[field::INPUT_COUNT], &compact_size(self.inputs.len()));
        psbt.put(&[field::OUTPUT_COUNT], &compact_size(1));
        psbt.put(&[field::PSBT_VERSION], &2u32.to_le_bytes());
        psbt.end_map();

        let derivation_key = [&[field::SP_SPEND_BIP32_DERIVATION], &self.spend_key.serialize()[..]];
        for coin in &self.inputs {
            psbt.put(&[field::WITNESS_UTXO], &output(coin.value, &taproot_script(&coin.key)));
            psbt.put(&[field::PREVIOUS_TXID], &coin.outpoint.txid.to_wire());
            psbt.put(&[field::OUTPUT_INDEX], &coin.outpoint.vout.to_le_bytes());
            psbt.put(&[field::SEQUENCE], &SEQUENCE.to_le_bytes());
            psbt.put(&derivation_key.concat(), &self.derivation);
            psbt.put(&[field::SP_TWEAK], &coin.priv_key_tweak);
            psbt.end_map();
        }

        psbt.put(&[field::AMOUNT], &self.amount.to_le_bytes());
        match &self.payee {
            Payee::Script(script) => psbt.put(&[field::SCRIPT], script),
            Payee::Silent(address) => {
                let keys = [address.scan_key(), address.spend_key()].map(|key| key.serialize());
                psbt.put(&[field::SP_V0_INFO], keys.as_flattened());
            }
        }
        psbt.end_map();
        BASE64_STANDARD.encode(psbt.0)
    }

    /// Signs with the wallet's secret spend key. Each key is checked against its output, and each
    /// signature is verified.
    pub fn sign(&self, spend_key: &SecretKey) -> Result<Signed> {
        let keys = self.inputs.iter().map(|coin| secret_key(coin, spend_key));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let script = &self.script(&keys)?;
        let Self { amount, lock_time, .. } = *self;
        let transaction = Transaction { inputs: &self.inputs, amount, script, lock_time };

        let mut signatures = vec![];
        for ((coin, key), sighash) in self.inputs.iter().zip(&keys).zip(transaction.sighashes()) {
            let mut noise = [0; 32];
            getrandom::fill(&mut noise)
                .map_err(|error| Error::new(ErrorKind::Unavailable, error))?;
            let signature = schnorr::sign_with_aux_rand(&sighash, &key.keypair(), &noise);
            XOnlyPublicKey::from_byte_array(coin.key)
                .and_then(|key| signature.verify(&sighash, &key))
                .map_err(|error| Error::new(ErrorKind::Engine, error).about(coin.outpoint))?;
            signatures.push(signature.to_byte_array());
        }
        Ok(Signed { txid: transaction.txid(), bytes: transaction.serialize(&signatures) })
    }

    /// The output's script, given the secret key of each input.
    fn script(&self, keys: &[SecretKey]) -> Result<Vec<u8>> {
        let address = match &self.payee {
            Payee::Script(script) => return Ok(script.clone()),
            Payee::Silent(address) => *address,
        };
        let scripts: Vec<_> = self.inputs.iter().map(|coin| taproot_script(&coin.key)).collect();
        let inputs = self.inputs.iter().zip(&scripts).zip(keys);
        let inputs: Vec<_> = inputs
            .map(|((coin, script), key)| {
                SenderInput::with_key(coin.outpoint.to_wire(), script, key)
            })
            .collect();
        let network = self.network.unwrap_or(address.network());
        let outputs = send_on(network, &inputs, &[address])
            .map_err(|e| Error::new(ErrorKind::Mismatch, e))?;
        Ok(taproot_script(&outputs[0].to_byte_array()))
    }
}

fn secret_key(coin: &Coin, spend_key: &SecretKey) -> Result<SecretKey> {
    let tweak = Scalar::from_be_bytes(coin.priv_key_tweak).ok();
    let key = tweak.and_then(|tweak| spend_key.add_tweak(&tweak).ok());
    key.filter(|key| key.x_only_public_key().0.to_byte_array() == coin.key).ok_or_else(|| {
        let cause = format!("this spend key does not fit the coin {}", coin.outpoint);
        Error::new(ErrorKind::Mismatch, cause)
    })
}

struct Psbt(Vec<u8>);

impl Psbt {
    fn put(&mut self, key: &[u8], value: &[u8]) {
        self.0.extend(with_length(key));
        self.0.extend(with_length(value));
    }

    fn end_map(&mut self) {
        self.0.push(0);
    }
}
