//! An affine addition in two halves, with a shared inversion between them.
//!
//! The first half multiplies its denominator into a chain, and the second takes its inverse out
//! again, in the opposite order (Montgomery's trick). One pass over many sums ends an addition and
//! begins the next, for 5M + 1S in all. `batch::running` makes the passes.

use core::marker::PhantomData;

use super::curve::Xy;
use super::eisenstein::Digit;
use super::table::Lookup;
use crate::backend::element::{Loose, Tight};
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, Word};

/// A sum between the halves. Before the first addition and after the last, `term` is the sum.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pending<F: Field> {
    pub term: Xy<F>,
    /// The term's x minus the sum's.
    run: Tight<F>,
    /// The same for y, times the runs that entered the chain earlier.
    rise: Tight<F>,
    /// The lanes whose result is `term` itself, since one of the two points was nothing.
    keeps_term: F::Word,
    /// The lanes that have had only zero digits. Their points are stand-ins.
    pub is_empty: F::Word,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Chains<F: Field> {
    /// One over the runs of the additions that have yet to end.
    pub inverse: Tight<F>,
    /// The runs of the additions that this pass has begun.
    pub product: Tight<F>,
}

impl<F: Field> Pending<F> {
    #[inline(always)]
    pub fn new(first: Xy<F>, is_empty: F::Word) -> Self {
        Self { term: first, run: first.x, rise: first.y, keeps_term: is_empty, is_empty }
    }

    #[inline(always)]
    fn begin(&mut self, chains: &mut Chains<F>, (x, y): (Loose<F>, Loose<F>), term: &Xy<F>) {
        self.run = (term.x.loose() - x).carry();
        self.rise = chains.product.mul_sum(term.y.loose() - y);
        chains.product.mul_in_place(&self.run);
        self.term = *term;
    }

    #[inline(always)]
    fn end(&self, chains: &mut Chains<F>) -> (Loose<F>, Loose<F>) {
        let slope = self.rise.mul(&chains.inverse);
        chains.inverse.mul_in_place(&self.run);
        self.term.along_chord(&slope, self.term.x.loose().times(2) - self.run.loose())
    }

    /// As `begin`, where the sum or the term may be nothing.
    #[inline(always)]
    fn begin_masked(
        &mut self,
        chains: &mut Chains<F>,
        sum: &Xy<F>,
        term: &Xy<F>,
        no_term: F::Word,
    ) {
        self.begin(chains, (sum.x.loose(), sum.y.loose()), term);
        self.term.assign_if(no_term, sum);
        self.keeps_term = self.is_empty.or(no_term);
        self.is_empty = self.is_empty.and(no_term);
    }

    #[inline(always)]
    fn end_masked(&self, chains: &mut Chains<F>) -> Xy<F> {
        let (x, y) = self.end(chains);
        let mut sum = Xy { x: x.carry(), y: y.carry() };
        sum.assign_if(self.keeps_term, &self.term);
        sum
    }
}

/// Begins a sum's first addition. The mask marks the lanes that have no term.
pub struct Open;

impl<F: Field> Kernel<F> for Open {
    const NAME: &'static str = "open";

    type State = Pending<F>;
    type Shared = Chains<F>;
    type First = Xy<F>;
    type Second = F::Word;

    #[inline(always)]
    fn formula(slot: &mut Pending<F>, chains: &mut Chains<F>, term: &Xy<F>, no_term: &F::Word) {
        let sum = slot.term;
        slot.begin_masked(chains, &sum, term, *no_term);
    }
}

/// Ends an addition, and begins that of a digit's term from an `L`.
pub struct Advance<L>(PhantomData<L>);

impl<F: Field, L: Lookup<F>> Kernel<F> for Advance<L> {
    const NAME: &'static str = L::KERNEL;

    type State = Pending<F>;
    type Shared = Chains<F>;
    type First = L;
    type Second = Digit<F::Word>;

    #[inline(always)]
    fn formula(slot: &mut Pending<F>, chains: &mut Chains<F>, source: &L, digit: &Digit<F::Word>) {
        if L::MAY_SKIP {
            let mut sum = slot.term;
            let term = F::Word::interleave(
                #[inline(always)]
                || sum = slot.end_masked(chains),
                #[inline(always)]
                || source.term(*digit),
            );
            slot.begin_masked(chains, &sum, &term, digit.is_zero());
        } else {
            let sum = slot.end(chains);
            slot.begin(chains, sum, &source.term(*digit));
        }
    }
}

/// Ends a sum's last addition.
pub struct Close;

impl<F: Field> Kernel<F> for Close {
    const NAME: &'static str = "close";

    type State = Pending<F>;
    type Shared = Chains<F>;
    type First = ();
    type Second = ();

    #[inline(always)]
    fn formula(slot: &mut Pending<F>, chains: &mut Chains<F>, (): &(), (): &()) {
        slot.term = slot.end_masked(chains);
    }
}
