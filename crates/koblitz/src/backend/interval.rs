//! A word that stands for every value in a range, so that one run covers all inputs.
//!
//! Sums and left shifts wrap harmlessly, so a range may leave 64 bits or go below zero. But an
//! instruction that reads a word as a number panics unless the whole range fits it. Masks and IFMA
//! drop a word's upper bits, and [`prove`] panics unless a right shift has carried those bits on.

extern crate std;

use core::cell::RefCell;
use core::panic::Location;
use std::vec::Vec;

use super::ifma::{Ifma, MultiplyAdd};
use super::lanes::{MAX_LANES, Routine, Target, Word};
use super::limbs::U256;
use super::narrow::{Multiplier, Narrow};

/// The real field code of the back ends with 52-bit limbs, on ranges.
pub type IfmaRanges = Ifma<Prover>;
/// The same for the back ends with 29-bit limbs.
pub type NarrowRanges = Narrow<Prover>;

const WORD_MAX: i128 = u64::MAX as i128;

#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub least: i128,
    pub most: i128,
    /// The most that the low 32 bits hold, since a stored word keeps a limb in each half.
    low_half: i128,
    /// This value's place in [`Books::carried`]. Copies share it.
    id: usize,
}

/// Upper bits that an instruction dropped.
enum Loss {
    /// Those of a word, from this bit up.
    Above(Interval, u32),
    /// Those of the product of two words, from bit 52 up.
    HighHalf([usize; 2]),
}

#[derive(Default)]
struct Books {
    /// For each value, bit i is set if its bits from i up are zero or have been carried on.
    carried: Vec<u64>,
    /// The pairs of values whose product's high half has been taken.
    high_halves: Vec<[usize; 2]>,
    losses: Vec<(Loss, &'static Location<'static>)>,
}

std::thread_local!(static BOOKS: RefCell<Books> = RefCell::default());

/// Runs code on ranges, and panics if any input could make it lose a bit.
pub fn prove(code: impl FnOnce()) {
    BOOKS.take();
    code();
    let books = BOOKS.take();
    for (loss, place) in &books.losses {
        let is_kept = match loss {
            Loss::Above(word, bits) => books.carried[word.id] >> bits & 1 == 1,
            Loss::HighHalf(factors) => books.high_halves.contains(factors),
        };
        assert!(is_kept, "an overflow: upper bits are dropped at {place}");
    }
}

#[track_caller]
fn lose(loss: Loss) {
    let place = Location::caller();
    BOOKS.with_borrow_mut(|books| books.losses.push((loss, place)));
}

impl Interval {
    pub fn new(least: i128, most: i128) -> Self {
        let length = if least < 0 { 128 } else { 128 - most.leading_zeros() };
        let id = BOOKS.with_borrow_mut(|books| {
            books.carried.push(u64::MAX.checked_shl(length).unwrap_or(0));
            books.carried.len() - 1
        });
        let low_half = if length <= 32 { most } else { u32::MAX.into() };
        Self { least, most, low_half, id }
    }

    /// Any 64 bits, of which those from `bits` up have been carried on already.
    pub fn with_stray_bits(bits: u32) -> Self {
        let word = Self::any();
        word.shr(bits);
        word
    }

    fn any() -> Self {
        Self::new(0, WORD_MAX)
    }

    fn fits(self, bits: u32) -> bool {
        self.least >= 0 && self.most >> bits == 0
    }

    #[track_caller]
    fn require(self, bits: u32) -> Self {
        assert!(self.fits(bits), "an overflow: {self:x?} does not fit {bits} bits");
        self
    }

    /// The word's bits, if the range has only one value.
    fn constant(self) -> Option<u64> {
        (self.least == self.most).then_some(self.least as u64)
    }

    /// A word that may be either of the two.
    fn union(self, other: Self) -> Self {
        let mut union = Self::new(self.least.min(other.least), self.most.max(other.most));
        union.low_half = self.low_half.max(other.low_half);
        BOOKS.with_borrow_mut(|Books { carried, .. }| {
            carried[union.id] = carried[self.id] & carried[other.id];
        });
        union
    }

    /// The most that IFMA's 104-bit product can be.
    #[track_caller]
    fn wide_product(self, other: Self) -> i128 {
        self.low_bits(52).most * other.low_bits(52).most
    }
}

fn not_arithmetic() -> ! {
    panic!("this moves bits about, and has no bounds to prove")
}

