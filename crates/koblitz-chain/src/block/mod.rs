//! Blocks and the outputs that they spend, turned into tweak rows.

mod cursor;
mod header;
mod json;
mod rows;
mod spent;
mod transactions;

pub(crate) use cursor::Cursor;
pub(crate) use header::{Header, LEAD, coinbase_height, starts_like_block};
pub(crate) use json::header_from_json;
pub(crate) use rows::{RowBuilder, Watched};
pub(crate) use spent::{MAX_SPENT, Prevouts, Spent, undo_checksum};
pub(crate) use transactions::{Block, MAX_BLOCK, Transactions};
