//! One state of a mempool's tweak rows.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::{Batch, Hash256, Output};

pub(super) struct MempoolRow {
    pub number: u64,
    pub txid: Hash256,
    pub tweak: [u8; 33],
    pub outputs: Vec<Output>,
    pub bytes: Arc<[u8]>,
}

/// The unconfirmed transactions that could be silent payments. It never changes.
///
/// A follower numbers them in order of arrival, so a reader need only keep its next number.
#[derive(Default)]
pub struct Mempool {
    /// Ascending by number.
    pub(super) rows: Vec<Arc<MempoolRow>>,
    places: HashMap<Hash256, usize>,
}

impl Mempool {
    pub(super) fn new(rows: Vec<Arc<MempoolRow>>) -> Self {
        let places = rows.iter().enumerate().map(|(place, row)| (row.txid, place)).collect();
        Self { rows, places }
    }

    /// The numbers from the first row's to the last's. Rows that have gone leave gaps.
    pub fn numbers(&self) -> Range<u64> {
        self.rows.first().zip(self.rows.last()).map_or(0..0, |(a, z)| a.number..z.number + 1)
    }

    /// How many rows have these numbers.
    pub fn count(&self, numbers: Range<u64>) -> usize {
        self.within(numbers).len()
    }

    /// The rows with these numbers, without heights.
    pub fn batch(&self, numbers: Range<u64>) -> Batch {
        let mut batch = Batch::new();
        for row in self.within(numbers) {
            batch.push(row.txid, None, row.tweak, row.outputs.iter().copied());
        }
        batch
    }

    /// The number of this transaction's row, if it has one.
    pub fn number_of(&self, txid: Hash256) -> Option<u64> {
        Some(self.rows[*self.places.get(&txid)?].number)
    }

    /// The serialized transaction, if it has a row.
    pub fn transaction(&self, txid: Hash256) -> Option<Arc<[u8]>> {
        Some(self.rows[*self.places.get(&txid)?].bytes.clone())
    }

    fn within(&self, numbers: Range<u64>) -> &[Arc<MempoolRow>] {
        let place = |number| self.rows.partition_point(|row| row.number < number);
        &self.rows[place(numbers.start)..place(numbers.end.max(numbers.start))]
    }
}

impl fmt::Debug for Mempool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mempool").field("rows", &self.rows.len()).finish_non_exhaustive()
    }
}
