//! Single operations. A public result is verified, which branches on it; a secret one must stay so.

use koblitz::bip32::{NetworkKind, Xpriv};
use koblitz::ecdh::SharedSecret;
use koblitz::ellswift::{ElligatorSwift, Party};
use koblitz::musig::{self, AggregatedNonce, KeyAggCache, SecretNonce, Session, SessionSecretRand};
use koblitz::{Backend, Keypair, Message, Point, PublicKey, Scalar, SecretKey, SigningContext};
use koblitz::{dleq, ecdh, ecdsa, hash, schnorr};

use crate::secrets::{assert_secret, bytes, key, public_bytes, public_key, rng};
use crate::tracker;

const DIGEST: Message = Message::from_digest([7; 32]);
const TEXT: &[u8] = b"a message of any length";

pub fn keys(_: Backend) {
    let (secret, public) = koblitz::generate_keypair(&mut rng());
    assert_secret(&secret.to_secret_bytes());
    assert_secret(&secret.negate().to_secret_bytes());
    assert_eq!(secret.negate().public_key(), public.negate());
    assert_eq!(SecretKey::from_slice(&secret.to_secret_bytes()).as_ref(), Ok(&secret));
    assert_ne!(secret, key(1));
    assert_eq!(Keypair::from_secret_bytes(secret.to_secret_bytes()).unwrap().public_key(), public);

    for mut invalid in [[0; 32], [0xff; 32]] {
        tracker::classify(&mut invalid);
        assert!(SecretKey::from_secret_bytes(invalid).is_err());
    }
}

pub fn tweaks(_: Backend) {
    let secret = key(1);
    let tweak = key(2).to_scalar();
    assert_secret(&secret.add_tweak(&tweak).unwrap().to_secret_bytes());
    assert_secret(&secret.mul_tweak(&tweak).unwrap().to_secret_bytes());
    assert!(secret.add_tweak(&-secret.to_scalar()).is_err());
    // Keys of both parities.
    for pair in [secret.keypair(), secret.negate().keypair()] {
        assert_secret(&pair.add_xonly_tweak(&tweak).unwrap().to_secret_bytes());
        assert_secret(&pair.tap_tweak(Some(&public_bytes(0))).unwrap().to_secret_bytes());
    }
}

pub fn arithmetic(_: Backend) {
    let a = Scalar::from_be_bytes(bytes(1)).unwrap();
    let b = Scalar::from_be_bytes_reduced(bytes(2));
    assert_secret(&(-(a + b) * (a - b).invert()).to_be_bytes());
    let p = Point::mul_generator(&a);
    let q = Point::from(public_key(0)) * b;
    std::hint::black_box([p + q, p - q, p + -p, -q.double() * a]);
}

pub fn hashes(_: Backend) {
    let long = [bytes(1); 5];
    assert_secret(&hash::sha256(long.as_flattened()));
    assert_secret(&hash::tagged_sha256(b"tag", &bytes(1)));
    assert_secret(&hash::hmac_sha256(&bytes(1), TEXT));
    assert_secret(&hash::hmac_sha256(long.as_flattened(), &bytes(2)));
}

pub fn ecdsa(_: Backend) {
    let secret = key(1);
    let extra = bytes(2);
    let public = secret.public_key();
    for signature in [
        ecdsa::sign(DIGEST, &secret),
        ecdsa::sign_with_noncedata(DIGEST, &secret, &extra),
        ecdsa::sign_low_r(DIGEST, &secret),
        ecdsa::sign_grind_r(DIGEST, &secret, 1).unwrap(),
    ] {
        signature.serialize_der().to_signature().unwrap().verify(DIGEST, &public).unwrap();
    }
    assert_eq!(ecdsa::sign_recoverable(DIGEST, &secret).recover(DIGEST), Ok(public));
    let signature = ecdsa::sign_recoverable_with_noncedata(DIGEST, &secret, &extra);
    assert_eq!(signature.recover(DIGEST), Ok(public));

    let mut nonces = ecdsa::Rfc6979::new(DIGEST, &secret, Some(&extra));
    assert_secret(&nonces.next_nonce().to_secret_bytes());
    assert_secret(&nonces.next_nonce().to_secret_bytes());
}

pub fn schnorr(_: Backend) {
    let pair = key(1).keypair();
    for signature in [
        schnorr::sign_no_aux_rand(TEXT, &pair),
        schnorr::sign_with_aux_rand(TEXT, &pair, &bytes(2)),
        schnorr::sign_with_rng(TEXT, &pair, &mut rng()),
    ] {
        signature.verify(TEXT, &pair.x_only_public_key().0).unwrap();
    }
}

pub fn context(_: Backend) {
    let mut context = SigningContext::new(&mut rng());
    context.seeded_randomize(&bytes(2));
    let secret = key(1);
    let pair = context.keypair(&key(1));
    let public = pair.public_key();
    assert_eq!(public, secret.public_key());
    context.sign_ecdsa(DIGEST, &secret).verify(DIGEST, &public).unwrap();
    context.sign_ecdsa_low_r(DIGEST, &secret).verify(DIGEST, &public).unwrap();
    let signature = context.sign_ecdsa_recoverable(DIGEST, &secret, Some(&bytes(3)));
    assert_eq!(signature.recover(DIGEST), Ok(public));
    context.sign_schnorr(TEXT, &pair, &bytes(3)).verify(TEXT, &public.into()).unwrap();
}

