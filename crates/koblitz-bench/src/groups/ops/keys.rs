//! Keys and contexts.

use anyhow::Result;
use koblitz::{Keypair, PublicKey, SecretKey, SigningContext, XOnlyPublicKey};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

use crate::data::samples::{Sample, singles};
use crate::data::{public, scalar, secret};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::{Race, Suite};
use crate::peers::{self, libsecp, ours, secp};

/// A generator for each sample, which is copied for each call so that results repeat.
fn generators() -> impl Iterator<Item = ChaCha20Rng> {
    singles(|s| {
        let mut rng = ChaCha20Rng::from_seed(s.other);
        // This fills its buffer, which is no part of either library's work.
        rng.next_u64();
        rng
    })
}

fn their_secret(rng: &mut ChaCha20Rng) -> [u8; 32] {
    let mut secret = [0; 32];
    loop {
        rng.fill_bytes(&mut secret);
        if libsecp::is_secret_key(&secret) {
            return secret;
        }
    }
}

fn contexts(suite: &mut Suite) -> Result<()> {
    const KEY: [u8; 32] = [7; 32];
    let our_key = |context: &SigningContext| context.public_key(&secret(&KEY)).serialize();
    let their_key = |context: &libsecp::Context| libsecp::serialize(&context.public_key(&KEY));
    let seeds = || singles(|s| s.other);
    suite.race("context creation, randomised", || {
        let create = |seed: &[u8; 32]| {
            let mut context = libsecp::Context::new();
            context.randomize(seed);
            context
        };
        Ok(Race::new(ours(Constant).each(seeds(), SigningContext::from_seed, our_key))
            .peer(secp(Constant).each(seeds(), create, their_key))
            .note("koblitz needs a context only for blinding"))
    })?;
    let ours_now = std::cell::RefCell::new(SigningContext::from_seed(&KEY));
    let theirs_now = std::cell::RefCell::new(libsecp::Context::new());
    suite.race("context re-randomisation", || {
        let randomize = |seed: &_| ours_now.borrow_mut().seeded_randomize(seed);
        let theirs = |seed: &_| theirs_now.borrow_mut().randomize(seed);
        Ok(Race::new(ours(Constant).each(seeds(), randomize, |()| our_key(&ours_now.borrow())))
            .peer(secp(Constant).each(seeds(), theirs, |()| their_key(&theirs_now.borrow()))))
    })
}

fn encodings(suite: &mut Suite) -> Result<()> {
    let our_keys = || singles(Sample::our_key);
    let their_keys = || singles(Sample::their_key);
    suite.race("public-key serialisation, compressed", || {
        let points = singles(|s| peers::k256_point(&s.key));
        Ok(Race::new(ours(Variable).each(our_keys(), PublicKey::serialize, |bytes| *bytes))
            .peer(secp(Variable).each(their_keys(), libsecp::serialize, |bytes| *bytes))
            .peer(peers::k256(Constant).each(points, peers::k256_bytes, |bytes| *bytes)))
    })?;
    suite.race("public-key serialisation, uncompressed", || {
        Ok(Race::new(ours(Variable).each(our_keys(), PublicKey::serialize_uncompressed, |b| *b))
            .peer(secp(Variable).each(their_keys(), libsecp::serialize_uncompressed, |b| *b)))
    })?;
    for (form, is_compressed) in [("compressed", true), ("uncompressed", false)] {
        let long = |s: &Sample| libsecp::serialize_uncompressed(&s.their_key()).to_vec();
        let inputs = || singles(move |s| if is_compressed { s.key.to_vec() } else { long(s) });
        suite.race(&format!("public-key parsing, {form}"), || {
            let theirs = |bytes: &Vec<u8>| libsecp::parse(bytes).expect("a valid key");
            let k256 = |bytes: &Vec<u8>| k256::PublicKey::from_sec1_bytes(bytes).expect("valid");
            let crrl = |bytes: &Vec<u8>| crrl::secp256k1::Point::decode(bytes).expect("valid");
            Ok(Race::new(ours(Variable).each(inputs(), |b| public(b), PublicKey::serialize))
                .peer(secp(Variable).each(inputs(), theirs, libsecp::serialize))
                .peer(
                    peers::k256(Variable)
                        .each(inputs(), k256, |k| peers::k256_bytes(k.as_affine())),
                )
                .peer(peers::crrl(Variable).each(inputs(), crrl, |key| key.encode_compressed())))
        })?;
    }
    suite.race("x-only key parsing", || {
        let parse = |x: &[u8; 32]| XOnlyPublicKey::from_byte_array(*x).expect("a valid key");
        let theirs = secp(Variable).each(
            singles(Sample::x),
            libsecp::parse_x_only,
            libsecp::serialize_x_only,
        );
        Ok(Race::new(ours(Variable).each(singles(Sample::x), parse, |k| k.to_byte_array()))
            .peer(theirs))
    })
}

