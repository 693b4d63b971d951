//! The multiples of a point that digits stand for, and the way from a digit to its multiple.

use super::curve::Xy;
use super::eisenstein::{BETA_POWERS, Digit, ENTRIES};
use crate::backend::element::Tight;
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, Word};

/// A point's x, βx and y. The third x is minus the other two, so no unit costs a product.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry<F: Field>(pub [F::Stored; 3]);

/// The multiples [`ENTRIES`] of each lane's point.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Table<F: Field>(pub [Entry<F>; ENTRIES.len()]);

/// Where the next term of a sum comes from.
pub trait Lookup<F: Field> {
    /// The name of the kernel that adds such a term.
    const KERNEL: &'static str;
    /// Whether the digit may be zero, so that the term is discarded.
    const MAY_SKIP: bool = true;

    fn term(&self, digit: Digit<F::Word>) -> Xy<F>;
}

impl<F: Field> Entry<F> {
    #[inline(always)]
    pub fn blank() -> Self {
        Self([F::store(Tight::<F>::small(0).0); 3])
    }

    #[inline(always)]
    pub fn new(point: &Xy<F>) -> Self {
        let beta_x = point.x.mul(&Tight::splat(&BETA_POWERS[1]));
        Self([F::store(point.x.0), F::store(beta_x.0), F::store(point.y.0)])
    }

    /// x times β to this public power.
    #[inline(always)]
    fn x(&self, power: u64) -> Tight<F> {
        let x = Tight::<F>(F::load(self.0[0]));
        let beta_x = Tight(F::load(self.0[1]));
        match power % 3 {
            0 => x,
            1 => beta_x,
            _ => (-(x.loose() + beta_x.loose())).carry(),
        }
    }

    /// The point times a public unit.
    #[inline(always)]
    pub fn times_unit(&self, unit: u64) -> Xy<F> {
        let y = Tight::<F>(F::load(self.0[2]));
        Xy { x: self.x(unit & 3), y: if unit & 4 == 0 { y } else { (-y.loose()).carry() } }
    }

    /// The entry of the point times a public unit.
    #[inline(always)]
    pub fn turned(&self, unit: u64) -> Self {
        let Xy { x, y } = self.times_unit(unit);
        Self([F::store(x.0), F::store(self.x((unit & 3) + 1).0), F::store(y.0)])
    }
}

/// The term itself.
impl<F: Field> Lookup<F> for Xy<F> {
    const KERNEL: &'static str = "advance-by-point";
    const MAY_SKIP: bool = false;

    #[inline(always)]
    fn term(&self, _: Digit<F::Word>) -> Self {
        *self
    }
}

/// The digit's entry, which still needs its unit.
impl<F: Field> Lookup<F> for Entry<F> {
    const KERNEL: &'static str = "advance-by-entry";

    #[inline(always)]
    fn term(&self, digit: Digit<F::Word>) -> Xy<F> {
        let mut term = self.times_unit(0);
        term.x.assign_if(digit.rotation().equals(1), &self.x(1));
        term.x.assign_if(digit.rotation().equals(2), &self.x(2));
        term.y.negate_if(digit.is_negative());
        term
    }
}

impl<F: Field> Table<F> {
    #[inline(always)]
    pub fn blank() -> Self {
        Self([Entry::blank(); _])
    }
}

/// Reads every entry.
impl<F: Field> Lookup<F> for Table<F> {
    const KERNEL: &'static str = "advance-by-table";

    #[inline(always)]
    fn term(&self, digit: Digit<F::Word>) -> Xy<F> {
        let mut term = Xy { x: Tight::small(0), y: Tight::small(0) };
        ScanTable::run(&mut term, &mut (), self, &digit);
        term
    }
}

/// See [`Table::term`].
pub struct ScanTable;

impl<F: Field> Kernel<F> for ScanTable {
    const NAME: &'static str = "scan-table";

    type State = Xy<F>;
    type Shared = ();
    type First = Table<F>;
    type Second = Digit<F::Word>;

    #[inline(always)]
    fn formula(term: &mut Xy<F>, (): &mut (), table: &Table<F>, digit: &Digit<F::Word>) {
        const { assert!(size_of::<F::Stored>().is_multiple_of(F::SCAN_WIDTH * size_of::<F::Word>())) };
        let index = digit.index();
        let mut found = Entry::<F>::blank();
        for part in 0..found.0[0].as_ref().len() / F::SCAN_WIDTH {
            for (position, entry) in table.0.iter().enumerate() {
                let mask = index.equals(position as u64);
                for (found, stored) in found.0.iter_mut().zip(&entry.0) {
                    for word in part * F::SCAN_WIDTH..(part + 1) * F::SCAN_WIDTH {
                        let found = &mut found.as_mut()[word];
                        *found = found.merge_if(mask, stored.as_ref()[word]);
                    }
                }
            }
        }
        *term = found.term(*digit);
    }
}
