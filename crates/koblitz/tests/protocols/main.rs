//! The protocols, against published vectors and libsecp256k1, on every back end of this CPU.

#![cfg(feature = "alloc")]

mod address;
#[path = "../engine/backends.rs"]
mod backends;
mod batch;
mod batch_all;
mod bip32;
mod bip352;
#[cfg(feature = "bitcoin")]
mod bitcoin_types;
mod der;
mod descriptor;
mod dleq;
mod ecdh;
mod ecdsa;
mod ellswift;
mod hash;
mod keys;
mod musig;
mod musig_vectors;
mod schnorr;
mod secrets;
#[cfg(feature = "serde")]
mod serde_formats;
#[cfg(feature = "signature")]
mod signature_traits;
mod support;
mod text;
mod wallet;
