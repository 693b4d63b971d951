//! Optional blinding for operations that multiply the generator by a secret.

use rand_core::CryptoRng;
use zeroize::Zeroizing;

use crate::arith::{Blinding, Fe};
use crate::ecdsa::{self, RecoverableSignature};
use crate::hash::TaggedHash;
use crate::hex::redact_debug;
use crate::{Keypair, Message, PublicKey, Scalar, SecretKey, bytes, schnorr};

const SEED: TaggedHash = TaggedHash::new(b"koblitz/blinding");

/// Blinds k·G with a secret offset and secret projective coordinates.
///
/// The free functions are already constant time. Blinding is a further defence, against power and
/// electromagnetic analysis. It does not change any result.
///
/// ```
/// use koblitz::{Message, SecretKey, SigningContext, ecdsa};
///
/// let key = SecretKey::from_secret_bytes([7; 32])?;
/// let message = Message::from_digest([1; 32]);
///
/// let mut context = SigningContext::from_seed(&[42; 32]); // In real use, `new(&mut rng)`.
/// assert_eq!(context.sign_ecdsa(message, &key), ecdsa::sign(message, &key));
/// context.seeded_randomize(&[43; 32]);
/// assert_eq!(context.public_key(&key), key.public_key());
/// # Ok::<(), koblitz::Error>(())
/// ```
#[derive(Clone)]
pub struct SigningContext {
    pub(crate) blinding: Blinding,
    /// A hash of every seed so far, so that a weak seed cannot undo a good one.
    chain: Zeroizing<[u8; 32]>,
}

impl SigningContext {
    /// A context seeded from `rng`.
    pub fn new<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        Self::from_seed(&bytes::random(rng))
    }

    /// A context seeded with secret random bytes.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self::derive(&[0; 32], seed)
    }

    /// Replaces the blinding, mixing in bytes from `rng`.
    pub fn randomize<R: CryptoRng + ?Sized>(&mut self, rng: &mut R) {
        self.seeded_randomize(&bytes::random(rng));
    }

    /// Replaces the blinding, mixing in `seed`.
    pub fn seeded_randomize(&mut self, seed: &[u8; 32]) {
        *self = Self::derive(&self.chain, seed);
    }

    fn derive(chain: &[u8; 32], seed: &[u8; 32]) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        let output = |index: u8| Zeroizing::new(SEED.hash(&[chain, seed, &[index]]));
        let offset = Scalar::from_be_bytes_reduced(*output(0));
        let z = Fe::from_bytes_reduced(&output(1));
        Self { blinding: Blinding::new(offset, z), chain: output(2) }
    }

    /// A blinded [`SecretKey::public_key`].
    pub fn public_key(&self, key: &SecretKey) -> PublicKey {
        let _steady = crate::ct::SteadyTiming::enter();
        PublicKey::publish(&key.point(Some(&self.blinding)))
    }

    /// A blinded [`SecretKey::keypair`].
    pub fn keypair(&self, key: &SecretKey) -> Keypair {
        Keypair { public: self.public_key(key), secret: key.clone() }
    }

    /// A blinded [`ecdsa::sign`].
    pub fn sign_ecdsa(&self, message: impl Into<Message>, key: &SecretKey) -> ecdsa::Signature {
        self.sign_ecdsa_recoverable(message, key, None).to_standard()
    }

    /// A blinded [`ecdsa::sign_low_r`].
    pub fn sign_ecdsa_low_r(
        &self,
        message: impl Into<Message>,
        key: &SecretKey,
    ) -> ecdsa::Signature {
        ecdsa::sign::grind(Some(&self.blinding), message.into(), key, ecdsa::sign::has_low_r)
    }

    /// A blinded [`ecdsa::sign_recoverable`], with optional extra entropy for the nonce.
    pub fn sign_ecdsa_recoverable(
        &self,
        message: impl Into<Message>,
        key: &SecretKey,
        noncedata: Option<&[u8; 32]>,
    ) -> RecoverableSignature {
        ecdsa::sign::sign_blinded(Some(&self.blinding), message.into(), key, noncedata)
    }

    /// A blinded [`schnorr::sign_with_aux_rand`].
    pub fn sign_schnorr(
        &self,
        message: &[u8],
        keypair: &Keypair,
        aux_rand: &[u8; 32],
    ) -> schnorr::Signature {
        schnorr::sign_blinded(Some(&self.blinding), message, keypair, aux_rand)
    }
}

redact_debug!(SigningContext);
