//! Secrets as text. Every character is marked, so the parsers must find the punctuation too.

use std::fmt::Debug;
use std::str::FromStr;

use koblitz::bip32::{NetworkKind, Xpriv};
use koblitz::ecdh::SharedSecret;
use koblitz::silent_payments::{Descriptor, Network};
use koblitz::{Backend, Scalar, SecretKey};

use crate::secrets::{assert_secret, bytes, public_bytes, public_key};
use crate::tracker;

const WIF: &str = "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1";
const PUBLIC: &str = "0260b2003c386519fc9eadf2b5cf124dd8eea4c4e68d5e154050a9346ea98ce600";
const SPSCAN: &str = "spscan1qe2tczyk2rw7u47kzxxee5g7ufkncdmlcz37yuu4espmcttlwfzasyc9jqq7rse\
                      gelj02mu44eufymk8w5nzwdr27z4q9p2f5d65ceesqjc3qav";
const SPSPEND: &str = "spspend1qe2tczyk2rw7u47kzxxee5g7ufkncdmlcz37yuu4espmcttlwfzanuglgzcqrj\
                      k22xwy57etyuxcnfzaa0gqg34pvft9h8m4w6kwqp8gjcfeaj";

fn try_parse<T: FromStr>(text: &str) -> Result<T, T::Err> {
    let mut text = text.to_owned();
    tracker::classify_text(&mut text);
    text.parse()
}

fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    try_parse(text).unwrap()
}

pub fn hex(_: Backend) {
    for text in [&PUBLIC[2..], &PUBLIC[2..].to_uppercase()] {
        assert_secret(&parse::<SecretKey>(text).to_secret_bytes());
        assert_secret(&parse::<Scalar>(text).to_be_bytes());
        assert_secret(parse::<SharedSecret>(text).as_secret_bytes());
    }
    assert!(try_parse::<SecretKey>(&PUBLIC[2..].replace('c', "g")).is_err());
}

pub fn xprv(_: Backend) {
    let key = Xpriv::new_master(NetworkKind::Main, &bytes(1)).unwrap().derive_path("1h").unwrap();
    let text = key.display_secret().to_string();
    // The earlier characters depend less and less on the chain code and the key.
    assert_secret(&text.as_bytes()[30..]);
    let parsed: Xpriv = text.parse().unwrap();
    assert_secret(&parsed.secret_key().to_secret_bytes());
    assert_eq!(parsed.to_xpub(), key.to_xpub());
}

pub fn descriptors(_: Backend) {
    let master = Xpriv::new_master(NetworkKind::Main, &public_bytes(1)).unwrap();
    let xprv = master.display_secret();
    let xpub = master.to_xpub();
    for (text, can_spend) in [
        (format!("sp({SPSCAN})"), false),
        (format!("sp([deadbeef/352h/0h/0h]{})", SPSPEND.to_uppercase()), true),
        (format!("sp({WIF},{PUBLIC})?bh=7#kujfsulq"), false),
        (format!(" sp({xprv}/352h/1h/0, {WIF})\n"), true),
        (format!("sp({WIF},musig({xprv}/0h,{xpub}/1)/2)?ml=3"), false),
        (format!("sp({WIF},musig({WIF},{}))", public_key(0)), false),
    ] {
        let descriptor: Descriptor = parse(&text);
        assert_secret(&descriptor.scan_key().to_secret_bytes());
        let spend = descriptor.spend_secret().inspect(|key| assert_secret(&key.to_secret_bytes()));
        assert_eq!(spend.is_some(), can_spend);
        let scan = descriptor.scan_key();
        let spend = descriptor.spend_key();
        let written = Descriptor::watch_only_text(NetworkKind::Main, scan, &spend, "", "?ml=1");
        // The characters that spell the scan key.
        assert_secret(&written[11..62]);
        let address = descriptor.wallet().unwrap().address(Network::Mainnet);
        assert_eq!(address.to_string().parse(), Ok(address));
    }
    // A typo in each kind of key, and one that the descriptor's checksum catches.
    for text in [
        format!("sp({})", SPSPEND.replace('2', "3")),
        format!("sp({},{PUBLIC})", WIF.replace('2', "0")),
        format!("sp({},{PUBLIC})", xprv.to_string().replace('9', "8")),
        format!("sp({},{PUBLIC})?bh=7#kujfsulq", WIF.replace('2', "3")),
    ] {
        assert!(try_parse::<Descriptor>(&text).is_err());
    }
}
