//! Many independent operations at once, one in each SIMD lane and with shared inversions.
//!
//! Each function returns one result per item, in order, and each result is exactly that of the
//! single call, whatever the other items hold. Only [`verify_all`] differs: it gives one verdict
//! for all. Batches of a few thousand items run fastest. Functions that take secret keys are
//! constant time in them.
//!
//! ```
//! use koblitz::{Backend, Error, Message, SecretKey, batch, ecdsa::HighS};
//!
//! let backend = Backend::best();
//! let secrets = [SecretKey::from_secret_bytes([7; 32])?, SecretKey::from_secret_bytes([9; 32])?];
//! let message = Message::from_digest([1; 32]);
//!
//! let keys = batch::public_keys(backend, &secrets);
//! let signatures = batch::sign_ecdsa(backend, &[(message, &secrets[0]), (message, &secrets[1])]);
//!
//! let items = [(signatures[0], message, keys[0]), (signatures[1], message, keys[0])];
//! let verdicts = batch::verify_ecdsa(backend, &items, HighS::Reject);
//! assert_eq!(verdicts, [Ok(()), Err(Error::IncorrectSignature)]);
//! # Ok::<(), Error>(())
//! ```

mod all;
mod commitment;
mod keys;
mod sign;
mod verify;

use alloc::vec::Vec;

use zeroize::Zeroizing;

pub use all::verify_all;
pub use commitment::{TaprootCommitment, verify_commitments};
pub use keys::{
    combine, parse_public_keys, parse_x_only_public_keys, public_keys, shared_secret_points,
    shared_secrets,
};
pub use sign::{sign_ecdsa, sign_ecdsa_recoverable, sign_schnorr};
pub use verify::{recover, verify_ecdsa, verify_schnorr};

use crate::arith::{self, Affine, Fe};
use crate::{Backend, Point, Scalar};

/// [`Point::multi_mul_vartime`] on this back end, for public values only.
pub fn multi_mul_vartime(backend: Backend, terms: &[(Scalar, Point)]) -> Point {
    arith::batch::multi_mul_vartime(backend, terms)
}

/// Collects secrets in one allocation, so that no copy is left behind by growth.
fn secret_scalars(scalars: impl ExactSizeIterator<Item = Scalar>) -> Zeroizing<Vec<Scalar>> {
    let mut all = Zeroizing::new(Vec::with_capacity(scalars.len()));
    all.extend(scalars);
    all
}

/// Runs `operation` on the items that are present, and puts its results in their places.
fn for_present<T, U>(
    items: impl Iterator<Item = Option<T>>,
    operation: impl FnOnce(&[T]) -> Vec<Option<U>>,
) -> impl Iterator<Item = Option<U>> {
    let mut present = Vec::with_capacity(items.size_hint().0);
    let places: Vec<bool> =
        items.map(|item| item.map(|item| present.push(item)).is_some()).collect();
    let mut results = operation(&present).into_iter();
    places.into_iter().map(move |present| if present { results.next()? } else { None })
}

/// The point for each x and parity. `None` if it is absent or off the curve.
fn lift(
    backend: Backend,
    items: impl Iterator<Item = Option<(Fe, bool)>>,
) -> impl Iterator<Item = Option<Affine>> {
    for_present(items, move |xs| arith::batch::lift_x_vartime(backend, xs))
}

/// a·P + b·G for each (P, (a, b)). `None` if the item is absent or the sum is infinity.
fn mul_add(
    backend: Backend,
    items: impl Iterator<Item = Option<(Affine, (Scalar, Scalar))>>,
) -> impl Iterator<Item = Option<Affine>> {
    for_present(items, move |terms| {
        let (points, (a, b)): (Vec<_>, (Vec<_>, Vec<_>)) = terms.iter().copied().unzip();
        arith::batch::mul_add_generator_vartime(backend, &points, &a, &b)
    })
}
