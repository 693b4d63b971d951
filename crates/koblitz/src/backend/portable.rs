//! One lane of four 64-bit limbs. Any 256-bit value is valid, so tight and loose are the same.

use super::lanes::{FOLD, Field, MAX_LANES, Magnitude, Word};
use super::limbs::{self, U256};

pub const P: U256 = [FOLD.wrapping_neg(), !0, !0, !0];

#[derive(Clone, Copy)]
pub struct Portable;

/// `low + top·2^256`, reduced to 256 bits. `top` must be below 2^63.
#[inline(always)]
pub fn fold(low: &U256, top: u64) -> U256 {
    // FOLD has 33 bits, so this is below 2^96.
    let (lo, hi) = limbs::mul_add_limb(top, FOLD, 0, 0);
    let (sum, carry) = limbs::add(low, &[lo, hi, 0, 0]);
    // After a carry the sum is below 2^97, so the correction stops at the second limb.
    let ([a, b], _) = limbs::add(&[sum[0], sum[1]], &[limbs::mask(carry) & FOLD, 0]);
    [a, b, sum[2], sum[3]]
}

#[inline(always)]
fn reduce(wide: &[u64; 8]) -> U256 {
    // The upper half times FOLD, plus the lower half. Below 2^289, so the fifth limb has 33 bits.
    let once: [u64; 5] = limbs::mul_add(&[FOLD], &wide[4..], &wide[..4]);
    fold(&limbs::window(&once, 0), once[4])
}

#[inline]
pub fn product_plain(a: &U256, b: &U256) -> U256 {
    reduce(&limbs::mul_add(a, b, &[]))
}

#[inline]
pub fn self_product_plain(a: &U256) -> U256 {
    let first: [u64; 4] = limbs::mul_add(&a[..1], &a[1..], &[]);
    let second: [u64; 3] = limbs::mul_add(&a[1..2], &a[2..], &first[2..]);
    let third: [u64; 2] = limbs::mul_add(&a[2..3], &a[3..], &second[2..]);
    let cross = [0, first[0], first[1], second[0], second[1], third[0], third[1], 0];
    let mut diagonal = [0; 8];
    for (i, limb) in a.iter().enumerate() {
        (diagonal[2 * i], diagonal[2 * i + 1]) = limbs::mul_add_limb(*limb, *limb, 0, 0);
    }
    reduce(&limbs::add(&limbs::add(&cross, &cross).0, &diagonal).0)
}

impl Field for Portable {
    type Word = u64;
    type Limbs = U256;
    type Stored = U256;

    #[inline(never)]
    fn outline<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    fn unpack(words: U256) -> U256 {
        words
    }

    #[inline(always)]
    fn pack(a: &U256) -> U256 {
        let (reduced, carry) = limbs::add(a, &[FOLD, 0, 0, 0]);
        limbs::select(limbs::mask(carry), &reduced, a)
    }

    #[inline(always)]
    fn store(a: U256) -> U256 {
        a
    }

    #[inline(always)]
    fn load(a: U256) -> U256 {
        a
    }

    #[inline(always)]
    fn product<const TIGHT: bool>(a: &U256, b: &U256) -> U256 {
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(koblitz_no_asm)))]
        return super::adx::product(a, b, || product_plain(a, b));
        #[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(koblitz_no_asm))))]
        product_plain(a, b)
    }

    #[inline(always)]
    fn self_product<const TIGHT: bool>(a: &U256) -> U256 {
        #[cfg(all(target_arch = "x86_64", target_pointer_width = "64", not(koblitz_no_asm)))]
        return super::adx::self_product(a, || self_product_plain(a));
        #[cfg(not(all(target_arch = "x86_64", target_pointer_width = "64", not(koblitz_no_asm))))]
        self_product_plain(a)
    }

    #[inline(always)]
    fn carry(a: U256, _: Magnitude) -> U256 {
        a
    }

    fn limb_bounds(_: usize) -> (u64, u64) {
        (u64::MAX, u64::MAX)
    }

    #[inline(always)]
    fn add(a: U256, b: U256) -> U256 {
        let (sum, carry) = limbs::add(&a, &b);
        let (mut sum, carry) = limbs::add(&sum, &[limbs::mask(carry) & FOLD, 0, 0, 0]);
        // After a second carry the sum is below FOLD, so this cannot carry again.
        sum[0] = sum[0].wrapping_add(limbs::mask(carry) & FOLD);
        sum
    }

    #[inline(always)]
    fn sub(a: U256, b: U256) -> U256 {
        let (rest, borrow) = limbs::sub(&a, &b);
        let (mut rest, borrow) = limbs::sub(&rest, &[limbs::mask(borrow) & FOLD, 0, 0, 0]);
        // After a second borrow the lowest limb is within FOLD of 2^64.
        rest[0] = rest[0].wrapping_sub(limbs::mask(borrow) & FOLD);
        rest
    }

    #[inline(always)]
    fn times(a: U256, factor: u32) -> U256 {
        if factor == 2 {
            return Self::add(a, a);
        }
        let wide: [u64; 5] = limbs::mul_add(&[factor.into()], &a, &[]);
        fold(&limbs::window(&wide, 0), wide[4])
    }
}

impl Word for u64 {
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(value: u64) -> u64 {
        value
    }

    #[inline(always)]
    fn gather(lane: impl Fn(usize) -> U256) -> U256 {
        lane(0)
    }

    #[inline(always)]
    fn from_slice(values: &[u64]) -> u64 {
        values[0]
    }

    #[inline(always)]
    fn to_array(self) -> [u64; MAX_LANES] {
        limbs::window(&[self], 0)
    }

    #[inline(always)]
    fn add(self, other: u64) -> u64 {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn sub(self, other: u64) -> u64 {
        self.wrapping_sub(other)
    }

    #[inline(always)]
    fn and(self, other: u64) -> u64 {
        self & other
    }

    #[inline(always)]
    fn or(self, other: u64) -> u64 {
        self | other
    }

    #[inline(always)]
    fn xor(self, other: u64) -> u64 {
        self ^ other
    }

    #[inline(always)]
    fn shl(self, bits: u32) -> u64 {
        self << bits
    }

    #[inline(always)]
    fn shr(self, bits: u32) -> u64 {
        self >> bits
    }

    #[inline(always)]
    fn shr_each(self, bits: u64) -> u64 {
        self.wrapping_shr(bits as u32)
    }

    #[inline(always)]
    fn equals(self, value: u64) -> u64 {
        limbs::mask(self == value)
    }

    #[inline(always)]
    fn transpose(_: &mut [u64; MAX_LANES]) {}

    #[inline(always)]
    fn permute(self, pair: [u64; 2]) -> u64 {
        self.low_bits(1).equals(0).select(pair[0], pair[1])
    }
}
