use koblitz::bip32::{Bip32Error, ChildNumber, NetworkKind, Xpriv, Xpub};

use crate::support::*;

#[test]
fn text_round_trips_and_public_derivation_agrees() {
    let mut random = Random::new(1);
    for (network, prefix) in [(NetworkKind::Main, "x"), (NetworkKind::Test, "t")] {
        let key = Xpriv::new_master(network, &random.bytes(32))
            .unwrap()
            .derive_path("m/1h/2'/3H")
            .unwrap();
        let private = key.display_secret().to_string();
        let public = key.to_xpub().to_string();
        assert!(
            private.starts_with(&format!("{prefix}prv"))
                && public.starts_with(&format!("{prefix}pub"))
        );
        assert_eq!(private.parse::<Xpriv>().unwrap().to_xpub(), key.to_xpub());
        assert_eq!(public.parse(), Ok(key.to_xpub()));
        assert_eq!(private.parse::<Xpub>(), Err(Bip32Error::UnknownVersion));
        assert_eq!(public.parse::<Xpriv>().unwrap_err(), Bip32Error::UnknownVersion);
        let path = "0/2147483647/5";
        assert_eq!(key.to_xpub().derive_path(path), Ok(key.derive_path(path).unwrap().to_xpub()));
    }
}

#[test]
fn bad_seeds_paths_and_text_are_refused() {
    for length in [0, 15, 65] {
        let master = Xpriv::new_master(NetworkKind::Main, &vec![1; length]);
        assert_eq!(master.unwrap_err(), Bip32Error::InvalidSeedLength);
    }
    let key = Xpriv::new_master(NetworkKind::Main, &[1; 16]).unwrap().to_xpub();
    for path in
        ["m/", "/0", "0//1", "+1", "-1", "1hh", "h", "2147483648", "2147483648h", "m/m", " 1"]
    {
        assert_eq!(key.derive_path(path), Err(Bip32Error::InvalidChildNumber), "{path}");
    }
    assert_eq!(key.derive_path("0'"), Err(Bip32Error::HardenedFromPublic));
    let deepest = key.derive_path(&["0"; 255].join("/")).unwrap();
    assert_eq!(deepest.derive_child(ChildNumber::from(0)), Err(Bip32Error::TooDeep));
    for text in ["", "1111", "xpub", "é", &"z".repeat(112), &"1".repeat(112), &"z".repeat(1 << 20)]
    {
        assert_eq!(text.parse::<Xpub>(), Err(Bip32Error::InvalidEncoding));
    }
}

#[test]
#[ignore = "needs the BIP-32 vectors in $KOBLITZ_TEST_DATA"]
fn bip32_vectors() {
    let file = json("bip32/vectors.json");
    for case in cases(&file["valid"]) {
        let master = Xpriv::new_master(NetworkKind::Main, &bytes(&case["seed"])).unwrap();
        let mut parent = master.to_xpub();
        for chain in cases(&case["chains"]) {
            let key = master.derive_path(text(&chain["path"])).unwrap();
            assert_eq!(key.display_secret().to_string(), chain["xprv"]);
            assert_eq!(key.to_xpub().to_string(), chain["xpub"]);
            assert_eq!(parse::<Xpriv>(&chain["xprv"]).to_xpub(), parse(&chain["xpub"]));
            let step = text(&chain["path"]).rsplit('/').next().unwrap();
            if !step.ends_with('\'') {
                assert_eq!(parent.derive_path(step), Ok(key.to_xpub()));
            }
            parent = key.to_xpub();
        }
    }
    for case in cases(&file["invalid"]) {
        let key = text(&case["key"]);
        assert!(key.parse::<Xpriv>().is_err() && key.parse::<Xpub>().is_err(), "{case}");
    }
}
