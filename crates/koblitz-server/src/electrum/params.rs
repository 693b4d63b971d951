//! The parameters of the methods that are answered here.

use std::str::FromStr;

use koblitz::silent_payments::Wallet;
use koblitz::{PublicKey, SecretKey};
use koblitz_chain::{Chain, View};
use serde_json::Value;

use super::protocol::Version;
use super::wire::message::{INVALID_PARAMS, Params, RpcError, UNSUPPORTED_VERSION};

/// A larger `start` is a time, as with a transaction's lock time.
const LAST_HEIGHT: u64 = 500_000_000;

/// The lowest and the highest version that the client and this server both speak.
pub fn versions(params: Params) -> Result<(Version, Version), RpcError> {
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
        RpcError::params(r#"protocol_version must be like "1.4" or ["1.4", "1.4.2"]"#)
    })?;
    let common = (low.max(Version::MIN), high.min(Version::MAX));
    (common.0 <= common.1).then_some(common).ok_or_else(|| unsupported(Version::MAX))
}

pub fn unsupported(max: Version) -> RpcError {
    let cause = format!("this server speaks protocol versions {} to {max}", Version::MIN);
    RpcError::new(UNSUPPORTED_VERSION, cause)
}

/// A string's content, without the copy that unescaping would make.
pub fn unquoted(json: &str) -> Option<&str> {
    json.strip_prefix('"')?.strip_suffix('"')
}

fn hex<T: FromStr>(json: Option<&str>, digits: usize) -> Option<T> {
    json.and_then(unquoted).filter(|text| text.len() == digits)?.parse().ok()
}

fn keys(scan: Option<&str>, spend: Option<&str>) -> Result<(SecretKey, PublicKey), RpcError> {
    let bad_scan = || RpcError::params("scan_private_key must be a valid key in 64 hex digits");
    let bad_spend = || RpcError::params("spend_public_key must be a valid key in 66 hex digits");
    Ok((hex(scan, 64).ok_or_else(bad_scan)?, hex(spend, 66).ok_or_else(bad_spend)?))
}

pub fn unsubscribe(params: Params) -> Result<(SecretKey, PublicKey), RpcError> {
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

impl Heights {
    /// Fails with the index's first height if a scan would miss a block that could hold a payment.
    pub fn check(self, chain: &Chain) -> Result<(), u32> {
        let first_payable = chain.network().map_or(0, |network| network.first_height());
        match chain.heights().map(|held| *held.start()) {
            Some(first) if first > self.start.max(first_payable) => Err(first),
            _ => Ok(()),
        }
    }

    /// One more than the last height that is wanted and known to exist.
    pub fn end(self, view: &View) -> u64 {
        self.last.map_or(known_end(view), |last| u64::from(last) + 1)
    }
}

/// One more than the highest height that is known to exist.
fn known_end(view: &View) -> u64 {
    view.chain.end().max(view.target.map_or(0, |tip| u64::from(tip) + 1))
}

pub fn subscribe(params: Params, view: &View, limit: usize) -> Result<(Wallet, Heights), RpcError> {
    let names = ["scan_private_key", "spend_public_key", "start", "labels"];
    let [scan, spend, start, labelled] = params.get(names)?;
    let ((scan, spend), heights) = (keys(scan, spend)?, heights(start.unwrap_or("0"), view)?);
    let labels = labels(labelled.unwrap_or("[]"), limit)?;
    Ok((Wallet::new(scan, spend, labels).map_err(RpcError::params)?, heights))
}

fn heights(json: &str, view: &View) -> Result<Heights, RpcError> {
    let range = unquoted(json).and_then(|text| text.split_once('-'));
    let range = range.and_then(|(from, to)| from.parse().ok().zip(to.parse::<u32>().ok()));
    let heights = match (json.parse::<u64>(), range) {
        (Ok(height @ ..=LAST_HEIGHT), _) => Heights { start: height as u32, last: None },
        (Ok(time), _) => {
            let start = view.chain.height_at(time.try_into().unwrap_or(u32::MAX));
            Heights { start: start.unwrap_or(0), last: None }
        }
        (_, Some((start, last))) if start <= last && u64::from(last) < known_end(view) => {
            Heights { start, last: Some(last) }
        }
        (_, Some(_)) => {
            let tip = known_end(view).saturating_sub(1);
            return Err(RpcError::params(format!("start must have FROM <= TO <= {tip}, the tip")));
        }
        _ => return Err(RpcError::params(r#"start must be a height, a Unix time or "FROM-TO""#)),
    };
    heights.check(&view.chain).map(|()| heights).map_err(|first| {
        RpcError::params(format!(
            "this server's index starts at height {first}, which is after start"
        ))
    })
}

fn labels(json: &str, limit: usize) -> Result<Vec<u32>, RpcError> {
    let invalid = || RpcError::params("labels must be a list of integers from 1 to 2147483647");
    let labels: Vec<Option<u32>> = serde_json::from_str(json).map_err(|_| invalid())?;
    let mut labels: Vec<u32> = labels.into_iter().flatten().collect();
    labels.sort_unstable();
    labels.dedup();
    if labels.iter().any(|label| !(1..1 << 31).contains(label)) {
        Err(invalid())
    } else if labels.len() > limit {
        Err(RpcError::limit(INVALID_PARAMS, limit, "labels"))
    } else {
        Ok(labels)
    }
}
