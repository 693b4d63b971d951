//! A followed mempool, when notices mislead and the node is slow, refuses or moves on.

use std::thread::sleep;
use std::time::Duration;

use koblitz_chain::internals::SingleTransaction;
use koblitz_chain::{ChainEvent, Follower, Hash256, Job, OutPoint};
use serde_json::{Value, json};

use crate::follower::{Round, poll, txid};
use crate::mock_node::{MockNode, hash_at};

/// Past the pause between two listings of a small mempool.
const PAUSE: Duration = Duration::from_millis(5);

/// A node at height 102 whose totals never change, and a follower that has read its empty mempool.
fn start() -> (MockNode, Follower) {
    let node = MockNode::start(102);
    node.state().hides_changes = true;
    let follower = Follower::of_node(node.client(), &Job::new());
    let mut follower = follower.with_changes(103, []).with_mempool([]);
    follower.handle().sequence(&[], &0u32.to_le_bytes());
    poll(&mut follower);
    (node, follower)
}

/// Sends notices whose numbers leave no gap.
fn notify(follower: &Follower, notices: impl IntoIterator<Item = (Hash256, &'static str)>) {
    for (number, (hash, kind)) in (1u32..).zip(notices) {
        let body = [&hash.to_display(), kind.as_bytes()].concat();
        follower.handle().sequence(&body, &number.to_le_bytes());
    }
}

fn holds(follower: &Follower, tx: &Value) -> bool {
    follower.view().mempool.number_of(txid(tx)).is_some()
}

/// It spends a taproot output and one with a script, and has no taproot output.
fn plain_spend(lock_time: u32) -> Value {
    let parent = "11".repeat(32);
    let inputs = format!("02{parent}0000000000ffffffff{parent}010000000151ffffffff");
    let hex = format!("020000000001{inputs}010000000000000000016a01010100{lock_time:08x}");
    let scripts = [format!("5120{parent}"), "61".into()];
    let spent = scripts.each_ref().map(|script| const_hex::decode(script).unwrap());
    let bytes = const_hex::decode(&hex).unwrap();
    let txid = SingleTransaction::parse(&bytes, &[&spent[0], &spent[1]]).unwrap().txid;
    let input = |vout: usize| json!({"txid": parent, "vout": vout, "prevout": {"scriptPubKey": {"hex": scripts[vout]}}});
    json!({"txid": txid.to_string(), "hex": hex, "vin": [input(0), input(1)]})
}

#[test]
fn a_spend_is_reported_without_a_taproot_output() {
    let (node, mut follower) = start();
    node.state().mempool = vec![plain_spend(0)];
    follower.handle().refresh();
    let added = poll(&mut follower).added;
    assert!(matches!(&added[..], [line] if line.starts_with("spend 1111")), "{added:?}");
}

#[test]
fn polling_alone_finds_each_arrival_and_its_earlier_parent() {
    let (node, mut follower) = start();
    node.state().hides_changes = false;
    for (number, tx) in (0..).zip(node.transactions(107)) {
        node.state().mempool.push(tx.clone());
        sleep(PAUSE);
        poll(&mut follower);
        let mempool = &follower.view().mempool;
        assert_eq!(mempool.number_of(txid(&tx)), Some(number));
        assert_eq!(const_hex::encode(mempool.transaction(txid(&tx)).unwrap()), tx["hex"]);
    }
}

#[test]
fn what_comes_and_goes_within_a_round_counts_as_it_ends() {
    let (node, mut follower) = start();
    let txs = node.transactions(103);
    node.state().mempool = txs[..2].into();
    follower.handle().refresh();
    poll(&mut follower);
    node.state().mempool = txs[1..3].into();
    let notices = [(0, "R"), (1, "R"), (1, "A"), (2, "A"), (2, "R"), (2, "A")];
    notify(&follower, notices.map(|(place, kind)| (txid(&txs[place]), kind)));
    assert_eq!(poll(&mut follower).removed, [txid(&txs[0])]);
    assert_eq!(follower.view().mempool.numbers(), 1..3);
}

#[test]
fn a_block_an_unknown_notice_or_a_flood_brings_a_listing() {
    for (kind, count) in [("C", 1), ("?", 1), ("R", 200_001), ("", 0)] {
        let (node, mut follower) = start();
        let tx = node.transactions(104).remove(1);
        node.state().mempool = vec![tx.clone()];
        node.state().tip += u32::from(count == 0);
        notify(&follower, vec![(Hash256::default(), kind); count]);
        poll(&mut follower);
        assert!(holds(&follower, &tx), "{kind}");
    }
}

#[test]
fn what_could_not_be_read_is_tried_again() {
    for lacking in ["/hex", "/vin/0/prevout"] {
        let (node, mut follower) = start();
        let tx = node.transactions(103).remove(0);
        node.state().mempool = vec![tx.clone()];
        node.state().mempool[0].pointer_mut(lacking).unwrap().take();
        follower.handle().refresh();
        assert_eq!(poll(&mut follower), Round::default());
        node.state().mempool = vec![tx.clone()];
        sleep(PAUSE);
        poll(&mut follower);
        assert!(holds(&follower, &tx), "{lacking}");
    }
}

#[test]
fn a_refusal_or_a_wrong_transaction_is_an_error_and_no_refresh() {
    let (node, mut follower) = start();
    let txs = node.transactions(103);
    let ticket = follower.handle().refresh();
    for (refuses, hex) in [(Some("getrawtransaction"), &txs[0]["hex"]), (None, &txs[1]["hex"])] {
        node.state().refuses = refuses;
        node.state().mempool = txs[..1].into();
        node.state().mempool[0]["hex"] = hex.clone();
        assert!(follower.poll(|_| Ok(())).is_err());
        assert!(!follower.view().is_mempool_up && follower.view().refreshed < ticket);
    }
    node.state().mempool = txs[..1].into();
    poll(&mut follower);
    assert!(holds(&follower, &txs[0]) && follower.view().refreshed == ticket);
}

#[test]
fn a_block_that_comes_during_a_listing_is_reported_first() {
    let (node, mut follower) = start();
    let tx = node.transactions(103).remove(0);
    node.state().mempool = vec![tx.clone()];
    notify(&follower, [(txid(&tx), "A")]);
    poll(&mut follower);
    node.state().trigger = Some(("getrawmempool", |state| {
        state.tip = 103;
        state.mempool.clear();
    }));
    follower.handle().refresh();
    let round = poll(&mut follower);
    assert_eq!((round.connected.len(), round.removed), (1, vec![txid(&tx)]));
}

#[test]
fn a_slow_mempool_is_loading_until_all_of_it_is_read() {
    let node = MockNode::start(102);
    // One more than a request takes, and the first request outlasts a round.
    let last = node.transactions(103).remove(0);
    node.state().mempool = (0..250).map(plain_spend).chain([last.clone()]).collect();
    node.state().trigger = Some(("getrawtransaction", |_| sleep(Duration::from_secs(1))));
    let mut follower = Follower::of_node(node.client(), &Job::new()).with_mempool_rows();
    let check = |event: ChainEvent| {
        if let ChainEvent::View(view) = event {
            assert!(view.is_mempool_loading || view.mempool.number_of(txid(&last)).is_some());
        }
        Ok(())
    };
    follower.poll(check).unwrap();
    assert!(holds(&follower, &last));
}

#[test]
fn the_mempool_of_a_node_behind_the_consumer_is_not_reported() {
    let node = MockNode::start(102);
    node.state().mempool = node.transactions(103);
    let known = [(103, hash_at(103, false).parse().unwrap())];
    let follower = Follower::of_node(node.client(), &Job::new()).with_changes(100, known);
    assert_eq!(poll(&mut follower.with_mempool([])), Round::default());
}

#[test]
fn more_outputs_than_a_request_takes_are_all_looked_up() {
    let node = MockNode::start(102);
    let outputs = Vec::from_iter((0..2001).map(|vout| OutPoint { txid: Hash256::default(), vout }));
    assert_eq!(node.client().are_unspent(&outputs).unwrap(), [false; 2001]);
}
