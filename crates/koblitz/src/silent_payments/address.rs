//! Silent-payment addresses.

use core::fmt::{self, Write};
use core::str::FromStr;

use bech32::{Bech32m, ByteIterExt, Fe32, Fe32IterExt, Hrp};

use super::{AddressError, bech32m};
use crate::PublicKey;

/// The network that an address's prefix names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Network {
    /// `sp`.
    Mainnet,
    /// `tsp`, which BIP-352 gives to every test network.
    Testnet,
    /// `sprt`, which some software uses on regtest.
    Regtest,
}

impl Network {
    const fn prefix(self) -> &'static str {
        match self {
            Self::Mainnet => "sp",
            Self::Testnet => "tsp",
            Self::Regtest => "sprt",
        }
    }
}

/// A silent-payment address.
///
/// Versions 1 to 30 are read as BIP-352 directs: the first 66 bytes count and the rest is dropped.
/// An address is always written as version 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    network: Network,
    scan: PublicKey,
    spend: PublicKey,
}

impl Address {
    /// The address for a scan key and a spend key, which already includes any label.
    pub fn new(network: Network, scan: PublicKey, spend: PublicKey) -> Self {
        Self { network, scan, spend }
    }

    /// The network that the prefix names.
    pub fn network(&self) -> Network {
        self.network
    }

    /// The public scan key.
    pub fn scan_key(&self) -> PublicKey {
        self.scan
    }

    /// The public spend key, including any label.
    pub fn spend_key(&self) -> PublicKey {
        self.spend
    }
}

/// Parses an address in lower or upper case.
impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let networks = [Network::Mainnet, Network::Testnet, Network::Regtest];
        let prefixes = networks.map(|network| (network.prefix(), network));
        let decoded = bech32m::decode(text.as_bytes(), &prefixes)?;
        match (decoded.version, decoded.length) {
            (0, 66) | (1..=30, 66..) => {}
            (31, _) => return Err(AddressError::UnsupportedVersion),
            _ => return Err(AddressError::InvalidLength),
        }
        let key = |bytes| PublicKey::from_slice(bytes).map_err(|_| AddressError::InvalidKey);
        Ok(Self::new(decoded.kind, key(&decoded.bytes[..33])?, key(&decoded.bytes[33..])?))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let data = self.scan.serialize().into_iter().chain(self.spend.serialize()).bytes_to_fes();
        let prefix = Hrp::parse_unchecked(self.network.prefix());
        let encoder = data.with_checksum::<Bech32m>(&prefix).with_witness_version(Fe32::Q);
        encoder.chars().try_for_each(|character| f.write_char(character))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Address({self})")
    }
}
