//! Sums of two public points: whole, or only the leading bits of x, which label matching needs.

use alloc::vec::Vec;

use super::{Inverter, block_vectors, load, padded, store};
use crate::Backend;
use crate::arith::Affine;
use crate::arith::curve::chord_x;
use crate::backend::Job;
use crate::backend::element::Tight;
use crate::backend::lanes::{Field, Word};

/// The top 64 bits of x for p + q and for p - q. `None` for infinity, or if not asked for.
pub type Prefixes = [Option<u64>; 2];

struct Sums<'a> {
    pairs: &'a [[&'a Affine; 2]],
    differences: bool,
}

fn exact_prefix(p: &Affine, q: &Affine) -> Option<u64> {
    p.add_vartime(q).map(|sum| sum.x.to_limbs()[3])
}

impl Job for Sums<'_> {
    type Output = Vec<Prefixes>;

    #[inline(always)]
    fn run<F: Field>(self) -> Vec<Prefixes> {
        // These additions are so cheap that an inversion needs more of them to hide behind.
        let block_len = 4 * block_vectors::<F>() * F::LANES;
        let capacity = block_len.min(self.pairs.len()).div_ceil(F::LANES);
        let (mut inverter, mut xs) = (Inverter::new(capacity), Vec::with_capacity(capacity));
        let (mut out, mut equal_x) = (Vec::with_capacity(self.pairs.len()), Vec::new());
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

struct WholeSums<'a>(&'a [[&'a Affine; 2]]);

impl Job for WholeSums<'_> {
    type Output = Vec<Option<Affine>>;

    #[inline(always)]
    fn run<F: Field>(self) -> Self::Output {
        let (mut sums, mut equal_x) = (alloc::vec![Affine::default(); self.0.len()], Vec::new());
        let (mut inverter, mut points) = (Inverter::new(block_vectors::<F>()), Vec::new());
        let block_len = block_vectors::<F>() * F::LANES;
        for (block, sums) in sums.chunks_mut(block_len).enumerate() {
            let start = block * block_len;
            points.clear();
            for pairs in self.0[start..][..sums.len()].chunks(F::LANES) {
                let p = load::<F>(|lane| padded(pairs, lane)[0]);
                points.push([p, load(|lane| padded(pairs, lane)[1])]);
            }
            let inverses = inverter.invert_vartime(
                points.len(),
                #[inline(always)]
                |i| points[i][1].x.minus(&points[i][0].x),
                |i, lane| equal_x.push(start + i * F::LANES + lane),
            );
            for (i, sums) in sums.chunks_mut(F::LANES).enumerate() {
                store(&points[i][0].add_with_inverse(&points[i][1], &inverses[i]), sums);
            }
        }
        let mut out: Vec<_> = sums.into_iter().map(Some).collect();
        for i in equal_x.into_iter().filter(|&i| i < self.0.len()) {
            out[i] = self.0[i][0].add_vartime(self.0[i][1]);
        }
        out
    }
}

/// p + q for each pair, or `None` for infinity.
pub fn add_vartime(backend: Backend, pairs: &[[&Affine; 2]]) -> Vec<Option<Affine>> {
    backend.run(WholeSums(pairs))
}
