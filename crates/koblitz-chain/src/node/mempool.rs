//! What we ask a node about its mempool. Transactions and outputs come many to a request.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Node;
use super::http::{Answer, parse};
use crate::block::Loose;
use crate::{Error, ErrorKind, Hash256, OutPoint, Result};

/// The replies to this many of the largest standard transactions stay within the limit on size.
pub(crate) const TRANSACTIONS_PER_REQUEST: usize = 250;
const OUTPUTS_PER_REQUEST: usize = 2000;
/// Bitcoin Core's code for a transaction that it does not have.
const NOT_FOUND: i64 = -5;

/// Totals that change whenever the mempool does. Even a replacement of equal size pays more.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct MempoolTotals {
    size: u64,
    bytes: Option<u64>,
    usage: Option<u64>,
    total_fee: Option<f64>,
}

#[derive(Deserialize)]
pub(super) struct Unspent {
    #[serde(rename = "scriptPubKey")]
    script: Script,
}

impl Unspent {
    pub fn script(self) -> Result<Vec<u8>> {
        unhex(self.script.hex)
    }
}

#[derive(Deserialize)]
struct Script {
    hex: String,
}

impl Node {
    pub(crate) fn best_block(&self) -> Result<Hash256> {
        self.ask::<String>("getbestblockhash")?.parse()
    }

    pub(crate) fn mempool_totals(&self) -> Result<MempoolTotals> {
        self.ask("getmempoolinfo")
    }

    /// Parents come before their children.
    pub(crate) fn mempool_txids(&self) -> Result<Vec<Hash256>> {
        self.ask::<Vec<String>>("getrawmempool")?.iter().map(|txid| txid.parse()).collect()
    }

    /// Each transaction's bytes, or `None` if the node no longer has it.
    pub(crate) fn raw_transactions(&self, txids: &[Hash256]) -> Result<Vec<Option<Vec<u8>>>> {
        let calls: Vec<_> = txids.iter().map(|txid| vec![json!(txid.to_string())]).collect();
        let found = self.ask_each("getrawtransaction", &calls, TRANSACTIONS_PER_REQUEST)?;
        found.into_iter().map(|hex: Option<String>| hex.map(unhex).transpose()).collect()
    }

    /// Each output's script, or `None` unless it is confirmed and no block has spent it.
    pub(crate) fn confirmed_scripts(&self, outputs: &[OutPoint]) -> Result<Vec<Option<Vec<u8>>>> {
        let call = |at: &OutPoint| vec![json!(at.txid.to_string()), json!(at.vout), json!(false)];
        let calls: Vec<_> = outputs.iter().map(call).collect();
        let found = self.ask_each::<Unspent>("gettxout", &calls, OUTPUTS_PER_REQUEST)?;
        found.into_iter().map(|output| output.map(Unspent::script).transpose()).collect()
    }

    /// For each output, whether it exists and neither a block nor the mempool spends it.
    #[doc(hidden)]
    pub fn are_unspent(&self, outputs: &[OutPoint]) -> Result<Vec<bool>> {
        let call = |at: &OutPoint| vec![json!(at.txid.to_string()), json!(at.vout), json!(true)];
        let calls: Vec<_> = outputs.iter().map(call).collect();
        let found = self.ask_each::<Unspent>("gettxout", &calls, OUTPUTS_PER_REQUEST)?;
        Ok(found.iter().map(Option::is_some).collect())
    }

    /// What each unconfirmed transaction spends: nothing, if the node no longer has it.
    #[doc(hidden)]
    pub fn inputs_of(&self, txids: &[Hash256]) -> Result<Vec<Vec<OutPoint>>> {
        let inputs = |bytes: Vec<u8>| Ok(Loose::parse(&bytes)?.outpoints().collect());
        self.raw_transactions(txids)?
            .into_iter()
            .map(|raw| raw.map_or(Ok(vec![]), inputs))
            .collect()
    }

    fn ask<T: DeserializeOwned>(&self, method: &str) -> Result<T> {
        let answer = self.client.retry(&self.cancel, || self.client.rpc(method, &[]))?;
        found(method, answer)?.ok_or_else(|| Error::malformed(format!("{method} gave nothing")))
    }

    pub(super) fn ask_each<T: DeserializeOwned>(
        &self,
        method: &str,
        calls: &[Vec<Value>],
        per_request: usize,
    ) -> Result<Vec<Option<T>>> {
        let mut results = Vec::with_capacity(calls.len());
        for calls in calls.chunks(per_request) {
            let request = || self.client.rpc_batch(method, calls.iter().map(Vec::as_slice));
            for answer in self.client.retry(&self.cancel, request)? {
                results.push(found(method, answer)?);
            }
        }
        Ok(results)
    }
}

fn found<T: DeserializeOwned>(method: &str, answer: Answer) -> Result<Option<T>> {
    match answer {
        Ok(result) => parse(method, result.get().as_bytes()),
        Err(refusal) if refusal.code == NOT_FOUND => Ok(None),
        Err(refusal) => Err(Error::caused_by(ErrorKind::Mismatch, refusal).about(method)),
    }
}

pub(super) fn unhex(hex: String) -> Result<Vec<u8>> {
    const_hex::decode(hex).map_err(|_| Error::malformed("the node sent bad hex"))
}
