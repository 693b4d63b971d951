//! Phrases, master keys and wallet files.

use koblitz::bip32::{NetworkKind, Xpriv};
use koblitz_chain::{NamedWallet, Network};
use koblitz_wallet::{Keys, WatchOnly, WatchOnlyOptions};

use crate::assert_fails;

const PHRASE: &str = "legal winner thank year wave sausage worth useful legal winner thank yellow";

fn convert(
    keys: &Keys,
    set: impl FnOnce(&mut WatchOnlyOptions),
) -> koblitz_chain::Result<WatchOnly> {
    let mut options = WatchOnlyOptions::default();
    set(&mut options);
    keys.watch_only(&options)
}

fn address(text: &str, passphrase: &str) -> String {
    let keys = Keys::parse("file", text, Some(passphrase)).unwrap();
    convert(&keys, |_| {}).unwrap().address.to_string()
}

/// The addresses come from btclib.
#[test]
fn a_phrase_gives_the_address_that_another_library_derives() {
    assert_eq!(
        address(PHRASE, ""),
        "sp1qqwc68rvx6w69vk57nc55r4dlpwmpjt50s5cf5fz07fclgfgw0cy8cqav5mqhxeqs70djsc6524v2d8f33z7x5ulfn5p25ds3yhzh65ajmg5jr72d"
    );
    let spanish = format!("{}abierto", "ábaco ".repeat(11));
    assert_eq!(
        address(&spanish, "señal"),
        "sp1qqv4ephmf9uxv3u5d6ath2uef98a0dfusx06g7yh40exkdguhzh3wcqjwmz3rhfzwt4cry36u685pp6u9t7t4jckhjefdk38jhkugw40zgsv0j66p"
    );
    assert_eq!(address(&spanish.to_uppercase(), "sen\u{303}al"), address(&spanish, "señal"));
    assert_ne!(address(PHRASE, " "), address(PHRASE, ""));
}

#[test]
fn a_phrase_may_be_written_as_people_do() {
    let words = || (1..).zip(PHRASE.split(' '));
    let forms = [
        format!("\u{feff}# My wallet (2024)\r\n\r\n\"{}\"\r\n", PHRASE.replace(' ', ", ")),
        PHRASE.replace(' ', "\u{a0}").replace("legal", "Legal"),
        words().map(|(number, word)| format!("{number}. {word}\n")).collect(),
        words().map(|(number, word)| format!("#{number:02}\t{word}\r")).collect(),
    ];
    for form in forms {
        assert_eq!(address(&form, ""), address(PHRASE, ""), "{form}");
    }
}

#[test]
fn a_wrong_phrase_is_refused_without_being_quoted() {
    let cases = [
        (PHRASE.replace("sausage", "sausages"), "word 6 of the phrase is not in"),
        (PHRASE.replace("yellow", "sausage"), "checksum does not match"),
        (PHRASE.replace(" yellow", ""), "this has 11"),
        (PHRASE.replace("legal winner", "1 legal 7 winner"), "word 2 has another number"),
        (PHRASE.repeat(300), "up to 16384 bytes"),
    ];
    for (text, words) in cases {
        let message = Keys::from_phrase(&text, "").unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("sausage"), "{message}");
    }
}

#[test]
fn a_descriptor_keeps_the_birth_the_labels_and_the_way_to_the_spend_key() {
    let phrase = Keys::from_phrase(PHRASE, "x").unwrap();
    assert!(convert(&phrase, |_| {}).unwrap().descriptor.contains(")?ml=100000#"));
    let made = convert(&phrase, |options| {
        (options.account, options.network) = (Some(3), Some(Network::Signet));
        (options.birth_height, options.max_label) = (Some(77), Some(5));
    });
    let text = made.unwrap().descriptor;
    assert!(text.contains("/352h/1h/3h]tspscan1") && text.contains("?bh=77&ml=5#"));

    let file = Keys::parse("file", &text, None).unwrap();
    assert_eq!(convert(&file, |_| {}).unwrap().descriptor, text);
    assert_fails(convert(&file, |o| o.network = Some(Network::Mainnet)), "another network");
    assert_fails(convert(&file, |o| o.account = Some(1)), "has accounts");
    assert_fails(convert(&file, |o| o.max_label = Some(1 << 20)), "labels up to 1048575");
    assert_fails(Keys::parse("file", &text, Some("x")), "only a phrase takes a passphrase");

    let wallet = NamedWallet::parse("wallet", &text, []).unwrap();
    let key = phrase.spend_key(&wallet, None).unwrap();
    assert_eq!(key.public_key(), wallet.wallet().keys().spend_key());
    assert_fails(phrase.spend_key(&wallet, Some(0)), "another wallet");
    assert_fails(Keys::from_phrase(PHRASE, "").unwrap().spend_key(&wallet, None), "the passphrase");
    assert_fails(file.spend_key(&wallet, None), "watch-only");
}

#[test]
fn only_a_master_key_will_do() {
    let master = Xpriv::new_master(NetworkKind::Test, &[7; 32]).unwrap();
    let parse =
        |key: &Xpriv| Keys::parse("file", &format!("# key\n{}\n", key.display_secret()), None);
    let address = convert(&parse(&master).unwrap(), |_| {}).unwrap().address;
    let key = |path| master.derive_path(path).unwrap().secret_key().public_key();
    assert_eq!(address.scan_key(), key("m/352h/1h/0h/1h/0"));
    assert_eq!(address.spend_key(), key("m/352h/1h/0h/0h/0"));
    assert_fails(parse(&master.derive_path("m/352h").unwrap()), "no master key");
}
