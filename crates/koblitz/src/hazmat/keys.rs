//! Keys that nothing has checked, and arithmetic on public keys.

use super::blinding;
use crate::arith::{Affine, Fe};
use crate::backend::limbs;
use crate::ellswift::ElligatorSwift;
use crate::{Keypair, Point, PublicKey, SecretKey, SigningContext, XOnlyPublicKey, bytes};

/// The key's x and then its y, each as 32 little-endian bytes.
#[inline]
pub fn to_coordinates(key: &PublicKey) -> [u8; 64] {
    let mut bytes = [0; 64];
    let limbs = [key.0.x.to_limbs(), key.0.y.to_limbs()];
    for (word, limb) in bytes.as_chunks_mut().0.iter_mut().zip(limbs.as_flattened()) {
        *word = limb.to_le_bytes();
    }
    bytes
}

/// Restores what [`to_coordinates`] gave.
///
/// **The point must be on the curve.** Multiplying any other by a secret can reveal that secret,
/// and in a batch it can spoil the other items' results. [`is_on_curve`] checks.
#[inline]
pub fn from_coordinates_unchecked(bytes: &[u8; 64]) -> PublicKey {
    let (x, y) = bytes::split(bytes);
    PublicKey(Affine { x: Fe(limbs::from_le_bytes(x)), y: Fe(limbs::from_le_bytes(y)) })
}

/// Whether a key from [`from_coordinates_unchecked`] is valid.
pub fn is_on_curve(key: &PublicKey) -> bool {
    key.0.is_on_curve_vartime()
}

/// The key as an x-only one. **Its y must be even.**
#[inline]
pub fn x_only_unchecked(key: PublicKey) -> XOnlyPublicKey {
    XOnlyPublicKey(key.0)
}

/// Joins two halves without a multiplication.
///
/// **`public` must be the public key of `secret`.** Two Schnorr signatures under different public
/// keys can reveal the secret one.
#[inline]
pub fn keypair_unchecked(secret: SecretKey, public: PublicKey) -> Keypair {
    Keypair { secret, public }
}

/// [`PublicKey::combine_keys`] for keys that are not in a slice. `None` for infinity.
pub fn sum_vartime(keys: impl IntoIterator<Item = PublicKey>) -> Option<PublicKey> {
    PublicKey::sum(keys.into_iter().map(|key| key.0)).map(PublicKey)
}

/// Each point as a key, or `None` for infinity, with one inversion in all. **The points must be
/// public.**
pub fn from_points_vartime<const N: usize>(points: &[Point; N]) -> [Option<PublicKey>; N] {
    let mut space = [[Fe::ZERO; N]; 2];
    let mut keys = Point::all_to_affine_vartime(points, space.as_flattened_mut());
    core::array::from_fn(|_| keys.next()?.map(PublicKey))
}

/// [`ElligatorSwift::from_seckey`], with blinding.
pub fn ellswift_from_seckey(
    context: Option<&SigningContext>,
    key: &SecretKey,
    aux_rand: Option<[u8; 32]>,
) -> ElligatorSwift {
    ElligatorSwift::from_seckey_blinded(blinding(context), key, aux_rand)
}
