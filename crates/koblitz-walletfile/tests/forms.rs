//! One wallet, as each program exports it and as people then save it.

use koblitz::silent_payments::Network;
use koblitz_walletfile::{MAX_FILE, WalletFile};

const SCAN: &str = "8f965c6009b975119ca05f6b2aeca73505d3110a2ea19b30abf4de310054e9c0";
const SCAN_PUBLIC: &str = "02d6a510dbb04d02ed2883d4cc7d9c6eb39205a6503b2c4b92798699b545b4a96c";
const SCAN_WIF: &str = "cSPpKZhYUSZXTcAakadfRVdUSVDD41dUhT2ttDBX5petpbGzh2Lv";
const MAINNET_WIF: &str = "L22prehh3NsGJAhKNApY4B8QpFuoPZXndQtRmnj1ahztZrAQr5Nf";
const SPEND: &str = "02e8f74af1c31c2a8cf7fc34f981470b46e0064c5d4d91e7a3f61f462891e5b485";
const SPEND_SECRET: &str = "b056f96c396a39190da9c058bd7d6b0aeaddf2e1cc2835116899abd75f6f490b";
const SPSCAN: &str = "tspscan1q37t9ccqfh963r89qta4j4m98x5zaxyg296sekv9t7n0rzqz5a8qq968hftcux8p23nmlcd8es9rsk3hqqex96nv3u73lv86x9zg7tdy9yucfq8";
const ADDRESS: &str = "tsp1qqtt22yxmkpxs9mfgs02vclvud6eeypdx2qajcjuj0xrfnd29kj5kcqhg7a90rscu92x00lp5lxq5wz6xuqrych2dj8n68aslgc5fred5s5whju95";

fn fill(template: &str) -> String {
    let names = [
        ("$SCAN_PUBLIC", SCAN_PUBLIC),
        ("$SCAN", SCAN),
        ("$WIF", SCAN_WIF),
        ("$MAINNET_WIF", MAINNET_WIF),
        ("$SPEND_SECRET", SPEND_SECRET),
        ("$SPEND", SPEND),
        ("$SPSCAN", SPSCAN),
        ("$ADDRESS", ADDRESS),
        ("$ZERO", &"0".repeat(64)),
    ];
    names.iter().fold(template.into(), |text, (name, value)| text.replace(name, value))
}

fn parse(template: &str) -> WalletFile {
    WalletFile::parse(fill(template).as_bytes()).unwrap_or_else(|e| panic!("{template}: {e}"))
}

