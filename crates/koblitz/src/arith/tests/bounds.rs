//! No limb overflows, for any input: the vector back ends' own code, run on ranges.
//!
//! Each operation takes limbs anywhere within their stated bounds, and must give limbs within
//! them. So any chain of operations stays within them too. The assembly is made from the same code.

use super::*;
use crate::arith::curve::{Xy, Xyz, chord_x, curve_rhs};
use crate::arith::eisenstein::{DIGITS, Digit};
use crate::arith::ladder::{Horner, Multiples, Round};
use crate::arith::pending::{Advance, Chains, Close, Open, Pending};
use crate::arith::table::{Entry, Table};
use crate::backend::element::Tight;
use crate::backend::interval::{IfmaRanges, Interval, NarrowRanges, prove};
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, MAX_MAGNITUDE, Magnitude, Word};

trait Ranges: Field<Word = Interval> {
    const LIMB_BITS: u32;
    /// Whether a tight limb, other than the top one, may keep the bits that it has carried on.
    const STRAY_BITS: bool;
}

impl Ranges for IfmaRanges {
    const LIMB_BITS: u32 = 52;
    const STRAY_BITS: bool = true;
}

impl Ranges for NarrowRanges {
    const LIMB_BITS: u32 = 29;
    const STRAY_BITS: bool = false;
}

fn limbs<F: Ranges>(limb: impl Fn(usize) -> Interval) -> F::Limbs {
    let mut limbs = Tight::<F>::small(0).0;
    limbs.as_mut().iter_mut().enumerate().for_each(|(index, place)| *place = limb(index));
    limbs
}

/// Every tight element.
fn tight<F: Ranges>() -> Tight<F> {
    let top = (256 / F::LIMB_BITS) as usize;
    Tight(limbs::<F>(|index| match F::STRAY_BITS && index < top {
        true => Interval::with_stray_bits(F::LIMB_BITS),
        false => Interval::new(0, F::limb_bounds(index).0.into()),
    }))
}

/// The range of a limb in every sum of this magnitude.
fn loose_range<F: Ranges>(index: usize, magnitude: Magnitude) -> [i128; 2] {
    let (tight, product) = F::limb_bounds(index);
    let bound = i128::from(tight.max(product));
    [-bound * i128::from(magnitude.subtracted), bound * i128::from(magnitude.added)]
}

fn loose<F: Ranges>(magnitude: Magnitude) -> F::Limbs {
    limbs::<F>(|index| {
        let [least, most] = loose_range::<F>(index, magnitude);
        Interval::new(least, most)
    })
}

#[track_caller]
fn assert_tight<F: Ranges>(limbs: F::Limbs) {
    for (index, limb) in F::loosen(limbs).as_ref().iter().enumerate() {
        let fits = limb.least >= 0 && limb.most <= F::limb_bounds(index).0.into();
        assert!(fits, "an overflow: limb {index} is not tight: {limb:x?}");
    }
}

#[track_caller]
fn assert_loose<F: Ranges>(limbs: F::Limbs, added: u32, subtracted: u32) {
    for (index, limb) in limbs.as_ref().iter().enumerate() {
        let [least, most] = loose_range::<F>(index, Magnitude { added, subtracted });
        let fits = limb.least >= least && limb.most <= most;
        assert!(fits, "an overflow: limb {index} exceeds its magnitude: {limb:x?}");
    }
}

#[track_caller]
fn assert_point<F: Ranges>(point: &Xy<F>) {
    assert_tight::<F>(point.x.0);
    assert_tight::<F>(point.y.0);
}

#[track_caller]
fn assert_jacobian<F: Ranges>(point: &Xyz<F>) {
    assert_point(&point.xy);
    assert_tight::<F>(point.z.0);
}

fn products<F: Ranges>() {
    let a = tight::<F>().0;
    let b = tight::<F>().0;
    assert_tight::<F>(F::product::<true>(&a, &b));
    assert_tight::<F>(F::self_product::<true>(&a));
    assert_loose::<F>(F::product::<false>(&a, &b), 1, 0);
    assert_loose::<F>(F::self_product::<false>(&a), 1, 0);
    assert_tight::<F>(F::load(F::store(a)));
    let mut in_place = a;
    F::multiply(&mut in_place, &b);
    F::square(&mut in_place);
    assert_tight::<F>(in_place);

    // `pack` subtracts p at most once.
    let bounds = (0..a.as_ref().len()).rev().map(|index| F::limb_bounds(index).0);
    let most = bounds.fold(BigUint::ZERO, |sum, bound| (sum << F::LIMB_BITS) + bound);
    assert!(most < big(&P) * 2_u8);
    F::pack(&a);
}

