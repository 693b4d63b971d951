//! The inputs of the rows. All are derived from fixed seeds, or read from public blocks.

pub mod block;
pub mod chain;
pub mod crowd;
pub mod folder;
#[path = "../../../koblitz-chain/tests/support/replay.rs"]
pub mod replay;
pub mod samples;
pub mod spends;
pub mod table;
pub mod tweaks;
pub mod workload;

use sha2::{Digest, Sha256};

/// The `index`-th 32 bytes of the stream that `seed` names.
pub fn derived(seed: &str, index: usize) -> [u8; 32] {
    let hasher = Sha256::new().chain_update(Sha256::digest(seed));
    hasher.chain_update((index as u32).to_be_bytes()).finalize().into()
}

pub fn secret(bytes: &[u8; 32]) -> koblitz::SecretKey {
    koblitz::SecretKey::from_secret_bytes(*bytes).expect("a hash is a valid key")
}

pub fn scalar(bytes: &[u8; 32]) -> koblitz::Scalar {
    secret(bytes).to_scalar()
}

pub fn public(bytes: &[u8]) -> koblitz::PublicKey {
    koblitz::PublicKey::from_slice(bytes).expect("a valid key")
}

/// Encodes row numbers for the comparison.
pub fn numbers(rows: impl IntoIterator<Item = usize>) -> Vec<u8> {
    rows.into_iter().flat_map(|row| (row as u32).to_be_bytes()).collect()
}
