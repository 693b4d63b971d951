//! Tables turned on their side, for when the lanes hold many scalars and one point.
//!
//! A point's entries then lie across the lanes of a few registers, and a look-up permutes those.

use alloc::vec;
use alloc::vec::Vec;

use super::padded;
use crate::arith::eisenstein::{Digit, Digits, ENTRIES};
use crate::arith::table::{Entry, Table};
use crate::backend::Secrets;
use crate::backend::lanes::{Field, PLACES, Word};

const _: () = assert!(ENTRIES.len() <= PLACES);

/// The tables of one vector's points.
pub struct Spread<F: Field> {
    /// One item for each word of an entry.
    words: Vec<[F::Word; PLACES]>,
    found: Secrets<Entry<F>>,
}

impl<F: Field> Spread<F> {
    const COORDINATE_WORDS: usize = size_of::<F::Stored>() / size_of::<F::Word>();

    #[inline(always)]
    pub fn new() -> Self {
        Self {
            words: vec![[F::Word::splat(0); PLACES]; 3 * Self::COORDINATE_WORDS],
            found: Secrets::filled(Entry::blank(), F::Word::LOOK_UPS),
        }
    }

    #[inline(always)]
    pub fn fill(&mut self, table: &Table<F>) {
        for (at, spread) in self.words.iter_mut().enumerate() {
            let coordinate = at / Self::COORDINATE_WORDS;
            let limb = at % Self::COORDINATE_WORDS;
            let mut words = [F::Word::splat(0); PLACES];
            for (place, word) in words.iter_mut().enumerate() {
                *word = padded(&table.0, place).0[coordinate].as_ref()[limb];
            }
            *spread = F::Word::spread(words);
        }
    }

    /// Finds one point's entries for the digits at `position`, for up to [`Word::LOOK_UPS`] vectors
    /// of scalars. Reads every entry.
    #[inline(always)]
    pub fn look_up(&mut self, point: usize, scalars: &[Digits<F::Word>], position: usize) {
        let mut indexes = [F::Word::splat(0); 8];
        for (vector, index) in indexes[..F::Word::LOOK_UPS].iter_mut().enumerate() {
            *index = Digit::index(padded(scalars, vector)[position]);
        }
        let entries = &mut self.found[..F::Word::LOOK_UPS];
        for (coordinate, words) in self.words.chunks(Self::COORDINATE_WORDS).take(3).enumerate() {
            for (limb, tables) in words[..Self::COORDINATE_WORDS].iter().enumerate() {
                let found = F::Word::look_up(tables, point, indexes);
                for (entry, word) in entries.iter_mut().zip(found) {
                    entry.0[coordinate].as_mut()[limb] = word;
                }
            }
        }
    }

    /// What the last look-up found for one of its vectors.
    #[inline(always)]
    pub fn found(&self, vector: usize) -> &Entry<F> {
        &self.found[vector]
    }
}
