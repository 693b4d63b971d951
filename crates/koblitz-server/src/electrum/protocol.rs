//! The protocol's names, versions and tips.

use std::fmt;

use serde_json::{Value, json};

/// Sparrow batches its requests only for names that it knows, such as any with "ElectrumX" in it.
pub const NAME: &str = concat!("koblitz ", env!("CARGO_PKG_VERSION"), " (ElectrumX-compatible)");

pub const SUBSCRIBE: &str = "blockchain.silentpayments.subscribe";
pub const UNSUBSCRIBE: &str = "blockchain.silentpayments.unsubscribe";
pub const HEADERS: &str = "blockchain.headers.subscribe";
pub const HEADER: &str = "blockchain.block.header";
pub const TRANSACTION: &str = "blockchain.transaction.get";
pub const MERKLE: &str = "blockchain.transaction.get_merkle";
pub const BROADCAST: &str = "blockchain.transaction.broadcast";
pub const WATCH: &str = "blockchain.scripthash.subscribe";
pub const UNWATCH: &str = "blockchain.scripthash.unsubscribe";

/// An index that lacks no more than this many of the upstream server's blocks counts as current.
pub const MOST_BLOCKS_BEHIND: u64 = 2;

/// A version of the Electrum protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub [u16; 3]);

impl Version {
    pub const MIN: Self = Self([1, 4, 0]);
    /// What any upstream server is taken to speak, until it has said.
    pub const COMMON: Self = Self([1, 4, 2]);
    pub const MAX: Self = Self([1, 6, 0]);

    pub fn parse(json: &Value) -> Option<Self> {
        let mut version = [0; 3];
        let mut numbers = json.as_str()?.split('.');
        for (slot, number) in version.iter_mut().zip(&mut numbers) {
            *slot = number.parse().ok()?;
        }
        numbers.next().is_none().then_some(Self(version))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [major, minor, 0] => write!(f, "{major}.{minor}"),
            [major, minor, patch] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

/// The last block of a chain, as `blockchain.headers.subscribe` gives it.
#[derive(Clone, Copy, PartialEq)]
pub struct Tip {
    pub height: u32,
    pub header: [u8; 80],
}

impl Tip {
    pub fn parse(json: &Value) -> Option<Self> {
        Self::at(json["height"].as_u64()?.try_into().ok()?, &json["hex"])
    }

    pub fn at(height: u32, hex: &Value) -> Option<Self> {
        Some(Self { height, header: const_hex::decode_to_array(hex.as_str()?).ok()? })
    }

    /// One more than its height.
    pub fn end(&self) -> u64 {
        u64::from(self.height) + 1
    }

    pub fn to_json(self) -> Value {
        json!({"height": self.height, "hex": const_hex::encode(self.header)})
    }
}
