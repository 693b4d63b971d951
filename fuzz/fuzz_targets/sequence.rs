//! Messages of the ZMQ topic `sequence`, between markers. Whatever they claim, no transaction is
//! added twice, and the follower ends with the node's mempool.
//!
//! Each starts with a byte that says which of eight transactions the node has by then, and with its
//! number. A body whose first byte is below 8 is about that transaction.
#![no_main]

use std::collections::HashSet;
use std::sync::LazyLock;

use koblitz_chain::{ChainEvent, Follower, Hash256, Job};
use koblitz_fuzz::{node, parts};
use serde_json::Value;

/// Those of block 103 that have a tweak.
static TRANSACTIONS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let rows = include_str!("../../examples/regtest/tweaks.csv");
    let all = node().0.transactions(103).into_iter();
    all.filter(|transaction| rows.contains(&txid(transaction).to_string())).collect()
});

fn txid(transaction: &Value) -> Hash256 {
    transaction["txid"].as_str().unwrap().parse().unwrap()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (node, client) = node();
    node.state().mempool.clear();
    let mut follower = Follower::of_node(client, &Job::new().threads(1)).with_mempool_rows();
    let mut reported = HashSet::new();
    let mut deliver = |body: &[u8], number: &[u8]| {
        follower.handle().sequence(body, number);
        let record = |event: ChainEvent| {
            match event {
                ChainEvent::MempoolRemoved(txids) => reported.retain(|txid| !txids.contains(txid)),
                ChainEvent::MempoolAdded(changes) => {
                    assert!(changes.rows.rows().all(|row| reported.insert(row.txid())));
                }
                _ => {}
            }
            Ok(())
        };
        follower.poll(record).unwrap();
    };

    for message in parts(data).into_iter().take(8) {
        let Some((&held, rest)) = message.split_first() else { continue };
        let held = (0..8).filter(|place| held >> place & 1 == 1);
        node.state().mempool = held.map(|place| TRANSACTIONS[place].clone()).collect();
        match rest.split_at(rest.len().min(4)) {
            (number, &[place @ ..8, ref rest @ ..]) => {
                let txid = txid(&TRANSACTIONS[usize::from(place)]).to_display();
                deliver(&[&txid, rest].concat(), number);
            }
            (number, body) => deliver(body, number),
        }
    }
    // A message without a number is a gap, after which the mempool is listed.
    deliver(&[], &[]);
    let expected = HashSet::from_iter(node.state().mempool.iter().map(txid));
    assert_eq!(reported, expected);
    assert_eq!(follower.view().mempool.count(0..u64::MAX), expected.len());
});
