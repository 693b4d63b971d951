//! Keys, checksums and aggregates here are the examples of BIP-380, 390, 392 and 393.

use koblitz::bip32::{NetworkKind, Xpriv};
use koblitz::silent_payments::{Descriptor, DescriptorErrorKind as Kind, Network};
use koblitz::{Error, XOnlyPublicKey};

use crate::address::encode;
use crate::support::*;

const WIF: &str = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1";
const WIF_PUBLIC: &str = "03a34b99f22c790c4e36b2b3c2c35a36db06226e41c692fc82b8b56ac1c540c5bd";
const UNCOMPRESSED_WIF: &str = "5KYZdUEo39z3FPrtuX2QbbwGnNP5zTd7yyr2SC1j299sBCnWjss";
const KEY: &str = "0260b2003c386519fc9eadf2b5cf124dd8eea4c4e68d5e154050a9346ea98ce600";
const XPUB: &str = "xpub6ERApfZwUNrhLCkDtcHTcxd75RbzS1ed54G1LkBUHQVHQKqhMkhgbmJbZRkrgZw4koxb5JaHWk\
                    Y4ALHY2grBGRjaDMzQLcgJvLJuZZvRcEL";

fn descriptor(text: &str) -> Descriptor {
    text.parse().unwrap()
}

/// `marked` has a `^` before the faulty part.
fn refuse(marked: &str, kind: Kind) {
    let error = marked.replace('^', "").parse::<Descriptor>().unwrap_err();
    assert_eq!(
        (error.kind(), Some(error.position())),
        (kind, marked.find('^')),
        "{marked}: {error}"
    );
}

#[test]
fn combined_keys() {
    let mut random = Random::new(1);
    let scan = random.key();
    let spend = random.key();
    let watch = [&scan.to_secret_bytes()[..], &spend.public_key().serialize()].concat();
    let full = [scan.to_secret_bytes(), spend.to_secret_bytes()].concat();
    for (prefix, payload, network) in [
        ("spscan", &watch, Network::Mainnet),
        ("tspscan", &watch, Network::Testnet),
        ("spspend", &full, Network::Mainnet),
        ("tspspend", &full, Network::Testnet),
    ] {
        let key = encode(prefix, 0, payload);
        for text in [
            format!("sp({key})"),
            format!(" sp( [DEADbeef/352h/0'/0H]{} )\r\n", key.to_uppercase()),
        ] {
            let parsed = descriptor(&text);
            assert_eq!((parsed.scan_key(), parsed.spend_key()), (&scan, spend.public_key()));
            assert_eq!(parsed.spend_secret(), (*payload == full).then_some(&spend));
            assert_eq!(
                (parsed.network(), parsed.birth_height(), parsed.max_label()),
                (network, None, None)
            );
        }
        refuse(&format!("sp(^{key},{key})"), Kind::Key);
        refuse(&format!("sp(^{key}/0)"), Kind::Key);
        refuse(&format!("sp(^{})", encode(prefix, 1, payload)), Kind::Key);
        refuse(
            &format!("sp(^{})", encode(prefix, 0, if *payload == full { &watch } else { &full })),
            Kind::Key,
        );
        refuse(&format!("^wsh(sp({key}))"), Kind::Syntax);
    }
    for bad in [small(0), array(N), array(N_PLUS_1)] {
        refuse(&format!("sp(^{})", encode("spscan", 0, &[&bad, &watch[32..]].concat())), Kind::Key);
        refuse(&format!("sp(^{})", encode("spspend", 0, &[&full[..32], &bad].concat())), Kind::Key);
    }
}

