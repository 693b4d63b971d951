//! Each back end's field arithmetic against big integers, at the extremes of its limbs.

extern crate std;

use std::array;
use std::vec::Vec;

use num_bigint::BigUint;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use super::element::Tight;
use super::kernel::{Kernel, words};
use super::lanes::{FOLD, Field, MAX_MAGNITUDE, PLACES, Word};
use super::limbs::{self, U256};
use super::portable::{self, P, Portable};
use super::{Backend, BackendError, LaneWork};

mod shared {
    use crate as koblitz;
    extern crate std;
    include!("../../tests/engine/backends.rs");
}
pub(crate) use shared::backends;

pub(crate) fn big(limbs: &[u64]) -> BigUint {
    limbs.iter().rev().fold(BigUint::ZERO, |sum, &limb| (sum << 64) + limb)
}

/// Limbs that are often at or beside a carry boundary.
pub(crate) fn edgy(rng: &mut ChaCha8Rng) -> U256 {
    let special = [0, 0, 1, 2, !0, !0, !0, !1, FOLD, FOLD - 1, P[0], P[0] - 1, P[0] + 1, 1 << 63];
    array::from_fn(|_| match rng.next_u32() % 4 {
        0 => rng.next_u64(),
        1 => !0 << (rng.next_u32() % 64) ^ !0 << (rng.next_u32() % 64),
        _ => special[rng.next_u32() as usize % special.len()],
    })
}

pub(crate) fn samples(seed: u64, count: usize) -> Vec<U256> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let near_p = |offset: i64| [P[0].wrapping_add_signed(offset), !0, !0, !0];
    let fixed = [[0; 4], [1, 0, 0, 0], near_p(-1), P, near_p(1), [!0; 4]];
    fixed.into_iter().chain(core::iter::repeat_with(|| edgy(&mut rng))).take(count).collect()
}

/// The number that raw limbs stand for in one lane.
fn value<F: Field>(a: &Tight<F>, lane: usize) -> BigUint {
    let limbs = F::loosen(a.0);
    let limbs = limbs.as_ref();
    let bits = 256_usize.div_ceil(limbs.len());
    limbs.iter().rev().fold(BigUint::ZERO, |sum, limb| (sum << bits) + limb.to_array()[lane])
}

/// Tight limbs that `unpack` may never give: each is zero, its bound or random.
pub(crate) fn raw<F: Field>(rng: &mut ChaCha8Rng, all_at_bound: bool) -> Tight<F> {
    let mut a = Tight::<F>::small(0);
    for (index, limb) in a.0.as_mut().iter_mut().enumerate() {
        let bound = F::limb_bounds(index).0;
        let lanes: [u64; 8] = array::from_fn(|_| match rng.next_u32() % 4 {
            _ if all_at_bound => bound,
            0 => 0,
            1 => rng.next_u64() % bound,
            _ => bound,
        });
        *limb = F::Word::gather(|lane| [lanes[lane]; 4])[0];
    }
    a
}

/// The bits of a kernel's argument, which has `len` words.
fn bits<F: Field, T>(argument: &T, len: usize) -> Vec<[u64; 8]> {
    assert_eq!(size_of::<T>(), len * size_of::<F::Word>());
    let start = core::ptr::from_ref(argument).cast::<F::Word>();
    // SAFETY: by the contract of `Kernel`, an argument consists of words alone.
    (0..len).map(|i| unsafe { start.add(i).read() }.to_array()).collect()
}

/// Panics unless the kernel, as this back end runs it, gives the same bits as its formula.
pub(crate) fn check_kernel<F: Field, K: Kernel<F, State: Copy, Shared: Copy>>(
    state: K::State,
    shared: K::Shared,
    first: &K::First,
    second: &K::Second,
) -> &'static str {
    let mut run = (state, shared);
    let mut plain = (state, shared);
    K::run(&mut run.0, &mut run.1, first, second);
    F::outline(
        #[inline(always)]
        || K::formula(&mut plain.0, &mut plain.1, first, second),
    );
    let [state_len, shared_len, ..] = words::<F, K>();
    assert_eq!(bits::<F, _>(&run.0, state_len), bits::<F, _>(&plain.0, state_len), "{}", K::NAME);
    assert_eq!(bits::<F, _>(&run.1, shared_len), bits::<F, _>(&plain.1, shared_len), "{}", K::NAME);
    K::NAME
}

struct Model;

impl LaneWork for Model {
    type Output = ();

