//! Single blocks: raw with their spent outputs, or as `getblock` JSON.

use std::fs;

use koblitz::Backend;
use serde_json::Value;

use crate::node_files::{Stored, at, bundled};
use crate::support::*;

/// The recorded JSON-RPC replies to `getblock` for the main chain, by height.
fn getblock(verbosity: u8, heights: std::ops::RangeInclusive<u32>) -> Vec<String> {
    let log = String::from_utf8(unzstd(regtest("replies.jsonl.zst"))).unwrap();
    let hashes = select(&text(regtest("chain.csv")), "block_hash");
    let reply = |height: u32| {
        let hash = &hashes[height as usize];
        let lines = log.lines().filter(|line| line.contains(hash));
        let mut exchanges = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        let wanted = serde_json::json!([hash, verbosity]);
        let exchange = exchanges.find(|e| as_json(&e["request"])["params"] == wanted).unwrap();
        as_json(&exchange["body"]).to_string()
    };
    heights.map(reply).collect()
}

fn as_json(value: &Value) -> Value {
    value.as_str().map_or(value.clone(), |text| serde_json::from_str(text).unwrap())
}

fn raw(block: impl AsRef<[u8]>, spent: impl AsRef<[u8]>, scratch: &Scratch) -> Call {
    scan(scratch.write("block.bin", block)).arg("--spent").arg(scratch.write("spent.bin", spent))
}

fn block(height: u32) -> Stored {
    let blocks = bundled();
    blocks[at(&blocks, height)].clone()
}

#[test]
fn json_is_read_bare_wrapped_in_a_row_and_in_an_array() {
    let replies = getblock(3, 101..=114);
    let pretty = |reply: &String| {
        serde_json::to_string_pretty(&serde_json::from_str::<Value>(reply).unwrap()["result"])
            .unwrap()
    };
    let bare: Vec<_> = replies.iter().map(pretty).collect();
    for input in
        [replies.join("\n").into(), format!("[{}]", bare.join(",")).into(), utf16(&bare.concat())]
    {
        let run = scan("-").input(input).ok().says(&["heights 101 to 114 (14 blocks"]);
        assert_eq!(run.payments(), expected_payments());
    }
    let part = scan("-").input(replies.concat()).words("--from 104 --to 105").ok();
    assert_eq!(part.payments(), expected_within(104, 105));
    scan("-").input(replies.concat()).words("--from 100").fails(&["no block at height 100"]);
}

#[test]
fn incomplete_json_is_refused() {
    let replies = getblock(3, 103..=105);
    let all = replies.join("\n");
    scan("-").input([&*replies[0], &replies[2]].concat()).fails(&["gap", "105", "103"]);
    scan("-").input(&all[..all.len() - 50]).fails(&["line 3", "cut short"]);
    scan("-").input(format!("[{all}")).fails(&["cut short"]);
    scan("-").input(all.replace("prevout", "other")).fails(&["line 1", "`prevout`"]);
    scan("-")
        .input(all.replace("fdffffff", "feffffff").replace("00ffffffff", "00fffffffe"))
        .fails(&["damaged"]);
    scan("-").input(getblock(1, 103..=103).concat()).fails(&["getblock <hash> 3"]);
    let failure = r#"{"result": null, "error": {"code": -5, "message": "Block not found"}}"#;
    scan("-").input(failure).fails(&["Block not found"]);
    scan(regtest("wallet.json")).fails(&["getblock <hash> 3"]);
}

#[test]
fn a_raw_block_needs_its_own_spent_outputs() {
    let scratch = Scratch::new();
    let stored = block(106);
    let bytes = &stored.block[8..];
    let undo = &stored.undo;
    for form in [bytes.to_vec(), (const_hex::encode(bytes) + "\n").into()] {
        let run = raw(&form, undo, &scratch).ok().says(&["height 106 (1 block"]);
        assert_eq!(run.payments(), expected_within(106, 106));
        scan("-").input(form).fails(&["--spent"]);
    }
    raw(bytes, block(105).undo, &scratch).fails(&["spent.bin", "another block"]);
    raw(bytes, [], &scratch).fails(&["spent.bin", "ends too soon"]);
    raw(&bytes[..900], undo, &scratch).fails(&["block.bin", "at byte"]);
    raw(bytes, undo, &scratch).words("--from 107").fails(&["106 to 106"]);
    raw(table(), undo, &scratch).fails(&["block.bin", "neither"]);
}

