//! Options, formats and exit codes, on the bundled chain.

use std::process::Stdio;

use koblitz::Backend;

use crate::support::*;

#[test]
fn finds_the_bundled_payments_on_every_back_end_and_thread_count() {
    for backend in Backend::available() {
        for threads in [1, 2, 16] {
            let options = format!("--backend {backend} --threads {threads}");
            let run = scan(regtest("blocks")).words(&options).ok();
            assert_eq!(run.payments(), expected_payments());
            assert!(
                run.out.starts_with("height,txid,vout,output_key,value,label,priv_key_tweak\n")
            );
            run.says(&[
                "regtest heights 0 to 114",
                "43d440aec6de956f",
                "33 tweak rows",
                "37 payments",
            ]);
        }
        assert_eq!(
            tweaks(regtest("blocks")).words(&format!("--backend {backend}")).ok().out,
            table()
        );
    }
}

#[test]
fn reports_labels_and_leaves_the_unlabelled_empty() {
    let mut labels = select(&scan(regtest("blocks")).ok().out, "label");
    labels.sort();
    labels.dedup();
    assert_eq!(labels, ["", "0", "1", "1001337"]);
}

#[test]
fn a_range_is_scanned_exactly_or_refused() {
    let blocks = || scan(regtest("blocks"));
    let run = blocks().words("--from 105 --to 109").ok().says(&["heights 105 to 109 (5 blocks"]);
    assert_eq!(run.payments(), expected_within(105, 109));
    let run = blocks().words("--from 108 --to 108").ok().says(&["height 108", "Found 0 payments"]);
    assert_eq!(run.out.lines().count(), 1);
    blocks().words("--to 115").fails(&["0 to 114", "115"]);
    blocks().words("--from 115").fails(&["0 to 114", "115"]);
    assert_eq!(blocks().words("--from 9 --to 8").fails(&["after its end"]).out, "");
}

#[test]
fn json_and_table_hold_what_csv_does() {
    let with = |format: &str| {
        koblitz(&format!("scan --format {format} --wallet"))
            .arg(regtest("wallet.json"))
            .arg(regtest(""))
    };
    let csv = with("csv").ok().out;
    let json: Vec<serde_json::Value> = serde_json::from_str(&with("json").ok().out).unwrap();
    let table = with("table").ok().out;
    assert_eq!((json.len(), table.lines().count()), (37, 38));
    for ((row, object), line) in records(&csv).iter().zip(&json).zip(table.lines().skip(1)) {
        for (name, cell) in row {
            assert_eq!(object[name].to_string().replace("null", "").trim_matches('"'), *cell);
        }
        let shown = ["height", "txid", "vout", "value"].map(|name| row[name]);
        assert_eq!(line.split_whitespace().take(4).collect::<Vec<_>>(), shown);
    }
    assert_eq!(with("json").words("--to 100").ok().out, "[]\n");
}

#[test]
fn tweaks_as_json_list_each_output() {
    let out = koblitz("tweaks --format json").arg(regtest("")).ok().out;
    let rows: Vec<serde_json::Value> = serde_json::from_str(&out).unwrap();
    let entry = |o: &serde_json::Value| format!("{}:{}:{}", o["vout"], o["output_key"], o["value"]);
    let outputs = rows.iter().map(|row| {
        let entries: Vec<_> =
            row["taproot_outputs"].as_array().unwrap().iter().map(entry).collect();
        entries.join(" ").replace('"', "")
    });
    assert_eq!(outputs.collect::<Vec<_>>(), select(&table(), "taproot_outputs"));
}

#[test]
fn info_lists_each_back_end_and_a_missing_one_is_refused() {
    let info = koblitz("info").ok().prints(Backend::NAMES).prints(&["(default)"]);
    for name in Backend::NAMES.iter().filter(|name| name.parse::<Backend>().is_err()) {
        assert!(info.out.contains("not on this CPU"));
        let run = scan(regtest("")).words(&format!("--backend {name}")).run().says(&[name, "CPU"]);
        assert_eq!((run.code, &*run.out), (Some(2), ""));
    }
}

#[test]
fn bad_arguments_exit_with_2() {
    for words in ["--backend abacus", "--threads 0", "--threads 1025", "--from x"] {
        assert_eq!(scan(regtest("")).words(words).run().code, Some(2), "{words}");
    }
}

#[test]
fn completions_know_the_commands_and_back_ends() {
    for shell in ["bash", "zsh", "fish"] {
        koblitz("completions").arg(shell).ok().prints(&["explain", "wallet", "portable"]);
    }
}

#[test]
fn what_is_not_a_source_is_named() {
    let scratch = Scratch::new();
    scan(scratch.path()).fails(&["no block files"]);
    scan(scratch.path().join("absent.csv")).fails(&["absent.csv"]);
    scan("-").fails(&["standard input", "empty"]);
    scan("-").input("some words\n").fails(&["not a known source"]);
    scan("-").input([0x1f, 0x8b, 8, 0]).fails(&["gzip"]);
    let run = scan(scratch.path().join("a\u{1b}[2Jb")).fails(&["\\u{1b}"]);
    assert!(!run.err.contains('\u{1b}'));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scan(regtest("")).command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(141), &[][..]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = scan(regtest("")).command.stdout(full).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the output"));
}