/// Each with its labels and birth height.
const FORMS: &[(&str, &[u32], Option<u32>)] = &[
    ("# one key\nsp($SPSCAN)?bh=9&ml=1\n\n# two keys\nsp($WIF,$SPEND)?bh=7\n", &[0, 1], Some(7)),
    ("sp($WIF,$SPEND)\n$SPSCAN?ml=2&bh=5", &[0, 1, 2], Some(5)),
    ("$SPSCAN", &[0], None),
    ("$SPSCAN?bh=5\n$SPSCAN\n?bh=9\n&ml=1", &[0, 1], Some(5)),
    (
        r#"{"spscan": "$SPSCAN", "labels": [9, 2], "a": {"b": {"c": {"labels": [4]}}},
            "history": {"wallet": {"birth_height": 7}}}"#,
        &[0, 2, 4, 9],
        None,
    ),
    (
        "[bip352]\nspscan = '$SPSCAN'\nlabels = [\n 4, # a, b\n]\n[auth]\nlabel_count = 1",
        &[0, 1, 4],
        None,
    ),
    (r#"{"wallet": {"spscan": "$SPSCAN", "receiver": {"labels": [3]}}}"#, &[0, 3], None),
    (
        r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SPEND", "notes": {"labels": ["a"]}}"#,
        &[0],
        None,
    ),
    (r#"{"label": null, "descriptor": "sp($SPSCAN)"}"#, &[0], None),
    ("[0a1b2c3d/352'/1'/0']$SPSCAN\n", &[0], None),
    ("[0a1b2c3d/352h/1h/0h]\n$SPSCAN", &[0], None),
    ("sp(\n  $SPSCAN\n)?\nbh=3", &[0], Some(3)),
    ("sp($WIF,\n   $SPEND) # savings", &[0], None),
    ("Descriptor: “sp($SPSCAN)”", &[0], None),
    ("\"sp($WIF,$SPEND)\",,\n,,\n", &[0], None),
    (
        r#"{"chain": "XTN", "bip84": {"desc": "wpkh()"}, "bip352": {"spscan": "$SPSCAN"}}"#,
        &[0],
        None,
    ),
    (
        r#"{"label": "2024", "blockheight": 8, "devices": [{"label": "a"}],
            "descriptor": "sp([0a1b2c3d\/352\u0027]$SPSCAN)?bh\u003d9\u0026ml=1"}"#,
        &[0, 1],
        Some(8),
    ),
    (
        r#"{"sec_key_scan": "$SCAN", "pub_key_scan": "$SCAN_PUBLIC", "sec_key_spend": "$ZERO",
            "pub_key_spend": "$SPEND", "birth_height": 100, "last_scan": 114,
            "labels": {"02aa": {"address": "", "m": 4}, "03bb": {"M": 2}}}"#,
        &[0, 2, 4],
        Some(100),
    ),
    (
        "# BlindBit\n[network]\nchain = \"signet\"\n[auth]\nuser = 'u'\n[wallet]\n\
         spend_pub_key = \"$SPEND\"\nscan_secret_key = '$SCAN' # secret\nlabel_count = 3\n\
         birth_height = 840_000\n",
        &[0, 1, 2, 3],
        Some(840_000),
    ),
    ("descriptor = \"sp($SPSCAN)\"\nlabels = [\n 5,\n 6,\n]", &[0, 5, 6], None),
    (
        r#"{"version": 1, "wallet": {"scan_key": "$SCAN", "spend_key": {"Public": "$SPEND"},
            "birthday": 200000, "network": "signet", "seed_phrase": null}, "settings": {}}"#,
        &[0],
        Some(200_000),
    ),
    (r#"{"scan_key": "$SCAN", "spend_key": "$SPEND", "birthday": 1767225600}"#, &[0], None),
    (
        r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SPEND", "address": "$ADDRESS",
            "descriptor": "my own words", "scan_key": "$SCAN_PUBLIC", "blockheight": 900,
            "network": 5, "label": "Savings", "maxLabel": 1}"#,
        &[0, 1],
        None,
    ),
];

