//! One element of the field of coordinates, for the protocols.

use core::ops::{Add, Mul, Neg, Sub};

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};

use super::{curve, inverse};
use crate::backend::element::Tight;
use crate::backend::lanes::Field;
use crate::backend::limbs::{self, U256};
use crate::backend::portable::{P, Portable};

/// An integer modulo p. The limbs are not necessarily below p.
#[derive(Clone, Copy, Default)]
pub struct Fe(pub(crate) U256);

impl zeroize::DefaultIsZeroes for Fe {}

pub fn to_choice(mask: u64) -> Choice {
    Choice::from(mask as u8 & 1)
}

pub fn to_mask(choice: Choice) -> u64 {
    limbs::opaque(u64::from(choice.unwrap_u8()).wrapping_neg())
}

/// a^((p + 1) / 4), a square root of a or of -a, for `K` independent elements. 253S + 14M.
#[inline(always)]
pub fn sqrt_candidates<F: Field, const K: usize>(a: &[Tight<F>; K]) -> [Tight<F>; K] {
    /// `base`^(2^`squarings`) · `factor`.
    #[inline(always)]
    fn extend<F: Field, const K: usize>(
        base: &[Tight<F>; K],
        squarings: u32,
        factor: Option<&[Tight<F>; K]>,
    ) -> [Tight<F>; K] {
        F::outline(
            #[inline(always)]
            || {
                let mut powers = *base;
                for _ in 0..squarings {
                    for power in &mut powers {
                        power.square_in_place();
                    }
                }
                if let Some(factor) = factor {
                    for (power, factor) in powers.iter_mut().zip(factor) {
                        power.mul_in_place(factor);
                    }
                }
                powers
            },
        )
    }
    // In binary the exponent is 223 ones, a zero, 22 ones and 00001100. `xN` has N ones.
    let x2 = extend(a, 1, Some(a));
    let x4 = extend(&x2, 2, Some(&x2));
    let x5 = extend(&x4, 1, Some(a));
    let x10 = extend(&x5, 5, Some(&x5));
    let x20 = extend(&x10, 10, Some(&x10));
    let x22 = extend(&x20, 2, Some(&x2));
    let x44 = extend(&x22, 22, Some(&x22));
    let x88 = extend(&x44, 44, Some(&x44));
    let x176 = extend(&x88, 88, Some(&x88));
    let x220 = extend(&x176, 44, Some(&x44));
    let x223 = extend(&extend(&x220, 2, Some(&x2)), 1, Some(a));
    extend(&extend(&extend(&x223, 23, Some(&x22)), 6, Some(&x2)), 2, None)
}

impl Fe {
    pub const ZERO: Self = Self::from_u64(0);
    pub const ONE: Self = Self::from_u64(1);

    pub const fn from_u64(value: u64) -> Self {
        Self([value, 0, 0, 0])
    }

    pub const fn from_hex(text: &str) -> Self {
        Self(limbs::from_hex(text))
    }

    /// `None` for p or more.
    #[inline]
    pub fn from_limbs_vartime(value: U256) -> Option<Self> {
        limbs::sub(&value, &P).1.then_some(Self(value))
    }

    /// Big-endian. `None` for p or more.
    #[inline]
    pub fn from_bytes_vartime(bytes: &[u8; 32]) -> Option<Self> {
        Self::from_limbs_vartime(limbs::from_be_bytes(bytes))
    }

    #[inline]
    pub fn from_bytes_reduced(bytes: &[u8; 32]) -> Self {
        Self(limbs::from_be_bytes(bytes))
    }

    #[inline(always)]
    pub(super) fn lane(self) -> Tight<Portable> {
        Tight(self.0)
    }

    /// The value below p.
    #[inline]
    pub fn to_limbs(self) -> U256 {
        self.lane().to_words()
    }

    #[inline]
    pub fn to_bytes(self) -> [u8; 32] {
        limbs::to_be_bytes(&self.to_limbs())
    }

    #[inline]
    pub fn square(self) -> Self {
        Self(self.lane().square().0)
    }

    pub fn half(self) -> Self {
        Self(limbs::halve(&self.0, &P, 1))
    }

    /// Zero gives zero.
    pub fn invert(self) -> Self {
        Self(inverse::invert::<false>(&self.lane()).0)
    }

    pub fn invert_vartime(self) -> Self {
        Self(inverse::invert::<true>(&self.lane()).0)
    }

    /// self^((p + 1) / 4), and whether that is a square root.
    pub fn sqrt(self) -> (Self, Choice) {
        let root = Self(sqrt_candidates(&[self.lane()])[0].0);
        (root, root.square().ct_eq(&self))
    }

    /// By the binary algorithm for the Jacobi symbol. Zero counts as a square.
    pub fn is_square_vartime(self) -> bool {
        /// Runs until `a` is zero, or both fit in fewer limbs. Bit 1 of `flips` is the sign.
        #[inline(always)]
        fn shrink<const N: usize>(pair: &mut [U256; 2], flips: &mut u64) {
            let [mut a, mut n] = pair.map(|value| limbs::window::<N>(&value, 0));
            while a != [0; N] && a[N - 1] | n[N - 1] != 0 {
                let zeros = (a[0] | 1 << 62).trailing_zeros();
                let above = limbs::window::<N>(&a, 1);
                a = core::array::from_fn(|i| a[i] >> zeros | above[i] << 1 << (63 - zeros));
                *flips ^= (n[0] ^ n[0] >> 1) & u64::from(zeros) << 1;
                if a[0] & 1 == 1 {
                    // The swap is unpredictable, so it is masked, for speed.
                    let (difference, borrow) = limbs::sub(&a, &n);
                    let swap = limbs::mask(borrow);
                    *flips ^= a[0] & n[0] & swap;
                    (a, n) = (
                        limbs::select(swap, &limbs::sub(&n, &a).0, &difference),
                        limbs::select(swap, &a, &n),
                    );
                }
            }
            *pair = [limbs::window(&a, 0), limbs::window(&n, 0)];
        }
        let mut pair = [self.to_limbs(), P];
        let mut flips = 0;
        shrink::<4>(&mut pair, &mut flips);
        shrink::<3>(&mut pair, &mut flips);
        shrink::<2>(&mut pair, &mut flips);
        shrink::<1>(&mut pair, &mut flips);
        flips & 2 == 0
    }

    #[inline]
    pub fn is_zero(self) -> Choice {
        to_choice(self.lane().is_zero())
    }

    #[inline]
    pub fn is_odd(self) -> Choice {
        to_choice(self.to_limbs()[0])
    }

    /// x³ + 7.
    #[inline]
    pub fn curve_rhs(self) -> Self {
        Self(curve::curve_rhs(&self.lane()).0)
    }
}

impl inverse::Ring for Fe {
    fn multiply(&mut self, factor: &Self) {
        *self = *self * *factor;
    }
}

impl ConstantTimeEq for Fe {
    #[inline]
    fn ct_eq(&self, other: &Self) -> Choice {
        (*self - *other).is_zero()
    }
}

impl ConditionallySelectable for Fe {
    #[inline]
    fn conditional_select(a: &Self, b: &Self, choice: Choice) -> Self {
        Self(limbs::select(to_mask(choice), &b.0, &a.0))
    }
}

impl Add for Fe {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(Portable::add(self.0, other.0))
    }
}

impl Sub for Fe {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(Portable::sub(self.0, other.0))
    }
}

impl Mul for Fe {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self(self.lane().mul(&other.lane()).0)
    }
}

impl Neg for Fe {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}
