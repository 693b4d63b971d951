//! k·P for any point: a table of 14 multiples, then 40 rounds of times nine and one addition.
//!
//! Before each addition the sum is 9s·P, and the digit d is not a multiple of 9. So 9s ± d is not
//! zero in Z[ω], and as its norm is below n it is not zero in the group either. The incomplete
//! addition is therefore right for every scalar and point. Masks skip zero digits and leading zeros.

use super::curve::{Xy, Xyz};
use super::eisenstein::{BETA_POWERS, Digit, Digits, ENTRIES, times_unit};
use super::table::{Entry, Lookup, Table};
use crate::backend::element::Tight;
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, Word};

pub const STEPS: usize = ENTRIES.len() - 1;

/// For each step from one entry to the next, the unit that turns the previous step into it.
pub const TURNS: [u64; STEPS] = {
    let mut turns = [0; STEPS];
    let mut previous = ENTRIES[0];
    let mut i = 0;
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

/// A sum on its way through Horner's rule.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Horner<F: Field> {
    pub point: Xyz<F>,
    /// The lanes in which the sum is still nothing. Their points are stand-ins.
    pub is_empty: F::Word,
}

impl<F: Field> Horner<F> {
    /// Adds a point that is known to differ in x, except in the lanes of `no_term`.
    #[inline(always)]
    pub fn add(&mut self, term: &Xy<F>, no_term: F::Word) {
        AddMasked::inline(self, &mut (), term, &no_term);
    }

    /// The sum, which is infinity where it is empty.
    #[inline(always)]
    pub fn total(mut self) -> Xyz<F> {
        self.point.z.assign_if(self.is_empty, &Tight::small(0));
        self.point
    }
}

/// See [`Horner::add`].
pub struct AddMasked;

impl<F: Field> Kernel<F> for AddMasked {
    const NAME: &'static str = "add-masked";

    type State = Horner<F>;
    type Shared = ();
    type First = Xy<F>;
    type Second = F::Word;

    #[inline(always)]
    fn formula(total: &mut Horner<F>, (): &mut (), term: &Xy<F>, no_term: &F::Word) {
        let mut sum = total.point.add_distinct(term).0;
        sum.assign_if(*no_term, &total.point);
        sum.assign_if(total.is_empty, &term.with_unit_z());
        *total = Horner { point: sum, is_empty: total.is_empty.and(*no_term) };
    }
}

/// Multiplies the sum by nine, and adds a digit's multiple.
pub struct Round;

impl<F: Field> Kernel<F> for Round {
    const NAME: &'static str = "round";

    type State = Horner<F>;
    type Shared = ();
    type First = Table<F>;
    type Second = Digit<F::Word>;

    #[inline(always)]
    fn formula(sum: &mut Horner<F>, (): &mut (), table: &Table<F>, digit: &Digit<F::Word>) {
        let term = F::Word::interleave(
            #[inline(always)]
            || sum.point.times_nine(),
            #[inline(always)]
            || table.term(*digit),
        );
        sum.add(&term, digit.is_zero());
    }
}

/// k·P from the table of P. A zero k gives infinity.
#[inline(always)]
pub fn mul<F: Field>(table: &Table<F>, [rest @ .., top]: &Digits<F::Word>) -> Xyz<F> {
    let mut sum = Horner { point: table.term(*top).with_unit_z(), is_empty: top.is_zero() };
    for digit in rest.iter().rev() {
        Round::run(&mut sum, &mut (), table, digit);
    }
    sum.total()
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
                let mut step = point.xy;
                let mut growth = [point.z; STEPS];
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

    /// k·P. A zero k gives infinity.
    #[inline(always)]
    pub fn mul(&self, digits: &Digits<F::Word>) -> Xyz<F> {
        F::outline(
            #[inline(always)]
            || {
                let mut table = Table::blank();
                for (entry, point) in table.0.iter_mut().zip(&self.entries) {
                    *entry = Entry::new(point);
                }
                let mut product = mul(&table, digits);
                product.z.mul_in_place(&self.z);
                product
            },
        )
    }
}
