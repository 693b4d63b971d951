use koblitz::hash::tagged_sha256;
use koblitz::schnorr::{self, Signature};
use koblitz::{Error, Keypair, Scalar, SigningContext, XOnlyPublicKey, batch};

use crate::support::*;

pub type Item<'a> = (Signature, &'a [u8], XOnlyPublicKey);

/// The verdicts, on which the single call, every back end's batch and libsecp256k1 must agree.
pub fn verdicts(items: &[Item]) -> Vec<bool> {
    let verify = |(signature, message, key): &Item| {
        let verdict = schnorr::verify(signature, message, key);
        let key = secp256k1::XOnlyPublicKey::from_byte_array(key.to_byte_array()).unwrap();
        let signature = secp256k1::schnorr::Signature::from_byte_array(signature.to_byte_array());
        assert_eq!(verdict, key.verify(message, &signature).map_err(|_| Error::IncorrectSignature));
        verdict
    };
    let singles: Vec<_> = items.iter().map(verify).collect();
    for backend in backends() {
        assert_eq!(batch::verify_schnorr(backend, items), singles, "{backend}");
    }
    singles.iter().map(Result::is_ok).collect()
}

#[test]
fn signatures_equal_libsecp256k1s_for_any_message_length() {
    let mut random = Random::new(1);
    let context = SigningContext::new(&mut random.0);
    for (length, key) in random.keys(100).iter().enumerate() {
        let pair = key.keypair();
        let their_pair = their_secret(key).keypair();
        let message = random.bytes(length);
        let aux = random.array();

        let signature = schnorr::sign_with_aux_rand(&message, &pair, &aux);
        let expected = secp256k1::schnorr::sign_with_aux_rand(&message, &their_pair, &aux);
        assert_eq!(signature.to_byte_array(), expected.to_byte_array());
        assert_eq!(context.sign_schnorr(&message, &pair, &aux), signature);
        assert_eq!(signature.to_string().parse(), Ok(signature));

        let expected = secp256k1::schnorr::sign_no_aux_rand(&message, &their_pair);
        assert_eq!(
            schnorr::sign_no_aux_rand(&message, &pair).to_byte_array(),
            expected.to_byte_array()
        );

        let fresh = schnorr::sign_with_rng(&message, &pair, &mut random.0);
        assert_ne!(fresh.to_byte_array(), expected.to_byte_array());
        assert_eq!(fresh.verify(&message, &pair.x_only_public_key().0), Ok(()));
    }
}

/// With the secret key, s can be chosen so that s·G − e·P is any multiple of G.
#[test]
fn nonces_at_infinity_doubled_or_negated() {
    let mut items = Vec::new();
    let mut expected = Vec::new();
    let mut random = Random::new(2);
    let even = |key: &koblitz::SecretKey| {
        let (x, parity) = key.x_only_public_key();
        (x, if parity.to_u8() == 0 { key.to_scalar() } else { -key.to_scalar() })
    };
    for key in random.keys(5) {
        let ((public, d), (nonce, k)) = (even(&key), even(&random.key()));
        for r in [nonce.to_byte_array(), small(0), small(1), array(P)] {
            let challenge =
                tagged_sha256(b"BIP0340/challenge", &[r, public.to_byte_array()].concat());
            let ed = Scalar::from_be_bytes_reduced(challenge) * d;
            for s in [k + ed, ed - k, ed, -ed, Scalar::ZERO] {
                let signature = Signature::from_slice(&[r, s.to_be_bytes()].concat()).unwrap();
                items.push((signature, &[][..], public));
                expected.push(r == nonce.to_byte_array() && s == k + ed);
            }
        }
        for s in edge_bytes() {
            items.push((
                Signature::from_slice(&[nonce.to_byte_array(), s].concat()).unwrap(),
                &[],
                public,
            ));
            expected.push(false);
        }
    }
    assert_eq!(verdicts(&items), expected);
}

#[test]
#[ignore = "needs the BIP-340 vectors in $KOBLITZ_TEST_DATA"]
fn bip340_vectors() {
    let rows = csv("bip340/test-vectors.csv", 19);
    let messages: Vec<_> = rows.iter().map(|row| hex::decode(&row["message"]).unwrap()).collect();
    let mut items = Vec::new();
    let mut expected = Vec::new();
    for (row, message) in rows.iter().zip(&messages) {
        let signature: Signature = row["signature"].parse().unwrap();
        let key = row["public key"].parse::<XOnlyPublicKey>();
        if !row["secret key"].is_empty() {
            let (pair, aux): (Keypair, _) =
                (row["secret key"].parse().unwrap(), array(&row["aux_rand"]));
            assert_eq!(key, Ok(pair.x_only_public_key().0));
            assert_eq!(schnorr::sign_with_aux_rand(message, &pair, &aux), signature);
            for backend in backends() {
                assert_eq!(batch::sign_schnorr(backend, &[(message, &pair, aux)]), [signature]);
            }
        }
        assert_eq!(key.is_err(), row["comment"].starts_with("public key"));
        if let Ok(key) = key {
            items.push((signature, &message[..], key));
            expected.push(row["verification result"] == "TRUE");
        }
    }
    assert_eq!(verdicts(&items), expected);
}
