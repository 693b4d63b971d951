//! Passing other methods to an Electrum server.

use koblitz_server::Server;
use serde_json::{Value, json};

use crate::support::*;

fn proxy() -> (Server, Electrum) {
    let upstream = Electrum::start();
    (serve(|config| config.electrum = Some(upstream.url.clone())), upstream)
}

#[test]
fn calls_errors_and_notifications_pass_through() {
    let (server, upstream) = proxy();
    let mut client = Client::silent(&server);
    assert_eq!(client.call("server.version", json!(["x", ["1.4", "1.6"]]))[1], "1.4.1");
    let batch = client.exchange(json!([
        {"id": "a", "method": "mock.echo", "params": {"n": 1}},
        {"id": "a", "method": "server.ping"},
        {"id": 0, "method": "mock.unknown"},
    ]));
    let refusal = json!({"code": -32601, "message": "mock refusal"});
    let expected = json!([
        {"jsonrpc": "2.0", "id": "a", "result": {"n": 1}},
        {"jsonrpc": "2.0", "id": "a", "result": null},
        {"jsonrpc": "2.0", "id": 0, "error": refusal},
    ]);
    assert_eq!(batch, expected);
    upstream.notify("mock.news", json!([5]));
    assert_eq!(client.notification(), json!({"method": "mock.news", "params": [5]}));
}

#[test]
fn silent_payments_are_advertised_whatever_upstream_says() {
    let (server, upstream) = proxy();
    let mut client = Client::new(&server);
    let ours = client.call("server.features", json!([]));
    assert_eq!((&ours["silent_payments"], &ours["protocol_max"]), (&json!([0]), &json!("1.6")));

    upstream.state().features =
        Some(json!({"hosts": {"private": {}}, "pruning": 7, "protocol_max": "1.4.1"}));
    let mut expected = ours;
    (expected["pruning"], expected["protocol_max"]) = (json!(7), json!("1.4.1"));
    assert_eq!(client.call("server.features", json!([])), expected);

    upstream.state().features = Some(json!({"genesis_hash": "00"}));
    assert_error(&client.request("server.features", json!([])), -32000, "another network");
}

fn batch(method: &str, params: impl IntoIterator<Item = Value>) -> Value {
    let request = |(id, params)| json!({"id": id, "method": method, "params": params});
    params.into_iter().enumerate().map(request).collect()
}

fn results(batch: Value) -> Vec<Value> {
    batch.as_array().unwrap().iter().map(|response| response["result"].clone()).collect()
}

#[test]
fn a_batch_stays_a_batch_unless_upstream_cannot_answer_it_as_one() {
    let (server, upstream) = proxy();
    let mut client = Client::new(&server);
    let lines_with = |text| upstream.state().heard.iter().filter(|l| l.contains(text)).count();
    let params = Vec::from_iter((0..200).map(|n| json!([n])));
    assert_eq!(results(client.exchange(batch("mock.echo", params.clone()))), params);
    assert_eq!(lines_with("mock.echo"), 1);

    assert_eq!(results(client.exchange(batch("mock.bulky", params[..2].to_vec()))), ["bulk"; 2]);
    upstream.state().longest_batch = Some(100);
    assert_eq!(results(client.exchange(batch("mock.echo", params.clone()))), params);
}

#[test]
fn a_restart_delays_calls_and_then_only_what_changed_is_sent() {
    let (server, upstream) = proxy();
    let [changed, same, dropped] = ["aa", "bb", "aa0c"].map(|start| format!("{start:0<64}"));
    let mut client = Client::new(&server);
    client.call(HEADERS, json!([]));
    client.scan(wallet(0));
    client.call(WATCH, json!({"scripthash": changed}));
    client.exchange(batch(WATCH, [json!([same]), json!([dropped])]));
    client.call("blockchain.scripthash.unsubscribe", json!([dropped]));
    client.send(json!({"id": 5, "method": "mock.ignore"}));
    wait_until(|| upstream.has_heard("mock.ignore") && metric(&server, "upstream_up") == 1);

    upstream.go_down();
    wait_until(|| metric(&server, "upstream_up") == 0);
    client.send(json!({"id": 6, "method": "mock.echo", "params": [6]}));
    let mut newcomer = Client::new(&server);
    newcomer.send(json!({"id": 7, "method": HEADERS}));

    let mut state = upstream.state();
    (state.status, state.is_down, state.heard) = ("new".into(), false, vec![]);
    drop(state);
    assert_eq!(client.read().unwrap()["result"], "at last");
    assert_eq!(client.read().unwrap()["result"], json!([6]));
    assert_eq!(client.notification()["params"], json!([changed, "new"]));
    assert_eq!(newcomer.read().unwrap()["result"], tip(114));
    client.call("mock.echo", json!([]));
    assert!(client.early.is_empty() && !upstream.has_heard(&dropped));
    assert!(upstream.state().heard.iter().any(|l| l.contains(&changed) && l.contains(&same)));
}

#[test]
fn a_slow_handshake_delays_calls() {
    let upstream = Electrum::start();
    upstream.state().is_busy = true;
    let server = serve(|config| config.electrum = Some(upstream.url.clone()));
    let mut client = Client::new(&server);
    client.send(json!({"id": 1, "method": HEADERS}));
    client.send(json!({"id": 2, "method": "mock.echo", "params": [2]}));
    client.call("server.ping", json!([]));
    upstream.state().is_busy = false;
    assert_eq!(client.read().unwrap()["result"], tip(114));
    assert_eq!(client.read().unwrap()["result"], json!([2]));
}

#[test]
fn a_long_outage_fails_calls_and_holds_payments() {
    let upstream = Electrum::start();
    upstream.go_down();
    let server = serve(|config| {
        (config.electrum, config.limits.upstream_seconds) = (Some(upstream.url.clone()), 2);
    });
    let mut client = Client::new(&server);
    let subscription = client.call(SUBSCRIBE, wallet(0));
    assert_error(&client.request("mock.echo", json!([])), -32000, "unavailable");
    assert_error(&client.request(HEADERS, json!([])), -32000, "unavailable");
    assert_eq!(client.notification()["params"][2], json!([]));
    upstream.state().is_down = false;
    assert_eq!(client.history(&subscription), paid("main", 0..=114));
}

#[test]
fn a_call_that_is_never_answered_does_not_block_the_next() {
    let upstream = Electrum::start();
    let server = serve(|config| {
        (config.electrum, config.limits.upstream_seconds) = (Some(upstream.url.clone()), 2);
    });
    let mut client = Client::new(&server);
    assert_error(&client.request("mock.ignore", json!([])), -32000, "unavailable");
    wait_until(|| client.request("mock.echo", json!([1]))["result"] == json!([1]));
}

#[test]
fn an_upstream_server_that_is_still_indexing_counts_as_down() {
    let upstream = Electrum::start();
    upstream.state().is_indexing = true;
    let server = serve(|config| config.electrum = Some(upstream.url.clone()));
    let mut client = Client::new(&server);
    client.send(json!({"id": 1, "method": "mock.echo", "params": [1]}));
    wait_until(|| metric(&server, "upstream_failures_total") > 8);
    assert_eq!(metric(&server, "upstream_up"), 0);
    upstream.state().is_indexing = false;
    assert_eq!(client.read().unwrap()["result"], json!([1]));
}
