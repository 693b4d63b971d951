//! Steps that the rest of the crate keeps to itself, because **a mistake with them gives away keys
//! or accepts forgeries**.
//!
//! They exist for libraries that must mirror another interface, as our drop-in for libsecp256k1
//! does. Each function states the duty that it leaves to its caller. Breaking one gives wrong or
//! unsafe results, but never undefined behaviour. Secrets are still handled in constant time.
//!
//! A `context` argument blinds the multiplication of the generator, and changes no result.
//!
//! ```
//! use koblitz::{Message, SecretKey, ecdsa, hazmat};
//!
//! let key = SecretKey::from_secret_bytes([7; 32])?;
//! let message = Message::from_digest([1; 32]);
//!
//! let nonce = ecdsa::Rfc6979::new(message, &key, None).next_nonce();
//! let signature = hazmat::ecdsa::sign_with_nonce(None, message, &key, &nonce);
//! assert_eq!(signature, Some(ecdsa::sign_recoverable(message, &key)));
//! # Ok::<(), koblitz::Error>(())
//! ```

pub mod ecdsa;
pub mod keys;
pub mod musig;
pub mod schnorr;
#[cfg(feature = "alloc")]
pub mod silent_payments;

use crate::SigningContext;
use crate::arith::Blinding;

/// Keeps batches from tuning glibc's allocator, for the rest of the process. Call it before the
/// first batch.
///
/// The first batch otherwise makes glibc keep more freed memory, which spares later ones their page
/// faults. A library that is loaded into other people's programs should not decide that for them.
pub fn leave_allocator_alone() {
    crate::backend::forgo_allocator_hint();
}

fn blinding(context: Option<&SigningContext>) -> Option<&Blinding> {
    context.map(|context| &context.blinding)
}
