//! Additions of public points that lie scattered in memory, with one inversion for many.

use alloc::vec::Vec;

use super::padded;
use crate::arith::curve::Xy;
use crate::arith::inverse::invert_vector;
use crate::arith::pending::{Chains, Close, Open, Pending};
use crate::arith::{Affine, Fe};
use crate::backend::element::Tight;
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, MAX_LANES, Word};
use crate::backend::limbs;

/// A point in one cache line: x and then y, both below p, so that equal values have equal words.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Packed([u64; 8]);

impl Packed {
    #[inline]
    pub fn new(point: &Affine) -> Self {
        let x = point.x.to_limbs();
        let y = point.y.to_limbs();
        Self([x[0], x[1], x[2], x[3], y[0], y[1], y[2], y[3]])
    }

    pub fn to_affine(self) -> Affine {
        Affine { x: Fe(limbs::window(&self.0, 0)), y: Fe(limbs::window(&self.0, 4)) }
    }

    #[inline(always)]
    pub fn has_x_of(&self, other: &Self) -> bool {
        self.0[0] == other.0[0] && self.0[1..4] == other.0[1..4]
    }
}

/// One addition, by indexes into a list of points.
#[derive(Clone, Copy, Default)]
pub struct Addition {
    pub operands: [u32; 2],
    pub result: u32,
    /// For the caller.
    pub bucket: u32,
}

/// Hides the back end, so that the code around the additions is compiled only once.
pub trait AddPairs {
    /// The operands of each addition must differ in x. All are read before any result is written.
    fn add_pairs(&mut self, points: &mut [Packed], additions: &[Addition]);
}

#[inline(always)]
fn load<F: Field>(points: &[Packed], index: impl Fn(usize) -> u32) -> Xy<F> {
    let mut words = [[F::Word::splat(0); 4]; 2];
    for (part, words) in words.as_flattened_mut().chunks_exact_mut(F::LANES).enumerate() {
        let mut square = [F::Word::splat(0); MAX_LANES];
        for (lane, row) in square[..F::LANES].iter_mut().enumerate() {
            *row = F::Word::from_slice(&points[index(lane) as usize].0[part * F::LANES..]);
        }
        F::Word::transpose(&mut square);
        words.copy_from_slice(&square[..F::LANES]);
    }
    Xy { x: Tight::from_words(words[0]), y: Tight::from_words(words[1]) }
}

#[inline(always)]
fn store<F: Field>(point: &Xy<F>, points: &mut [Packed], index: impl Fn(usize) -> u32) {
    let words = [point.x.to_words(), point.y.to_words()];
    for (part, words) in words.as_flattened().chunks_exact(F::LANES).enumerate() {
        let mut square = [F::Word::splat(0); MAX_LANES];
        square[..F::LANES].copy_from_slice(words);
        F::Word::transpose(&mut square);
        for (lane, row) in square[..F::LANES].iter().enumerate() {
            points[index(lane) as usize].0[part * F::LANES..][..F::LANES]
                .copy_from_slice(&row.to_array()[..F::LANES]);
        }
    }
}

/// Space for the additions, one slot a vector.
pub struct Adder<F: Field>(Vec<Pending<F>>);

impl<F: Field> Adder<F> {
    #[inline(always)]
    pub fn new(additions: usize) -> Self {
        Self(Vec::with_capacity(additions.div_ceil(F::LANES)))
    }

    /// A short last vector repeats its last addition, and so writes that result several times.
    #[inline(always)]
    fn add(&mut self, points: &mut [Packed], additions: &[Addition]) {
        let one = Tight::small(1);
        let no_lane = F::Word::splat(0);
        let mut chains = Chains { inverse: one, product: one };
        self.0.resize(additions.len().div_ceil(F::LANES), Pending::new(Xy::generator(), no_lane));
        for (slot, additions) in self.0.iter_mut().zip(additions.chunks(F::LANES)) {
            slot.term = load(points, |lane| padded(additions, lane).operands[0]);
            let term = load(points, |lane| padded(additions, lane).operands[1]);
            Open::run(slot, &mut chains, &term, &no_lane);
        }
        chains.inverse = invert_vector(chains.product);
        debug_assert!(!chains.inverse.is_zero().any_vartime(), "two operands had one x");
        for (slot, additions) in self.0.iter_mut().zip(additions.chunks(F::LANES)).rev() {
            Close::run(slot, &mut chains, &(), &());
            store(&slot.term, points, |lane| padded(additions, lane).result);
        }
    }
}

impl<F: Field> AddPairs for Adder<F> {
    fn add_pairs(&mut self, points: &mut [Packed], additions: &[Addition]) {
        F::outline(
            #[inline(always)]
            || self.add(points, additions),
        );
    }
}
