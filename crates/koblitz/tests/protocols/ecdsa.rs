use koblitz::ecdsa::{self, HighS, RecoverableSignature, RecoveryId, Signature};
use koblitz::{Error, Message, Point, PublicKey, Scalar, SecretKey, SigningContext, batch};
use secp256k1::ecdsa as theirs;

use crate::support::*;

pub type Item = (Signature, Message, PublicKey);

fn their_message(message: Message) -> secp256k1::Message {
    secp256k1::Message::from_digest(message.to_byte_array())
}

fn from_scalars(r: Scalar, s: Scalar) -> Signature {
    Signature::from_compact(&[r.to_be_bytes(), s.to_be_bytes()].concat()).unwrap()
}

fn scalars(signature: &Signature) -> [Scalar; 2] {
    let compact = signature.serialize_compact();
    [0, 1].map(|half| Scalar::from_be_bytes(compact.as_chunks().0[half]).unwrap())
}

/// The verdicts, on which the single call, every back end's batch and libsecp256k1 must agree.
pub fn verdicts(items: &[Item], policy: HighS) -> Vec<bool> {
    let verify = |&(signature, message, key): &Item| {
        let verdict = ecdsa::verify_with_policy(&signature, message, &key, policy);
        let mut signature =
            theirs::Signature::from_compact(&signature.serialize_compact()).unwrap();
        if policy == HighS::Accept {
            signature.normalize_s();
        }
        let expected = theirs::verify(&signature, their_message(message), &their_public(&key));
        assert_eq!(verdict, expected.map_err(|_| Error::IncorrectSignature));
        verdict
    };
    let singles: Vec<_> = items.iter().map(verify).collect();
    for backend in backends() {
        assert_eq!(batch::verify_ecdsa(backend, items, policy), singles, "{backend}");
    }
    singles.iter().map(Result::is_ok).collect()
}

/// The recovered keys, on which the same three must agree.
pub fn recovered(items: &[(RecoverableSignature, Message)]) -> Vec<Result<PublicKey, Error>> {
    let recover = |&(signature, message): &(RecoverableSignature, Message)| {
        let key = signature.recover(message);
        let (id, compact) = signature.serialize_compact();
        let id = theirs::RecoveryId::from_u8_masked(id.to_u8());
        let signature = theirs::RecoverableSignature::from_compact(&compact, id).unwrap();
        assert_eq!(
            key.as_ref().ok().map(their_public),
            signature.recover(their_message(message)).ok()
        );
        key
    };
    let singles: Vec<_> = items.iter().map(recover).collect();
    for backend in backends() {
        assert_eq!(batch::recover(backend, items), singles, "{backend}");
    }
    singles
}

fn with_id(signature: &Signature, id: u8) -> RecoverableSignature {
    let id = RecoveryId::from_u8_masked(id);
    RecoverableSignature::from_compact(&signature.serialize_compact(), id).unwrap()
}

#[test]
fn signatures_equal_libsecp256k1s() {
    let mut random = Random::new(1);
    let mut context = SigningContext::new(&mut random.0);
    let digests = edge_bytes();
    for (i, key) in random.keys(60).iter().enumerate() {
        let message = Message::from(digests.get(i % 20).copied().unwrap_or(random.array()));
        let digest = their_message(message);
        let their_key = their_secret(key);
        let extra = random.array();

        let signature = ecdsa::sign(message, key);
        assert_eq!(signature.to_string(), theirs::sign(digest, &their_key).to_string());
        assert_eq!(signature.to_string().parse(), Ok(signature));
        let low_r = ecdsa::sign_low_r(message, key);
        assert_eq!(low_r.to_string(), theirs::sign_low_r(digest, &their_key).to_string());
        assert!(low_r.serialize_der().len() <= 70);

        let recoverable = ecdsa::sign_recoverable_with_noncedata(message, key, &extra);
        let (id, compact) = theirs::RecoverableSignature::sign_ecdsa_recoverable_with_noncedata(
            digest, &their_key, &extra,
        )
        .serialize_compact();
        assert_eq!(
            recoverable.serialize_compact(),
            (RecoveryId::from_u8_masked(id.to_u8()), compact)
        );
        assert_eq!(ecdsa::sign_with_noncedata(message, key, &extra), recoverable.to_standard());

        context.randomize(&mut random.0);
        assert_eq!(context.sign_ecdsa(message, key), signature);
        assert_eq!(context.sign_ecdsa_low_r(message, key), low_r);
        assert_eq!(context.sign_ecdsa_recoverable(message, key, Some(&extra)), recoverable);
        assert_eq!(context.keypair(key), key.keypair());
    }
}

