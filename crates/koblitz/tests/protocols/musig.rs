use koblitz::musig::{
    self, AggregatedNonce, KeyAggCache, PartialSignature, SecretNonce, Session, SessionSecretRand,
};
use koblitz::{Error, Keypair};
use secp256k1::musig as theirs;

use crate::support::*;

fn refs<T>(items: &[T]) -> Vec<&T> {
    items.iter().collect()
}

#[test]
fn whole_sessions_equal_libsecp256k1s() {
    let mut random = Random::new(1);
    let pool = random.keys(10);
    for round in 0..40 {
        let mut secrets: Vec<_> =
            (0..=round % 5).map(|_| &pool[random.below(pool.len())]).collect();
        if round % 3 == 0 {
            secrets.insert(0, secrets[0]);
        }
        let keys: Vec<_> = secrets.iter().map(|key| key.public_key()).collect();
        let their_keys: Vec<_> = keys.iter().map(their_public).collect();
        let mut cache = KeyAggCache::new(&refs(&keys)).unwrap();
        let mut their_cache = theirs::KeyAggCache::new(&refs(&their_keys));
        for _ in 0..round % 4 {
            let tweak = random.key().to_scalar();
            let (ours, expected) = match random.below(2) {
                0 => (
                    cache.pubkey_ec_tweak_add(&tweak),
                    their_cache.pubkey_ec_tweak_add(&their_scalar(&tweak)),
                ),
                _ => (
                    cache.pubkey_xonly_tweak_add(&tweak),
                    their_cache.pubkey_xonly_tweak_add(&their_scalar(&tweak)),
                ),
            };
            assert_eq!(their_public(&ours.unwrap()), expected.unwrap());
        }

        let message = random.array::<32>();
        let mut ours = (Vec::new(), Vec::new());
        let mut expected = (Vec::new(), Vec::new());
        for (secret, key) in secrets.iter().zip(&keys) {
            let seed = random.array();
            let extra = (round % 2 == 0).then(|| random.array());
            let rand = SessionSecretRand::assume_uniformly_random(seed).unwrap();
            ours.extend([musig::new_nonce_pair(
                rand,
                Some(cache.agg_pk()),
                Some(secret),
                *key,
                Some(&message),
                extra,
            )]);
            let rand = theirs::SessionSecretRand::assume_uniformly_random(seed);
            expected.extend([theirs::new_nonce_pair(
                rand,
                Some(&their_cache),
                Some(their_secret(secret)),
                their_public(key),
                Some(&message),
                extra,
            )]);
        }
        let nonce = AggregatedNonce::new(&refs(&ours.1));
        let their_nonce = theirs::AggregatedNonce::new(&refs(&expected.1));
        assert_eq!(nonce.serialize(), their_nonce.serialize());

        let session = Session::new(&cache, nonce, &message);
        let their_session = theirs::Session::new(&their_cache, their_nonce, &message);
        let mut parts = Vec::new();
        let mut their_parts = Vec::new();
        for (i, (secret_nonce, their_secret_nonce)) in
            ours.0.into_iter().zip(expected.0).enumerate()
        {
            parts.push(session.partial_sign(secret_nonce, &secrets[i].keypair()).unwrap());
            their_parts.push(their_session.partial_sign(
                their_secret_nonce,
                &their_secret(secrets[i]).keypair(),
                &their_cache,
            ));
            let mut bytes = parts[i].serialize();
            assert_eq!(bytes, their_parts[i].serialize());
            assert_eq!(session.partial_verify(&parts[i], &ours.1[i], keys[i]), Ok(()));
            random.flip_bit(&mut bytes);
            let flipped = PartialSignature::from_byte_array(&bytes).unwrap();
            assert_eq!(
                session.partial_verify(&flipped, &ours.1[i], keys[i]),
                Err(Error::IncorrectSignature)
            );
        }
        let signature =
            session.partial_sig_agg(&refs(&parts)).verify(&cache.agg_pk(), &message).unwrap();
        let their_signature = their_session.partial_sig_agg(&refs(&their_parts)).assume_valid();
        assert_eq!(signature.to_byte_array(), their_signature.to_byte_array());
        assert!(
            session.partial_sig_agg(&refs(&parts[1..])).verify(&cache.agg_pk(), &message).is_err()
        );
    }
}

#[test]
fn every_source_of_nonces_equals_libsecp256k1s() {
    let mut random = Random::new(3);
    let key = random.key();
    let message = random.array::<32>();
    let extra = random.array();
    let pair = key.keypair();
    let their_key = their_secret(&key);
    let cache = KeyAggCache::new(&[&pair.public_key()]).unwrap();
    let their_cache = theirs::KeyAggCache::new(&[&their_key.public_key()]);
    for counter in [0, 1, u64::MAX - 1] {
        let ours = cache.nonce_gen(counter, &pair, &message, Some(extra));
        let expected = their_cache.nonce_gen(counter, &their_key.keypair(), &message, Some(extra));
        assert_eq!(ours.1.serialize(), expected.1.serialize());

        let rand = SessionSecretRand::assume_unique_per_nonce_gen(small(counter), &key).unwrap();
        let ours =
            cache.nonce_gen_with_uniform_randomness(rand, key.public_key(), &message, Some(extra));
        let rand =
            theirs::SessionSecretRand::assume_unique_per_nonce_gen(small(counter), &their_key);
        let expected = their_cache.nonce_gen_with_uniform_randomness(
            rand,
            their_key.public_key(),
            &message,
            extra,
        );
        assert_eq!(ours.1.serialize(), expected.1.serialize());
    }
}

#[test]
fn misuse_is_refused() {
    let mut random = Random::new(2);
    let alice = Keypair::new(&mut random.0);
    let bob = Keypair::new(&mut random.0);
    assert_eq!(KeyAggCache::new(&[]).unwrap_err(), Error::InvalidPublicKeySum);
    assert_eq!(
        SessionSecretRand::assume_uniformly_random([0; 32]).unwrap_err(),
        Error::InvalidNonce
    );

    let cache = KeyAggCache::new(&[&alice.public_key(), &bob.public_key()]).unwrap();
    let (secret, public) = cache.nonce_gen(0, &alice, b"", None);
    let stored = secret.dangerous_into_bytes();
    let session = Session::new(&cache, AggregatedNonce::new(&[&public]), b"");
    let restore = || SecretNonce::dangerous_from_bytes(&stored).unwrap();
    assert_eq!(session.partial_sign(restore(), &bob), Err(Error::WrongSigner));
    assert!(session.partial_sign(restore(), &alice).is_ok());

    for scalar in [small(0), array(N), array(N_PLUS_1)] {
        assert_eq!(PartialSignature::from_byte_array(&scalar).is_ok(), scalar == small(0));
        for at in [0, 32] {
            let mut bytes = stored;
            bytes[at..at + 32].copy_from_slice(&scalar);
            assert_eq!(SecretNonce::dangerous_from_bytes(&bytes).unwrap_err(), Error::InvalidNonce);
        }
    }
}
