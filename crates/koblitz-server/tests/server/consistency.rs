//! Each client is shown one chain: no tip beyond what it has been told, and no payment that it
//! cannot fetch.

use std::time::{Duration, Instant};

use koblitz::silent_payments::ScanError;
use koblitz_server::Server;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const GET: &str = "blockchain.transaction.get";

struct Setting {
    server: Server,
    node: MockNode,
    upstream: Electrum,
    _home: TempDir,
}

impl Setting {
    /// With the node and the upstream server at these heights, and the index built.
    fn new(node_height: u32, upstream_height: u32) -> Self {
        let node = MockNode::start(node_height);
        let upstream = Electrum::at(upstream_height);
        let home = tempfile::tempdir().unwrap();
        let mut config = following(&node, home.path());
        config.electrum = Some(upstream.url.clone());
        let server = Server::start(config).unwrap();
        wait_until(|| metric(&server, "synced") + metric(&server, "upstream_up") == 2);
        Self { server, node, upstream, _home: home }
    }

    /// Moves the node, and waits for the index.
    fn index(&self, height: u32) {
        self.node.state().tip = height;
        wait_until(|| metric(&self.server, "index_height") == u64::from(height));
    }

    /// A client that has subscribed to headers, and has its history from `start`.
    fn live(&self, start: u32) -> (Client, Value) {
        let mut client = Client::new(&self.server);
        client.call(HEADERS, json!([]));
        let (subscription, _) = client.scan(wallet(start));
        (client, subscription)
    }
}

/// Asserts that the server, with its scans done and its link drained, has only reported progress.
#[track_caller]
fn assert_quiet(server: &Server, client: &mut Client) {
    wait_until(|| metric(server, "scans") == 0);
    assert_quiet_so_far(client);
}

#[track_caller]
fn assert_quiet_so_far(client: &mut Client) {
    for _ in 0..3 {
        client.call("mock.echo", json!([]));
    }
    for said in client.early.drain(..) {
        let params = &said["params"];
        assert!(params[1].as_f64().is_some_and(|p| p < 1.0) && params[2] == json!([]), "{said}");
    }
}

/// These entries come next, with no header at or above one that has yet to come.
#[track_caller]
fn assert_paid(client: &mut Client, expected: Vec<Value>) {
    let mut entries = vec![];
    while let Some(next) = expected.get(entries.len()) {
        let said = client.notification();
        match said["params"][2].as_array() {
            Some(page) => entries.extend_from_slice(page),
            None => assert!(said["params"][0]["height"].as_u64() < next["height"].as_u64()),
        }
    }
    assert!(entries == expected && !entries.is_empty(), "{entries:?}");
}

/// Header notifications may skip heights, and end at this one.
#[track_caller]
fn assert_reaches(client: &mut Client, height: u32) {
    loop {
        let said = client.notification();
        let reached = said["params"][0]["height"].as_u64().expect("a header") as u32;
        assert!(reached <= height && said["params"][0] == tip(reached), "{said}");
        if reached == height {
            return;
        }
    }
}

#[test]
fn the_tip_is_the_lower_of_the_index_and_the_upstream_server() {
    for (ours, theirs, lags) in [(104, 114, [10, 0]), (114, 104, [0, 10]), (104, 105, [1, 0])] {
        let Setting { server, .. } = &Setting::new(ours, theirs);
        assert_eq!(Client::new(server).call(HEADERS, json!([])), tip(104));
        assert_eq!(["index_lag_blocks", "upstream_lag_blocks"].map(|m| metric(server, m)), lags);
    }
}

#[test]
fn an_empty_index_gives_the_genesis_block() {
    let node = MockNode::start(9);
    let upstream = Electrum::start();
    let home = TempDir::new().unwrap();
    node.state().is_down = true;
    let mut config = following(&node, home.path());
    config.electrum = Some(upstream.url.clone());
    config.network = Some(koblitz_chain::Network::Regtest);
    let server = Server::start(config).unwrap();
    assert_eq!(Client::new(&server).call(HEADERS, json!([])), tip(0));
}

#[test]
fn a_payment_waits_for_upstream_and_its_header_for_the_payment() {
    let setting = Setting::new(106, 106);
    let (mut client, _) = setting.live(0);
    setting.index(107);
    assert_quiet(&setting.server, &mut client);
    setting.upstream.move_to(107, false);
    assert_paid(&mut client, paid("main", 107..=107));
    assert_reaches(&mut client, 107);

    setting.upstream.move_to(114, false);
    assert_quiet(&setting.server, &mut client);
    setting.index(109);
    assert_paid(&mut client, paid("main", 108..=109));
    assert_reaches(&mut client, 109);
}

#[test]
fn a_history_ends_only_after_its_held_entries() {
    let setting = Setting::new(107, 106);
    let mut client = Client::new(&setting.server);
    let subscription = client.call(SUBSCRIBE, wallet(107));
    let progress = client.notification()["params"].take();
    assert_eq!((&progress[1], &progress[2]), (&json!(0.99), &json!([])));
    setting.upstream.move_to(107, false);
    assert_eq!(client.history(&subscription), paid("main", 107..=107));
}

