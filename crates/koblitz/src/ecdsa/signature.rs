//! The signature type and its compact encoding.

use core::str::FromStr;

use super::{SerializedSignature, der};
use crate::hex::{compare_as_bytes, display_as_hex};
use crate::{Error, Message, PublicKey, Scalar};

/// An ECDSA signature. Both r and s lie between 1 and n − 1; the parsers refuse anything else.
///
/// As text it is DER in hex.
#[derive(Clone, Copy)]
pub struct Signature {
    pub(crate) r: Scalar,
    pub(crate) s: Scalar,
}

impl Signature {
    /// Parses 64 bytes: r, then s, both big-endian.
    #[inline]
    pub fn from_compact(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_pair((bytes.len() == 64).then(|| bytes.split_at(32).into()))
    }

    /// Parses strict DER, as BIP-66 requires. There must be no sighash byte.
    pub fn from_der(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_pair(der::parse_strict(bytes))
    }

    /// Parses DER with the violations that Bitcoin accepted before BIP-66.
    ///
    /// These are wrong or padded lengths, padded or negative integers, and trailing bytes. Use it
    /// only to validate old blocks.
    pub fn from_der_lax(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_pair(der::parse_lax(bytes))
    }

    #[inline(always)]
    fn from_pair(pair: Option<[&[u8]; 2]>) -> Result<Self, Error> {
        let parse = |[r, s]: [&[u8]; 2]| Some(Self { r: parse_scalar(r)?, s: parse_scalar(s)? });
        pair.and_then(parse).ok_or(Error::InvalidSignature)
    }

    /// r, then s, both as 32 big-endian bytes.
    pub fn serialize_compact(&self) -> [u8; 64] {
        crate::bytes::concat(&[&self.r.to_be_bytes(), &self.s.to_be_bytes()])
    }

    /// Strict DER.
    pub fn serialize_der(&self) -> SerializedSignature {
        der::serialize(&[self.r.to_be_bytes(), self.s.to_be_bytes()])
    }

    /// Whether s is at most n / 2. Every signature made by this crate has a low s.
    pub fn has_low_s(&self) -> bool {
        !bool::from(self.s.is_high())
    }

    /// Replaces a high s with n − s.
    pub fn normalize_s(&mut self) {
        self.s = self.s.negate_if(self.s.is_high());
    }

    /// The same as [`verify`](super::verify()).
    pub fn verify(&self, message: impl Into<Message>, key: &PublicKey) -> Result<(), Error> {
        super::verify(self, message, key)
    }
}

/// A public big-endian number of any length, if it lies between 1 and n − 1.
#[inline(always)]
fn parse_scalar(digits: &[u8]) -> Option<Scalar> {
    let mut widened = [0; 32];
    let (padding, bytes) = digits.split_last_chunk().unwrap_or_else(|| {
        widened[32 - digits.len()..].copy_from_slice(digits);
        (&[], &widened)
    });
    let halves = |bytes: &[u8; 32]| {
        let (high, low) = crate::bytes::split(bytes);
        (u128::from_be_bytes(*high), u128::from_be_bytes(*low))
    };
    let in_range = ((0, 1)..=halves(&Scalar::MAX.to_be_bytes())).contains(&halves(bytes));
    (in_range && padding.iter().all(|&byte| byte == 0))
        .then(|| Scalar::from_be_bytes_reduced(*bytes))
}

/// Parses strict DER in hex.
impl FromStr for Signature {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut buffer = [0; der::MAX_LENGTH];
        let bytes = base16ct::mixed::decode(text, &mut buffer);
        Self::from_der(bytes.map_err(|_| Error::InvalidSignature)?)
    }
}

display_as_hex!(Signature, serialize_der);
compare_as_bytes!(Signature, serialize_compact);
