use koblitz::hash::sha256;
use koblitz::{ecdsa, schnorr};
use signature::hazmat::{PrehashSigner, PrehashVerifier};
use signature::{Keypair, RandomizedSigner, SignatureEncoding, Signer, Verifier};

use crate::support::Random;

/// Signs and verifies knowing only the traits, and returns the deterministic signature.
fn generic<S, K>(key: &K) -> S
where
    S: SignatureEncoding,
    K: Signer<S> + RandomizedSigner<S> + Keypair<VerifyingKey: Verifier<S>>,
{
    let plain = key.sign(b"hello");
    let fresh = key.sign_with_rng(&mut Random::new(1).0, b"hello");
    assert_ne!(plain.to_bytes().as_ref(), fresh.to_bytes().as_ref());
    for signature in [&plain, &fresh] {
        let parsed = S::try_from(signature.to_bytes().as_ref()).ok().unwrap();
        assert!(key.verifying_key().verify(b"hello", &parsed).is_ok());
        assert!(key.verifying_key().verify(b"hullo", &parsed).is_err());
    }
    plain
}

#[test]
fn the_traits_agree_with_the_functions() {
    let key = Random::new(2).key();
    let digest = sha256(b"hello");
    let signature = ecdsa::sign(digest, &key);
    assert_eq!(generic::<ecdsa::Signature, _>(&key), signature);
    assert_eq!(key.sign_prehash(&digest).unwrap(), signature);
    assert!(key.sign_prehash(&digest[1..]).is_err());
    assert!(key.public_key().verify_prehash(&digest, &signature).is_ok());
    assert!(key.public_key().verify_prehash(&[0; 32], &signature).is_err());

    let pair = key.keypair();
    assert_eq!(generic::<schnorr::Signature, _>(&pair), schnorr::sign_no_aux_rand(b"hello", &pair));
}
