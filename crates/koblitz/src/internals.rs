//! Private arithmetic, opened to our own benchmarks. Nothing here is stable.

use alloc::vec::Vec;
use core::hint::black_box;

use crate::Backend;
use crate::arith::Fe;
use crate::arith::curve::Xy;
use crate::arith::eisenstein::Digit;
use crate::arith::ladder::{Horner, Round};
use crate::arith::table::Table;
use crate::backend::LaneWork;
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, Word};
use crate::silent_payments::scan::{find, stage};
use crate::silent_payments::{Hit, Rows, ScanError, ScanKeys, Scanner};

/// The steps of the scanner's first stage, in order.
pub const STAGES: [&str; 5] =
    [stage::DECODE, stage::MULTIPLY, stage::HASH, stage::GENERATOR, stage::MATCH];

/// `Matcher::find`, calling `ended` with one of [`STAGES`] each time that a step ends.
pub fn find_in_stages(
    scanner: &Scanner,
    wallets: &[&ScanKeys],
    rows: &Rows<'_>,
    ended: &mut dyn FnMut(&'static str),
) -> Result<Vec<Hit>, ScanError> {
    find(scanner.backend(), wallets, rows, ended)
}

/// Runs one round of the ladder on one vector, between two calls of `mark`. Every input takes the
/// same path, so these are blank.
pub fn ladder_round(backend: Backend, mark: fn()) {
    struct Marked(fn());

    impl LaneWork for Marked {
        type Output = ();

        #[inline(always)]
        fn run<F: Field>(self) {
            let zero = F::Word::splat(0);
            let mut sum = Horner { point: Xy::<F>::generator().with_unit_z(), is_empty: zero };
            let table = Table::blank();
            let digit = Digit(zero);
            let (sum, table, digit) = black_box((&mut sum, &table, &digit));
            self.0();
            Round::run(sum, &mut (), table, digit);
            self.0();
        }
    }
    backend.run(Marked(mark));
}

/// An integer modulo p, on the portable back end.
#[derive(Clone, Copy)]
pub struct FieldElement(Fe);

impl FieldElement {
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(Fe::from_bytes_reduced(bytes))
    }

    pub fn to_bytes(self) -> [u8; 32] {
        self.0.to_bytes()
    }

    #[inline]
    pub fn times(self, other: Self) -> Self {
        Self(self.0 * other.0)
    }

    #[inline]
    pub fn square(self) -> Self {
        Self(self.0.square())
    }

    pub fn invert(self) -> Self {
        Self(self.0.invert())
    }

    pub fn invert_vartime(self) -> Self {
        Self(self.0.invert_vartime())
    }

    pub fn is_square_vartime(self) -> bool {
        self.0.is_square_vartime()
    }
}
