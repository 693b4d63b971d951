//! Batches at sizes around the lane and chunk boundaries, with bad items among the good.

use koblitz::ecdh::{self, SharedSecret};
use koblitz::ecdsa::{self, HighS, RecoverableSignature, RecoveryId};
use koblitz::{Backend, Message, SecretKey, batch, schnorr};

use crate::support::{Random, backends};

const SIZES: [usize; 21] =
    [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 257, 2049];

fn keys(random: &mut Random) -> Vec<SecretKey> {
    let mut keys = random.keys(2049);
    keys.truncate(2049);
    keys
}

/// Checks `batch` on prefixes of `items` against `single`, on every back end.
fn check<T, U: PartialEq + std::fmt::Debug>(
    items: &[T],
    single: impl Fn(&T) -> U,
    batch: impl Fn(Backend, &[T]) -> Vec<U>,
) {
    let expected: Vec<_> = items.iter().map(single).collect();
    for backend in backends() {
        for size in SIZES {
            assert_eq!(batch(backend, &items[..size]), expected[..size], "{size} on {backend}");
        }
    }
}

#[test]
fn key_creation_and_parsing() {
    let mut random = Random::new(1);
    check(&keys(&mut random), SecretKey::public_key, batch::public_keys);

    let encodings: Vec<_> =
        (0..2049).map(|i| [&[1 + i as u8 % 3], &random.bytes(32)[..]].concat()).collect();
    check(&encodings, |bytes| koblitz::PublicKey::from_slice(bytes), batch::parse_public_keys);
}

#[test]
fn sums_with_doublings_and_infinities() {
    let mut random = Random::new(5);
    let points = batch::public_keys(Backend::best(), &keys(&mut random));
    let pair = |&a: &koblitz::PublicKey| match random.below(6) {
        0 => (a, a),
        1 => (a, a.negate()),
        _ => (a, points[random.below(points.len())]),
    };
    check(&points.iter().map(pair).collect::<Vec<_>>(), |(a, b)| a.combine(b), batch::combine);
}

#[test]
fn ecdh() {
    let keys = keys(&mut Random::new(2));
    let points = batch::public_keys(Backend::best(), &keys);
    let items: Vec<_> = points.iter().cycle().step_by(5).copied().zip(&keys).collect();
    check(&items, |(point, key)| SharedSecret::new(point, key), batch::shared_secrets);
    for backend in backends() {
        let singles = items[..50].iter().map(|(point, key)| ecdh::shared_secret_point(point, key));
        assert!(singles.eq(batch::shared_secret_points(backend, &items[..50]).iter().copied()));
    }
}

#[test]
fn ecdsa_signing_verification_and_recovery() {
    let mut random = Random::new(3);
    let keys = keys(&mut random);
    let requests: Vec<_> = keys.iter().map(|key| (Message::from(random.array()), key)).collect();
    check(&requests, |&(message, key)| ecdsa::sign(message, key), batch::sign_ecdsa);

    let mut items = Vec::new();
    let mut recoverable = Vec::new();
    let mut expected = Vec::new();
    for (message, key) in requests {
        let (mut id, mut compact) = ecdsa::sign_recoverable(message, key).serialize_compact();
        let mut digest = message.to_byte_array();
        let mut public = key.public_key();
        let fault = random.below(8);
        match fault {
            0 => random.flip_bit(&mut compact),
            1 => random.flip_bit(&mut digest),
            2 => public = public.negate(),
            3 => id = RecoveryId::from_u8_masked(id.to_u8() + 1),
            _ => {}
        }
        let signature = RecoverableSignature::from_compact(&compact, id).unwrap();
        items.push((signature.to_standard(), digest.into(), public));
        recoverable.push((signature, digest.into()));
        expected.push(fault > 2);
    }
    assert_eq!(crate::ecdsa::verdicts(&items, HighS::Reject), expected);
    check(
        &items,
        |(signature, message, key)| signature.verify(*message, key),
        |backend, items| batch::verify_ecdsa(backend, items, HighS::Reject),
    );
    crate::ecdsa::recovered(&recoverable);
    check(&recoverable, |(signature, message)| signature.recover(*message), batch::recover);
}

#[test]
fn schnorr_signing_and_verification() {
    let mut random = Random::new(4);
    let pairs: Vec<_> = keys(&mut random).iter().map(SecretKey::keypair).collect();
    let text = random.bytes(100);
    let requests: Vec<_> =
        pairs.iter().map(|pair| (&text[..random.below(100)], pair, random.array())).collect();
    check(
        &requests,
        |(message, pair, aux)| schnorr::sign_with_aux_rand(message, pair, aux),
        batch::sign_schnorr,
    );

    let mut items = Vec::new();
    let mut expected = Vec::new();
    for (mut message, pair, aux) in requests {
        let mut bytes = schnorr::sign_with_aux_rand(message, pair, &aux).to_byte_array();
        let fault = random.below(8);
        match fault {
            0 => random.flip_bit(&mut bytes),
            1 => bytes[32..].fill(0xff),
            2 => message = &text,
            _ => {}
        }
        items.push((
            schnorr::Signature::from_byte_array(bytes),
            message,
            pair.x_only_public_key().0,
        ));
        expected.push(fault > 2);
    }
    assert_eq!(crate::schnorr::verdicts(&items), expected);
    check(
        &items,
        |(signature, message, key)| signature.verify(message, key),
        batch::verify_schnorr,
    );
}