    fn run<F: Field>(self) {
        let p = &big(&P);
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let values = samples(2, 1200);
        let unpacked = values.chunks(F::LANES).map(|values| {
            let a = Tight::<F>::gather(|lane| values[lane]);
            (0..F::LANES).for_each(|lane| assert_eq!(value(&a, lane), big(&values[lane])));
            a
        });
        let mut inputs: Vec<_> = unpacked.collect();
        inputs.extend((0..600 / F::LANES).map(|i| raw::<F>(&mut rng, i < 2)));

        for pair in inputs.windows(2) {
            let (a, b) = (&pair[0], &pair[1]);
            let product = a.mul_loose(b);
            let square = a.square_loose();
            let mut in_place = *a;
            in_place.square_in_place();
            in_place.mul_in_place(b);
            let results = [
                *a,
                in_place,
                a.mul(b),
                a.square(),
                (a.loose() + b.loose()).carry(),
                a.minus(b),
                a.mul_sum(a.loose() - b.loose()),
                a.mul_sum(a.loose().times(5) + a.loose()),
                a.mul_sum(-(b.loose().times(5) + b.loose())),
                a.mul_sum(square.times(9) - product),
                a.mul_minus(b, square.times(17) - product.times(9)).carry(),
                a.mul_sum_minus(b.loose().times(3) - a.loose().times(3), -square.times(17)).carry(),
                a.square_minus(product.times(17)).carry(),
                a.four_squares_minus(-product.times(17)).carry(),
                product.times(MAX_MAGNITUDE).carry(),
                (-product.times(MAX_MAGNITUDE)).carry(),
                (square.times(9) - product.times(17) - b.loose().times(2)).carry(),
            ]
            .map(|result| result.scatter());
            let zeros = a.is_zero().to_array();
            for lane in 0..F::LANES {
                let a = &value(a, lane);
                let b = &value(b, lane);
                let minus = |x: BigUint| p - x % p;
                let expected = [
                    a.clone(),
                    a * a * b,
                    a * b,
                    a * a,
                    a + b,
                    a + minus(b.clone()),
                    a * (a + minus(b.clone())),
                    a * a * 6_u8,
                    minus(a * b * 6_u8),
                    a * (a * a * 9_u8 + minus(a * b)),
                    a * b * 10_u8 + minus(a * a * 17_u8),
                    a * b * 3_u8 + a * a * 14_u8,
                    a * a + minus(a * b * 17_u8),
                    a * a * 4_u8 + a * b * 17_u8,
                    a * b * MAX_MAGNITUDE,
                    minus(a * b * MAX_MAGNITUDE),
                    a * a * 9_u8 + minus(a * b * 17_u8 + b * 2_u8),
                ];
                for (case, (result, expected)) in results.iter().zip(expected).enumerate() {
                    assert_eq!(big(&result[lane]), expected % p, "case {case}: {a:x}, {b:x}");
                }
                assert_eq!(zeros[lane], if a % p == BigUint::ZERO { !0 } else { 0 });
            }
        }
    }
}

#[test]
fn field_arithmetic_matches_big_integers() {
    backends().into_iter().for_each(|backend| backend.run(Model));
}

struct Moves;

impl LaneWork for Moves {
    type Output = ();

    fn run<F: Field>(self) {
        let lanes = F::LANES;
        let mut rng = ChaCha8Rng::seed_from_u64(4);
        for _ in 0..100 {
            let rows: [[u64; 8]; 8] = array::from_fn(|_| array::from_fn(|_| rng.next_u64()));
            let mut words = rows.map(|row| F::Word::from_slice(&row));
            let permuted = words[2].permute([words[0], words[1]]).to_array();
            let shifted = words[0].shr_each(words[1].low_bits(6)).to_array();
            F::Word::transpose(&mut words);
            for lane in 0..lanes {
                let place = (rows[2][lane] % (2 * lanes as u64)) as usize;
                assert_eq!(permuted[lane], rows[place / lanes][place % lanes]);
                assert_eq!(shifted[lane], rows[0][lane] >> (rows[1][lane] % 64));
                (0..lanes).for_each(|row| assert_eq!(words[lane].to_array()[row], rows[row][lane]));
            }
        }
    }
}

#[test]
fn words_move_between_lanes_as_arrays_do() {
    backends().into_iter().for_each(|backend| backend.run(Moves));
}

struct LookUps;

impl LaneWork for LookUps {
    type Output = ();