#[test]
fn a_history_does_not_end_more_than_two_blocks_behind_upstream() {
    let setting = Setting::new(108, 111);
    let mut client = Client::new(&setting.server);
    let subscription = client.call(SUBSCRIBE, wallet(108));
    assert_eq!(client.notification()["params"][1], 0.99);
    setting.index(109);
    assert_eq!(client.history(&subscription), paid("main", 108..=109));
}

#[test]
fn nothing_is_announced_from_a_branch_that_upstream_lacks() {
    let setting = Setting::new(108, 108);
    let (mut client, _) = setting.live(108);
    setting.upstream.move_to(110, true);
    setting.index(112);
    assert_quiet(&setting.server, &mut client);
    assert_eq!(Client::new(&setting.server).call(HEADERS, json!([])), tip(108));
    assert_eq!(client.call("blockchain.block.header", json!([109])), header(109, true));
    setting.upstream.move_to(112, false);
    assert_paid(&mut client, paid("main", 109..=112));
    assert_reaches(&mut client, 112);
}

#[test]
fn a_held_entry_that_a_reorg_removes_is_never_announced() {
    let setting = Setting::new(108, 108);
    let (mut client, _) = setting.live(108);
    setting.node.state().is_on_stale_branch = true;
    setting.index(110);
    assert_quiet(&setting.server, &mut client);
    setting.node.state().is_on_stale_branch = false;
    wait_until(|| metric(&setting.server, "reorgs_total") == 1);
    setting.upstream.move_to(110, false);
    assert_paid(&mut client, paid("main", 109..=110));
    assert_reaches(&mut client, 110);
}

#[test]
fn headers_wait_for_the_first_subscription_and_never_follow_a_refused_one() {
    let setting = Setting::new(107, 107);
    let mut early = Client::new(&setting.server);
    assert_eq!(early.call(HEADERS, json!([])), tip(107));
    let (mut refused, _) = setting.live(0);
    assert_error(&refused.request(SUBSCRIBE, keys(0, "soon")), -32602, "start");
    let (mut witness, _) = setting.live(0);

    setting.upstream.move_to(108, false);
    setting.index(108);
    assert_reaches(&mut witness, 108);
    assert_quiet(&setting.server, &mut early);
    assert_quiet(&setting.server, &mut refused);
    assert_eq!(refused.call(HEADERS, json!([])), tip(107));
    assert_eq!(early.scan(wallet(0)).1, paid("main", 0..=108));
    assert_reaches(&mut early, 108);
}

#[test]
fn headers_wait_for_a_history_and_never_follow_its_failure() {
    for fault in [None, Some((|| ScanError::Failed("lost".into())) as fn() -> ScanError)] {
        let dir = TempDir::new().unwrap();
        let upstream = Electrum::at(20);
        let table = Table::new(dir.path(), 40_000, 100_000);
        let (server, gate) =
            table.serve_with(|config| config.electrum = Some(upstream.url.clone()));
        let mut client = Client::new(&server);
        assert_eq!(client.call(HEADERS, json!([])), tip(20));
        client.scan(keys(1, 30));
        gate.close_after(0);
        let subscription = client.call(SUBSCRIBE, keys(0, 25));
        gate.wait_until_it_holds(2);
        upstream.move_to(39, false);
        assert_quiet_so_far(&mut client);
        let mut late = Client::new(&server);
        late.call(SUBSCRIBE, keys(0, 25));
        assert_eq!(late.call(HEADERS, json!([])), tip(24));

        gate.open(fault);
        if fault.is_some() {
            assert!(client.rest().iter().all(|said| said["method"] != HEADERS));
        } else {
            client.history(&subscription);
            assert_reaches(&mut client, 39);
        }
    }
}

#[test]
fn an_unconfirmed_payment_can_be_fetched_though_upstream_lacks_it_and_after_it_has_gone() {
    let setting = Setting::new(110, 110);
    let (mut client, subscription) = setting.live(111);
    let transactions = setting.node.transactions(111);
    setting.node.state().mempool = transactions.clone();
    let txid = client.live(&subscription, 1)[0]["tx_hash"].take();
    let transaction = transactions.iter().find(|tx| tx["txid"] == txid).unwrap();
    assert_eq!(client.call(GET, json!([txid, true])), *transaction);

    setting.node.state().mempool.clear();
    wait_until(|| metric(&setting.server, "mempool_rows") == 0);
    setting.upstream.go_down();
    assert_eq!(client.call(GET, json!({"tx_hash": txid})), transaction["hex"]);
}

