//! Secret keys: signing, tweaks and ECDH.

use koblitz::ecdh::SharedSecret;
use koblitz::{Keypair, Message, PublicKey, ecdsa, schnorr};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use crate::error::raise;
use crate::points::{root, scalar, serialize};

fn random<'py>(py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(py.import("os")?.call_method1("urandom", (32,))?.cast_into()?)
}

/// A secret key, from 32 big-endian bytes. It is wiped when it is freed, and cannot be pickled.
#[pyclass(frozen, module = "koblitz")]
pub struct SecretKey(Box<(koblitz::SecretKey, Keypair)>);

impl From<&koblitz::SecretKey> for SecretKey {
    fn from(key: &koblitz::SecretKey) -> Self {
        Self(Box::new((key.clone(), key.keypair())))
    }
}

impl SecretKey {
    pub fn secret(&self) -> &koblitz::SecretKey {
        &self.0.0
    }

    pub fn pair(&self) -> &Keypair {
        &self.0.1
    }
}

#[pymethods]
impl SecretKey {
    #[new]
    fn new(py: Python, secret: &[u8]) -> PyResult<Self> {
        let key = koblitz::SecretKey::from_slice(secret).map_err(raise)?;
        Ok(py.detach(|| Self::from(&key)))
    }

    /// Draws a key from the operating system's generator.
    #[staticmethod]
    fn generate(py: Python) -> PyResult<Self> {
        Self::new(py, random(py)?.as_bytes())
    }

    /// The secret itself. Python cannot wipe this copy.
    fn to_secret_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &*Zeroizing::new(self.secret().to_secret_bytes()))
    }

    /// The public key, in 33 bytes or 65.
    #[pyo3(signature = (*, compressed = true))]
    fn public_key(&self, compressed: bool) -> Vec<u8> {
        serialize(&self.pair().public_key(), compressed)
    }

    /// The 32-byte public key for Schnorr signatures.
    pub fn x_only_public_key(&self) -> [u8; 32] {
        self.pair().x_only_public_key().0.to_byte_array()
    }

    /// This key plus `tweak`. A spend key plus a payment's `priv_key_tweak` is the output's key.
    fn add_tweak(&self, py: Python, tweak: &[u8]) -> PyResult<Self> {
        let sum = self.secret().add_tweak(&*scalar(tweak)?).map_err(raise)?;
        Ok(py.detach(|| Self::from(&sum)))
    }

    /// This key times `tweak`.
    fn mul_tweak(&self, py: Python, tweak: &[u8]) -> PyResult<Self> {
        let product = self.secret().mul_tweak(&*scalar(tweak)?).map_err(raise)?;
        Ok(py.detach(|| Self::from(&product)))
    }

    /// The group order minus this key.
    fn negate(&self, py: Python) -> Self {
        py.detach(|| Self::from(&self.secret().negate()))
    }

    /// The key of the taproot output that has this internal key, as BIP-341 says.
    #[pyo3(signature = (merkle_root = None))]
    fn taproot_tweak(&self, py: Python, merkle_root: Option<&[u8]>) -> PyResult<Self> {
        let root = root(merkle_root)?;
        let pair = py.detach(|| self.pair().tap_tweak(root)).map_err(raise)?;
        Ok(Self(Box::new((pair.secret_key(), pair))))
    }

    /// Signs a 32-byte digest with the RFC 6979 nonce. The result is r and a low s, in 64 bytes.
    ///
    /// With `low_r`, it grinds as Bitcoin Core does, which saves a byte in DER.
    #[pyo3(signature = (digest, *, low_r = false))]
    fn sign_ecdsa(&self, py: Python, digest: &[u8], low_r: bool) -> PyResult<[u8; 64]> {
        let digest = Message::from_digest_slice(digest).map_err(raise)?;
        let sign = if low_r { ecdsa::sign_low_r } else { ecdsa::sign };
        Ok(py.detach(|| sign(digest, self.secret()).serialize_compact()))
    }

    /// As `sign_ecdsa`, with the recovery id as a 65th byte.
    fn sign_ecdsa_recoverable(&self, py: Python, digest: &[u8]) -> PyResult<Vec<u8>> {
        let digest = Message::from_digest_slice(digest).map_err(raise)?;
        let signature = py.detach(|| ecdsa::sign_recoverable(digest, self.secret()));
        let (id, compact) = signature.serialize_compact();
        Ok([&compact[..], &[id.to_u8()]].concat())
    }

    /// Signs as BIP-340 says. `aux_rand` is fresh from the operating system unless given.
    #[pyo3(signature = (message, aux_rand = None))]
    fn sign_schnorr<'py>(
        &self,
        py: Python<'py>,
        message: &[u8],
        aux_rand: Option<Bound<'py, PyBytes>>,
    ) -> PyResult<[u8; 64]> {
        let aux_rand = aux_rand.map_or_else(|| random(py), Ok)?;
        let aux_rand = aux_rand.as_bytes().try_into();
        let aux_rand = aux_rand.map_err(|_| raise("aux_rand must be 32 bytes long"))?;
        Ok(py
            .detach(|| schnorr::sign_with_aux_rand(message, self.pair(), aux_rand).to_byte_array()))
    }

    /// The SHA-256 of the compressed point that is this key times `public_key`.
    fn ecdh<'py>(&self, py: Python<'py>, public_key: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        let point = PublicKey::from_slice(public_key).map_err(raise)?;
        let shared = py.detach(|| SharedSecret::new(&point, self.secret()));
        Ok(PyBytes::new(py, shared.as_secret_bytes()))
    }

    fn __repr__(&self) -> &'static str {
        "<koblitz.SecretKey>"
    }
}
