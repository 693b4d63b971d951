//! Transaction ids and block hashes.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// A transaction id or a block hash. It prints and parses in display order, as Bitcoin Core does.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Hash256(pub(crate) [u8; 32]);

impl Hash256 {
    /// From the bytes as they appear inside a transaction or a header.
    pub const fn from_wire(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// From the bytes in the order in which they are printed.
    pub fn from_display(mut bytes: [u8; 32]) -> Self {
        bytes.reverse();
        Self(bytes)
    }

    /// The bytes as they appear inside a transaction or a header.
    pub const fn to_wire(self) -> [u8; 32] {
        self.0
    }

    /// The bytes in the order in which they are printed.
    pub fn to_display(mut self) -> [u8; 32] {
        self.0.reverse();
        self.0
    }

    /// The double SHA-256 of the concatenated parts.
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update(part);
        }
        Self(Sha256::digest(hasher.finalize()).into())
    }
}

impl fmt::Display for Hash256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(const_hex::Buffer::<32>::new().format(&self.to_display()))
    }
}

impl fmt::Debug for Hash256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Hash256 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        crate::hex::array(text.as_bytes()).map(Self::from_display)
    }
}

/// As the text that it prints.
impl Serialize for Hash256 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Hash256 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
