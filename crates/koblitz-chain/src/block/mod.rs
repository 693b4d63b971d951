//! The one parser of transactions. A [`Visitor`] takes them, with the outputs that they spend.

mod builder;
mod cursor;
mod header;
mod json;
mod loose;
mod single;
mod spent;
mod transactions;
mod visit;

pub(crate) use builder::ChangeBuilder;
pub(crate) use cursor::Cursor;
pub use cursor::compact_size;
pub(crate) use header::{Header, LEAD, coinbase_height, starts_like_block};
pub(crate) use json::{JsonBlock, header_from_json};
pub(crate) use loose::Loose;
pub use single::SingleTransaction;
pub(crate) use spent::{MAX_SPENT, Prevouts, Spent, undo_checksum, undo_len};
pub(crate) use transactions::{Block, MAX_BLOCK, Transactions};
pub(crate) use visit::{Transaction, Visitor, walk_bytes};
