//! Secret keys.

use core::str::FromStr;

use rand_core::CryptoRng;
use subtle::{Choice, ConstantTimeEq};
use zeroize::{Zeroize, ZeroizeOnDrop};

use crate::hex::{self, redact_debug};
use crate::{Error, Scalar, bytes, ct};

/// A number from 1 to n − 1. It is wiped on drop, and is deliberately not `Copy` or `Display`.
///
/// ```
/// use koblitz::{Scalar, SecretKey};
///
/// let key = SecretKey::from_secret_bytes([7; 32])?;
/// let tweak = Scalar::from(5);
/// assert_eq!(key.add_tweak(&tweak)?.public_key(), key.public_key().add_exp_tweak(&tweak)?);
/// assert_eq!(format!("{key:?}"), "SecretKey(..)");
/// # Ok::<(), koblitz::Error>(())
/// ```
#[derive(Clone)]
pub struct SecretKey(pub(crate) Scalar);

impl SecretKey {
    /// Draws a uniformly random key.
    #[inline]
    pub fn new<R: CryptoRng + ?Sized>(rng: &mut R) -> Self {
        let mut drawn = [0; 32];
        loop {
            rng.fill_bytes(&mut drawn);
            if let Ok(key) = Self::parse(&drawn) {
                bytes::wipe(&mut drawn);
                return key;
            }
        }
    }

    /// Parses 32 big-endian bytes. Zero, and n or more, are refused.
    #[inline]
    pub fn from_secret_bytes(mut bytes: [u8; 32]) -> Result<Self, Error> {
        let key = Self::parse(&bytes);
        bytes::wipe(&mut bytes);
        key
    }

    /// As [`from_secret_bytes`](Self::from_secret_bytes), also refusing any length but 32.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse(bytes.try_into().map_err(|_| Error::InvalidSecretKey)?)
    }

    #[inline]
    pub(crate) fn parse(bytes: &[u8; 32]) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        let (scalar, valid) = Scalar::from_bytes_nonzero(bytes);
        Self::checked(scalar, valid).ok_or(Error::InvalidSecretKey)
    }

    /// `scalar` as a key, unless `valid` is zero.
    #[inline]
    fn checked(scalar: Scalar, valid: u64) -> Option<Self> {
        let key = Self(scalar);
        // Public: whether a value is a valid key. The caller sees it, or throws the value away.
        (ct::declassify(valid) != 0).then_some(key)
    }

    /// The key as 32 big-endian bytes. Wiping them is up to the caller.
    #[inline]
    pub fn to_secret_bytes(&self) -> [u8; 32] {
        self.0.to_be_bytes()
    }

    /// The key as a scalar. Wiping it is up to the caller.
    #[inline]
    pub fn to_scalar(&self) -> Scalar {
        self.0
    }

    /// n minus the key.
    #[must_use]
    #[inline]
    pub fn negate(&self) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        Self(-self.0)
    }

    /// The key plus `tweak`. Fails if that is zero.
    #[inline]
    pub fn add_tweak(&self, tweak: &Scalar) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        Self::try_from(self.0 + *tweak).map_err(|_| Error::InvalidTweak)
    }

    /// The key times `tweak`. Fails if `tweak` is zero.
    #[inline]
    pub fn mul_tweak(&self, tweak: &Scalar) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        Self::try_from(self.0 * *tweak).map_err(|_| Error::InvalidTweak)
    }
}

impl TryFrom<Scalar> for SecretKey {
    type Error = Error;

    #[inline]
    fn try_from(scalar: Scalar) -> Result<Self, Error> {
        Self::checked(scalar, scalar.nonzero_mask()).ok_or(Error::InvalidSecretKey)
    }
}

impl From<SecretKey> for Scalar {
    fn from(key: SecretKey) -> Self {
        key.0
    }
}

/// Parses 64 hex digits.
impl FromStr for SecretKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(&*hex::decode(text)?)
    }
}

/// Parses 64 hex digits, big-endian.
impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_be_bytes(*hex::decode(text)?)
    }
}

impl ConstantTimeEq for SecretKey {
    fn ct_eq(&self, other: &Self) -> Choice {
        self.0.ct_eq(&other.0)
    }
}

/// Reveals nothing but the answer.
impl PartialEq for SecretKey {
    fn eq(&self, other: &Self) -> bool {
        // Public: the answer, which the caller asked for as a `bool`.
        ct::reveal(self.ct_eq(other))
    }
}

impl Eq for SecretKey {}

impl Drop for SecretKey {
    #[inline]
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl ZeroizeOnDrop for SecretKey {}

redact_debug!(SecretKey);
