//! All that blocks do to the set of taproot outputs.

use crate::{Batch, BlockInfo, Hash256, OutPoint};

/// What consecutive blocks change. Each list is in chain order.
///
/// A coin can be spent in the block that made it, so apply the outputs before the spends.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Changes {
    /// The transactions that have a tweak, with their taproot outputs.
    pub rows: Batch,
    /// The taproot outputs of all other transactions.
    pub others: Vec<OtherOutput>,
    /// The spends of taproot outputs.
    pub spends: Vec<Spend>,
}

impl Changes {
    /// The blocks that these changes cover in full, ascending.
    pub fn blocks(&self) -> &[BlockInfo] {
        &self.rows.blocks
    }
}

/// A taproot output of a transaction without a tweak. It cannot be a new silent payment, but it
/// can pay the key of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OtherOutput {
    /// The output.
    pub outpoint: OutPoint,
    /// Its x-only key, which need not be on the curve.
    pub key: [u8; 32],
    /// Its amount in satoshis.
    pub value: u64,
    /// The height of its block, if known.
    pub height: Option<u32>,
    /// Whether a coinbase made it.
    pub is_coinbase: bool,
}

/// An input that spends a taproot output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spend {
    /// The output that is spent.
    pub outpoint: OutPoint,
    /// The first eight bytes of its key, read as a big-endian number.
    pub prefix: u64,
    /// The transaction that spends it.
    pub txid: Hash256,
    /// The height of that transaction's block, if known.
    pub height: Option<u32>,
    /// The height at which the output was made. Undo files and `getblock` say; REST does not.
    pub coin_height: Option<u32>,
}
