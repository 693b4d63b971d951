//! Key creation, parsing, sums and ECDH.

use alloc::vec::Vec;

use zeroize::Zeroizing;

use super::{lift, secret_scalars};
use crate::arith::{self, Affine, Fe};
use crate::ecdh::{self, SharedSecret};
use crate::{Backend, Error, PublicKey, SecretKey, XOnlyPublicKey};

/// [`SecretKey::public_key`] for each key.
pub fn public_keys(backend: Backend, keys: &[SecretKey]) -> Vec<PublicKey> {
    let _steady = crate::ct::SteadyTiming::enter();
    let scalars = secret_scalars(keys.iter().map(SecretKey::to_scalar));
    arith::batch::mul_generator(backend, &scalars).iter().map(PublicKey::publish).collect()
}

/// [`PublicKey::from_slice`] for each encoding. Their lengths may differ.
pub fn parse_public_keys<B: AsRef<[u8]>>(
    backend: Backend,
    encodings: &[B],
) -> Vec<Result<PublicKey, Error>> {
    let xs = encodings.iter().map(|bytes| PublicKey::split_compressed(bytes.as_ref()));
    let finish = |(lifted, bytes): (Option<Affine>, &B)| {
        let point = lifted.or_else(|| PublicKey::parse_uncompressed(bytes.as_ref()));
        point.map(PublicKey).ok_or(Error::InvalidPublicKey)
    };
    lift(backend, xs).zip(encodings).map(finish).collect()
}

/// [`XOnlyPublicKey::from_byte_array`] for each encoding.
pub fn parse_x_only_public_keys(
    backend: Backend,
    encodings: &[[u8; 32]],
) -> Vec<Result<XOnlyPublicKey, Error>> {
    let xs = encodings.iter().map(|bytes| Some((Fe::from_bytes_vartime(bytes)?, false)));
    lift(backend, xs).map(|key| key.map(XOnlyPublicKey).ok_or(Error::InvalidPublicKey)).collect()
}

/// [`PublicKey::combine`] for each pair.
pub fn combine(
    backend: Backend,
    pairs: &[(PublicKey, PublicKey)],
) -> Vec<Result<PublicKey, Error>> {
    let pairs: Vec<_> = pairs.iter().map(|(a, b)| [&a.0, &b.0]).collect();
    let sums = arith::batch::add_vartime(backend, &pairs);
    sums.into_iter().map(|sum| sum.map(PublicKey).ok_or(Error::InvalidPublicKeySum)).collect()
}

/// [`SharedSecret::new`] for each pair.
pub fn shared_secrets(backend: Backend, items: &[(PublicKey, &SecretKey)]) -> Vec<SharedSecret> {
    let _steady = crate::ct::SteadyTiming::enter();
    products(backend, items).iter().map(SharedSecret::from_point).collect()
}

/// [`ecdh::shared_secret_point`] for each pair. The result is wiped on drop.
pub fn shared_secret_points(
    backend: Backend,
    items: &[(PublicKey, &SecretKey)],
) -> Zeroizing<Vec<[u8; 64]>> {
    let _steady = crate::ct::SteadyTiming::enter();
    Zeroizing::new(products(backend, items).iter().map(ecdh::coordinates).collect())
}

fn products(backend: Backend, items: &[(PublicKey, &SecretKey)]) -> Zeroizing<Vec<Affine>> {
    let points: Vec<_> = items.iter().map(|(point, _)| point.0).collect();
    arith::batch::mul(backend, &points, &secret_scalars(items.iter().map(|(_, key)| key.0)))
}
