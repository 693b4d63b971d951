//! A silent-payments scanner made of libsecp256k1's public calls.

use std::collections::HashSet;

use super::libsecp::{self, PublicKey};

pub const SHARED_SECRET: &[u8] = b"BIP0352/SharedSecret";

/// From this many labels, lifting two outputs costs less than an addition for each label.
const LOOK_UP_FROM: usize = 8;

pub fn prefix(x: &[u8]) -> u64 {
    u64::from_be_bytes(*x.first_chunk().expect("a coordinate"))
}

/// What is hashed for t_k.
pub fn hash_input(shared: &[u8; 33], k: u32) -> [u8; 37] {
    let mut input = [0; 37];
    input[..33].copy_from_slice(shared);
    input[33..].copy_from_slice(&k.to_be_bytes());
    input
}

pub struct Wallet {
    pub scan: [u8; 32],
    pub spend: PublicKey,
    pub labels: Vec<PublicKey>,
    by_key: HashSet<[u8; 33]>,
}

impl Wallet {
    /// With labels 0 to `labels - 1`.
    pub fn new(scan: [u8; 32], spend: PublicKey, labels: u32) -> Self {
        let labels: Vec<_> = (0..labels).map(|m| label_point(&scan, m)).collect();
        Self { scan, spend, by_key: labels.iter().map(libsecp::serialize).collect(), labels }
    }

    /// The shared secret in variable time, as the public benchmark computes it.
    pub fn shared_secret(&self, tweak: &PublicKey) -> [u8; 33] {
        libsecp::serialize(&libsecp::tweak_mul(tweak, &self.scan))
    }

    /// The unlabelled output key for this k.
    pub fn output(&self, shared: &[u8; 33], k: u32) -> PublicKey {
        let hash = libsecp::tagged_hash(SHARED_SECRET, &hash_input(shared, k));
        libsecp::add(&libsecp::public_key(&hash), &self.spend)
    }

    /// The key that the row's first payment would have.
    pub fn first_output(&self, tweak: &PublicKey) -> PublicKey {
        self.output(&self.shared_secret(tweak), 0)
    }

    /// Whether one of the outputs is the row's first payment, under any label or none.
    pub fn is_paid(&self, tweak: &PublicKey, outputs: &[[u8; 32]]) -> bool {
        let key = self.first_output(tweak);
        let is_output = |key: &PublicKey| outputs.contains(&libsecp::x(key));
        if is_output(&key) {
            return true;
        }
        if self.labels.len() < LOOK_UP_FROM {
            return self.labels.iter().any(|label| is_output(&libsecp::add(&key, label)));
        }
        let minus_key = libsecp::negate(&key);
        let is_label = |output: &PublicKey| {
            self.by_key.contains(&libsecp::serialize(&libsecp::add(output, &minus_key)))
        };
        let mut lifted = outputs.iter().filter_map(libsecp::lift);
        lifted.any(|output| is_label(&output) || is_label(&libsecp::negate(&output)))
    }
}

pub fn label_point(scan: &[u8; 32], m: u32) -> PublicKey {
    let mut input = [0; 36];
    input[..32].copy_from_slice(scan);
    input[32..].copy_from_slice(&m.to_be_bytes());
    libsecp::public_key(&libsecp::tagged_hash(b"BIP0352/Label", &input))
}
