//! Each kernel's assembly against its formula, bit for bit, at the extremes of the limbs.

use super::*;
use crate::arith::curve::{AddDistinct, Chord, Step, TimesNine, Xy, Xyz};
use crate::arith::eisenstein::Digit;
use crate::arith::ladder::{AddMasked, Horner, Round};
use crate::arith::pending::{Advance, Chains, Close, Open, Pending};
use crate::arith::table::{Entry, ScanTable, Table};
use crate::backend::LaneWork;
use crate::backend::kernel::Kernel;
use crate::backend::lanes::{Field, Word};
use crate::backend::tests::{backends, check_kernel, raw};

struct Kernels;

impl LaneWork for Kernels {
    type Output = ();

    fn run<F: Field>(self) {
        let mut rng = ChaCha8Rng::seed_from_u64(40);
        // Assembly exists only for vectors.
        for case in 0..if F::LANES == 1 { 0 } else { 32 } {
            let mut element = || raw::<F>(&mut rng, case == 0);
            let mut point = || Xy { x: element(), y: element() };
            let (p, q, Xy { x: a, y: b }) = (point(), point(), point());
            let table = Table::<F>(core::array::from_fn(|_| Entry::new(&point())));
            let mut word = |value: fn(u64) -> u64| {
                F::Word::from_slice(&[(); 8].map(|()| value(rng.next_u64())))
            };
            let digit = Digit(word(|r| (r % 15) | (UNITS[(r >> 32) as usize % 6] << 4)));
            let [is_empty, no_term] = [(); 2].map(|()| word(|r| (r & 1).wrapping_neg()));

            let jacobian = Xyz { xy: p, z: a };
            let chains = Chains { inverse: a, product: b };
            let fresh = Pending::new(p, is_empty);
            let mut begun = fresh;
            Open::run(&mut begun, &mut { chains }, &q, &no_term);
            let checked = [
                check_kernel::<F, Chord>(p, (), &q, &a),
                check_kernel::<F, AddDistinct>(jacobian, b, &q, &()),
                check_kernel::<F, Step>(jacobian, (), &(), &()),
                check_kernel::<F, TimesNine>(jacobian, (), &(), &()),
                check_kernel::<F, Round>(Horner { point: jacobian, is_empty }, (), &table, &digit),
                check_kernel::<F, AddMasked>(
                    Horner { point: jacobian, is_empty },
                    (),
                    &q,
                    &no_term,
                ),
                check_kernel::<F, ScanTable>(p, (), &table, &digit),
                check_kernel::<F, Open>(fresh, chains, &q, &no_term),
                check_kernel::<F, Advance<Xy<F>>>(begun, chains, &p, &digit),
                check_kernel::<F, Advance<Entry<F>>>(begun, chains, &table.0[0], &digit),
                check_kernel::<F, Advance<Table<F>>>(begun, chains, &table, &digit),
                check_kernel::<F, Close>(begun, chains, &(), &()),
            ];
            for routine in F::ROUTINES {
                assert!(checked.contains(&routine.name), "{} has no test", routine.name);
            }
        }
    }
}

#[test]
fn assembly_gives_the_same_bits_as_its_formula() {
    backends().into_iter().for_each(|backend| backend.run(Kernels));
}
