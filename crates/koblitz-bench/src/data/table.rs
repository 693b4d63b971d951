//! Long tables of rows, with a payment to the standard wallet now and then.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use koblitz::{Backend, PublicKey, batch};
use koblitz_chain::{Batch, Hash256, Output};

use super::workload::{TWEAK_SEED, Workload};
use super::{derived, secret};
use crate::harness::Suite;
use crate::peers::libsecp;

/// As in mainnet block 866342.
pub const ROWS_IN_A_BLOCK: usize = 2241;
const PAYMENT_INTERVAL: usize = 997;

/// The rows in a long table.
pub fn length(suite: &Suite) -> usize {
    suite.size(1_000_000, 5_000)
}

/// The standard workload's tweaks, continued. Rows past the last tweak use them again.
pub struct Table {
    pub tweaks: Vec<PublicKey>,
    workload: &'static Workload,
}

impl Table {
    /// It is made once, so the arguments must be the same on each call.
    pub fn of(tweaks: usize, workload: &'static Workload) -> &'static Self {
        static MADE: OnceLock<Table> = OnceLock::new();
        let keys = |start: usize| {
            let range = start..tweaks.min(start + 4096);
            let secrets: Vec<_> = range.map(|row| secret(&derived(TWEAK_SEED, row))).collect();
            batch::public_keys(Backend::best(), &secrets)
        };
        MADE.get_or_init(|| Self {
            tweaks: (0..tweaks).step_by(4096).flat_map(keys).collect(),
            workload,
        })
    }

    /// The rows among `range` that pay the wallet.
    pub fn paid(range: Range<usize>) -> impl Iterator<Item = usize> {
        (range.start.next_multiple_of(PAYMENT_INTERVAL)..range.end).step_by(PAYMENT_INTERVAL)
    }

    fn tweak(&self, row: usize) -> [u8; 33] {
        self.tweaks[row % self.tweaks.len()].serialize()
    }

    /// The key that would pay the wallet in this row, from libsecp256k1.
    pub fn payment(&self, row: usize) -> [u8; 32] {
        let tweak = libsecp::parse(&self.tweak(row)).expect("a valid tweak");
        libsecp::x(&self.workload.wallet.first_output(&tweak))
    }

    /// The keys of all payments among `range`, in order.
    pub fn expected(&self, range: Range<usize>) -> Vec<u8> {
        Self::paid(range).flat_map(|row| self.payment(row)).collect()
    }

    /// Six outputs in five rows, as in block 866342.
    pub fn outputs(&self, row: usize) -> impl Iterator<Item = Output> {
        (0..1 + u32::from(row.is_multiple_of(5))).map(move |vout| {
            let is_paid = vout == 0 && row.is_multiple_of(PAYMENT_INTERVAL);
            let key =
                if is_paid { self.payment(row) } else { derived("key", 2 * row + vout as usize) };
            let value = u64::from(u16::from_le_bytes([key[30], key[31]])) + 330;
            Output::new(key, Some(vout), Some(value))
        })
    }

    pub fn txid(row: usize) -> Hash256 {
        Hash256::from_display(derived("txid", row))
    }

    pub fn height(row: usize) -> u32 {
        (row / ROWS_IN_A_BLOCK) as u32
    }

    /// The rows at these heights.
    pub fn rows_at(heights: Range<u32>) -> Range<usize> {
        heights.start as usize * ROWS_IN_A_BLOCK..heights.end as usize * ROWS_IN_A_BLOCK
    }

    pub fn batch(&self, range: Range<usize>) -> Batch {
        let mut batch = Batch::new();
        for row in range {
            let height = Some(Self::height(row));
            batch.push(Self::txid(row), height, self.tweak(row), self.outputs(row));
        }
        batch
    }

    pub fn write_csv(&self, path: &Path, range: Range<usize>) -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        writeln!(file, "height,txid,tweak,taproot_outputs")?;
        for row in range {
            let txid = derived("txid", row);
            let tweak = self.tweak(row);
            let [txid, tweak] = [&txid[..], &tweak].map(const_hex::encode);
            write!(file, "{},{txid},{tweak}", Self::height(row))?;
            for (vout, Output { key, value, .. }) in self.outputs(row).enumerate() {
                let gap = if vout == 0 { ',' } else { ' ' };
                let key = const_hex::encode(key);
                write!(file, "{gap}{vout}:{key}:{}", value.unwrap_or_default())?;
            }
            writeln!(file)?;
        }
        Ok(file.flush()?)
    }
}
