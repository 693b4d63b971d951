//! Keys, signatures and ECDH.

use koblitz::ecdh::SharedSecret;
use koblitz::ecdsa::{self, HighS};
use koblitz::{Backend, Error, Keypair, Message, PublicKey, Scalar, XOnlyPublicKey};
use koblitz::{batch, schnorr};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use zeroize::Zeroizing;

use crate::error::raise;

/// Signatures verified between two looks at Ctrl-C.
const CHUNK: usize = 4096;

/// A signature, a digest or message, and a public key.
type Item = (PyBackedBytes, PyBackedBytes, PyBackedBytes);

fn random<'py>(py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
    Ok(py.import("os")?.call_method1("urandom", (32,))?.cast_into()?)
}

/// A secret key, from 32 big-endian bytes. It is wiped when it is freed, and cannot be pickled.
#[pyclass(frozen, module = "koblitz")]
pub struct SecretKey(Box<Keypair>);

#[pymethods]
impl SecretKey {
    #[new]
    fn new(py: Python, secret: &[u8]) -> PyResult<Self> {
        let key = koblitz::SecretKey::from_slice(secret).map_err(raise)?;
        Ok(Self(py.detach(|| Box::new(key.keypair()))))
    }

    /// Draws a key from the operating system's generator.
    #[staticmethod]
    fn generate(py: Python) -> PyResult<Self> {
        Self::new(py, random(py)?.as_bytes())
    }

    /// The secret itself. Python cannot wipe this copy.
    fn to_secret_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &*Zeroizing::new(self.0.to_secret_bytes()))
    }

    /// The public key, in 33 bytes or 65.
    #[pyo3(signature = (*, compressed = true))]
    fn public_key(&self, compressed: bool) -> Vec<u8> {
        let key = self.0.public_key();
        if compressed { key.serialize().into() } else { key.serialize_uncompressed().into() }
    }

    /// The 32-byte public key for Schnorr signatures.
    fn x_only_public_key(&self) -> [u8; 32] {
        self.0.x_only_public_key().0.to_byte_array()
    }

    /// This key plus `tweak`. A spend key plus a payment's `priv_key_tweak` is the output's key.
    fn add_tweak(&self, py: Python, tweak: &[u8]) -> PyResult<Self> {
        let tweak = tweak.try_into().map_err(|_| raise("a tweak must be 32 bytes long"))?;
        let tweak = Zeroizing::new(Scalar::from_be_bytes(tweak).map_err(raise)?);
        let sum = self.0.secret_key().add_tweak(&tweak).map_err(raise)?;
        Ok(Self(py.detach(|| Box::new(sum.keypair()))))
    }

    /// Signs a 32-byte digest with the RFC 6979 nonce. The result is r and a low s, in 64 bytes.
    fn sign_ecdsa(&self, py: Python, digest: &[u8]) -> PyResult<[u8; 64]> {
        let digest = Message::from_digest_slice(digest).map_err(raise)?;
        Ok(py.detach(|| ecdsa::sign(digest, &self.0.secret_key()).serialize_compact()))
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
        Ok(py.detach(|| schnorr::sign_with_aux_rand(message, &self.0, aux_rand).to_byte_array()))
    }

    /// The SHA-256 of the compressed point that is this key times `public_key`.
    fn ecdh<'py>(&self, py: Python<'py>, public_key: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        let point = PublicKey::from_slice(public_key).map_err(raise)?;
        let shared = py.detach(|| SharedSecret::new(&point, &self.0.secret_key()));
        Ok(PyBytes::new(py, shared.as_secret_bytes()))
    }

    fn __repr__(&self) -> &'static str {
        "<koblitz.SecretKey>"
    }
}

fn policy(accept_high_s: bool) -> HighS {
    if accept_high_s { HighS::Accept } else { HighS::Reject }
}

fn verdict(result: Result<(), Error>) -> PyResult<bool> {
    match result {
        Err(Error::IncorrectSignature) => Ok(false),
        other => other.map(|()| true).map_err(raise),
    }
}

