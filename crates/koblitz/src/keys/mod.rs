//! Secret keys, public keys and key pairs. Each is validated when it is made.
//!
//! `secret`, `public`, `x_only` and `keypair` build on each other in that order. A conversion
//! between two of the types stands in the later one's file.

mod keypair;
mod nonce;
mod parity;
mod public;
mod secret;
mod x_only;

pub use keypair::{Keypair, generate_keypair};
pub(crate) use nonce::masked;
pub use parity::Parity;
pub use public::{PublicKey, sort_pubkeys};
pub use secret::SecretKey;
pub use x_only::XOnlyPublicKey;
