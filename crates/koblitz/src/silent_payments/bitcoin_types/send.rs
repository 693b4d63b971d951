//! The outputs that pay addresses.

use alloc::vec::Vec;

use bitcoin::hashes::Hash;
use bitcoin::key::TweakedPublicKey;
use bitcoin::{Amount, OutPoint, ScriptBuf, TxOut};

use crate::silent_payments::{Address, SendError, SenderInput, send_on};
use crate::{SecretKey, bytes};

/// An outpoint as the constructors of [`SenderInput`] take it.
pub fn outpoint_bytes(outpoint: OutPoint) -> [u8; 36] {
    bytes::concat(&[outpoint.txid.as_byte_array(), &outpoint.vout.to_le_bytes()])
}

impl<'a> SenderInput<'a> {
    /// As [`with_key`](Self::with_key), for the output `spent` at `outpoint`.
    pub fn spending(outpoint: OutPoint, spent: &'a TxOut, key: &'a SecretKey) -> Self {
        Self::with_key(outpoint_bytes(outpoint), spent.script_pubkey.as_bytes(), key)
    }
}

/// The output for each recipient, in the order given. The rules of [`send_on`] apply.
///
/// Call this once for a transaction, with all of its silent-payment recipients, change included.
/// If inputs or recipients change, replace every output.
pub fn pay(
    network: bitcoin::Network,
    inputs: &[SenderInput<'_>],
    recipients: &[(Address, Amount)],
) -> Result<Vec<TxOut>, SendError> {
    let addresses: Vec<_> = recipients.iter().map(|&(address, _)| address).collect();
    let keys = send_on(network.into(), inputs, &addresses)?;
    let outputs = keys.into_iter().zip(recipients).map(|(key, &(_, value))| {
        let key = TweakedPublicKey::dangerous_assume_tweaked(key.into());
        TxOut { value, script_pubkey: ScriptBuf::new_p2tr_tweaked(key) }
    });
    Ok(outputs.collect())
}
