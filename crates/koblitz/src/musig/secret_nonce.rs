//! Nonce generation. Neither the seed nor the nonce can be copied, and using one consumes it.

use rand_core::CryptoRng;
use subtle::ConstantTimeEq;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::{KeyAggCache, PublicNonce};
use crate::arith::Blinding;
use crate::hash::{Sha256, TaggedHash};
use crate::hex::redact_debug;
use crate::{Error, Keypair, PublicKey, SecretKey, XOnlyPublicKey, bytes, ct, keys};

pub(super) const AUX: TaggedHash = TaggedHash::new(b"MuSig/aux");
const NONCE: TaggedHash = TaggedHash::new(b"MuSig/nonce");

/// The randomness for one nonce. If it repeats or leaks, so does the secret key.
pub struct SessionSecretRand(Zeroizing<[u8; 32]>);

impl SessionSecretRand {
    /// Draws from `rng`.
    pub fn from_rng<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        Self(bytes::random(rng))
    }

    /// Wraps secret bytes that are uniformly random and never used again.
    ///
    /// All zeros, the mark of a buffer that was never filled, are refused.
    pub fn assume_uniformly_random(bytes: [u8; 32]) -> Result<Self, Error> {
        let bytes = Zeroizing::new(bytes);
        // Public: whether the bytes are refused, which the caller sees.
        if ct::reveal(bytes.ct_eq(&[0; 32])) { Err(Error::InvalidNonce) } else { Ok(Self(bytes)) }
    }

    /// Mixes `key` into bytes that need not be secret, but must never repeat for that key.
    pub fn assume_unique_per_nonce_gen(bytes: [u8; 32], key: &SecretKey) -> Result<Self, Error> {
        Self::assume_uniformly_random(*key.masked(&AUX, &bytes))
    }
}

/// A signer's secret nonce, wiped on drop. Signing twice with one would reveal the secret key, so
/// this does not compile:
///
/// ```compile_fail,E0382
/// use koblitz::{Keypair, musig::{SecretNonce, Session}};
///
/// fn sign_twice(first: &Session, second: &Session, nonce: SecretNonce, keypair: &Keypair) {
///     let _ = first.partial_sign(nonce, keypair);
///     let _ = second.partial_sign(nonce, keypair);
/// }
/// ```
pub struct SecretNonce {
    pub(crate) scalars: [SecretKey; 2],
    /// The only key that may sign with this nonce.
    pub(crate) signer: PublicKey,
}

impl SecretNonce {
    /// The pair whose scalars are the hashes of `prefix` followed by 0, and by 1.
    pub(crate) fn derive(
        blinding: Option<&Blinding>,
        prefix: &Sha256,
        signer: PublicKey,
    ) -> (Self, PublicNonce) {
        let scalars = [0, 1].map(|i| SecretKey::from_hash(prefix.clone().finalize_with(&[&[i]])));
        let public =
            PublicNonce(scalars.each_ref().map(|k| PublicKey::publish(&k.point(blinding))));
        (Self { scalars, signer }, public)
    }

    /// BIP-327's 97-byte `secnonce`, for a signer that must store it between the rounds.
    ///
    /// Nothing stops the bytes from being used twice, and that reveals the secret key. Erase every
    /// copy, backups included, before releasing a partial signature.
    pub fn dangerous_into_bytes(self) -> [u8; 97] {
        let scalars = Zeroizing::new(self.scalars.each_ref().map(SecretKey::to_secret_bytes));
        bytes::concat(&[scalars.as_flattened(), &self.signer.serialize()])
    }

    /// Restores what [`dangerous_into_bytes`](Self::dangerous_into_bytes) gave. Do so only once.
    pub fn dangerous_from_bytes(bytes: &[u8; 97]) -> Result<Self, Error> {
        let parse = |bytes| SecretKey::from_slice(bytes).map_err(|_| Error::InvalidNonce);
        Ok(Self {
            scalars: [parse(&bytes[..32])?, parse(&bytes[32..64])?],
            signer: PublicKey::from_slice(&bytes[64..]).map_err(|_| Error::InvalidNonce)?,
        })
    }
}

