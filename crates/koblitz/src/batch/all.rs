//! One verdict for many Schnorr signatures and taproot commitments.
//!
//! Each item claims that a sum of points is infinity: R + e·P - s·G for a signature, and
//! Q - P - t·G for a commitment. If one claim is false, then a combination of them all with random
//! coefficients is infinity for at most one value of that claim's coefficient.

use alloc::vec::Vec;

use super::{TaprootCommitment, verify_commitments, verify_schnorr};
use crate::arith::{self, Fe};
use crate::hash::TaggedHash;
use crate::{Backend, Error, Parity, Point, Scalar, XOnlyPublicKey, bytes, schnorr};

type Signed<'a> = (schnorr::Signature, &'a [u8], XOnlyPublicKey);

const SEED: TaggedHash = TaggedHash::new(b"koblitz/batch/seed");
const COEFFICIENTS: TaggedHash = TaggedHash::new(b"koblitz/batch/coefficients");

/// The first byte of each item in the seed's hash.
const SIGNATURE_KIND: u8 = 0;
const COMMITMENT_KIND: u8 = 1;

/// Checks that every signature and every commitment is valid. On thousands of signatures it is
/// two to three times faster than [`verify_schnorr`], but it cannot tell which item is bad.
///
/// It never refuses valid items. It checks a random combination of the items, with 128-bit
/// coefficients that are hashed from all of them, so it needs no generator and always gives the
/// same answer. Finding a bad batch that passes takes about 2^128 attempts.
///
/// # Errors
/// [`Error::IncorrectBatch`]. [`verify_schnorr`] and [`verify_commitments`] then find the culprits.
///
/// ```
/// use koblitz::batch::{self, TaprootCommitment};
/// use koblitz::{Backend, Keypair, schnorr};
///
/// let keypair = Keypair::from_secret_bytes([7; 32])?;
/// let (key, _) = keypair.x_only_public_key();
/// let signatures = [(schnorr::sign_no_aux_rand(b"hello", &keypair), &b"hello"[..], key)];
///
/// let (output, parity) = key.tap_tweak(Some(&[1; 32]))?;
/// let commitment =
///     TaprootCommitment::from_merkle_root(key, Some(&[1; 32]), output.to_byte_array(), parity)?;
/// batch::verify_all(Backend::best(), &signatures, &[commitment])?;
/// # Ok::<(), koblitz::Error>(())
/// ```
pub fn verify_all(
    backend: Backend,
    signatures: &[(schnorr::Signature, &[u8], XOnlyPublicKey)],
    commitments: &[TaprootCommitment],
) -> Result<(), Error> {
    // The combination has a fixed cost, which a few items do not repay.
    let valid = if signatures.len() + commitments.len() <= 4 * backend.lanes() {
        verify_schnorr(backend, signatures).iter().all(Result::is_ok)
            && verify_commitments(backend, commitments).iter().all(Result::is_ok)
    } else {
        combination(backend, signatures, commitments).is_some_and(|sum| sum.is_infinity())
    };
    valid.then_some(()).ok_or(Error::IncorrectBatch)
}

