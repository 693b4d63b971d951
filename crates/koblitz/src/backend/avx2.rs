//! Nine 29-bit limbs on AVX2's 32-bit multiplier, in four lanes.
//!
//! A column of the product needs 62 bits, or 63 if one factor is a `difference`, so products come
//! out carried. They are calls: inlined, the ladder would overflow the decoded-instruction cache.

use core::arch::x86_64::_mm256_mul_epu32;

use super::lanes::{Field, MAX_MAGNITUDE, Word};
use super::radix;
use super::vectors::{Ymm, opaque_ymm, outline, unroll};

type Limbs = [Ymm; 9];

const BITS: u32 = 29;
const TOP_BITS: u32 = 24;
/// 2^256 ≡ 977 + 2^3·2^29, so 2^261 ≡ 31264 + 2^8·2^29.
const FOLD_LOW: u64 = 977;
const WRAP_LOW: u64 = FOLD_LOW << 5;

/// Adds 2·MAGNITUDE·p, whose limbs cover the negative ones of a sum of that magnitude.
#[inline(always)]
fn biased<const MAGNITUDE: u32>(mut a: Limbs) -> Limbs {
    let bias = const {
        let mut bias = [(1 << BITS) - 1; 9];
        (bias[0], bias[1], bias[8]) = ((1 << BITS) - FOLD_LOW, bias[1] - 8, (1 << TOP_BITS) - 1);
        let mut i = 0;
        while i < 9 {
            bias[i] *= 2 * MAGNITUDE as u64;
            assert!(bias[i] >= bound(i) * MAGNITUDE as u64);
            i += 1;
        }
        bias
    };
    for (limb, bias) in a.iter_mut().zip(bias) {
        *limb = limb.add(Ymm::splat(bias));
    }
    a
}

const fn bound(index: usize) -> u64 {
    if index == 8 { (1 << TOP_BITS) + (1 << 15) } else { (1 << BITS) + (1 << 18) }
}

/// The product of the low 32 bits of each lane.
#[inline(always)]
fn mul(a: Ymm, b: Ymm) -> Ymm {
    // SAFETY: see the comment of the `vectors` module.
    Ymm(unsafe { _mm256_mul_epu32(a.0, b.0) })
}

/// Reduces a product to tight limbs. `column(k)` is the sum of the terms of weight 2^(29k).
///
/// One carry chain starts at column 7 and runs to the top. The part above bit 256 is folded down,
/// and the chain runs from column 0 back to limb 8, where what is left is small.
#[inline(always)]
fn reduce(column: impl Fn(usize) -> Ymm) -> Limbs {
    let zero = Ymm::splat(0);
    let (mut upper, mut carry) = ([zero; 18], zero);
    unroll!(k in [7, 8, 9, 10, 11, 12, 13, 14, 15, 16] {
        let sum = column(k).add(carry);
        (upper[k], carry) = (sum.low_bits(BITS), sum.shr(BITS));
    });
    upper[17] = carry;

    let mut folded = [zero; 9];
    unroll!(k in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
        folded[k] = upper[k].add(mul(upper[k + 9], Ymm::splat(WRAP_LOW)));
        if k > 0 {
            folded[k] = folded[k].add(upper[k + 8].shl(8));
        }
    });
    // The last limb's second half wraps once more. It has 21 bits, and `top` has 14.
    let (last, top) = (upper[17], folded[8].shr(TOP_BITS));
    folded[0] = folded[0].add(mul(last, Ymm::splat(WRAP_LOW << 8)));
    folded[0] = folded[0].add(mul(top, Ymm::splat(FOLD_LOW)));
    folded[1] = folded[1].add(last.shl(16)).add(top.shl(3));

    let (mut limbs, mut carry) = ([zero; 9], zero);
    unroll!(k in [0, 1, 2, 3, 4, 5, 6, 7] {
        let sum = if k < 7 { column(k).add(folded[k]) } else { folded[k] }.add(carry);
        (limbs[k], carry) = (sum.low_bits(BITS), sum.shr(BITS));
    });
    // Limb 7 was below 2^44, so this carry is within the top limb's bound.
    limbs[8] = folded[8].low_bits(TOP_BITS).add(carry);
    limbs
}

