//! Extended keys.

use koblitz::bip32::{self, NetworkKind};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::fmt::Write;
use zeroize::Zeroizing;

use crate::error::raise;
use crate::keys::SecretKey;

/// An extended private key, from its `xprv` or `tprv` text. It is wiped when it is freed.
#[pyclass(frozen, module = "koblitz")]
pub struct Xpriv(Box<bip32::Xpriv>);

#[pymethods]
impl Xpriv {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        Ok(Self(Box::new(text.trim_ascii().parse().map_err(raise)?)))
    }

    /// The master key for a seed of 16 to 64 bytes.
    #[staticmethod]
    #[pyo3(signature = (seed, *, network = "mainnet"))]
    fn from_seed(seed: &[u8], network: &str) -> PyResult<Self> {
        let kind = match network.parse().map_err(raise)? {
            koblitz_chain::Network::Mainnet => NetworkKind::Main,
            _ => NetworkKind::Test,
        };
        Ok(Self(Box::new(bip32::Xpriv::new_master(kind, seed).map_err(raise)?)))
    }

    /// The descendant at a path such as `m/352h/0h/0h/1h/0`, where `m` is this key.
    fn derive(&self, path: &str) -> PyResult<Self> {
        Ok(Self(Box::new(self.0.derive_path(path).map_err(raise)?)))
    }

    /// Its secret key.
    fn secret_key(&self) -> SecretKey {
        SecretKey::from(self.0.secret_key())
    }

    /// The extended public key at the same place in the tree.
    fn xpub(&self) -> Xpub {
        Xpub(self.0.to_xpub())
    }

    /// The `xprv` or `tprv` text. Python cannot wipe this copy.
    fn to_secret_text<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyString>> {
        // Sized in advance, since growing would leave a copy behind.
        let mut text = Zeroizing::new(String::with_capacity(128));
        write!(text, "{}", self.0.display_secret()).map_err(raise)?;
        Ok(PyString::new(py, &text))
    }

    fn __repr__(&self) -> &'static str {
        "<koblitz.Xpriv>"
    }
}

/// An extended public key, from its `xpub` or `tpub` text, which `str` gives back.
#[pyclass(frozen, eq, module = "koblitz")]
#[derive(PartialEq)]
pub struct Xpub(bip32::Xpub);

#[pymethods]
impl Xpub {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        Ok(Self(text.trim_ascii().parse().map_err(raise)?))
    }

    /// The descendant at a path without hardened steps, such as `0/7`.
    fn derive(&self, path: &str) -> PyResult<Self> {
        Ok(Self(self.0.derive_path(path).map_err(raise)?))
    }

    /// Its public key, in 33 bytes.
    fn public_key(&self) -> [u8; 33] {
        self.0.public_key().serialize()
    }

    /// The four bytes that key origins show.
    fn fingerprint(&self) -> [u8; 4] {
        self.0.fingerprint()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("koblitz.Xpub('{}')", self.0)
    }
}
