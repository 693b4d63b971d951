//! The JSON form of a wallet file.
//!
//! Values stay slices of the text, so that no key is copied, or quoted by serde in an error.

use std::collections::HashMap;
use std::fmt;

use koblitz::silent_payments::Address;
use koblitz::{PublicKey, SecretKey};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Content, Signing};
use crate::text::field_name;
use crate::{Error, Result};

const FIELDS: [&str; 6] =
    ["scan_priv_key", "spend_pub_key", "spend_priv_key", "labels", "address", "birth_height"];

/// Collects an object's members, repeated ones included.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

struct Fields<'a> {
    text: &'a str,
    values: HashMap<&'static str, &'a str>,
}

impl<'a> Fields<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let mut parser = serde_json::Deserializer::from_str(text);
        let members = parser.deserialize_map(Members).and_then(|m| parser.end().map(|()| m));
        let mut fields = Self { text, values: HashMap::new() };
        for (name, value) in members.map_err(|error| Error::from_json(&error, 1))? {
            let (name, value) = (field_name(name.as_bytes()), value.get());
            let cause = match FIELDS.iter().find(|known| field_name(known.as_bytes()) == name) {
                Some(known) if fields.values.insert(known, value).is_some() => {
                    format!("{known} is given twice")
                }
                // Ignoring a misspelt `labels` would lose payments.
                None if name.contains("label") || name.contains("lable") => {
                    "unknown field: list the labels to scan under `labels`".into()
                }
                _ => continue,
            };
            return Err(fields.at(value, Error::malformed(cause)));
        }
        Ok(fields)
    }

    /// Adds the line of `value`, a slice of the text.
    fn at(&self, value: &str, error: Error) -> Error {
        let before = &self.text[..value.as_ptr().addr() - self.text.as_ptr().addr()];
        error.at_line(1 + before.matches('\n').count() as u64)
    }

    /// `None` if the field is absent, null or empty.
    fn get<T>(&self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(value) = self.values.get(name) else { return Ok(None) };
        match unquote(value) {
            "" | "null" => Ok(None),
            text => parse(text).map(Some).map_err(|error| self.at(value, error.about(name))),
        }
    }
}

fn unquote(value: &str) -> &str {
    value.trim().trim_matches('"').trim()
}

fn hex_digits(text: &str, len: usize) -> Result<&str> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    if digits.len() != len {
        return Err(Error::malformed(format!("expected {len} hex digits, found {}", digits.len())));
    }
    Ok(digits)
}

/// The core decodes it, in constant time.
fn secret_key(text: &str) -> Result<SecretKey> {
    let cause = "not a secret key: it must be hex, above zero and below the group order";
    hex_digits(text, 64)?.parse().map_err(|_| Error::malformed(cause))
}

fn public_key(text: &str) -> Result<PublicKey> {
    hex_digits(text, 66)?.parse().map_err(|_| Error::malformed("not a compressed public key"))
}

fn number(text: &str) -> Result<u32> {
    let text = unquote(text);
    let number = text.strip_suffix(".0").unwrap_or(text).parse();
    number.map_err(|_| Error::malformed("expected a whole number from 0 to 4294967295"))
}

fn labels(text: &str) -> Result<Vec<u32>> {
    match text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).map(str::trim) {
        Some("") => Ok(vec![]),
        Some(list) => list.split(',').map(number).collect(),
        None => Err(Error::malformed("expected a list, such as [1, 2]")),
    }
}

pub(super) fn parse(text: &str) -> Result<Content> {
    let fields = Fields::parse(text)?;
    let scan = fields.get("scan_priv_key", secret_key)?;
    let scan = scan.ok_or_else(|| Error::malformed("scan_priv_key is missing"))?;
    let secret = fields.get("spend_priv_key", secret_key)?;
    let derived = secret.as_ref().map(PublicKey::from_secret_key);
    let spend = match (fields.get("spend_pub_key", public_key)?, derived) {
        (Some(given), Some(derived)) if given != derived => {
            return Err(Error::malformed("spend_pub_key is not the public key of spend_priv_key"));
        }
        (given, derived) => given.or(derived),
    };
    let spend = spend.ok_or_else(|| Error::malformed("spend_pub_key is missing"))?;

    // A mistyped key would find nothing, so the address serves as a checksum.
    let network = fields.get("address", |text| {
        let address: Address = text.parse().map_err(Error::malformed)?;
        if address.scan_key() != PublicKey::from_secret_key(&scan) || address.spend_key() != spend {
            return Err(Error::malformed("it is not the unlabelled address of these keys"));
        }
        Ok(address.network())
    })?;
    let mut labels = fields.get("labels", labels)?.unwrap_or_default();
    labels.sort_unstable();
    let birth_height = fields.get("birth_height", number)?;
    let signing = Signing { secret, origin: None };
    Ok(Content { scan, spend, labels, max_label: 0, network, birth_height, signing })
}
