//! The libraries that are compared, and the jobs as libsecp256k1 does them.

pub mod libsecp;
pub mod private;
pub mod scan;

use k256::elliptic_curve::PrimeField;
use k256::elliptic_curve::group::GroupEncoding;

use crate::harness::{LIBSECP, Label, Timing};

pub fn ours(timing: Timing) -> Label {
    Label::new("koblitz", timing)
}

pub fn secp(timing: Timing) -> Label {
    Label::new(LIBSECP, timing)
}

pub fn k256(timing: Timing) -> Label {
    Label::new("k256", timing)
}

pub fn crrl(timing: Timing) -> Label {
    Label::new("crrl", timing)
}

pub fn k256_scalar(bytes: &[u8; 32]) -> k256::Scalar {
    k256::Scalar::from_repr((*bytes).into()).expect("a valid scalar")
}

pub fn k256_point(bytes: &[u8; 33]) -> k256::AffinePoint {
    k256::AffinePoint::from_bytes(&(*bytes).into()).expect("a valid point")
}

pub fn k256_bytes(point: &k256::AffinePoint) -> [u8; 33] {
    point.to_bytes().into()
}

/// crrl's own encoding of scalars and field elements is little-endian.
pub fn reversed(mut bytes: [u8; 32]) -> [u8; 32] {
    bytes.reverse();
    bytes
}

pub fn crrl_scalar(bytes: &[u8; 32]) -> crrl::secp256k1::Scalar {
    crrl::secp256k1::Scalar::decode_reduce(&reversed(*bytes))
}

pub fn crrl_point(bytes: &[u8; 33]) -> crrl::secp256k1::Point {
    crrl::secp256k1::Point::decode(bytes).expect("a valid point")
}
