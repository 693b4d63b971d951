//! Spends and other outputs, against Bitcoin Core's own decoding of the same blocks.

use std::error::Error as _;

use koblitz_chain::{ErrorKind, Hint, Job, Node, NodeOptions, Source};
use serde_json::{Value, json};

use crate::replay::{Replay, Rest, Stage, regtest};

fn node(replay: &Replay) -> Node {
    Node::new(&replay.url(), NodeOptions::new().password("user", "password")).unwrap()
}

/// One line for each taproot output and each spend of one, sorted.
fn decoded_by_core(node: &Node, with_coin_heights: bool) -> Vec<String> {
    let call = |method, params: &[Value]| node.call::<Value>(method, params).unwrap().unwrap();
    let key = |output: &Value| {
        output["scriptPubKey"]["hex"].as_str()?.strip_prefix("5120").map(String::from)
    };
    let mut lines = vec![];
    for height in 0..=114 {
        let block = call("getblock", &[call("getblockhash", &[json!(height)]), json!(3)]);
        for tx in block["tx"].as_array().unwrap() {
            let txid = tx["txid"].as_str().unwrap();
            for output in tx["vout"].as_array().unwrap() {
                let sats = (output["value"].as_f64().unwrap() * 1e8).round();
                lines.extend(
                    key(output).map(|key| format!("{height} {txid}:{} {key} {sats}", output["n"])),
                );
            }
            for input in tx["vin"].as_array().unwrap() {
                let Some(key) = key(&input["prevout"]) else { continue };
                let coin = format!("{}:{}", input["txid"].as_str().unwrap(), input["vout"]);
                let made = input["prevout"]["height"].as_u64().filter(|_| with_coin_heights);
                lines.push(format!("{height} {txid} spends {coin} {} {made:?}", &key[..16]));
            }
        }
    }
    lines.sort();
    lines
}

fn decoded_by_us(mut source: Source) -> Vec<String> {
    let mut lines = vec![];
    let mut others = 0;
    let mut blocks = 0;
    let summary = Job::new().changes(&mut source, |changes, _| {
        for row in changes.rows.rows() {
            for output in row.outputs().unwrap() {
                let place =
                    format!("{} {}:{}", row.height().unwrap(), row.txid(), output.vout.unwrap());
                lines.push(format!(
                    "{place} {} {}",
                    const_hex::encode(output.key),
                    output.value.unwrap()
                ));
            }
        }
        for other in &changes.others {
            let key = const_hex::encode(other.key);
            lines.push(format!(
                "{} {} {key} {}",
                other.height.unwrap(),
                other.outpoint,
                other.value
            ));
        }
        for spend in &changes.spends {
            let coin = format!("{} {:016x} {:?}", spend.outpoint, spend.prefix, spend.coin_height);
            lines.push(format!("{} {} spends {coin}", spend.height.unwrap(), spend.txid));
        }
        others += changes.others.len();
        blocks += changes.blocks().len();
        Ok(())
    });
    assert_eq!((summary.unwrap().rows, blocks), (33, 115));
    assert!(others > 0 && lines.iter().any(|line| line.contains("spends")));
    lines.sort();
    lines
}

#[test]
fn every_source_of_blocks_gives_all_taproot_outputs_and_their_spends() {
    let over_rpc = Replay::start(Stage::AfterReorg, Rest::Off);
    let expected = decoded_by_core(&node(&over_rpc), true);
    assert_eq!(decoded_by_us(Source::open(regtest("blocks")).unwrap()), expected);
    assert_eq!(decoded_by_us(node(&over_rpc).source().unwrap()), expected);

    let over_rest = Replay::start(Stage::AfterReorg, Rest::Full);
    let expected = decoded_by_core(&node(&over_rpc), false);
    assert_eq!(decoded_by_us(node(&over_rest).source().unwrap()), expected);
}

#[test]
fn rows_alone_are_not_taken_for_blocks_without_spends() {
    let mut table = Source::from_batches([Ok(Default::default())]);
    let error = Job::new().changes(&mut table, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
}

#[test]
fn an_error_keeps_its_source_and_leaves_its_hint_to_the_front_end() {
    let missing = Source::open(regtest("missing")).unwrap_err();
    assert!(missing.source().unwrap().is::<std::io::Error>());

    let mut blocks = Source::open(regtest("blocks")).unwrap();
    let error = Job::new().from_height(115).tweaks(&mut blocks, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.hint(), Some(Hint::Range));
    assert!(error.to_string().ends_with("with from_height and to_height"), "{error}");
    assert!(error.describe(|_| Some("the slider".into())).ends_with("with the slider"));
}
