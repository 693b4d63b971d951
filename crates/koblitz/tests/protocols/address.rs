use bech32::{Bech32, Bech32m, ByteIterExt, Checksum, Fe32, Fe32IterExt, Hrp};
use koblitz::silent_payments::{Address, AddressError, Network};

use crate::support::*;

const SCAN: &str = "0f694e068028a717f8af6b9411f9a133dd3565258714cc226594b34db90c1f2c";
const SPEND: &str = "025cc9856d6f8375350e123978daac200c260cb5b5ae83106cab90484dcd8fcf36";
const ADDRESS: &str = "sp1qqgste7k9hx0qftg6qmwlkqtwuy6cycyavzmzj85c6qdfhjdpdjtdgqjuexzk6murw56suy3e0\
                       rd2cgqvycxttddwsvgxe2usfpxumr70xc9pkqwv";

fn encode_symbols<C: Checksum>(prefix: &str, symbols: &[Fe32]) -> String {
    symbols.iter().copied().with_checksum::<C>(&Hrp::parse(prefix).unwrap()).chars().collect()
}

fn symbols(version: u8, payload: &[u8]) -> Vec<Fe32> {
    [Fe32::try_from(version).unwrap()]
        .into_iter()
        .chain(payload.iter().copied().bytes_to_fes())
        .collect()
}

pub fn encode(prefix: &str, version: u8, payload: &[u8]) -> String {
    encode_symbols::<Bech32m>(prefix, &symbols(version, payload))
}

fn address(network: Network) -> Address {
    let scan: koblitz::SecretKey = SCAN.parse().unwrap();
    Address::new(network, scan.public_key(), SPEND.parse().unwrap())
}

fn payload(length: usize) -> Vec<u8> {
    let address = address(Network::Mainnet);
    let mut payload = [address.scan_key().serialize(), address.spend_key().serialize()].concat();
    payload.resize(length, 7);
    payload
}

#[test]
fn every_network_round_trips() {
    assert_eq!(address(Network::Mainnet).to_string(), ADDRESS);
    for (network, prefix) in
        [(Network::Mainnet, "sp"), (Network::Testnet, "tsp"), (Network::Regtest, "sprt")]
    {
        let text = address(network).to_string();
        assert_eq!(text, encode(prefix, 0, &payload(66)));
        assert_eq!(text.parse(), Ok(address(network)));
        assert_eq!(text.to_uppercase().parse(), Ok(address(network)));
    }
}

#[test]
fn versions_and_lengths() {
    let parse = |version, length| encode("sp", version, &payload(length)).parse::<Address>();
    for (version, length) in [(0, 0), (0, 65), (0, 67), (1, 65), (1, 634)] {
        assert_eq!(parse(version, length), Err(AddressError::InvalidLength), "{version}, {length}");
    }
    for (version, length) in [(1, 66), (1, 67), (17, 100), (30, 633)] {
        assert_eq!(parse(version, length), Ok(address(Network::Mainnet)), "{version}, {length}");
    }
    assert_eq!(parse(31, 66), Err(AddressError::UnsupportedVersion));
}

#[test]
fn each_fault_has_its_own_error() {
    let good = symbols(0, &payload(66));
    let mut set_padding = good.clone();
    *set_padding.last_mut().unwrap() += Fe32::P;
    let off_curve = [&payload(33)[..], &[2], &small(5)].concat();
    for (text, error) in [
        (String::new(), AddressError::InvalidEncoding),
        (ADDRESS.replacen('q', "Q", 1), AddressError::InvalidEncoding),
        (ADDRESS.replacen('q', "é", 1), AddressError::InvalidEncoding),
        (ADDRESS.replacen('g', "q", 1), AddressError::InvalidChecksum),
        (encode_symbols::<Bech32>("sp", &good), AddressError::InvalidChecksum),
        (encode_symbols::<Bech32m>("bc", &good), AddressError::UnknownPrefix),
        (encode_symbols::<Bech32m>("sp", &[]), AddressError::InvalidLength),
        (encode_symbols::<Bech32m>("sp", &set_padding), AddressError::InvalidLength),
        (
            encode_symbols::<Bech32m>("sp", &[&good[..], &[Fe32::Q]].concat()),
            AddressError::InvalidLength,
        ),
        (encode("sp", 0, &off_curve), AddressError::InvalidKey),
    ] {
        assert_eq!(text.parse::<Address>(), Err(error), "{text}");
    }
}

/// None of these is a silent-payment address, but the error tells how far decoding got.
#[test]
#[ignore = "needs the BIP-350 vectors in $KOBLITZ_TEST_DATA"]
fn bip350_vectors() {
    let file = json("bip350/vectors.json");
    let is_bech32m = |string: &str| match string.parse::<Address>().unwrap_err() {
        AddressError::UnknownPrefix => true,
        AddressError::InvalidEncoding | AddressError::InvalidChecksum => false,
        error => panic!("{string}: {error}"),
    };
    for case in cases(&file["valid_bech32m"]) {
        assert!(is_bech32m(text(case)), "{case}");
    }
    for case in cases(&file["invalid_bech32m"]) {
        assert!(!is_bech32m(text(&case["string"])), "{case}");
    }
    for case in cases(&file["valid_addresses"]) {
        assert_eq!(
            is_bech32m(text(&case["address"])),
            bytes(&case["script_pubkey"])[0] != 0,
            "{case}"
        );
    }
    for case in cases(&file["invalid_addresses"]) {
        let other =
            ["Bech32 instead", "Invalid character", "Mixed case", "version 0", "Empty data"];
        let expected = !other.iter().any(|reason| text(&case["reason"]).contains(reason));
        assert_eq!(is_bech32m(text(&case["address"])), expected, "{case}");
    }
}
