//! Silent-payment tweaks and scans over Bitcoin blocks, nodes, tables and indexes.

mod batch;
mod block;
mod error;
mod hash;
mod hex;
mod network;
mod pipeline;
mod source;
mod text;

pub use batch::{Batch, BlockInfo, Output, Row};
pub use error::{Error, ErrorKind, Result};
pub use hash::Hash256;
pub use network::Network;
pub use pipeline::Cancel;
pub use text::printable;
