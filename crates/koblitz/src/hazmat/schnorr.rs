//! Schnorr signatures with the caller's nonce.

use zeroize::Zeroizing;

use super::blinding;
use crate::hash::TaggedHash;
use crate::schnorr::{self, Signature};
use crate::{Keypair, SecretKey, SigningContext};

/// Signs with this nonce, negated if its point has an odd y.
///
/// **The nonce must be secret, uniformly random, and used for one signature only.** A repeat, or
/// even a small bias, reveals the key. So does sharing it with an ECDSA signature.
pub fn sign_with_nonce(
    context: Option<&SigningContext>,
    message: &[u8],
    keypair: &Keypair,
    nonce: &SecretKey,
) -> Signature {
    let _steady = crate::ct::SteadyTiming::enter();
    schnorr::finish(message, keypair, &nonce.0, &nonce.point(blinding(context)))
}

/// The secret key of the pair's x-only public key, which is what BIP-340 signs with.
pub fn even_secret(keypair: &Keypair) -> SecretKey {
    keypair.even_secret()
}

/// BIP-340's hash for a nonce, under another tag if one is given.
///
/// **`secret` must be the [`even_secret`] of `public_x`.**
pub fn nonce_hash(
    tag: Option<&[u8]>,
    secret: &[u8; 32],
    public_x: &[u8; 32],
    message: &[u8],
    aux_rand: &[u8; 32],
) -> Zeroizing<[u8; 32]> {
    let _steady = crate::ct::SteadyTiming::enter();
    let tag = tag.map_or(schnorr::NONCE, TaggedHash::new);
    Zeroizing::new(schnorr::nonce_hash(&tag, secret, public_x, message, aux_rand))
}
