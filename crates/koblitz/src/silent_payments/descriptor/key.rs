//! Key expressions (BIP-380, BIP-390 and BIP-392). Nothing here recurses.
//!
//! Each `&str` is part of the outline, and is public. Each `&[u8]` is original text, and is secret.

use alloc::vec::Vec;

use subtle::ConstantTimeEq;

use super::{Flaw, Kind, Outline};
use crate::bip32::{Bip32Error, ChildNumber, NetworkKind, Xpriv, Xpub};
use crate::musig::KeyAggCache;
use crate::silent_payments::bech32m;
use crate::{PublicKey, SecretKey, ascii, base58, bytes, ct, hex, sort_pubkeys};

const UNCOMPRESSED: &str = "silent payments do not allow uncompressed keys";

/// The arguments of `sp()`, fully derived.
#[derive(Clone, Debug)]
pub(super) struct Keys {
    pub network: NetworkKind,
    pub scan: SecretKey,
    pub spend: PublicKey,
    pub spend_secret: Option<SecretKey>,
}

impl Keys {
    pub fn parse<'a>(outline: &Outline, arguments: &'a str) -> Result<Self, Flaw<'a>> {
        let Some((scan_text, spend_text)) = arguments.split_once(',') else {
            return Self::parse_combined(outline, strip_origin(arguments)?);
        };
        let scan_text = scan_text.trim_ascii();
        let spend_text = spend_text.trim_ascii();
        let Key::Secret(scan, network) = Key::parse(outline, scan_text)? else {
            return Err(Kind::Key.at(scan_text, "the scan key must be private (WIF or xprv)"));
        };
        let (spend, spend_secret) = if let Some(inner) = spend_text.strip_prefix("musig(") {
            (parse_musig(outline, inner, network)?, None)
        } else if let Some(at) = spend_text.find(',') {
            return Err(Kind::Syntax.at(&spend_text[at..], "sp() takes at most two keys"));
        } else {
            Key::parse_on(outline, spend_text, network)?
        };
        Ok(Self { network, scan, spend, spend_secret })
    }

    /// Parses an `spscan` or `spspend` key.
    fn parse_combined<'a>(outline: &Outline, text: &'a str) -> Result<Self, Flaw<'a>> {
        if !is_combined(outline.original(text)) {
            return Err(Kind::Key.at(text, "expected an spscan or spspend key, or two keys"));
        }
        let fault = |cause| Kind::Key.at(text, cause);
        let key = bech32m::decode(outline.original(text), &COMBINED)
            .map_err(|_| fault("the key has a wrong character, length or checksum"))?;
        let (network, length) = key.kind;
        if (key.version, key.length) != (0, length) {
            return Err(fault("the key has the wrong version or length"));
        }
        let (scan, spend) = bytes::split::<65, 32, 33>(key.bytes.first_chunk().expect("66 bytes"));
        let scan = SecretKey::parse(scan).map_err(|_| fault("the scan key is out of range"))?;
        let spend = match length {
            64 => SecretKey::from_slice(&spend[..32]).ok().map(|key| (key.public_key(), Some(key))),
            _ => public_key(spend).map(|key| (key, None)),
        };
        let (spend, spend_secret) = spend.ok_or(fault("the spend key is invalid"))?;
        Ok(Self { network, scan, spend, spend_secret })
    }
}

/// The prefix, network and length of each kind of combined key.
const COMBINED: [(&str, (NetworkKind, usize)); 4] = [
    ("spscan", (NetworkKind::Main, 65)),
    ("spspend", (NetworkKind::Main, 64)),
    ("tspscan", (NetworkKind::Test, 65)),
    ("tspspend", (NetworkKind::Test, 64)),
];

fn is_combined(text: &[u8]) -> bool {
    COMBINED.iter().any(|(prefix, _)| starts_with(text, prefix))
}

/// Whether `text` starts with `prefix`, in any case.
fn starts_with(text: &[u8], prefix: &str) -> bool {
    let start = &text[..prefix.len().min(text.len())];
    // Public: the kind of key. Its prefix comes from its version, so the answer tells no more.
    ct::reveal(ascii::equals_ignoring_case(start, prefix.as_bytes()))
}

fn public_key(bytes: &[u8; 33]) -> Option<PublicKey> {
    // Public: bytes whose place or form marks them as a public key.
    PublicKey::from_slice(&ct::declassify(*bytes)).ok()
}

enum Extended {
    Private,
    Public,
}

impl Extended {
    fn of(text: &[u8]) -> Option<Self> {
        let is = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| starts_with(text, prefix));
        if is(["xprv", "tprv"]) {
            Some(Self::Private)
        } else {
            is(["xpub", "tpub"]).then_some(Self::Public)
        }
    }
}

/// A single key, fully derived. A key in hex names no network.
enum Key {
    Secret(SecretKey, NetworkKind),
    Public(PublicKey, Option<NetworkKind>),
}