fn tweaks(suite: &mut Suite) -> Result<()> {
    type Ours<K> = fn(&K, &koblitz::Scalar) -> Result<K, koblitz::Error>;
    type Theirs<K> = fn(&K, &[u8; 32]) -> K;
    let on_secrets: [(_, Ours<SecretKey>, Theirs<[u8; 32]>); 2] = [
        ("secret-key tweak, add", SecretKey::add_tweak, libsecp::add_secrets),
        ("secret-key tweak, multiply", SecretKey::mul_tweak, libsecp::mul_secrets),
    ];
    for (name, tweak, theirs) in on_secrets {
        suite.race(name, || {
            let inputs = singles(|s| (secret(&s.secret), scalar(&s.other)));
            let run = move |(key, by): &(_, _)| tweak(key, by).expect("not zero");
            Ok(Race::new(ours(Constant).each(inputs, run, SecretKey::to_secret_bytes)).peer(
                secp(Constant).each(singles(|s| s), move |s| theirs(&s.secret, &s.other), |k| *k),
            ))
        })?;
    }
    let on_keys: [(_, Ours<PublicKey>, Theirs<libsecp::PublicKey>); 2] = [
        ("public-key tweak, add", |key, by| key.add_exp_tweak(by), libsecp::tweak_add),
        ("public-key tweak, multiply", |key, by| key.mul_tweak(by), libsecp::tweak_mul),
    ];
    for (name, tweak, theirs) in on_keys {
        suite.race(name, || {
            let inputs = singles(|s| (s.our_key(), scalar(&s.other)));
            let run = move |(key, by): &(_, _)| tweak(key, by).expect("not infinity");
            let their_inputs = singles(|s| (s.their_key(), s.other));
            Ok(Race::new(ours(Variable).each(inputs, run, PublicKey::serialize)).peer(
                secp(Variable).each(their_inputs, move |(k, by)| theirs(k, by), libsecp::serialize),
            ))
        })?;
    }
    suite.race("x-only key tweak", || {
        let ours = ours(Variable).each(
            singles(|s| (s.our_x_only(), scalar(&s.other))),
            |(key, by)| key.add_tweak(by).expect("not infinity"),
            |(key, parity)| key.public_key(*parity).serialize(),
        );
        let inputs = singles(|s| (libsecp::parse_x_only(&s.x()), s.other));
        let tweak = |(key, by): &(_, _)| libsecp::tweak_x_only(key, by);
        Ok(Race::new(ours).peer(secp(Variable).each(inputs, tweak, libsecp::serialize)))
    })?;
    suite.race("sum of two public keys", || {
        let inputs = singles(|s| (s.our_key(), secret(&s.other).public_key()));
        let add = |(a, b): &(PublicKey, _)| a.combine(b).expect("not infinity");
        let theirs = singles(|s| (s.their_key(), libsecp::public_key(&s.other)));
        Ok(Race::new(ours(Variable).each(inputs, add, PublicKey::serialize))
            .peer(secp(Constant).each(theirs, |(a, b)| libsecp::add(a, b), libsecp::serialize)))
    })
}

pub fn rows(suite: &mut Suite) -> Result<()> {
    suite.table("Keys and contexts");
    contexts(suite)?;
    suite.race("secret-key generation", || {
        let generate = |rng: &ChaCha20Rng| SecretKey::new(&mut rng.clone());
        Ok(Race::new(ours(Constant).each(generators(), generate, SecretKey::to_secret_bytes)).peer(
            secp(Constant).each(generators(), |rng| their_secret(&mut rng.clone()), |key| *key),
        ))
    })?;
    suite.race("key-pair generation", || {
        let generate = |rng: &ChaCha20Rng| Keypair::new(&mut rng.clone());
        let theirs = secp(Constant).each(
            generators(),
            |rng| libsecp::keypair(&their_secret(&mut rng.clone())),
            |keypair| libsecp::serialize(&libsecp::keypair_key(keypair)),
        );
        Ok(Race::new(ours(Constant).each(generators(), generate, |k| k.public_key().serialize()))
            .peer(theirs))
    })?;
    suite.race("public-key creation, from bytes to bytes", || {
        let secrets = || singles(|s| s.secret);
        let theirs = |key: &_| libsecp::serialize(&libsecp::public_key(key));
        let k256 = |key: &_| {
            peers::k256_bytes(
                &k256::ProjectivePoint::mul_by_generator(&peers::k256_scalar(key)).to_affine(),
            )
        };
        let crrl =
            |key: &_| crrl::secp256k1::Point::mulgen(&peers::crrl_scalar(key)).encode_compressed();
        Ok(Race::new(ours(Constant).each(
            secrets(),
            |k| secret(k).public_key().serialize(),
            |k| *k,
        ))
        .peer(secp(Constant).each(secrets(), theirs, |key| *key))
        .peer(peers::k256(Constant).each(secrets(), k256, |key| *key))
        .peer(peers::crrl(Constant).each(secrets(), crrl, |key| *key))
        .chart("Public-key creation"))
    })?;
    encodings(suite)?;
    tweaks(suite)
}
