//! Keys in every encoding, against libsecp256k1.
#![no_main]

use koblitz::ellswift::ElligatorSwift;
use koblitz::{Backend, PublicKey, SecretKey, XOnlyPublicKey, batch};
use secp256k1 as peer;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let key = PublicKey::from_slice(data);
    assert_eq!(
        key.ok().map(|key| key.serialize_uncompressed()),
        peer::PublicKey::from_slice(data).ok().map(|key| key.serialize_uncompressed()),
    );
    for backend in Backend::available() {
        assert_eq!(batch::parse_public_keys(backend, &[data]), [key]);
    }
    if let Ok(bytes) = <[u8; 32]>::try_from(data) {
        assert_eq!(
            XOnlyPublicKey::from_slice(data).ok().map(|key| key.to_byte_array()),
            peer::XOnlyPublicKey::from_byte_array(bytes).ok().map(|_| bytes),
        );
        assert_eq!(
            SecretKey::from_slice(data).ok().map(|key| key.to_secret_bytes()),
            peer::SecretKey::from_secret_bytes(bytes).ok().map(|key| key.to_secret_bytes()),
        );
    } else {
        assert!(XOnlyPublicKey::from_slice(data).is_err() && SecretKey::from_slice(data).is_err());
    }
    if let Ok(bytes) = data.try_into() {
        let theirs = peer::ellswift::ElligatorSwift::from_byte_array(bytes);
        assert_eq!(
            ElligatorSwift::from_byte_array(bytes).decode().serialize(),
            peer::PublicKey::from_ellswift(theirs).serialize(),
        );
    }
    if let Ok(text) = str::from_utf8(data) {
        macro_rules! same_text {
            ($($name:ident: $bytes:ident),*) => {$(assert_eq!(
                text.parse::<$name>().ok().map(|key| key.$bytes()),
                text.parse::<peer::$name>().ok().map(|key| key.$bytes()),
            );)*};
        }
        same_text!(PublicKey: serialize, XOnlyPublicKey: to_byte_array, SecretKey: to_secret_bytes);
    }
});
