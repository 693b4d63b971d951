//! Sums of multiples of many public points: Pippenger's buckets, filled by affine additions.
//!
//! The endomorphism cuts each scalar into halves of 128 bits, and each half into signed digits.
//! Every window has a bucket for each digit's size. A point that finds its bucket taken leaves with
//! the occupant, as a pair, and their sum comes back later like any other point. So no addition
//! waits for another, however unevenly the digits fall, and a thousand share one inversion.

use alloc::vec;
use alloc::vec::Vec;

use super::add_vartime;
use super::pairs::{AddPairs, Adder, Addition, Packed};
use crate::Backend;
use crate::arith::digits::split;
use crate::arith::eisenstein::BETA_POWERS;
use crate::arith::multi::{booth_digit, sum_on_stack};
use crate::arith::{Affine, Fe, Point, Scalar};
use crate::backend::lanes::Field;
use crate::backend::{LaneWork, limbs};

/// From this many terms, the lanes repay their fixed cost.
pub const LANES_FROM: usize = 20;
/// Additions that share one inversion.
const PAIRS: usize = 1024;
/// Longer sums are done in parts, each of which takes about 30 MB.
const MAX_HALVES: usize = 1 << 17;
/// A half's signed digits cover one more bit than it has.
const HALF_BITS: usize = 129;
/// In place of an index: the bucket holds infinity.
const EMPTY: u32 = u32::MAX;

/// Terms whose scalars have at most 128 bits.
struct Halves {
    scalars: Vec<Scalar>,
    /// For each scalar, its point and then the negation of that.
    points: Vec<Packed>,
}

impl Halves {
    fn push_term(&mut self, scalar: &Scalar, point: &Affine) {
        if let [low, high, 0, 0] = scalar.0 {
            return self.push_half(&[low, high, 0], point);
        }
        let [plain, rotated] = split(&scalar.0);
        self.push_half(&plain, point);
        self.push_half(&rotated, &Affine { x: point.x * Fe(BETA_POWERS[1]), y: point.y });
    }

    /// `half` is in two's complement.
    #[inline(always)]
    fn push_half(&mut self, half: &[u64; 3], point: &Affine) {
        let is_negative = half[2] >> 63 == 1;
        let size = limbs::select(limbs::mask(is_negative), &limbs::sub(&[0; 3], half).0, half);
        debug_assert_eq!(size[2], 0);
        self.scalars.push(Scalar([size[0], size[1], 0, 0]));
        let signs = [Packed::new(point), Packed::new(&-*point)];
        self.points.extend([signs[usize::from(is_negative)], signs[usize::from(!is_negative)]]);
    }
}

/// The buckets of all windows, and the additions that are on their way to them.
struct Buckets<'a> {
    backend: Backend,
    adder: &'a mut dyn AddPairs,
    /// The terms' points, and after them the sums.
    points: Vec<Packed>,
    /// Points from this index up are used only once, so their places can be taken again.
    reusable_from: u32,
    /// The first `free_len` are places in `points` that nothing refers to.
    free: Vec<u32>,
    free_len: usize,
    /// Each bucket's point, as an index.
    occupants: Vec<u32>,
    /// The first `queued` wait to be done.
    queue: [Addition; PAIRS],
    queued: usize,
}

