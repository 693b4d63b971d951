//! Sending, scanning and spending with the types of the `bitcoin` crate.

mod coin;
mod error;
mod scan;
mod send;

pub use coin::{Coin, sign_input};
pub use error::TransactionError;
pub use scan::transaction_tweak;
pub use send::{outpoint_bytes, pay};