/// `None` if a number is out of range, or an x is not on the curve.
fn combination(
    backend: Backend,
    signatures: &[Signed<'_>],
    commitments: &[TaprootCommitment],
) -> Option<Point> {
    let mut xs = Vec::with_capacity(signatures.len() + commitments.len());
    for (signature, ..) in signatures {
        let (r, _s) = bytes::split::<64, 32, 32>(signature.as_byte_array());
        xs.push((Fe::from_bytes_vartime(r)?, false));
    }
    for commitment in commitments {
        xs.push((Fe::from_bytes_vartime(&commitment.output)?, commitment.parity == Parity::Odd));
    }
    let lifted = arith::batch::lift_x_vartime(backend, &xs);
    let mut weighted = lifted.into_iter().zip(coefficients(seed(signatures, commitments)));

    let mut terms = Vec::with_capacity(2 * xs.len());
    let mut generator_factor = Scalar::ZERO;
    for ((signature, message, key), (nonce, coefficient)) in signatures.iter().zip(&mut weighted) {
        let (minus_challenge, s) = signature.coefficients(message, key)?;
        terms.push((coefficient, nonce?));
        terms.push((-(coefficient * minus_challenge), key.0));
        generator_factor = generator_factor - coefficient * s;
    }
    for (commitment, (output, coefficient)) in commitments.iter().zip(weighted) {
        terms.push((coefficient, output?));
        terms.push((coefficient, -commitment.internal.0));
        generator_factor = generator_factor - coefficient * commitment.tweak;
    }
    let sum = arith::batch::multi_mul_affine_vartime(backend, &terms);
    Some(sum.add_vartime(&Point::mul_generator_vartime(&generator_factor)))
}

/// A hash of the count and of every item. No two batches have one encoding.
fn seed(signatures: &[Signed<'_>], commitments: &[TaprootCommitment]) -> [u8; 32] {
    let mut hasher = SEED.hasher();
    hasher.update(&((signatures.len() + commitments.len()) as u64).to_be_bytes());
    for (signature, message, key) in signatures {
        hasher.update(&bytes::concat::<105>(&[
            &[SIGNATURE_KIND],
            signature.as_byte_array(),
            &key.to_byte_array(),
            &(message.len() as u64).to_be_bytes(),
        ]));
        hasher.update(message);
    }
    for commitment in commitments {
        hasher.update(&bytes::concat::<98>(&[
            &[COMMITMENT_KIND, commitment.parity.to_u8()],
            &commitment.output,
            &commitment.internal.to_byte_array(),
            &commitment.tweak.to_be_bytes(),
        ]));
    }
    hasher.finalize()
}

/// Endless 128-bit numbers, two from each hash of the seed and a counter.
fn coefficients(seed: [u8; 32]) -> impl Iterator<Item = Scalar> {
    (0_u64..).flat_map(move |counter| {
        let hash = COEFFICIENTS.hash(&[&seed, &counter.to_be_bytes()]);
        let (first, second) = bytes::split::<32, 16, 16>(&hash);
        [first, second].map(|half| Scalar::from_be_bytes_reduced(bytes::concat(&[&[0; 16], half])))
    })
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeSet;

    use super::*;
    use crate::SecretKey;

    fn key(byte: u8) -> XOnlyPublicKey {
        SecretKey::from_secret_bytes([byte; 32]).unwrap().x_only_public_key().0
    }

    #[test]
    fn every_part_of_every_item_changes_the_seed() {
        let signature = schnorr::Signature::from_byte_array([1; 64]);
        let signed = |message| (signature, message, key(1));
        let commitment = TaprootCommitment::new(key(1), Scalar::ONE, [1; 32], Parity::Even);
        let pair = [signed(&b"ab"[..]), signed(&b"c"[..])];

        let mut seeds = alloc::vec![
            seed(&pair, &[commitment]),
            seed(&pair, &[]),
            seed(&pair, &[commitment; 2]),
            seed(&pair[..1], &[commitment]),
            seed(&[pair[1], pair[0]], &[commitment]),
            seed(&[signed(b"a"), signed(b"bc")], &[commitment]),
            seed(&[pair[0], signed(b"d")], &[commitment]),
            seed(&[pair[0], (signature, b"c", key(2))], &[commitment]),
            seed(&pair, &[TaprootCommitment { internal: key(2), ..commitment }]),
            seed(&pair, &[TaprootCommitment { tweak: Scalar::MAX, ..commitment }]),
            seed(&pair, &[TaprootCommitment { parity: Parity::Odd, ..commitment }]),
        ];
        for at in 0..64 {
            let mut bytes = [1; 64];
            bytes[at] = 2;
            let changed = (schnorr::Signature::from_byte_array(bytes), &b"c"[..], key(1));
            seeds.push(seed(&[pair[0], changed], &[commitment]));
            if let Some(&output) = bytes.first_chunk().filter(|_| at < 32) {
                seeds.push(seed(&pair, &[TaprootCommitment { output, ..commitment }]));
            }
        }
        assert_eq!(seeds.iter().collect::<BTreeSet<_>>().len(), seeds.len());
    }

    #[test]
    fn coefficients_differ_and_use_all_128_bits() {
        let drawn = [[0; 32], [1; 32]].into_iter().flat_map(|seed| coefficients(seed).take(32));
        let drawn: BTreeSet<_> = drawn.map(Scalar::to_be_bytes).collect();
        assert_eq!(drawn.len(), 64);
        let used = (0..32).map(|at| drawn.iter().fold(0, |bits, bytes| bits | bytes[at]));
        assert!(used.eq([[0; 16], [0xff; 16]].concat()));
    }
}
