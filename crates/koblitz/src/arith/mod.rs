//! Field, scalar and group arithmetic. Everything is constant-time unless its name says `vartime`.
// A few formulas serve batches alone.
#![cfg_attr(not(feature = "alloc"), allow(dead_code))]

#[cfg(feature = "alloc")]
pub(crate) mod batch;
mod combinations;
pub(crate) mod curve;
pub(crate) mod digits;
pub(crate) mod eisenstein;
mod field;
pub(crate) mod generator;
#[cfg(all(feature = "lazy-table", not(feature = "lowmemory")))]
mod generator_table;
mod inverse;
pub(crate) mod ladder;
mod multi;
mod pending;
mod point;
pub(crate) mod scalar;
pub(crate) mod table;
#[cfg(test)]
mod tests;
pub(crate) mod windows;

#[cfg(feature = "alloc")]
pub(crate) use digits::Recoded;
pub(crate) use field::Fe;
pub(crate) use multi::sum_on_stack;
pub use point::Point;
pub(crate) use point::{Affine, Blinding, mul_x_only};
pub use scalar::Scalar;
