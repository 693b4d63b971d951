//! Computes a generator table: in the build script, or on first use with the feature `lazy-table`.

use alloc::vec::Vec;

use super::curve::{Xy, Xyz};
use super::inverse::invert_all;
use super::windows::{Entry, window_count, window_len};
use crate::backend::portable::{P, Portable};

fn to_affine(points: &[Xyz<Portable>]) -> Vec<Xy<Portable>> {
    let values: Vec<_> = points.iter().map(|point| point.z).collect();
    let mut inverses = values.clone();
    invert_all(&values, &mut inverses);
    points.iter().zip(&inverses).map(|(point, inverse)| point.xy.scale(inverse)).collect()
}

fn entry(point: &Xy<Portable>) -> Entry {
    let words = [point.x.to_words(), point.y.to_words()];
    assert!(words[1][0] <= P[0], "negating an entry borrows");
    let mut entry = [0; 64];
    for (bytes, word) in entry.as_chunks_mut().0.iter_mut().zip(words.as_flattened()) {
        *bytes = word.to_le_bytes();
    }
    entry
}

/// The table with windows of `bits` bits. See `arith::windows`.
///
/// The windows advance together, so that their affine additions share each inversion.
pub fn compute(bits: usize) -> Vec<Entry> {
    let next_base = |base: &Xyz<Portable>| Some((0..bits).fold(*base, |base, _| base.double()));
    let bases = core::iter::successors(Some(Xy::generator().with_unit_z()), next_base);
    let bases: Vec<_> = bases.take(window_count(bits)).collect();
    let steps = to_affine(&bases.iter().map(Xyz::double).collect::<Vec<_>>());
    let mut multiples = to_affine(&bases);

    let mut table = alloc::vec![[0; 64]; window_count(bits) * window_len(bits)];
    for place in 0..window_len(bits) {
        // An odd multiple is never plus or minus twice the base, so no difference is zero.
        let runs: Vec<_> = steps.iter().zip(&multiples).map(|(a, b)| a.x.minus(&b.x)).collect();
        let mut inverses = runs.clone();
        invert_all(&runs, &mut inverses);
        for (window, multiple) in multiples.iter_mut().enumerate() {
            table[window * window_len(bits) + place] = entry(multiple);
            *multiple = multiple.add_with_inverse(&steps[window], &inverses[window]);
        }
    }
    table
}
