//! Nine 29-bit limbs on a 32-bit multiplier, in any number of lanes.
//!
//! A column of the product needs 62 bits, or all 64 if one factor is an uncarried sum, so products
//! come out carried. Outside assembly they are calls: inlined, they would overflow the caches.

use core::marker::PhantomData;

use super::lanes::{Field, MAX_MAGNITUDE, Magnitude, Routine, Target, Word, unroll};
use super::radix;

const BITS: u32 = 29;
const TOP_BITS: u32 = 24;
/// 2^256 ≡ 977 + 2^3·2^29, so 2^261 ≡ 31264 + 2^8·2^29.
const FOLD_LOW: u64 = 977;
const WRAP_LOW: u64 = FOLD_LOW << 5;

/// A factor's limbs may reach this many times their bound. They then fit 32 bits, and a column,
/// which has at most eight terms of full size, stays below 57·2^58.
const MAX_FACTOR: u32 = 7;

const fn bound(index: usize) -> u64 {
    if index == 8 { (1 << TOP_BITS) + (1 << 15) } else { (1 << BITS) + (1 << 18) }
}

/// The limbs of p. Those of (n + 1)·p cover n tight limbs.
const P: [u64; 9] = {
    let mut p = [(1 << BITS) - 1; 9];
    p[0] = (1 << BITS) - FOLD_LOW;
    p[1] -= 8;
    p[8] = (1 << TOP_BITS) - 1;
    let mut i = 0;
    while i < 9 {
        assert!(p[i] * (MAX_MAGNITUDE as u64 + 1) >= bound(i) * MAX_MAGNITUDE as u64);
        i += 1;
    }
    p
};

/// The instruction, and hints to the compiler.
pub trait Multiplier: Target {
    /// The product of the low 32 bits of each lane.
    fn mul(a: Self::Word, b: Self::Word) -> Self::Word;

    /// Keeps a column from being merged with the sums around it.
    #[inline(always)]
    fn opaque(column: Self::Word) -> Self::Word {
        column
    }

    /// One step of a carry chain.
    #[inline(always)]
    fn add_carry(sum: Self::Word, carry: Self::Word) -> Self::Word {
        sum.add(carry)
    }

    /// Reads a limb of the second factor.
    #[inline(always)]
    fn read(limb: &Self::Word) -> Self::Word {
        *limb
    }
}

type Limbs<M> = [<M as Target>::Word; 9];

#[derive(Clone, Copy)]
pub struct Narrow<M>(PhantomData<M>);

impl<M: Multiplier> Narrow<M> {
    /// Adds a multiple of p that leaves no limb negative.
    #[inline(always)]
    fn biased(mut a: Limbs<M>, subtracted: u32) -> Limbs<M> {
        if subtracted > 0 {
            for (limb, p) in a.iter_mut().zip(P) {
                *limb = limb.add(M::Word::splat(p * u64::from(subtracted + 1)));
            }
        }
        a
    }

    /// `-a`, with no negative limb.
    #[inline(always)]
    fn negated(a: Limbs<M>, magnitude: Magnitude) -> Limbs<M> {
        Self::sub(Self::biased([M::Word::splat(0); 9], magnitude.added), a)
    }

