//! No `Debug` output may depend on a secret.

use koblitz::bip32::{NetworkKind, Xpriv};
use koblitz::ecdh::SharedSecret;
use koblitz::ecdsa::Rfc6979;
use koblitz::musig::{self, SessionSecretRand};
use koblitz::silent_payments::{Descriptor, ScanKeys, SenderInput, Wallet};
use koblitz::{Point, SecretKey, SigningContext};

use crate::address::encode;
use crate::support::Random;

#[test]
fn debug_output_is_the_same_for_any_secret() {
    let mut random = Random::new(1);
    let public = random.key().public_key();
    let describe = |key: SecretKey| {
        let bytes = key.to_secret_bytes();
        let rand = || SessionSecretRand::assume_uniformly_random(bytes).unwrap();
        let mut hasher = koblitz::hash::Sha256::new();
        hasher.update(&bytes);
        let descriptor =
            format!("sp({})", encode("spscan", 0, &[&bytes[..], &public.serialize()].concat()));
        [
            format!("{key:?} {:?} {hasher:?} {:?}", key.to_scalar(), rand()),
            format!("{:?}", key.keypair()).replace(&key.public_key().to_string(), ""),
            format!("{:?}", SharedSecret::new(&public, &key)),
            format!("{:?}", Rfc6979::new([0; 32].into(), &key, None)),
            format!("{:?}", SigningContext::from_seed(&bytes)),
            format!("{:?}", musig::new_nonce_pair(rand(), None, None, public, None, None).0),
            format!("{:?}", Xpriv::new_master(NetworkKind::Main, &bytes)),
            format!("{:?}", descriptor.parse::<Descriptor>().unwrap()),
            format!("{:?}", SenderInput::with_key([0; 36], &[], &key)),
            format!("{:?}", ScanKeys::new(&key, &public, &[])),
            format!("{:?}", Point::from(public) * key.to_scalar()),
            format!("{:?}", Wallet::new(key, public, [])),
        ]
    };
    assert_eq!(describe(random.key()), describe(random.key()));
}
