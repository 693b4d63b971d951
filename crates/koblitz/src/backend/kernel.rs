//! Formulas that the build script also turns into scheduled assembly.
//!
//! It runs each formula on a word that records its operations, so the assembly computes the same
//! bits as the Rust code. See `build/assembly`.

use core::ptr;

use super::lanes::{Field, Routine};

/// A formula without branches or addresses that depend on data.
///
/// Each argument must consist of `F::Word`s alone, in a fixed order (`repr(C)`), or be `()`.
/// [`words`] checks the sizes and alignments, and a test compares each routine with its formula.
pub trait Kernel<F: Field> {
    const NAME: &'static str;

    type State;
    type Shared;
    type First;
    type Second;

    /// Must be `#[inline(always)]`.
    fn formula(
        state: &mut Self::State,
        shared: &mut Self::Shared,
        first: &Self::First,
        second: &Self::Second,
    );

    /// As `run`, but plain Rust becomes a part of the caller.
    #[inline(always)]
    fn inline(
        state: &mut Self::State,
        shared: &mut Self::Shared,
        first: &Self::First,
        second: &Self::Second,
    ) {
        if const { routine::<F, Self>().is_none() } {
            Self::formula(state, shared, first, second);
        } else {
            Self::run(state, shared, first, second);
        }
    }

    /// The formula, as assembly if this back end has that.
    #[inline(always)]
    fn run(
        state: &mut Self::State,
        shared: &mut Self::Shared,
        first: &Self::First,
        second: &Self::Second,
    ) {
        if const { routine::<F, Self>().is_none() } {
            F::outline(
                #[inline(always)]
                || Self::formula(state, shared, first, second),
            );
        } else if let Some(routine) = const { routine::<F, Self>() } {
            // SAFETY: only `Backend::run` names a vector back end, after checking its features. The
            // routine touches no word outside its arguments, whose sizes are checked below. It
            // writes only to the first two, and any bits are a valid word.
            unsafe {
                (routine.code)(
                    ptr::from_mut(state).cast(),
                    ptr::from_mut(shared).cast(),
                    ptr::from_ref(first).cast(),
                    ptr::from_ref(second).cast(),
                );
            }
        }
    }
}

/// The size of each argument of a kernel, in words.
pub const fn words<F: Field, K: Kernel<F> + ?Sized>() -> [usize; 4] {
    const fn count<Argument, Word>() -> usize {
        let size = size_of::<Argument>();
        let word = size_of::<Word>();
        assert!(size.is_multiple_of(word), "an argument is not whole words");
        assert!(size == 0 || align_of::<Argument>() == align_of::<Word>());
        size / word
    }
    [
        count::<K::State, F::Word>(),
        count::<K::Shared, F::Word>(),
        count::<K::First, F::Word>(),
        count::<K::Second, F::Word>(),
    ]
}

const fn routine<F: Field, K: Kernel<F> + ?Sized>() -> Option<Routine> {
    let mut rest = F::ROUTINES;
    while let [routine, others @ ..] = rest {
        if routine.name.eq_ignore_ascii_case(K::NAME) {
            let [a, b, c, d] = words::<F, K>();
            let [e, f, g, h] = routine.words;
            assert!(a == e && b == f && c == g && d == h, "a routine does not fit its kernel");
            return Some(*routine);
        }
        rest = others;
    }
    None
}
