//! An Electrum server that scans for silent payments (BIP-352), as Frigate does for Sparrow.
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

mod chain;
mod config;
mod error;
mod listener;
mod metrics;
mod scheduler;
mod server;
mod session;
mod wire;

pub use config::{Config, Limits};
pub use error::Error;
pub use server::Server;

use std::sync::{Mutex, MutexGuard, PoisonError};

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
