//! BlindBit Oracle's two protocols, for wallets that keep their scan key and fetch tweaks.
//!
//! `v1` (HTTP) and `v2` (gRPC) only word what the `oracle` knows. `docs/blindbit.md` describes both.

mod block;
mod cache;
mod connection;
mod early;
mod filter;
mod forward;
mod oracle;
mod peers;
mod refusal;
mod reply;
mod spent;
mod v1;
mod v2;

pub use connection::{Protocol, Service, serve};
