use koblitz::{
    Error, Keypair, Parity, Point, PublicKey, Scalar, SecretKey, XOnlyPublicKey, batch, schnorr,
    sort_pubkeys,
};

use crate::support::*;

#[test]
fn public_keys_match_libsecp256k1() {
    for key in Random::new(1).keys(100) {
        let ours = key.public_key();
        let theirs = their_secret(&key).public_key();
        assert_eq!(ours.serialize(), theirs.serialize());
        assert_eq!(ours.serialize_uncompressed(), theirs.serialize_uncompressed());
        assert_eq!(ours.to_string(), theirs.to_string());
        assert_eq!(ours.to_string().to_uppercase().parse(), Ok(ours));
        assert_eq!(hex::encode(ours.serialize_uncompressed()).parse(), Ok(ours));
        assert_eq!(key.negate().public_key(), ours.negate());

        let ((x, parity), (their_x, their_parity)) =
            (ours.x_only_public_key(), theirs.x_only_public_key());
        assert_eq!(
            (x.to_byte_array(), parity.to_u8()),
            (their_x.to_byte_array(), their_parity.to_u8())
        );
        assert_eq!(PublicKey::from_x_only_public_key(x, parity), ours);
        assert_eq!(PublicKey::try_from(Point::GENERATOR * key.to_scalar()), Ok(ours));
    }
}

#[test]
fn parsers_match_libsecp256k1_singly_and_in_batches() {
    let mut random = Random::new(2);
    let mut encodings = vec![vec![]];
    for x in edge_bytes() {
        encodings.extend([2, 3].map(|tag| [&[tag], &x[..]].concat()));
        encodings.extend(edge_bytes().iter().map(|y| [&[4], &x[..], y].concat()));
    }
    for key in random.keys(30).iter().map(SecretKey::public_key) {
        for mut bytes in [key.serialize().to_vec(), key.serialize_uncompressed().to_vec()] {
            encodings.extend((0..9).map(|tag| [&[tag], &bytes[1..]].concat()));
            random.mutate(&mut bytes, &[0, 0xff]);
            encodings.push(bytes);
        }
    }
    let singles: Vec<_> = encodings.iter().map(|bytes| PublicKey::from_slice(bytes)).collect();
    for (bytes, ours) in encodings.iter().zip(&singles) {
        let theirs = secp256k1::PublicKey::from_slice(bytes).map_err(|_| Error::InvalidPublicKey);
        assert_eq!(ours.map(|key| their_public(&key)), theirs, "{bytes:02x?}");
    }

    let xs: Vec<_> = edge_bytes().into_iter().chain((0..100).map(|_| random.array())).collect();
    let x_only: Vec<_> = xs.iter().map(|&x| XOnlyPublicKey::from_byte_array(x)).collect();
    for (&x, ours) in xs.iter().zip(&x_only) {
        assert_eq!(ours.is_ok(), secp256k1::XOnlyPublicKey::from_byte_array(x).is_ok());
    }
    for backend in backends() {
        assert_eq!(batch::parse_public_keys(backend, &encodings), singles, "{backend}");
        let full = |keys: &[Result<XOnlyPublicKey, Error>]| -> Vec<_> {
            keys.iter().map(|key| key.map(|key| key.public_key(Parity::Even))).collect()
        };
        assert_eq!(full(&batch::parse_x_only_public_keys(backend, &xs)), full(&x_only));
    }
}

#[test]
fn zero_and_overflowing_secrets_are_refused() {
    for bytes in [[0; 32], array(N), array(N_PLUS_1), [0xff; 32]] {
        assert_eq!(SecretKey::from_secret_bytes(bytes), Err(Error::InvalidSecretKey));
        assert_eq!(SecretKey::from_slice(&bytes), Err(Error::InvalidSecretKey));
        assert_eq!(Keypair::from_secret_bytes(bytes), Err(Error::InvalidSecretKey));
        assert_eq!(hex::encode(bytes).parse::<SecretKey>(), Err(Error::InvalidSecretKey));
        assert_eq!(Scalar::from_be_bytes(bytes).is_ok(), bytes == [0; 32]);
    }
    for length in [0, 31, 33] {
        assert_eq!(SecretKey::from_slice(&vec![1; length]), Err(Error::InvalidSecretKey));
        assert_eq!(XOnlyPublicKey::from_slice(&vec![1; length]), Err(Error::InvalidPublicKey));
    }
    for text in ["", &"1".repeat(63), &"g".repeat(64), &"é".repeat(32)] {
        assert_eq!(text.parse::<SecretKey>(), Err(Error::InvalidHex { digits: 64 }));
    }
    assert_eq!(PublicKey::try_from(Point::INFINITY), Err(Error::InvalidPublicKey));
    assert_eq!(Parity::from_u8(2), Err(Error::InvalidParityValue));
}

