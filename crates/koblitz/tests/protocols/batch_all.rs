//! Sums of many multiples, and the one verdict for a batch, which must be true exactly when every
//! single verdict is.

use koblitz::batch::{self, TaprootCommitment};
use koblitz::hash::tagged_sha256;
use koblitz::{Error, Keypair, Parity, Point, Scalar, XOnlyPublicKey, hazmat, schnorr};

use crate::support::{N, P, Random, array, backends, edge_scalars, secret, small};

type Signed = (schnorr::Signature, &'static [u8], XOnlyPublicKey);

/// More items than any back end checks one by one.
const MANY: usize = 41;

#[test]
fn sums_of_multiples_with_equal_opposite_and_infinite_points() {
    let mut random = Random::new(1);
    let keys = random.keys(700);
    let scalars: Vec<_> = keys.iter().map(|key| key.to_scalar()).collect();
    let k = scalars[100];
    let edges = edge_scalars();
    // Each term is a scalar, and the discrete logarithm of its point.
    let families: [&dyn Fn(usize) -> (Scalar, Scalar); 8] = [
        &|i| (scalars[i], scalars[699 - i]),
        &|i| (scalars[i], k),
        &|_| (k, k),
        &|i| (k, if i % 2 == 0 { k } else { -k }),
        &|i| (k, scalars[i]),
        &|i| (edges[i % edges.len()], edges[i / 3 % edges.len()]),
        &|i| (Scalar::from(i as u64 % 5), Scalar::from(i as u64 % 3)),
        &|_| (Scalar::ZERO, k),
    ];
    for (family, term) in families.iter().enumerate() {
        let point = |i: usize| {
            let point = Point::mul_generator_vartime(&term(i).1);
            let affine = koblitz::PublicKey::try_from(point).ok().filter(|_| !i.is_multiple_of(3));
            affine.map_or(point, Point::from)
        };
        let terms: Vec<_> = (0..700).map(|i| (term(i).0, point(i))).collect();
        for len in [0, 1, 19, 20, 21, 64, 201, 700] {
            let total = (0..len).map(term).fold(Scalar::ZERO, |sum, (a, b)| sum + a * b);
            let expected = Point::mul_generator(&total);
            assert_eq!(Point::multi_mul_vartime(terms[..len].iter().copied()), expected);
            for backend in backends() {
                let found = batch::multi_mul_vartime(backend, &terms[..len]);
                assert_eq!(found, expected, "family {family}, {len} terms, {backend}");
            }
        }
    }
}

#[test]
fn a_sum_that_is_done_in_parts() {
    let k = Random::new(2).key().to_scalar();
    let points = [Point::GENERATOR, -Point::GENERATOR, Point::GENERATOR];
    let terms =
        (0..66_001).map(|i| (Scalar::from(i) + if i % 999 == 0 { k } else { Scalar::ZERO }, i));
    let sign = |(a, i): (Scalar, u64)| if i % 3 == 1 { -a } else { a };
    let total = terms.clone().map(sign).fold(Scalar::ZERO, |sum, a| sum + a);
    let found = Point::multi_mul_vartime(terms.map(|(a, i)| (a, points[i as usize % 3])));
    assert_eq!(found, Point::mul_generator(&total));
}

fn sign(pair: &Keypair, message: &'static [u8], random: &mut Random) -> Signed {
    let signature = schnorr::sign_with_aux_rand(message, pair, &random.array());
    (signature, message, pair.x_only_public_key().0)
}

fn signatures(count: usize, random: &mut Random) -> Vec<Signed> {
    let text: &[u8] = random.bytes(100).leak();
    (0..count).map(|i| sign(&random.key().keypair(), &text[..i % 100], random)).collect()
}

/// The parts of a valid commitment.
fn commitment(random: &mut Random) -> (XOnlyPublicKey, Scalar, [u8; 32], Parity) {
    let internal = random.key().x_only_public_key().0;
    let tweak = random.key().to_scalar();
    let (output, parity) = internal.add_tweak(&tweak).unwrap();
    (internal, tweak, output.to_byte_array(), parity)
}

fn commitments(count: usize, random: &mut Random) -> Vec<TaprootCommitment> {
    let new =
        |(internal, tweak, output, parity)| TaprootCommitment::new(internal, tweak, output, parity);
    (0..count).map(|_| new(commitment(random))).collect()
}

fn s_of(item: &Signed) -> Scalar {
    Scalar::from_be_bytes(*item.0.as_byte_array().last_chunk().unwrap()).unwrap()
}

/// Overwrites r (half 0) or s (half 1).
fn with_half(mut item: Signed, half: usize, value: [u8; 32]) -> Signed {
    let mut bytes = item.0.to_byte_array();
    bytes[32 * half..][..32].copy_from_slice(&value);
    item.0 = schnorr::Signature::from_byte_array(bytes);
    item
}

fn with_s(item: Signed, s: Scalar) -> Signed {
    with_half(item, 1, s.to_be_bytes())
}

fn challenge(r: &[u8], key: &XOnlyPublicKey, message: &[u8]) -> Scalar {
    let data = [r, &key.to_byte_array(), message].concat();
    Scalar::from_be_bytes_reduced(tagged_sha256(b"BIP0340/challenge", &data))
}

#[track_caller]
fn check(signatures: &[Signed], commitments: &[TaprootCommitment], valid: bool) {
    let each: Vec<_> = commitments.iter().map(TaprootCommitment::verify).collect();
    let singles = signatures.iter().all(|(s, message, key)| s.verify(message, key).is_ok());
    assert_eq!(singles && each.iter().all(Result::is_ok), valid, "the single calls");
    let expected = if valid { Ok(()) } else { Err(Error::IncorrectBatch) };
    for backend in backends() {
        assert_eq!(batch::verify_all(backend, signatures, commitments), expected, "{backend}");
        assert_eq!(batch::verify_commitments(backend, commitments), each, "{backend}");
    }
}

#[test]
fn valid_batches_of_every_size_and_mix() {
    let mut random = Random::new(3);
    let signed = signatures(300, &mut random);
    let committed = commitments(300, &mut random);
    for (a, b) in [(0, 0), (1, 0), (0, 1), (4, 1), (16, 1), (32, 0), (33, 0), (0, 33), (300, 300)] {
        check(&signed[..a], &committed[..b], true);
    }
    check(&[with_s(signed[0], Scalar::ONE)], &[], false);
}

#[test]
fn one_key_4096_times() {
    let mut random = Random::new(4);
    let pair = random.key().keypair();
    let key = pair.x_only_public_key().0;
    let requests: Vec<_> = (0..4096).map(|_| (&b"one key"[..], &pair, random.array())).collect();
    let signed = batch::sign_schnorr(koblitz::Backend::best(), &requests);
    let mut items: Vec<Signed> = signed.into_iter().map(|s| (s, &b"one key"[..], key)).collect();
    check(&items, &[], true);
    items[17].1 = b"another";
    check(&items, &[], false);
}

#[test]
fn repeated_items() {
    let mut random = Random::new(5);
    let good = signatures(1, &mut random)[0];
    let bad = with_s(good, s_of(&good) + Scalar::ONE);
    check(&[good; 200], &commitments(1, &mut random).repeat(200), true);
    check(&[bad; 200], &[], false);
    check(&[[good; 100], [bad; 100]].concat(), &[], false);
}

#[test]
fn a_nonce_point_that_is_the_key_or_its_negation() {
    let mut random = Random::new(6);
    let sign_with_key = |_| {
        let pair = random.key().keypair();
        let signature = hazmat::schnorr::sign_with_nonce(None, b"m", &pair, &pair.secret_key());
        assert_eq!(signature.as_byte_array()[..32], pair.x_only_public_key().0.to_byte_array());
        ((signature, &b"m"[..], pair.x_only_public_key().0), hazmat::schnorr::even_secret(&pair))
    };
    let (mut items, secrets): (Vec<Signed>, Vec<_>) = (0..MANY).map(sign_with_key).unzip();
    check(&items, &[], true);
    // s = d + e·d becomes -d + e·d, whose point is -P.
    let d = secrets[3].to_scalar();
    items[3] = with_s(items[3], s_of(&items[3]) - d - d);
    check(&items, &[], false);
}

#[test]
fn a_negated_or_infinite_nonce_point() {
    let mut random = Random::new(7);
    let mut items = signatures(MANY, &mut random);
    let pair = random.key().keypair();
    let good = sign(&pair, b"m", &mut random);
    let d = hazmat::schnorr::even_secret(&pair).to_scalar();
    let key_part = challenge(&good.0.as_byte_array()[..32], &good.2, b"m") * d;
    let nonce = s_of(&good) - key_part;
    for (s, valid) in [(key_part + nonce, true), (key_part - nonce, false), (key_part, false)] {
        items[9] = with_s(good, s);
        check(&items, &[], valid);
    }
    // Infinity has no x, not even zero.
    let s = challenge(&[0; 32], &good.2, b"m") * d;
    items[9] = with_s(with_half(good, 0, [0; 32]), s);
    check(&items, &[], false);
}

#[test]
fn numbers_out_of_range_and_off_the_curve() {
    let mut random = Random::new(8);
    let good = signatures(MANY, &mut random);
    for (half, value) in
        [(0, array(P)), (0, [0xff; 32]), (0, small(5)), (1, array(N)), (1, [0xff; 32])]
    {
        let mut items = good.clone();
        items[20] = with_half(items[20], half, value);
        check(&items, &[], false);
    }
    // The curve has a point with x = 1, and p + 1 must not stand for it.
    let output = XOnlyPublicKey::from_byte_array(small(1)).unwrap();
    let mut p_plus_1 = array::<32>(P);
    p_plus_1[31] += 1;
    for (bytes, valid) in [(small(1), true), (p_plus_1, false), (small(5), false)] {
        check(&good, &[TaprootCommitment::new(output, Scalar::ZERO, bytes, Parity::Even)], valid);
    }
}

#[test]
fn commitments_with_a_wrong_parity_a_doubling_or_infinity() {
    let mut random = Random::new(9);
    let mut items = commitments(MANY, &mut random);
    for _ in 0..4 {
        let (internal, tweak, output, parity) = commitment(&mut random);
        items[5] = TaprootCommitment::new(internal, tweak, output, parity ^ Parity::Odd);
        check(&[], &items, false);
    }
    let pair = random.key().keypair();
    let internal = pair.x_only_public_key().0;
    let d = hazmat::schnorr::even_secret(&pair).to_scalar();
    let (doubled, parity) = secret(d + d).x_only_public_key();
    items[5] = TaprootCommitment::new(internal, d, doubled.to_byte_array(), parity);
    check(&[], &items, true);
    items[5] = TaprootCommitment::new(internal, -d, [0; 32], Parity::Even);
    check(&[], &items, false);

    let (output, parity) = internal.tap_tweak(Some(&[1; 32])).unwrap();
    for (root, valid) in [(Some(&[1; 32]), true), (Some(&[2; 32]), false), (None, false)] {
        let bytes = output.to_byte_array();
        items[5] = TaprootCommitment::from_merkle_root(internal, root, bytes, parity).unwrap();
        check(&[], &items, valid);
    }
}

#[test]
fn commitments_that_all_meet_equal_or_opposite_points() {
    let mut random = Random::new(12);
    let mut items = Vec::new();
    let mut push = |internal: XOnlyPublicKey, tweak: Scalar| {
        let sum = internal.add_tweak(&tweak);
        let (output, parity) = sum.unwrap_or((internal, Parity::Even));
        let item = TaprootCommitment::new(internal, tweak, output.to_byte_array(), parity);
        assert_eq!(item.verify().is_ok(), sum.is_ok());
        items.push(item);
    };
    // An odd tweak's lowest digit is its lowest bits, so these keys meet the first table entry.
    for d in (1..64).step_by(2).map(Scalar::from) {
        let high = random.key().to_scalar().to_be_bytes();
        let high = Scalar::from_be_bytes_reduced(array(&format!(
            "00{}00000000",
            hex::encode(&high[..27])
        )));
        let internal = secret(d).x_only_public_key().0;
        for tweak in [d, -d, Scalar::ZERO, high + d, high - d] {
            push(internal, tweak);
        }
    }
    for key in random.keys(550) {
        push(key.x_only_public_key().0, key.to_scalar());
        push(key.x_only_public_key().0, -key.to_scalar());
    }
    check(&[], &items, false);
}

#[test]
fn two_errors_that_cancel() {
    let mut random = Random::new(10);
    let good = signatures(MANY, &mut random);
    let error = random.key().to_scalar();
    for (i, j) in [(0, 1), (0, 2), (1, 2), (7, MANY - 1)] {
        let mut items = good.clone();
        items[i] = with_s(items[i], s_of(&items[i]) + error);
        items[j] = with_s(items[j], s_of(&items[j]) - error);
        check(&items, &[], false);
    }
    let mut shifted = |error| {
        let (internal, tweak, output, parity) = commitment(&mut random);
        TaprootCommitment::new(internal, tweak + error, output, parity)
    };
    check(&good, &[shifted(error), shifted(-error)], false);
    let mut items = good;
    items[0] = with_s(items[0], s_of(&items[0]) + error);
    check(&items, &[shifted(-error)], false);
    check(&items, &[shifted(error)], false);
}

#[test]
fn one_bad_item_at_each_position() {
    let mut random = Random::new(11);
    let signed = signatures(25, &mut random);
    let committed = commitments(16, &mut random);
    for at in 0..signed.len() {
        let mut items = signed.clone();
        items[at] = with_s(items[at], s_of(&items[at]) + Scalar::ONE);
        check(&items, &committed, false);
    }
    for at in 0..committed.len() {
        let mut items = committed.clone();
        let (internal, tweak, output, parity) = commitment(&mut random);
        items[at] = TaprootCommitment::new(internal, tweak + Scalar::ONE, output, parity);
        check(&signed, &items, false);
    }
}
