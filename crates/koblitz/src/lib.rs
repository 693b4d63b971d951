//! A secp256k1 engine that puts one point in each SIMD lane.
//!
//! It has what a Bitcoin wallet or node needs from libsecp256k1, under rust-secp256k1's names,
//! and adds batch operations and a silent-payments scanner. Single operations never allocate and
//! need no context. Anything that takes a [`SecretKey`] is constant time in it, on 64-bit CPUs:
//! on 32-bit ones, compilers may build 64-bit carries from branches.
//!
//! ```
//! use koblitz::{Message, PublicKey, SecretKey, ecdsa, hash::sha256};
//!
//! let secret = SecretKey::from_secret_bytes([7; 32])?;
//! let message = Message::from_digest(sha256(b"hello"));
//! let signature = ecdsa::sign(message, &secret);
//!
//! let public = PublicKey::from_slice(&secret.public_key().serialize())?;
//! ecdsa::verify(&signature, message, &public)?;
//! # Ok::<(), koblitz::Error>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` (default) | `alloc`, and linking to the standard library |
//! | `alloc` | `batch`, and all of [`silent_payments`] beyond addresses |
//! | `bitcoin` | sending, scanning and spending with the `bitcoin` crate's types |
//! | `serde` | `Serialize` and `Deserialize`, in rust-secp256k1's formats |
//! | `signature` | the RustCrypto `Signer` and `Verifier` traits |
//! | `lowmemory` | a smaller binary, at the cost of slower verification and scanning |
//! | `lazy-table` | as small a binary at full speed, after a pause on first use |

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod arith;
mod ascii;
mod backend;
mod base58;
#[cfg(feature = "bitcoin")]
mod bitcoin_impls;
mod bytes;
mod context;
mod ct;
mod error;
mod hex;
mod keys;
#[cfg(feature = "alloc")]
mod measure;
mod message;
#[cfg(feature = "serde")]
mod serde_impls;
#[cfg(feature = "signature")]
mod signature_impls;

#[cfg(feature = "alloc")]
pub mod batch;
pub mod bip32;
pub mod dleq;
pub mod ecdh;
pub mod ecdsa;
pub mod ellswift;
pub mod hash;
pub mod hazmat;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
#[cfg(feature = "kernel-data")]
#[doc(hidden)]
pub mod kernel_data;
pub mod musig;
pub mod schnorr;
pub mod silent_payments;

pub use arith::{Point, Scalar};
pub use backend::{Backend, BackendError};
pub use context::SigningContext;
pub use error::Error;
pub use keys::{
    Keypair, Parity, PublicKey, SecretKey, XOnlyPublicKey, generate_keypair, sort_pubkeys,
};
pub use message::Message;
pub use {rand_core, subtle, zeroize};

/// Runs the samples of the migration guide as doctests.
#[cfg(all(doctest, feature = "std", feature = "bitcoin"))]
#[doc = include_str!("../tests/migrating.md")]
struct MigrationGuide;
