//! The digest that ECDSA signs.

use crate::hex::display_as_hex;
use crate::{Error, Scalar};

/// A 32-byte digest for ECDSA.
///
/// It must be the output of a cryptographic hash: anyone can forge a signature on a "digest" that
/// they are free to choose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message([u8; 32]);

impl Message {
    /// Wraps a digest.
    pub const fn from_digest(digest: [u8; 32]) -> Self {
        Self(digest)
    }

    /// Wraps a digest, refusing any length but 32.
    pub fn from_digest_slice(digest: &[u8]) -> Result<Self, Error> {
        digest.try_into().map(Self).map_err(|_| Error::InvalidMessage)
    }

    /// The digest.
    pub const fn to_byte_array(self) -> [u8; 32] {
        self.0
    }

    pub(crate) fn to_scalar(self) -> Scalar {
        Scalar::from_be_bytes_reduced(self.0)
    }
}

impl From<[u8; 32]> for Message {
    fn from(digest: [u8; 32]) -> Self {
        Self(digest)
    }
}

display_as_hex!(Message, to_byte_array);
