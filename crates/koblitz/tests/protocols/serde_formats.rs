use std::fmt::Debug;

use koblitz::musig::{self, AggregatedNonce, PartialSignature, SessionSecretRand};
use koblitz::silent_payments::{Address, Network};
use koblitz::{PublicKey, SecretKey, ecdh::SharedSecret, ecdsa, schnorr};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::*;

/// `value` must survive a trip through `Theirs` in a text format and in a binary one.
fn exchange<Theirs: Serialize + DeserializeOwned>(
    value: impl Serialize + DeserializeOwned + PartialEq + Debug,
) {
    let text = serde_json::to_string(&value).unwrap();
    assert_eq!(
        serde_json::to_string(&serde_json::from_str::<Theirs>(&text).unwrap()).unwrap(),
        text
    );
    assert_eq!(value, serde_json::from_reader(text.as_bytes()).unwrap());

    let binary = postcard::to_allocvec(&value).unwrap();
    assert_eq!(
        postcard::to_allocvec(&postcard::from_bytes::<Theirs>(&binary).unwrap()).unwrap(),
        binary
    );
    assert_eq!(value, postcard::from_bytes(&binary).unwrap());
}

#[test]
fn formats_match_rust_secp256k1() {
    let mut random = Random::new(1);
    let key = random.key();
    let public = key.public_key();
    let rand = SessionSecretRand::from_rng(&mut random.0);
    let nonce = musig::new_nonce_pair(rand, None, None, public, None, None).1;
    exchange::<secp256k1::SecretKey>(key.clone());
    exchange::<secp256k1::Keypair>(key.keypair());
    exchange::<secp256k1::PublicKey>(public);
    exchange::<secp256k1::XOnlyPublicKey>(key.x_only_public_key().0);
    exchange::<u8>(key.x_only_public_key().1);
    exchange::<secp256k1::ecdsa::Signature>(ecdsa::sign([1; 32], &key));
    exchange::<secp256k1::schnorr::Signature>(schnorr::sign_no_aux_rand(b"", &key.keypair()));
    exchange::<secp256k1::ecdh::SharedSecret>(SharedSecret::new(&public, &key));
    exchange::<secp256k1::musig::PublicNonce>(nonce);
    exchange::<secp256k1::musig::AggregatedNonce>(AggregatedNonce::new(&[&nonce]));
    exchange::<secp256k1::musig::PartialSignature>(
        PartialSignature::from_byte_array(&[7; 32]).unwrap(),
    );
    exchange::<String>(Address::new(Network::Mainnet, public, public));
}

/// rust-secp256k1 0.33.1 reads a scalar from text, but panics when it writes one.
#[test]
fn scalars_match_rust_secp256k1() {
    let scalar = Random::new(2).key().to_scalar();
    let text = serde_json::to_string(&scalar).unwrap();
    assert_eq!(their_scalar(&scalar), serde_json::from_str(&text).unwrap());
    assert_eq!(scalar, serde_json::from_str(&text).unwrap());
    let binary = postcard::to_allocvec(&scalar).unwrap();
    assert_eq!(binary, postcard::to_allocvec(&their_scalar(&scalar)).unwrap());
    assert_eq!(scalar, postcard::from_bytes(&binary).unwrap());
}

#[test]
fn invalid_values_are_refused_without_being_echoed() {
    for text in [N, &N[1..]] {
        let error = serde_json::from_value::<SecretKey>(text.into()).unwrap_err();
        assert!(!error.to_string().contains("ffff"));
    }
    assert!(serde_json::from_value::<koblitz::Scalar>(N.into()).is_err());
    assert!(postcard::from_bytes::<SecretKey>(&[0; 32]).is_err());
    assert!(postcard::from_bytes::<PublicKey>(&[&[2], &small(5)[..]].concat()).is_err());
    assert!(postcard::from_bytes::<schnorr::Signature>(&[63; 64]).is_err());
}
