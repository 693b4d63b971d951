//! The scanner and the tweak rules through the public API, against a model built on libsecp256k1.

mod backends;
mod comparison;
mod model;
mod scan;
mod tweaks;