#[test]
fn spent_outputs_of_the_right_shape_but_another_key_are_refused() {
    let scratch = Scratch::new();
    let stored = block(112);
    let reply: Value = serde_json::from_str(&getblock(3, 112..=112)[0]).unwrap();
    let script = &reply["result"]["tx"][1]["vin"][0]["prevout"]["scriptPubKey"]["hex"];
    let script = const_hex::decode(script.as_str().unwrap()).unwrap();
    let spent = |script: &[u8]| [&[2, 0, 1][..], &[0; 8], &[script.len() as u8], script].concat();
    let run = raw(&stored.block[8..], spent(&script), &scratch).ok();
    assert_eq!(run.payments(), expected_within(112, 112));
    let other = [&[0, 20][..], &[1; 20]].concat();
    raw(&stored.block[8..], spent(&other), &scratch).fails(&["spent.bin", "another script"]);
}

#[test]
#[ignore = "needs the outside test data"]
fn real_blocks_and_transactions_give_the_expected_tweaks_on_every_back_end() {
    let sets = [
        ("866342", 2241, "block", &["spent", "rev"][..]),
        ("739990", 1, "block", &["spent", "rev", "getblock3.json"]),
        ("757739", 0, "block", &["spent"]),
        ("361582", 0, "block", &["spent", "rev", "getblock3.json"]),
        ("txs-2024-1", 1026, "txs", &["spent"]),
        ("txs-2024-2", 1046, "txs", &["spent"]),
    ];
    for (name, rows, kind, forms) in sets {
        let file = |suffix: &str| outside(&format!("blocks/mainnet-{name}.{suffix}"));
        let columns = "txid,tweak,taproot_outputs";
        let expected = select(&text(file("tweaks.csv")), columns);
        assert_eq!(expected.len(), rows);
        for (backend, form) in Backend::available().flat_map(|b| forms.iter().map(move |f| (b, f)))
        {
            let call = match file(&format!("{form}.zst")) {
                json if form.ends_with("json") => tweaks(json),
                spent => tweaks(file(&format!("{kind}.zst"))).arg("--spent").arg(spent),
            };
            let out = call.words(&format!("--backend {backend}")).ok().out;
            assert!(select(&out, columns) == expected, "{name}, {form}, {backend}");
            let height = if kind == "block" { name } else { "" };
            assert!(select(&out, "height").iter().all(|cell| cell == height));
        }
        assert!(select(&tweaks(file("tweaks.csv")).ok().out, columns) == expected);
    }
}

#[test]
#[ignore = "needs the outside test data"]
fn a_pruned_mainnet_folder_takes_its_height_from_the_coinbase() {
    let file = |suffix: &str| outside(&format!("blocks/mainnet-866342.{suffix}"));
    let block = unzstd(file("block.zst"));
    let undo = unzstd(file("rev.zst"));
    let folder = Scratch::new();
    folder
        .write("blk04567.dat", [&undo[..4], &(block.len() as u32).to_le_bytes(), &block].concat());
    folder.write("rev04567.dat", undo);
    scan(folder.path()).fails(&["pruned", "709632", "--from 866342"]);
    let run = tweaks(folder.path()).words("--from 866342").ok().says(&["mainnet height 866342"]);
    let expected = fs::read_to_string(file("tweaks.csv")).unwrap();
    assert!(select(&run.out, "txid,tweak") == select(&expected, "txid,tweak"));
    scan(folder.path()).words("--from 866342").ok().says(&["another network", "Found 0 payments"]);
}
