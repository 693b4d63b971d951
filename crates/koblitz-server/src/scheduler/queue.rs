//! Decides which rows are scanned next, and for whom.
//!
//! The request that has waited longest leads: a pass takes its lowest rows that are still to do.
//! Every request that needs those rows too comes along, and that counts as its turn. So a late
//! arrival joins a scan where it is and fetches the start afterwards, requests with nothing in
//! common take turns, and nobody starves.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use koblitz_chain::NamedWallet;
use tokio::sync::Notify;

use super::spans::Spans;
use super::store::{Entry, Store};

/// Sharing gains little beyond the first number of wallets in a pass, and the second is the most.
const WALLETS: Range<usize> = 32..512;
/// Fewer rows than this are not worth a pass of their own.
const FEWEST_ROWS: u64 = 2048;
/// A request that holds more entries than this is scanned no faster than they are taken.
pub const HELD_ENTRIES: usize = 4096;

/// One wallet's scan of one span.
struct Request {
    store: Store,
    wallet: Arc<NamedWallet>,
    end: u64,
    /// Not yet in any pass.
    waiting: Spans,
    /// Waiting, or in a pass that has not ended.
    unfinished: Spans,
    /// Ascending.
    found: Vec<Entry>,
    rows_done: u64,
    has_failed: bool,
    turn: u64,
    news: Arc<Notify>,
}

impl Request {
    /// The position below which nothing is unfinished.
    fn frontier(&self) -> u64 {
        self.unfinished.first().map_or(self.end, |span| span.start)
    }

    /// How many entries lie below the frontier.
    fn ready(&self) -> usize {
        self.found.partition_point(|entry| entry.position < self.frontier())
    }

    fn is_full(&self) -> bool {
        self.found.len() > HELD_ENTRIES
    }

    fn can_lead(&self) -> bool {
        self.waiting.first().is_some() && !self.has_failed && !(self.is_full() && self.ready() > 0)
    }
}

/// Rows to scan for several requests at once.
pub struct Pass {
    pub store: Store,
    pub span: Range<u64>,
    pub wallets: Vec<Arc<NamedWallet>>,
    /// For each wallet, its request and the part of `span` that it wants.
    pub parts: Vec<(u64, Range<u64>)>,
}

/// How far a request has come.
pub struct Report {
    /// The next entries, in order.
    pub entries: Vec<Entry>,
    /// All entries below this position have now been reported.
    pub frontier: u64,
    pub rows_done: u64,
}

/// A scan failed. The cause is in the log.
pub struct Failed;

pub struct Queue {
    requests: BTreeMap<u64, Request>,
    /// Numbers both requests and turns.
    clock: u64,
    threads: usize,
    pass_rows: u64,
    pass_pairs: u64,
}

impl Queue {
    /// A pass aims at `pass_pairs` of row and wallet. It takes up to twice that, since a block
    /// cannot be divided.
    pub fn new(threads: usize, pass_rows: u64, pass_pairs: u64) -> Self {
        Self { requests: BTreeMap::new(), clock: 0, threads, pass_rows, pass_pairs }
    }

    pub fn add(
        &mut self,
        store: Store,
        span: Range<u64>,
        wallet: Arc<NamedWallet>,
        news: Arc<Notify>,
    ) -> u64 {
        let request = Request {
            store,
            wallet,
            end: span.end,
            waiting: Spans::new(span.clone()),
            unfinished: Spans::new(span),
            found: vec![],
            rows_done: 0,
            has_failed: false,
            // Level with those in the last pass, so that it can join their next one.
            turn: self.requests.values().map(|request| request.turn).max().unwrap_or(self.clock),
            news,
        };
        self.clock += 1;
        self.requests.insert(self.clock, request);
        self.clock
    }

    pub fn remove(&mut self, id: u64) {
        self.requests.remove(&id);
    }

    pub fn wants(&self, parts: &[(u64, Range<u64>)]) -> bool {
        parts.iter().any(|(id, _)| self.requests.contains_key(id))
    }

    pub fn has_work(&self) -> bool {
        self.requests.values().any(Request::can_lead)
    }