impl Word for Interval {
    const LANES: usize = 1;

    fn splat(value: u64) -> Self {
        Self::new(value.into(), value.into())
    }

    fn add(self, other: Self) -> Self {
        Self::new(self.least + other.least, self.most + other.most)
    }

    fn sub(self, other: Self) -> Self {
        Self::new(self.least - other.most, self.most - other.least)
    }

    /// The formulas use this on masks alone. Limbs go through `low_bits`.
    fn and(self, other: Self) -> Self {
        Self::new(0, if other.fits(64) { other.most } else { WORD_MAX })
    }

    fn or(self, other: Self) -> Self {
        if let (Some(a), Some(b)) = (self.constant(), other.constant()) {
            return Self::splat(a | b);
        }
        if !self.fits(64) || !other.fits(64) {
            return Self::any();
        }
        let mut both = Self::new(0, WORD_MAX.min(self.most + other.most));
        both.low_half = both.low_half.min(self.low_half + other.low_half);
        both
    }

    fn shl(self, bits: u32) -> Self {
        let mut shifted = Self::new(self.least << bits, self.most << bits);
        if bits >= 32 {
            shifted.low_half = 0;
        }
        shifted
    }

    #[track_caller]
    fn shr(self, bits: u32) -> Self {
        self.require(64);
        BOOKS.with_borrow_mut(|books| books.carried[self.id] |= 1 << bits);
        Self::new(self.least >> bits, self.most >> bits)
    }

    #[track_caller]
    fn low_bits(self, bits: u32) -> Self {
        let mask = (1 << bits) - 1;
        if let Some(value) = self.constant() {
            return Self::splat(value & mask);
        }
        lose(Loss::Above(self.require(64), bits));
        Self::new(0, if bits == 32 { self.low_half } else { self.most.min(mask.into()) })
    }

    fn equals(self, value: u64) -> Self {
        match self.constant() {
            Some(bits) => Self::splat(if bits == value { u64::MAX } else { 0 }),
            None => Self::any(),
        }
    }

    fn select(self, a: Self, b: Self) -> Self {
        a.union(b)
    }

    /// At most one of a table scan's masks is set.
    fn merge_if(self, _: Self, value: Self) -> Self {
        self.union(value)
    }

    fn any_vartime(self) -> bool {
        true
    }

    fn xor(self, _: Self) -> Self {
        not_arithmetic()
    }

    fn gather(_: impl Fn(usize) -> U256) -> [Self; 4] {
        not_arithmetic()
    }

    fn from_slice(_: &[u64]) -> Self {
        not_arithmetic()
    }

    fn to_array(self) -> [u64; MAX_LANES] {
        not_arithmetic()
    }

    fn shr_each(self, _: Self) -> Self {
        not_arithmetic()
    }

    fn transpose(_: &mut [Self; MAX_LANES]) {
        not_arithmetic()
    }

    fn permute(self, _: [Self; 2]) -> Self {
        not_arithmetic()
    }
}

/// The instruction set of [`Interval`].
#[derive(Clone, Copy)]
pub struct Prover;

impl Target for Prover {
    type Word = Interval;

    const ROUTINES: &'static [Routine] = &[];

    #[inline(never)]
    fn call<A, B, C, R>(a: A, b: B, c: C, body: impl FnOnce(A, B, C) -> R) -> R {
        body(a, b, c)
    }
}

impl Multiplier for Prover {
    #[track_caller]
    #[inline(never)]
    fn mul(a: Interval, b: Interval) -> Interval {
        let a = a.require(32);
        let b = b.require(32);
        Interval::new(a.least * b.least, a.most * b.most)
    }
}

impl MultiplyAdd for Prover {
    #[track_caller]
    #[inline(never)]
    fn low(sum: Interval, a: Interval, b: Interval) -> Interval {
        let product = a.wide_product(b);
        if product >> 52 != 0 {
            lose(Loss::HighHalf([a.id, b.id]));
        }
        sum.add(Interval::new(0, product.min((1 << 52) - 1)))
    }

    #[track_caller]
    #[inline(never)]
    fn high(sum: Interval, a: Interval, b: Interval) -> Interval {
        BOOKS.with_borrow_mut(|books| books.high_halves.push([a.id, b.id]));
        sum.add(Interval::new(0, a.wide_product(b) >> 52))
    }
}
