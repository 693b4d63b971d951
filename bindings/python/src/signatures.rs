//! Verification, recovery, and the forms of a signature.

use koblitz::ecdsa::{self, HighS, RecoverableSignature, RecoveryId};
use koblitz::{Backend, Error, Message, PublicKey, XOnlyPublicKey, batch, schnorr};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::raise;
use crate::points::serialize;

/// Signatures verified between two looks at Ctrl-C.
const CHUNK: usize = 4096;

/// A signature, a digest or message, and a public key.
type Item = (PyBackedBytes, PyBackedBytes, PyBackedBytes);

/// Whether bytes that should be a compact signature are DER, with or without a sighash byte.
fn is_der(signature: &[u8]) -> bool {
    !matches!(signature.len(), 64 | 65) && ecdsa::Signature::from_der_lax(signature).is_ok()
}

fn refuse_der(signature: &[u8]) -> PyResult<()> {
    if is_der(signature) {
        return Err(raise(
            "the signature is in DER, and the compact form is expected: \
             drop any sighash byte, and convert it with signature_from_der",
        ));
    }
    Ok(())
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
    refuse_der(signature)?;
    verdict(py.detach(|| {
        let digest = Message::from_digest_slice(digest)?;
        let key = PublicKey::from_slice(public_key)?;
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
    let py = items.py();
    let mut items = items.try_iter()?;
    let mut verdicts = vec![];
    loop {
        let chunk = items.by_ref().take(CHUNK).map(|item| item?.extract());
        let chunk: Vec<Item> = chunk.collect::<PyResult<_>>()?;
        if chunk.iter().any(|(signature, ..)| is_der(signature)) {
            // One bad item must not fail the others, so this is no error.
            let message = c"a signature is in DER, so it counts as invalid: see signature_from_der";
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), message, 1)?;
        }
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
    refuse_der(signature)?;
    Ok(ecdsa::Signature::from_compact(signature).map_err(raise)?.serialize_der().to_vec())
}

/// The public key that made a 65-byte signature: r, s and a recovery id from 0 to 3.
#[pyfunction]
#[pyo3(signature = (signature, digest, *, compressed = true))]
pub fn recover_public_key(
    py: Python,
    signature: &[u8],
    digest: &[u8],
    compressed: bool,
) -> PyResult<Vec<u8>> {
    refuse_der(signature)?;
    let Some((compact, &[id])) = signature.split_at_checked(64) else {
        return Err(raise("a recoverable signature has 65 bytes: r, s and the recovery id"));
    };
    let key = py.detach(|| {
        let id = RecoveryId::try_from(i32::from(id))?;
        RecoverableSignature::from_compact(compact, id)?
            .recover(Message::from_digest_slice(digest)?)
    });
    Ok(serialize(&key.map_err(raise)?, compressed))
}
