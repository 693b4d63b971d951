//! Secret keys, public keys and key pairs. Each is validated when it is made.

mod keypair;
mod nonce;
mod public;
mod secret;
mod x_only;

pub use keypair::{Keypair, generate_keypair};
pub(crate) use nonce::masked;
pub use public::{PublicKey, sort_pubkeys};
pub use secret::SecretKey;
pub use x_only::{Parity, XOnlyPublicKey};
