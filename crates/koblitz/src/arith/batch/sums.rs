//! Sums of two public points: whole, or only the leading bits of x, which label matching needs.

use alloc::vec::Vec;

use super::{Inverter, block_vectors, even_blocks, load, padded, store};
use crate::Backend;
use crate::arith::Affine;
use crate::arith::curve::{Xy, Xyz, chord_x};
use crate::backend::LaneWork;
use crate::backend::element::Tight;
use crate::backend::lanes::{Field, MAX_LANES, Word};

/// The top 64 bits of x for p + q and for p - q. `None` for infinity, or if not asked for.
pub type Prefixes = [Option<u64>; 2];

struct Sums<'a> {
    pairs: &'a [[&'a Affine; 2]],
    differences: bool,
}

fn exact_prefix(p: &Affine, q: &Affine) -> Option<u64> {
    p.add_vartime(q).map(|sum| sum.x.to_limbs()[3])
}

impl LaneWork for Sums<'_> {
    type Output = Vec<Prefixes>;

    #[inline(always)]
    fn run<F: Field>(self) -> Vec<Prefixes> {
        // These additions are so cheap that an inversion needs more of them to hide behind.
        let block_len = 4 * block_vectors::<F>() * F::LANES;
        let capacity = block_len.min(self.pairs.len()).div_ceil(F::LANES);
        let mut inverter = Inverter::new(capacity);
        let mut xs = Vec::with_capacity(capacity);
        let mut out = Vec::with_capacity(self.pairs.len());
        let mut equal_x = Vec::new();
        for pairs in self.pairs.chunks(block_len) {
            let done = out.len();
            xs.clear();
            for pairs in pairs.chunks(F::LANES) {
                let p = Tight::<F>::gather(|lane| padded(pairs, lane)[0].x.0);
                xs.push([p, Tight::gather(|lane| padded(pairs, lane)[1].x.0)]);
            }
            let inverses = inverter.invert_vartime(
                xs.len(),
                #[inline(always)]
                |i| xs[i][1].minus(&xs[i][0]),
                |i, lane| equal_x.push(done + i * F::LANES + lane),
            );
            for (i, pairs) in pairs.chunks(F::LANES).enumerate() {
                let p_y = Tight::<F>::gather(|lane| padded(pairs, lane)[0].y.0).loose();
                let q_y = Tight::<F>::gather(|lane| padded(pairs, lane)[1].y.0).loose();
                let start = out.len();
                out.resize(start + pairs.len(), [None; 2]);
                for sign in 0..=usize::from(self.differences) {
                    // Only the slope's square counts, so its sign does not.
                    let slope =
                        if sign == 0 { q_y - p_y } else { q_y + p_y }.carry().mul(&inverses[i]);
                    let tops = chord_x(&slope, &xs[i][0], &xs[i][1]).to_words()[3].to_array();
                    for (out, top) in out[start..].iter_mut().zip(tops) {
                        out[sign] = Some(top);
                    }
                }
            }
        }
        for i in equal_x.into_iter().filter(|&i| i < self.pairs.len()) {
            let [p, q] = self.pairs[i];
            out[i] = [exact_prefix(p, q), exact_prefix(p, &-*q).filter(|_| self.differences)];
        }
        out
    }
}

/// The prefix of p + q for each pair, and if `differences` is set also that of p - q.
pub fn sum_prefixes_vartime(
    backend: Backend,
    pairs: &[[&Affine; 2]],
    differences: bool,
) -> Vec<Prefixes> {
    backend.run(Sums { pairs, differences })
}

/// Vectors of public points, to which any others may be added. Doublings and infinity stay on the
/// lanes, so no input makes it much slower.
pub struct PublicSums<F: Field> {
    sums: Vec<Xy<F>>,
    is_infinity: Vec<F::Word>,
    terms: Vec<Xy<F>>,
    same_x: Vec<F::Word>,
    inverter: Inverter<F>,
}

impl<F: Field> PublicSums<F> {
    #[inline(always)]
    pub fn new(capacity: usize) -> Self {
        Self {
            sums: Vec::with_capacity(capacity),
            is_infinity: Vec::with_capacity(capacity),
            terms: Vec::with_capacity(capacity),
            same_x: Vec::with_capacity(capacity),
            inverter: Inverter::new(capacity),
        }
    }

