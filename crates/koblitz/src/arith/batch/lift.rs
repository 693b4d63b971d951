//! Points from coordinates that nobody has checked.

use alloc::vec::Vec;

use super::{load, padded};
use crate::Backend;
use crate::arith::curve::curve_rhs;
use crate::arith::field::sqrt_candidates;
use crate::arith::{Affine, Fe};
use crate::backend::LaneWork;
use crate::backend::element::Tight;
use crate::backend::lanes::{Field, Word};

/// A square root is one long chain, so several run side by side.
const CHAINS: usize = 3;

struct Lift<'a>(&'a [(Fe, bool)]);

impl LaneWork for Lift<'_> {
    type Output = Vec<Option<Affine>>;

    #[inline(always)]
    fn run<F: Field>(self) -> Self::Output {
        let mut out = Vec::with_capacity(self.0.len());
        for items in self.0.chunks(CHAINS * F::LANES) {
            let mut squares = [Tight::<F>::small(0); CHAINS];
            for (square, items) in squares.iter_mut().zip(items.chunks(F::LANES)) {
                *square = curve_rhs(&Tight::gather(|lane| padded(items, lane).0.0));
            }
            let roots = sqrt_candidates(&squares);
            for (i, items) in items.chunks(F::LANES).enumerate() {
                let is_root = (roots[i].square_loose() - squares[i].loose()).carry().is_zero();
                let lanes = roots[i].scatter().into_iter().zip(is_root.to_array());
                out.extend(items.iter().zip(lanes).map(|(&(x, odd), (y, is_root))| {
                    (is_root != 0).then(|| Affine { x, y: Fe(y) }.with_parity_vartime(odd))
                }));
            }
        }
        out
    }
}

/// The point with each x and parity of y (true for odd), or `None` if the curve has none.
pub fn lift_x_vartime(backend: Backend, items: &[(Fe, bool)]) -> Vec<Option<Affine>> {
    match *items {
        [(x, odd)] => alloc::vec![Affine::lift_x_vartime(x, odd)],
        _ => backend.run(Lift(items)),
    }
}

struct Check<'a>(&'a [Affine]);

impl LaneWork for Check<'_> {
    type Output = Vec<bool>;

    #[inline(always)]
    fn run<F: Field>(self) -> Vec<bool> {
        let mut out = Vec::with_capacity(self.0.len());
        for points in self.0.chunks(F::LANES) {
            let point = load::<F>(|lane| padded(points, lane));
            let holds = point.y.square_minus(curve_rhs(&point.x).loose()).carry().is_zero();
            out.extend(holds.to_array()[..points.len()].iter().map(|&holds| holds != 0));
        }
        out
    }
}

/// Whether each pair of coordinates is a point of the curve.
pub fn are_on_curve_vartime(backend: Backend, points: &[Affine]) -> Vec<bool> {
    backend.for_len(points.len()).run(Check(points))
}
