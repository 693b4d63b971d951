//! Rows by position: a chain's by height, and a mempool's by order of arrival.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use koblitz_chain::{Error, ErrorKind, Hash256, Job, NamedWallet, Result, Source};

use crate::chain::{Chain, Pool, batch};

/// A transaction that pays a wallet.
#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    pub position: u64,
    pub txid: Hash256,
    pub tweak: [u8; 33],
}

#[derive(Clone)]
pub enum Store {
    Chain(Arc<Chain>),
    Pool(Arc<Pool>),
}

impl Store {
    /// About how many rows `span` holds.
    pub fn rows(&self, span: Range<u64>) -> u64 {
        match self {
            _ if span.is_empty() => 0,
            Self::Chain(chain) => {
                chain.index.estimate_rows(span.start as u32..=span.end as u32 - 1)
            }
            Self::Pool(pool) => pool.rows(span).len() as u64,
        }
    }

    /// The shortest start of `span` that holds about `rows`, or else all of it.
    pub fn cut(&self, span: Range<u64>, rows: u64) -> Range<u64> {
        let (mut low, mut high) = (span.start + 1, span.end);
        while low < high {
            let middle = low.midpoint(high);
            if self.rows(span.start..middle) < rows { low = middle + 1 } else { high = middle }
        }
        span.start..low
    }

    /// Whether a scan of this store will do for `other`, at the positions below `end`.
    pub fn stands_for(&self, other: &Self, end: u64) -> bool {
        match (self, other) {
            (Self::Chain(ours), Self::Chain(theirs)) => end <= ours.fork_with(theirs),
            // A later pool lacks only rows that have left the mempool.
            (Self::Pool(_), Self::Pool(_)) => true,
            _ => false,
        }
    }

    /// Each wallet's entries in `span`, ascending, and the number of rows. Stops between batches
    /// unless `is_wanted`.
    pub fn scan(
        &self,
        job: &Job,
        span: Range<u64>,
        wallets: &[Arc<NamedWallet>],
        is_wanted: impl Fn() -> bool,
    ) -> Result<(Vec<Vec<Entry>>, u64)> {
        let (mut job, mut numbers) = (job.clone(), HashMap::new());
        let mut source = match self {
            Self::Chain(chain) => {
                job = job.from_height(span.start as u32).to_height(span.end as u32 - 1);
                chain.index.source()
            }
            Self::Pool(pool) => {
                numbers.extend(pool.rows(span.clone()).iter().map(|row| (row.txid, row.number)));
                Source::from_batches([Ok(batch(pool.rows(span)))])
            }
        };
        let mut entries = vec![Vec::<Entry>::new(); wallets.len()];
        let summary = job.scan(&mut source, wallets, |found, _| {
            for found in found {
                let position = found.height.map_or_else(|| numbers[&found.txid], u64::from);
                let entry = Entry { position, txid: found.txid, tweak: found.tweak };
                // A transaction is found once for each output that pays.
                if entries[found.wallet].last() != Some(&entry) {
                    entries[found.wallet].push(entry);
                }
            }
            is_wanted().then_some(()).ok_or_else(|| Error::new(ErrorKind::Cancelled, "cancelled"))
        })?;
        Ok((entries, summary.rows))
    }
}