/// The node's totals hide the change, so only the forced listing can find it.
#[test]
fn a_payment_is_announced_before_upstream_tells_of_the_spend() {
    let setting = Setting::new(110, 110);
    let spend = setting.node.transactions(111);
    setting.node.state().hides_changes = true;
    let (mut client, subscription) = setting.live(111);
    let polls = setting.node.replay.count("getmempoolinfo");
    wait_until(|| setting.node.replay.count("getmempoolinfo") > polls + 1);

    setting.node.state().mempool = spend;
    setting.upstream.notify(WATCH, json!(["00", "spent"]));
    assert_eq!(client.live(&subscription, 1), unconfirmed(paid("main", 111..=111)));
    assert_eq!(client.notification()["params"], json!(["00", "spent"]));
}

#[test]
fn a_broadcast_that_upstream_accepts_reaches_our_node_too() {
    let setting = Setting::new(110, 110);
    let (mut client, _) = setting.live(111);
    let method = "blockchain.transaction.broadcast";
    assert_error(&client.request(method, json!(["11"])), -32601, "mock refusal");
    assert_eq!(client.call(method, json!(["00"])), "accepted");
    wait_until(|| setting.node.replay.count(r#"sendrawtransaction ["00"]"#) == 1);
    assert_eq!(setting.node.replay.count("sendrawtransaction"), 1);
}

#[test]
fn a_history_holds_the_mempool_that_the_node_had_at_the_start() {
    let node = MockNode::start(110);
    let home = TempDir::new().unwrap();
    node.state().mempool = node.transactions(111);
    let server = Server::start(following(&node, home.path())).unwrap();
    assert_eq!(Client::new(&server).scan(wallet(111)).1, unconfirmed(paid("main", 111..=111)));
}

#[test]
fn the_wait_for_a_subscription_starts_again_after_a_slow_reply() {
    let upstream = Electrum::at(100);
    let hold = Duration::from_secs(4);
    let server = serve(|config| {
        config.electrum = Some(upstream.url.clone());
        config.header_hold_seconds = hold.as_secs() as u32;
    });
    let mut client = Client::new(&server);
    client.call(HEADERS, json!([]));
    client.send(json!({"id": 1, "method": "mock.ignore"}));
    wait_until(|| upstream.has_heard("mock.ignore"));
    upstream.go_down();
    upstream.move_to(101, false);
    std::thread::sleep(hold);
    let back = Instant::now();
    let mut state = upstream.state();
    (state.status, state.is_down) = ("answers".into(), false);
    drop(state);
    assert_eq!(client.read().unwrap()["result"], "at last");
    assert_reaches(&mut client, 101);
    assert!(back.elapsed() >= hold);
}

/// A client at height 95 that has been told of two payments in block 0, with upstream then at 110.
fn told_of_old_payments(hold: u32) -> (Server, Electrum, Client, Vec<Value>, TempDir) {
    let dir = TempDir::new().unwrap();
    let upstream = Electrum::at(95);
    let table = Table::new(dir.path(), 8, 1);
    table.add_empty_block(110);
    let (server, _) = table.serve_with(|config| {
        (config.electrum, config.header_hold_seconds) = (Some(upstream.url.clone()), hold);
    });
    let mut client = Client::new(&server);
    client.call(HEADERS, json!([]));
    let history = client.scan(keys(1, 0)).1;
    upstream.move_to(110, false);
    (server, upstream, client, history.iter().map(|e| e["tx_hash"].clone()).collect(), dir)
}

#[test]
fn a_header_far_above_a_payment_waits_until_that_is_fetched_or_evidently_unwanted() {
    let (server, upstream, mut client, txids, _dir) = told_of_old_payments(600);
    upstream.state().transactions = txids.clone();
    assert_eq!(txids.len(), 2);
    for txid in txids {
        assert_quiet(&server, &mut client);
        client.call(GET, json!([txid]));
    }
    assert!(client.early.is_empty());
    assert_reaches(&mut client, 110);

    let (_server, _upstream, mut client, _, _dir) = told_of_old_payments(2);
    assert_reaches(&mut client, 110);
}

#[test]
fn a_failed_fetch_of_an_announced_payment_closes_the_connection_instead() {
    let (_server, _upstream, mut client, txids, _dir) = told_of_old_payments(600);
    assert_error(&client.request(GET, json!(["00".repeat(31) + "77"])), -32601, "mock refusal");
    client.send(json!({"id": 1, "method": GET, "params": [txids[0]]}));
    let said = client.rest();
    assert!(said.len() == 1 && said[0]["id"].is_null(), "{said:?}");
}

#[test]
fn the_last_blocks_wait_for_the_end_of_a_history() {
    let setting = Setting::new(108, 114);
    let mut client = Client::new(&setting.server);
    let subscription = client.call(SUBSCRIBE, wallet(0));
    wait_until(|| metric(&setting.server, "rows_total") > 0);
    assert_eq!(client.notification()["params"][2], json!([]));
    setting.index(114);
    assert_eq!(client.history(&subscription), paid("main", 0..=114));
}
