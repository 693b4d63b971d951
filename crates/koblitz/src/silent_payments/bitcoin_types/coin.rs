//! A payment on the chain, and the signature that spends it.

use bitcoin::hashes::Hash;
use bitcoin::sighash::{Prevouts, SighashCache};
use bitcoin::{OutPoint, TapSighashType, Transaction, TxOut, Witness};

use super::TransactionError;
use crate::silent_payments::{Payment, taproot_key};
use crate::{Scalar, SecretKey, schnorr};

/// An output that pays a [`Wallet`](crate::silent_payments::Wallet).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coin {
    /// Where it is.
    pub outpoint: OutPoint,
    /// Its value and script.
    pub output: TxOut,
    /// Its label, and the tweak that spends it.
    pub payment: Payment,
}

impl Coin {
    /// Signs the input of `transaction` that spends this coin, with `SIGHASH_DEFAULT`, and sets its
    /// witness.
    ///
    /// `spent` holds the output that each input spends. `aux_rand` is BIP-340's: fresh random bytes
    /// guard against side channels, but any value gives a sound signature.
    pub fn sign(
        &self,
        transaction: &mut Transaction,
        spent: &[TxOut],
        spend_key: &SecretKey,
        aux_rand: &[u8; 32],
    ) -> Result<(), TransactionError> {
        let index = input_of(transaction, self.outpoint)?;
        if spent.get(index) != Some(&self.output) {
            return Err(TransactionError::SpentMismatch);
        }
        let tweak = &self.payment.priv_key_tweak;
        sign_input(transaction, spent, self.outpoint, tweak, spend_key, aux_rand)
    }
}

fn input_of(transaction: &Transaction, outpoint: OutPoint) -> Result<usize, TransactionError> {
    let index = transaction.input.iter().position(|input| input.previous_output == outpoint);
    index.ok_or(TransactionError::NotAnInput(outpoint))
}

/// As [`Coin::sign`], from what a wallet stores of a coin: its outpoint, its output (in `spent`) and
/// its payment's `priv_key_tweak`.
pub fn sign_input(
    transaction: &mut Transaction,
    spent: &[TxOut],
    outpoint: OutPoint,
    priv_key_tweak: &Scalar,
    spend_key: &SecretKey,
    aux_rand: &[u8; 32],
) -> Result<(), TransactionError> {
    let index = input_of(transaction, outpoint)?;
    let sighash = SighashCache::new(&*transaction)
        .taproot_key_spend_signature_hash(index, &Prevouts::All(spent), TapSighashType::Default)
        .map_err(|_| TransactionError::SpentMismatch)?;

    let key = spend_key.add_tweak(priv_key_tweak);
    let pair = key.map_err(|_| TransactionError::WrongSpendKey)?.keypair();
    let output_key = taproot_key(spent[index].script_pubkey.as_bytes());
    if output_key != Some(&pair.x_only_public_key().0.to_byte_array()) {
        return Err(TransactionError::WrongSpendKey);
    }
    let signature = schnorr::sign_with_aux_rand(sighash.as_byte_array(), &pair, aux_rand);
    transaction.input[index].witness = Witness::from_slice(&[signature.as_byte_array()]);
    Ok(())
}
