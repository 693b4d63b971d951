//! Batch operations.

use koblitz::{Backend, Message, SecretKey, batch};

use crate::secrets::{assert_secret, bytes, key, public_bytes, public_key};

/// The batch size picks the code: a lone item, a partly filled vector, and many vectors.
const SIZES: [usize; 3] = [1, 5, 131];

fn batches() -> impl Iterator<Item = Vec<SecretKey>> {
    SIZES.into_iter().map(|size| (0..size).map(key).collect())
}

pub fn keys(backend: Backend) {
    for keys in batches() {
        let public = batch::public_keys(backend, &keys);
        assert_eq!(public.last(), keys.last().map(SecretKey::public_key).as_ref());
    }
}

pub fn signing(backend: Backend) {
    let text = &public_bytes(0)[..];
    let digest = Message::from_digest(public_bytes(0));
    for keys in batches() {
        let last = keys.len() - 1;
        let pair = keys[keys.len() - 1].keypair();
        let items: Vec<_> = keys.iter().map(|key| (digest, key)).collect();
        batch::sign_ecdsa(backend, &items)[last].verify(digest, &pair.public_key()).unwrap();
        let signatures = batch::sign_ecdsa_recoverable(backend, &items);
        assert_eq!(signatures[last].recover(digest), Ok(pair.public_key()));

        let items: Vec<_> = (0..keys.len()).map(|i| (text, &pair, bytes(i))).collect();
        batch::sign_schnorr(backend, &items)[last].verify(text, &pair.public_key().into()).unwrap();
    }
}

pub fn ecdh(backend: Backend) {
    let peer = public_key(0);
    for keys in batches() {
        let items: Vec<_> = keys.iter().map(|key| (peer, key)).collect();
        for shared in batch::shared_secrets(backend, &items) {
            assert_secret(shared.as_secret_bytes());
        }
        for point in batch::shared_secret_points(backend, &items).iter() {
            assert_secret(point);
        }
    }
}
