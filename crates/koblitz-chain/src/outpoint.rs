//! The name of a transaction's output.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Hash256, Result};

/// An output, by its transaction and its index there. It prints as `txid:vout`, and will gain no
/// fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

    /// The bytes as they appear in an input.
    pub fn to_wire(self) -> [u8; 36] {
        let mut bytes = [0; 36];
        bytes[..32].copy_from_slice(&self.txid.0);
        bytes[32..].copy_from_slice(&self.vout.to_le_bytes());
        bytes
    }
}

impl fmt::Display for OutPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.txid, self.vout)
    }
}

impl FromStr for OutPoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |(txid, vout): (&str, &str)| {
            Some(Self { txid: txid.parse().ok()?, vout: vout.parse().ok()? })
        };
        let outpoint = text.trim().split_once(':').and_then(parse);
        outpoint.ok_or_else(|| Error::malformed("expected TXID:VOUT, with 64 hex digits in TXID"))
    }
}
