//! Arithmetic on public keys, which are `bytes` in Python.

use koblitz::{PublicKey, Scalar, XOnlyPublicKey};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use zeroize::Zeroizing;

use crate::error::raise;

pub fn point(bytes: &[u8]) -> PyResult<PublicKey> {
    match bytes.len() {
        32 => Err(raise("this public key needs 33 or 65 bytes: put 0x02 before an x-only key")),
        _ => PublicKey::from_slice(bytes).map_err(raise),
    }
}

pub fn scalar(tweak: &[u8]) -> PyResult<Zeroizing<Scalar>> {
    Ok(Zeroizing::new(Scalar::from_be_bytes(*bytes32(tweak, "a tweak")?).map_err(raise)?))
}

pub fn bytes32<'a>(bytes: &'a [u8], what: &str) -> PyResult<&'a [u8; 32]> {
    bytes.try_into().map_err(|_| raise(format!("{what} must be 32 bytes long")))
}

pub fn root(merkle_root: Option<&[u8]>) -> PyResult<Option<&[u8; 32]>> {
    merkle_root.map(|root| bytes32(root, "a merkle root")).transpose()
}

pub fn serialize(key: &PublicKey, compressed: bool) -> Vec<u8> {
    if compressed { key.serialize().into() } else { key.serialize_uncompressed().into() }
}

/// Checks a public key, and gives it in 33 bytes or 65.
#[pyfunction]
#[pyo3(signature = (public_key, *, compressed = true))]
pub fn public_key_convert(public_key: &[u8], compressed: bool) -> PyResult<Vec<u8>> {
    Ok(serialize(&point(public_key)?, compressed))
}

/// The sum of the keys. It is an error if that is infinity.
#[pyfunction]
pub fn public_key_combine(public_keys: &Bound<PyAny>) -> PyResult<[u8; 33]> {
    let keys = public_keys.try_iter()?.map(|key| point(&key?.extract::<PyBackedBytes>()?));
    let keys = keys.collect::<PyResult<Vec<_>>>()?;
    Ok(PublicKey::combine_keys(&keys.iter().collect::<Vec<_>>()).map_err(raise)?.serialize())
}

/// The key with the other y.
#[pyfunction]
pub fn public_key_negate(public_key: &[u8]) -> PyResult<[u8; 33]> {
    Ok(point(public_key)?.negate().serialize())
}

/// The key plus `tweak` times the generator. The time taken depends on `tweak`.
#[pyfunction]
pub fn public_key_add_tweak(public_key: &[u8], tweak: &[u8]) -> PyResult<[u8; 33]> {
    Ok(point(public_key)?.add_exp_tweak(&*scalar(tweak)?).map_err(raise)?.serialize())
}

/// The key times `tweak`, in constant time.
#[pyfunction]
pub fn public_key_mul_tweak(py: Python, public_key: &[u8], tweak: &[u8]) -> PyResult<[u8; 33]> {
    let key = point(public_key)?;
    let tweak = scalar(tweak)?;
    Ok(py.detach(|| key.mul_tweak(&tweak)).map_err(raise)?.serialize())
}

/// BIP-341's output key for an x-only internal key, and the parity for a control block.
#[pyfunction]
#[pyo3(signature = (internal_key, merkle_root = None))]
pub fn taproot_tweak(internal_key: &[u8], merkle_root: Option<&[u8]>) -> PyResult<([u8; 32], u8)> {
    let key = XOnlyPublicKey::from_slice(bytes32(internal_key, "an x-only key")?).map_err(raise)?;
    let (key, parity) = key.tap_tweak(root(merkle_root)?).map_err(raise)?;
    Ok((key.to_byte_array(), parity.to_u8()))
}
