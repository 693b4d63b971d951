//! Addresses, and the outputs that pay them.

use koblitz::PublicKey;
use koblitz::silent_payments::{self as sp, Network};
use koblitz_chain::Hash256;
use pyo3::prelude::*;

use crate::error::{raise, small};
use crate::keys::SecretKey;
use crate::points::{bytes32, point};

/// A silent-payment address, from its text, which `str` gives back.
#[pyclass(frozen, eq, hash, module = "koblitz")]
#[derive(PartialEq, Hash)]
pub struct Address(sp::Address);

#[pymethods]
impl Address {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        Ok(Self(text.trim().parse().map_err(raise)?))
    }

    /// `mainnet`, `testnet` for any test network, or `regtest` for the prefix `sprt`.
    #[getter]
    fn network(&self) -> &'static str {
        match self.0.network() {
            Network::Mainnet => "mainnet",
            Network::Regtest => "regtest",
            _ => "testnet",
        }
    }

    /// The public scan key.
    #[getter]
    fn scan_key(&self) -> [u8; 33] {
        self.0.scan_key().serialize()
    }

    /// The public spend key, including any label.
    #[getter]
    fn spend_key(&self) -> [u8; 33] {
        self.0.spend_key().serialize()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("koblitz.Address('{}')", self.0)
    }
}

/// An input of the transaction that is being built: a txid as it is displayed, an output's index,
/// that output's script, and its key. For taproot, that is the tweaked key.
#[pyclass(frozen, module = "koblitz")]
pub struct SenderInput {
    outpoint: [u8; 36],
    script: Vec<u8>,
    claim: Claim,
}

/// One variant for each constructor of [`sp::SenderInput`].
enum Claim {
    Key(Py<SecretKey>),
    Ineligible,
    Uncompressed(PublicKey),
    Unspendable([u8; 32]),
}

impl SenderInput {
    fn claiming(txid: &str, vout: i64, script: &[u8], claim: Claim) -> PyResult<Self> {
        let txid: Hash256 = txid.parse().map_err(|_| raise("a txid must be 64 hex digits"))?;
        let mut outpoint = [0; 36];
        outpoint[..32].copy_from_slice(&txid.to_wire());
        outpoint[32..].copy_from_slice(&small(vout, "vout")?.to_le_bytes());
        Ok(Self { outpoint, script: script.into(), claim })
    }
}

#[pymethods]
impl SenderInput {
    #[new]
    fn new(txid: &str, vout: i64, script: &[u8], key: Py<SecretKey>) -> PyResult<Self> {
        Self::claiming(txid, vout, script, Claim::Key(key))
    }

    /// An input that is not P2TR, P2WPKH, P2SH-P2WPKH or P2PKH.
    ///
    /// P2SH cannot be checked: giving P2SH-P2WPKH here makes outputs that nobody can find.
    #[staticmethod]
    fn ineligible(txid: &str, vout: i64, script: &[u8]) -> PyResult<Self> {
        Self::claiming(txid, vout, script, Claim::Ineligible)
    }

    /// An input that shows the 65-byte form of `public_key`. Recipients skip it.
    #[staticmethod]
    fn uncompressed(txid: &str, vout: i64, script: &[u8], public_key: &[u8]) -> PyResult<Self> {
        Self::claiming(txid, vout, script, Claim::Uncompressed(point(public_key)?))
    }

    /// A taproot input whose internal key is exactly BIP-341's point H. Recipients skip it.
    #[staticmethod]
    fn unspendable_taproot(
        txid: &str,
        vout: i64,
        script: &[u8],
        merkle_root: &[u8],
    ) -> PyResult<Self> {
        let root = *bytes32(merkle_root, "a merkle root")?;
        Self::claiming(txid, vout, script, Claim::Unspendable(root))
    }
}

/// The output script for each address, in the order given. List an address once for each output.
///
/// `inputs` must be every input of the final transaction, and every script must be used. Call this
/// once for a transaction, with all of its silent-payment recipients, change included.
#[pyfunction]
#[pyo3(signature = (inputs, addresses, *, network = "mainnet"))]
pub fn send(
    py: Python,
    inputs: Vec<Py<SenderInput>>,
    addresses: Vec<Bound<PyAny>>,
    network: &str,
) -> PyResult<Vec<Vec<u8>>> {
    let network = match network.parse().map_err(raise)? {
        koblitz_chain::Network::Mainnet => Network::Mainnet,
        _ => Network::Testnet,
    };
    let recipient = |(index, address): (usize, &Bound<PyAny>)| match address.cast::<Address>() {
        Ok(address) => Ok(address.get().0),
        Err(_) => (address.extract::<&str>()?.trim().parse())
            .map_err(|error| raise(format!("recipient {index}: {error}"))),
    };
    let recipients = addresses.iter().enumerate().map(recipient).collect::<PyResult<Vec<_>>>()?;
    let inputs = inputs.iter().map(|input| {
        let SenderInput { outpoint, script, claim } = input.get();
        match claim {
            Claim::Key(key) => sp::SenderInput::with_key(*outpoint, script, key.get().secret()),
            Claim::Ineligible => sp::SenderInput::ineligible(*outpoint, script),
            Claim::Uncompressed(key) => sp::SenderInput::uncompressed(*outpoint, script, key),
            Claim::Unspendable(root) => {
                sp::SenderInput::unspendable_taproot(*outpoint, script, *root)
            }
        }
    });
    let inputs: Vec<_> = inputs.collect();
    let keys = py.detach(|| sp::send_on(network, &inputs, &recipients)).map_err(raise)?;
    Ok(keys.iter().map(|key| [&[0x51, 0x20], &key.to_byte_array()[..]].concat()).collect())
}
