//! ECDSA with RFC 6979 nonces. Signatures equal libsecp256k1's byte for byte.
//!
//! ```
//! use koblitz::{Message, SecretKey, ecdsa, hash::sha256};
//!
//! let key = SecretKey::from_secret_bytes([7; 32])?;
//! let message = Message::from_digest(sha256(b"hello"));
//!
//! let der = ecdsa::sign(message, &key).serialize_der();
//! ecdsa::verify(&ecdsa::Signature::from_der(&der)?, message, &key.public_key())?;
//!
//! assert_eq!(ecdsa::sign_recoverable(message, &key).recover(message)?, key.public_key());
//! # Ok::<(), koblitz::Error>(())
//! ```

pub(crate) mod der;
mod nonce;
mod recovery;
pub(crate) mod sign;
pub(crate) mod signature;
pub(crate) mod verify;

pub use der::SerializedSignature;
pub use nonce::Rfc6979;
pub use recovery::{RecoverableSignature, RecoveryId};
pub use sign::{
    sign, sign_grind_r, sign_low_r, sign_recoverable, sign_recoverable_with_noncedata,
    sign_with_noncedata,
};
pub use signature::Signature;
pub use verify::{HighS, verify, verify_with_policy};