/// The operations that take a sum, on every sum of this magnitude.
fn sums<F: Ranges>(magnitude: Magnitude) {
    let a = tight::<F>().0;
    let sum = loose::<F>(magnitude);
    assert_tight::<F>(F::carry(sum, magnitude));
    let factor = F::factor(sum, magnitude);
    assert_tight::<F>(F::product::<true>(&factor, &a));

    let results = [
        (1, F::product_minus(&a, &a, sum, magnitude)),
        (1, F::square_minus::<false>(&a, sum, magnitude)),
        (4, F::square_minus::<true>(&a, sum, magnitude)),
    ];
    for (products, result) in results {
        match F::TIGHT_PRODUCTS {
            true => assert_tight::<F>(result),
            false => assert_loose::<F>(result, products + magnitude.subtracted, magnitude.added),
        }
    }
    // The widest subtrahends of either sign, beside an uncarried factor.
    for (added, subtracted) in [(MAX_MAGNITUDE - 1, 0), (0, MAX_MAGNITUDE - 1)] {
        let widest = Magnitude { added, subtracted };
        let result = F::product_minus(&factor, &a, loose::<F>(widest), widest);
        match F::TIGHT_PRODUCTS {
            true => assert_tight::<F>(result),
            false => assert_loose::<F>(result, 1 + subtracted, added),
        }
    }
}

fn field_operations<F: Ranges>() {
    prove(products::<F>);
    for added in 0..=MAX_MAGNITUDE {
        for subtracted in 0..=MAX_MAGNITUDE - added {
            prove(|| sums::<F>(Magnitude { added, subtracted }));
        }
    }
}

#[test]
fn every_field_operation_keeps_its_bounds() {
    field_operations::<IfmaRanges>();
    field_operations::<NarrowRanges>();
}

/// Each formula as a whole, so that its count of magnitudes is checked too.
fn formulas<F: Ranges>() {
    let element = tight::<F>;
    let point = || Xy { x: element(), y: element() };
    let jacobian = || Xyz { xy: point(), z: element() };
    let mask = || Interval::new(0, u64::MAX.into());
    // A look-up on ranges gives the union of all that it could choose, whatever the digit.
    let digit = Digit(Interval::splat(1));

    assert_tight::<F>(curve_rhs(&element()).0);
    assert_tight::<F>(chord_x(&element(), &element(), &element()).0);
    assert_point(&point().scale(&element()));
    assert_point(&point().add_with_inverse(&point(), &element()));
    assert_jacobian(&jacobian().double());
    assert_jacobian(&jacobian().add::<false>(&jacobian()));

    let multiples = Multiples::new(&jacobian());
    multiples.entries.iter().for_each(assert_point);
    assert_jacobian(&multiples.mul(&[digit; DIGITS]));
    let table = Table(core::array::from_fn(|_| Entry::new(&point())));
    for unit in UNITS {
        assert_point(&table.0[0].turned(unit).times_unit(unit));
    }
    let mut sum = Horner { point: jacobian(), is_empty: mask() };
    Round::run(&mut sum, &mut (), &table, &digit);
    assert_jacobian(&sum.point);

    let mut chains = Chains { inverse: element(), product: element() };
    let mut slot = Pending::new(point(), mask());
    Open::run(&mut slot, &mut chains, &point(), &mask());
    Advance::run(&mut slot, &mut chains, &point(), &digit);
    Advance::run(&mut slot, &mut chains, &table.0[0], &digit);
    Advance::run(&mut slot, &mut chains, &table, &digit);
    Close::run(&mut slot, &mut chains, &(), &());
    assert_point(&slot.term);
    assert_point(&Xy { x: chains.inverse, y: chains.product });
}

#[test]
fn every_formula_keeps_its_bounds() {
    prove(formulas::<IfmaRanges>);
    prove(formulas::<NarrowRanges>);
}

/// Multiplies by nine times an element, and forgets the carry between.
fn skipped_carry<F: Ranges>() {
    let a = tight::<F>();
    a.mul(&Tight(F::times(F::loosen(a.0), 9)));
}

#[test]
#[should_panic = "upper bits are dropped"]
fn a_skipped_carry_is_rejected_in_52_bit_limbs() {
    prove(skipped_carry::<IfmaRanges>);
}

#[test]
#[should_panic = "does not fit 32 bits"]
fn a_skipped_carry_is_rejected_in_29_bit_limbs() {
    prove(skipped_carry::<NarrowRanges>);
}

/// Each factor fits the multiplier, but a column of their product does not fit a word.
#[test]
#[should_panic = "does not fit 64 bits"]
fn a_product_of_two_uncarried_sums_is_rejected() {
    prove(|| {
        let sum = loose::<NarrowRanges>(Magnitude { added: 3, subtracted: 0 });
        NarrowRanges::product::<true>(&sum, &sum);
    });
}

#[test]
#[should_panic = "does not fit 64 bits"]
fn a_difference_that_is_carried_as_a_sum_is_rejected() {
    prove(|| {
        let difference = loose::<IfmaRanges>(Magnitude { added: 1, subtracted: 1 });
        IfmaRanges::carry(difference, Magnitude { added: 2, subtracted: 0 });
    });
}
