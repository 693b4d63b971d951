//! The replayed node, with a tip that can be lowered and a mempool.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use koblitz_chain::{Node, NodeOptions};
use koblitz_server::Config;
use serde_json::{Value, json};

use super::{config_for, records};
use crate::replay::{Replay, Reply, Rest, Stage};

#[derive(Default)]
pub struct State {
    pub tip: u32,
    pub is_on_stale_branch: bool,
    /// Makes it a node in its initial download, with headers up to here.
    pub headers: Option<u32>,
    pub is_down: bool,
    /// Transactions in the form of `getblock <hash> 3`.
    pub mempool: Vec<Value>,
}

pub struct MockNode {
    pub replay: Replay,
    state: Arc<Mutex<State>>,
}

fn hash_at(height: u32, is_on_stale_branch: bool) -> String {
    let branch = if is_on_stale_branch && height > 108 { "stale" } else { "main" };
    let mut blocks = records("chain.csv").into_iter();
    blocks.find(|block| block[0] == height.to_string() && block[2] == branch).unwrap().remove(1)
}

impl MockNode {
    pub fn start(tip: u32) -> Self {
        let replay = Replay::start(Stage::AfterReorg, Rest::Full);
        let state = Arc::new(Mutex::new(State { tip, ..State::default() }));
        let shared = state.clone();
        replay.hook(move |request, reply, settings| {
            let state = shared.lock().unwrap();
            if request == "/rest/chaininfo.json" {
                settings.stage =
                    if state.is_on_stale_branch { Stage::BeforeReorg } else { Stage::AfterReorg };
            }
            match reply {
                _ if state.is_down => Reply::HangUp,
                Reply::Http(401, _) => reply,
                _ => state.answer(request).unwrap_or(reply),
            }
        });
        Self { replay, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Keeps the index and the cookie in `home`.
    pub fn config(&self, home: &Path) -> Config {
        std::fs::write(home.join("cookie"), "user:password").unwrap();
        let mut config = config_for(&home.join("index"));
        (config.node, config.cookie) = (Some(self.replay.url()), Some(home.join("cookie")));
        config
    }

    /// The main branch's transactions at `height`, but for the coinbase.
    pub fn transactions(&self, height: u32) -> Vec<Value> {
        let node = Node::new(&self.replay.url(), NodeOptions::new().password("user", "password"));
        let params = [json!(hash_at(height, false)), json!(3)];
        let block: Value = node.unwrap().call("getblock", &params).unwrap().unwrap();
        block["tx"].as_array().unwrap()[1..].into()
    }
}

impl State {
    fn answer(&self, request: &str) -> Option<Reply> {
        if request == "/rest/chaininfo.json" {
            let (headers, is_behind) = (self.headers.unwrap_or(self.tip), self.headers.is_some());
            let info = json!({
                "chain": "regtest", "blocks": self.tip, "headers": headers, "initialblockdownload": is_behind,
            });
            return Some(Reply::text(200, &info.to_string()));
        }
        let (method, params) = request.split_once(' ')?;
        let params: Value = serde_json::from_str(params).ok()?;
        let unconfirmed = self.mempool.iter().find(|tx| tx["txid"] == params[0]);
        let mut inputs = self.mempool.iter().flat_map(|tx| tx["vin"].as_array().unwrap());
        let result = match (method, unconfirmed) {
            ("getbestblockhash", _) => json!(hash_at(self.tip, self.is_on_stale_branch)),
            ("getrawmempool", _) => self.mempool.iter().map(|tx| tx["txid"].clone()).collect(),
            ("getrawtransaction", Some(tx)) => tx.clone(),
            ("getrawtransaction", None) => {
                let error =
                    json!({"id": 1, "error": {"code": -5, "message": "No such transaction"}});
                return Some(Reply::text(200, &error.to_string()));
            }
            ("gettxout", Some(_)) => Value::Null,
            ("gettxout", None) => inputs
                .find(|input| input["txid"] == params[0] && input["vout"] == params[1])
                .map_or(Value::Null, |input| input["prevout"].clone()),
            _ => return None,
        };
        Some(Reply::text(200, &json!({"id": 1, "result": result}).to_string()))
    }
}