impl ZeroizeOnDrop for SessionSecretRand {}
impl ZeroizeOnDrop for SecretNonce {}
redact_debug!(SessionSecretRand);
redact_debug!(SecretNonce);

/// Makes a nonce for `signer` (BIP-327's `NonceGen`).
///
/// Pass each optional value that is already known: they limit the harm of a flawed generator.
/// As in libsecp256k1, `extra` has 32 bytes, so hash anything longer.
pub fn new_nonce_pair(
    rand: SessionSecretRand,
    aggregate_key: Option<XOnlyPublicKey>,
    secret_key: Option<&SecretKey>,
    signer: PublicKey,
    message: Option<&[u8]>,
    extra: Option<[u8; 32]>,
) -> (SecretNonce, PublicNonce) {
    let _steady = crate::ct::SteadyTiming::enter();
    let secret_key = secret_key.map(|key| Zeroizing::new(key.to_secret_bytes()));
    let prefix =
        nonce_prefix(&rand.0, aggregate_key, secret_key.as_deref(), signer, message, extra);
    SecretNonce::derive(None, &prefix, signer)
}

/// All that the hashes of a nonce's two scalars have in common.
#[inline(always)]
pub(crate) fn nonce_prefix(
    rand: &[u8; 32],
    aggregate_key: Option<XOnlyPublicKey>,
    secret_key: Option<&[u8; 32]>,
    signer: PublicKey,
    message: Option<&[u8]>,
    extra: Option<[u8; 32]>,
) -> Sha256 {
    let mut hasher = NONCE.hasher();
    match secret_key {
        Some(key) => hasher.update(&*keys::masked(key, &AUX, rand)),
        None => hasher.update(rand),
    }
    let mut field = |length_bytes: usize, value: &[u8]| {
        hasher.update(&(value.len() as u64).to_be_bytes()[8 - length_bytes..]);
        hasher.update(value);
    };
    field(1, &signer.serialize());
    field(1, aggregate_key.map(|key| key.to_byte_array()).as_slice().as_flattened());
    match message {
        Some(message) => {
            field(0, &[1]);
            field(8, message);
        }
        None => field(0, &[0]),
    }
    field(4, extra.as_slice().as_flattened());
    hasher
}

/// As [`new_nonce_pair`], for a signer that has no randomness but can count.
///
/// **`counter` must never repeat for this key**, on any device or after restoring any backup. A
/// repeat can reveal the key.
pub fn new_nonce_pair_counter(
    counter: u64,
    aggregate_key: Option<XOnlyPublicKey>,
    keypair: &Keypair,
    message: Option<&[u8]>,
    extra: Option<[u8; 32]>,
) -> (SecretNonce, PublicNonce) {
    let rand =
        SessionSecretRand(Zeroizing::new(bytes::concat(&[&counter.to_be_bytes(), &[0; 24]])));
    new_nonce_pair(rand, aggregate_key, Some(&keypair.secret), keypair.public, message, extra)
}

impl KeyAggCache {
    /// [`new_nonce_pair_counter`] for this aggregate key and `message`. **`counter` must never
    /// repeat for this key pair.**
    pub fn nonce_gen(
        &self,
        counter: u64,
        keypair: &Keypair,
        message: &[u8],
        extra: Option<[u8; 32]>,
    ) -> (SecretNonce, PublicNonce) {
        new_nonce_pair_counter(counter, Some(self.agg_pk()), keypair, Some(message), extra)
    }

    /// [`new_nonce_pair`] for this aggregate key and `message`.
    pub fn nonce_gen_with_uniform_randomness(
        &self,
        rand: SessionSecretRand,
        signer: PublicKey,
        message: &[u8],
        extra: Option<[u8; 32]>,
    ) -> (SecretNonce, PublicNonce) {
        new_nonce_pair(rand, Some(self.agg_pk()), None, signer, Some(message), extra)
    }
}