#[test]
fn grinding_equals_rust_secp256k1s_up_to_a_limit() {
    let key = Random::new(5).key();
    let message = Message::from([1; 32]);
    for bytes in 0..=2 {
        let der = ecdsa::sign_grind_r(message, &key, bytes).unwrap().serialize_der();
        let expected = theirs::sign_grind_r(their_message(message), &their_secret(&key), bytes);
        assert_eq!(*der, *expected.serialize_der());
        assert!(der.len() <= 71 - bytes);
    }
    for bytes in [5, 72, usize::MAX] {
        let refusal = Err(Error::TooMuchGrinding { limit: 4 });
        assert_eq!(ecdsa::sign_grind_r(message, &key, bytes), refusal);
    }
}

#[test]
fn a_high_s_depends_on_the_policy_alone() {
    let key = Random::new(2).key();
    let message = Message::from([1; 32]);
    let low = ecdsa::sign(message, &key);
    let [r, s] = scalars(&low);
    let mut high = from_scalars(r, -s);
    let items = [low, high].map(|signature| (signature, message, key.public_key()));
    assert_eq!(verdicts(&items, HighS::Reject), [true, false]);
    assert_eq!(verdicts(&items, HighS::Accept), [true, true]);
    assert_eq!(ecdsa::verify(&high, message, &key.public_key()), Err(Error::IncorrectSignature));
    high.normalize_s();
    assert_eq!(high, low);

    // (n + 1) / 2 is the lowest high value.
    let half = Scalar::from(2).invert();
    assert!(!from_scalars(r, half).has_low_s() && from_scalars(r, -half).has_low_s());
}

/// Valid signatures whose check computes a·P + b·G for chosen a, b and P, so that the terms or
/// their partial sums coincide. Where the total is infinity, the signature is invalid.
#[test]
fn sums_that_double_or_cancel() {
    let mut items = Vec::new();
    let mut expected = Vec::new();
    let mut random = Random::new(3);
    for key in random.keys(1).iter().step_by(3) {
        let public = key.public_key();
        let d = key.to_scalar();
        for a in random.keys(2).iter().map(SecretKey::to_scalar) {
            for b in [a * d, -(a * d), Scalar::ONE - a * d, a, Scalar::ZERO] {
                let nonce = PublicKey::try_from(Point::mul_generator(&(a * d + b)));
                let x = nonce.unwrap_or(public).x_only_public_key().0.to_byte_array();
                let r = Scalar::from_be_bytes_reduced(x);
                let s = r * a.invert();
                items.push((from_scalars(r, s), Message::from((b * s).to_be_bytes()), public));
                expected.push(nonce.is_ok());
            }
        }
    }
    assert_eq!(verdicts(&items, HighS::Accept), expected);
}

#[test]
fn a_nonce_whose_x_exceeds_n() {
    // r + n is below p only for r < p - n. From there on it must not wrap round.
    let limit = Scalar::from_be_bytes_reduced(array(P));
    let rs = (1..12).map(Scalar::from).flat_map(|i| [i, limit - i, limit + i - Scalar::ONE]);
    let message = Message::from([3; 32]);
    let items: Vec<_> = (rs.map(|r| from_scalars(r, Scalar::from(5))))
        .flat_map(|signature| (0..4).map(move |id| (with_id(&signature, id), message)))
        .collect();
    let keys = recovered(&items);
    assert!(keys.iter().skip(2).step_by(4).filter(|key| key.is_ok()).count() > 5);
    let valid: Vec<_> = (items.iter().zip(keys))
        .filter_map(|((signature, _), key)| Some((signature.to_standard(), message, key.ok()?)))
        .collect();
    assert!(!verdicts(&valid, HighS::Reject).contains(&false));

    // A signature with r = 1 + p - n, whose nonce has x = 1: r + n equals x only modulo p.
    let nonce = Point::from(PublicKey::from_slice(&[&[2], &small(1)[..]].concat()).unwrap());
    let r = limit + Scalar::ONE;
    let s = Scalar::from(5);
    let key = PublicKey::try_from(nonce * (s * r.invert())).unwrap();
    assert_eq!(verdicts(&[(from_scalars(r, s), [0; 32].into(), key)], HighS::Accept), [false]);
}

