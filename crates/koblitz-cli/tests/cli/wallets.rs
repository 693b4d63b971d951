//! Wallet files, labels, many wallets and addresses.

use serde_json::{Value, json};

use crate::support::*;

/// The bundled wallet's scan key as testnet WIF, and its spend key.
const KEYS: &str = "cSPpKZhYUSZXTcAakadfRVdUSVDD41dUhT2ttDBX5petpbGzh2Lv,02e8f74af1c31c2a8cf7fc34f981470b46e0064c5d4d91e7a3f61f462891e5b485";

/// The bundled wallet with these fields replaced, or removed where they are null.
fn wallet(changes: Value) -> String {
    let mut wallet: Value = serde_json::from_str(&text(regtest("wallet.json"))).unwrap();
    let fields = wallet.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    serde_json::to_string_pretty(&wallet).unwrap()
}

fn field(name: &str) -> String {
    serde_json::from_str::<Value>(&wallet(json!({}))).unwrap()[name].as_str().unwrap().into()
}

fn labels_found(file: impl AsRef<[u8]>, options: &str) -> Vec<String> {
    let scratch = Scratch::new();
    let run = scan_for(scratch.write("wallet", file), regtest("")).words(options).ok();
    let mut labels = select(&run.out, "label");
    labels.sort();
    labels.dedup();
    labels
}

#[test]
fn every_form_of_the_wallet_finds_the_same() {
    let shouted = format!("0x{}", field("scan_priv_key").to_uppercase());
    let forms = [
        wallet(json!({"spend_priv_key": null, "address": null})).into_bytes(),
        wallet(json!({"spend_pub_key": null, "name": "savings"})).into(),
        wallet(json!({"scan_priv_key": shouted, "labels": [1001337, "1"]})).into(),
        format!("\u{feff}{}", wallet(json!({})).replace('\n', "\r\n")).into(),
        utf16(&wallet(json!({}))),
    ];
    let scratch = Scratch::new();
    for form in forms {
        let run = scan_for(scratch.write("wallet", form), regtest("")).ok();
        assert_eq!(run.payments(), expected_payments());
    }
}

#[test]
fn change_is_always_scanned_and_other_labels_on_request() {
    let none = wallet(json!({"labels": null}));
    assert_eq!(labels_found(&none, ""), ["", "0"]);
    assert_eq!(labels_found(&none, "--labels 1"), ["", "0", "1"]);
    let high = wallet(json!({"labels": [1001337]}));
    assert_eq!(labels_found(high, "--labels 1000"), ["", "0", "1", "1001337"]);
    scan(regtest("")).words("--labels 4000000000").fails(&["wallet.json", "labels"]);
}

#[test]
fn a_descriptor_brings_its_labels_and_birth_height() {
    assert_eq!(labels_found(format!("sp({KEYS})"), ""), ["", "0"]);
    let saved = format!("\u{feff}# savings\r\n\r\n \"sp({KEYS})?ml=1\"\r\n");
    assert_eq!(labels_found(saved, ""), ["", "0", "1"]);

    let scratch = Scratch::new();
    let young = scratch.write("young", format!("sp({KEYS})?bh=111"));
    let run = scan_for(&young, regtest("")).ok().says(&["heights 111 to 114"]);
    assert_eq!(run.payments(), expected_within(111, 114));
    scan_for(&young, regtest("")).words("--from 3").ok().says(&["heights 3 to 114"]);
    scan(regtest("")).arg("--wallet").arg(young).ok().says(&["heights 0 to 114"]);
    let unborn = scratch.write("unborn", format!("sp({KEYS})?bh=500"));
    scan_for(unborn, regtest("")).fails(&["birth height 500"]);
}

