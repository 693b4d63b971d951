use koblitz::Error;
use koblitz::ecdsa::Signature;
use secp256k1::ecdsa::Signature as Theirs;

use crate::support::*;

/// libsecp256k1 parses a number out of range into a zero, and then says that it does not verify.
/// We say so at once.
fn usable(parsed: Result<Theirs, secp256k1::Error>) -> Result<[u8; 64], Error> {
    let compact = parsed.map_err(|_| Error::InvalidSignature)?.serialize_compact();
    let in_range = compact[..32] != [0; 32] && compact[32..] != [0; 32];
    in_range.then_some(compact).ok_or(Error::IncorrectSignature)
}

/// Returns whether the strict and the lax parser accept `der`.
fn compare(der: &[u8]) -> (bool, bool) {
    let strict = Signature::from_der(der);
    let lax = Signature::from_der_lax(der);
    assert_eq!(strict.map(|s| s.serialize_compact()), usable(Theirs::from_der(der)), "{der:02x?}");
    assert_eq!(lax.map(|s| s.serialize_compact()), usable(Theirs::from_der_lax(der)), "{der:02x?}");
    if let Ok(signature) = strict {
        assert_eq!(&*signature.serialize_der(), der);
    }
    (strict.is_ok(), lax.is_ok())
}

#[test]
fn mutated_encodings_match_libsecp256k1() {
    let mut random = Random::new(1);
    let mut outcomes = std::collections::HashSet::new();
    for _ in 0..20_000 {
        let mut compact = random.array::<64>();
        for half in compact.chunks_mut(32) {
            half[..[0, 0, 1, 28, 30, 31][random.below(6)]].fill(0);
        }
        let mut der = Theirs::from_compact(&compact).unwrap().serialize_der().to_vec();
        compare(&der);
        for _ in 0..3 {
            random
                .mutate(&mut der, &[0, 1, 2, 0x20, 0x21, 0x30, 0x7f, 0x80, 0x81, 0x82, 0x88, 0xff]);
            outcomes.insert(compare(&der));
        }
        compare(&der[..random.below(der.len())]);
    }
    assert_eq!(outcomes, [(true, true), (false, true), (false, false)].into());
}

#[test]
fn only_the_lax_parser_accepts_old_violations() {
    for der in [
        "3000020101020101",                     // A wrong length.
        "3080020101020101",                     // An indefinite length.
        "3089ffffffffffffffffff020101020101",   // A length beyond 64 bits.
        "300702020001020101",                   // A padded integer.
        "3006020181020101",                     // A negative integer.
        "3010028a0000000000000000000101020101", // A padded length.
        "300602010102010101",                   // A sighash byte.
    ] {
        assert_eq!(compare(&hex::decode(der).unwrap()), (false, true), "{der}");
    }
    // An integer's length of 2^64 + 1 must not wrap round to 1.
    assert_eq!(
        compare(&hex::decode("300f028901000000000000000101020101").unwrap()),
        (false, false)
    );
}

#[test]
fn sound_der_with_a_hopeless_number_does_not_verify() {
    let long = |length: &str| {
        format!("3081{:x}02{length}{}020101", 132 + length.len() / 2, "01".repeat(128))
    };
    for (der, error) in [
        ("3006020100020101".into(), Error::IncorrectSignature),
        ("30060201010201ff".into(), Error::IncorrectSignature),
        (format!("3026022100{N}020101"), Error::IncorrectSignature),
        (long("8180"), Error::IncorrectSignature),
        (long("820080"), Error::InvalidSignature),
        ("30070201010202ff80".into(), Error::InvalidSignature),
        ("300702810100020101".into(), Error::InvalidSignature),
    ] {
        let bytes = hex::decode(&der).unwrap();
        assert_eq!(Signature::from_der(&bytes), Err(error), "{der}");
        compare(&bytes);
    }
}

#[test]
fn every_parser_checks_the_range() {
    for r in edge_bytes() {
        for s in edge_bytes() {
            let in_range = [r, s].iter().all(|half| *half != [0; 32] && *half < array(N));
            let parsed = Signature::from_compact(&[r, s].concat()).map(|s| s.serialize_compact());
            assert_eq!(parsed.is_ok(), in_range);
            assert_eq!(parsed, usable(Theirs::from_compact(&[r, s].concat())));
            let padded = [&[0x30, 70, 2, 33, 0], &r[..], &[2, 33, 0], &s].concat();
            assert_eq!(compare(&padded).1, in_range);
        }
    }
    for length in [0, 63, 65, 96] {
        assert!(Signature::from_compact(&vec![1; length]).is_err());
    }
}