#[test]
fn two_keys() {
    let parsed = descriptor(&format!("sp({WIF}, {KEY})"));
    assert_eq!(parsed.scan_key().public_key().to_string(), WIF_PUBLIC);
    assert_eq!((parsed.spend_key().to_string(), parsed.spend_secret()), (KEY.into(), None));

    let master = Xpriv::new_master(NetworkKind::Test, &[1; 32]).unwrap();
    let key = |path: &str| master.derive_path(&format!("352'/1'/1'/{path}")).unwrap();
    let root = master.display_secret();
    let spend_parent = key("0'").to_xpub();
    let full = descriptor(&format!("sp({root}/352h/1h/1h/1h/0,{root}/352h/1h/1h/0h/0)"));
    let watch =
        descriptor(&format!("sp({root}/352'/1'/1'/1'/0,[00000000/352h/1h/1h/0h]{spend_parent}/0)"));
    assert_eq!(full.spend_secret(), Some(key("0'/0").secret_key()));
    for parsed in [full, watch] {
        assert_eq!(
            (parsed.scan_key(), parsed.network()),
            (key("1'/0").secret_key(), Network::Testnet)
        );
        assert_eq!(parsed.spend_key(), key("0'/0").secret_key().public_key());
    }
    refuse(&format!("sp({root},^{XPUB})"), Kind::MixedNetworks);
    refuse(&format!("sp({root},musig({KEY},^{WIF}))"), Kind::MixedNetworks);
}

#[test]
fn musig_keys_are_sorted_then_derived() {
    let spend = |key: &str| {
        XOnlyPublicKey::from(descriptor(&format!("sp({WIF},{key})")).spend_key()).to_string()
    };
    let plain = "musig(KwDiBf89QgGbjEhKnhXJuH7LrciVrZi3qYjgd9M7rFU74sHUHy8S,\
                 03dff1d77f2a671c5f36183726db2341be58feae1da2deced843240f7b502ba659,\
                 023590a94e768f8e1815c2f24b4d80a8e3149316c3518ce7b7ad338368d038ca66)";
    assert_eq!(spend(plain), "789d937bade6673538f3e28d8368dda4d0512f94da44cf477a505716d26a1575");
    let other = "xpub68NZiKmJWnxxS6aaHmn81bvJeTESw724CRDs6HbuccFQN9Ku14VQrADWgqbhhTHBaohPX4CjNLf9f\
                 q9MYo6oDaPPLPxSb7gwQN3ih19Zm4Y";
    for key in [format!("musig({XPUB},{other})/0/1"), format!("musig({other},{XPUB})/0/1")] {
        assert_eq!(spend(&key), "5ca1102663025a83dd9b5dbc214762c5a6309af00d48167d2d6483808525a298");
    }
}

#[test]
fn annotations() {
    let parsed = descriptor(&format!("sp({WIF},{KEY})?ml=3&future=99999999999999999999999&bh=0"));
    assert_eq!((parsed.birth_height(), parsed.max_label()), (Some(0), Some(3)));
    assert_eq!(parsed.wallet().unwrap().labels(), [0, 1, 2, 3]);
    let huge = descriptor(&format!("sp({WIF},{KEY})?ml=4294967295"));
    assert!(matches!(huge.wallet(), Err(Error::TooManyLabels { .. })));
    for bad in [
        "^Bh=1",
        "bh=^",
        "^bh",
        "bh=^-1",
        "bh=^+1",
        "bh=^abc",
        "bh=^01",
        "^=100",
        "bh=1&^",
        "^",
        "gl=1&^gl=2",
        "bh=^1?gl=2",
        "ml=^4294967296",
    ] {
        refuse(&format!("sp({WIF},{KEY})?{bad}"), Kind::Annotation);
    }
}

#[test]
fn checksums() {
    // The checksum is tested first, so reaching the script shows that it was accepted.
    refuse("^raw(deadbeef)#89f8spxm", Kind::Syntax);
    refuse(&format!("^wpkh([deadbeef/84h/0h/0h]{XPUB}/0/*)#kf3v6fpx"), Kind::Syntax);
    refuse(
        &format!("^wpkh([deadbeef/84h/0h/0h]{XPUB}/0/*)?bh=800000&gl=30#v35n46d2"),
        Kind::Syntax,
    );
    for bad in [
        "deadbeef)#^",
        "deadbeef)#^89f8spxmx",
        "deadbeef)#^89f8spx",
        "deedbeef)#^89f8spxm",
        "deadbeef)#^#9f8spxm",
    ] {
        refuse(&format!("raw({bad}"), Kind::Checksum);
    }
    assert_eq!(descriptor(&format!("sp({WIF},{KEY})?bh=7#kujfsulq")).birth_height(), Some(7));
    refuse(&format!("sp({WIF},{KEY})?bh=8#^kujfsulq"), Kind::Checksum);
}