#[test]
fn every_form_gives_the_wallet_however_it_is_saved() {
    for &(template, labels, birth_height) in FORMS {
        let text = fill(template);
        let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        let saved: [Vec<u8>; 4] =
            [text.into(), windows.clone().into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for bytes in saved {
            let file = WalletFile::parse(&bytes).unwrap_or_else(|e| panic!("{template}: {e}"));
            let wallet = file.wallet([]).unwrap();
            assert_eq!(wallet.address(Network::Testnet).to_string(), ADDRESS, "{template}");
            assert_eq!(
                (wallet.labels(), file.birth_height()),
                (labels, birth_height),
                "{template}"
            );
            assert!(!file.can_spend(), "{template}");
        }
    }
}

#[test]
fn a_key_tells_the_network_before_a_field_does() {
    let network = |fields: &str| parse(&format!("{{{fields}}}")).network();
    let keys = r#""scan_key": "$SCAN", "pub_key_spend": "$SPEND""#;
    assert_eq!(network(keys), None);
    assert_eq!(network(&format!(r#"{keys}, "network": "bitcoin""#)), Some(Network::Mainnet));
    assert_eq!(network(r#""spscan": "$SPSCAN", "chain": "BTC""#), Some(Network::Testnet));
}

#[test]
fn a_bare_carriage_return_ends_a_comment() {
    assert_eq!(parse("# mine\r$SPSCAN?bh=3\r").birth_height(), Some(3));
}

#[test]
fn a_label_counts_once() {
    let file = parse(r#"{"spscan": "$SPSCAN", "labels": [9, 2, 9, 4]}"#);
    assert_eq!(Vec::from_iter(file.labels([9, 5])), [0, 2, 4, 9, 5]);
}

#[test]
fn a_key_that_can_spend_is_noticed() {
    let file =
        parse(r#"{"wallet": {"scan_key": "$SCAN", "spend_key": {"Secret": "$SPEND_SECRET"}}}"#);
    assert_eq!(file.spend_secret(), Some(&SPEND_SECRET.parse().unwrap()));
    assert!(file.can_spend() && !format!("{file:?}").contains(&SPEND_SECRET[..8]));
    assert!(parse(r#"{"spscan": "$SPSCAN", "mnemonic": "some words"}"#).can_spend());
    assert!(parse("sp($WIF,$WIF)").can_spend());
}

#[test]
fn a_refusal_says_what_was_found_and_quotes_no_key() {
    let cases = [
        ("sp($SPSCAN)\n\nsp($WIF,$SCAN_PUBLIC)", "line 3: this is another wallet"),
        (r#"{"spscan": "$SPSCAN", "scan_key": "$SPEND_SECRET"}"#, "another wallet"),
        ("$SPSCANq", "wrong character, length or checksum"),
        ("$ADDRESS", "found an address"),
        ("$SCAN", "found one key"),
        ("wpkh($WIF)", "without silent payments"),
        ("[0a1b2c3d/84h]xpub6$WIF", "extended key"),
        ("My wallet\nsp($SPSCAN)", "line 1: found other text"),
        ("// mine\n{}", "JSON does not allow"),
        ("```json\n{}\n```", "Markdown"),
        ("# mine\rspscan = '$SPSCAN'\r", "bad TOML"),
        (r#"{"spscan": "$SPSCAN", "settings": {"labels": ["a"]}}"#, "labels: expected"),
        (
            r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SCAN_PUBLIC", "desc": "$SPSCAN"}"#,
            "another wallet",
        ),
        (
            r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SPEND", "scan_pub_key": "$SPEND"}"#,
            "not the public key",
        ),
        ("# nothing\n", "it is empty"),
        (r#"{"iv_base64": "a", "$SCAN": 1}"#, "has the fields iv_base64. Export"),
        (r#"{"scan_key": "$SCAN", "spend_key": "$SPEND_SECRET"}"#, "secret or public"),
        (r#"{"spscan": "$SPSCAN", "pub_key_scan": "$SPEND"}"#, "not the public key"),
        (r#"{"spscan": "$SPSCAN", "labels": {"a": "$SCAN"}}"#, "expected a list"),
        (r#"{"spscan": "$SPSCAN", "num_labels": 5}"#, "under `labels`"),
        (r#"{"spscan": "$SPSCAN", "blockheight": "soon"}"#, "blockheight: expected a whole"),
        ("spscan = '$SPSCAN'\nlabel_count = -1", "line 2: label_count"),
        ("[wallet]\nscan_secret_key = $SCAN", "line 2: bad TOML"),
        (r#"{"scan_key": "$SCAN", "sec_key_scan": "$SPEND_SECRET"}"#, "another wallet"),
        ("$SPSCAN\nsp($MAINNET_WIF,$SPEND)", "another wallet"),
        (r#"{"spscan": "$SPSCAN"} {"labels": [1]}"#, "trailing characters"),
        (
            r#"{"scan_key": "$SCAN", "spend_key": "$SCAN_PUBLIC", "address": "$ADDRESS"}"#,
            "not the unlabelled address",
        ),
        (
            r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SPEND", "max_label": "ten"}"#,
            "max_label: expected",
        ),
        (
            r#"{"scan_priv_key": "$SCAN", "spend_pub_key": "$SPEND", "desc": "sp($WIF,$SCAN_PUBLIC)"}"#,
            "another wallet",
        ),
        (r#"{"spscan": "$SPSCAN", "lables": [5]}"#, "under `labels`"),
        (r#"{"scan_key": "$SCAN", "spend_key": "$SPEND", "label": "5"}"#, "under `labels`"),
        (&format!(r#"{{"scan_key": "{}g"}}"#, &SCAN[..63]), "not a secret key"),
        (&"$SPSCAN\n".repeat(65), "64 descriptors"),
    ];
    for (template, cause) in cases {
        let message = WalletFile::parse(fill(template).as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{template}: {message}");
        let mut words = message.split(|c: char| !c.is_ascii_alphanumeric());
        assert!(words.all(|word| word.len() < 20), "{message}");
    }
    let too_long = WalletFile::parse(&vec![b' '; MAX_FILE + 1]).unwrap_err();
    assert!(too_long.to_string().contains("16 MiB"));
}
