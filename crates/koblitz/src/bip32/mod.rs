//! Hierarchical key derivation (BIP-32).
//!
//! ```
//! use koblitz::bip32::{NetworkKind, Xpriv};
//!
//! let master = Xpriv::new_master(NetworkKind::Main, &[7; 32])?;
//! let account = master.derive_path("m/352'/0'/0'/0'")?;
//!
//! // Steps that are not hardened need no secret.
//! assert_eq!(account.to_xpub().derive_path("0")?, account.derive_path("0")?.to_xpub());
//! assert!(account.to_xpub().to_string().starts_with("xpub"));
//! # Ok::<(), koblitz::bip32::Bip32Error>(())
//! ```

mod error;
mod node;
mod path;
mod xpriv;
mod xpub;

pub use error::Bip32Error;
pub use node::NetworkKind;
pub use path::ChildNumber;
pub use xpriv::Xpriv;
pub use xpub::Xpub;
