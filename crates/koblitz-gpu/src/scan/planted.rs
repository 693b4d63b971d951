//! The rows that end every tile. They pay each of its wallets, so a device that misses payments,
//! or holds a damaged key, gives itself away.

use std::hash::{BuildHasher, RandomState};
use std::sync::{LazyLock, OnceLock};

use koblitz::hash::sha256;
use koblitz::kernel_data::label_points;
use koblitz::silent_payments::{ScanKeys, Scanner};
use koblitz::{PublicKey, SecretKey};

/// The first pays the plain address, and the second the last label if there is one.
pub const PLANTED_ROWS: usize = 2;

/// The tweak of both rows. It is random and never shown: whoever knew it could make a wallet whose
/// planted sums are exceptional, and so retire a sound device.
pub fn tweak() -> PublicKey {
    static TWEAK: LazyLock<PublicKey> = LazyLock::new(|| {
        // The standard library keys these hashes with 128 bits from the operating system.
        let seed = [0, 1].map(|i: u8| RandomState::new().hash_one(i).to_le_bytes());
        let key = SecretKey::from_secret_bytes(sha256(seed.as_flattened()));
        key.expect("a hash is below n").public_key()
    });
    *TWEAK
}

/// A wallet in one call.
pub struct TileWallet<'a> {
    pub keys: &'a ScanKeys,
    /// Its position in the caller's list.
    pub place: usize,
    planted: OnceLock<[[u8; 32]; PLANTED_ROWS]>,
}

impl<'a> TileWallet<'a> {
    pub fn new(keys: &'a ScanKeys, place: usize) -> Self {
        Self { keys, place, planted: OnceLock::new() }
    }

    /// Its output in each planted row.
    pub fn planted(&self) -> &[[u8; 32]; PLANTED_ROWS] {
        self.planted.get_or_init(|| {
            let last = label_points(self.keys).next_back();
            let keys = ScanKeys::new(self.keys.scan_key(), &self.keys.spend_key(), last.as_slice());
            let outputs = Scanner::default().expected_outputs(&keys, &tweak(), 0);
            // Only keys made to cancel this tweak have no output. Their tiles fall back.
            [outputs.first(), outputs.last()].map(|key| key.copied().flatten().unwrap_or_default())
        })
    }
}