#[test]
fn recovering_infinity_is_an_error() {
    let mut random = Random::new(4);
    let nonce = random.key();
    let s = random.key().to_scalar();
    let (x, parity) = nonce.x_only_public_key();
    let signature = from_scalars(Scalar::from_be_bytes_reduced(x.to_byte_array()), s);
    let message = Message::from((s * nonce.to_scalar()).to_be_bytes());
    let keys = recovered(&[0, 1].map(|flip| (with_id(&signature, parity.to_u8() ^ flip), message)));
    assert_eq!(keys[0], Err(Error::InvalidSignature));
    assert!(keys[1].is_ok());
    for id in [-1, 4] {
        assert_eq!(RecoveryId::try_from(id), Err(Error::InvalidRecoveryId));
    }
}

#[test]
#[ignore = "needs the RFC 6979 vectors in $KOBLITZ_TEST_DATA"]
fn rfc6979_vectors() {
    let file = json("ecdsa/rfc6979.json");
    let message = |case: &serde_json::Value| Message::from_digest_slice(&bytes(&case["m"]));
    let signature = |case: &serde_json::Value, name: &str, id: &str| {
        let id = RecoveryId::from_u8_masked(case[id].as_u64().unwrap_or(0) as u8);
        RecoverableSignature::from_compact(&bytes(&case[name]), id)
    };

    let valid = cases(&file["valid"]);
    let keys: Vec<SecretKey> = valid.iter().map(|case| parse(&case["d"])).collect();
    let requests: Vec<_> = valid.iter().map(|case| message(case).unwrap()).zip(&keys).collect();
    let expected: Vec<_> =
        valid.iter().map(|case| signature(case, "signature", "recoveryId").unwrap()).collect();
    assert!(
        requests
            .iter()
            .map(|&(m, key)| ecdsa::sign_recoverable(m, key))
            .eq(expected.iter().copied())
    );
    for backend in backends() {
        assert_eq!(batch::sign_ecdsa_recoverable(backend, &requests), expected, "{backend}");
    }
    let signed: Vec<_> = expected.iter().zip(&requests).map(|(&s, &(m, _))| (s, m)).collect();
    assert!(recovered(&signed).into_iter().eq(keys.iter().map(|key| Ok(key.public_key()))));
    let items: Vec<_> = signed
        .iter()
        .zip(&keys)
        .map(|(&(s, m), key)| (s.to_standard(), m, key.public_key()))
        .collect();
    assert_eq!(verdicts(&items, HighS::Reject), [true; 520]);

    // The file names its entropy without giving it. These are the values in its generator.
    let random = array("6e723d3fd94ed5d2b6bdd4f123364b0f3ca52af829988a63f8afe91d29db1c33");
    let entropies =
        [("0", small(0)), ("1", small(1)), ("Rand", random), ("N", array(N)), ("Max", [0xff; 32])];
    for case in cases(&file["extraEntropy"]) {
        let key = parse(&case["d"]);
        let digest = message(case).unwrap();
        assert_eq!(
            Ok(ecdsa::sign_recoverable(digest, &key)),
            signature(case, "signature", "recoveryId")
        );
        for (name, entropy) in entropies {
            let expected =
                signature(case, &format!("extraEntropy{name}"), &format!("recoveryId{name}"));
            assert_eq!(
                Ok(ecdsa::sign_recoverable_with_noncedata(digest, &key, &entropy)),
                expected,
                "{name}"
            );
        }
    }

    for case in cases(&file["invalid"]["sign"]) {
        assert_eq!(SecretKey::from_slice(&bytes(&case["d"])), Err(Error::InvalidSecretKey));
    }
    for case in cases(&file["invalid"]["verify"]) {
        let key = PublicKey::from_slice(&bytes(&case["Q"]));
        assert_eq!(key.is_err(), case["exception"] == "Expected Point", "{case}");
        match (key, Signature::from_compact(&bytes(&case["signature"]))) {
            (Ok(key), Ok(signature)) => {
                let item = [(signature, message(case).unwrap(), key)];
                assert_eq!(verdicts(&item, HighS::Reject), [false]);
                assert_eq!(verdicts(&item, HighS::Accept), [case["strict"] == true]);
            }
            _ => assert!(case["strict"].is_null()),
        }
    }
    for case in cases(&file["invalid"]["recover"]) {
        let signature = signature(case, "signature", "recoveryId");
        assert!(signature.and_then(|s| recovered(&[(s, message(case)?)])[0]).is_err(), "{case}");
    }
}
