//! The numbers in the arguments that no addition is exceptional, by exact integer arithmetic.
//!
//! The length of a + bω is the square root of its norm a² - ab + b². A number that is not zero in
//! Z[ω] is not zero in the group if its length is below √n. Lengths here are upper bounds, in units
//! of 2^-64.

use super::*;
use crate::arith::digits::{A, A_OVER_N, B, B_OVER_N};
use crate::arith::eisenstein::DIGITS;
use crate::arith::windows::{PUBLIC_BITS, SECRET_BITS, window_count};

const FRACTION_BITS: u32 = 64;

fn whole(value: u32) -> BigUint {
    BigUint::from(value) << FRACTION_BITS
}

fn length(norm: BigUint) -> BigUint {
    (norm << (2 * FRACTION_BITS)).sqrt() + 1_u8
}

fn norm_is_below(length: &BigUint, limit: BigUint) -> bool {
    length.pow(2) < limit << (2 * FRACTION_BITS)
}

fn norm([a, b]: [i8; 2]) -> u32 {
    let a = i32::from(a);
    let b = i32::from(b);
    (a * a - a * b + b * b).unsigned_abs()
}

fn nine_to(power: usize) -> BigUint {
    BigUint::from(9_u8).pow(power as u32)
}

fn longest_digit() -> BigUint {
    length(ENTRIES.into_iter().map(norm).max().unwrap().into())
}

/// Reduction leaves (x + yω) times a number of norm n. Rounding keeps x and y within 1/2 + 2^-128,
/// so the norm of x + yω is at most three times the square of that.
fn longest_scalar() -> BigUint {
    let coefficient = (BigUint::from(1_u8) << 127_u32) + 1_u8;
    length(((big(&N) * 3_u8 * coefficient.pow(2)) >> 256) + 1_u8)
}

/// What is left of a scalar after its `taken` lowest digits. Those add up to less than an eighth of
/// the longest digit, in units of the next.
fn longest_rest(taken: usize) -> BigUint {
    longest_scalar() / nine_to(taken) + longest_digit() / 8_u8 + 2_u8
}

/// The digit at a position, or the 1 that stands in for a zero or a missing one.
fn longest_at(position: usize) -> BigUint {
    match position.cmp(&(DIGITS - 1)) {
        core::cmp::Ordering::Less => longest_digit(),
        core::cmp::Ordering::Equal => whole(2),
        core::cmp::Ordering::Greater => whole(1),
    }
}

#[test]
fn the_basis_has_norm_n_and_its_ratios_are_rounded() {
    let a = big(&A);
    let b = big(&B);
    let n = big(&N);
    assert_eq!(&a * &a + &a * &b + &b * &b, n);
    assert_eq!(a.clone() % &n, &b * big(&LAMBDA.0) % &n);
    // An error of at most one in 2^-384, times a scalar below 2^256.
    for (value, ratio) in [(a, A_OVER_N), (b, B_OVER_N)] {
        let floor = (value << 384) / &n;
        assert!(floor == big(&ratio) || floor + 1_u8 == big(&ratio));
    }
}

#[test]
fn the_digits_are_one_of_each_class_modulo_nine() {
    let digits = ENTRIES.into_iter().flat_map(|entry| UNITS.map(|unit| times_unit(entry, unit)));
    let classes: std::collections::BTreeSet<_> =
        digits.map(|digit| digit.map(|part| part.rem_euclid(9))).collect();
    assert_eq!(classes.len(), 80);
    assert!(!classes.contains(&[0, 0]), "nine divides a digit");
}

#[test]
fn the_top_digit_is_short_and_nothing_is_left_after_it() {
    // The narrowest bound of all: 2.6433 against √7 = 2.6458. No number has the norm 5 or 6.
    let top = longest_rest(DIGITS - 1);
    assert_eq!((&top * 10_000_u32) >> FRACTION_BITS, 26_432_u32.into());
    assert!(norm_is_below(&top, 7_u8.into()));
    assert!((-4..=4).all(|a| (-4..=4).all(|b| !matches!(norm([a, b]), 5 | 6))));
    assert!(norm_is_below(&longest_rest(DIGITS), 1_u8.into()));
}

/// One sum takes every digit: the ladder, and many scalars in lanes.
#[test]
fn a_sum_of_all_digits_stays_short() {
    for taken in 1..DIGITS {
        let sum = (longest_rest(taken) * 9_u8).max(whole(1) * nine_to(DIGITS - taken));
        assert!(norm_is_below(&(sum + longest_digit()), big(&N)), "before digit {taken}");
    }
}

#[test]
#[cfg(feature = "alloc")]
fn sums_of_every_few_digits_stay_short_and_so_does_their_join() {
    let methods = crate::arith::batch::Method::ALL;
    for sums in methods.map(|method| method.sums()).into_iter().filter(|&sums| sums > 1) {
        let end = DIGITS.next_multiple_of(sums);
        let total = |first: usize, step: usize| -> BigUint {
            (first..end).step_by(step).map(|i| longest_at(i) * nine_to(i - first)).sum()
        };
        for first in 0..sums {
            assert!(norm_is_below(&total(first, sums), big(&N)), "sum {first} of {sums}");
        }
        // The step that adds sum 0 is complete, and needs no bound.
        for first in 1..sums {
            assert!(norm_is_below(&total(first, 1), big(&N)), "join {first} of {sums}");
        }
    }
}

#[test]
fn the_lower_windows_of_the_generator_add_up_to_less_than_n() {
    for bits in [SECRET_BITS, PUBLIC_BITS] {
        let term = |window| ((BigUint::from(1_u8) << bits) - 1_u8) << (bits * window);
        assert!((0..window_count(bits) - 1).map(term).sum::<BigUint>() < big(&N));
    }
}
