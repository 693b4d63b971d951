//! The parameters of the methods that are answered here.

use std::fmt;
use std::str::FromStr;

use koblitz::silent_payments::Wallet;
use koblitz::{PublicKey, SecretKey};
use serde_json::Value;

use crate::chain::View;
use crate::wire::message::{Fault, INVALID_PARAMS, Params, UNSUPPORTED_VERSION};

/// A larger `start` is a time, as with a transaction's lock time.
const LAST_HEIGHT: u64 = 500_000_000;

/// A version of the Electrum protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub [u16; 3]);

impl Version {
    pub const MIN: Self = Self([1, 4, 0]);
    /// What any upstream server is taken to speak, until it has said.
    pub const COMMON: Self = Self([1, 4, 2]);
    pub const MAX: Self = Self([1, 6, 0]);

    pub fn parse(json: &Value) -> Option<Self> {
        let (mut version, mut numbers) = ([0; 3], json.as_str()?.split('.'));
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

/// The lowest and the highest version that the client and this server both speak.
pub fn versions(params: Params) -> Result<(Version, Version), Fault> {
    // The protocol lets later versions add parameters.
    let params: Value = serde_json::from_str(params.0).unwrap_or_default();
    let (low, high) = match params.get(1).or_else(|| params.get("protocol_version")) {
        None | Some(Value::Null) => (Some(Version::MIN), Some(Version::MIN)),
        Some(Value::Array(pair)) if pair.len() == 2 => {
            (Version::parse(&pair[0]), Version::parse(&pair[1]))
        }
        Some(one) => (Version::parse(one), Version::parse(one)),
    };
    let (low, high) = low.zip(high).ok_or_else(|| {
        Fault::params(r#"protocol_version must be like "1.4" or ["1.4", "1.4.2"]"#)
    })?;
    let common = (low.max(Version::MIN), high.min(Version::MAX));
    (common.0 <= common.1).then_some(common).ok_or_else(|| unsupported(Version::MAX))
}

pub fn unsupported(max: Version) -> Fault {
    let cause = format!("this server speaks protocol versions {} to {max}", Version::MIN);
    Fault::new(UNSUPPORTED_VERSION, cause)
}

/// A string's content, without the copy that unescaping would make.
fn unquoted(json: &str) -> Option<&str> {
    json.strip_prefix('"')?.strip_suffix('"')
}

fn hex<T: FromStr>(json: Option<&str>, digits: usize) -> Option<T> {
    json.and_then(unquoted).filter(|text| text.len() == digits)?.parse().ok()
}

fn keys(scan: Option<&str>, spend: Option<&str>) -> Result<(SecretKey, PublicKey), Fault> {
    let bad_scan = || Fault::params("scan_private_key must be a valid key in 64 hex digits");
    let bad_spend = || Fault::params("spend_public_key must be a valid key in 66 hex digits");
    Ok((hex(scan, 64).ok_or_else(bad_scan)?, hex(spend, 66).ok_or_else(bad_spend)?))
}

pub fn unsubscribe(params: Params) -> Result<(SecretKey, PublicKey), Fault> {
    let [scan, spend] = params.get(["scan_private_key", "spend_public_key"])?;
    keys(scan, spend)
}

/// The heights to scan.
#[derive(Clone, Copy)]
pub struct Heights {
    pub start: u32,
    /// `None` goes on with each new block and the mempool.
    pub last: Option<u32>,
}

pub fn subscribe(params: Params, view: &View, limit: usize) -> Result<(Wallet, Heights), Fault> {
    let names = ["scan_private_key", "spend_public_key", "start", "labels"];
    let [scan, spend, start, labelled] = params.get(names)?;
    let ((scan, spend), heights) = (keys(scan, spend)?, heights(start.unwrap_or("0"), view)?);
    let labels = labels(labelled.unwrap_or("[]"), limit)?;
    Ok((Wallet::new(scan, spend, labels).map_err(Fault::params)?, heights))
}

fn heights(json: &str, view: &View) -> Result<Heights, Fault> {
    let range = unquoted(json).and_then(|text| text.split_once('-'));
    let range = range.and_then(|(from, to)| from.parse().ok().zip(to.parse::<u32>().ok()));
    let heights = match (json.parse::<u64>(), range) {
        (Ok(height @ ..=LAST_HEIGHT), _) => Heights { start: height as u32, last: None },
        (Ok(time), _) => {
            Heights { start: view.chain.height_at(time.try_into().unwrap_or(u32::MAX)), last: None }
        }
        (_, Some((start, last))) if start <= last && u64::from(last) < view.known_end() => {
            Heights { start, last: Some(last) }
        }
        (_, Some(_)) => {
            let tip = view.known_end().saturating_sub(1);
            return Err(Fault::params(format!("start must have FROM <= TO <= {tip}, the tip")));
        }
        _ => return Err(Fault::params(r#"start must be a height, a Unix time or "FROM-TO""#)),
    };
    view.chain.covers(heights.start).then_some(heights).ok_or_else(|| {
        let first = view.chain.first();
        Fault::params(format!("this server's index starts at height {first}, which is after start"))
    })
}

fn labels(json: &str, limit: usize) -> Result<Vec<u32>, Fault> {
    let invalid = || Fault::params("labels must be a list of integers from 1 to 2147483647");
    let labels: Vec<Option<u32>> = serde_json::from_str(json).map_err(|_| invalid())?;
    let mut labels: Vec<u32> = labels.into_iter().flatten().collect();
    labels.sort_unstable();
    labels.dedup();
    if labels.iter().any(|label| !(1..1 << 31).contains(label)) {
        Err(invalid())
    } else if labels.len() > limit {
        Err(Fault::limit(INVALID_PARAMS, limit, "labels"))
    } else {
        Ok(labels)
    }
}
