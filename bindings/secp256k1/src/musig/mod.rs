//! MuSig2 multi-signatures (BIP-327).
//!
//! Aggregate the keys, and apply any tweaks. Each signer then generates a nonce; aggregate those and
//! process the result. Each signer makes a partial signature; aggregate those. A struct that no
//! function here has filled is an illegal argument.

pub mod keys;
pub mod nonces;
pub mod session;
