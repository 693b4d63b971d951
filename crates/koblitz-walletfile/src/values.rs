//! The values of fields, from their text in JSON or TOML.

use koblitz::silent_payments::Network;
use koblitz::{PublicKey, SecretKey};
use zeroize::Zeroizing;

use crate::error::{Error, Result};
use crate::fields::members;

pub(crate) fn unquote(value: &str) -> &str {
    value.trim().trim_matches(['"', '\'']).trim()
}

/// A string's content. JSON writers escape the `/`, `'`, `=` and `&` of a descriptor. A parser
/// would undo that in a buffer that is not wiped.
pub(crate) fn unescape(text: &str) -> Zeroizing<String> {
    let mut parts = text.split('\\');
    let mut plain = Zeroizing::new(String::with_capacity(text.len()));
    plain.extend(parts.next());
    for part in parts {
        let digits = part.strip_prefix('u').and_then(|rest| rest.get(..4));
        let code = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        match code.and_then(char::from_u32) {
            Some(character) => {
                plain.push(character);
                plain.push_str(&part[5..]);
            }
            None => plain.push_str(part.strip_prefix(['n', 'r', 't']).unwrap_or(part)),
        }
    }
    plain
}

fn hex_digits(text: &str, len: usize) -> Result<&str> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    if digits.len() != len {
        return Err(Error::new(format!("expected {len} hex digits, found {}", digits.len())));
    }
    Ok(digits)
}

/// The core decodes it, in constant time.
pub(crate) fn secret_key(text: &str) -> Result<SecretKey> {
    let cause = "not a secret key: it must be hex, above zero and below the group order";
    hex_digits(text, 64)?.parse().map_err(|_| Error::new(cause))
}

pub(crate) fn public_key(text: &str) -> Result<PublicKey> {
    hex_digits(text, 66)?.parse().map_err(|_| Error::new("not a compressed public key"))
}

pub(crate) fn number(text: &str) -> Result<u32> {
    let text = unquote(text);
    // TOML may group digits with underscores.
    let number = text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse();
    number.map_err(|_| Error::new("expected a whole number from 0 to 4294967295, in plain digits"))
}

/// A list of numbers, or BlindBit's object with an entry for each label, whose number is `m`.
pub(crate) fn labels(text: &str) -> Result<Vec<u32>> {
    if let Some(list) = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')) {
        // TOML may have comments between the items.
        let list: Vec<_> = list.lines().filter_map(|line| line.split('#').next()).collect();
        return Zeroizing::new(list.join(" ")).trim().split_terminator(',').map(number).collect();
    }
    let unknown = || Error::new("expected a list, such as [1, 2]; a count goes in `label_count`");
    let label = |entry: &str| {
        let fields = members(entry).map_err(|_| unknown())?;
        number(fields.iter().find(|field| field.is("m")).ok_or_else(unknown)?.value)
    };
    members(text).map_err(|_| unknown())?.iter().map(|entry| label(entry.value)).collect()
}

/// `None` for a name that says nothing to us.
pub(crate) fn network(name: &str) -> Option<Network> {
    match &*name.to_ascii_lowercase() {
        "main" | "mainnet" | "bitcoin" | "btc" => Some(Network::Mainnet),
        "test" | "testnet" | "testnet3" | "testnet4" | "signet" | "regtest" | "xtn" | "xrt" => {
            Some(Network::Testnet)
        }
        _ => None,
    }
}
