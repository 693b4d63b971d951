//! Silent-payment scans and secp256k1 signatures on CUDA, OpenCL and Metal devices.
//!
//! Drivers load at run time, so a program that links this crate also runs where there is none.
//! Every call gives exactly the CPU's result: a batch that fails on a device is redone on the CPU.
//!
//! **No back end has run on a real GPU yet.** Constant time is not promised on one either, so open
//! a [`Gpu`] only when the user asks for it. A [`Verifier`] never sees a secret.
//!
//! ```no_run
//! use koblitz::silent_payments::{Matcher, Rows, Wallet};
//! use koblitz::{Keypair, Message, ecdsa::HighS};
//! use koblitz_gpu::{Gpu, Options};
//!
//! # fn work(wallet: &Wallet, rows: &Rows, message: Message, keypair: Keypair)
//! # -> Result<(), Box<dyn std::error::Error>> {
//! // Open it once, and share it among threads.
//! let gpu = Gpu::open("gpu".parse()?)?;
//! for hit in gpu.find(&[wallet.keys()], rows)? {
//!     println!("row {} pays the wallet", hit.row);
//! }
//! let signature = gpu.sign_ecdsa(&[(message, &keypair)])[0];
//!
//! let items = [(signature, message, keypair.public_key())];
//! assert_eq!(Options::new().verifier().verify_ecdsa(&items, HighS::Reject), [Ok(())]);
//! # Ok(()) }
//! ```

// From the bottom up: `abi` and `plan` describe a batch, `host` runs one, `worker`, `pool` and
// `dispatch` share batches out, `scan`, `sign` and `verify` make them, and `options` opens a `Gpu`.
mod abi;
mod batches;
mod controls;
mod device;
mod dispatch;
mod error;
mod fault;
mod gpu;
mod hardware;
mod host;
#[cfg(feature = "internals")]
pub mod internals;
mod messages;
mod options;
mod plan;
mod pool;
mod residency;
mod scan;
mod self_test;
mod sign;
mod sizing;
mod source;
#[cfg(test)]
mod tests;
mod verifier;
mod verify;
mod worker;

pub use device::{Api, Device, Selection};
pub use dispatch::Stats;
pub use error::Error;
pub use gpu::Gpu;
pub use hardware::{Hardware, HardwareError};
pub use host::devices;
pub use options::Options;
pub use verifier::Verifier;
