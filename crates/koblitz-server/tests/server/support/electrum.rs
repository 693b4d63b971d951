//! A stand-in for the upstream Electrum server.

use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

#[derive(Default)]
pub struct State {
    /// All that it has been sent.
    pub heard: String,
    /// Without any, it does not know `server.features`.
    pub features: Option<Value>,
    /// The status of every script hash, and the tip's header.
    pub status: String,
    pub is_down: bool,
    streams: Vec<TcpStream>,
}

pub struct Electrum {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Electrum {
    pub fn start() -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let this = Self { url: format!("tcp://{}", listener.local_addr().unwrap()), state };
        let state = this.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mut locked, state) = (state.lock().unwrap(), state.clone());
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

    pub fn go_down(&self) {
        let mut state = self.state();
        state.is_down = true;
        state.streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn notify(&self, notification: &Value) {
        for mut stream in &self.state().streams {
            _ = stream.write_all(format!("{notification}\n").as_bytes());
        }
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) {
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        let (request, mut state): (Value, _) =
            (serde_json::from_str(&line).unwrap(), state.lock().unwrap());
        state.heard += &line;
        let result = match request["method"].as_str().unwrap() {
            "server.version" => Some(json!(["mock", "1.4.1"])),
            "server.features" => state.features.clone(),
            "blockchain.scripthash.subscribe" => Some(json!(state.status)),
            "blockchain.scripthash.unsubscribe" => Some(json!(true)),
            "blockchain.headers.subscribe" => Some(json!({"hex": state.status})),
            "mock.echo" => Some(request["params"].clone()),
            "mock.long" => Some(json!("x".repeat(request["params"][0].as_u64().unwrap() as usize))),
            "mock.ignore" => continue,
            _ => None,
        };
        let response = match result {
            Some(result) => json!({"id": request["id"], "result": result, "error": null}),
            None => {
                json!({"id": request["id"], "error": {"code": -32601, "message": "mock refusal"}})
            }
        };
        _ = stream.write_all(format!("{response}\n").as_bytes());
    }
}
