//! The scanner. Its first stage tests k = 0 for all rows on the lanes; its second resolves the
//! rare hits in full.

mod error;
mod find;
mod keys;
mod labels;
mod resolve;
mod rows;
mod rows_buf;
mod secret_hash;

use alloc::vec::Vec;

pub use error::ScanError;
pub use find::Hit;
#[cfg(feature = "internals")]
pub(crate) use find::{find, stage};
pub use keys::ScanKeys;
pub use resolve::Match;
pub use rows::{Outputs, Rows, Tweaks};
pub use rows_buf::{OutputsBuf, RowsBuf, TweaksBuf};
pub(crate) use secret_hash::output_tweak;

use crate::Backend;

/// The most outputs that one transaction can pay to one scan key.
pub const K_MAX: u32 = 2323;

/// The first stage of a scan, on whatever hardware. Many threads may call it at once.
pub trait Matcher: Send + Sync {
    /// The pairs of row and wallet for which an output starts with the same 8 bytes as the wallet's
    /// key for k = 0, with or without a label. They are sorted by row, then wallet, without repeats.
    ///
    /// Given whole keys, it may also compare the other 24 bytes.
    ///
    /// # Errors
    /// If the work fails, or a tweak is invalid and the rows do not skip those. There is never a
    /// partial result.
    fn find(&self, wallets: &[&ScanKeys], rows: &Rows<'_>) -> Result<Vec<Hit>, ScanError>;

    /// Whether these wallets have so many labels that whole keys are much faster than prefixes.
    fn prefers_keys(&self, wallets: &[&ScanKeys]) -> bool {
        // Two taproot outputs a row is above the average of the chain.
        wallets.iter().any(|keys| labels::lookup_pays(keys.label_count(), 1, 2))
    }

    /// The number of rows from which a call runs at full speed.
    fn batch_rows(&self) -> usize {
        find::CHUNK_ROWS
    }
}

/// Scans on the CPU, in constant time with respect to scan keys. It needs no set-up.
///
/// ```
/// use koblitz::SecretKey;
/// use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
///
/// let key = |byte| SecretKey::from_secret_bytes([byte; 32]).unwrap();
/// let keys = ScanKeys::new(&key(1), &key(2).public_key(), &[]);
/// let (scanner, tweak) = (Scanner::default(), key(3).public_key());
///
/// // One row with two outputs, of which the second pays the wallet.
/// let outputs = [[9; 32], scanner.expected_outputs(&keys, &tweak, 0)[0].unwrap()];
/// let tweaks = [tweak.serialize()];
/// let rows = Rows::new(Tweaks::Compressed(&tweaks), &[0, 2], Outputs::Keys(&outputs))?;
/// assert_eq!(scanner.find(&[&keys], &rows)?, [Hit { row: 0, wallet: 0 }]);
/// assert_eq!(scanner.resolve(&keys, &tweak, &outputs)[0].output, 1);
/// # Ok::<(), koblitz::silent_payments::ScanError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Scanner {
    backend: Backend,
}

impl Scanner {
    /// A scanner on this back end. The default takes the best one.
    pub fn new(backend: Backend) -> Self {
        Self { backend }
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// About how many times longer prefix-only rows take with these wallets' labels than without.
    pub fn prefix_slowdown(&self, wallets: &[&ScanKeys]) -> f64 {
        let labels: f64 = wallets.iter().map(|keys| keys.label_count() as f64).sum();
        let plain = wallets.len().max(1) as f64 * labels::ROW_COST as f64;
        1.0 + labels * labels::ADDITION_COST as f64 / plain
    }
}

impl Matcher for Scanner {
    fn find(&self, wallets: &[&ScanKeys], rows: &Rows<'_>) -> Result<Vec<Hit>, ScanError> {
        find::find(self.backend, wallets, rows, &mut |_| {})
    }
}
