//! A server that speaks version 2 of BlindBit Oracle's protocol, as a source.
//!
//! It streams each block's tweaks with the prefixes of their outputs. The scan runs here, and only
//! the blocks with a hit are fetched with whole keys. `docs/blindbit.md` describes the protocol.

mod block;
mod connection;
mod listing;
pub mod messages;
mod reader;
mod server;

pub use block::fuzz;
pub(crate) use reader::open;
