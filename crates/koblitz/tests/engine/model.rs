//! BIP-352's receiving side, written plainly on libsecp256k1.

use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, ScanKeys, Scanner, Tweaks};
use secp256k1::{PublicKey, Scalar, SecretKey};
use sha2::{Digest, Sha256};

pub fn sha256(parts: &[&[u8]]) -> [u8; 32] {
    Sha256::digest(parts.concat()).into()
}

pub fn tagged(tag: &str, message: &[&[u8]]) -> [u8; 32] {
    let tag = sha256(&[tag.as_bytes()]);
    sha256(&[&tag, &tag, &message.concat()])
}

pub fn times_g(scalar: [u8; 32]) -> PublicKey {
    PublicKey::from_secret_key(&SecretKey::from_secret_bytes(scalar).unwrap())
}

pub fn times(point: &PublicKey, scalar: [u8; 32]) -> PublicKey {
    point.mul_tweak(&Scalar::from_be_bytes(scalar).unwrap()).unwrap()
}

/// `count` distinct points, cheaply.
pub fn points(seed: &str, count: usize) -> Vec<PublicKey> {
    let step = times_g(sha256(&[seed.as_bytes()]));
    let first = times_g(sha256(&[seed.as_bytes(), b"first"]));
    std::iter::successors(Some(first), |point| point.combine(&step).ok()).take(count).collect()
}

pub fn x_only(point: &PublicKey) -> [u8; 32] {
    point.serialize()[1..].try_into().unwrap()
}

pub fn prefix(key: &[u8; 32]) -> u64 {
    u64::from_be_bytes(key[..8].try_into().unwrap())
}

pub fn raw(point: &PublicKey) -> [u8; 64] {
    let mut bytes: [u8; 64] = point.serialize_uncompressed()[1..].try_into().unwrap();
    bytes.chunks_mut(32).for_each(<[u8]>::reverse);
    assert_eq!(Tweaks::raw(&ours(point)), bytes);
    bytes
}

pub fn ours(point: &PublicKey) -> koblitz::PublicKey {
    koblitz::PublicKey::from_slice(&point.serialize_uncompressed()).unwrap()
}

pub struct Receiver {
    pub scan: [u8; 32],
    pub spend: PublicKey,
    pub labels: Vec<PublicKey>,
}

impl Receiver {
    pub fn new(seed: &str, labels: usize) -> Self {
        let mut labels = points(seed, labels + 1);
        Self { scan: sha256(&[seed.as_bytes(), b"scan"]), spend: labels.pop().unwrap(), labels }
    }

    pub fn keys(&self) -> ScanKeys {
        let scan = koblitz::SecretKey::from_secret_bytes(self.scan).unwrap();
        ScanKeys::new(&scan, &ours(&self.spend), &self.labels.iter().map(ours).collect::<Vec<_>>())
    }

    pub fn t(&self, tweak: &PublicKey, k: u32) -> [u8; 32] {
        tagged("BIP0352/SharedSecret", &[&times(tweak, self.scan).serialize(), &k.to_be_bytes()])
    }

    pub fn point(&self, tweak: &PublicKey, k: u32) -> PublicKey {
        self.spend.combine(&times_g(self.t(tweak, k))).unwrap()
    }

    pub fn output(&self, tweak: &PublicKey, k: u32, label: Option<usize>) -> [u8; 32] {
        let point = self.point(tweak, k);
        x_only(&label.map_or(point, |label| point.combine(&self.labels[label]).unwrap()))
    }
}

pub type Row = (PublicKey, Vec<[u8; 32]>);

/// The hits, which must be the same for both forms of tweaks and of outputs.
pub fn find(scanner: Scanner, wallets: &[&ScanKeys], rows: &[Row]) -> Result<Vec<Hit>, ScanError> {
    let compressed: Vec<_> = rows.iter().map(|row| row.0.serialize()).collect();
    let uncompressed: Vec<_> = rows.iter().map(|row| raw(&row.0)).collect();
    // The first output belongs to no row.
    let mut keys = vec![[7; 32]];
    let mut offsets = vec![1];
    for (_, outputs) in rows {
        keys.extend(outputs);
        offsets.push(keys.len() as u32);
    }
    let prefixes: Vec<_> = keys.iter().map(prefix).collect();
    let whole = Rows::new(Tweaks::Compressed(&compressed), &offsets, Outputs::Keys(&keys))?;
    let short = Rows::new(Tweaks::Raw(&uncompressed), &offsets, Outputs::Prefixes(&prefixes))?;
    let hits = scanner.find(wallets, &whole);
    assert_eq!(hits, scanner.find(wallets, &short), "{}", scanner.backend());
    hits
}
