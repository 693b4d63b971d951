//! Scalars, inversion, recoding and the group, against big integers and libsecp256k1.

extern crate std;

#[cfg(feature = "alloc")]
mod batches;
#[cfg(target_arch = "x86_64")]
mod bounds;
mod kernels;
mod proofs;

use std::vec::Vec;

use num_bigint::BigUint;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::digits::{Recoded, digits};
use super::eisenstein::{BETA_POWERS, ENTRIES, times_unit};
use super::scalar::N;
use super::{Affine, Blinding, Fe, Point, Scalar, mul_x_only};
use crate::backend::limbs::from_hex;
use crate::backend::portable::P;
use crate::backend::tests::{big, samples};

const LAMBDA: Scalar =
    Scalar(from_hex("5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72"));
const UNITS: [u64; 6] = [0, 1, 2, 4, 5, 6];

fn eisenstein([a, b]: [i8; 2]) -> Scalar {
    let signed =
        |x: i8| Scalar::from(u64::from(x.unsigned_abs())).negate_if(u8::from(x < 0).into());
    signed(a) + signed(b) * LAMBDA
}

fn random_scalars(seed: u64, count: usize) -> Vec<Scalar> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    (0..count)
        .map(|_| Scalar::from_limbs_reduced(&core::array::from_fn(|_| rng.next_u64())))
        .collect()
}

/// Non-zero scalars with lone, leading or missing digits, and with the longest halves.
fn extreme_scalars() -> Vec<Scalar> {
    let nine_to = |power| (0..power).fold(Scalar::ONE, |product, _| product * Scalar::from(9));
    let half = Scalar::from(2).invert();
    let mut scalars = Vec::new();
    for (i, entry) in ENTRIES.into_iter().enumerate() {
        let digit = eisenstein(times_unit(entry, UNITS[i % 6]));
        scalars.extend([digit, digit * nine_to(3 * i), nine_to(40) - digit]);
    }
    for unit in UNITS {
        let unit = eisenstein(times_unit([1, 0], unit));
        scalars.extend([unit, unit * half, unit * half + Scalar::ONE, unit * nine_to(40)]);
    }
    for (i, entry) in ENTRIES.into_iter().enumerate() {
        let top = eisenstein(times_unit(ENTRIES[i % 3], UNITS[i % 6])) * Scalar::from(9);
        scalars.push((top - eisenstein(times_unit(entry, UNITS[i % 6]))) * nine_to(39));
    }
    // For one of these, the last window of k·G is a doubling.
    let top = Scalar([0, 0, 0, 1 << 60]);
    scalars.extend([
        Scalar::from(2),
        top * Scalar::from(2),
        top * Scalar::from(30),
        top * Scalar::from(34),
    ]);
    scalars.extend(samples(4, 20).iter().map(Scalar::from_limbs_reduced));
    scalars.retain(|&scalar| scalar != Scalar::ZERO);
    scalars
}

/// k·G from libsecp256k1.
fn expected(k: Scalar) -> Option<[u8; 33]> {
    let key = secp256k1::SecretKey::from_secret_bytes(k.to_be_bytes()).ok()?;
    Some(secp256k1::PublicKey::from_secret_key(&key).serialize())
}

fn bytes(point: Point) -> Option<[u8; 33]> {
    point.to_affine_vartime().map(Affine::to_compressed)
}

fn affine(k: Scalar) -> Affine {
    Point::mul_generator_vartime(&k).to_affine_vartime().unwrap()
}

#[test]
fn constants_follow_from_their_definitions() {
    assert_eq!(big(&P), (BigUint::from(1_u8) << 256) - (1_u64 << 32) - 977_u16);
    assert!(Affine::GENERATOR.is_on_curve_vartime());
    assert!((Point::GENERATOR * Scalar::MAX + Point::GENERATOR).is_infinity());
    assert_eq!(LAMBDA * LAMBDA + LAMBDA, Scalar::MAX);
    let mut power = Scalar::ONE;
    for beta in BETA_POWERS {
        let image = Affine { x: Affine::GENERATOR.x * Fe(beta), y: Affine::GENERATOR.y };
        assert_eq!(Some(image.to_compressed()), expected(power));
        power = power * LAMBDA;
    }
}

#[test]
fn scalar_arithmetic_matches_big_integers() {
    let n = &big(&N);
    let mut scalars: Vec<_> = samples(5, 400).iter().map(Scalar::from_limbs_reduced).collect();
    scalars.extend([Scalar::MAX, Scalar::MAX].into_iter().chain(extreme_scalars()));
    for pair in scalars.windows(2) {
        let (x, y) = (pair[0], pair[1]);
        let a = &big(&x.0);
        let b = &big(&y.0);
        assert_eq!(big(&(x + y).0), (a + b) % n);
        assert_eq!(big(&(x - y).0), (a + n - b) % n);
        assert_eq!(big(&(x * y).0), a * b % n);
        assert_eq!(bool::from(x.is_high()), a * 2_u8 > *n);
        assert_eq!(x.invert(), x.invert_vartime());
        assert_eq!(big(&x.invert().0), a.modinv(n).unwrap_or_default());
    }
    for (offset, valid) in [(-1, true), (0, false), (1, false)] {
        let value = crate::backend::limbs::to_be_bytes(&[
            N[0].wrapping_add_signed(offset),
            N[1],
            N[2],
            N[3],
        ]);
        assert_eq!(Scalar::from_be_bytes(value).is_ok(), valid);
    }
}

