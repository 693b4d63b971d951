//! Key pairs.

use core::str::FromStr;

use rand_core::CryptoRng;

use super::{Parity, PublicKey, SecretKey, XOnlyPublicKey};
use crate::{Error, Scalar};

/// A secret key with its public key, which saves a multiplication in each Schnorr signature.
///
/// The halves cannot be set apart: signing under a wrong public key would leak the secret one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keypair {
    pub(crate) secret: SecretKey,
    pub(crate) public: PublicKey,
}

impl Keypair {
    /// Draws a uniformly random key pair.
    pub fn new<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        SecretKey::new(rng).keypair()
    }

    /// Computes the public key of `key`.
    pub fn from_secret_key(key: &SecretKey) -> Self {
        Self { public: key.public_key(), secret: key.clone() }
    }

    /// Parses a secret key, as [`SecretKey::from_secret_bytes`] does.
    pub fn from_secret_bytes(bytes: [u8; 32]) -> Result<Self, Error> {
        Ok(SecretKey::from_secret_bytes(bytes)?.keypair())
    }

    /// The secret key as 32 big-endian bytes. Wiping them is up to the caller.
    pub fn to_secret_bytes(&self) -> [u8; 32] {
        self.secret.to_secret_bytes()
    }

    /// The secret half.
    pub fn secret_key(&self) -> SecretKey {
        self.secret.clone()
    }

    /// The public half.
    pub fn public_key(&self) -> PublicKey {
        self.public
    }

    /// The x-only public key, and the parity that it drops.
    pub fn x_only_public_key(&self) -> (XOnlyPublicKey, Parity) {
        self.public.x_only_public_key()
    }

    /// The pair for the key that [`XOnlyPublicKey::add_tweak`] gives, in constant time.
    pub fn add_xonly_tweak(&self, tweak: &Scalar) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        Ok(self.even_secret().add_tweak(tweak)?.keypair())
    }

    /// The pair that signs for the output key that [`XOnlyPublicKey::tap_tweak`] gives.
    pub fn tap_tweak(&self, merkle_root: Option<&[u8; 32]>) -> Result<Self, Error> {
        self.add_xonly_tweak(&self.x_only_public_key().0.tap_tweak_scalar(merkle_root)?)
    }

    /// The secret key of the x-only public key.
    pub(crate) fn even_secret(&self) -> SecretKey {
        SecretKey(self.secret.0.negate_if(self.public.0.y.is_odd()))
    }
}

impl SecretKey {
    /// The secret half of `keypair`.
    pub fn from_keypair(keypair: &Keypair) -> Self {
        keypair.secret_key()
    }

    /// This key together with its public key.
    pub fn keypair(&self) -> Keypair {
        Keypair::from_secret_key(self)
    }
}

impl PublicKey {
    /// The public half of `keypair`.
    pub fn from_keypair(keypair: &Keypair) -> Self {
        keypair.public_key()
    }
}

impl XOnlyPublicKey {
    /// The x-only key of `keypair`, and the parity that it drops.
    pub fn from_keypair(keypair: &Keypair) -> (Self, Parity) {
        keypair.x_only_public_key()
    }
}

/// Draws a uniformly random secret key and computes its public key.
pub fn generate_keypair<R: CryptoRng + ?Sized>(rng: &mut R) -> (SecretKey, PublicKey) {
    let Keypair { secret, public } = Keypair::new(rng);
    (secret, public)
}

/// Parses the secret key from 64 hex digits.
impl FromStr for Keypair {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(text.parse::<SecretKey>()?.keypair())
    }
}

impl zeroize::ZeroizeOnDrop for Keypair {}
