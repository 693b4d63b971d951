//! Verification and recovery.

use alloc::vec::Vec;

use subtle::ConstantTimeEq;

use super::{lift, mul_add};
use crate::ecdsa::{self, HighS, RecoverableSignature};
use crate::{Backend, Error, Message, PublicKey, Scalar, XOnlyPublicKey, schnorr};

/// [`ecdsa::verify_with_policy`] for each signature, message and key.
pub fn verify_ecdsa(
    backend: Backend,
    items: &[(ecdsa::Signature, Message, PublicKey)],
    high_s: HighS,
) -> Vec<Result<(), Error>> {
    let inverses = inverses(items.iter().map(|(signature, ..)| signature.s));
    let terms = items.iter().zip(inverses).map(|((signature, message, key), inverse)| {
        high_s.allows(signature).then(|| (key.0, signature.coefficients(*message, inverse)))
    });
    (mul_add(backend, terms).zip(items))
        .map(|(nonce, (signature, ..))| match nonce {
            Some(nonce) if signature.fits_nonce(|x| x.ct_eq(&nonce.x).into()) => Ok(()),
            _ => Err(Error::IncorrectSignature),
        })
        .collect()
}

/// [`schnorr::verify`] for each signature, message and key.
pub fn verify_schnorr(
    backend: Backend,
    items: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
) -> Vec<Result<(), Error>> {
    let terms = (items.iter())
        .map(|(signature, message, key)| Some((key.0, signature.coefficients(message, key)?)));
    (mul_add(backend, terms).zip(items))
        .map(|(nonce, (signature, ..))| signature.check_nonce(nonce))
        .collect()
}

/// [`RecoverableSignature::recover`] for each signature and message.
pub fn recover(
    backend: Backend,
    items: &[(RecoverableSignature, Message)],
) -> Vec<Result<PublicKey, Error>> {
    let nonces = lift(backend, items.iter().map(|(signature, _)| signature.nonce()));
    let inverses = inverses(items.iter().map(|(signature, _)| signature.signature.r));
    let terms = items.iter().zip(nonces).zip(inverses).map(|((item, nonce), inverse)| {
        let (signature, message) = item;
        Some((nonce?, signature.coefficients(*message, inverse)))
    });
    mul_add(backend, terms).map(|key| key.map(PublicKey).ok_or(Error::InvalidSignature)).collect()
}

/// No item can spoil the shared inversion, because no signature holds a zero.
fn inverses(scalars: impl Iterator<Item = Scalar>) -> Vec<Scalar> {
    let mut scalars: Vec<_> = scalars.collect();
    Scalar::invert_all(&mut scalars);
    scalars
}
