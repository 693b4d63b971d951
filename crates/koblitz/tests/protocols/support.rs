//! Test data, seeded inputs and conversions to libsecp256k1's types.

use std::collections::HashMap;
use std::path::Path;
use std::str::FromStr;

use koblitz::{PublicKey, Scalar, SecretKey};
use rand_chacha::ChaCha20Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::Value;

pub use crate::backends::backends;

pub const N: &str = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";
pub const N_PLUS_1: &str = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364142";
pub const P: &str = "fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f";
const LAMBDA: &str = "5363ad4cc05c30e0a5261c028812645a122e22ea20816678df02967c1b23bd72";

fn vectors(name: &str) -> String {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data");
    let data = std::env::var("KOBLITZ_TEST_DATA").unwrap_or(default.into());
    let path = Path::new(&data).join("vectors").join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

pub fn json(name: &str) -> Value {
    serde_json::from_str(&vectors(name)).unwrap()
}

/// The rows of a table by column name. `rows` guards against a test that checks nothing.
pub fn csv(name: &str, rows: usize) -> Vec<HashMap<String, String>> {
    let text = vectors(name);
    let lines: Vec<_> = text.lines().map(|line| line.split(',').map(String::from)).collect();
    assert_eq!(lines.len(), rows + 1);
    lines[1..].iter().map(|cells| lines[0].clone().zip(cells.clone()).collect()).collect()
}

/// A JSON list that must not be empty.
pub fn cases(value: &Value) -> &[Value] {
    assert!(!list(value).is_empty());
    list(value)
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

pub fn parse<T: FromStr<Err: std::fmt::Debug>>(value: &Value) -> T {
    text(value).parse().unwrap()
}

pub fn bytes(value: &Value) -> Vec<u8> {
    hex::decode(text(value)).unwrap()
}

pub fn array<const N: usize>(text: &str) -> [u8; N] {
    hex::decode(text).unwrap().try_into().unwrap()
}

pub fn small(value: u64) -> [u8; 32] {
    Scalar::from(value).to_be_bytes()
}

pub fn secret(scalar: Scalar) -> SecretKey {
    scalar.try_into().unwrap()
}

pub fn their_secret(key: &SecretKey) -> secp256k1::SecretKey {
    secp256k1::SecretKey::from_secret_bytes(key.to_secret_bytes()).unwrap()
}

pub fn their_public(key: &PublicKey) -> secp256k1::PublicKey {
    secp256k1::PublicKey::from_slice(&key.serialize_uncompressed()).unwrap()
}

pub fn their_scalar(scalar: &Scalar) -> secp256k1::Scalar {
    secp256k1::Scalar::from_be_bytes(scalar.to_be_bytes()).unwrap()
}

/// Non-zero scalars near the ends of the range, n / 2, the endomorphism's λ and powers of two.
pub fn edge_scalars() -> Vec<Scalar> {
    let lambda = Scalar::from_be_bytes(array(LAMBDA)).unwrap();
    let power = |bits| (0..bits).fold(Scalar::ONE, |power, _| power + power);
    let centres = [lambda, lambda * lambda, Scalar::from(2).invert(), power(128), power(255)];
    let around = centres.into_iter().flat_map(|k| [k - Scalar::ONE, k, k + Scalar::ONE]);
    [1, 2, 3, 8, 9].map(Scalar::from).into_iter().chain(around).flat_map(|k| [k, -k]).collect()
}

/// 32-byte strings on either side of 0, n, p and 2^256.
pub fn edge_bytes() -> Vec<[u8; 32]> {
    let step = |mut bytes: [u8; 32], by: i8| {
        bytes[31] = bytes[31].wrapping_add_signed(by);
        bytes
    };
    let around = [small(1), array(N), array(P)].map(|at| [step(at, -1), at, step(at, 1)]);
    [around.as_flattened(), &[[0xff; 32]]].concat()
}

pub struct Random(pub ChaCha20Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha20Rng::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    pub fn array<const N: usize>(&mut self) -> [u8; N] {
        self.bytes(N).try_into().unwrap()
    }

    pub fn bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    pub fn key(&mut self) -> SecretKey {
        SecretKey::new(&mut self.0)
    }

    /// The edge keys, then `count` random ones.
    pub fn keys(&mut self, count: usize) -> Vec<SecretKey> {
        edge_scalars().into_iter().map(secret).chain((0..count).map(|_| self.key())).collect()
    }

    pub fn flip_bit(&mut self, bytes: &mut [u8]) {
        bytes[self.below(bytes.len())] ^= 1 << self.below(8);
    }

    /// Changes, inserts or removes one byte, favouring the values that mean something to parsers.
    pub fn mutate(&mut self, bytes: &mut Vec<u8>, telling: &[u8]) {
        let at = self.below(bytes.len() + 1);
        let byte = telling[self.below(telling.len())];
        match self.below(4) {
            0 if at < bytes.len() => bytes[at] = byte,
            1 if at < bytes.len() => self.flip_bit(bytes),
            2 if at < bytes.len() => _ = bytes.remove(at),
            _ => bytes.insert(at, byte),
        }
    }
}
