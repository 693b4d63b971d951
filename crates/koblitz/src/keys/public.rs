//! Full public keys.

use core::borrow::Borrow;
use core::str::FromStr;

use super::{Parity, SecretKey};
use crate::arith::{Affine, Fe};
use crate::hex::{self, compare_as_bytes, display_as_hex};
use crate::{Error, Point, Scalar};

/// A point on the curve other than infinity. Keys are ordered by their compressed encoding.
///
/// ```
/// use koblitz::PublicKey;
///
/// let key: PublicKey =
///     "0279be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798".parse()?;
/// assert_eq!(PublicKey::from_slice(&key.serialize_uncompressed())?, key);
/// assert!(key.combine(&key.negate()).is_err());
/// # Ok::<(), koblitz::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct PublicKey(pub(crate) Affine);

impl PublicKey {
    /// `key` times the generator, in constant time.
    pub fn from_secret_key(key: &SecretKey) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        Self::publish(&key.point(None))
    }

    /// Wraps a secret multiple of the generator.
    pub(crate) fn publish(point: &Affine) -> Self {
        // Public: a public key or a public nonce, which hides its discrete logarithm.
        Self(point.declassify())
    }

    /// Parses a compressed (33 bytes), uncompressed or hybrid (65 bytes) key.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        let point = match Self::split_compressed(bytes) {
            Some((x, odd)) => Affine::lift_x_vartime(x, odd),
            None => Self::parse_uncompressed(bytes),
        };
        point.map(Self).ok_or(Error::InvalidPublicKey)
    }

    /// Parses a compressed key.
    pub fn from_byte_array_compressed(bytes: [u8; 33]) -> Result<Self, Error> {
        Self::from_slice(&bytes)
    }

    /// Parses an uncompressed or hybrid key.
    pub fn from_byte_array_uncompressed(bytes: [u8; 65]) -> Result<Self, Error> {
        Self::from_slice(&bytes)
    }

    /// The x of a compressed key and whether its y is odd. The x may be off the curve.
    pub(crate) fn split_compressed(bytes: &[u8]) -> Option<(Fe, bool)> {
        let [tag @ (2 | 3), x @ ..] = bytes else { return None };
        Some((Fe::from_bytes_vartime(x.try_into().ok()?)?, *tag == 3))
    }

    pub(crate) fn parse_uncompressed(bytes: &[u8]) -> Option<Affine> {
        let [tag, coordinates @ ..] = bytes else { return None };
        let ([x, y], []) = coordinates.as_chunks::<32>() else { return None };
        if *tag != 4 && *tag != 6 + (y[31] & 1) {
            return None;
        }
        let point = Affine { x: Fe::from_bytes_vartime(x)?, y: Fe::from_bytes_vartime(y)? };
        point.is_on_curve_vartime().then_some(point)
    }

    /// The compressed encoding: 2 or 3 for an even or odd y, then x.
    pub fn serialize(&self) -> [u8; 33] {
        self.0.to_compressed()
    }

    /// The uncompressed encoding: 4, x, y.
    pub fn serialize_uncompressed(&self) -> [u8; 65] {
        let mut bytes = [4; 65];
        bytes[1..33].copy_from_slice(&self.0.x.to_bytes());
        bytes[33..].copy_from_slice(&self.0.y.to_bytes());
        bytes
    }

    /// The point with the same x and the other y.
    #[must_use]
    pub fn negate(self) -> Self {
        Self(-self.0)
    }

    /// The key plus `tweak` times the generator. Fails if that is infinity.
    ///
    /// The time taken depends on `tweak`, as in libsecp256k1.
    pub fn add_exp_tweak(self, tweak: &Scalar) -> Result<Self, Error> {
        self.0.add_generator_vartime(tweak).map(Self).ok_or(Error::InvalidTweak)
    }

    /// The key times `tweak`. Fails if `tweak` is zero.
    ///
    /// This is constant time, because wallets pass secret keys here. For a public scalar,
    /// [`Point::mul_vartime`] is faster.
    pub fn mul_tweak(self, tweak: &Scalar) -> Result<Self, Error> {
        let _steady = crate::ct::SteadyTiming::enter();
        let factor = SecretKey::try_from(*tweak).map_err(|_| Error::InvalidTweak)?;
        Ok(Self(self.mul_secret(&factor)))
    }

    /// The Diffie-Hellman point, which stays secret. The order is prime, so it is not infinity.
    pub(crate) fn mul_secret(&self, key: &SecretKey) -> Affine {
        zeroize::Zeroizing::new(Point::from(self.0) * key.0).to_affine().0
    }

    /// The sum of two keys. Fails if that is infinity.
    pub fn combine(&self, other: &Self) -> Result<Self, Error> {
        Self::combine_keys(&[self, other])
    }

    /// The sum of `keys`. Fails if the total is infinity; a partial sum may be.
    pub fn combine_keys(keys: &[&Self]) -> Result<Self, Error> {
        Self::sum(keys.iter().map(|key| key.0)).map(Self).ok_or(Error::InvalidPublicKeySum)
    }

    /// The sum of public points, or `None` for infinity.
    pub(crate) fn sum(points: impl IntoIterator<Item = Affine>) -> Option<Affine> {
        let add = |sum: Point, point| sum.add_affine_vartime(&point);
        points.into_iter().fold(Point::INFINITY, add).to_affine_vartime()
    }

    pub(crate) fn parity(&self) -> Parity {
        if self.0.y.is_odd().into() { Parity::Odd } else { Parity::Even }
    }
}

impl SecretKey {
    /// The key times the generator.
    pub fn public_key(&self) -> PublicKey {
        PublicKey::from_secret_key(self)
    }
}

/// Sorts keys by their compressed encoding, which is BIP-327's `KeySort`.
pub fn sort_pubkeys<K: Borrow<PublicKey>>(keys: &mut [K]) {
    keys.sort_unstable_by(|a, b| a.borrow().cmp(b.borrow()));
}

impl From<PublicKey> for Point {
    fn from(key: PublicKey) -> Self {
        key.0.into()
    }
}

/// Fails for infinity. It is constant time otherwise, so the point may come from a secret scalar.
impl TryFrom<Point> for PublicKey {
    type Error = Error;

    fn try_from(point: Point) -> Result<Self, Error> {
        let (point, infinity) = point.to_affine();
        // Public: whether the conversion fails, which the caller sees.
        if crate::ct::reveal(infinity) {
            return Err(Error::InvalidPublicKey);
        }
        Ok(Self(point))
    }
}

/// Parses 66 or 130 hex digits.
impl FromStr for PublicKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.len() {
            130 => Self::from_slice(&*hex::decode::<65>(text)?),
            _ => Self::from_slice(&*hex::decode::<33>(text)?),
        }
    }
}

display_as_hex!(PublicKey, serialize);
compare_as_bytes!(PublicKey, serialize);
