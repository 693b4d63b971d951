//! BIP-32's errors.

use core::fmt;

/// Why an extended key could not be parsed or derived. It never holds any part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Bip32Error {
    /// The text is not Base58Check, or does not hold 78 bytes.
    InvalidEncoding,
    /// The version bytes are unknown, or are those of the other kind of key.
    UnknownVersion,
    /// A key at depth 0 names a parent or a child number.
    InvalidMaster,
    /// The secret or public key is invalid.
    InvalidKey,
    /// A seed is not 16 to 64 bytes long.
    InvalidSeedLength,
    /// A path step is malformed, or is 2^31 or more.
    InvalidChildNumber,
    /// A hardened child was requested from a public key.
    HardenedFromPublic,
    /// Derivation would go beyond depth 255.
    TooDeep,
}

impl Bip32Error {
    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::InvalidEncoding => "the extended key has a wrong character, length or checksum",
            Self::UnknownVersion => "the extended key has the wrong version bytes",
            Self::InvalidMaster => "an extended key at depth 0 names a parent or a child number",
            Self::InvalidKey => "the extended key holds an invalid key",
            Self::InvalidSeedLength => "a seed must be 16 to 64 bytes long",
            Self::InvalidChildNumber => {
                "a path step must be a number below 2147483648, with h or ' after it if hardened"
            }
            Self::HardenedFromPublic => "a hardened step needs a private key",
            Self::TooDeep => "a key can be at most 255 steps deep",
        }
    }
}

impl fmt::Display for Bip32Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for Bip32Error {}