#[test]
fn a_bad_wallet_is_refused_without_showing_its_keys() {
    let secret = field("scan_priv_key");
    let other = format!("{:064x}", 7);
    let cases = [
        (wallet(json!({"scan_priv_key": null})), "scan_priv_key is missing"),
        (wallet(json!({"scan_priv_key": secret[1..]})), "found 63"),
        (wallet(json!({"scan_priv_key": "0".repeat(64)})), "not a secret key"),
        (wallet(json!({"scan_priv_key": other})), "not the unlabelled address"),
        (wallet(json!({"spend_priv_key": other})), "not the public key"),
        (wallet(json!({"spend_pub_key": format!("02{:064x}", 5)})), "spend_pub_key"),
        (wallet(json!({"labels": [secret]})), "whole number"),
        (wallet(json!({"labels": 5})), "a list"),
        (wallet(json!({"label": [5]})), "under `labels`"),
        (wallet(json!({})).replacen('{', "{\"labels\": [],", 1), "twice"),
        (wallet(json!({})).replace('}', ""), "bad JSON"),
        (secret.clone(), "expected an sp(...)"),
        (String::new(), "expected an sp(...)"),
        (format!("\nsp({KEYS})#qqqqqqqq"), "line 2"),
        (format!("sp({KEYS})\nsp({})", KEYS.replace(",02", ",03")), "another wallet"),
    ];
    let scratch = Scratch::new();
    for (content, cause) in cases {
        let run =
            scan_for(scratch.write("bad.txt", content), regtest("")).fails(&["bad.txt", cause]);
        assert!(
            !run.err.contains(&secret[8..24]) && !run.err.contains(&KEYS[8..24]),
            "{}",
            run.err
        );
    }
    let run = scan_for(format!("sp({KEYS})"), regtest("")).fails(&["path of a file"]);
    assert!(!run.err.contains(&KEYS[8..24]));
}

#[test]
fn many_wallets_find_what_each_finds_alone() {
    let scratch = Scratch::new();
    let stranger = |n: u32| wallet(json!({"scan_priv_key": format!("{n:064x}"), "address": null}));
    let mut paths: Vec<_> =
        (1..=30).map(|n| scratch.write(&format!("{n}.json"), stranger(n))).collect();
    paths.push(scratch.write("all.json", wallet(json!({}))));
    paths.push(scratch.write("plain.txt", format!("sp({KEYS})")));
    scratch.write(".hidden", "not a wallet");

    let run = scan_for(scratch.path(), regtest("")).ok().says(&["for 32 wallets"]);
    let mut total = 0;
    for path in &paths[29..] {
        let suffix = format!(",{}", path.display());
        let own: Vec<_> = run.out.lines().filter_map(|line| line.strip_suffix(&suffix)).collect();
        assert_eq!(own, scan_for(path, regtest("")).ok().out.lines().skip(1).collect::<Vec<_>>());
        total += own.len();
    }
    assert!(total > 37 && run.payments().len() == total);
    assert!(select(&run.out, "height").is_sorted());

    scratch.write("notes.txt", "not a wallet");
    scan_for(scratch.path(), regtest("")).fails(&["notes.txt"]);
    scan_for(Scratch::new().path(), regtest("")).fails(&["no wallet files"]);
}

#[test]
fn a_wallets_name_cannot_become_a_formula() {
    let scratch = Scratch::new();
    scratch.write("=1+1", wallet(json!({})));
    let mut call = scan(regtest("")).words("--wallet =1+1");
    call.command.current_dir(scratch.path());
    call.ok().prints(&["priv_key_tweak,wallet\n", ",'=1+1\n"]);
}

#[test]
fn a_regtest_address_starts_with_sprt_on_request_and_is_read_back() {
    let address = |file: &std::path::Path| koblitz("address --wallet").arg(file);
    let bundled = regtest("wallet.json");
    let plain = field("address") + "\n";
    assert_eq!(address(&bundled).words("--network regtest").ok().out, plain);
    let sprt = address(&bundled).words("--sprt").ok().out;
    assert_eq!(sprt[..54], plain[..53].replace("tsp1", "sprt1"));

    let scratch = Scratch::new();
    let file = scratch.write("sparrow.json", wallet(json!({"address": sprt.trim()})));
    let run = scan_for(&file, regtest("")).ok();
    assert!(run.payments() == expected_payments() && !run.err.contains("another network"));
    assert_eq!(address(&file).ok().out, sprt);
}

