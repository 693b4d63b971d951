//! A payment on the chain, and the signature that spends it.

use bitcoin::hashes::Hash;
use bitcoin::sighash::{Prevouts, SighashCache};
use bitcoin::{OutPoint, TapSighashType, Transaction, TxOut, Witness};

use super::TransactionError;
use crate::silent_payments::{Payment, taproot_key};
use crate::{SecretKey, schnorr};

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
        let mut outpoints = transaction.input.iter().map(|input| input.previous_output);
        let index = outpoints.position(|outpoint| outpoint == self.outpoint);
        let index = index.ok_or(TransactionError::NotAnInput(self.outpoint))?;
        if spent.get(index) != Some(&self.output) {
            return Err(TransactionError::SpentMismatch);
        }
        let sighash = SighashCache::new(&*transaction)
            .taproot_key_spend_signature_hash(index, &Prevouts::All(spent), TapSighashType::Default)
            .map_err(|_| TransactionError::SpentMismatch)?;

        let key = self.payment.spending_key(spend_key);
        let pair = key.map_err(|_| TransactionError::WrongSpendKey)?.keypair();
        let output_key = taproot_key(self.output.script_pubkey.as_bytes());
        if output_key != Some(&pair.x_only_public_key().0.to_byte_array()) {
            return Err(TransactionError::WrongSpendKey);
        }
        let signature = schnorr::sign_with_aux_rand(sighash.as_byte_array(), &pair, aux_rand);
        transaction.input[index].witness = Witness::from_slice(&[signature.as_byte_array()]);
        Ok(())
    }
}
