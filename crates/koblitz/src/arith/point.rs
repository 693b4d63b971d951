//! Single points: the public [`Point`], and the affine form that keys are stored in.

use core::fmt;
use core::ops::{Add, Mul, Neg, Sub};

use subtle::{Choice, ConditionallySelectable, ConstantTimeEq};
use zeroize::{DefaultIsZeroes, Zeroize};

use super::curve::{GENERATOR, Xy, Xyz};
use super::digits::{Recoded, digits};
use super::field::to_choice;
use super::generator::{self, OddDigits, PUBLIC_WINDOWS};
use super::inverse::share_inversion;
use super::ladder::Multiples;
use super::{Fe, Scalar};
use crate::backend::element::Tight;
use crate::backend::portable::Portable;
use crate::backend::prefetch;
use crate::ct;

/// A point of the curve other than infinity.
#[derive(Clone, Copy, Default)]
pub struct Affine {
    pub x: Fe,
    pub y: Fe,
}

impl DefaultIsZeroes for Affine {}

impl Affine {
    pub const GENERATOR: Self = Self { x: Fe(GENERATOR[0]), y: Fe(GENERATOR[1]) };

    pub fn lift_x_vartime(x: Fe, odd: bool) -> Option<Self> {
        let (y, is_root) = x.curve_rhs().sqrt();
        bool::from(is_root).then(|| Self { x, y }.with_parity_vartime(odd))
    }

    /// The point or its negation, whichever has a y of this parity.
    #[inline]
    pub(super) fn with_parity_vartime(self, odd: bool) -> Self {
        self.negate_if(self.y.is_odd() ^ Choice::from(u8::from(odd)))
    }

    /// The sum, or `None` for infinity.
    pub fn add_vartime(&self, other: &Self) -> Option<Self> {
        Point::from(*self).add_affine_vartime(other).to_affine_vartime()
    }

    /// self + k·G, or `None` for infinity.
    pub fn add_generator_vartime(&self, k: &Scalar) -> Option<Self> {
        Point::from(*self).add_generator_terms_vartime(&prefetched(k)).to_affine_vartime()
    }

    #[inline]
    pub fn is_on_curve_vartime(&self) -> bool {
        self.y.square().ct_eq(&self.x.curve_rhs()).into()
    }

    #[inline]
    pub fn to_compressed(self) -> [u8; 33] {
        let mut bytes = [2 | self.y.to_limbs()[0] as u8 & 1; 33];
        bytes[1..].copy_from_slice(&self.x.to_bytes());
        bytes
    }

    #[inline]
    pub fn negate_if(self, choice: Choice) -> Self {
        Self { x: self.x, y: Fe::conditional_select(&self.y, &-self.y, choice) }
    }

    /// Declares the point public. Only its value is: which limbs stand for it could tell more.
    pub fn declassify(self) -> Self {
        ct::declassify(Self { x: Fe(self.x.to_limbs()), y: Fe(self.y.to_limbs()) })
    }
}

impl Neg for Affine {
    type Output = Self;

    fn neg(self) -> Self {
        Self { x: self.x, y: -self.y }
    }
}

/// A point of the curve, or infinity, in a form that is cheap to compute with.
///
/// Operations are constant-time unless named `vartime`. Convert to and from
/// [`PublicKey`](crate::PublicKey) to serialise.
///
/// ```
/// use koblitz::{Point, Scalar};
///
/// let (a, b) = (Scalar::from(3), Scalar::from(5));
/// let p = Point::mul_generator(&a);
/// assert_eq!(p * b, Point::mul_generator(&(a * b)));
/// assert_eq!(p.mul_add_generator_vartime(&a, &b), Point::GENERATOR * Scalar::from(14));
/// assert!((p - p).is_infinity());
/// ```
#[derive(Clone, Copy)]
pub struct Point(pub(super) Xyz<Portable>);

impl DefaultIsZeroes for Point {}

impl Point {
    /// The identity of the group.
    pub const INFINITY: Self = Self::from_coordinates(Fe::ZERO, Fe::ZERO, Fe::ZERO);
    /// The standard generator G.
    pub const GENERATOR: Self =
        Self::from_coordinates(Affine::GENERATOR.x, Affine::GENERATOR.y, Fe::ONE);

    const fn from_coordinates(x: Fe, y: Fe, z: Fe) -> Self {
        Self(Xyz { xy: Xy { x: Tight(x.0), y: Tight(y.0) }, z: Tight(z.0) })
    }

    fn z(&self) -> Fe {
        Fe(self.0.z.0)
    }

    /// Whether this is the identity.
    pub fn is_infinity(&self) -> bool {
        self.0.z.is_zero() != 0
    }

    /// Twice the point.
    #[must_use]
    pub fn double(&self) -> Self {
        Self(self.0.double())
    }

