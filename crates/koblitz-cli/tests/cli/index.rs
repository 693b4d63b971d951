//! `index`, `verify` and `info DIR`, and nodes and indexes as sources.

use std::fs;
use std::path::Path;

use crate::replay::{Replay, Rest, Stage};
use crate::support::*;

fn index(dir: &Path) -> Call {
    koblitz("index --into").arg(dir)
}

#[test]
fn an_index_is_built_described_verified_and_scanned() {
    let scratch = Scratch::new();
    let dir = scratch.path().join("new/index");
    index(&dir).words("--to 105").arg(regtest("blocks")).ok().says(&["regtest heights 0 to 105"]);
    for _ in 0..2 {
        index(&dir).arg(regtest("blocks")).ok().says(&["heights 0 to 114", "33 tweak rows"]);
    }
    let facts =
        ["version 2", "regtest", "0 to 114", "43d440ae", "Rows:        33", "2 Parquet files"];
    koblitz("info").arg(&dir).ok().prints(&facts);
    koblitz("verify").arg(&dir).ok().prints(&["sound", "33 tweak rows"]);
    let run = scan(&dir).ok().says(&["115 blocks, ending with 43d440ae"]);
    assert!(run.payments() == expected_payments() && !run.err.contains("candidate"));
    assert_eq!(scan(&dir).words("--from 105 --to 109").ok().payments(), expected_within(105, 109));
    assert_eq!(tweaks(&dir).ok().out, table());
    scan(&dir).words("--to 115").fails(&["heights 0 to 114"]);

    let file = dir.join("rows/0000106-0000114-9.parquet");
    let mut bytes = fs::read(&file).unwrap();
    bytes[40] ^= 1;
    fs::write(&file, bytes).unwrap();
    koblitz("verify").arg(&dir).fails(&["0000106-0000114-9.parquet", "damaged"]);
    scan(&dir).fails(&["0000106-0000114-9.parquet", "damaged"]);
    index(&dir).words("--rewind 106").arg(regtest("blocks")).ok();
    assert_eq!(scan(&dir).ok().payments(), expected_payments());
}

#[test]
fn a_rewind_that_the_source_cannot_make_good_drops_nothing() {
    let scratch = Scratch::new();
    let [whole, partial] = ["whole", "partial"].map(|name| scratch.path().join(name));
    index(&partial).words("--from 500").arg(regtest("blocks")).fails(&["ends below height 500"]);
    index(&partial).words("--from 108").arg(regtest("blocks")).ok();
    index(&whole).arg(regtest("blocks")).ok();
    index(&whole).words("--rewind 105").arg(&partial).fails(&["cannot replace block 105"]);
    index(&whole).words("--rewind 105 --from 110").arg(regtest("blocks")).fails(&["gap"]);
    let node = Replay::start(Stage::AfterReorg, Rest::Off);
    index(&whole).words("--rewind 105 --follow").arg(node.url()).fails(&["--cookie"]);
    assert_eq!(scan(&whole).ok().payments(), expected_payments());
}

