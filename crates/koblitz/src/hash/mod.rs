//! SHA-256, HMAC and BIP-340's tagged hashes.
//!
//! ```
//! use koblitz::hash::{TaggedHash, sha256};
//!
//! // The tag's block is compressed once, at compile time.
//! const LEAF: TaggedHash = TaggedHash::new(b"TapLeaf");
//!
//! let tag = sha256(b"TapLeaf");
//! assert_eq!(LEAF.hash(&[b"ab", b"c"]), sha256(&[&tag[..], &tag, b"abc"].concat()));
//! ```

mod constant;
mod drbg;
#[cfg(feature = "alloc")]
pub(crate) mod lanes;
mod stream;

use hmac::{Hmac, KeyInit, Mac};
use ripemd::{Digest, Ripemd160};

#[cfg(feature = "kernel-data")]
pub(crate) use constant::ROUND_CONSTANTS;
pub(crate) use constant::midstate;
pub(crate) use drbg::Drbg;
pub use stream::Sha256;

/// SHA-256 of `data`.
pub fn sha256(data: &[u8]) -> [u8; 32] {
    Sha256::new().finalize_with(&[data])
}

/// RIPEMD-160 of SHA-256, by which scripts and BIP-32 name keys.
pub(crate) fn hash160(data: &[u8]) -> [u8; 20] {
    Ripemd160::digest(sha256(data)).into()
}

/// HMAC-SHA-256 of `data` under a key of any length.
pub fn hmac_sha256(key: &[u8], data: &[u8]) -> [u8; 32] {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key).expect("HMAC takes keys of any length");
    mac.chain_update(data).finalize().into_bytes().into()
}

/// The tagged hash of `data`, for a tag that is used once. [`TaggedHash`] caches the tag.
pub fn tagged_sha256(tag: &[u8], data: &[u8]) -> [u8; 32] {
    let tag = sha256(tag);
    Sha256::new().finalize_with(&[&tag, &tag, data])
}

/// SHA-256 that has already absorbed `SHA256(tag) || SHA256(tag)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaggedHash([u32; 8]);

impl TaggedHash {
    /// Prepares `tag`. Put the result in a `const`, and it costs nothing at run time.
    pub const fn new(tag: &[u8]) -> Self {
        Self(midstate(tag))
    }

    /// The tagged hash of the concatenation of `parts`.
    #[inline]
    pub fn hash(&self, parts: &[&[u8]]) -> [u8; 32] {
        self.hasher().finalize_with(parts)
    }

    /// A hasher for data that arrives in pieces.
    #[inline]
    pub const fn hasher(&self) -> Sha256 {
        Sha256::after_one_block(self.0)
    }
}