    /// k·G.
    pub fn mul_generator(k: &Scalar) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        Self(generator::mul_generator(&OddDigits::new(k).0, &Fe::ONE.lane()))
    }

    /// k·G for a public k.
    pub fn mul_generator_vartime(k: &Scalar) -> Self {
        Self::INFINITY.add_generator_terms_vartime(&prefetched(k))
    }

    /// self + other, for public points only.
    #[must_use]
    pub fn add_vartime(&self, other: &Self) -> Self {
        if self.is_infinity() {
            *other
        } else if other.0.z.0 == Fe::ONE.0 {
            let mut sum = *self;
            sum.0.add_affine::<true>(&other.0.xy);
            sum
        } else {
            Self(self.0.add::<true>(&other.0))
        }
    }

    pub(super) fn add_generator_terms_vartime(mut self, digits: &OddDigits) -> Self {
        for window in 0..PUBLIC_WINDOWS {
            self.0.add_affine::<true>(&generator::term_vartime(&digits.0, window));
        }
        self
    }

    pub(crate) fn add_affine_vartime(&self, other: &Affine) -> Self {
        self.add_vartime(&Self::from(*other))
    }

    fn scale_to_affine(&self, z_inverse: Fe) -> Affine {
        let Xy { x, y } = self.0.xy.scale(&z_inverse.lane());
        Affine { x: Fe(x.0), y: Fe(y.0) }
    }

    /// The affine form, and whether the point is infinity, which gives (0, 0).
    pub(crate) fn to_affine(self) -> (Affine, Choice) {
        (self.scale_to_affine(self.z().invert()), self.z().is_zero())
    }

    /// The affine form, if the point is already in it.
    pub(super) fn as_affine_vartime(&self) -> Option<Affine> {
        let Xyz { xy: Xy { x, y }, z } = self.0;
        (z.0 == Fe::ONE.0).then_some(Affine { x: Fe(x.0), y: Fe(y.0) })
    }

    pub(crate) fn to_affine_vartime(self) -> Option<Affine> {
        (!self.is_infinity()).then(|| self.scale_to_affine(self.z().invert_vartime()))
    }

    /// The affine form of each point, with one inversion in all. `space` is scratch, twice as long.
    pub(crate) fn all_to_affine_vartime(
        points: &[Self],
        space: &mut [Fe],
    ) -> impl Iterator<Item = Option<Affine>> {
        let (values, inverses) = space.split_at_mut(points.len());
        for (value, point) in values.iter_mut().zip(points) {
            *value = if point.is_infinity() { Fe::ONE } else { point.z() };
        }
        share_inversion(values, inverses, Fe::invert_vartime);
        let pairs = points.iter().zip(inverses);
        pairs
            .map(|(point, inverse)| (!point.is_infinity()).then(|| point.scale_to_affine(*inverse)))
    }

    /// Whether the point is finite and has this x.
    pub(crate) fn has_x_vartime(&self, x: Fe) -> bool {
        !self.is_infinity() && (x * self.z().square()).ct_eq(&Fe(self.0.xy.x.0)).into()
    }
}

/// Starts loading the table entries, which are rarely in the nearest caches.
pub(super) fn prefetched(k: &Scalar) -> OddDigits {
    let digits = OddDigits::new(k);
    (0..PUBLIC_WINDOWS).for_each(|window| prefetch(digits.entry_vartime(window)));
    digits
}

impl Default for Point {
    fn default() -> Self {
        Self::INFINITY
    }
}

impl From<Affine> for Point {
    #[inline]
    fn from(point: Affine) -> Self {
        Self::from_coordinates(point.x, point.y, Fe::ONE)
    }
}

impl ConstantTimeEq for Point {
    fn ct_eq(&self, other: &Self) -> Choice {
        to_choice((*self - *other).0.z.is_zero())
    }
}

impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Eq for Point {}

/// A point may be a shared secret, and its Z coordinate tells of the scalar that made it.
impl fmt::Debug for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Point(..)")
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.add::<false>(&other.0))
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Neg for Point {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.0.xy.y = (-self.0.xy.y.loose()).carry();
        self
    }
}

impl Mul<Scalar> for Point {
    type Output = Self;

    fn mul(self, k: Scalar) -> Self {
        let _steady = crate::ct::SteadyTiming::enter();
        let mut recoded = Recoded::new(&k);
        let product = Multiples::new(&self.0).mul(&digits(|_| &recoded));
        recoded.zeroize();
        Self(product)
    }
}

/// The x of k·P, where P has x = numerator / denominator. `k` must not be zero.
///
/// With g = n³ + 7d³, the point (n·g, g²) is P for the Z coordinate √(d·g). The ladder does not
/// depend on the curve's constant and x needs only Z², so the root is never taken.
/// `None` if P is not on the curve, unless `known_on_curve` waives that check. The point is public.
pub fn mul_x_only(
    numerator: Fe,
    denominator: Option<Fe>,
    k: &Scalar,
    known_on_curve: bool,
) -> Option<Fe> {
    let n = numerator;
    let d = denominator.unwrap_or(Fe::ONE);
    let g = n.square() * n + Fe::from_u64(7) * d.square() * d;
    let zz = d * g;
    if !known_on_curve && (zz.is_zero().into() || !zz.is_square_vartime()) {
        return None;
    }
    let mut product = Point::from_coordinates(n * g, g.square(), Fe::ONE) * *k;
    let x = Fe(product.0.xy.x.0) * (product.z().square() * zz).invert();
    product.zeroize();
    Some(x)
}

/// Computes k·G as (k - offset)·G + offset·G, from a random Z coordinate.
#[derive(Clone)]
pub struct Blinding {
    offset: Scalar,
    offset_point: Point,
    z: Fe,
}

impl Blinding {
    pub fn new(offset: Scalar, z: Fe) -> Self {
        let z = Fe::conditional_select(&z, &Fe::ONE, z.is_zero());
        Self { offset, offset_point: Point::mul_generator(&offset), z }
    }

    pub fn mul_generator(&self, k: &Scalar) -> Point {
        let digits = OddDigits::new(&(*k - self.offset));
        Point(generator::mul_generator(&digits.0, &self.z.lane())) + self.offset_point
    }
}

impl Drop for Blinding {
    fn drop(&mut self) {
        self.offset.zeroize();
        self.offset_point.zeroize();
        self.z.zeroize();
    }
}