#[test]
fn a_partial_index_refuses_an_older_wallet_beside_any_other() {
    let scratch = Scratch::new();
    let dir = scratch.path().join("index");
    index(&dir).words("--from 108").arg(regtest("blocks")).ok();
    let born = text(regtest("wallet.json")).replacen('{', r#"{"birth_height": 100,"#, 1);
    scan(&dir).ok().says(&["below 108 are not indexed"]);
    scan(&dir).arg("--wallet").arg(scratch.write("born", born)).fails(&["birth height 100"]);
}

#[test]
fn a_table_is_marked_unanchored_and_needs_heights() {
    let scratch = Scratch::new();
    let dir = scratch.path().join("index");
    let bare = select(&table(), "txid,tweak,taproot_outputs").join("\n");
    let bare = format!("txid,tweak,taproot_outputs\n{bare}");
    index(&dir).arg("-").input(bare).fails(&["needs heights"]);
    index(&dir).arg("-").input(table()).ok();
    koblitz("info").arg(&dir).ok().prints(&["Network:     unknown", "Unanchored:  102 to 113"]);
    koblitz("verify").arg(&dir).ok().says(&["102 to 113 are unanchored"]);
}

#[test]
fn credentials_come_from_a_file_or_the_environment_only() {
    let replay = Replay::start(Stage::AfterReorg, Rest::Off);
    let scratch = Scratch::new();
    let cookie = scratch.write("cookie", "user:password");
    let run = scan(replay.url()).arg("--cookie").arg(&cookie).ok();
    assert_eq!(run.payments(), expected_payments());
    let mut call = tweaks(replay.url());
    call.command.env("KOBLITZ_RPC_USER", "user").env("KOBLITZ_RPC_PASSWORD", "password");
    assert_eq!(call.ok().out, table());
    let run = scan(replay.url().replace("//", "//user:hunter2@")).fails(&["--cookie"]);
    assert!(!run.err.contains("hunter2"));
    for mistake in ["user:hunter2@localhost:8332", "sp(hunter2)"] {
        assert!(!scan(mistake).fails(&["a source is a path"]).err.contains("hunter2"));
    }
}

#[test]
fn a_mistake_makes_no_folder() {
    let replay = Replay::start(Stage::AfterReorg, Rest::Off);
    let scratch = Scratch::new();
    let dir = scratch.path().join("index");
    index(&dir).arg(scratch.path().join("absent")).fails(&["absent"]);
    index(&dir).arg(replay.url()).fails(&["--cookie"]);
    index(&dir).arg("--follow").arg(regtest("blocks")).fails(&["--follow needs a node"]);
    koblitz("info").arg(scratch.path()).fails(&["not an index"]);
    koblitz("verify").arg(&dir).fails(&["index: "]);
    assert!(!dir.exists());
}

#[cfg(unix)]
#[test]
fn a_follower_takes_a_reorg_keeps_other_writers_out_and_ends_on_a_signal() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let replay = Replay::start(Stage::BeforeReorg, Rest::Full);
    let scratch = Scratch::new();
    let mut call = index(scratch.path()).arg("--follow").arg(replay.url());
    let mut follower = call.command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut said = vec![lines.next().unwrap()];
    let second = index(scratch.path()).arg(regtest("blocks")).run();
    replay.settings().stage = Stage::AfterReorg;
    said.extend(lines.by_ref().take(2));
    let kill = format!("kill -INT {}", follower.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    assert!(follower.wait().unwrap().success());

    said.extend(lines);
    let wanted = ["heights 0 to 110", "Replaced the blocks from height 109", "heights 0 to 114"];
    assert!(said.len() == 3 && said.iter().zip(wanted).all(|(a, b)| a.contains(b)), "{said:?}");
    assert_eq!(second.says(&["another writer"]).code, Some(1));
    assert_eq!(scan(scratch.path()).ok().payments(), expected_payments());
}

/// The system itself refuses the write, through a limit on the size of files.
#[cfg(unix)]
#[test]
fn a_refused_write_leaves_the_index_whole() {
    let scratch = Scratch::new();
    index(scratch.path()).words("--to 103").arg(regtest("blocks")).ok();
    let mut call = koblitz("");
    call.command = std::process::Command::new("sh");
    let script = r#"trap '' XFSZ; ulimit -f 4; exec "$0" index --into "$1" "$2""#;
    call.command.args(["-c", script, env!("CARGO_BIN_EXE_koblitz")]);
    call.arg(scratch.path()).arg(regtest("blocks")).fails(&["staging", "too large"]);
    assert_eq!(fs::read_dir(scratch.path().join("staging")).unwrap().count(), 0);
    koblitz("verify").arg(scratch.path()).ok().prints(&["heights 0 to 103"]);
    index(scratch.path()).arg(regtest("blocks")).ok();
    assert_eq!(scan(scratch.path()).ok().payments(), expected_payments());
}