    /// Reduces a product, plus an addend with limbs below 2^35, to tight limbs. `terms(k)` is the
    /// sum of the product's terms of weight 2^(29k).
    ///
    /// One carry chain starts at column 7 and runs to the top. The part above bit 256 is folded
    /// down, and the chain runs from column 0 back to limb 8, where what is left is small.
    /// `arith::tests::bounds` proves that nothing overflows.
    #[inline(always)]
    fn reduce(addend: Option<&Limbs<M>>, terms: impl Fn(usize) -> M::Word) -> Limbs<M> {
        let splat = M::Word::splat;
        let mut upper = [splat(0); 18];
        let mut carry = splat(0);
        unroll!(k in [7, 8, 9, 10, 11, 12, 13, 14, 15, 16] {
            // Below 2^64, so `upper[k]` has 29 bits and the carry has 35.
            let sum = M::add_carry(Self::column(terms(k), addend, k), carry);
            upper[k] = sum.low_bits(BITS);
            carry = sum.shr(BITS);
        });
        // Column 17. Below 2^22, since the top limbs have 24 and 27 bits.
        let last = carry;
        upper[17] = last;

        // Below 2^39, so `top`, the part from bit 256 up, is below 2^15.
        let eighth = Self::folded(&upper, 8);
        let top = eighth.shr(TOP_BITS);

        let mut limbs = [splat(0); 9];
        // `last` puts 2^8·`last` in column 9, which wraps again: WRAP_LOW·2^8 of it to limb 0, and
        // 2^16 to limb 1. `top` gives FOLD_LOW to limb 0, and 2^3 to limb 1. This is below 2^45.
        carry = M::mul(last, splat(WRAP_LOW << 8)).add(M::mul(top, splat(FOLD_LOW)));
        unroll!(k in [0, 1, 2, 3, 4, 5, 6, 7] {
            let mut sum = Self::folded(&upper, k);
            if k < 7 {
                sum = sum.add(Self::column(terms(k), addend, k));
            }
            if k == 1 {
                sum = sum.add(last.shl(16)).add(top.shl(3));
            }
            // Below 2^64 again, so `limbs[k]` has 29 bits and the carry has 35.
            sum = M::add_carry(sum, carry);
            limbs[k] = sum.low_bits(BITS);
            carry = sum.shr(BITS);
        });
        // Column 7 was carried above, so its sum here was below 2^44. This carry is below 2^15.
        limbs[8] = eighth.low_bits(TOP_BITS).add(carry);
        limbs
    }

    #[inline(always)]
    fn column(terms: M::Word, addend: Option<&Limbs<M>>, k: usize) -> M::Word {
        match addend {
            Some(addend) if k < 9 => M::opaque(terms).add(addend[k]),
            _ => M::opaque(terms),
        }
    }

    /// What the carried upper columns give to limb `k`: its own, WRAP_LOW times column k + 9, and 2^8
    /// times column k + 8. Below 2^44 - 2^38.
    #[inline(always)]
    fn folded(upper: &[M::Word; 18], k: usize) -> M::Word {
        let sum = upper[k].add(M::mul(upper[k + 9], M::Word::splat(WRAP_LOW)));
        if k > 0 { sum.add(upper[k + 8].shl(8)) } else { sum }
    }

    #[inline(always)]
    fn product_plus(a: &Limbs<M>, b: &Limbs<M>, addend: Option<&Limbs<M>>) -> Limbs<M> {
        Self::reduce(
            addend,
            #[inline(always)]
            |k| {
                let mut sum = M::Word::splat(0);
                unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
                    if let Some(b) = b.get(k.wrapping_sub(i)) {
                        sum = sum.add(M::mul(a[i], M::read(b)));
                    }
                });
                sum
            },
        )
    }

    /// One function for tight and loose products, which are the same here.
    #[inline(always)]
    fn call_product(a: &Limbs<M>, b: &Limbs<M>) -> Limbs<M> {
        M::call(
            a,
            b,
            (),
            #[inline(always)]
            |a, b, ()| Self::product_plus(a, b, None),
        )
    }

    #[inline(always)]
    fn call_square(a: &Limbs<M>) -> Limbs<M> {
        M::call(
            a,
            (),
            (),
            #[inline(always)]
            |a, (), ()| Self::square_plus(a, None),
        )
    }

    /// The limbs of `a` may reach twice their bound.
    #[inline(always)]
    fn square_plus(a: &Limbs<M>, addend: Option<&Limbs<M>>) -> Limbs<M> {
        let doubled = Self::add(*a, *a);
        Self::reduce(
            addend,
            #[inline(always)]
            |k| {
                let mut sum = M::Word::splat(0);
                if k % 2 == 0 {
                    let middle = M::read(&a[k / 2]);
                    sum = M::mul(middle, middle);
                }
                for i in k.saturating_sub(8)..k.div_ceil(2) {
                    sum = sum.add(M::mul(doubled[i], M::read(&a[k - i])));
                }
                sum
            },
        )
    }
}

