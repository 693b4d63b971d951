//! Integers modulo the group order.

use core::fmt;
use core::ops::{Add, Mul, Neg, Sub};

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};

use super::field::{to_choice, to_mask};
use super::inverse::Modulus;
use crate::backend::limbs::{self, U256, from_hex};
use crate::{Error, ct};

pub const N: U256 = from_hex("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141");
/// 2^256 - n.
const FOLD: [u64; 3] = [N[0].wrapping_neg(), !N[1], 1];
const MODULUS: Modulus = Modulus::new(&N);

/// An integer modulo the group order n. It may be zero.
///
/// Operations are constant-time unless named `vartime`. A scalar is `Copy`, so nothing wipes it:
/// keep long-lived secrets in a [`SecretKey`](crate::SecretKey).
///
/// ```
/// use koblitz::Scalar;
///
/// let three = Scalar::from(3);
/// assert_eq!(three * three.invert(), Scalar::ONE);
/// assert_eq!(-three + three, Scalar::ZERO);
/// ```
#[derive(Clone, Copy, Default)]
pub struct Scalar(pub(super) U256);

impl zeroize::DefaultIsZeroes for Scalar {}

impl Scalar {
    /// Zero.
    pub const ZERO: Self = Self([0; 4]);
    /// One.
    pub const ONE: Self = Self([1, 0, 0, 0]);
    /// n - 1.
    pub const MAX: Self = Self([N[0] - 1, N[1], N[2], N[3]]);

    /// Reduces `value + carry·2^256`, which must be below 2n. Also tells whether it was n or more.
    #[inline]
    fn reduce_once(value: &U256, carry: bool) -> (Self, u64) {
        let (reduced, borrow) = limbs::sub(value, &N);
        let over = limbs::mask(carry | !borrow);
        (Self(limbs::select(over, &reduced, value)), over)
    }

    /// Reduces `low + top·2^256`. `top` must be below 2^63.
    #[inline]
    fn fold(low: &[u64], top: u64) -> Self {
        // FOLD has 129 bits, so the sum is below 2^256 + 2^192, and that is below 2n.
        let (sum, carry) = limbs::add(&limbs::window(low, 0), &limbs::mul_add(&[top], &FOLD, &[]));
        Self::reduce_once(&sum, carry).0
    }

    /// Parses 32 big-endian bytes.
    ///
    /// # Errors
    /// [`Error::InvalidScalar`] for n or more.
    #[inline]
    pub fn from_be_bytes(bytes: [u8; 32]) -> Result<Self, Error> {
        let value = limbs::from_be_bytes(&bytes);
        // Public: the result says so.
        let in_range = ct::declassify(limbs::mask(limbs::sub(&value, &N).1)) != 0;
        if in_range { Ok(Self(value)) } else { Err(Error::InvalidScalar) }
    }

    /// Reads 32 big-endian bytes modulo n.
    #[inline]
    pub fn from_be_bytes_reduced(bytes: [u8; 32]) -> Self {
        Self::from_limbs_reduced(&limbs::from_be_bytes(&bytes))
    }

    #[inline]
    pub(crate) fn from_limbs_reduced(value: &U256) -> Self {
        Self::reduce_once(value, false).0
    }

    /// The value modulo n, and whether it was n or more.
    #[inline]
    pub(crate) fn from_bytes_overflowing(bytes: &[u8; 32]) -> (Self, Choice) {
        let (scalar, over) = Self::reduce_once(&limbs::from_be_bytes(bytes), false);
        (scalar, to_choice(over))
    }

    /// The value, unreduced, and a mask that is set if it lies between 1 and n - 1.
    #[inline(always)]
    pub(crate) fn from_bytes_nonzero(bytes: &[u8; 32]) -> (Self, u64) {
        let value = limbs::from_be_bytes(bytes);
        // Zero wraps round to the top, so one comparison serves both ends.
        let below = limbs::sub(&value, &Self::ONE.0).0;
        (Self(value), limbs::mask(limbs::sub(&below, &Self::MAX.0).1))
    }

    /// The value as 32 big-endian bytes.
    #[inline]
    pub fn to_be_bytes(self) -> [u8; 32] {
        limbs::to_be_bytes(&self.0)
    }

    /// The multiplicative inverse, or zero for zero.
    #[must_use]
    pub fn invert(self) -> Self {
        let wide = MODULUS.invert::<false>(&self.0);
        Self::fold(&wide, wide[4])
    }

    /// As [`invert`](Self::invert), but faster and only for public values.
    #[must_use]
    pub fn invert_vartime(self) -> Self {
        let wide = MODULUS.invert::<true>(&self.0);
        Self::fold(&wide, wide[4])
    }

    /// Inverts every scalar at the cost of one inversion. None may be zero.
    #[cfg(feature = "alloc")]
    pub(crate) fn invert_all(scalars: &mut [Self]) {
        let mut values = crate::backend::Secrets::filled(Self::ZERO, scalars.len());
        values.copy_from_slice(scalars);
        super::inverse::share_inversion(&values, scalars, Self::invert);
    }

    #[inline]
    pub(crate) fn is_zero(self) -> Choice {
        self.ct_eq(&Self::ZERO)
    }

    /// All ones unless the value is zero. It costs less than a `Choice`.
    #[inline]
    pub(crate) fn nonzero_mask(self) -> u64 {
        limbs::mask(self.0.iter().fold(0, |bits, limb| bits | limb) != 0)
    }

    /// Whether the value is above (n - 1) / 2.
    #[inline]
    pub(crate) fn is_high(self) -> Choice {
        let (doubled, carry) = limbs::add(&self.0, &self.0);
        to_choice(Self::reduce_once(&doubled, carry).1)
    }

    #[inline]
    pub(crate) fn negate_if(self, choice: Choice) -> Self {
        Self::conditional_select(&self, &-self, choice)
    }
}

impl super::inverse::Ring for Scalar {
    fn multiply(&mut self, factor: &Self) {
        *self = *self * *factor;
    }
}

impl From<u64> for Scalar {
    fn from(value: u64) -> Self {
        Self([value, 0, 0, 0])
    }
}

impl ConstantTimeEq for Scalar {
    #[inline]
    fn ct_eq(&self, other: &Self) -> Choice {
        let difference = self.0.iter().zip(other.0).fold(0, |bits, (a, b)| bits | (a ^ b));
        to_choice(limbs::mask(difference == 0))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Eq for Scalar {}

impl ConditionallySelectable for Scalar {
    #[inline]
    fn conditional_select(a: &Self, b: &Self, choice: Choice) -> Self {
        Self(limbs::select(to_mask(choice), &b.0, &a.0))
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scalar(..)")
    }
}

impl Add for Scalar {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (sum, carry) = limbs::add(&self.0, &other.0);
        Self::reduce_once(&sum, carry).0
    }
}

impl Sub for Scalar {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = limbs::sub(&self.0, &other.0);
        Self(limbs::add(&difference, &limbs::select(limbs::mask(borrow), &N, &[0; 4])).0)
    }
}

impl Neg for Scalar {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Mul for Scalar {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        // Each fold by the 129-bit constant shortens the product: 512, 386, 260 bits.
        let wide: [u64; 8] = limbs::mul_add(&self.0, &other.0, &[]);
        let once: [u64; 7] = limbs::mul_add(&FOLD, &wide[4..], &wide[..4]);
        let twice: [u64; 5] = limbs::mul_add(&FOLD, &limbs::window::<4>(&once, 4), &once[..4]);
        Self::fold(&twice, twice[4])
    }
}
