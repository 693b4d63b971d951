//! Silent-payment addresses.

use core::fmt::{self, Write};
use core::str::FromStr;

use bech32::{Bech32m, ByteIterExt, Fe32, Fe32IterExt, Hrp};

use super::bech32m;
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

/// Why an address was refused. It never holds any part of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressError {
    /// The text has a character that Bech32m forbids, mixes cases, or lacks a prefix.
    InvalidEncoding,
    /// The Bech32m checksum does not match.
    InvalidChecksum,
    /// The prefix is not `sp`, `tsp` or `sprt`.
    UnknownPrefix,
    /// The version is 31, which is reserved for an incompatible format.
    UnsupportedVersion,
    /// The data has the wrong length or padding, or the text exceeds 1,023 characters.
    InvalidLength,
    /// A key is not a compressed point on the curve.
    InvalidKey,
}

impl fmt::Display for AddressError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidEncoding => {
                "the address has an invalid character, mixed case or no prefix"
            }
            Self::InvalidChecksum => "the address's checksum does not match; look for a typo",
            Self::UnknownPrefix => "a silent-payment address starts with sp1, tsp1 or sprt1",
            Self::UnsupportedVersion => "the address has version 31, which is not supported",
            Self::InvalidLength => "the address has the wrong length",
            Self::InvalidKey => "a key in the address is not on the curve",
        })
    }
}

impl core::error::Error for AddressError {}
