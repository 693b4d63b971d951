//! Rows by position: a chain's by height, and a mempool's by order of arrival.

use std::ops::Range;
use std::sync::Arc;

use koblitz_chain::{Chain, Error, ErrorKind, Hash256, Job, Mempool, NamedWallet, Result, Source};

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
    Mempool(Arc<Mempool>),
}

impl Store {
    /// About how many rows `span` holds.
    pub fn rows(&self, span: Range<u64>) -> u64 {
        match self {
            _ if span.is_empty() => 0,
            Self::Chain(chain) => {
                let heights = span.start as u32..=span.end as u32 - 1;
                chain.index().map_or(0, |index| index.estimate_rows(heights))
            }
            Self::Mempool(mempool) => mempool.count(span) as u64,
        }
    }

    /// The shortest start of `span` that holds about `rows`, or else all of it.
    pub fn cut(&self, span: Range<u64>, rows: u64) -> Range<u64> {
        let mut low = span.start + 1;
        let mut high = span.end;
        while low < high {
            let middle = low.midpoint(high);
            if self.rows(span.start..middle) < rows { low = middle + 1 } else { high = middle }
        }
        span.start..low
    }

    /// Whether a scan of this store will do for `other`, at the positions below `end`.
    pub fn stands_for(&self, other: &Self, end: u64) -> bool {
        match (self, other) {
            (Self::Chain(ours), Self::Chain(theirs)) => {
                ours.fork_with(theirs).is_none_or(|fork| end <= fork.into())
            }
            // A later state lacks only rows that have left the mempool.
            (Self::Mempool(_), Self::Mempool(_)) => true,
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
        let mut job = job.clone();
        let mut source = match self {
            Self::Chain(chain) => {
                job = job.from_height(span.start as u32).to_height(span.end as u32 - 1);
                chain.index().expect("the server follows into an index").source()
            }
            Self::Mempool(mempool) => Source::from_batches([Ok(mempool.batch(span))]),
        };
        let mut entries = vec![Vec::<Entry>::new(); wallets.len()];
        let summary = job.scan(&mut source, wallets, |found, _| {
            for found in found {
                let position = match self {
                    Self::Chain(_) => found.height.map(u64::from),
                    Self::Mempool(mempool) => mempool.number_of(found.txid),
                };
                let position = position.expect("the row came from this store");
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