impl<M: Multiplier> Field for Narrow<M> {
    type Word = M::Word;
    type Limbs = Limbs<M>;
    /// Two limbs a word.
    type Stored = [M::Word; 5];

    const TIGHT_PRODUCTS: bool = true;
    const ROUTINES: &'static [Routine] = M::ROUTINES;

    #[inline(always)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        M::outline(body)
    }

    #[inline(always)]
    fn unpack(words: [M::Word; 4]) -> Limbs<M> {
        radix::unpack(words, BITS)
    }

    #[inline(always)]
    fn pack(a: &Limbs<M>) -> [M::Word; 4] {
        radix::pack(a, BITS)
    }

    #[inline(always)]
    fn store(a: Limbs<M>) -> Self::Stored {
        let mut words = [a[8]; 5];
        for (word, [low, high]) in words.iter_mut().zip(a.as_chunks().0) {
            *word = low.or(high.shl(32));
        }
        words
    }

    #[inline(always)]
    fn load(a: Self::Stored) -> Limbs<M> {
        let mut limbs = [a[4]; 9];
        for (pair, word) in limbs.as_chunks_mut().0.iter_mut().zip(a) {
            *pair = [word.low_bits(32), word.shr(32)];
        }
        limbs
    }

    #[inline(always)]
    fn product<const TIGHT: bool>(a: &Limbs<M>, b: &Limbs<M>) -> Limbs<M> {
        Self::call_product(a, b)
    }

    #[inline(always)]
    fn self_product<const TIGHT: bool>(a: &Limbs<M>) -> Limbs<M> {
        Self::call_square(a)
    }

    #[inline(always)]
    fn multiply(a: &mut Limbs<M>, factor: &Limbs<M>) {
        M::call(
            a,
            factor,
            (),
            #[inline(always)]
            |a, factor, ()| *a = Self::product_plus(factor, a, None),
        );
    }

    #[inline(always)]
    fn square(a: &mut Limbs<M>) {
        M::call(
            a,
            (),
            (),
            #[inline(always)]
            |a, (), ()| *a = Self::square_plus(a, None),
        );
    }

    #[inline(always)]
    fn product_minus(a: &Limbs<M>, b: &Limbs<M>, c: Limbs<M>, magnitude: Magnitude) -> Limbs<M> {
        M::call(
            a,
            b,
            &Self::negated(c, magnitude),
            #[inline(always)]
            |a, b, addend| Self::product_plus(a, b, Some(addend)),
        )
    }

    #[inline(always)]
    fn square_minus<const DOUBLED: bool>(
        a: &Limbs<M>,
        c: Limbs<M>,
        magnitude: Magnitude,
    ) -> Limbs<M> {
        M::call(
            &if DOUBLED { Self::add(*a, *a) } else { *a },
            &Self::negated(c, magnitude),
            (),
            #[inline(always)]
            |a, addend, ()| Self::square_plus(a, Some(addend)),
        )
    }

    /// Biased limbs are below 2^35, and the top one below 2^30. So each carry is below 2^6, and one
    /// pass over all limbs at once leaves them tight.
    #[inline(always)]
    fn carry(a: Limbs<M>, magnitude: Magnitude) -> Limbs<M> {
        let a = Self::biased(a, magnitude.subtracted);
        let top = a[8].shr(TOP_BITS);
        let mut limbs = a;
        limbs[0] = a[0].low_bits(BITS).add(M::mul(top, M::Word::splat(FOLD_LOW)));
        for i in 1..9 {
            limbs[i] = a[i].low_bits(if i == 8 { TOP_BITS } else { BITS }).add(a[i - 1].shr(BITS));
        }
        limbs[1] = limbs[1].add(top.shl(3));
        limbs
    }

    #[inline(always)]
    fn factor(a: Limbs<M>, magnitude: Magnitude) -> Limbs<M> {
        if magnitude.added + magnitude.subtracted < MAX_FACTOR {
            Self::biased(a, magnitude.subtracted)
        } else {
            Self::carry(a, magnitude)
        }
    }

    #[inline(always)]
    fn limb_bounds(index: usize) -> (u64, u64) {
        (bound(index), bound(index))
    }
}
