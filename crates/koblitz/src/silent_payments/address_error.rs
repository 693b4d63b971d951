//! Why an address could not be read.

use core::fmt;

/// Why an address was refused. It never holds any part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressError {
    /// The text has a character that Bech32m forbids, mixes cases, or lacks a prefix.
    InvalidEncoding,
    /// The Bech32m checksum does not match.
    InvalidChecksum,
    /// The prefix is not `sp`, `tsp` or `sprt`.
    UnknownPrefix,
    /// The version is 31, which is reserved for an incompatible format.
    UnsupportedVersion,
    /// The data has the wrong length or padding, or the text exceeds 1,023 characters.
    InvalidLength,
    /// A key is not a compressed point on the curve.
    InvalidKey,
}

impl fmt::Display for AddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidEncoding => {
                "the address has an invalid character, mixed case or no prefix"
            }
            Self::InvalidChecksum => "the address's checksum does not match; look for a typo",
            Self::UnknownPrefix => "a silent-payment address starts with sp1, tsp1 or sprt1",
            Self::UnsupportedVersion => "the address has version 31, which is not supported",
            Self::InvalidLength => "the address has the wrong length",
            Self::InvalidKey => "a key in the address is not on the curve",
        })
    }
}

impl core::error::Error for AddressError {}
