//! The x86-64 instruction sets. Every `unsafe` block rests on the comment of the `vectors` module.

use core::arch::x86_64::*;

use super::ifma::MultiplyAdd;
use super::lanes::{Routine, Target};
use super::narrow::Multiplier;
use super::scheduled;
use super::vectors::{Ymm, Zmm, opaque_ymm, opaque_zmm};

macro_rules! target {
    ($name:ident, $word:ident, $features:literal, $routines:ident) => {
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Target for $name {
            type Word = $word;

            const ROUTINES: &'static [Routine] = scheduled::$routines;

            #[inline(always)]
            fn call<A, B, C, R>(a: A, b: B, c: C, body: impl FnOnce(A, B, C) -> R) -> R {
                #[inline(never)]
                #[target_feature(enable = $features)]
                fn with_features<A, B, C, R>(
                    a: A,
                    b: B,
                    c: C,
                    body: impl FnOnce(A, B, C) -> R,
                ) -> R {
                    body(a, b, c)
                }
                // SAFETY: see the module's comment.
                unsafe { with_features(a, b, c, body) }
            }
        }
    };
}

target!(Ifma512, Zmm, "avx512f,avx512ifma", IFMA512);
target!(Ifma256Evex, Ymm, "avx512vl,avx512ifma", IFMA256_EVEX);
target!(Ifma256Vex, Ymm, "avx2,avxifma", IFMA256_VEX);
target!(Avx512, Zmm, "avx512f", AVX512);
target!(Avx2, Ymm, "avx2", AVX2);

macro_rules! multiply_add {
    ($name:ident, $word:ident, $low:ident, $high:ident) => {
        impl MultiplyAdd for $name {
            #[inline(always)]
            fn low(sum: $word, a: $word, b: $word) -> $word {
                // SAFETY: see the module's comment.
                $word(unsafe { $low(sum.0, a.0, b.0) })
            }

            #[inline(always)]
            fn high(sum: $word, a: $word, b: $word) -> $word {
                // SAFETY: see the module's comment.
                $word(unsafe { $high(sum.0, a.0, b.0) })
            }
        }
    };
}

multiply_add!(Ifma512, Zmm, _mm512_madd52lo_epu64, _mm512_madd52hi_epu64);
multiply_add!(Ifma256Evex, Ymm, _mm256_madd52lo_epu64, _mm256_madd52hi_epu64);
multiply_add!(Ifma256Vex, Ymm, _mm256_madd52lo_avx_epu64, _mm256_madd52hi_avx_epu64);

impl Multiplier for Avx512 {
    #[inline(always)]
    fn mul(a: Zmm, b: Zmm) -> Zmm {
        // SAFETY: see the module's comment.
        Zmm(unsafe { _mm512_mul_epu32(a.0, b.0) })
    }

    #[inline(always)]
    fn opaque(column: Zmm) -> Zmm {
        // SAFETY: see the module's comment.
        Zmm(unsafe { opaque_zmm(column.0) })
    }
}

impl Multiplier for Avx2 {
    #[inline(always)]
    fn mul(a: Ymm, b: Ymm) -> Ymm {
        // SAFETY: see the module's comment.
        Ymm(unsafe { _mm256_mul_epu32(a.0, b.0) })
    }

    #[inline(always)]
    fn opaque(column: Ymm) -> Ymm {
        // SAFETY: see the module's comment.
        Ymm(unsafe { opaque_ymm(column.0) })
    }

    /// Each read becomes a memory operand. Otherwise the compiler tries to keep both factors in the
    /// 16 registers, and spills.
    #[inline(always)]
    fn read(limb: &Ymm) -> Ymm {
        // SAFETY: the pointer comes from a reference.
        Ymm(unsafe { core::ptr::read_volatile(&limb.0) })
    }
}
