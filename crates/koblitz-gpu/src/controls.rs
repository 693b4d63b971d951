//! The keys and the message of planted items and self-tests. All are public.

use std::sync::LazyLock;

use koblitz::Keypair;
use koblitz::hash::sha256;

pub static KEYPAIR: LazyLock<Keypair> = LazyLock::new(|| keypair(0));
pub const DIGEST: [u8; 32] = *b"a planted message for the device";

pub fn keypair(seed: u8) -> Keypair {
    Keypair::from_secret_bytes(sha256(&[seed])).expect("these hashes are below n")
}