    /// Starts another sum.
    #[inline(always)]
    pub fn push(&mut self, point: Xy<F>) {
        self.sums.push(point);
        self.is_infinity.push(F::Word::splat(0));
    }

    /// Starts a sum from each of these finite points.
    #[inline(always)]
    pub fn push_jacobian(&mut self, points: &[Xyz<F>]) {
        let inverses = self.inverter.invert(points.len(), |i| points[i].z);
        for (point, inverse) in points.iter().zip(inverses) {
            self.sums.push(point.xy.scale(inverse));
            self.is_infinity.push(F::Word::splat(0));
        }
    }

    /// Adds `term(i)` to sum i.
    #[inline(always)]
    pub fn add(&mut self, term: impl Fn(usize) -> Xy<F>) {
        self.terms.clear();
        for i in 0..self.sums.len() {
            self.terms.push(term(i));
        }
        F::outline(
            #[inline(always)]
            || self.add_terms(),
        );
    }

    #[inline(always)]
    fn add_terms(&mut self) {
        self.same_x.clear();
        let inverses = self.inverter.invert(
            self.sums.len(),
            #[inline(always)]
            |i| {
                let mut run = self.terms[i].x.minus(&self.sums[i].x);
                self.same_x.push(run.is_zero());
                if self.same_x[i].any_vartime() {
                    run.assign_if(self.same_x[i], &self.terms[i].y.loose().times(2).carry());
                }
                run
            },
        );
        for (i, (sum, term)) in self.sums.iter_mut().zip(&self.terms).enumerate() {
            let was_infinity = self.is_infinity[i];
            let same_x = self.same_x[i];
            if !was_infinity.or(same_x).any_vartime() {
                *sum = sum.add_with_inverse(term, &inverses[i]);
                continue;
            }
            let is_opposite = same_x.and((sum.y.loose() + term.y.loose()).carry().is_zero());
            // With a rise of 3x² over a run of 2y, the chord rule doubles.
            let raised = (term.x.square_loose().times(3) + sum.y.loose()).carry();
            let mut other = *term;
            other.y.assign_if(same_x, &raised);
            *sum = sum.add_with_inverse(&other, &inverses[i]);
            sum.assign_if(was_infinity, term);
            self.is_infinity[i] = was_infinity.select(F::Word::splat(0), is_opposite);
        }
    }

    /// Moves the sums of the first `len` lanes to `out`, with `None` for infinity, and forgets all.
    #[inline(always)]
    pub fn drain(&mut self, len: usize, out: &mut Vec<Option<Affine>>) {
        let mut lanes = [Affine::default(); MAX_LANES];
        for (i, (sum, is_infinity)) in self.sums.iter().zip(&self.is_infinity).enumerate() {
            let lanes = &mut lanes[..F::LANES.min(len - i * F::LANES)];
            store(sum, lanes);
            let flagged = lanes.iter().zip(is_infinity.to_array());
            out.extend(flagged.map(|(point, is_infinity)| (is_infinity == 0).then_some(*point)));
        }
        self.sums.clear();
        self.is_infinity.clear();
    }
}

struct WholeSums<'a>(&'a [[&'a Affine; 2]]);

impl LaneWork for WholeSums<'_> {
    type Output = Vec<Option<Affine>>;

    #[inline(always)]
    fn run<F: Field>(self) -> Self::Output {
        let block_len = even_blocks(self.0.len(), F::LANES, 4 * block_vectors::<F>());
        let mut sums = PublicSums::<F>::new(block_len / F::LANES);
        let mut out = Vec::with_capacity(self.0.len());
        for pairs in self.0.chunks(block_len) {
            for pairs in pairs.chunks(F::LANES) {
                sums.push(load(|lane| padded(pairs, lane)[0]));
            }
            sums.add(
                #[inline(always)]
                |i| load(|lane| padded(pairs, i * F::LANES + lane)[1]),
            );
            sums.drain(pairs.len(), &mut out);
        }
        out
    }
}

/// p + q for each pair, or `None` for infinity.
pub fn add_vartime(backend: Backend, pairs: &[[&Affine; 2]]) -> Vec<Option<Affine>> {
    backend.run(WholeSums(pairs))
}
