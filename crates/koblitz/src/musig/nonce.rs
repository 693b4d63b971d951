//! Public nonces and their sum.

use core::str::FromStr;

use crate::arith::Fe;
use crate::hex::{self, display_as_hex};
use crate::{Error, Point, PublicKey, bytes};

/// One signer's first-round message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicNonce(pub(crate) [PublicKey; 2]);

impl PublicNonce {
    /// Parses two compressed points.
    pub fn from_byte_array(bytes: &[u8; 66]) -> Result<Self, Error> {
        let (first, second) = bytes::split(bytes);
        Ok(Self([parse(first)?, parse(second)?]))
    }

    /// Two compressed points.
    pub fn serialize(&self) -> [u8; 66] {
        AggregatedNonce(self.0.map(Some)).serialize()
    }
}

/// The sum of all public nonces. Anyone may compute it: a wrong one only spoils the signature.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AggregatedNonce(pub(crate) [Option<PublicKey>; 2]);

impl AggregatedNonce {
    /// Sums `nonces`, which must be one from each signer for the signature to be valid.
    pub fn new(nonces: &[&PublicNonce]) -> Self {
        Self::from_nonces(nonces.iter().map(|nonce| **nonce))
    }

    pub(crate) fn from_nonces(nonces: impl Iterator<Item = PublicNonce>) -> Self {
        let sums = nonces.fold([Point::INFINITY; 2], |sums, nonce| {
            [0, 1].map(|i| sums[i].add_affine_vartime(&nonce.0[i].0))
        });
        let mut space = [Fe::ZERO; 4];
        let mut sums = Point::all_to_affine_vartime(&sums, &mut space);
        Self(core::array::from_fn(|_| sums.next()?.map(PublicKey)))
    }

    /// Parses two compressed points, where 33 zero bytes stand for infinity.
    pub fn from_byte_array(bytes: &[u8; 66]) -> Result<Self, Error> {
        let parse = |half: &[u8; 33]| (*half != [0; 33]).then(|| parse(half)).transpose();
        let (first, second) = bytes::split(bytes);
        Ok(Self([parse(first)?, parse(second)?]))
    }

    /// Two compressed points, where 33 zero bytes stand for infinity.
    pub fn serialize(&self) -> [u8; 66] {
        let [first, second] = self.0.map(|half| half.map_or([0; 33], |point| point.serialize()));
        bytes::concat(&[&first, &second])
    }
}

fn parse(bytes: &[u8; 33]) -> Result<PublicKey, Error> {
    PublicKey::from_slice(bytes).map_err(|_| Error::InvalidNonce)
}

/// Parses 132 hex digits.
impl FromStr for PublicNonce {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_byte_array(&*hex::decode(text)?)
    }
}

/// Parses 132 hex digits.
impl FromStr for AggregatedNonce {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_byte_array(&*hex::decode(text)?)
    }
}

display_as_hex!(PublicNonce, serialize);
display_as_hex!(AggregatedNonce, serialize);
