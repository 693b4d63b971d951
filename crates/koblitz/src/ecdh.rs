//! Diffie-Hellman key exchange: hashed, raw and x-only. All of it is constant time in the key.
//!
//! ```
//! use koblitz::{SecretKey, ecdh};
//!
//! let alice = SecretKey::from_secret_bytes([7; 32])?;
//! let bob = SecretKey::from_secret_bytes([9; 32])?;
//!
//! let secret = ecdh::SharedSecret::new(&bob.public_key(), &alice);
//! assert_eq!(secret, ecdh::SharedSecret::new(&alice.public_key(), &bob));
//!
//! // A peer's bare x needs no square root.
//! let x = ecdh::shared_x_from_bytes(&bob.x_only_public_key().0.to_byte_array(), &alice)?;
//! assert_eq!(x, ecdh::shared_secret_point(&bob.public_key(), &alice)[..32]);
//! # Ok::<(), koblitz::Error>(())
//! ```

use core::str::FromStr;

use subtle::ConstantTimeEq;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use crate::arith::{self, Affine, Fe};
use crate::hash::sha256;
use crate::hex::{self, redact_debug};
use crate::{Error, PublicKey, SecretKey, XOnlyPublicKey, bytes, ct};

/// A hashed Diffie-Hellman secret, wiped on drop.
#[derive(Clone)]
pub struct SharedSecret(Zeroizing<[u8; 32]>);

impl SharedSecret {
    /// SHA-256 of the compressed encoding of `key` times `point`, as in libsecp256k1.
    pub fn new(point: &PublicKey, key: &SecretKey) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        Self::from_point(&Zeroizing::new(point.mul_secret(key)))
    }

    pub(crate) fn from_point(point: &Affine) -> Self {
        Self::from_secret_bytes(sha256(&*Zeroizing::new(point.to_compressed())))
    }

    /// Wraps a secret that was computed earlier.
    pub fn from_secret_bytes(bytes: [u8; 32]) -> Self {
        Self(Zeroizing::new(bytes))
    }

    /// A copy of the secret. Wiping it is up to the caller.
    pub fn to_secret_bytes(&self) -> [u8; 32] {
        *self.0
    }

    /// The secret, borrowed.
    pub fn as_secret_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Reveals nothing but the answer.
impl PartialEq for SharedSecret {
    fn eq(&self, other: &Self) -> bool {
        // Public: the answer, which the caller asked for as a `bool`.
        ct::reveal(self.0.ct_eq(&*other.0))
    }
}

impl Eq for SharedSecret {}

/// Parses 64 hex digits.
impl FromStr for SharedSecret {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        hex::decode(text).map(Self)
    }
}

impl ZeroizeOnDrop for SharedSecret {}

redact_debug!(SharedSecret);

/// `key` times `point`, as big-endian x and y. Hash it before use, and wipe it after.
pub fn shared_secret_point(point: &PublicKey, key: &SecretKey) -> [u8; 64] {
    let _steady = crate::ct::SteadyTiming::enter();
    coordinates(&Zeroizing::new(point.mul_secret(key)))
}

pub(crate) fn coordinates(point: &Affine) -> [u8; 64] {
    bytes::concat(&[&point.x.to_bytes(), &point.y.to_bytes()])
}

/// The big-endian x of `key` times `point`. Hash it before use, and wipe it after.
///
/// The type of `point` proves that it is on the curve, so nothing is checked.
pub fn shared_x(point: &XOnlyPublicKey, key: &SecretKey) -> [u8; 32] {
    let _steady = crate::ct::SteadyTiming::enter();
    Zeroizing::new(PublicKey(point.0).mul_secret(key)).x.to_bytes()
}

/// As [`shared_x`], for an x that has not been validated. It takes no square root.
///
/// Fails if `x` is p or more, or is not on the curve.
pub fn shared_x_from_bytes(x: &[u8; 32], key: &SecretKey) -> Result<[u8; 32], Error> {
    mul_checked(parse(x)?, None, key)
}

/// As [`shared_x_from_bytes`], for x = `numerator` / `denominator`. It saves the division too.
///
/// Fails if either is p or more, the denominator is zero, or x is not on the curve.
pub fn shared_x_from_fraction(
    numerator: &[u8; 32],
    denominator: &[u8; 32],
    key: &SecretKey,
) -> Result<[u8; 32], Error> {
    mul_checked(parse(numerator)?, Some(parse(denominator)?), key)
}

fn parse(bytes: &[u8; 32]) -> Result<Fe, Error> {
    Fe::from_bytes_vartime(bytes).ok_or(Error::InvalidPublicKey)
}

fn mul_checked(numerator: Fe, denominator: Option<Fe>, key: &SecretKey) -> Result<[u8; 32], Error> {
    let _steady = crate::ct::SteadyTiming::enter();
    let x = arith::mul_x_only(numerator, denominator, &key.0, false);
    Ok(Zeroizing::new(x.ok_or(Error::InvalidPublicKey)?).to_bytes())
}
