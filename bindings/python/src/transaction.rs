//! The tweak and the payments of one raw transaction.

use koblitz::silent_payments::{self as sp, Scanner};
use koblitz_chain::internals::SingleTransaction;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{raise, raise_chain};
use crate::keys::SecretKey;

/// An output that pays a wallet.
#[pyclass(frozen, eq, module = "koblitz")]
#[derive(PartialEq)]
pub struct Payment {
    /// Its transaction's id, as it is displayed.
    #[pyo3(get)]
    txid: String,
    /// Its index in the transaction.
    #[pyo3(get)]
    vout: Option<u32>,
    /// Its amount in satoshis.
    #[pyo3(get)]
    value: Option<u64>,
    /// Its x-only key.
    #[pyo3(get)]
    output_key: [u8; 32],
    found: sp::Payment,
}

#[pymethods]
impl Payment {
    /// The label of the address that was paid, or `None`. 0 is change.
    #[getter]
    fn label(&self) -> Option<u32> {
        self.found.label
    }

    /// BIP-352's k.
    #[getter]
    fn k(&self) -> u32 {
        self.found.k
    }

    /// What to add to the secret spend key.
    #[getter]
    fn priv_key_tweak(&self) -> [u8; 32] {
        self.found.priv_key_tweak.to_be_bytes()
    }

    /// The output's secret key. Sign with it as it is: no taproot tweak applies.
    fn spending_key(&self, spend: &SecretKey) -> PyResult<SecretKey> {
        let key = SecretKey::from(&self.found.spending_key(spend.secret()).map_err(raise)?);
        if key.x_only_public_key() != self.output_key {
            return Err(raise("the secret spend key does not belong to this payment"));
        }
        Ok(key)
    }

    fn __repr__(&self) -> String {
        format!("<koblitz.Payment {}:{}>", self.txid, self.vout.unwrap_or_default())
    }
}

fn parse(transaction: &[u8], spent_scripts: &[PyBackedBytes]) -> PyResult<SingleTransaction> {
    if transaction.starts_with(b"psbt\xff") {
        return Err(raise("this is a PSBT: finalize it, and give the transaction"));
    }
    let scripts: Vec<&[u8]> = spent_scripts.iter().map(|script| &**script).collect();
    SingleTransaction::parse(transaction, &scripts).map_err(raise_chain)
}

/// The tweak of a signed transaction, or `None` if it can hold no silent payment.
///
/// `spent_scripts` holds the script that each input spends, in order.
#[pyfunction]
pub fn transaction_tweak(
    py: Python,
    transaction: &[u8],
    spent_scripts: Vec<PyBackedBytes>,
) -> PyResult<Option<[u8; 33]>> {
    Ok(py.detach(|| parse(transaction, &spent_scripts))?.tweak.map(|tweak| tweak.serialize()))
}

pub fn payments(
    wallet: &sp::Wallet,
    transaction: &[u8],
    spent_scripts: &[PyBackedBytes],
) -> PyResult<Vec<Payment>> {
    let SingleTransaction { txid, tweak, outputs, .. } = parse(transaction, spent_scripts)?;
    let Some(tweak) = tweak else { return Ok(vec![]) };
    let keys: Vec<_> = outputs.iter().map(|output| output.key).collect();
    let payments = wallet.payments(&Scanner::default(), &tweak, &keys).into_iter().map(|found| {
        let koblitz_chain::Output { vout, value, key, .. } = outputs[found.output];
        Payment { txid: txid.to_string(), vout, value, output_key: key, found }
    });
    Ok(payments.collect())
}