#[test]
fn inverses_roots_and_halves_are_right() {
    let p = &big(&P);
    for value in samples(6, 300).into_iter().chain(random_scalars(7, 100).iter().map(|k| k.0)) {
        let x = Fe(value);
        let a = big(&value) % p;
        let inverse = big(&x.invert().to_limbs());
        assert_eq!(&inverse * &a % p, BigUint::from(a != BigUint::ZERO));
        assert_eq!(inverse == BigUint::ZERO, a == BigUint::ZERO);
        assert_eq!(big(&x.invert_vartime().to_limbs()), inverse);
        assert_eq!(big(&x.half().to_limbs()) * 2_u8 % p, a);
        let (root, is_root) = x.sqrt();
        let square = if is_root.into() { a } else { p - a };
        assert_eq!(big(&root.to_limbs()).pow(2) % p, square);
        assert_eq!(x.is_square_vartime(), bool::from(is_root));
    }
}

#[test]
fn digits_add_up_to_the_scalar() {
    for k in extreme_scalars().into_iter().chain(random_scalars(8, 2000)).chain([Scalar::ZERO]) {
        let recoded = Recoded::new(&k);
        let sum = digits::<u64>(|_| &recoded).iter().rev().fold(Scalar::ZERO, |sum, digit| {
            let entry = (digit.entry() as usize).checked_sub(1).map_or([0, 0], |i| ENTRIES[i]);
            sum * Scalar::from(9) + eisenstein(times_unit(entry, digit.0 >> 4))
        });
        assert_eq!(sum, k);
    }
}

#[test]
fn the_example_in_the_design_page_has_the_digits_that_it_shows() {
    let k = Scalar::from(250) + Scalar::from(100) * LAMBDA;
    let recoded = Recoded::new(&k);
    let digits = digits::<u64>(|_| &recoded);
    let shown = digits[..3].iter().map(|digit| (ENTRIES[digit.index() as usize], digit.0 >> 4));
    assert!(shown.eq([([3, 2], 1), ([2, 1], 6), ([3, 1], 0)]));
    assert!(digits[3..].iter().all(|digit| digit.entry() == 0));
}

#[test]
fn every_multiplication_matches_libsecp256k1() {
    let [base, offset] = random_scalars(9, 2)[..] else { unreachable!() };
    let point = Point::mul_generator(&base);
    let blinding = Blinding::new(offset, Fe(base.0));
    for k in
        extreme_scalars().into_iter().chain(random_scalars(10, 20)).chain([Scalar::ZERO, offset])
    {
        let plain = expected(k);
        let product = expected(k * base);
        assert_eq!(bytes(Point::mul_generator(&k)), plain);
        assert_eq!(bytes(Point::mul_generator_vartime(&k)), plain);
        assert_eq!(bytes(blinding.mul_generator(&k)), plain);
        assert_eq!(bytes(point * k), product);
        assert_eq!(bytes(point.mul_vartime(&k)), product);
        assert_eq!(bytes(point.mul_add_generator_vartime(&k, &-(k * base))), None);
        assert!(
            (Point::INFINITY * k).is_infinity() && Point::INFINITY.mul_vartime(&k).is_infinity()
        );
    }
}

#[test]
fn addition_is_complete() {
    let k = random_scalars(11, 1)[0];
    let scalars = [Scalar::ZERO, k, -k, k * LAMBDA, -k * LAMBDA, k + k];
    for a in scalars {
        for b in scalars {
            let p = Point::mul_generator(&a);
            let q = Point::GENERATOR * b;
            assert_eq!(bytes(p + q), expected(a + b));
            assert_eq!(bytes(p.add_vartime(&q)), expected(a + b));
            assert_eq!(p == q, a == b);
            if let Some(q) = q.to_affine_vartime() {
                assert_eq!(bytes(p.add_affine_vartime(&q)), expected(a + b));
            }
        }
    }
}

#[test]
fn x_only_multiplication_takes_fractions_and_refuses_the_twist() {
    let [base, k, d] = random_scalars(12, 3)[..] else { unreachable!() };
    let x = affine(base).x;
    let d = Fe(d.0);
    let product = affine(base * k).x.to_bytes();
    assert_eq!(mul_x_only(x, None, &k, false).map(Fe::to_bytes), Some(product));
    assert_eq!(mul_x_only(x * d, Some(d), &k, true).map(Fe::to_bytes), Some(product));
    assert!(mul_x_only(Fe::from_u64(5) * d, Some(d), &k, false).is_none());
    assert!(mul_x_only(x, Some(Fe::ZERO), &k, false).is_none());
}

#[test]
fn multi_scalar_multiplication_survives_repeats_and_cancellation() {
    let mut scalars = random_scalars(13, 140);
    let mut bases = random_scalars(14, 140);
    (scalars[1], bases[1]) = (scalars[0], bases[0]);
    (scalars[3], bases[3]) = (scalars[2], -bases[2]);
    (scalars[4], bases[5], scalars[6]) = (Scalar::ZERO, Scalar::ZERO, Scalar::MAX);
    let mut points: Vec<_> = bases.iter().map(Point::mul_generator_vartime).collect();
    points[7] = affine(bases[7]).into();
    for count in [0, 1, 2, 4, 8, 9, 10, 18, 79, 80, 140] {
        let total = (0..count).fold(Scalar::ZERO, |sum, i| sum + scalars[i] * bases[i]);
        let terms = (0..count).map(|i| (scalars[i], points[i]));
        assert_eq!(bytes(super::sum_on_stack(terms)), expected(total), "{count} terms");
    }
}
