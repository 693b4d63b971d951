//! An unconfirmed transaction and then, each after a marker, the scripts that it spends. The
//! follower must take from a node what the bindings take from the same bytes.
#![no_main]

use std::collections::HashSet;

use koblitz_chain::internals::SingleTransaction;
use koblitz_chain::{Follower, Hash256, Job};
use koblitz_fuzz::{check_error, node, parts};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let parts = parts(data);
    let (bytes, scripts) = parts.split_first().unwrap();
    let single = SingleTransaction::parse(bytes, scripts).map_err(check_error).ok();
    let txid = single.as_ref().map_or(Hash256::default(), |single| single.txid);

    let (node, client) = node();
    let hex = const_hex::encode(bytes);
    node.state().mempool = vec![json!({"txid": txid.to_string(), "hex": hex, "vin": []})];
    let Ok(outpoints) = client.inputs_of(&[txid]).map_err(check_error) else {
        assert!(single.is_none());
        return;
    };
    let outpoints = &outpoints[0];
    let inputs = outpoints.iter().zip(scripts).map(|(at, script)| {
        let prevout = json!({"scriptPubKey": {"hex": const_hex::encode(script)}});
        json!({"txid": at.txid.to_string(), "vout": at.vout, "prevout": prevout})
    });
    node.state().mempool[0]["vin"] = inputs.collect();

    let mut follower = Follower::of_node(client, &Job::new().threads(1)).with_mempool([]);
    let polled = follower.poll(|_| Ok(())).map_err(check_error);
    // No node holds a transaction that spends an output twice.
    let is_possible = HashSet::<_>::from_iter(outpoints).len() == outpoints.len();
    if let Some(single) = single.filter(|_| is_possible) {
        polled.unwrap();
        let batch = follower.view().mempool.batch(0..u64::MAX);
        let row = batch.rows().next();
        let row = row.map(|row| (row.tweak(), Vec::from_iter(row.outputs().unwrap())));
        assert_eq!(row, single.tweak.map(|tweak| (tweak.serialize(), single.outputs)));
    }
});
