//! `wallet`, `coins`, `watch` and `sweep` on the bundled chain.

use std::path::PathBuf;

use crate::replay::{Replay, Rest, Stage};
use crate::support::*;

const PHRASE: &str = "abandon abandon abandon abandon abandon abandon abandon abandon abandon \
                      abandon abandon about";
const ADDRESS: &str = "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080";

fn with_wallet(words: &str) -> Call {
    let (command, rest) = words.split_once(' ').unwrap_or((words, ""));
    koblitz(command).arg("--wallet").arg(regtest("wallet.json")).words(rest)
}

fn index_in(scratch: &Scratch) -> PathBuf {
    let index = scratch.path().join("index");
    koblitz("index --into").arg(&index).arg(regtest("blocks")).ok();
    index
}

#[test]
fn coins_are_the_payments_less_what_is_spent_from_every_source() {
    let scratch = Scratch::new();
    let node = Replay::start(Stage::AfterReorg, Rest::Full);
    let coins = |words: &str| with_wallet("coins --format csv").words(words);
    let all = coins("--all").arg(regtest("blocks")).ok();
    let all = all.says(&[
        "Balance: 440,305,101 sat in 36 coins",
        "as of block 114",
        "label 0 (change): ",
    ]);
    assert!(all.out.starts_with(
        "height,txid,vout,output_key,value,label,priv_key_tweak,block_hash,time,spent_txid,\
         spent_height,reused\n"
    ));
    let mut found = all.payments();
    let mut expected = expected_payments();
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    assert_eq!(coins("--all").arg(node.url()).ok().out, all.out);

    let index = index_in(&scratch);
    let unspent = coins("").arg(&index).ok().out;
    let mut kept = records(&all.out);
    kept.retain(|coin| coin["spent_height"].is_empty());
    assert_eq!(records(&unspent), kept);
    let quick = coins("--quick --dust 330").arg(&index).ok().says(&["no unspent", "330 sat"]);
    assert_eq!(quick.out, unspent);
    coins("--quick").arg(regtest("blocks")).fails(&["only an index can skip"]);
}

#[test]
fn a_source_without_spends_is_refused() {
    let scratch = Scratch::new();
    with_wallet("coins").arg(scratch.write("table.csv", table())).fails(&["no spends"]);
    let old = regtest("../../crates/koblitz-chain/tests/fixtures/index-v1");
    with_wallet("coins").arg(old).fails(&["koblitz index --upgrade"]);
}

#[test]
fn a_state_undoes_a_reorg_and_succeeds_with_nothing_new() {
    let scratch = Scratch::new();
    let coins = || with_wallet("coins --all --format csv --state").arg(scratch.path().join("s"));
    coins().arg(Replay::start(Stage::BeforeReorg, Rest::Full).url()).ok().says(&["block 110"]);
    let resumed = coins().arg(regtest("blocks")).ok().says(&["from height 109 on were undone"]);
    assert_eq!(
        resumed.out,
        with_wallet("coins --all --format csv").arg(regtest("blocks")).ok().out
    );
    assert_eq!(
        coins().arg(regtest("blocks")).ok().says(&["scanned 0 tweak rows"]).out,
        resumed.out
    );
}

#[test]
fn watch_prints_each_event_once_and_replays_on_request() {
    let scratch = Scratch::new();
    let index = index_in(&scratch);
    let watch = |words: &str| {
        with_wallet("watch --state").arg(scratch.path().join("s")).words(words).arg(&index)
    };
    let first = watch("--to 108").ok().prints(&[r#"{"number":1,"event":"confirmed","outpoint":"#]);
    let second = watch("--to 114").ok().prints(&[r#""event":"tip","height":114,"#]);
    assert_eq!(watch("--to 114").ok().out, "");
    assert_eq!(watch("--to 114 --after 0").ok().out, first.out + &second.out);
    watch("--to 110").fails(&["cannot end at 110"]);
    watch("--after 9999").fails(&["event 9999 has not happened"]);
    let files = with_wallet("watch --state").arg(scratch.path().join("s")).arg(regtest("blocks"));
    files.fails(&["only a node or an index"]);
}

#[test]
fn a_passphrase_file_means_the_same_however_it_was_saved() {
    let scratch = Scratch::new();
    let wallet = |passphrase: &[u8]| {
        let file = scratch.write("passphrase", passphrase);
        koblitz("wallet --phrase - --labels 3 --passphrase").arg(file).input(PHRASE)
    };
    let plain = wallet("pä ss".as_bytes()).ok().says(&["Fingerprint: ", "Address: sp1"]);
    for saved in ["pä ss\n".as_bytes(), "\u{feff}pä ss\r\n".as_bytes(), &utf16("pä ss\r\n")] {
        assert_eq!(wallet(saved).ok().out, plain.out);
    }
    assert_ne!(wallet("pä ss ".as_bytes()).ok().says(&["white space"]).out, plain.out);
    wallet(b"p\xe4 ss").fails(&["save it as UTF-8"]);
    wallet(b"one\ntwo").fails(&["one line"]);
    koblitz("wallet --phrase - --passphrase -").input(PHRASE).fails(&["not both"]);
    let mistaken = koblitz("wallet --phrase - --passphrase hunter2").input(PHRASE).fails(&["open"]);
    assert!(!mistaken.err.contains("hunter2"));
}

#[test]
fn a_range_of_labels_prints_one_address_a_line() {
    let one = |label: u32| with_wallet(&format!("address --label {label}")).ok().out;
    let range = with_wallet("address --labels 1-3").ok().says(&["--labels 3"]);
    assert_eq!(range.out, [1, 2, 3].map(one).concat());
    assert_eq!(with_wallet("address --labels 3-1").run().code, Some(2));
}

#[test]
fn a_sweep_says_what_it_does_and_names_the_flag_that_it_needs() {
    let sweep = |words: &str| with_wallet("sweep").words(words).arg(regtest("blocks"));
    let unsigned = sweep(&format!("{ADDRESS} --fee-rate 2")).ok().prints(&["cHNidP8"]);
    unsigned.says(&["Amount: ", "Fee: ", "heights 0 to 114", "3 labels from 0 to 1,001,337"]);
    let signing = sweep(&format!("{ADDRESS} --fee-rate 2")).words("--sign");
    signing
        .arg(regtest("wallet.json"))
        .ok()
        .prints(&["020000000001"])
        .says(&["not been broadcast"]);
    sweep(&format!("{ADDRESS} --fee-rate 2 --sign -")).input(PHRASE).fails(&["another wallet"]);
    let early = sweep(&format!("{ADDRESS} --fee-rate 2 --to 106")).ok();
    let unspent = with_wallet("coins --format csv").arg(regtest("blocks")).ok().out;
    let kept = records(&unspent).iter().filter(|coin| coin["height"] <= "106").count();
    early.says(&[&format!("from {kept} coins")]);
    sweep(&format!("{ADDRESS} --fee-rate 1001")).fails(&["--max-fee "]);
    sweep("1BgGZ9tcN4rm9KBzDn7KprQz87SZ26SAMH --fee-rate 2").fails(&["another network"]);
}
