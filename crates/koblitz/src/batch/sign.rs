//! Signing.

use alloc::vec::Vec;

use super::secret_scalars;
use crate::ecdsa::{self, RecoverableSignature, Rfc6979};
use crate::{Backend, Keypair, Message, Scalar, SecretKey, arith, schnorr};

/// [`ecdsa::sign`] for each message and key.
pub fn sign_ecdsa(backend: Backend, items: &[(Message, &SecretKey)]) -> Vec<ecdsa::Signature> {
    sign_ecdsa_recoverable(backend, items).iter().map(RecoverableSignature::to_standard).collect()
}

/// [`ecdsa::sign_recoverable`] for each message and key.
pub fn sign_ecdsa_recoverable(
    backend: Backend,
    items: &[(Message, &SecretKey)],
) -> Vec<RecoverableSignature> {
    let _steady = crate::ct::SteadyTiming::enter();
    let nonces =
        items.iter().map(|&(message, key)| Rfc6979::new(message, key, None).next_nonce().0);
    let mut nonces = secret_scalars(nonces);
    let points = arith::batch::mul_generator(backend, &nonces);
    Scalar::invert_all(&mut nonces);

    let mut signatures = Vec::with_capacity(items.len());
    for ((&(message, key), point), inverse) in items.iter().zip(&points).zip(&*nonces) {
        let signature = ecdsa::sign::finish(message, key, point, inverse);
        signatures.push(signature.unwrap_or_else(|| ecdsa::sign_recoverable(message, key)));
    }
    signatures
}

/// [`schnorr::sign_with_aux_rand`] for each message, key pair and auxiliary randomness.
///
/// Randomness of all zeros gives [`schnorr::sign_no_aux_rand`].
pub fn sign_schnorr(
    backend: Backend,
    items: &[(&[u8], &Keypair, [u8; 32])],
) -> Vec<schnorr::Signature> {
    let _steady = crate::ct::SteadyTiming::enter();
    let nonces =
        items.iter().map(|(message, keypair, aux)| schnorr::nonce(message, keypair, aux).0);
    let nonces = secret_scalars(nonces);
    let points = arith::batch::mul_generator(backend, &nonces);
    (items.iter().zip(&*nonces).zip(&points))
        .map(|(((message, keypair, _), k), point)| schnorr::finish(message, keypair, k, point))
        .collect()
}