    fn run<F: Field>(self) {
        let mut rng = ChaCha8Rng::seed_from_u64(6);
        for lane in (0..F::LANES).cycle().take(64) {
            let tables: [[u64; 8]; PLACES] = array::from_fn(|_| array::from_fn(|_| rng.next_u64()));
            let indexes: [[u64; 8]; 8] =
                array::from_fn(|_| array::from_fn(|_| rng.next_u64() % PLACES as u64));
            let spread = F::Word::spread(tables.map(|entry| F::Word::from_slice(&entry)));
            let words = indexes.map(|index| F::Word::from_slice(&index));
            let found = F::Word::look_up(&spread, lane, words);
            for (found, index) in found.iter().zip(indexes).take(F::Word::LOOK_UPS) {
                let expected = index.map(|place| tables[place as usize][lane]);
                assert_eq!(found.to_array()[..F::LANES], expected[..F::LANES]);
            }
        }
    }
}

#[test]
fn a_spread_table_gives_what_an_array_does() {
    backends().into_iter().for_each(|backend| backend.run(LookUps));
}

#[test]
fn a_product_from_halves_equals_the_wide_one() {
    for [a, b, c, d] in samples(5, 4000) {
        assert_eq!(limbs::mul_add_halves(a, b, c, d), a.carrying_mul_add(b, c, d));
    }
}

#[test]
fn plain_and_accelerated_products_agree_with_big_integers() {
    let p = big(&P);
    for pair in samples(3, 4000).windows(2) {
        let (a, b) = (&pair[0], &pair[1]);
        let product = big(a) * big(b) % &p;
        let square = big(a).pow(2) % &p;
        assert_eq!(big(&portable::product_plain(a, b)) % &p, product);
        assert_eq!(big(&Portable::product::<true>(a, b)) % &p, product);
        assert_eq!(big(&portable::self_product_plain(a)) % &p, square);
        assert_eq!(big(&Portable::self_product::<true>(a)) % &p, square);
    }
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "a sum may overflow its limbs"]
fn a_sum_that_could_overflow_is_caught_even_with_small_values() {
    let one = Tight::<Portable>::small(1).loose();
    (one.times(MAX_MAGNITUDE) + one).carry();
}

/// Shows the run-time checker each limb at its bound, and then one lane of it outside.
#[cfg(all(debug_assertions, panic = "unwind"))]
struct OversizedLimb;

#[cfg(all(debug_assertions, panic = "unwind"))]
impl LaneWork for OversizedLimb {
    type Output = ();

    fn run<F: Field>(self) {
        let mut rng = ChaCha8Rng::seed_from_u64(4);
        let at_bound = raw::<F>(&mut rng, true);
        super::element::check_bounds::<F>(&at_bound.0, true);
        for index in 0..at_bound.0.as_ref().len() {
            for bad in [F::limb_bounds(index).0 + 1, u64::MAX] {
                let mut limbs = at_bound.0;
                let mut lanes = limbs.as_ref()[index].to_array();
                lanes[index % F::LANES] = bad;
                limbs.as_mut()[index] = F::Word::from_slice(&lanes);
                let check = || super::element::check_bounds::<F>(&limbs, true);
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(check));
                assert!(outcome.is_err(), "limb {index} passed with {bad:x}");
            }
        }
    }
}

#[test]
#[cfg(all(debug_assertions, panic = "unwind"))]
fn one_limb_past_its_bound_or_below_zero_is_caught() {
    let vectors = backends().into_iter().filter(|backend| backend.lanes() > 1);
    vectors.for_each(|backend| backend.run(OversizedLimb));
}

#[test]
fn the_expected_back_ends_are_available() {
    let expected = std::env::var("KOBLITZ_EXPECT_BACKENDS").unwrap_or("portable".into());
    for name in expected.split(',') {
        assert_eq!(name.parse().map(Backend::name), Ok(name));
    }
    if let Ok(expected) = std::env::var("KOBLITZ_EXPECT_FEATURES") {
        let present = Backend::cpu_features().filter(|feature| feature.1).map(|feature| feature.0);
        assert_eq!(present.collect::<Vec<_>>().join(","), expected);
    }
    // WebAssembly has no environment to name it in.
    assert_eq!(Backend::best().name() == "simd128", cfg!(target_feature = "simd128"));
}

#[test]
fn a_name_gives_a_back_end_or_says_why_not() {
    assert_eq!("sse9".parse::<Backend>(), Err(BackendError::Unknown));
    assert_eq!("auto".parse(), Ok(Backend::best()));
    for &name in Backend::NAMES {
        let available = Backend::available().find(|backend| backend.name() == name);
        assert_eq!(name.parse(), available.ok_or(BackendError::Unavailable { name }));
    }
}
