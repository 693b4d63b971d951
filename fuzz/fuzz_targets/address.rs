//! Silent-payment addresses, as raw text and behind a correct checksum.
#![no_main]

use bech32::{Bech32m, ByteIterExt, Fe32, Fe32IterExt, Hrp};
use koblitz::silent_payments::Address;
use koblitz_fuzz::check_error;

fn parse(text: &str) -> Option<Address> {
    let address: Address = text.parse().map_err(check_error).ok()?;
    assert_eq!(address.to_string().parse(), Ok(address));
    Some(address)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    parse(&String::from_utf8_lossy(data));

    let [choice, payload @ ..] = data else { return };
    let prefix = ["sp", "tsp", "sprt", "bc"][usize::from(choice >> 6)];
    let hrp = Hrp::parse_unchecked(prefix);
    let version = choice & 31;
    let groups = payload.iter().copied().bytes_to_fes().with_checksum::<Bech32m>(&hrp);
    let text: String =
        groups.with_witness_version(version.try_into().unwrap_or(Fe32::Q)).chars().collect();

    // BIP-352: version 0 has exactly two keys, later ones may add more, and 31 is reserved.
    let fits = match version {
        0 => payload.len() == 66,
        _ => payload.len() >= 66 && version != 31 && text.len() <= 1023,
    };
    let is_key = |bytes| secp256k1::PublicKey::from_slice(bytes).is_ok();
    let valid = prefix != "bc" && fits && payload[..66].chunks(33).all(is_key);
    let keys =
        |found: Address| [found.scan_key().serialize(), found.spend_key().serialize()].concat();
    assert_eq!(parse(&text).map(keys), valid.then(|| payload[..66].to_vec()));
});
