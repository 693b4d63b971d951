//! The signature type and its compact encoding.

use core::str::FromStr;

use super::{SerializedSignature, der};
use crate::hex::{compare_as_bytes, display_as_hex};
use crate::{Error, Scalar};

/// An ECDSA signature. Both r and s lie between 1 and n − 1. As text it is DER in hex.
///
/// The parsers give [`Error::InvalidSignature`] for what libsecp256k1 cannot parse. They give
/// [`Error::IncorrectSignature`] for what it parses but can never verify: a number that is zero,
/// or in DER one that is negative or too large. Consensus code must treat that as a signature that
/// does not verify, because a script may go on after one.
#[derive(Clone, Copy)]
pub struct Signature {
    pub(crate) r: Scalar,
    pub(crate) s: Scalar,
}

impl Signature {
    /// Parses 64 bytes: r, then s, both big-endian and below n.
    #[inline]
    pub fn from_compact(bytes: &[u8]) -> Result<Self, Error> {
        let ([r, s], []) = bytes.as_chunks::<32>() else { return Err(Error::InvalidSignature) };
        Self::from_pair([r, s]).map_err(|error| {
            if *r.max(s) > Scalar::MAX.to_be_bytes() { Error::InvalidSignature } else { error }
        })
    }

    /// Parses strict DER. There must be no sighash byte.
    ///
    /// Every signature that it returns meets BIP-66, but it does not replace that rule's check: an
    /// encoding that gives [`Error::IncorrectSignature`] may or may not meet it.
    pub fn from_der(bytes: &[u8]) -> Result<Self, Error> {
        match der::parse_strict(bytes).ok_or(Error::InvalidSignature)? {
            [[0x80..=0xff, ..], _] | [_, [0x80..=0xff, ..]] => Err(Error::IncorrectSignature),
            pair => Self::from_pair(pair),
        }
    }

    /// Parses DER with the violations that Bitcoin accepted before BIP-66, as Bitcoin Core does.
    ///
    /// These are wrong or padded lengths, padded or negative integers, and trailing bytes. Use it
    /// only to validate blocks.
    pub fn from_der_lax(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_pair(der::parse_lax(bytes).ok_or(Error::InvalidSignature)?)
    }

    #[inline(always)]
    fn from_pair([r, s]: [&[u8]; 2]) -> Result<Self, Error> {
        let parse = |digits| parse_scalar(digits).ok_or(Error::IncorrectSignature);
        Ok(Self { r: parse(r)?, s: parse(s)? })
    }

    /// r, then s, both as 32 big-endian bytes.
    pub fn serialize_compact(&self) -> [u8; 64] {
        crate::bytes::concat(&[&self.r.to_be_bytes(), &self.s.to_be_bytes()])
    }

    /// Strict DER.
    #[inline]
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
}

impl SerializedSignature {
    /// Parses the signature back.
    pub fn to_signature(&self) -> Result<Signature, Error> {
        Signature::from_der(self)
    }
}

/// A public big-endian number of any length, if it lies between 1 and n − 1.
#[inline(always)]
pub(crate) fn parse_scalar(digits: &[u8]) -> Option<Scalar> {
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
