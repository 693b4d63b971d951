//! The constant-time hex, Base58Check and Bech32m code, against crates that use tables.

use bech32::Bech32m;
use bech32::primitives::decode::CheckedHrpstring;
use bitcoin::base58;
use koblitz::bip32::{Bip32Error, Xpriv};
use koblitz::silent_payments::{Address, AddressError, Descriptor};
use koblitz::{Scalar, SecretKey};

use crate::address::encode;
use crate::support::*;

/// `text` with its character at `at` replaced by each ASCII character, and by one that is not.
fn substitutions(text: &str, at: usize) -> impl Iterator<Item = String> {
    ('\0'..='\u{80}').map(move |other| format!("{}{other}{}", &text[..at], &text[at + 1..]))
}

#[test]
fn hex_takes_exactly_its_digits() {
    for text in [30, 63]
        .into_iter()
        .flat_map(|at| substitutions(&N.replace('f', "7"), at).collect::<Vec<_>>())
    {
        let expected = hex::decode(&text).ok();
        assert_eq!(text.parse().ok().map(|key: SecretKey| key.to_secret_bytes().into()), expected);
        assert_eq!(text.parse().ok().map(|k: Scalar| k.to_be_bytes().into()), expected);
    }
}

#[test]
fn base58_matches_the_bitcoin_crate() {
    let mut random = Random::new(1);
    for (i, key) in random.keys(40).iter().enumerate() {
        let version = [0x0488_ade4u32, 0x0435_8394][i % 2].to_be_bytes();
        let middle = [random.bytes(40), vec![0; 40], vec![0xff; 40]][i % 3].clone();
        let payload = [&version[..], &[255], &middle, &[0], &key.to_secret_bytes()].concat();
        let text = base58::encode_check(&payload);
        let parsed: Xpriv = text.parse().unwrap();
        assert_eq!((parsed.secret_key(), parsed.display_secret().to_string()), (key, text.clone()));
        for changed in substitutions(&text, random.below(text.len())).filter(|t| *t != text) {
            assert_eq!(changed.parse::<Xpriv>().unwrap_err(), Bip32Error::InvalidEncoding);
        }

        let payload = [&[[0x80, 0xef][i % 2]], &key.to_secret_bytes()[..], &[1]].concat();
        let wif = base58::encode_check(&payload);
        let parse = |wif: &str| format!("sp({wif},{})", key.public_key()).parse::<Descriptor>();
        assert_eq!(parse(&wif).unwrap().scan_key(), key);
        assert!(parse(&format!("1{wif}")).is_err());
        // An unknown character must not pass as the digit zero.
        assert_eq!(parse(&wif.replace('1', "0")).is_err(), wif.contains('1'));
    }
}

#[test]
fn bech32m_matches_the_bech32_crate() {
    let mut random = Random::new(2);
    let keys = [random.key(), random.key()].map(|key| key.public_key().serialize());
    let lower = encode("tsp", 0, keys.as_flattened());
    for text in [lower.to_uppercase(), lower] {
        for changed in (0..text.len()).flat_map(|at| substitutions(&text, at)) {
            match changed.parse::<Address>() {
                Ok(address) => {
                    assert_eq!(changed, text);
                    assert_eq!(address.to_string(), text.to_lowercase());
                }
                Err(error) => {
                    use AddressError::{InvalidChecksum, InvalidEncoding};
                    assert!(matches!(error, InvalidEncoding | InvalidChecksum), "{changed}");
                    assert!(CheckedHrpstring::new::<Bech32m>(&changed).is_err(), "{changed}");
                }
            }
        }
    }
}
