//! Sums of multiples of public points, in variable time and without the heap.

use super::curve::{Xy, Xyz};
use super::digits::{Recoded, digits};
use super::eisenstein::{BETA_POWERS, DIGITS, Digit, Digits};
use super::ladder::Multiples;
use super::{Point, Scalar};
use crate::backend::element::Tight;
use crate::backend::portable::Portable;

/// Terms that share one chain of multiplications by nine.
const GROUP: usize = 8;
/// From this many terms, buckets are faster than tables.
const BUCKETS_FROM: usize = 80;
/// The 256 buckets of this width take 24 kB of stack.
const MAX_BUCKET_BITS: usize = 9;

fn select_vartime(table: &Multiples<Portable>, digit: Digit<u64>) -> Option<Xy<Portable>> {
    let mut point = table.entries[(digit.entry() as usize).checked_sub(1)?];
    if digit.rotation() != 0 {
        point.x = point.x.mul(&Tight(BETA_POWERS[digit.rotation() as usize]));
    }
    point.y.negate_if(digit.is_negative());
    Some(point)
}

/// Straus's method. All tables must share one Z.
fn interleave(terms: &[(Multiples<Portable>, Digits<u64>)]) -> Xyz<Portable> {
    let mut sum: Option<Xyz<Portable>> = None;
    for position in (0..DIGITS).rev() {
        if let Some(sum) = &mut sum {
            sum.times_nine();
        }
        for (table, digits) in terms {
            match (select_vartime(table, digits[position]), &mut sum) {
                (None, _) => {}
                (Some(term), None) => sum = Some(term.with_unit_z()),
                // A lone term meets no exceptional case: see the `ladder` module.
                (Some(term), Some(sum)) if terms.len() == 1 => *sum = sum.add_distinct(&term).0,
                (Some(term), Some(sum)) => sum.add_affine::<true>(&term),
            }
        }
    }
    sum.map_or(Point::INFINITY.0, |sum| Xyz { xy: sum.xy, z: sum.z.mul(&terms[0].0.z) })
}

fn prepare(scalar: &Scalar, point: &Xyz<Portable>) -> (Multiples<Portable>, Digits<u64>) {
    let recoded = Recoded::new(scalar);
    (Multiples::new(point), digits(|_| &recoded))
}

pub fn mul_vartime(point: &Point, scalar: &Scalar) -> Point {
    Point(interleave(&[prepare(scalar, &point.0)]))
}

fn sum_with_tables(terms: impl Iterator<Item = (Scalar, Point)>) -> Point {
    let mut terms = terms.filter(|(_, point)| !point.is_infinity());
    let mut total = Point::INFINITY;
    while let Some((scalar, point)) = terms.next() {
        let mut group = [prepare(&scalar, &point.0); GROUP];
        let mut len = 1;
        // Each table starts from a multiple of the Z before it; `growth` is the ratio.
        let mut growth = [point.0.z; GROUP];
        for (scalar, point) in terms.by_ref().take(GROUP - 1) {
            let z = group[len - 1].0.z;
            group[len] = prepare(&scalar, &Xyz { xy: point.0.xy.scale(&z), z: point.0.z });
            growth[len] = group[len].0.z;
            group[len].0.z = growth[len].mul(&z);
            len += 1;
        }
        let mut factor = Tight::small(1);
        for i in (0..len - 1).rev() {
            factor = factor.mul(&growth[i + 1]);
            group[i].0.entries = group[i].0.entries.map(|entry| entry.scale(&factor));
            group[i].0.z = group[len - 1].0.z;
        }
        total = total.add_vartime(&Point(interleave(&group[..len])));
    }
    total
}

/// Booth's signed digit, from -2^(bits-1) to 2^(bits-1). It needs no carry from lower windows.
#[inline(always)]
pub fn booth_digit(scalar: &Scalar, bits: usize, window: usize) -> isize {
    let limb = |index: usize| u128::from(scalar.0.get(index).copied().unwrap_or(0));
    let value = match (window * bits).checked_sub(1) {
        None => limb(0) << 1,
        Some(start) => (limb(start / 64 + 1) << 64 | limb(start / 64)) >> (start % 64),
    } as isize
        & ((2 << bits) - 1);
    (value + 1) / 2 - (value >> bits << bits)
}

/// Pippenger's method. A call of its own, so that short sums do not need its stack.
#[inline(never)]
fn sum_with_buckets(terms: impl Iterator<Item = (Scalar, Point)> + Clone, count: usize) -> Point {
    let bits = (count.ilog2() as usize - 2).min(MAX_BUCKET_BITS);
    let mut total = Point::INFINITY;
    for window in (0..257_usize.div_ceil(bits)).rev() {
        let mut buckets = [Point::INFINITY; 1 << (MAX_BUCKET_BITS - 1)];
        for (scalar, point) in terms.clone() {
            let digit = booth_digit(&scalar, bits, window);
            if let Some(index) = digit.unsigned_abs().checked_sub(1) {
                buckets[index] =
                    buckets[index].add_vartime(&if digit < 0 { -point } else { point });
            }
        }
        total = (0..bits).fold(total, |total, _| total.double());
        let mut running = Point::INFINITY;
        for bucket in buckets[..1 << (bits - 1)].iter().rev() {
            running = running.add_vartime(bucket);
            total = total.add_vartime(&running);
        }
    }
    total
}

/// Goes through the terms several times.
pub fn sum_on_stack(terms: impl Iterator<Item = (Scalar, Point)> + Clone) -> Point {
    match terms.clone().count() {
        ..BUCKETS_FROM => sum_with_tables(terms),
        count => sum_with_buckets(terms, count),
    }
}
