//! Silent payments (BIP-352): addresses, descriptors, sending and scanning.
//!
//! A [`Wallet`] finds payments in one transaction or in [`Rows`] of many. Below it, a [`Scanner`]
//! works on bare [`ScanKeys`], for any number of wallets at once.
//!
//! ```
//! use koblitz::silent_payments::{self as sp, Input, Network, Scanner, SenderInput, Wallet};
//! use koblitz::{Backend, SecretKey};
//!
//! // The recipient publishes one address.
//! let scan = SecretKey::from_secret_bytes([1; 32])?;
//! let spend = SecretKey::from_secret_bytes([2; 32])?;
//! let wallet = Wallet::new(scan, spend.public_key(), [])?;
//! let address = wallet.address(Network::Mainnet).to_string();
//!
//! // The sender derives an output key from the coins being spent, here one taproot output.
//! let coin = SecretKey::from_secret_bytes([3; 32])?;
//! let script = [&[0x51, 0x20], &coin.x_only_public_key().0.to_byte_array()[..]].concat();
//! let outpoint = [4; 36];
//! let keys = sp::send(&[SenderInput::with_key(outpoint, &script, &coin)], &[address.parse()?])?;
//!
//! // The recipient finds the output in the signed transaction, and can spend it.
//! let tweak = sp::tweak(&[Input::new(outpoint, &script, &[], &[&[5; 64]])])?;
//! let scanner = Scanner::new(Backend::best());
//! let payments = wallet.payments(&scanner, &tweak, &[keys[0].to_byte_array()]);
//! assert_eq!(payments[0].spending_key(&spend)?.x_only_public_key().0, keys[0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod address_error;
mod bech32m;
#[cfg(feature = "bitcoin")]
mod bitcoin_types;
#[cfg(feature = "alloc")]
mod descriptor;
#[cfg(feature = "alloc")]
pub(crate) mod scan;
#[cfg(feature = "alloc")]
mod send;
#[cfg(feature = "alloc")]
pub(crate) mod tweak;
#[cfg(feature = "alloc")]
pub(crate) mod wallet;

pub use address::{Address, Network};
pub use address_error::AddressError;
#[cfg(feature = "bitcoin")]
pub use bitcoin_types::{
    Coin, TransactionError, outpoint_bytes, pay, sign_input, transaction_tweak,
};
#[cfg(feature = "alloc")]
pub use {
    descriptor::{Descriptor, DescriptorError, DescriptorErrorKind},
    scan::{Hit, K_MAX, Match, Matcher, Outputs, Rows, ScanError, ScanKeys, Scanner, Tweaks},
    scan::{OutputsBuf, RowsBuf, TweaksBuf},
    send::{SendError, SenderInput, send, send_on},
    tweak::{Eligibility, Input, NoTweak, SkipReason, TweakBatch, taproot_key, tweak},
    wallet::{MAX_LABELS, Payment, Wallet},
};
