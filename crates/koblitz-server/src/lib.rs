//! An Electrum server that scans for silent payments (BIP-352), as Frigate does for Sparrow. It can
//! also serve tweaks to light wallets such as Dana, as BlindBit Oracle does.
//!
//! ```no_run
//! use koblitz_server::{Config, Server};
//!
//! let mut config = Config::default();
//! config.index = Some("index".into());
//! let server = Server::start(config)?;
//! println!("listening on {:?}", server.tcp_addresses());
//! // Dropping the server closes its connections and waits for its threads.
//! # Ok::<(), koblitz_server::Error>(())
//! ```
//!
//! One thread follows the chain and publishes views of it. One thread runs all connections, with a
//! task for each subscription, which asks the scheduler's workers to scan whatever it has not seen.

mod blindbit;
mod config;
mod count;
mod electrum;
mod error;
mod follow;
mod http;
mod listener;
mod lock;
mod metrics;
mod monitoring;
mod quota;
mod scheduler;
mod server;
mod state;
mod tls;

pub use config::{Config, Limits};
pub use error::Error;
pub use server::Server;
