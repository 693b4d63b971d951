//! Two lanes in Arm's 128-bit registers.
//!
//! This module is compiled only for targets that always have NEON. Every `unsafe` call of an
//! intrinsic rests on that.

use core::arch::aarch64::*;

use super::lanes::{MAX_LANES, Routine, Target, Word};
use super::limbs::{self, U256};
use super::narrow::Multiplier;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Vector(uint64x2_t);

impl Vector {
    /// As `limbs::opaque`.
    #[inline(always)]
    fn opaque(mut self) -> Self {
        // SAFETY: the template is only a comment, so no instruction runs.
        unsafe {
            core::arch::asm!("/* {0:v} */", inout(vreg) self.0, options(pure, nomem, nostack, preserves_flags));
        }
        self
    }

    /// Shifts each lane left by its signed count.
    #[inline(always)]
    fn shift(self, counts: Self) -> Self {
        // SAFETY: see the module's comment.
        Self(unsafe { vshlq_u64(self.0, vreinterpretq_s64_u64(counts.0)) })
    }
}

/// Defines two-operand methods from intrinsics.
macro_rules! binary {
    ($($name:ident: $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            // SAFETY: see the module's comment.
            Self(unsafe { $intrinsic(self.0, other.0) })
        }
    )*};
}

impl Word for Vector {
    const LANES: usize = 2;

    binary!(add: vaddq_u64, sub: vsubq_u64, and: vandq_u64, or: vorrq_u64, xor: veorq_u64);

    #[inline(always)]
    fn splat(value: u64) -> Self {
        Self::from_slice(&[value, value])
    }

    #[inline(always)]
    fn gather(lane: impl Fn(usize) -> U256) -> [Self; 4] {
        let first = lane(0);
        let second = lane(1);
        core::array::from_fn(|i| Self::from_slice(&[first[i], second[i]]))
    }

    #[inline(always)]
    fn from_slice(values: &[u64]) -> Self {
        // SAFETY: both types are plain integers of the same size.
        unsafe { core::mem::transmute::<[u64; 2], Self>([values[0], values[1]]) }
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        // SAFETY: both types are plain integers of the same size.
        limbs::window(&unsafe { core::mem::transmute::<Self, [u64; 2]>(self) }, 0)
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        self.shift(Self::splat(bits.into()))
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        self.shift(Self::splat(u64::from(bits).wrapping_neg()))
    }

    #[inline(always)]
    fn shr_each(self, bits: Self) -> Self {
        self.shift(Self::splat(0).sub(bits))
    }

    #[inline(always)]
    fn equals(self, value: u64) -> Self {
        // SAFETY: see the module's comment.
        Self(unsafe { vceqq_u64(self.0, Self::splat(value).0) }).opaque()
    }

    #[inline(always)]
    fn transpose([a, b, ..]: &mut [Self; MAX_LANES]) {
        // SAFETY: see the module's comment.
        (a.0, b.0) = unsafe { (vzip1q_u64(a.0, b.0), vzip2q_u64(a.0, b.0)) };
    }

    #[inline(always)]
    fn permute(self, pair: [Self; 2]) -> Self {
        // SAFETY: see the module's comment.
        unsafe {
            // NEON permutes bytes, and lane i has the bytes 8i to 8i + 7.
            let lowest = vreinterpretq_u8_u64(Self::from_slice(&[0, 0x0808_0808_0808_0808]).0);
            let starts = vqtbl1q_u8(vreinterpretq_u8_u64(self.low_bits(2).shl(3).0), lowest);
            let places = vorrq_u8(starts, vreinterpretq_u8_u64(vdupq_n_u64(0x0706_0504_0302_0100)));
            let bytes =
                uint8x16x2_t(vreinterpretq_u8_u64(pair[0].0), vreinterpretq_u8_u64(pair[1].0));
            Self(vreinterpretq_u64_u8(vqtbl2q_u8(bytes, places)))
        }
    }

    #[inline(always)]
    fn select(self, a: Self, b: Self) -> Self {
        // SAFETY: see the module's comment.
        Self(unsafe { vbslq_u64(self.0, a.0, b.0) })
    }

    /// One instruction here, where AND and OR are two.
    #[inline(always)]
    fn merge_if(self, mask: Self, value: Self) -> Self {
        mask.select(value, self)
    }
}

#[derive(Clone, Copy)]
pub struct Neon;

impl Target for Neon {
    type Word = Vector;

    const ROUTINES: &'static [Routine] = &[];

    /// Products are inlined, since a vector store takes a slot of the arithmetic units on Arm's own
    /// cores. Without optimisation that would only slow the build.
    #[cfg_attr(not(koblitz_unoptimised), inline(always))]
    fn call<A, B, C, R>(a: A, b: B, c: C, body: impl FnOnce(A, B, C) -> R) -> R {
        body(a, b, c)
    }

    #[inline(never)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}

impl Multiplier for Neon {
    #[inline(always)]
    fn mul(a: Vector, b: Vector) -> Vector {
        // SAFETY: see the module's comment.
        Vector(unsafe { vmull_u32(vmovn_u64(a.0), vmovn_u64(b.0)) })
    }

    /// Left alone, the compiler starts each column from its carry, and a product is one long chain.
    #[inline(always)]
    fn add_carry(sum: Vector, carry: Vector) -> Vector {
        sum.opaque().add(carry)
    }
}
