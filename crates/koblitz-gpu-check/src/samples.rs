//! Reproducible keys and rows.

use koblitz::hash::sha256;
use koblitz::silent_payments::{Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{Backend, Keypair, PublicKey, Scalar, SecretKey, batch};

pub fn bytes(seed: &str, index: usize) -> [u8; 32] {
    sha256(format!("{seed} {index}").as_bytes())
}

pub fn key_of(scalar: Scalar) -> SecretKey {
    SecretKey::from_secret_bytes(scalar.to_be_bytes()).expect("no sample is zero")
}

pub fn secret(seed: &str, index: usize) -> SecretKey {
    key_of(Scalar::from_be_bytes_reduced(bytes(seed, index)))
}

pub fn points(seed: &str, count: usize) -> Vec<PublicKey> {
    batch::public_keys(Backend::best(), &(0..count).map(|i| secret(seed, i)).collect::<Vec<_>>())
}

pub fn keypairs(count: usize) -> Vec<Keypair> {
    (0..count).map(|i| secret("signer", i).keypair()).collect()
}

pub fn wallet(index: usize, labels: usize) -> ScanKeys {
    let spend = secret("spend", index).public_key();
    ScanKeys::new(&secret("scan", index), &spend, &points("label", labels))
}

/// The wallet's output in a row with this tweak: the plain one for 0, else that of a label.
pub fn payment(wallet: &ScanKeys, tweak: &PublicKey, label: usize) -> [u8; 32] {
    Scanner::default().expected_outputs(wallet, tweak, 0)[label].expect("no sample cancels")
}

/// Rows in every form at once.
pub struct Table {
    pub compressed: Vec<[u8; 33]>,
    pub raw: Vec<[u8; 64]>,
    offsets: Vec<u32>,
    keys: Vec<[u8; 32]>,
    prefixes: Vec<u64>,
}

impl Table {
    /// The first output belongs to no row, since offsets need not start at zero.
    pub fn new() -> Self {
        let keys = vec![[0; 32]];
        let prefixes = vec![0];
        Self { compressed: vec![], raw: vec![], offsets: vec![1], keys, prefixes }
    }

    pub fn push(&mut self, tweak: &PublicKey, outputs: &[[u8; 32]]) {
        let mut raw: [u8; 64] = std::array::from_fn({
            let bytes = tweak.serialize_uncompressed();
            move |i| bytes[i + 1]
        });
        raw.chunks_mut(32).for_each(<[u8]>::reverse);
        self.raw.push(raw);
        self.compressed.push(tweak.serialize());
        self.keys.extend(outputs);
        self.prefixes.extend(outputs.iter().map(|key| u64::from_be_bytes(key.as_chunks().0[0])));
        self.offsets.push(self.keys.len() as u32);
    }

    /// The first `len` rows.
    pub fn rows(&self, len: usize, compressed: bool, whole_keys: bool) -> Rows<'_> {
        let tweaks = match compressed {
            true => Tweaks::Compressed(&self.compressed[..len]),
            false => Tweaks::Raw(&self.raw[..len]),
        };
        let outputs =
            if whole_keys { Outputs::Keys(&self.keys) } else { Outputs::Prefixes(&self.prefixes) };
        Rows::new(tweaks, &self.offsets[..=len], outputs).expect("`push` keeps the offsets right")
    }
}