pub fn ecdh(_: Backend) {
    let secret = key(1);
    let peer = public_key(0);
    let shared = SharedSecret::new(&peer, &secret);
    assert_secret(shared.as_secret_bytes());
    assert_ne!(shared, SharedSecret::from_secret_bytes(bytes(2)));
    assert_secret(&ecdh::shared_secret_point(&peer, &secret));

    let peer = peer.x_only_public_key().0;
    let x = peer.to_byte_array();
    let one = Scalar::ONE.to_be_bytes();
    assert_secret(&ecdh::shared_x(&peer, &secret));
    assert_secret(&ecdh::shared_x_from_bytes(&x, &secret).unwrap());
    assert_secret(&ecdh::shared_x_from_fraction(&x, &one, &secret).unwrap());
}

pub fn ellswift(_: Backend) {
    let secret = key(1);
    let ours = ElligatorSwift::from_seckey(&secret, Some(public_bytes(0)));
    assert_eq!(ours.decode(), secret.public_key());
    let theirs = ElligatorSwift::from_pubkey_with_rnd(public_key(0), public_bytes(1));
    assert_secret(&theirs.shared_x(&secret));
    for party in [Party::Initiator, Party::Responder] {
        assert_secret(
            ElligatorSwift::shared_secret(ours, theirs, &secret, party).as_secret_bytes(),
        );
    }
}

pub fn musig(_: Backend) {
    let alice = key(1).keypair();
    let bob = key(2).keypair();
    let keys = [&alice.public_key(), &bob.public_key()];
    let mut cache = KeyAggCache::new(&keys).unwrap();
    cache.pubkey_xonly_tweak_add(&Scalar::from(5)).unwrap();

    let rand = SessionSecretRand::assume_uniformly_random(bytes(3)).unwrap();
    let (alice_secret, alice_nonce) =
        musig::new_nonce_pair(rand, None, Some(&key(1)), *keys[0], Some(TEXT), Some(bytes(4)));
    let stored = alice_secret.dangerous_into_bytes();
    assert_secret(&stored[..32]);
    assert_secret(&stored[32..64]);
    let alice_secret = SecretNonce::dangerous_from_bytes(&stored).unwrap();
    let rand = SessionSecretRand::from_rng(&mut rng());
    let (bob_secret, bob_nonce) =
        cache.nonce_gen_with_uniform_randomness(rand, *keys[1], TEXT, None);
    let rand = SessionSecretRand::assume_unique_per_nonce_gen(public_bytes(0), &key(2)).unwrap();
    for (secret, _) in [
        cache.nonce_gen_with_uniform_randomness(rand, *keys[1], TEXT, None),
        cache.nonce_gen(0, &bob, TEXT, None),
    ] {
        assert_secret(&secret.dangerous_into_bytes()[..64]);
    }

    let session = Session::new(&cache, AggregatedNonce::new(&[&alice_nonce, &bob_nonce]), TEXT);
    let from_alice = session.partial_sign(alice_secret, &alice).unwrap();
    let from_bob = session.partial_sign(bob_secret, &bob).unwrap();
    session.partial_sig_agg(&[&from_alice, &from_bob]).verify(&cache.agg_pk(), TEXT).unwrap();

    let cache = KeyAggCache::new(&keys).unwrap();
    let others = AggregatedNonce::new(&[&alice_nonce]);
    for aux in [None, Some(&bytes(5))] {
        let (nonce, part) =
            musig::deterministic_sign(&bob, &others, &keys, &[], TEXT, aux).unwrap();
        let session = Session::new(&cache, AggregatedNonce::new(&[&alice_nonce, &nonce]), TEXT);
        session.partial_verify(&part, &nonce, *keys[1]).unwrap();
    }
}

pub fn dleq(_: Backend) {
    let secret = key(1);
    let base = public_key(0);
    let generator = public_key(1);
    // The share is an unhashed Diffie-Hellman secret until the caller sends it.
    let send = |share: PublicKey| {
        let mut share = share.serialize();
        assert_secret(&share[1..]);
        tracker::declassify(&mut share);
        PublicKey::from_slice(&share).unwrap()
    };
    let (share, proof) = dleq::prove(&secret, &base, &bytes(2), None);
    dleq::verify(&proof, &secret.public_key(), &base, &send(share), None).unwrap();

    let (multiple, _) = dleq::prove(&secret, &generator, &bytes(3), None);
    let message = Some(&[7; 32]);
    let (share, proof) = dleq::prove_with_generator(&generator, &secret, &base, &bytes(4), message);
    dleq::verify_with_generator(&generator, &proof, &send(multiple), &base, &send(share), message)
        .unwrap();
}

pub fn bip32(_: Backend) {
    let master = Xpriv::new_master(NetworkKind::Main, [bytes(1), bytes(2)].as_flattened()).unwrap();
    // Hardened and normal steps.
    let child = master.derive_path("m/352h/0h/0h/1h/0").unwrap();
    assert_secret(&child.secret_key().to_secret_bytes());
    let public = child.to_xpub().derive_child(1.into()).unwrap().public_key();
    assert_eq!(child.derive_child(1.into()).unwrap().secret_key().public_key(), public);
}
