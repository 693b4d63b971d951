//! `koblitz explain`

use std::ffi::OsStr;

use crate::support::*;

fn explain(txid: &str, source: impl AsRef<OsStr>) -> Call {
    koblitz("explain --wallet").arg(regtest("wallet.json")).arg(txid).arg(source)
}

fn case(description: &str) -> String {
    let cases = text(regtest("cases.csv"));
    records(&cases).iter().find(|row| row["description"] == description).unwrap()["txid"].into()
}

#[test]
fn agrees_with_every_bundled_case() {
    let cases = text(regtest("cases.csv"));
    let table = table();
    for case in records(&cases).iter().filter(|case| case["branch"] == "main") {
        let verdict = match case["payments_found"] {
            "0" => "It does not pay the wallet".into(),
            count => format!("It pays the wallet with {count} output"),
        };
        let height = format!("at height {}", case["height"]);
        let run = explain(case["txid"], regtest("")).ok().prints(&[&verdict, &height]);
        match records(&table).iter().find(|row| row["txid"] == case["txid"]) {
            Some(row) => run.prints(&[row["tweak"], "counts, with the key", "was expected at"]),
            None if case["result"] == "no_taproot_output" => run.prints(&["no taproot output"]),
            None => run.prints(&["Tweak: none"]),
        };
    }
}

#[test]
fn tells_which_inputs_count() {
    let out = explain(&case("p2wsh + p2tr-key"), regtest("")).ok().out;
    assert_eq!(
        (out.matches("does not count").count(), out.matches("counts, with").count()),
        (1, 1)
    );
}

#[test]
fn a_wallet_without_the_label_is_told_what_to_try() {
    let scratch = Scratch::new();
    let mut wallet: serde_json::Value =
        serde_json::from_str(&text(regtest("wallet.json"))).unwrap();
    wallet["labels"].take();
    let path = scratch.write("wallet.json", wallet.to_string());
    let call = || koblitz("explain --wallet").arg(&path).arg(case("label 1")).arg(regtest(""));
    call().ok().prints(&["does not pay the wallet: no output", "--labels"]);
    call().words("--labels 50").ok().prints(&["pays the wallet: k = 0, label 1", "40 more labels"]);
}

#[test]
fn a_table_has_no_inputs_and_lacks_transactions_without_a_tweak() {
    explain(&case("three payments"), "-")
        .input(table())
        .ok()
        .prints(&["Inputs: unknown", "3 outputs"]);
    explain(&case("p2wsh"), "-").input(table()).fails(&["is not here", "have a tweak"]);
    explain(&case("p2wsh"), regtest("")).words("--from 105").fails(&["heights 105 to 114"]);
}

#[test]
fn outputs_that_repeat_a_key_share_their_k() {
    let txid = "809a12e6b408cb10782a85d3056f596c6e84c21bf9580addc7f043723c08348f";
    let call = explain(txid, awkward("repeated-key.txs.hex"));
    let run = call.arg("--spent").arg(awkward("repeated-key.spent.hex")).ok();
    run.prints(&["  a3d4be11", "8b2663  k = 1, no label"]);
}
