//! k·P for any point: a table of 14 multiples, then 40 rounds of times nine and one addition.
//!
//! Before each addition the sum is 9s·P, and the digit d is not a multiple of 9. So 9s ± d is not
//! zero in Z[ω], and as its norm is below n it is not zero in the group either. The incomplete
//! addition is therefore right for every scalar and point. Masks skip zero digits and leading zeros.

use super::curve::{Xy, Xyz};
use super::digits::{Digit, Digits, ENTRIES, times_unit};
use crate::backend::element::Tight;
use crate::backend::lanes::{Field, Word};
use crate::backend::limbs::{U256, from_hex};

/// The cube roots of one: ω^i multiplies x by the i-th.
pub const BETA_POWERS: [U256; 3] = [
    [1, 0, 0, 0],
    from_hex("7ae96a2b657c07106e64479eac3434e99cf0497512f58995c1396c28719501ee"),
    from_hex("851695d49a83f8ef919bb86153cbcb16630fb68aed0a766a3ec693d68e6afa40"),
];

pub const STEPS: usize = ENTRIES.len() - 1;

/// For each step from one entry to the next, the unit that turns the previous step into it.
pub const TURNS: [u64; STEPS] = {
    let (mut turns, mut previous, mut i) = ([0; STEPS], ENTRIES[0], 0);
    while i < STEPS {
        let step = [ENTRIES[i + 1][0] - ENTRIES[i][0], ENTRIES[i + 1][1] - ENTRIES[i][1]];
        while times_unit(previous, turns[i])[0] != step[0]
            || times_unit(previous, turns[i])[1] != step[1]
        {
            turns[i] += 1;
        }
        (previous, i) = (step, i + 1);
    }
    turns
};

/// Adds a term to one coordinate of `own`, given their `sum`. That is discarded in the lanes where
/// the masks say that `own`, or the term, is nothing.
#[inline(always)]
pub fn take_sum<F: Field>(
    own: &mut Tight<F>,
    term: &Tight<F>,
    sum: &Tight<F>,
    [is_empty, no_term]: [F::Word; 2],
) {
    let limbs = own.0.as_mut().iter_mut().zip(term.0.as_ref()).zip(sum.0.as_ref());
    for ((own, term), sum) in limbs {
        *own = is_empty.select(*term, no_term.select(*own, *sum));
    }
}

impl<F: Field> Xyz<F> {
    /// 9·self + term, where the two are known to differ in x. The masks mark the lanes in which
    /// `self` and `term` are nothing; `is_empty` is updated.
    #[inline(always)]
    pub fn horner_step(&mut self, is_empty: &mut F::Word, term: &Xy<F>, no_term: F::Word) {
        self.times_nine();
        let (sum, masks) = (self.add_distinct(term), [*is_empty, no_term]);
        take_sum(&mut self.xy.x, &term.x, &sum.0.xy.x, masks);
        take_sum(&mut self.xy.y, &term.y, &sum.0.xy.y, masks);
        take_sum(&mut self.z, &Tight::small(1), &sum.0.z, masks);
        *is_empty = is_empty.and(no_term);
    }
}

/// The multiples [`ENTRIES`] of a point, all with the Z coordinate `z`.
#[derive(Clone, Copy)]
pub struct Multiples<F: Field> {
    pub entries: [Xy<F>; ENTRIES.len()],
    pub z: Tight<F>,
}

impl<F: Field> Multiples<F> {
    /// Walks from entry to entry with co-Z additions, then brings all to the last Z. No inversion.
    #[inline(always)]
    pub fn new(point: &Xyz<F>) -> Self {
        F::outline(
            #[inline(always)]
            || {
                let mut entries = [point.xy; ENTRIES.len()];
                let (mut step, mut growth) = (point.xy, [point.z; STEPS]);
                for (i, turn) in TURNS.into_iter().enumerate() {
                    if turn & 3 != 0 {
                        step.x = step.x.mul(&Tight::splat(&BETA_POWERS[turn as usize & 3]));
                    }
                    if turn & 4 != 0 {
                        step.y = (-step.y.loose()).carry();
                    }
                    growth[i] = entries[i].x.minus(&step.x);
                    let (sum, (x, y)) = step.add_co_z(&growth[i], &entries[i].y.minus(&step.y));
                    (entries[i + 1], step) = (sum, Xy { x: x.carry(), y: y.carry() });
                }
                let mut factor = growth[STEPS - 1];
                for i in (0..STEPS).rev() {
                    entries[i] = entries[i].scale(&factor);
                    factor = factor.mul(if i > 0 { &growth[i - 1] } else { &point.z });
                }
                Self { entries, z: factor }
            },
        )
    }

    /// The entries as a table, with x and y multiplied by `factors` if there are any.
    #[inline(always)]
    pub fn table(&self, factors: Option<&[Tight<F>; 2]>) -> Table<F> {
        F::outline(
            #[inline(always)]
            || {
                let mut table = [[[F::Word::splat(0); 4]; 2]; ENTRIES.len()];
                for (packed, entry) in table.iter_mut().zip(&self.entries) {
                    for (i, value) in [&entry.x, &entry.y].into_iter().enumerate() {
                        packed[i] = match factors {
                            Some(factors) => value.mul(&factors[i]).to_words(),
                            None => value.to_words(),
                        };
                    }
                }
                Table(table)
            },
        )
    }

    /// k·P. A zero k gives infinity.
    #[inline(always)]
    pub fn mul(&self, digits: &Digits<F::Word>) -> Xyz<F> {
        let (table, [rest @ .., top]) = (self.table(None), digits);
        let mut term = self.entries[0];
        table.select(*top, &mut term);
        let (mut sum, mut is_empty) = (term.with_unit_z(), top.is_zero());
        for &digit in rest.iter().rev() {
            table.select(digit, &mut term);
            sum.horner_step(&mut is_empty, &term, digit.is_zero());
        }
        sum.z = sum.z.mul(&self.z);
        sum.z.assign_if(is_empty, &Tight::small(0));
        sum
    }
}

/// [`Multiples`] in 64-bit words: a masked scan reads them all, so they should be few.
#[derive(Clone, Copy)]
pub struct Table<F: Field>([[[F::Word; 4]; 2]; ENTRIES.len()]);

impl<F: Field> Table<F> {
    /// Writes the digit's multiple of the point. Reads every entry.
    ///
    /// The zero digit gives the point itself, for the caller to discard. Arithmetic on zeros would
    /// draw less power, which can show in the clock speed.
    #[inline(always)]
    pub fn select(&self, digit: Digit<F::Word>, out: &mut Xy<F>) {
        F::outline(
            #[inline(always)]
            || {
                let (mut words, mut beta) = ([[F::Word::splat(0); 4]; 2], Tight::small(0));
                for (position, entry) in self.0.iter().enumerate() {
                    let mask = match position {
                        0 => digit.entry().shr(1).equals(0),
                        _ => digit.entry().equals(position as u64 + 1),
                    };
                    for (word, entry) in
                        words.as_flattened_mut().iter_mut().zip(entry.as_flattened())
                    {
                        *word = word.or(entry.and(mask));
                    }
                }
                for (power, value) in BETA_POWERS.iter().enumerate() {
                    beta.merge_if(digit.rotation().equals(power as u64), &Tight::splat(value));
                }
                out.x = Tight::from_words(words[0]);
                out.x.mul_in_place(&beta);
                let mut y = Tight::from_words(words[1]);
                y.negate_if(digit.is_negative());
                out.y = y;
            },
        );
    }
}
