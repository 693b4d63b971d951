//! Which Bitcoin network data belongs to.

use std::{fmt, str::FromStr};

use koblitz::silent_payments;

use crate::{Error, Hash256, Result};

/// A Bitcoin network, identified by its genesis block. All signets share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Network {
    /// The main network.
    Mainnet,
    /// The third test network.
    Testnet3,
    /// The fourth test network.
    Testnet4,
    /// A signet.
    Signet,
    /// A private test chain.
    Regtest,
}

impl Network {
    pub(crate) const ALL: [Self; 5] =
        [Self::Mainnet, Self::Testnet3, Self::Testnet4, Self::Signet, Self::Regtest];

    /// The name. Except on mainnet, it is also the subfolder of a Bitcoin Core data folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mainnet => "mainnet",
            Self::Testnet3 => "testnet3",
            Self::Testnet4 => "testnet4",
            Self::Signet => "signet",
            Self::Regtest => "regtest",
        }
    }

    /// The hash of block 0.
    pub fn genesis(self) -> Hash256 {
        let hex = match self {
            Self::Mainnet => "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f",
            Self::Testnet3 => "000000000933ea01ad0ee984209779baaec3ced90fa3f408719526f8d77f4943",
            Self::Testnet4 => "00000000da84f2bafbbc53dee25a72ae507ff4914b867c565be350b0da8bf043",
            Self::Signet => "00000008819873e925422c1ff0f99f7cc9bbb232af63a077a480a3633bee1ef6",
            Self::Regtest => "0f9188f13cb7b2c71f2a335e3a4fc328bf5beb436012afca590b1a11466e2206",
        };
        hex.parse().expect("a constant")
    }

    /// Where a scan starts by default: taproot's activation on mainnet, 0 elsewhere.
    pub fn first_height(self) -> u32 {
        if self == Self::Mainnet { 709_632 } else { 0 }
    }

    /// The address family of this network. Wallets use `tsp` addresses on regtest too.
    pub fn addresses(self) -> silent_payments::Network {
        match self {
            Self::Mainnet => silent_payments::Network::Mainnet,
            _ => silent_payments::Network::Testnet,
        }
    }

    /// From the four bytes that open each record of a block file. Custom signets have their own.
    pub(crate) fn from_magic(magic: [u8; 4]) -> Option<Self> {
        Some(match u32::from_be_bytes(magic) {
            0xf9be_b4d9 => Self::Mainnet,
            0x0b11_0907 => Self::Testnet3,
            0x1c16_3f28 => Self::Testnet4,
            0x0a03_cf40 => Self::Signet,
            0xfabf_b5da => Self::Regtest,
            _ => return None,
        })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Network {
    type Err = Error;

    /// Takes our names, and Bitcoin Core's `main` and `test`.
    fn from_str(name: &str) -> Result<Self> {
        match name {
            "main" => Ok(Self::Mainnet),
            "test" => Ok(Self::Testnet3),
            _ => Self::ALL.into_iter().find(|network| network.name() == name).ok_or_else(|| {
                Error::malformed("the networks are mainnet, testnet3, testnet4, signet and regtest")
            }),
        }
    }
}
