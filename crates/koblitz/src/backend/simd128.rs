//! Two lanes in WebAssembly's 128-bit vectors.
//!
//! A module cannot ask for features as it runs, so this is compiled only when the whole build has
//! the target feature `simd128`.

use core::arch::wasm32::*;

use super::lanes::{MAX_LANES, Routine, Target, Word};
use super::limbs::{self, U256};
use super::narrow::Multiplier;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector(v128);

impl Vector {
    /// The bytes at these places. The compiler sees through a shuffle, but not through this, and
    /// what it sees it turns into 64-bit products, which cost an engine three 32-bit ones.
    #[inline(always)]
    fn swizzle(self, first: u64, second: u64) -> Self {
        Self(u8x16_swizzle(self.0, u64x2(first, second)))
    }
}

/// Defines two-operand methods from intrinsics.
macro_rules! binary {
    ($($name:ident: $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            Self($intrinsic(self.0, other.0))
        }
    )*};
}

impl Word for Vector {
    const LANES: usize = 2;

    binary!(add: u64x2_add, sub: u64x2_sub, and: v128_and, or: v128_or, xor: v128_xor);

    #[inline(always)]
    fn splat(value: u64) -> Self {
        Self(u64x2_splat(value))
    }

    #[inline(always)]
    fn gather(lane: impl Fn(usize) -> U256) -> [Self; 4] {
        let first = lane(0);
        let second = lane(1);
        core::array::from_fn(|i| Self(u64x2(first[i], second[i])))
    }

    #[inline(always)]
    fn from_slice(values: &[u64]) -> Self {
        Self(u64x2(values[0], values[1]))
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        limbs::window(&[u64x2_extract_lane::<0>(self.0), u64x2_extract_lane::<1>(self.0)], 0)
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        let shifted = Self(u64x2_shl(self.0, bits));
        // Times 3 and times 9 must stay a shift and a sum. This swizzle moves nothing.
        if matches!(bits, 1 | 3) {
            shifted.swizzle(0x0706_0504_0302_0100, 0x0f0e_0d0c_0b0a_0908)
        } else {
            shifted
        }
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        Self(u64x2_shr(self.0, bits))
    }

    /// WebAssembly shifts all lanes by one count, so this shifts once for each.
    #[inline(always)]
    fn shr_each(self, bits: Self) -> Self {
        let [first, second, ..] = bits.to_array();
        Self(u64x2_shuffle::<0, 3>(self.shr(first as u32).0, self.shr(second as u32).0))
    }

    #[inline(always)]
    fn equals(self, value: u64) -> Self {
        let mask = Self(u64x2_eq(self.0, u64x2_splat(value)));
        // SAFETY: the pointer comes from a reference to an initialised local.
        unsafe { core::ptr::read_volatile(&mask) }
    }

    #[inline(always)]
    fn transpose([a, b, ..]: &mut [Self; MAX_LANES]) {
        (a.0, b.0) = (u64x2_shuffle::<0, 2>(a.0, b.0), u64x2_shuffle::<1, 3>(a.0, b.0));
    }

    /// By masks, since an engine may build a swizzle from loads.
    #[inline(always)]
    fn permute(self, [a, b]: [Self; 2]) -> Self {
        let is_set = |bit: u32| Self(i64x2_shr(self.shl(63 - bit).0, 63));
        let pick = |word: Self| {
            let first = Self(u64x2_shuffle::<0, 0>(word.0, word.0));
            is_set(0).select(Self(u64x2_shuffle::<1, 1>(word.0, word.0)), first)
        };
        is_set(1).select(pick(b), pick(a))
    }
}

#[derive(Clone, Copy)]
pub struct Simd128;

impl Target for Simd128 {
    type Word = Vector;

    const ROUTINES: &'static [Routine] = &[];

    #[inline(never)]
    fn call<A, B, C, R>(a: A, b: B, c: C, body: impl FnOnce(A, B, C) -> R) -> R {
        body(a, b, c)
    }
}

impl Multiplier for Simd128 {
    #[inline(always)]
    fn mul(a: Vector, b: Vector) -> Vector {
        let low_halves =
            |word: Vector| word.swizzle(0x0b0a_0908_0302_0100, 0x0b0a_0908_0302_0100).0;
        Vector(u64x2_extmul_low_u32x4(low_halves(a), low_halves(b)))
    }
}
