//! What we ask a node about its chain. Each attempt tries REST first, so a node may be restarted
//! with other settings.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Node;
use super::http::{Answer, Rest, parse, passing};
use crate::block::{Header, header_from_json};
use crate::retry::Attempt;
use crate::{Error, ErrorKind, Hash256, Result};

/// The most that `/rest/headers` gives.
const HEADERS_PER_REQUEST: usize = 2000;

#[derive(Deserialize)]
pub(super) struct ChainInfo {
    pub chain: String,
    pub blocks: u32,
    pub bestblockhash: Option<String>,
    #[serde(default)]
    pub headers: u32,
    #[serde(default)]
    pub initialblockdownload: bool,
    /// The lowest height with block data, on a pruned node.
    pub pruneheight: Option<u32>,
}

impl ChainInfo {
    /// A regtest node is in its initial download whenever nobody has mined for a day.
    pub fn is_syncing(&self) -> bool {
        self.initialblockdownload && (self.headers > self.blocks || self.chain != "regtest")
    }
}

/// A block with the outputs that it spends.
pub(super) enum Fetched {
    Rest { block: Vec<u8>, spent: Vec<u8> },
    Json(Box<RawValue>),
}

impl Node {
    pub(super) fn chain_info(&self) -> Result<ChainInfo> {
        self.client.retry(&self.cancel, || match self.client.rest("chaininfo", ".json")? {
            Rest::Found(body) => Ok(parse("/rest/chaininfo", &body)?),
            _ => Ok(decode("getblockchaininfo", self.client.rpc("getblockchaininfo", &[])?)?),
        })
    }

    /// The best chain's block at `height`.
    pub(super) fn block(&self, height: u32) -> Result<(Hash256, Fetched)> {
        self.client.retry(&self.cancel, || {
            let hash = self.hash(height)?;
            let file = format!("/{hash}.bin");
            let lacks = |why: &dyn std::fmt::Display| {
                let cause = format!("the node lacks block {height} or its undo data: {why}");
                Err(Error::incomplete(cause).into())
            };
            match self.client.rest("spenttxouts", &file)? {
                Rest::Found(spent) => match self.client.rest("block", &file)? {
                    Rest::Found(block) => return Ok((hash, Fetched::Rest { block, spent })),
                    Rest::Missing(why) => return lacks(&why),
                    Rest::NotOffered => {}
                },
                Rest::Missing(why) => return lacks(&why),
                Rest::NotOffered => {}
            }
            match self.client.rpc("getblock", &[json!(hash.to_string()), json!(3)])? {
                Ok(block) => Ok((hash, Fetched::Json(block))),
                Err(why) => lacks(&why),
            }
        })
    }

    pub(super) fn headers(&self, heights: RangeInclusive<u32>) -> Result<Vec<[u8; 80]>> {
        let mut headers = Vec::new();
        for first in heights.clone().step_by(HEADERS_PER_REQUEST) {
            let count = HEADERS_PER_REQUEST.min((heights.end() - first) as usize + 1);
            headers.extend(self.client.retry(&self.cancel, || self.header_run(first, count))?);
        }
        Ok(headers)
    }

    fn header_run(&self, first: u32, count: usize) -> Attempt<Vec<[u8; 80]>> {
        let hash = self.hash(first)?;
        let headers = match self.client.rest("headers", &format!("/{hash}.bin?count={count}"))? {
            Rest::Found(body) => body.as_chunks().0.to_vec(),
            _ => {
                let heights: Vec<Value> = (first..).take(count).map(Value::from).collect();
                let hashes = self.client.rpc_batch("getblockhash", heights.chunks(1))?;
                let hashes = hashes.into_iter().map(|hash| decode("getblockhash", hash));
                let hashes: Vec<Value> = hashes.collect::<Result<_>>()?;
                let headers =
                    self.client.rpc_batch("getblockheader", hashes.chunks(1))?.into_iter();
                let serialize = |header| header_from_json(result("getblockheader", header)?.get());
                headers.map(serialize).collect::<Result<_>>()?
            }
        };
        if headers.len() != count || Header::parse(&headers[0]).hash != hash {
            return Err(passing(format!("the headers from height {first} do not fit the chain")));
        }
        Ok(headers)
    }

    fn hash(&self, height: u32) -> Attempt<Hash256> {
        let gone = || Error::incomplete(format!("the node no longer has a block at {height}"));
        match self.client.rest("blockhashbyheight", &format!("/{height}.bin"))? {
            Rest::Found(body) => match body.try_into() {
                Ok(wire) => Ok(Hash256::from_wire(wire)),
                Err(_) => Err(Error::malformed("/rest/blockhashbyheight gave no hash").into()),
            },
            Rest::Missing(_) => Err(gone().into()),
            Rest::NotOffered => {
                const OUT_OF_RANGE: i64 = -8;
                match self.client.rpc("getblockhash", &[json!(height)])? {
                    Err(error) if error.code == OUT_OF_RANGE => Err(gone().into()),
                    answer => Ok(decode::<String>("getblockhash", answer)?.parse()?),
                }
            }
        }
    }
}

fn result(method: &str, answer: Answer) -> Result<Box<RawValue>> {
    answer.map_err(|error| Error::caused_by(ErrorKind::Incomplete, error).about(method))
}

fn decode<T: DeserializeOwned>(method: &str, answer: Answer) -> Result<T> {
    parse(method, result(method, answer)?.get().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_without_headers_ahead_is_still_syncing_except_on_regtest() {
        let is_syncing = |chain: &str, headers, initialblockdownload| {
            let chain = chain.into();
            let bestblockhash = None;
            let pruneheight = None;
            ChainInfo {
                chain,
                blocks: 5,
                bestblockhash,
                headers,
                initialblockdownload,
                pruneheight,
            }
            .is_syncing()
        };
        assert!(is_syncing("signet", 5, true) && is_syncing("regtest", 6, true));
        assert!(!is_syncing("regtest", 5, true) && !is_syncing("signet", 6, false));
    }
}