    pub fn next_pass(&mut self) -> Option<Pass> {
        let able = self.requests.iter().filter(|(_, request)| request.can_lead());
        let (&leader_id, leader) = able.min_by_key(|(id, request)| (request.turn, **id))?;
        let store = leader.store.clone();
        let (span, room) = self.size(&store, leader.waiting.first()?);

        let mut joining: Vec<_> = (self.requests.iter())
            .filter(|(id, request)| **id == leader_id || !(request.has_failed || request.is_full()))
            .filter_map(|(&id, request)| {
                let part = request.waiting.overlap(&span)?;
                // A request pays for the whole pass, so it should need much of it.
                let is_worthwhile = 2 * (part.end - part.start) >= span.end - span.start;
                let order = (id != leader_id, request.turn);
                (is_worthwhile && store.stands_for(&request.store, part.end))
                    .then_some((order, id, part))
            })
            .collect();
        joining.sort_by_key(|(order, ..)| *order);
        joining.truncate(room);

        self.clock += 1;
        let mut pass = Pass { store, span, wallets: vec![], parts: vec![] };
        for (_, id, part) in joining {
            let request = self.requests.get_mut(&id)?;
            request.waiting.remove(&part);
            request.turn = self.clock;
            pass.wallets.push(request.wallet.clone());
            pass.parts.push((id, part));
        }
        Some(pass)
    }

    /// The start of `wanted` that the next pass takes, and how many wallets it has room for.
    fn size(&self, store: &Store, wanted: Range<u64>) -> (Range<u64>, usize) {
        let count = self.requests.len();
        let wallets = count.div_ceil(self.threads).clamp(WALLETS.start, WALLETS.end).min(count);
        let mut rows = self.pass_rows.min(self.pass_pairs / wallets as u64);
        if count <= WALLETS.start * self.threads {
            // Passes shrink towards the end, so that all threads finish together.
            rows = rows.min(FEWEST_ROWS.max(store.rows(wanted.clone()) / self.threads as u64));
        }
        let span = store.cut(wanted, rows);
        let room = 2 * self.pass_pairs / store.rows(span.clone()).max(1);
        (span, wallets.min(room as usize).max(1))
    }

    /// Hands out each part's entries, or the news that the pass failed.
    pub fn finish(&mut self, parts: &[(u64, Range<u64>)], entries: Option<&[Vec<Entry>]>) {
        for (place, (id, part)) in parts.iter().enumerate() {
            let Some(request) = self.requests.get_mut(id) else { continue };
            match entries {
                Some(entries) => {
                    let wanted = entries[place].iter().filter(|e| part.contains(&e.position));
                    let at = request.found.partition_point(|entry| entry.position < part.start);
                    request.found.splice(at..at, wanted.copied());
                    request.unfinished.remove(part);
                    request.rows_done += request.store.rows(part.clone());
                }
                None => request.has_failed = true,
            }
            request.news.notify_one();
        }
    }

    pub fn report(&mut self, id: u64) -> Result<Report, Failed> {
        let request = self.requests.get_mut(&id).filter(|found| !found.has_failed).ok_or(Failed)?;
        let entries = request.found.drain(..request.ready()).collect();
        Ok(Report { entries, frontier: request.frontier(), rows_done: request.rows_done })
    }
}

#[cfg(test)]
mod tests {
    use koblitz::SecretKey;
    use koblitz::silent_payments::Wallet;
    use koblitz_chain::{Batch, Follower, Hash256, IndexWriter, Job, Output, Source};

    use super::*;

    #[test]
    fn a_pass_is_bounded_in_rows_times_wallets() {
        const PASS_PAIRS: u64 = 8192;
        let key = SecretKey::from_secret_bytes([1; 32]).unwrap();
        let tweak = key.public_key().serialize();
        let mut batch = Batch::new();
        for row in 0..3000 {
            let output = Output::new([7; 32], None, None);
            batch.push(Hash256::from_wire([0; 32]), Some(row / 300), tweak, [output]);
        }
        let dir = tempfile::tempdir().unwrap();
        let job = Job::new();
        let mut source = Source::from_batches([Ok(batch)]);
        IndexWriter::open(dir.path()).unwrap().update(&mut source, &job, |_| {}).unwrap();
        let store =
            Store::Chain(Follower::of_index(dir.path(), &job).unwrap().view().chain.clone());
        let wallet = Wallet::new(key.clone(), key.public_key(), []).unwrap();
        let wallet = Arc::new(NamedWallet::new("", wallet));

        for wallets in [1, 20, 300] {
            let mut queue = Queue::new(2, 1024, PASS_PAIRS);
            for _ in 0..wallets {
                queue.add(store.clone(), 0..10, wallet.clone(), Arc::default());
            }
            let passes = std::iter::from_fn(|| queue.next_pass());
            let pairs = Vec::from_iter(passes.map(|p| store.rows(p.span) * p.parts.len() as u64));
            assert_eq!(pairs.iter().sum::<u64>(), 3000 * wallets);
            assert!(pairs.iter().all(|&pairs| pairs <= 2 * PASS_PAIRS));
        }
    }
}
