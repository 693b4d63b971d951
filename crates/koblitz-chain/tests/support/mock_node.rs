//! The replayed node, with a tip that can be lowered and a mempool.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use koblitz_chain::{Node, NodeOptions};
use serde_json::{Value, json};

use crate::replay::{Replay, Reply, Rest, Stage, regtest};

type Change = fn(&mut State);

#[derive(Default)]
pub struct State {
    pub tip: u32,
    pub is_on_stale_branch: bool,
    /// Makes it a node in its initial download, with headers up to here.
    pub headers: Option<u32>,
    pub is_down: bool,
    /// Transactions in the form of `getblock <hash> 3`.
    pub mempool: Vec<Value>,
    /// Keeps `getmempoolinfo` the same, so that a poll sees no change.
    pub hides_changes: bool,
    /// An RPC method, or a part of a REST path, that it answers with an error.
    pub refuses: Option<&'static str>,
    /// A change that it makes once, at the first request that has this text.
    pub trigger: Option<(&'static str, Change)>,
}

pub struct MockNode {
    pub replay: Replay,
    state: Arc<Mutex<State>>,
}

pub fn hash_at(height: u32, is_on_stale_branch: bool) -> String {
    static CHAIN: LazyLock<String> =
        LazyLock::new(|| std::fs::read_to_string(regtest("chain.csv")).unwrap());
    let branch = if is_on_stale_branch && height > 108 { "stale" } else { "main" };
    let mut blocks = CHAIN.lines().map(|line| line.split(',').collect::<Vec<_>>());
    blocks.find(|block| block[0] == height.to_string() && block[2] == branch).unwrap()[1].into()
}

impl MockNode {
    pub fn start(tip: u32) -> Self {
        let replay = Replay::start(Stage::AfterReorg, Rest::Full);
        let state = Arc::new(Mutex::new(State { tip, ..State::default() }));
        let shared = state.clone();
        replay.hook(move |request, reply, settings| {
            let mut state = shared.lock().unwrap();
            let is_due = |(text, _): &mut (&str, _)| {
                request.contains(*text) || settings.call.to_string().contains(*text)
            };
            if let Some((_, change)) = state.trigger.take_if(is_due) {
                change(&mut state);
                settings.stage = state.stage();
            }
            let answer = match request {
                _ if state.is_down => return Reply::HangUp,
                _ if matches!(reply, Reply::Http(401, _)) => None,
                "/rest/chaininfo.json" => {
                    settings.stage = state.stage();
                    Some(state.chain_info())
                }
                _ if request.starts_with("/rest/")
                    && state.refuses.is_some_and(|part| request.contains(part)) =>
                {
                    return Reply::text(400, "refused");
                }
                _ if request.starts_with("/rest/") => state.answer_rest(request),
                _ => match &settings.call {
                    Value::Array(calls) => calls.iter().map(|call| state.answer(call)).collect(),
                    call => state.answer(call),
                },
            };
            answer.map_or(reply, |answer| Reply::text(200, &answer.to_string()))
        });
        Self { replay, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn client(&self) -> Node {
        Node::new(&self.replay.url(), NodeOptions::new().password("user", "password")).unwrap()
    }

    /// The main branch's block at `height`, as `getblock <hash> 3` gives it.
    pub fn block(&self, height: u32) -> Value {
        let params = [json!(hash_at(height, false)), json!(3)];
        self.client().call("getblock", &params).unwrap().unwrap()
    }

    /// The main branch's transactions at `height`, but for the coinbase.
    pub fn transactions(&self, height: u32) -> Vec<Value> {
        self.block(height)["tx"].as_array().unwrap()[1..].into()
    }
}

impl State {
    fn stage(&self) -> Stage {
        if self.is_on_stale_branch { Stage::BeforeReorg } else { Stage::AfterReorg }
    }

    fn chain_info(&self) -> Value {
        json!({
            "chain": "regtest",
            "blocks": self.tip,
            "bestblockhash": hash_at(self.tip, self.is_on_stale_branch),
            "headers": self.headers.unwrap_or(self.tip),
            "initialblockdownload": self.headers.is_some(),
        })
    }

    /// The REST forms of `getrawtransaction` and `gettxout`.
    fn answer_rest(&self, path: &str) -> Option<Value> {
        let call = |method: &str, params: Value| {
            self.answer(&json!({"method": method, "params": params}))?.get("result").cloned()
        };
        match path.strip_prefix("/rest/")?.strip_suffix(".json")?.split_once('/')? {
            ("tx", txid) => call("getrawtransaction", json!([txid, true])),
            ("getutxos", outpoint) => {
                let (txid, vout) = outpoint.split_once('-')?;
                let found = call("gettxout", json!([txid, vout.parse::<u32>().ok()?]));
                Some(json!({"utxos": Vec::from_iter(found.filter(|found| !found.is_null()))}))
            }
            _ => None,
        }
    }

    /// `None` leaves the call to the recording.
    fn answer(&self, call: &Value) -> Option<Value> {
        let params = &call["params"];
        let unconfirmed = self.mempool.iter().find(|tx| tx["txid"] == params[0]);
        let mut inputs = self.mempool.iter().flat_map(|tx| tx["vin"].as_array().unwrap());
        let result = match (call["method"].as_str()?, unconfirmed) {
            (method, _) if self.refuses == Some(method) => {
                let error = json!({"code": -1, "message": "refused"});
                return Some(json!({"id": call["id"], "error": error}));
            }
            ("getbestblockhash", _) => json!(hash_at(self.tip, self.is_on_stale_branch)),
            ("getmempoolinfo", _) if self.hides_changes => json!({"size": 0}),
            ("getmempoolinfo", _) => {
                let bytes: u64 = self.mempool.iter().filter_map(|tx| tx["vsize"].as_u64()).sum();
                json!({"size": self.mempool.len(), "bytes": bytes})
            }
            ("getrawmempool", _) => self.mempool.iter().map(|tx| tx["txid"].clone()).collect(),
            ("getrawtransaction", Some(tx)) if params[1] == true => tx.clone(),
            ("getrawtransaction", Some(tx)) => tx["hex"].clone(),
            ("getrawtransaction", None) => {
                let error = json!({"code": -5, "message": "No such transaction"});
                return Some(json!({"id": call["id"], "error": error}));
            }
            ("gettxout", Some(_)) => Value::Null,
            // It knows only outputs that its mempool spends.
            ("gettxout", None) if params[2] == true => Value::Null,
            ("gettxout", None) => inputs
                .find(|input| input["txid"] == params[0] && input["vout"] == params[1])
                .map_or(Value::Null, |input| input["prevout"].clone()),
            _ => return None,
        };
        Some(json!({"id": call["id"], "result": result}))
    }
}
