//! Stateless signing, for the last signer to send a nonce.

use zeroize::Zeroizing;

use super::secret_nonce::AUX;
use super::{AggregatedNonce, KeyAggCache, PartialSignature, PublicNonce, SecretNonce, Session};
use crate::hash::TaggedHash;
use crate::{Error, Keypair, PublicKey, Scalar};

const NONCE: TaggedHash = TaggedHash::new(b"MuSig/deterministic/nonce");

/// A tweak of the aggregate key, for [`deterministic_sign`].
#[derive(Clone, Copy, Debug)]
pub enum Tweak {
    /// As [`KeyAggCache::pubkey_ec_tweak_add`].
    Plain(Scalar),
    /// As [`KeyAggCache::pubkey_xonly_tweak_add`].
    XOnly(Scalar),
}

/// Does both rounds at once, with no state and no need for randomness (`DeterministicSign`).
///
/// Only one signer of a session can do this, since it needs `other_nonces`, the sum of everyone
/// else's nonces. Fails if either half of that is infinity, or if `keys` lacks the signer's.
pub fn deterministic_sign(
    keypair: &Keypair,
    other_nonces: &AggregatedNonce,
    keys: &[&PublicKey],
    tweaks: &[Tweak],
    message: &[u8],
    aux_rand: Option<&[u8; 32]>,
) -> Result<(PublicNonce, PartialSignature), Error> {
    let _steady = crate::ct::SteadyTiming::enter();
    let [Some(first), Some(second)] = other_nonces.0 else { return Err(Error::InvalidNonce) };
    if !keys.contains(&&keypair.public) {
        return Err(Error::WrongSigner);
    }
    let mut cache = KeyAggCache::new(keys)?;
    for tweak in tweaks {
        match tweak {
            Tweak::Plain(tweak) => cache.pubkey_ec_tweak_add(tweak)?,
            Tweak::XOnly(tweak) => cache.pubkey_xonly_tweak_add(tweak)?,
        };
    }

    let mut hasher = NONCE.hasher();
    hasher.update(&*match aux_rand {
        Some(aux_rand) => keypair.secret.masked(&AUX, aux_rand),
        None => Zeroizing::new(keypair.to_secret_bytes()),
    });
    hasher.update(&other_nonces.serialize());
    hasher.update(&cache.agg_pk().to_byte_array());
    hasher.update(&(message.len() as u64).to_be_bytes());
    hasher.update(message);
    let (secret, public) = SecretNonce::derive(None, &hasher, keypair.public);

    let nonce = AggregatedNonce::new(&[&public, &PublicNonce([first, second])]);
    Ok((public, Session::new(&cache, nonce, message).partial_sign(secret, keypair)?))
}
