//! `sp()` descriptors, extended keys and derivation paths.
//!
//! Mutation cannot get past a checksum, so `@x`, `@p`, `@w` and `@h` stand for a valid xprv, xpub,
//! WIF and hex key, and `@s` and `@S` for the bytes after `====` as an spscan and spspend key.
#![no_main]

use bech32::{Bech32m, ByteIterExt, Fe32, Fe32IterExt, Hrp};
use koblitz::bip32::{NetworkKind, Xpriv, Xpub};
use koblitz::silent_payments::Descriptor;
use koblitz_fuzz::{check_error, split};

fn combined(prefix: &str, payload: &[u8]) -> String {
    let prefix = Hrp::parse_unchecked(prefix);
    let groups = payload.iter().copied().bytes_to_fes().with_checksum::<Bech32m>(&prefix);
    groups.with_witness_version(Fe32::Q).chars().collect()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let master = Xpriv::new_master(NetworkKind::Main, &[1; 32]).unwrap();
    let (text, payload) = split(data).unwrap_or((data, &[]));
    let text = String::from_utf8_lossy(text)
        .replace("@x", &master.display_secret().to_string())
        .replace("@p", &master.to_xpub().to_string())
        .replace("@w", "L4rK1yDtCWekvXuE6oXD9jCYfFNV2cWRpVuPLBcCU2z8TrisoyY1")
        .replace("@h", &master.to_xpub().public_key().to_string())
        .replace("@s", &combined("spscan", payload))
        .replace("@S", &combined("spspend", payload));

    if let Ok(descriptor) = text.parse::<Descriptor>().map_err(check_error)
        && let Some(secret) = descriptor.spend_secret()
    {
        assert_eq!(secret.public_key(), descriptor.spend_key());
    }
    if let Ok(key) = text.parse::<Xpub>().map_err(check_error) {
        assert_eq!(key.to_string(), text);
    }
    if let Ok(key) = text.parse::<Xpriv>().map_err(check_error) {
        assert_eq!(key.display_secret().to_string(), text);
    }
    let _ = master.derive_path(&text).map_err(check_error);
});
