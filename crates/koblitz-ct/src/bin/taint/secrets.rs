//! The cases' inputs, and the check on their secret outputs.

use koblitz::hash::sha256;
use koblitz::rand_core::SeedableRng;
use koblitz::{PublicKey, SecretKey};
use rand_chacha::ChaCha20Rng;

use crate::tracker;

/// Public bytes that differ for each `seed`.
pub fn public_bytes(seed: usize) -> [u8; 32] {
    sha256(&seed.to_le_bytes())
}

/// Secret bytes that differ for each `seed`.
pub fn bytes(seed: usize) -> [u8; 32] {
    let mut bytes = sha256(&public_bytes(seed));
    tracker::classify(&mut bytes);
    bytes
}

pub fn key(seed: usize) -> SecretKey {
    let key = SecretKey::from_secret_bytes(bytes(seed)).unwrap();
    assert_secret(&key.to_secret_bytes());
    key
}

/// Someone else's key.
pub fn public_key(seed: usize) -> PublicKey {
    SecretKey::from_secret_bytes(public_bytes(seed)).unwrap().public_key()
}

/// A generator whose output is secret.
pub fn rng() -> ChaCha20Rng {
    ChaCha20Rng::from_seed(bytes(0))
}

/// Fails if the core declared a secret result public, or the tracker lost it on the way.
#[track_caller]
pub fn assert_secret(bytes: &[u8]) {
    assert!(bytes.chunks(1).all(tracker::is_secret), "every byte should still be secret");
}
