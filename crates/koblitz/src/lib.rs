//! A secp256k1 engine that puts one point in each SIMD lane.
//!
//! ```
//! use koblitz::{PublicKey, SecretKey};
//!
//! let secret = SecretKey::from_secret_bytes([7; 32])?;
//! let public = secret.public_key();
//! assert_eq!(PublicKey::from_slice(&public.serialize())?, public);
//! # Ok::<(), koblitz::Error>(())
//! ```

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod arith;
mod backend;
mod ct;
mod error;
mod hex;
mod keys;

pub mod hash;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
pub mod silent_payments;

pub use arith::{Point, Scalar};
pub use backend::{Backend, BackendError};
pub use error::Error;
pub use keys::{
    Keypair, Parity, PublicKey, SecretKey, XOnlyPublicKey, generate_keypair, sort_pubkeys,
};
pub use rand_core;
