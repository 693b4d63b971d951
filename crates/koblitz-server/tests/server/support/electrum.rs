//! A stand-in for the upstream Electrum server, which refuses what lies above its tip.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::thread;

use koblitz_chain::{Chain, Follower, Job};
use serde_json::{Value, json};

use super::{HEADERS, MockNode, WATCH, wait_until};

/// The hex of a header of the bundled chain.
pub fn header(height: u32, is_on_stale_branch: bool) -> String {
    static CHAINS: LazyLock<[Arc<Chain>; 2]> = LazyLock::new(|| {
        [(114, false), (110, true)].map(|(tip, is_on_stale_branch)| {
            let node = MockNode::start(tip);
            node.state().is_on_stale_branch = is_on_stale_branch;
            let mut follower = Follower::of_node(node.client(), &Job::new()).with_changes(0, []);
            follower.poll(|_| Ok(())).unwrap();
            follower.view().chain.clone()
        })
    });
    const_hex::encode(CHAINS[usize::from(is_on_stale_branch)].header(height).unwrap())
}

/// A tip on the main branch.
pub fn tip(height: u32) -> Value {
    json!({"height": height, "hex": header(height, false)})
}

#[derive(Default)]
pub struct State {
    /// All the lines that it has been sent.
    pub heard: Vec<String>,
    /// Without any, it does not know `server.features`.
    pub features: Option<Value>,
    /// The status of every script hash that starts with "a". The others have none.
    pub status: String,
    pub is_down: bool,
    /// Keeps `server.version` waiting.
    pub is_busy: bool,
    /// Answers only for versions and headers, as electrs does while it starts.
    pub is_indexing: bool,
    /// The txids that it can give.
    pub transactions: Vec<Value>,
    /// Refuses a longer batch as a whole, as Fulcrum does.
    pub longest_batch: Option<usize>,
    height: u32,
    is_on_stale_branch: bool,
    streams: Vec<TcpStream>,
}

pub struct Electrum {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Electrum {
    /// At the bundled chain's tip.
    pub fn start() -> Self {
        Self::at(114)
    }

    pub fn at(height: u32) -> Self {
        header(0, false);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { height, ..State::default() }));
        let this = Self { url: format!("tcp://{}", listener.local_addr().unwrap()), state };
        let state = this.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                let state = state.clone();
                if !locked.is_down {
                    locked.streams.push(stream.try_clone().unwrap());
                    thread::spawn(move || serve(&stream, &state));
                }
            }
        });
        this
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn has_heard(&self, text: &str) -> bool {
        self.state().heard.iter().any(|line| line.contains(text))
    }

    pub fn go_down(&self) {
        let mut state = self.state();
        state.is_down = true;
        state.streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn move_to(&self, height: u32, is_on_stale_branch: bool) {
        let mut state = self.state();
        (state.height, state.is_on_stale_branch) = (height, is_on_stale_branch);
        state.notify(HEADERS, json!([state.tip()]));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.state().notify(method, params);
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) {
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        state.lock().unwrap().heard.push(line.clone());
        wait_until(|| !(line.contains("server.version") && state.lock().unwrap().is_busy));
        let state = state.lock().unwrap();
        let response = match serde_json::from_str(&line).unwrap() {
            Value::Array(batch) if state.longest_batch.is_some_and(|most| batch.len() > most) => {
                Some(json!({"id": null, "error": {"code": 4, "message": "Batch limit exceeded"}}))
            }
            Value::Array(batch) => batch.iter().rev().map(|one| state.answer(one, true)).collect(),
            request => state.answer(&request, false),
        };
        if let Some(response) = response {
            _ = stream.write_all(format!("{response}\n").as_bytes());
        }
    }
}

impl State {
    fn tip(&self) -> Value {
        json!({"height": self.height, "hex": header(self.height, self.is_on_stale_branch)})
    }

    fn notify(&self, method: &str, params: Value) {
        let line = format!("{}\n", json!({"method": method, "params": params}));
        self.streams.iter().for_each(|mut stream| _ = stream.write_all(line.as_bytes()));
    }

    fn answer(&self, request: &Value, is_in_batch: bool) -> Option<Value> {
        let first = &request["params"][0];
        let refusal = |code, message| {
            Some(json!({"id": request["id"], "error": {"code": code, "message": message}}))
        };
        let result = match request["method"].as_str().unwrap() {
            "server.version" => json!(["mock", "1.4.1"]),
            HEADERS => self.tip(),
            _ if self.is_indexing => return refusal(-32603, "unavailable index"),
            "server.ping" => Value::Null,
            "blockchain.transaction.get" if self.transactions.contains(first) => json!("00"),
            "blockchain.transaction.broadcast" if first == "00" => json!("accepted"),
            "server.features" if self.features.is_some() => json!(self.features),
            WATCH if request["params"].to_string().contains("\"aa") => json!(self.status),
            WATCH => Value::Null,
            "blockchain.scripthash.unsubscribe" => json!(true),
            "blockchain.block.header" => match first.as_u64().unwrap() as u32 {
                height if height > self.height => return refusal(1, "height out of range"),
                height => json!(header(height, self.is_on_stale_branch)),
            },
            "mock.echo" => request["params"].clone(),
            "mock.long" => json!("x".repeat(first.as_u64().unwrap() as usize)),
            // As ElectrumX says when a batch's answers exceed a megabyte.
            "mock.bulky" if is_in_batch => return refusal(-32600, "response too large"),
            "mock.bulky" => json!("bulk"),
            "mock.ignore" if self.status.is_empty() => return None,
            "mock.ignore" => json!("at last"),
            _ => return refusal(-32601, "mock refusal"),
        };
        Some(json!({"id": request["id"], "result": result, "error": null}))
    }
}
