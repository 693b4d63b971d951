//! JSON-RPC and the handshake.

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_version_is_negotiated_or_else_the_lowest() {
    let server = serve(|_| {});
    let mut hasty = Client::silent(&server);
    assert_eq!(hasty.scan(wallet(0)).1, paid("main", 0..=114));
    assert_eq!(hasty.call("server.version", json!(["x", ["1.4", "1.6"]]))[1], "1.4");
    let offer = |params| Client::silent(&server).request("server.version", params);
    for (params, agreed) in [
        (json!(["Sparrow", ["1.3", "1.4.2"]]), "1.4.2"),
        (json!({"client_name": "x", "protocol_version": "1.4"}), "1.4"),
        (json!(["x", ["1.4", "1.10"]]), "1.6"),
        (json!([]), "1.4"),
    ] {
        let result = offer(params)["result"].take();
        assert_eq!(result[1], agreed);
        // This is what turns on Sparrow's batching.
        assert!(result[0].as_str().unwrap().to_lowercase().contains("electrumx"));
    }
    assert_error(&offer(json!(["x", "1.3"])), -32003, "1.4 to 1.6");
    assert_error(&offer(json!(["x", "one"])), -32602, "protocol_version");
}

#[test]
fn a_batch_is_answered_as_one_and_before_its_notifications() {
    let server =
        serve(|config| (config.banner, config.first_notification_ms) = (Some("Hi".into()), 0));
    let mut client = Client::silent(&server);
    let batch = client.exchange(json!([
        {"id": 0, "method": "server.version"},
        {"id": "a", "method": SUBSCRIBE, "params": wallet(111)},
        {"method": "server.ping"},
        {"id": 18446744073709551615u64, "method": "server.banner", "params": {}},
        {"id": null, "method": "server.features", "params": null},
        {"id": 3, "method": "blockchain.relayfee"},
        7,
    ]));
    let ids: Value =
        batch.as_array().unwrap().iter().map(|response| response["id"].clone()).collect();
    assert_eq!(ids, json!([0, "a", u64::MAX, null, 3, null]));
    assert_eq!(
        (&batch[2]["result"], &batch[3]["result"]["silent_payments"]),
        (&json!("Hi"), &json!([0]))
    );
    assert!(batch[3]["result"]["genesis_hash"].as_str().unwrap().starts_with("0f9188f1"));
    assert_error(&batch[4], -32601, "no upstream");
    assert_error(&batch[5], -32600, "must be an object");
    assert!(client.early.is_empty());
    assert_eq!(client.history(&batch[1]["result"]), paid("main", 111..=114));
}

#[test]
fn a_bad_line_is_answered_and_the_connection_goes_on() {
    let server = serve(|_| {});
    let mut client = Client::new(&server);
    for (line, code, words) in [
        ("{\"id\": 1,", -32700, "column"),
        ("GET / HTTP/1.1", -32700, "column 1"),
        ("[]", -32600, "empty"),
        (r#"{"id": 1}"#, -32600, "method"),
        (r#"{"id": [], "method": "server.ping"}"#, -32600, "id"),
        (r#"{"id": 1, "id": 2, "method": "server.ping"}"#, -32600, "twice"),
        (r#"{"id": 1, "method": "server.ping", "params": 5}"#, -32600, "params"),
    ] {
        assert_error(&client.exchange(line), code, words);
    }
    let pong = client.exchange("\r\n{\"id\": 9, \"method\": \"server.ping\"}\r");
    assert_eq!(pong, json!({"jsonrpc": "2.0", "id": 9, "result": null}));
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn bad_parameters_are_named_and_a_key_reaches_no_error_log_or_upstream_server() {
    let log = Log::default();
    let upstream = Electrum::start();
    let writer = log.clone();
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::TRACE)
        .with_writer(move || writer.clone())
        .init();
    let server = serve(|config| config.electrum = Some(upstream.url.clone()));
    let mut client = Client::new(&server);
    let mut said = String::new();
    let key = WALLET["scan_priv_key"].as_str().unwrap();
    let spend = &WALLET["spend_pub_key"];
    for (params, words) in [
        (json!([]), "scan_private_key"),
        (json!([format!("{key}0"), spend]), "scan_private_key"),
        (json!(["00".repeat(32), spend]), "scan_private_key"),
        (json!(["ff".repeat(32), spend]), "scan_private_key"),
        (json!([key, key]), "spend_public_key"),
        (json!([key, format!("02{:064}", 5)]), "spend_public_key"),
        (json!([key, spend, key]), "start"),
        (json!([key, spend, -1]), "start"),
        (json!([key, spend, 1.5]), "start"),
        (json!([key, spend, "5-4"]), "FROM <= TO"),
        (json!([key, spend, "5-115"]), "TO <= 114"),
        (json!([key, spend, 0, [0]]), "labels"),
        (json!([key, spend, 0, [1u32 << 31]]), "labels"),
        (json!([key, spend, 0, [key]]), "labels"),
        (json!([key, spend, 0, [], key]), "parameters are"),
        (json!({"scan_private_key": key, "spend_public_key": spend, key: 1}), "parameters are"),
    ] {
        let response = client.request(SUBSCRIBE, params);
        assert_error(&response, -32602, words);
        said += &response.to_string();
    }
    let misspelt = client.request("blockchain.SilentPayment.subscribe", wallet(0));
    assert_error(&misspelt, -32601, "unknown method");
    assert_error(
        &client.request("subscribe", json!({"scan_private_key": key})),
        -32601,
        "unknown method",
    );
    said += &client.exchange(format!("\"{key}\" {key}")).to_string();
    said += &client.exchange(format!("\"{key}\"")).to_string();
    client.scan(wallet(0));
    assert_eq!(client.call("mock.echo", json!(["last"])), json!(["last"]));
    drop((client, server));

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert!(log.contains("scanned a wallet's history") && upstream.has_heard("last"));
    let everything = [said, log, upstream.state().heard.concat()].concat();
    assert!(!everything.contains(&key[..12]) && !everything.contains(address().as_str().unwrap()));
}