#[test]
fn addresses_follow_the_files_network_and_warn_of_unscanned_labels() {
    let address = |file: &std::path::Path| koblitz("address --wallet").arg(file);
    let bundled = regtest("wallet.json");
    let scratch = Scratch::new();
    let plain = field("address") + "\n";
    assert_eq!(address(&bundled).ok().out, plain);
    assert_eq!(address(&scratch.write("descriptor", format!("sp({KEYS})"))).ok().out, plain);

    let listed = address(&bundled).words("--label 1").ok();
    assert!(
        listed.out != plain && listed.out[..50] == plain[..50] && !listed.err.contains("label")
    );
    address(&bundled).words("--label 2").ok().says(&["lacks label 2"]);
    address(&bundled).words("--label 0").ok().says(&["change"]);

    address(&bundled).words("--network mainnet").ok().says(&["another network"]);

    let nameless = scratch.write("nameless", wallet(json!({"address": null})));
    assert!(address(&nameless).ok().says(&["mainnet"]).out.starts_with("sp1"));
    assert_eq!(address(&nameless).words("--network signet").ok().out, plain);
}

#[test]
fn the_exports_of_other_programs_are_read() {
    for (name, from) in
        [("two-descriptors.txt", 103), ("signer-export.json", 0), ("other-field-names.json", 100)]
    {
        let run = scan_for(awkward(name), regtest("")).ok();
        assert_eq!(run.payments().len(), 31, "{name}");
        assert!(!run.err.contains("can spend"), "{name}");
        run.says(&[&format!("heights {from} to 114"), "add --labels N"]);
    }
}

#[test]
fn a_key_that_can_spend_is_noted_once() {
    let run = scan(regtest("")).arg("--wallet").arg(regtest("wallet.json")).ok();
    assert_eq!(run.err.matches("a key that can spend").count(), 1, "{}", run.err);
    assert!(!run.err.contains("--labels"), "{}", run.err);
}

#[test]
fn a_scan_that_finds_nothing_says_what_to_try() {
    scan(regtest("")).words("--to 50").ok().says(&["--labels", "network", "account", "range"]);
}

#[test]
fn too_many_labels_in_all_are_refused_before_any_is_computed() {
    let scratch = Scratch::new();
    for number in 0..32 {
        scratch.write(&number.to_string(), format!("sp({KEYS})?ml=1048575"));
    }
    scan_for(scratch.path(), regtest("")).fails(&["17 of these 32 wallets", "16777216 labels"]);
    for number in 0..32 {
        scratch.write(&number.to_string(), format!("sp({KEYS})"));
    }
    scan_for(scratch.path(), regtest("")).words("--labels 1048575").fails(&["17 of these 32"]);
}

#[test]
fn no_note_repeats_a_file_name_that_looks_secret() {
    let secret = field("scan_priv_key");
    let scratch = Scratch::new();
    let file = scratch.write(&secret, wallet(json!({"address": null, "network": "mainnet"})));
    let run = scan_for(file, regtest("")).ok().says(&["can spend", "another network"]);
    assert!(!run.err.contains(&secret[8..24]), "{}", run.err);
}

#[test]
fn no_argument_that_looks_secret_is_repeated() {
    let secret = field("scan_priv_key");
    let scratch = Scratch::new();
    scratch.write("wallet", wallet(json!({})));
    scratch.write("table", table());
    let calls = [
        "tweaks KEY",
        "KEY",
        "tweaks table KEY",
        "tweaks table --from KEY",
        "tweaks table --KEY",
        "tweaks table --backend KEY",
        "tweaks table --spent KEY",
        "scan table --wallet KEY",
        "scan table --wallet wallet --labels KEY",
        "explain KEY table --wallet wallet",
        "address --wallet wallet --network KEY",
        "verify KEY",
        "info KEY",
        "serve --config KEY",
    ];
    for form in [secret.clone(), format!("scan_key={secret}"), format!("a/{secret}.json")] {
        for words in calls {
            let mut call = koblitz(&words.replace("KEY", &form));
            call.command.current_dir(scratch.path());
            let run = call.run();
            assert!(matches!(run.code, Some(1 | 2)), "{words}: {}", run.err);
            assert!(!(run.out + &run.err).contains(&secret[8..24]), "{words}: {}", run.err);
        }
    }
}