impl Key {
    fn parse<'a>(outline: &Outline, text: &'a str) -> Result<Self, Flaw<'a>> {
        let text = strip_origin(text)?;
        let (key, path) = split_path(text);
        let fault = |cause| Kind::Key.at(text, cause);
        let bad_key = |error: Bip32Error| fault(error.message());
        let key = outline.original(key);
        match Extended::of(key) {
            Some(Extended::Private) => {
                let key = follow(Xpriv::parse(key).map_err(bad_key)?, path, Xpriv::derive_child)?;
                Ok(Self::Secret(key.secret_key().clone(), key.network()))
            }
            Some(Extended::Public) => {
                let key = follow(Xpub::parse(key).map_err(bad_key)?, path, Xpub::derive_child)?;
                Ok(Self::Public(key.public_key(), Some(key.network())))
            }
            None => {
                let key = Self::parse_plain(key).map_err(fault)?;
                if !path.is_empty() {
                    return Err(Kind::Path.at(path, "only an extended key can have a path"));
                }
                Ok(key)
            }
        }
    }

    /// Parses a hex or WIF key.
    fn parse_plain(text: &[u8]) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err("expected a key");
        } else if starts_with(text, "musig(") {
            return Err("musig() can only be the spend key, without an origin or nesting");
        } else if is_combined(text) {
            return Err("an spscan or spspend key must be the only argument");
        } else if hex::is_hex(text) {
            return match text.len() {
                66 => (hex::decode(text).ok().and_then(|bytes| public_key(&bytes)))
                    .map(|key| Self::Public(key, None))
                    .ok_or("the public key is not a compressed point on the curve"),
                130 => Err(UNCOMPRESSED),
                _ => Err("a key in hex must be a public key of 66 digits; private keys use WIF"),
            };
        }
        let parse_wif = |payload: &[u8]| {
            // Public: the version and the compression flag, on either side of the key.
            let (network, key) = match payload.split_first().map(|(&a, b)| (ct::declassify(a), b)) {
                Some((0x80, key)) => (NetworkKind::Main, key),
                Some((0xef, key)) => (NetworkKind::Test, key),
                _ => return Err("expected a WIF, hex, xprv, xpub, tprv or tpub key"),
            };
            match key {
                key if key.len() == 32 => Err(UNCOMPRESSED),
                [key @ .., flag] if ct::reveal(flag.ct_eq(&1)) => (SecretKey::from_slice(key)
                    .map(|key| Self::Secret(key, network)))
                .map_err(|_| "the private key has the wrong length or is out of range"),
                _ => Err("the WIF key is malformed"),
            }
        };
        base58::decode(text, parse_wif)
            .ok_or("the key has a wrong character, length or checksum")?
    }

    /// Parses a key that must suit `network`, giving its public key and any secret.
    fn parse_on<'a>(
        outline: &Outline,
        text: &'a str,
        network: NetworkKind,
    ) -> Result<(PublicKey, Option<SecretKey>), Flaw<'a>> {
        let (public, secret, found) = match Self::parse(outline, text)? {
            Self::Secret(key, network) => (key.public_key(), Some(key), Some(network)),
            Self::Public(key, network) => (key, None, network),
        };
        if found.is_some_and(|found| found != network) {
            return Err(Kind::MixedNetworks.at(text, "this key and the scan key differ in network"));
        }
        Ok((public, secret))
    }
}

/// Parses what follows `musig(`.
fn parse_musig<'a>(
    outline: &Outline,
    text: &'a str,
    network: NetworkKind,
) -> Result<PublicKey, Flaw<'a>> {
    let end = &text[text.len()..];
    let (list, path) = text.rsplit_once(')').ok_or(Kind::Syntax.at(end, "expected `)`"))?;
    if !path.is_empty() && !path.starts_with('/') {
        return Err(Kind::Syntax.at(path, "only a path can follow musig()"));
    }
    let mut keys = Vec::new();
    for participant in list.split(',').map(str::trim_ascii) {
        keys.push(Key::parse_on(outline, participant, network)?.0);
        let key = outline.original(strip_origin(participant)?);
        if !path.is_empty() && Extended::of(key).is_none() {
            return Err(Kind::Key.at(participant, "musig() with a path needs extended keys"));
        }
    }
    let mut keys: Vec<_> = keys.iter().collect();
    sort_pubkeys(&mut keys);
    let cache = KeyAggCache::new(&keys).map_err(|_| Kind::Key.at(list, "the keys cancel out"))?;
    let root = Xpub::from_musig_key(network, cache.agg_pk_full());
    Ok(follow(root, path, Xpub::derive_child)?.public_key())
}

/// Checks and removes a leading `[fingerprint/path]`, and any spaces around the key.
fn strip_origin(text: &str) -> Result<&str, Flaw<'_>> {
    let text = text.trim_ascii();
    let Some(rest) = text.strip_prefix('[') else { return Ok(text) };
    let (origin, key) = rest.split_once(']').ok_or(Kind::Syntax.at(text, "`[` is not closed"))?;
    let (fingerprint, path) = split_path(origin);
    if hex::decode::<4>(fingerprint).is_err() {
        return Err(Kind::Path.at(fingerprint, "a key origin starts with 8 hex digits"));
    }
    follow((), path, |(), _| Ok(()))?;
    Ok(key)
}

/// Cuts `text` before its first slash.
fn split_path(text: &str) -> (&str, &str) {
    text.split_at(text.find('/').unwrap_or(text.len()))
}

/// Follows `path`, in which a slash precedes each step.
fn follow<K>(
    key: K,
    path: &str,
    derive: fn(&K, ChildNumber) -> Result<K, Bip32Error>,
) -> Result<K, Flaw<'_>> {
    path.split('/').skip(1).try_fold(key, |key, step| {
        if step.starts_with(['*', '<']) {
            return Err(Kind::Path.at(step, "sp() needs a single key, not a range of keys"));
        }
        let child = step.parse().and_then(|child| derive(&key, child));
        child.map_err(|error| Kind::Path.at(step, error.message()))
    })
}
