//! Passing other methods to an Electrum server.

use koblitz_server::Server;
use serde_json::json;

use crate::support::*;

pub const WATCH: &str = "blockchain.scripthash.subscribe";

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
    let header = json!({"method": "blockchain.headers.subscribe", "params": [{"height": 5}]});
    upstream.notify(&header);
    assert_eq!(client.notification(), header);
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

#[test]
fn a_restart_fails_open_calls_and_then_renews_the_subscriptions() {
    let ((server, upstream), kept, dropped) = (proxy(), "ab".repeat(32), "cd".repeat(32));
    let mut client = Client::new(&server);
    client.call("blockchain.headers.subscribe", json!([]));
    client.call(WATCH, json!({"scripthash": kept}));
    client.call(WATCH, json!([dropped]));
    client.call("blockchain.scripthash.unsubscribe", json!([dropped]));
    client.send(json!({"id": 5, "method": "mock.ignore"}));
    wait_until(|| upstream.state().heard.contains("mock.ignore"));

    upstream.go_down();
    assert_error(&client.read().unwrap(), -32000, "unavailable");
    assert_error(&client.request("mock.echo", json!([])), -32000, "unavailable");
    let mut newcomer = Client::new(&server);
    assert_eq!(newcomer.scan(wallet(0)).1, paid("main", 0..=114));

    let mut state = upstream.state();
    (state.status, state.is_down, state.heard) = ("new".into(), false, String::new());
    drop(state);
    let news = [client.notification()["params"].take(), client.notification()["params"].take()];
    assert!(news.contains(&json!([kept, "new"])) && news.contains(&json!([{"hex": "new"}])));
    assert_eq!(client.call("mock.echo", json!([1])), json!([1]));
    assert!(!upstream.state().heard.contains(&dropped));
    wait_until(|| newcomer.request("mock.echo", json!([2]))["result"] == json!([2]));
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
