//! The upstream Electrum server's lines: while calls are open and, after a marker, in its greeting.
#![no_main]

use koblitz_fuzz::server::{INTERJECTIONS, converse};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let hash = "00".repeat(32);
    let calls = json!([
        {"id": 1, "method": "server.version", "params": ["", ["1.4", "1.6"]]},
        {"id": 2, "method": "server.features"},
        {"id": 3, "method": "blockchain.scripthash.subscribe", "params": [hash]},
        {"id": 4, "method": "blockchain.transaction.get", "params": [hash]},
        {"id": 5, "method": "blockchain.headers.subscribe"},
    ]);
    *INTERJECTIONS.lock().unwrap() = match koblitz_fuzz::split(data) {
        Some((replies, greeting)) => {
            vec![("server.features", replies.into()), ("server.version", greeting.into())]
        }
        None => vec![("server.features", data.into())],
    };
    converse(calls.to_string().as_bytes());
});
