//! `koblitz serve` on a full mempool, from the stand-in for Bitcoin Core that the tests use.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use koblitz::silent_payments::Scanner;
use koblitz_chain::Hash256;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::binary::Binary;
use crate::data::replay::{Replay, Reply, Rest, Stage};
use crate::data::workload::{self, Workload};
use crate::data::{derived, secret};
use crate::harness::Timing::Constant;
use crate::harness::serve::Server;
use crate::harness::{Group, Measured, Mode, Record, Samples, Suite, os};
use crate::peers::ours;
use crate::text::figure;

pub const GROUP: Group = Group {
    name: "mempool",
    about: "`koblitz serve` on a mempool of 100,000 transactions, without ZMQ (slow)",
    rows,
};

const ROWS: [&str; 2] = ["loading 100,000 transactions", "an idle second with them"];
/// Every third transaction has a taproot output, and every so many of those pay the wallet.
const PAYMENT_INTERVAL: usize = 3 * 331;
/// Every input spends a taproot output with this key: the generator, whose y is even.
const INPUT_KEY: &str = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798";

/// The n-th transaction's txid and bytes.
fn transaction(nth: usize, workload: &Workload) -> Result<(Hash256, Vec<u8>)> {
    let outpoint = [&derived("parent", nth)[..], &[0; 4]].concat();
    let mut key = derived("key", nth);
    if nth.is_multiple_of(PAYMENT_INTERVAL) {
        let tag = Sha256::digest("BIP0352/Inputs");
        let message = [&tag[..], &tag, &outpoint, &[2], &const_hex::decode(INPUT_KEY)?].concat();
        let tweak = secret(&Sha256::digest(message).into()).public_key();
        key = Scanner::default().expected_outputs(&workload.keys, &tweak, 0)[0].unwrap_or(key);
    }
    let version = if nth.is_multiple_of(3) { 0x51 } else { 0 };
    let output = [&1000u64.to_le_bytes()[..], &[34, version, 32], &key].concat();
    let body = [&[1][..], &outpoint, &[0], &[0xff; 4], &[1], &output].concat();
    let txid = Sha256::digest(Sha256::digest([&[2, 0, 0, 0][..], &body, &[0; 4]].concat()));
    let whole = [&[2, 0, 0, 0, 0, 1][..], &body, &[1, 64], &[7; 64], &[0; 4]].concat();
    Ok((Hash256::from_wire(txid.into()), whole))
}

/// The bundled chain's node with this mempool, and a count of the bytes in its replies.
fn node(transactions: &[(Hash256, Vec<u8>)]) -> (Replay, Arc<AtomicUsize>) {
    let entry = |(txid, bytes): &(Hash256, Vec<u8>)| (txid.to_string(), const_hex::encode(bytes));
    let listing = Value::from_iter(transactions.iter().map(|(txid, _)| txid.to_string()));
    let by_txid: HashMap<_, _> = transactions.iter().map(entry).collect();
    let answer = move |call: &Value| {
        let result = match call["method"].as_str()? {
            "getmempoolinfo" => json!({"size": by_txid.len()}),
            "getrawmempool" => listing.clone(),
            "getrawtransaction" => json!(by_txid.get(call["params"][0].as_str()?)?),
            "gettxout" => json!({"scriptPubKey": {"hex": format!("5120{INPUT_KEY}")}}),
            _ => return None,
        };
        Some(json!({"id": call["id"], "result": result}))
    };
    let node = Replay::start(Stage::AfterReorg, Rest::Full);
    let bytes = Arc::new(AtomicUsize::new(0));
    let counted = bytes.clone();
    node.hook(move |_, recorded, settings| {
        let answer = match &settings.call {
            Value::Array(calls) => calls.iter().map(&answer).collect(),
            call => answer(call),
        };
        let reply = answer.map_or(recorded, |answer| Reply::text(200, &answer.to_string()));
        counted.fetch_add(reply.body().len(), Relaxed);
        reply
    });
    (node, bytes)
}

fn record(name: &str, time: Duration) -> Record {
    let samples = Samples::new(vec![time.as_nanos().max(1) as f64]);
    Record::new(name, Measured::new(ours(Constant).batch(), &samples), &[])
}

fn rows(suite: &mut Suite) -> Result<()> {
    let Some(binary) = Binary::find(suite, &ROWS.map(String::from))? else { return Ok(()) };
    if suite.settings.mode == Mode::Profile {
        return Ok(());
    }
    let workload = Workload::standard(workload::length(suite));
    let count = suite.size(100_000, 2000);
    let transactions = (0..count).map(|nth| transaction(nth, workload));
    let transactions = transactions.collect::<Result<Vec<_>>>()?;
    let (node, bytes) = node(&transactions);
    let cookie = binary.path("cookie");
    crate::files::write(&cookie, "user:password")?;
    let options = [format!("--node={}", node.url()), format!("--cookie={}", cookie.display())];

    suite.table("The server's processor time");
    let start = Instant::now();
    let server = Server::start(&binary.program, &binary.path("index"), &options)?;
    suite.step(ROWS[0], |_| server.wait_for("mempool_rows", count.div_ceil(3) as u64))?;
    let processor_time = || os::processor_time(&server.process.0).unwrap_or_default();
    let requests = node.count("");
    let loading = processor_time();
    let mut loaded = record(ROWS[0], loading);
    loaded.note(format!("{} s with the node's share", figure(start.elapsed().as_secs_f64())));
    loaded
        .note(format!("{requests} requests, with those for 115 blocks"))
        .goal("2,000 at most", requests <= 2000);

    let wallet = (workload.keys.scan_key().clone(), workload.keys.spend_key());
    let mut client = server.subscribe(&wallet, 0)?;
    let paid =
        transactions.iter().skip(suite.settings.plant_error.into()).step_by(PAYMENT_INTERVAL);
    ensure!(client.news()?.into_iter().eq(paid.map(|tx| tx.0)), "mempool: the results differ");
    suite.add(loaded);

    let seconds = suite.size(15, 1) as u32;
    let time_before = processor_time();
    let bytes_before = bytes.load(Relaxed);
    std::thread::sleep(Duration::from_secs(seconds.into()));
    let busy = (processor_time() - time_before) / seconds;
    let rate = (bytes.load(Relaxed) - bytes_before) as f64 / 1e3 / f64::from(seconds);
    let mut idle = record(ROWS[1], busy);
    idle.goal("under 1% of a core", !loading.is_zero() && busy < Duration::from_millis(10));
    idle.note(format!("{} kB from the node", figure(rate))).goal("under 300 kB", rate < 300.0);
    suite.add(idle);
    Ok(())
}
