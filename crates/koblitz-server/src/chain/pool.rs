//! One state of the mempool's tweak rows, numbered in order of arrival.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use koblitz_chain::{Batch, Hash256, Output};

pub struct PoolRow {
    pub number: u64,
    pub txid: Hash256,
    pub tweak: [u8; 33],
    pub outputs: Vec<Output>,
}

#[derive(Default)]
pub struct Pool {
    /// Ascending by number.
    rows: Vec<Arc<PoolRow>>,
    txids: HashSet<Hash256>,
}

impl Pool {
    pub fn new(rows: Vec<Arc<PoolRow>>) -> Self {
        Self { txids: rows.iter().map(|row| row.txid).collect(), rows }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn contains(&self, txid: Hash256) -> bool {
        self.txids.contains(&txid)
    }

    /// The numbers from the first row's to the last's.
    pub fn numbers(&self) -> Range<u64> {
        self.rows.first().zip(self.rows.last()).map_or(0..0, |(a, z)| a.number..z.number + 1)
    }

    pub fn rows(&self, numbers: Range<u64>) -> &[Arc<PoolRow>] {
        let at = |number| self.rows.partition_point(|row| row.number < number);
        &self.rows[at(numbers.start)..at(numbers.end.max(numbers.start))]
    }
}

pub fn batch(rows: &[Arc<PoolRow>]) -> Batch {
    let mut batch = Batch::new();
    for row in rows {
        batch.push(row.txid, None, row.tweak, row.outputs.iter().copied());
    }
    batch
}
