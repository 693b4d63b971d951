//! Answers for what a wallet fetches after an announcement, where the upstream server may lack it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use koblitz_chain::Hash256;
use serde_json::{Value, json};

use super::agreement::Agreement;
use super::params::unquoted;
use super::upstream::{Budget, Charged};
use super::wire::message::Params;
use crate::lock::lock;
use crate::state::State;

/// How much of its announced transactions a connection keeps, in case they leave the mempool.
const KEPT_BYTES: usize = 1 << 20;

/// The unconfirmed transactions that were last announced on a connection. Clones share them.
#[derive(Clone, Default)]
pub struct Recent(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    transactions: VecDeque<(Hash256, Arc<[u8]>)>,
    bytes: usize,
}

impl Recent {
    pub fn keep(&self, txid: Hash256, transaction: Arc<[u8]>) {
        let mut kept = lock(&self.0);
        while kept.bytes > KEPT_BYTES
            && let Some((_, oldest)) = kept.transactions.pop_front()
        {
            kept.bytes -= oldest.len();
        }
        kept.bytes += transaction.len();
        kept.transactions.push_back((txid, transaction));
    }

    fn get(&self, txid: Hash256) -> Option<Arc<[u8]>> {
        let kept = lock(&self.0);
        kept.transactions.iter().rfind(|(id, _)| *id == txid).map(|(_, bytes)| bytes.clone())
    }
}

/// The header that `blockchain.block.header` asks for, if both chains have it and no proof is wanted.
pub fn header(params: Params, agreement: &Agreement) -> Option<Value> {
    let [Some(height), None | Some("0")] = params.get(["height", "cp_height"]).ok()? else {
        return None;
    };
    let height = height.parse().ok().filter(|&height: &u32| u64::from(height) < agreement.end)?;
    Some(const_hex::encode(agreement.chain.header(height)?).into())
}

/// The transaction that `blockchain.transaction.get` asks for.
pub fn txid(params: Params) -> Option<Hash256> {
    let [txid, _] = params.get(["tx_hash", "verbose"]).ok()?;
    unquoted(txid?)?.parse().ok()
}

/// A request for a transaction that we have from our node's mempool.
pub struct Unconfirmed {
    txid: Hash256,
    bytes: Arc<[u8]>,
    /// Only a node can make the verbose answer.
    pub is_verbose: bool,
}

impl Unconfirmed {
    /// From the parameters of `blockchain.transaction.get`.
    pub fn requested(params: Params, recent: &Recent, state: &State) -> Option<Self> {
        let txid = txid(params)?;
        let [_, verbose] = params.get(["tx_hash", "verbose"]).ok()?;
        let is_verbose = verbose.unwrap_or("false").parse().ok()?;
        let bytes = state.followed.view().mempool.transaction(txid).or_else(|| recent.get(txid))?;
        Some(Self { txid, bytes, is_verbose })
    }

    /// Our answer, unless the upstream server has been asked and knows it, which spares our node.
    pub async fn answer(
        self,
        theirs: Option<impl Future<Output = Charged>>,
        state: Arc<State>,
        budget: Budget,
    ) -> Charged {
        let Some(theirs) = theirs else {
            return budget.charge_answer(Value::from(const_hex::encode(self.bytes)).into());
        };
        let theirs = theirs.await;
        let node = state.followed.node.clone().filter(|_| theirs.0.0.is_err());
        let Some(node) = node else { return theirs };
        let params = [json!(self.txid.to_string()), json!(true)];
        let ask = move || node.call::<Value>("getrawtransaction", &params);
        match tokio::task::spawn_blocking(ask).await {
            Ok(Ok(Ok(ours))) => budget.charge_answer(ours.into()),
            _ => theirs,
        }
    }
}