impl Buckets<'_> {
    /// Whether a bucket is taken cannot be predicted, so this has no branch. The queue must have room.
    #[inline(always)]
    fn place(&mut self, bucket: u32, point: u32) {
        let occupant = &mut self.occupants[bucket as usize];
        let is_taken = *occupant != EMPTY;
        self.queue[self.queued] = Addition { operands: [*occupant, point], result: EMPTY, bucket };
        self.queued += usize::from(is_taken);
        *occupant = core::hint::select_unpredictable(is_taken, EMPTY, point);
    }

    #[inline(always)]
    fn add(&mut self, bucket: usize, point: u32) {
        self.place(bucket as u32, point);
        while self.queued == PAIRS {
            self.add_queued();
        }
    }

    /// Gives the first `len` additions places for their results, which may be those of any operands.
    fn find_places(&mut self, len: usize) {
        self.free.resize(self.free.len().max(self.free_len + 2 * len), 0);
        let mut free_len = self.free_len;
        for operand in self.queue[..len].iter().flat_map(|addition| addition.operands) {
            self.free[free_len] = operand;
            free_len += usize::from(operand >= self.reusable_from);
        }
        while free_len < len {
            self.free[free_len] = self.points.len() as u32;
            free_len += 1;
            self.points.push(Packed::default());
        }
        self.free_len = free_len - len;
        for (addition, &place) in self.queue[..len].iter_mut().zip(&self.free[self.free_len..]) {
            addition.result = place;
        }
    }

    /// Moves the additions whose operands are equal or opposite to the end. Counts the others.
    fn sort_out_same_x(&mut self, len: usize) -> usize {
        let mut distinct = len;
        for i in (0..len).rev() {
            let [p, q] = self.queue[i].operands;
            if self.points[p as usize].has_x_of(&self.points[q as usize]) {
                distinct -= 1;
                self.queue.swap(i, distinct);
            }
        }
        distinct
    }

    /// The sums of equal or opposite points. They stay on the lanes, since a key may repeat in every
    /// term.
    fn add_same_x(&self, additions: &[Addition]) -> Vec<Option<Affine>> {
        if additions.is_empty() {
            return Vec::new();
        }
        let point = |index: u32| self.points[index as usize].to_affine();
        let operands: Vec<_> = additions.iter().map(|sum| sum.operands.map(point)).collect();
        add_vartime(self.backend, &operands.iter().map(|[p, q]| [p, q]).collect::<Vec<_>>())
    }

    /// Does the queued additions, and places the sums, which may queue as many again.
    fn add_queued(&mut self) {
        let len = core::mem::take(&mut self.queued);
        self.find_places(len);
        let distinct = self.sort_out_same_x(len);
        let other_sums = self.add_same_x(&self.queue[distinct..len]);
        self.adder.add_pairs(&mut self.points, &self.queue[..distinct]);

        // The new queue overwrites the old one, but never ahead of `i`.
        for i in 0..distinct {
            self.place(self.queue[i].bucket, self.queue[i].result);
        }
        for (i, sum) in (distinct..).zip(other_sums) {
            let Addition { bucket, result, .. } = self.queue[i];
            if let Some(sum) = sum {
                self.points[result as usize] = Packed::new(&sum);
                self.place(bucket, result);
            } else {
                self.free[self.free_len] = result;
                self.free_len += 1;
            }
        }
    }

    /// Adds until each bucket's occupant is its whole sum.
    fn settle(&mut self) {
        while self.queued > 0 {
            self.add_queued();
        }
    }

    /// Bucket i of a window is for the digits ±(i + 1).
    fn fill(&mut self, scalars: &[Scalar], bits: usize) {
        for window in 0..HALF_BITS.div_ceil(bits) {
            let first = window << (bits - 1);
            for (term, scalar) in (0_u32..).zip(scalars) {
                let digit = booth_digit(scalar, bits, window);
                if digit != 0 {
                    self.add(first + digit.unsigned_abs() - 1, 2 * term + u32::from(digit < 0));
                }
            }
        }
        self.settle();
    }

    /// In each window, leaves the sum of all buckets in bucket 0, and in bucket 2^j the sum of
    /// those whose number has bit j. It takes two additions a bucket, as running sums do, but in
    /// only one round for each bit.
    ///
    /// A round folds the upper half of the unsorted buckets onto the lower. That upper half is what
    /// has the round's bit, so later rounds fold it onto itself.
    fn fold(&mut self, bits: usize) {
        self.reusable_from = EMPTY;
        for bit in (0..bits - 1).rev() {
            let half = 1 << bit;
            for window in (0..self.occupants.len()).step_by(1 << (bits - 1)) {
                for start in (bit + 1..bits - 1).map(|higher| 1 << higher).chain([0]) {
                    for bucket in (window + start..).take(half) {
                        let upper = self.occupants[bucket + half];
                        if upper != EMPTY {
                            self.add(bucket, upper);
                        }
                    }
                }
            }
            self.settle();
        }
    }

    /// Horner's rule on the folded buckets.
    fn total(&self, bits: usize) -> Point {
        let plus = |total: Point, occupant: u32| match self.points.get(occupant as usize) {
            Some(point) => total.add_affine_vartime(&point.to_affine()),
            None => total,
        };
        let mut total = Point::INFINITY;
        for window in self.occupants.chunks(1 << (bits - 1)).rev() {
            total = total.double();
            for bit in (0..bits - 1).rev() {
                total = plus(total.double(), window[1 << bit]);
            }
            total = plus(total, window[0]);
        }
        total
    }
}

