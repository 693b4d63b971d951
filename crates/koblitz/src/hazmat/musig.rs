//! MuSig2's state in parts, for storing it in another layout.
//!
//! **Parts must come back exactly as they were taken, from storage that others cannot change.**
//! Signing with a forged cache or session can reveal the secret key.

use super::blinding;
use crate::musig::{
    AggregatedNonce, KeyAggCache, PartialSignature, PublicNonce, SecretNonce, Session, key_agg,
    secret_nonce,
};
use crate::{Error, Parity, PublicKey, Scalar, SecretKey, SigningContext};

/// What a [`KeyAggCache`] holds. These are all the values of BIP-327's key-aggregation context, so
/// it will gain no fields.
#[derive(Clone, Copy, Debug)]
pub struct KeyAggParts {
    /// The aggregate key, with its tweaks.
    pub aggregate: PublicKey,
    /// The first key of the list that differs from its first.
    pub second_key: Option<PublicKey>,
    /// The hash of the list.
    pub list_hash: [u8; 32],
    /// Odd if x-only tweaks have negated the signers' keys.
    pub negated: Parity,
    /// The accumulated tweak.
    pub tweak: Scalar,
}

impl KeyAggParts {
    /// Takes a cache apart.
    pub fn of(cache: &KeyAggCache) -> Self {
        let KeyAggCache { list, aggregate, negated, tweak } = *cache;
        Self { aggregate, second_key: list.second, list_hash: list.hash, negated, tweak }
    }

    /// Puts it together again.
    pub fn assemble(&self) -> KeyAggCache {
        let Self { aggregate, second_key, list_hash, negated, tweak } = *self;
        let list = key_agg::KeyList { hash: list_hash, second: second_key };
        KeyAggCache { list, aggregate, negated, tweak }
    }
}

/// What a [`Session`] holds, apart from its keys. It will gain no fields.
#[derive(Clone, Copy, Debug)]
pub struct SessionParts {
    /// The x of the final nonce.
    pub nonce_x: [u8; 32],
    /// The parity of the final nonce.
    pub nonce_parity: Parity,
    /// The BIP's b.
    pub binding: Scalar,
    /// The BIP's e.
    pub challenge: Scalar,
    /// What the tweaks add to the sum of the partial signatures. It follows from the keys.
    pub tweak_term: Scalar,
}

impl SessionParts {
    /// Takes a session apart.
    pub fn of(session: &Session) -> Self {
        let Session { binding, nonce_x, nonce_parity, challenge, .. } = *session;
        Self { nonce_x, nonce_parity, binding, challenge, tweak_term: session.tweak_term() }
    }

    /// Puts it together again, with the keys that it was made for.
    pub fn assemble(&self, keys: &KeyAggCache) -> Session {
        let Self { nonce_x, nonce_parity, binding, challenge, .. } = *self;
        Session { keys: *keys, binding, nonce_x, nonce_parity, challenge }
    }

    /// [`Session::partial_sig_agg`], which needs no keys. The signature is not verified.
    pub fn aggregate(
        &self,
        signatures: impl Iterator<Item = PartialSignature>,
    ) -> crate::schnorr::Signature {
        crate::musig::session::aggregate(&self.nonce_x, self.tweak_term, signatures)
    }
}

/// [`KeyAggCache::new`] for keys that are not in a slice.
pub fn aggregate_keys(keys: impl Iterator<Item = PublicKey> + Clone) -> Result<KeyAggCache, Error> {
    KeyAggCache::from_keys(keys)
}

/// [`AggregatedNonce::new`] for nonces that are not in a slice.
pub fn aggregate_nonces(nonces: impl Iterator<Item = PublicNonce>) -> AggregatedNonce {
    AggregatedNonce::from_nonces(nonces)
}

/// The two points of a public nonce.
pub fn public_nonce_points(nonce: &PublicNonce) -> [PublicKey; 2] {
    nonce.0
}

/// The public nonce with these points.
pub fn public_nonce(points: [PublicKey; 2]) -> PublicNonce {
    PublicNonce(points)
}

/// The two points of an aggregate nonce, with `None` for infinity.
pub fn aggregated_nonce_points(nonce: &AggregatedNonce) -> [Option<PublicKey>; 2] {
    nonce.0
}

/// The aggregate nonce with these points.
pub fn aggregated_nonce(points: [Option<PublicKey>; 2]) -> AggregatedNonce {
    AggregatedNonce(points)
}

/// BIP-327's `NonceGen` on plain bytes: the two secret scalars, and the public nonce.
///
/// **`rand` must never repeat, and without `secret_key` it must be secret and uniformly random.**
pub fn generate_nonce(
    context: Option<&SigningContext>,
    rand: &[u8; 32],
    secret_key: Option<&[u8; 32]>,
    signer: PublicKey,
    aggregate_key: Option<crate::XOnlyPublicKey>,
    message: Option<&[u8]>,
    extra: Option<[u8; 32]>,
) -> ([SecretKey; 2], PublicNonce) {
    let _steady = crate::ct::SteadyTiming::enter();
    let prefix =
        secret_nonce::nonce_prefix(rand, aggregate_key, secret_key, signer, message, extra);
    let (secret, public) = SecretNonce::derive(blinding(context), &prefix, signer);
    (secret.scalars, public)
}

/// The secret nonce with these scalars. **Erase every other copy of them before it signs.**
pub fn secret_nonce(scalars: [SecretKey; 2], signer: PublicKey) -> SecretNonce {
    SecretNonce { scalars, signer }
}
