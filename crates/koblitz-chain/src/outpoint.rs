//! The name of a transaction's output.

use std::fmt;

use crate::Hash256;

/// An output, by its transaction and its index there. It prints as `txid:vout`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OutPoint {
    /// The transaction.
    pub txid: Hash256,
    /// The output's index.
    pub vout: u32,
}

impl OutPoint {
    /// From the bytes as they appear in an input.
    pub fn from_wire(bytes: &[u8; 36]) -> Self {
        Self {
            txid: Hash256(*bytes.first_chunk().expect("32 of 36 bytes")),
            vout: u32::from_le_bytes(*bytes.last_chunk().expect("4 of 36 bytes")),
        }
    }
}

impl fmt::Display for OutPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.txid, self.vout)
    }
}