/// The width of a digit that needs the fewest additions. A bucket's first point needs none, and
/// its folding two.
fn best_bits(halves: usize) -> usize {
    let additions = |bits: &usize| HALF_BITS.div_ceil(*bits) * (2 * halves + (3 << (bits - 1)));
    (3..=14).min_by_key(additions).expect("the range is not empty")
}

#[inline(never)]
fn sum(backend: Backend, Halves { scalars, points }: Halves, adder: &mut dyn AddPairs) -> Point {
    let bits = best_bits(scalars.len());
    let mut buckets = Buckets {
        backend,
        adder,
        reusable_from: points.len() as u32,
        points,
        free: Vec::new(),
        free_len: 0,
        occupants: vec![EMPTY; HALF_BITS.div_ceil(bits) << (bits - 1)],
        queue: [Addition::default(); PAIRS],
        queued: 0,
    };
    buckets.fill(&scalars, bits);
    buckets.fold(bits);
    buckets.total(bits)
}

struct Sum(Backend, Halves);

impl LaneWork for Sum {
    type Output = Point;

    #[inline(always)]
    fn run<F: Field>(self) -> Point {
        sum(self.0, self.1, &mut Adder::<F>::new(PAIRS))
    }
}

/// The sum of each scalar times its point. A scalar below 2^128 costs half as much as others.
pub fn multi_mul_affine_vartime(backend: Backend, terms: &[(Scalar, Affine)]) -> Point {
    let mut total = Point::INFINITY;
    for terms in terms.chunks(MAX_HALVES / 2) {
        let most = 2 * terms.len();
        let bits = best_bits(most);
        // Folding adds up to two points a bucket. With that room, the points never move.
        let sums = 3 * (HALF_BITS.div_ceil(bits) << (bits - 1)) + 3 * PAIRS;
        let mut halves = Halves {
            scalars: Vec::with_capacity(most),
            points: Vec::with_capacity(2 * most + sums),
        };
        terms.iter().for_each(|(scalar, point)| halves.push_term(scalar, point));
        total = total.add_vartime(&backend.run(Sum(backend, halves)));
    }
    total
}

/// The same for points in any form, by the fastest method for their number.
pub fn multi_mul_vartime(backend: Backend, terms: &[(Scalar, Point)]) -> Point {
    if terms.len() < LANES_FROM {
        return sum_on_stack(terms.iter().copied());
    }
    let mut affine = Vec::with_capacity(terms.len());
    let mut scalars = Vec::new();
    let mut jacobian = Vec::new();
    for (scalar, point) in terms {
        if let Some(point) = point.as_affine_vartime() {
            affine.push((*scalar, point));
        } else {
            scalars.push(*scalar);
            jacobian.push(*point);
        }
    }
    let mut space = vec![Fe::ZERO; 2 * jacobian.len()];
    let converted = Point::all_to_affine_vartime(&jacobian, &mut space);
    affine.extend(converted.zip(scalars).filter_map(|(point, scalar)| Some((scalar, point?))));
    multi_mul_affine_vartime(backend, &affine)
}