/// Whether a 64-byte signature is valid. A malformed argument raises `Error`.
#[pyfunction]
#[pyo3(signature = (signature, digest, public_key, *, accept_high_s = false))]
pub fn verify_ecdsa(
    py: Python,
    signature: &[u8],
    digest: &[u8],
    public_key: &[u8],
    accept_high_s: bool,
) -> PyResult<bool> {
    verdict(py.detach(|| {
        let (digest, key) =
            (Message::from_digest_slice(digest)?, PublicKey::from_slice(public_key)?);
        let signature = ecdsa::Signature::from_compact(signature)?;
        ecdsa::verify_with_policy(&signature, digest, &key, policy(accept_high_s))
    }))
}

/// Whether a BIP-340 signature is valid. A malformed argument raises `Error`.
#[pyfunction]
pub fn verify_schnorr(
    py: Python,
    signature: &[u8],
    message: &[u8],
    public_key: &[u8],
) -> PyResult<bool> {
    verdict(py.detach(|| {
        let key = XOnlyPublicKey::from_slice(public_key)?;
        schnorr::verify(&schnorr::Signature::from_slice(signature)?, message, &key)
    }))
}

/// Runs `verify` on the items a chunk at a time, without the GIL.
fn in_chunks(
    items: &Bound<PyAny>,
    verify: impl Fn(&[Item]) -> Vec<bool> + Sync,
) -> PyResult<Vec<bool>> {
    let (py, mut items, mut verdicts) = (items.py(), items.try_iter()?, vec![]);
    loop {
        let chunk = items.by_ref().take(CHUNK).map(|item| item?.extract());
        let chunk: Vec<Item> = chunk.collect::<PyResult<_>>()?;
        verdicts.extend(py.detach(|| verify(&chunk)));
        py.check_signals()?;
        if chunk.len() < CHUNK {
            return Ok(verdicts);
        }
    }
}

/// Verifies the items that parsed. The others are invalid.
fn verdicts<T: Copy>(
    parsed: impl Iterator<Item = Option<T>>,
    verify: impl FnOnce(&[T]) -> Vec<Result<(), Error>>,
) -> Vec<bool> {
    let parsed: Vec<_> = parsed.collect();
    let mut results = verify(&parsed.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
    parsed.iter().map(|item| item.is_some() && results.next() == Some(Ok(()))).collect()
}

/// A verdict for each (signature, digest, public key). A malformed item is invalid.
#[pyfunction]
#[pyo3(signature = (items, *, accept_high_s = false))]
pub fn verify_ecdsa_batch(items: &Bound<PyAny>, accept_high_s: bool) -> PyResult<Vec<bool>> {
    in_chunks(items, |items| {
        let keys: Vec<&[u8]> = items.iter().map(|(.., key)| &**key).collect();
        let keys = batch::parse_public_keys(Backend::best(), &keys);
        let parsed = items.iter().zip(keys).map(|((signature, digest, _), key)| {
            let signature = ecdsa::Signature::from_compact(signature).ok()?;
            Some((signature, Message::from_digest_slice(digest).ok()?, key.ok()?))
        });
        verdicts(parsed, |items| batch::verify_ecdsa(Backend::best(), items, policy(accept_high_s)))
    })
}

/// A verdict for each (signature, message, public key). A malformed item is invalid.
#[pyfunction]
pub fn verify_schnorr_batch(items: &Bound<PyAny>) -> PyResult<Vec<bool>> {
    in_chunks(items, |items| {
        // No point has x = 0, so it stands in for a key of the wrong length.
        let keys = items.iter().map(|(.., key)| key[..].try_into().unwrap_or([0; 32]));
        let keys = batch::parse_x_only_public_keys(Backend::best(), &keys.collect::<Vec<_>>());
        let parsed = items.iter().zip(keys).map(|((signature, message, _), key)| {
            Some((schnorr::Signature::from_slice(signature).ok()?, &**message, key.ok()?))
        });
        verdicts(parsed, |items| batch::verify_schnorr(Backend::best(), items))
    })
}

/// An ECDSA signature in 64 bytes, from strict DER with no sighash byte.
#[pyfunction]
pub fn signature_from_der(der: &[u8]) -> PyResult<[u8; 64]> {
    Ok(ecdsa::Signature::from_der(der).map_err(raise)?.serialize_compact())
}

/// A 64-byte ECDSA signature in DER.
#[pyfunction]
pub fn signature_to_der(signature: &[u8]) -> PyResult<Vec<u8>> {
    Ok(ecdsa::Signature::from_compact(signature).map_err(raise)?.serialize_der().to_vec())
}
