//! Addresses of every standard kind.

use std::str::FromStr;

use bech32::{hrp, segwit};
use koblitz::XOnlyPublicKey;
use koblitz::silent_payments::{self, Address};
use koblitz_chain::{Error, ErrorKind, Network, Result};

/// No address is longer, and Base58 takes quadratic time.
const MAX_LENGTH: usize = 1023;

/// Where a sweep sends its coins: a P2PKH, P2SH, P2WPKH, P2WSH, taproot or silent-payment address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    pub(super) payee: Payee,
    chains: Chains,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Payee {
    Script(Vec<u8>),
    /// Its script depends on the inputs' secret keys.
    Silent(Address),
}

/// The networks that an address's prefix stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Chains {
    Mainnet,
    AnyTest,
    PublicTest,
    Regtest,
}

impl Destination {
    pub(super) fn is_mainnet(&self) -> bool {
        self.chains == Chains::Mainnet
    }

    pub(super) fn is_for(&self, network: Network) -> bool {
        match network {
            Network::Mainnet => self.is_mainnet(),
            Network::Regtest => matches!(self.chains, Chains::AnyTest | Chains::Regtest),
            _ => matches!(self.chains, Chains::AnyTest | Chains::PublicTest),
        }
    }

    /// The length of its script.
    pub(super) fn script_len(&self) -> usize {
        match &self.payee {
            Payee::Script(script) => script.len(),
            Payee::Silent(_) => taproot_script(&[0; 32]).len(),
        }
    }

    /// The least amount that nodes relay: what it costs to make and spend the output at 3 sat/vB.
    pub(super) fn dust_limit(&self) -> u64 {
        let input = match &self.payee {
            Payee::Script(script) if matches!(script[0], 0x76 | 0xa9) => 148,
            _ => 67,
        };
        3 * (9 + self.script_len() as u64 + input)
    }
}

/// No error quotes the text, which may be a key that was pasted by mistake.
impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let prefix = text.split_once('1').map(|(prefix, _)| prefix.to_ascii_lowercase());
        let parsed = match prefix.as_deref() {
            _ if text.len() > MAX_LENGTH => Err("the address is too long".into()),
            Some("sp" | "tsp" | "sprt") => silent(text),
            Some("bc" | "tb" | "bcrt") => witness(text),
            _ => legacy(text),
        };
        parsed.map_err(|cause| Error::new(ErrorKind::Malformed, cause))
    }
}

fn silent(text: &str) -> Result<Destination, String> {
    let address = text.parse::<Address>().map_err(|error| error.to_string())?;
    let chains = match address.network() {
        silent_payments::Network::Mainnet => Chains::Mainnet,
        silent_payments::Network::Regtest => Chains::Regtest,
        _ => Chains::AnyTest,
    };
    Ok(Destination { payee: Payee::Silent(address), chains })
}

fn witness(text: &str) -> Result<Destination, String> {
    let (prefix, version, program) = segwit::decode(text).map_err(|_| mistyped())?;
    let chains = match prefix {
        _ if prefix == hrp::BC => Chains::Mainnet,
        _ if prefix == hrp::TB => Chains::PublicTest,
        _ if prefix == hrp::BCRT => Chains::Regtest,
        _ => return Err(mistyped()),
    };
    let script = match (version.to_u8(), program.len()) {
        (0, length @ (20 | 32)) => [&[0, length as u8], &program[..]].concat(),
        (1, 32) => match XOnlyPublicKey::from_slice(&program) {
            Ok(key) => taproot_script(&key.to_byte_array()),
            Err(_) => {
                return Err("the address's key is not on the curve: nobody could spend".into());
            }
        },
        _ => return Err("the address is of an unassigned kind: anyone could spend from it".into()),
    };
    Ok(Destination { payee: Payee::Script(script), chains })
}

fn legacy(text: &str) -> Result<Destination, String> {
    let bytes = base58ck::decode_check(text).map_err(|_| mistyped())?;
    let (version, hash) = bytes.split_first().filter(|_| bytes.len() == 21).ok_or_else(mistyped)?;
    let script = match version {
        0x00 | 0x6f => [&[0x76, 0xa9, 20], hash, &[0x88, 0xac]].concat(),
        0x05 | 0xc4 => [&[0xa9, 20], hash, &[0x87]].concat(),
        _ => return Err("the address is not one of Bitcoin's".into()),
    };
    let chains = if matches!(version, 0x00 | 0x05) { Chains::Mainnet } else { Chains::AnyTest };
    Ok(Destination { payee: Payee::Script(script), chains })
}

fn mistyped() -> String {
    "that is not a Bitcoin address, or it has a typo".into()
}

pub(super) fn taproot_script(key: &[u8; 32]) -> Vec<u8> {
    [&[0x51, 32], &key[..]].concat()
}