/// Keeps the compiler from merging a column with the sums around it.
#[inline(always)]
fn opaque(column: Ymm) -> Ymm {
    // SAFETY: see the comment of the `vectors` module.
    Ymm(unsafe { opaque_ymm(column.0) })
}

/// Reads a limb anew. Each read then becomes a memory operand; otherwise the compiler tries to keep
/// both factors in the 16 registers, and spills.
#[inline(always)]
fn reread(limb: &Ymm) -> Ymm {
    // SAFETY: the pointer comes from a reference.
    Ymm(unsafe { core::ptr::read_volatile(&limb.0) })
}

#[inline(always)]
fn product(a: &Limbs, b: &Limbs) -> Limbs {
    reduce(
        #[inline(always)]
        |k| {
            let mut sum = Ymm::splat(0);
            unroll!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8] {
                if let Some(b) = b.get(k.wrapping_sub(i)) {
                    sum = sum.add(mul(a[i], reread(b)));
                }
            });
            opaque(sum)
        },
    )
}

#[inline(always)]
fn self_product(a: &Limbs) -> Limbs {
    let doubled = Avx2::add(*a, *a);
    reduce(
        #[inline(always)]
        |k| {
            let mut sum = Ymm::splat(0);
            if k % 2 == 0 {
                let middle = reread(&a[k / 2]);
                sum = mul(middle, middle);
            }
            for i in k.saturating_sub(8)..k.div_ceil(2) {
                sum = sum.add(mul(doubled[i], reread(&a[k - i])));
            }
            opaque(sum)
        },
    )
}

/// Defines `Field` methods as calls. Their arguments stay references, which cannot overlap.
macro_rules! calls {
    ($(fn $name:ident $(<const $tight:ident>)? ($($argument:ident: $type:ty),*) $(-> $out:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name $(<const $tight: bool>)? ($($argument: $type),*) $(-> $out)? {
            #[inline(never)]
            #[target_feature(enable = "avx2")]
            fn $name($($argument: $type),*) $(-> $out)? $body
            // SAFETY: see the comment of the `vectors` module.
            unsafe { $name($($argument),*) }
        }
    )*};
}

#[derive(Clone, Copy)]
pub struct Avx2;

impl Field for Avx2 {
    type Word = Ymm;
    type Limbs = Limbs;

    outline!("avx2");

    #[inline(always)]
    fn unpack(words: [Ymm; 4]) -> Limbs {
        radix::unpack(words, BITS)
    }

    #[inline(always)]
    fn pack(a: &Limbs) -> [Ymm; 4] {
        radix::pack(a, BITS)
    }

    calls! {
        fn product<const TIGHT>(a: &Limbs, b: &Limbs) -> Limbs { self::product(a, b) }
        fn self_product<const TIGHT>(a: &Limbs) -> Limbs { self::self_product(a) }
        fn multiply(a: &mut Limbs, factor: &Limbs) { *a = product(factor, a) }
        fn square(a: &mut Limbs) { *a = self_product(a) }
    }

    /// Carries are below 2^8 here, so one pass over all limbs at once is enough.
    #[inline(always)]
    fn carry(a: Limbs) -> Limbs {
        let a = biased::<MAX_MAGNITUDE>(a);
        let top = a[8].shr(TOP_BITS);
        let mut limbs = a;
        limbs[0] = a[0].low_bits(BITS).add(mul(top, Ymm::splat(FOLD_LOW)));
        for i in 1..9 {
            limbs[i] = a[i].low_bits(if i == 8 { TOP_BITS } else { BITS }).add(a[i - 1].shr(BITS));
        }
        limbs[1] = limbs[1].add(top.shl(3));
        limbs
    }

    /// Limbs reach three times their bound, and a product's columns 63 bits.
    #[inline(always)]
    fn difference(a: Limbs, b: Limbs) -> Limbs {
        biased::<1>(Self::sub(a, b))
    }

    #[inline(always)]
    fn limb_bounds(index: usize) -> (u64, u64) {
        (bound(index), bound(index))
    }
}
