//! The generator tables, computed with the crate's own arithmetic.

use crate::arith::curve::{Xy, Xyz};
use crate::arith::inverse::invert_all;
use crate::arith::windows::{window_count, window_len};
use crate::backend::portable::{P, Portable};

fn to_affine(points: &[Xyz<Portable>]) -> Vec<Xy<Portable>> {
    let values: Vec<_> = points.iter().map(|point| point.z).collect();
    let mut inverses = values.clone();
    invert_all(&values, &mut inverses);
    points.iter().zip(&inverses).map(|(point, inverse)| point.xy.scale(inverse)).collect()
}

/// The bytes of the table with windows of `bits` bits. See `arith::windows`.
pub fn table(bits: usize) -> Vec<u8> {
    let mut base = Xy::generator().with_unit_z();
    let mut multiples = Vec::new();
    for _ in 0..window_count(bits) {
        let (mut multiple, step) = (base, to_affine(&[base.double()])[0]);
        for _ in 0..window_len(bits) {
            multiples.push(multiple);
            multiple = multiple.add_distinct(&step).0;
        }
        base = (0..bits).fold(base, |base, _| base.double());
    }
    let points = to_affine(&multiples);
    assert!(points.iter().all(|point| point.y.to_words()[0] <= P[0]), "negating an entry borrows");
    let words = points.into_iter().flat_map(|point| [point.x.to_words(), point.y.to_words()]);
    words.flatten().flat_map(u64::to_le_bytes).collect()
}
