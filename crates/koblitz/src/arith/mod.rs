//! Field, scalar and group arithmetic. Everything is constant-time unless its name says `vartime`.

#[cfg(feature = "alloc")]
pub(crate) mod batch;
mod curve;
mod digits;
mod field;
mod generator;
mod inverse;
mod ladder;
mod multi;
mod point;
mod scalar;
#[cfg(test)]
mod tests;
mod windows;

#[cfg(feature = "alloc")]
pub(crate) use digits::Recoded;
pub(crate) use field::Fe;
pub use point::Point;
pub(crate) use point::{Affine, Blinding, mul_x_only};
pub use scalar::Scalar;
