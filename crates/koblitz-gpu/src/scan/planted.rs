//! The rows that end every tile. They pay each of its wallets, so a device that misses payments,
//! or holds a damaged key, gives itself away.

use std::sync::OnceLock;

use koblitz::PublicKey;
use koblitz::internals::kernel_data::label_points;
use koblitz::silent_payments::{ScanKeys, Scanner};

use crate::self_test::KEYPAIR;

/// The first pays the plain address, and the second the last label if there is one.
pub const PLANTED_ROWS: usize = 2;

/// The tweak of both rows.
pub fn tweak() -> PublicKey {
    KEYPAIR.public_key()
}

/// A wallet in one call.
pub struct Entrant<'a> {
    pub keys: &'a ScanKeys,
    /// Its position in the caller's list.
    pub place: usize,
    planted: OnceLock<[[u8; 32]; PLANTED_ROWS]>,
}

impl<'a> Entrant<'a> {
    pub fn new((keys, place): (&'a ScanKeys, usize)) -> Self {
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