#[test]
fn errors_point_at_the_fault() {
    refuse("^", Kind::Syntax);
    refuse("sp(^)", Kind::Key);
    refuse("sp(^Ü)", Kind::Syntax);
    refuse(&format!("sp({WIF},{KEY}^"), Kind::Syntax);
    for scan in [XPUB, KEY, UNCOMPRESSED_WIF, &KEY[2..], &WIF[1..], &format!("musig({WIF})")] {
        refuse(&format!("sp(^{scan},{KEY})"), Kind::Key);
        refuse(&format!("sp(^{scan})"), Kind::Key);
    }
    let uncompressed =
        hex::encode(KEY.parse::<koblitz::PublicKey>().unwrap().serialize_uncompressed());
    for (spend, kind) in [
        ("^".into(), Kind::Key),
        (format!("^{uncompressed}"), Kind::Key),
        (format!("^02{}", hex::encode(small(5))), Kind::Key),
        (format!("{KEY}^,{KEY}"), Kind::Syntax),
        (format!("{KEY}^/0"), Kind::Path),
        (format!("{XPUB}/0/^*"), Kind::Path),
        (format!("{XPUB}/^<0;1>"), Kind::Path),
        (format!("{XPUB}/^0h"), Kind::Path),
        (format!("{XPUB}/0/^"), Kind::Path),
        (format!("[^deadbee]{KEY}"), Kind::Path),
        (format!("[deadbeef/^-0]{KEY}"), Kind::Path),
        (format!("^[deadbeef{KEY}"), Kind::Syntax),
        ("musig(^)".into(), Kind::Key),
        (format!("musig({KEY}^"), Kind::Syntax),
        (format!("musig({KEY})^,{KEY}"), Kind::Syntax),
        (format!("musig({XPUB},^{KEY})/0"), Kind::Key),
        (format!("musig({XPUB})/^0h"), Kind::Path),
        (format!("musig(^{}{KEY}{})", "musig(".repeat(2000), ")".repeat(2000)), Kind::Key),
    ] {
        refuse(&format!("sp({WIF},{spend})"), kind);
    }
    refuse(&format!("{}^{}", " ".repeat(16_383), "é".repeat(1 << 20)), Kind::TooLong);
}

#[test]
fn mutations_never_panic_or_echo_a_key() {
    let mut random = Random::new(2);
    let xprv = Xpriv::new_master(NetworkKind::Main, &[1; 32]).unwrap().display_secret().to_string();
    let combined = encode("spspend", 0, &random.bytes(64));
    for (secret, text) in [
        (WIF, format!("sp({WIF},{KEY})?bh=1&ml=2")),
        (&xprv, format!("sp([deadbeef/0h]{xprv}/1h,musig({XPUB}/0,{xprv})/1)")),
        (&combined[9..], format!("sp({combined})")),
    ] {
        for _ in 0..1500 {
            let mut bytes = text.clone().into_bytes();
            (0..=random.below(3)).for_each(|_| random.mutate(&mut bytes, b"()[],/?#&='1 \n\xc3"));
            let mutated = String::from_utf8_lossy(&bytes);
            let shown = match mutated.parse::<Descriptor>() {
                Ok(descriptor) => format!("{descriptor:?}"),
                Err(error) => {
                    assert!(error.position() <= mutated.len());
                    format!("{error} {error:?}")
                }
            };
            assert!((8..secret.len()).all(|end| !shown.contains(&secret[end - 8..end])), "{shown}");
        }
    }
}
