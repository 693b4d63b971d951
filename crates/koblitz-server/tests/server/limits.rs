//! Each limit admits what is just within it, and refuses more in words.

use std::time::{Duration, Instant};

use koblitz_server::{Limits, Server};
use serde_json::{Value, json};

use crate::support::*;

fn limited(change: impl FnOnce(&mut Limits)) -> (Server, Electrum) {
    let upstream = Electrum::start();
    let server = serve(|config| {
        config.electrum = Some(upstream.url.clone());
        change(&mut config.limits);
    });
    (server, upstream)
}

#[track_caller]
fn assert_sent_away(client: Client, words: &str) {
    assert_error(client.rest().last().expect("no reason was given"), -32005, words);
}

fn pings(count: usize) -> Value {
    (0..count).map(|id| json!({"id": id, "method": "server.ping"})).collect()
}

#[test]
fn connections() {
    let all = limited(|limits| limits.connections = 2).0;
    let by_address = limited(|limits| limits.connections_per_address = Some(2)).0;
    for (server, words) in [(all, "2 connections"), (by_address, "2 connections from one address")]
    {
        let first = Client::new(&server);
        let _second = Client::new(&server);
        let mut third = Client::silent(&server);
        third.send(pings(1));
        assert_sent_away(third, words);
        drop(first);
        wait_until(|| metric(&server, "connections") == 1);
        Client::new(&server);
        assert_eq!(metric(&server, "refusals_total"), 1);
    }
}

#[test]
fn subscriptions() {
    let (server, _) = limited(|limits| (limits.subscriptions, limits.total_subscriptions) = (2, 3));
    let mut first = Client::new(&server);
    let mut second = Client::new(&server);
    for wallet in [0, 1, 1] {
        first.call(SUBSCRIBE, keys(wallet, 0));
    }
    assert_error(&first.request(SUBSCRIBE, keys(2, 0)), -32602, "2 subscriptions on a connection");
    second.call(SUBSCRIBE, keys(0, 0));
    assert_error(&second.request(SUBSCRIBE, keys(1, 0)), -32602, "3 subscriptions on this server");
    drop(first);
    wait_until(|| metric(&server, "subscriptions") == 1);
    second.call(SUBSCRIBE, keys(1, 0));
}

#[test]
fn labels() {
    let server = serve(|_| {});
    let mut params = wallet(0);
    let mut client = Client::new(&server);
    params[3] = (1..=10).collect();
    client.call(SUBSCRIBE, params.clone());
    params[3] = (1..=11).collect();
    assert_error(&client.request(SUBSCRIBE, params), -32602, "10 labels");
}

#[test]
fn script_hashes() {
    let (server, _upstream) = limited(|limits| limits.script_hashes = 2);
    let mut client = Client::new(&server);
    let hash = |n: u8| json!([format!("{n:064}")]);
    client.call("blockchain.headers.subscribe", json!([]));
    for n in [1, 2, 2] {
        client.call(WATCH, hash(n));
    }
    assert_error(&client.request(WATCH, hash(3)), -32005, "2 script hashes");
}

#[test]
fn line_length() {
    let server = serve(|_| {});
    let mut client = Client::new(&server);
    let ping = pings(1).to_string();
    let longest = " ".repeat((1 << 20) - ping.len()) + &ping;
    assert_eq!(client.exchange(&longest)[0]["id"], 0);
    client.send(longest + " ");
    assert_sent_away(client, "1048576 bytes in a line");
}

#[test]
fn nesting() {
    let (server, _upstream) = limited(|_| {});
    let mut client = Client::new(&server);
    let nested = |depth| (0..depth).fold(json!("\\\"[[[\\"), |inner, _| json!([inner]));
    assert_eq!(client.call("mock.echo", nested(15)), nested(15));
    assert_error(&client.request("mock.echo", nested(16)), -32005, "16 levels of nesting");
    assert_error(&client.exchange("[".repeat(500_000)), -32005, "16 levels of nesting");
}

#[test]
fn batch_size() {
    let server = serve(|_| {});
    let mut client = Client::new(&server);
    assert_eq!(client.exchange(pings(1000))[999]["id"], 999);
    assert_error(&client.exchange(pings(1001)), -32005, "1000 requests in a batch");
}

#[test]
fn request_rate() {
    let (server, _) = limited(|limits| limits.requests_per_second = 10);
    let mut client = Client::new(&server);
    let start = Instant::now();
    client.exchange(pings(110));
    client.exchange(pings(1));
    assert!(start.elapsed() >= Duration::from_secs(1));
}

#[test]
fn a_client_that_never_greets() {
    let (server, _) = limited(|limits| limits.stall_seconds = 1);
    assert_sent_away(Client::silent(&server), "1 seconds without a request");
}

#[test]
fn queued_output() {
    let (server, _upstream) = limited(|limits| limits.queued_bytes = 10_000);
    let mut client = Client::new(&server);
    let long = json!({"id": 1, "method": "mock.long", "params": [6000]});
    for _ in 0..2 {
        let batch = client.exchange(json!([long, long]));
        assert_eq!(batch[1]["result"].as_str().unwrap().len(), 6000);
        assert_error(&batch[0], -32005, "10000 bytes of queued output");
    }
    client.send(json!({"id": 1, "method": "mock.long", "params": [20_000]}));
    assert_sent_away(client, "10000 bytes of queued output");
}

#[test]
fn a_client_that_stops_reading_holds_up_nobody_and_is_dropped() {
    let server = serve(|config| {
        (config.limits.stall_seconds, config.banner) = (5, Some("x".repeat(1 << 18)))
    });
    let mut deaf = Client::new(&server);
    deaf.call(SUBSCRIBE, wallet(0));
    deaf.send(vec![json!({"id": 1, "method": "server.banner"}).to_string(); 400].join("\n"));
    assert_eq!(Client::new(&server).scan(wallet(0)).1, paid("main", 0..=114));
    wait_until(|| metric(&server, "connections") + metric(&server, "subscriptions") == 0);
    // The server stopped taking requests rather than queue 100 MB of answers.
    assert!(metric(&server, "requests_total") < 300 && metric(&server, "refusals_total") == 1);
}
