//! From a phrase to a balance to a spend, for silent-payment wallets.
//!
//! [`Keys`] turns a phrase into a watch-only descriptor. A [`CoinScan`] finds a wallet's [`Coins`],
//! or gives a [`Watch`] that reports their changes. A [`Sweep`] moves them.
//!
//! ```
//! use koblitz_chain::{Job, NamedWallet, Source};
//! use koblitz_wallet::CoinScan;
//!
//! # let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/regtest");
//! let wallet = NamedWallet::from_file(format!("{example}/wallet.json"), [])?;
//! let mut source = Source::open(format!("{example}/blocks"))?;
//! let coins = CoinScan::new(Job::new(), [wallet]).run(&mut source, |_progress| {})?;
//! assert_eq!((coins.balance(), coins.tip.height), (440_305_101, 114));
//! # Ok::<(), koblitz_chain::Error>(())
//! ```

mod coin;
mod keys;
mod scan;
mod state;
mod sweep;
mod watch;

pub use coin::{Coin, Coins, Spent};
pub use keys::{Keys, WatchOnly, WatchOnlyOptions};
pub use scan::CoinScan;
pub use state::{Deposit, Event, EventKind, Reason, Undoes};
pub use sweep::{Destination, Draft, LeftOut, Signed, Sweep};
pub use watch::{Notice, Watch};

/// What our fuzz targets need. Exempt from every compatibility promise.
#[doc(hidden)]
pub mod internals {
    pub use crate::state::check_state;
}
