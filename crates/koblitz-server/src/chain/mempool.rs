//! Reads a node's mempool into tweak rows.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use koblitz::silent_payments::{Input, taproot_key, tweak};
use koblitz_chain::{Error, ErrorKind, Hash256, Node, Output, Result};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::pool::{Pool, PoolRow};

/// How long one round fetches transactions, so that a full mempool never holds up a block.
const ROUND: Duration = Duration::from_secs(2);
/// Bitcoin Core's code for a transaction that it does not have.
const NOT_FOUND: i64 = -5;

#[derive(Default)]
struct Hex(Vec<u8>);

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(text: D) -> Result<Self, D::Error> {
        const_hex::decode(String::deserialize(text)?).map(Self).map_err(D::Error::custom)
    }
}

#[derive(Default, Deserialize)]
struct Script {
    hex: Hex,
}

/// The defaults let a coinbase parse, which a node with `-txindex` may give as a parent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TxIn {
    txid: String,
    vout: u32,
    #[serde(rename = "scriptSig")]
    script_sig: Script,
    txinwitness: Vec<Hex>,
}

#[derive(Deserialize)]
struct TxOut {
    #[serde(rename = "scriptPubKey")]
    script: Script,
}

#[derive(Deserialize)]
struct Transaction {
    vin: Vec<TxIn>,
    vout: Vec<TxOut>,
}

/// The mempool transactions that have been looked at.
#[derive(Default)]
pub struct Mempool {
    seen: HashSet<Hash256>,
    rows: Vec<Arc<PoolRow>>,
    next_number: u64,
    has_changed: bool,
}

impl Mempool {
    /// Drops what has left the node's mempool, and adds what has come. False if there is more.
    pub fn refresh(&mut self, node: &Node) -> Result<bool> {
        let listed: Vec<String> = ask(node, "getrawmempool", &[])?.unwrap_or_default();
        let listed: Vec<Hash256> = listed.iter().map(|id| id.parse()).collect::<Result<_>>()?;
        let (present, before): (HashSet<_>, _) = (listed.iter().collect(), self.rows.len());
        self.seen.retain(|txid| present.contains(txid));
        self.rows.retain(|row| present.contains(&row.txid));
        self.has_changed |= self.rows.len() != before;

        let (start, mut parents) = (Instant::now(), HashMap::new());
        for &txid in &listed {
            if !self.seen.contains(&txid) {
                if start.elapsed() > ROUND {
                    return Ok(false);
                }
                self.add(node, txid, &mut parents)?;
            }
        }
        Ok(true)
    }

    /// The rows, if they have changed since the last call.
    pub fn take_news(&mut self) -> Option<Pool> {
        std::mem::take(&mut self.has_changed).then(|| Pool::new(self.rows.clone()))
    }

    /// A transaction that vanishes meanwhile, or whose parent does, is left for the next round.
    fn add(&mut self, node: &Node, txid: Hash256, parents: &mut Parents) -> Result<()> {
        let Some(tx) = transaction(node, &txid.to_string())? else { return Ok(()) };
        let keys = tx.vout.iter().filter_map(|output| taproot_key(&output.script.hex.0));
        let outputs: Vec<_> = keys.map(|&key| Output::new(key, None, None)).collect();
        if !outputs.is_empty() {
            let mut spent = vec![];
            for input in &tx.vin {
                let Some(script) = spent_script(node, input, parents)? else { return Ok(()) };
                let mut outpoint = [0; 36];
                outpoint[..32].copy_from_slice(&input.txid.parse::<Hash256>()?.to_wire());
                outpoint[32..].copy_from_slice(&input.vout.to_le_bytes());
                let witness: Vec<_> = input.txinwitness.iter().map(|item| &item.0[..]).collect();
                spent.push((outpoint, script, &input.script_sig.hex.0, witness));
            }
            let inputs = spent.iter().map(|(outpoint, script, script_sig, witness)| {
                Input::new(*outpoint, script, script_sig, witness)
            });
            if let Ok(tweak) = tweak(&inputs.collect::<Vec<_>>()) {
                let (number, tweak) = (self.next_number, tweak.serialize());
                self.rows.push(Arc::new(PoolRow { number, txid, tweak, outputs }));
                (self.next_number, self.has_changed) = (number + 1, true);
            }
        }
        self.seen.insert(txid);
        Ok(())
    }
}

/// The outputs of unconfirmed parents, each fetched once a round.
type Parents = HashMap<String, Vec<TxOut>>;

fn spent_script(node: &Node, input: &TxIn, parents: &mut Parents) -> Result<Option<Vec<u8>>> {
    let outputs = match parents.entry(input.txid.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(unknown) => {
            let outpoint = [json!(input.txid), json!(input.vout), json!(false)];
            if let Some(Some::<TxOut>(confirmed)) = ask(node, "gettxout", &outpoint)? {
                return Ok(Some(confirmed.script.hex.0));
            }
            let Some(parent) = transaction(node, &input.txid)? else { return Ok(None) };
            unknown.insert(parent.vout)
        }
    };
    Ok(outputs.get(input.vout as usize).map(|output| output.script.hex.0.clone()))
}

fn transaction(node: &Node, txid: &str) -> Result<Option<Transaction>> {
    ask(node, "getrawtransaction", &[json!(txid), json!(1)])
}

/// `None` if the node does not have the thing.
pub fn ask<T: DeserializeOwned>(node: &Node, method: &str, params: &[Value]) -> Result<Option<T>> {
    match node.call(method, params)? {
        Ok(result) => Ok(Some(result)),
        Err(refusal) if refusal.code == NOT_FOUND => Ok(None),
        Err(refusal) => Err(Error::new(ErrorKind::Mismatch, format!("{method}: {refusal}"))),
    }
}