#[test]
fn tweaks_match_libsecp256k1_through_doubling_and_infinity() {
    let mut random = Random::new(3);
    for key in random.keys(10) {
        let public = key.public_key();
        let scalar = key.to_scalar();
        let x_only = public.x_only_public_key().0;
        let their_key = their_secret(&key);
        let their_point = their_public(&public);
        for tweak in [Scalar::ZERO, Scalar::ONE, scalar, -scalar, random.key().to_scalar()] {
            let theirs = their_scalar(&tweak);
            let convert = |key: Result<SecretKey, Error>| key.ok().as_ref().map(their_secret);
            assert_eq!(convert(key.add_tweak(&tweak)), their_key.add_tweak(&theirs).ok());
            assert_eq!(convert(key.mul_tweak(&tweak)), their_key.mul_tweak(&theirs).ok());

            let convert = |key: Result<PublicKey, Error>| key.ok().as_ref().map(their_public);
            assert_eq!(
                convert(public.add_exp_tweak(&tweak)),
                their_point.add_exp_tweak(&theirs).ok()
            );
            assert_eq!(convert(public.mul_tweak(&tweak)), their_point.mul_tweak(&theirs).ok());

            let pair = key.keypair().add_xonly_tweak(&tweak);
            let their_pair = their_key.keypair().add_xonly_tweak(&theirs).ok();
            assert_eq!(
                pair.as_ref().ok().map(Keypair::to_secret_bytes),
                their_pair.map(|pair| pair.to_secret_bytes())
            );
            assert_eq!(x_only.add_tweak(&tweak), pair.map(|pair| pair.x_only_public_key()));
            if let Ok((tweaked, parity)) = x_only.add_tweak(&tweak) {
                assert!(x_only.tweak_add_check(&tweaked, parity, tweak));
                assert!(!x_only.tweak_add_check(&tweaked, parity ^ Parity::Odd, tweak));
                assert!(!x_only.tweak_add_check(&tweaked, parity, tweak + Scalar::from(77)));
            }
        }
    }
}

#[test]
fn a_partial_sum_may_be_infinity() {
    let key = Random::new(4).key();
    let a = key.public_key();
    let minus_a = key.negate().public_key();
    assert_eq!(PublicKey::combine_keys(&[&a, &minus_a, &a]), Ok(a));
    assert_eq!(PublicKey::combine_keys(&[&a, &a, &minus_a]), Ok(a));
    assert_eq!(a.combine(&a), a.mul_tweak(&Scalar::from(2)));
    assert_eq!(a.combine(&minus_a), Err(Error::InvalidPublicKeySum));
    assert_eq!(PublicKey::combine_keys(&[]), Err(Error::InvalidPublicKeySum));
}

#[test]
fn sorting_matches_libsecp256k1() {
    let mut ours: Vec<_> = Random::new(5).keys(20).iter().map(SecretKey::public_key).collect();
    let theirs: Vec<_> = ours.iter().map(their_public).collect();
    let mut theirs: Vec<_> = theirs.iter().collect();
    sort_pubkeys(&mut ours);
    secp256k1::sort_pubkeys(&mut theirs);
    assert!(ours.iter().map(their_public).eq(theirs.into_iter().copied()));
}

#[test]
#[ignore = "needs the BIP-341 vectors in $KOBLITZ_TEST_DATA"]
fn bip341_vectors() {
    let file = json("bip341/wallet-test-vectors.json");
    for case in cases(&file["scriptPubKey"]) {
        let internal: XOnlyPublicKey = parse(&case["given"]["internalPubkey"]);
        let root = case["intermediary"]["merkleRoot"].as_str().map(array);
        let (output, parity) = internal.tap_tweak(root.as_ref()).unwrap();
        assert_eq!(format!("5120{output}"), case["expected"]["scriptPubKey"]);
        let tweak = Scalar::from_be_bytes(array(text(&case["intermediary"]["tweak"]))).unwrap();
        assert!(internal.tweak_add_check(&output, parity, tweak));
        for block in case["expected"]["scriptPathControlBlocks"].as_array().into_iter().flatten() {
            assert_eq!(bytes(block)[0] & 1, parity.to_u8());
        }
    }
    for case in cases(&file["keyPathSpending"][0]["inputSpending"]) {
        let given = &case["given"];
        let middle = &case["intermediary"];
        let internal: Keypair = parse(&given["internalPrivkey"]);
        assert_eq!(internal.x_only_public_key().0, parse(&middle["internalPubkey"]));
        let pair = internal.tap_tweak(given["merkleRoot"].as_str().map(array).as_ref()).unwrap();
        assert_eq!(pair, parse(&middle["tweakedPrivkey"]));

        let sighash = koblitz::hash::tagged_sha256(b"TapSighash", &bytes(&middle["sigMsg"]));
        assert_eq!(hex::encode(sighash), middle["sigHash"]);
        let expected =
            schnorr::Signature::from_slice(&bytes(&case["expected"]["witness"][0])[..64]).unwrap();
        assert_eq!(schnorr::sign_no_aux_rand(&sighash, &pair), expected);
        for backend in backends() {
            assert_eq!(batch::sign_schnorr(backend, &[(&sighash, &pair, [0; 32])]), [expected]);
        }
    }
}
