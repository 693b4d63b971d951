//! Tables turned on their side, for when the lanes hold many scalars and one point.
//!
//! A point's entries then lie across the lanes of a few registers, and a look-up permutes those.

use alloc::vec;
use alloc::vec::Vec;

use super::padded;
use crate::arith::eisenstein::{Digit, ENTRIES};
use crate::arith::table::{Entry, Table};
use crate::backend::lanes::{Field, MAX_LANES, Word};

/// The entries, padded to whole pairs of registers.
const PLACES: usize = ENTRIES.len().next_multiple_of(2 * MAX_LANES);

/// [`Word::permute`]. MemorySanitizer reports a secret index even between registers, so its build
/// gets the same result from masks.
#[inline(always)]
fn permute<W: Word>(index: W, pair: [W; 2]) -> W {
    if !cfg!(all(koblitz_taint, koblitz_no_asm)) {
        return index.permute(pair);
    }
    let index = index.low_bits((2 * W::LANES).ilog2());
    let mut found = W::splat(0);
    for place in 0..2 * W::LANES {
        let value = pair[place / W::LANES].to_array()[place % W::LANES];
        found = found.merge_if(index.equals(place as u64), W::splat(value));
    }
    found
}

/// By point, then by word of an entry, then by place.
pub struct Spread<F: Field>(Vec<F::Word>);

impl<F: Field> Spread<F> {
    const COORDINATE_WORDS: usize = size_of::<F::Stored>() / size_of::<F::Word>();
    /// The registers that hold one word of all entries.
    const PARTS: usize = PLACES / F::LANES;
    const POINT_WORDS: usize = 3 * Self::COORDINATE_WORDS * Self::PARTS;

    #[inline(always)]
    pub fn new() -> Self {
        Self(vec![F::Word::splat(0); F::LANES * Self::POINT_WORDS])
    }

    /// Takes the tables of one vector's points.
    #[inline(always)]
    pub fn fill(&mut self, table: &Table<F>) {
        for word in 0..3 * Self::COORDINATE_WORDS {
            let coordinate = word / Self::COORDINATE_WORDS;
            let limb = word % Self::COORDINATE_WORDS;
            for part in 0..Self::PARTS {
                let mut square = [F::Word::splat(0); MAX_LANES];
                for (lane, row) in square[..F::LANES].iter_mut().enumerate() {
                    *row = padded(&table.0, part * F::LANES + lane).0[coordinate].as_ref()[limb];
                }
                F::Word::transpose(&mut square);
                for (point, row) in square[..F::LANES].iter().enumerate() {
                    self.0[point * Self::POINT_WORDS + word * Self::PARTS + part] = *row;
                }
            }
        }
    }

    /// Each lane's entry of one point. Reads every entry.
    #[inline(always)]
    pub fn entry(&self, point: usize, digit: Digit<F::Word>) -> Entry<F> {
        let words = &self.0[point * Self::POINT_WORDS..][..Self::POINT_WORDS];
        let index = digit.index();
        let mut found = Entry::<F>::blank();
        for pair in 0..Self::PARTS / 2 {
            let is_in_pair = index.shr((2 * F::LANES).ilog2()).equals(pair as u64);
            for (coordinate, found) in found.0.iter_mut().enumerate() {
                for (limb, found) in found.as_mut().iter_mut().enumerate() {
                    let at = (coordinate * Self::COORDINATE_WORDS + limb) * Self::PARTS + 2 * pair;
                    let word = permute(index, [words[at], words[at + 1]]);
                    *found = if pair == 0 { word } else { is_in_pair.select(word, *found) };
                }
            }
        }
        found
    }
}
