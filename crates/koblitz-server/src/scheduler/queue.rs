//! Decides which rows are scanned next, and for whom.
//!
//! The rider that has waited longest leads: a pass takes its lowest rows that are still to do.
//! Every rider that needs those rows too comes along, and that counts as its turn. So a late
//! arrival joins a scan where it is and fetches the start afterwards, riders with nothing in common
//! take turns, and nobody starves.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use koblitz_chain::NamedWallet;
use tokio::sync::Notify;

use super::spans::Spans;
use super::store::{Entry, Store};

/// Sharing gains little beyond the first number of wallets; the second bounds a pass's duration.
const WALLETS: Range<usize> = 32..256;
/// Fewer rows than this are not worth a pass of their own.
const FEWEST_ROWS: u64 = 2048;
/// A rider that holds more entries than this is scanned no faster than it takes them.
const HELD_ENTRIES: usize = 4096;

pub struct Rider {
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

impl Rider {
    /// How many entries have nothing unfinished before them.
    fn ready(&self) -> usize {
        let frontier = self.unfinished.first().map_or(self.end, |span| span.start);
        self.found.partition_point(|entry| entry.position < frontier)
    }

    fn is_full(&self) -> bool {
        self.found.len() > HELD_ENTRIES
    }

    fn can_lead(&self) -> bool {
        self.waiting.first().is_some() && !self.has_failed && !(self.is_full() && self.ready() > 0)
    }
}

/// Rows to scan for several riders at once.
pub struct Pass {
    pub store: Store,
    pub span: Range<u64>,
    pub wallets: Vec<Arc<NamedWallet>>,
    /// For each wallet, its rider and the part of `span` that it wants.
    pub seats: Vec<(u64, Range<u64>)>,
}

/// What a rider can be told.
pub struct Report {
    /// The next entries, in order.
    pub entries: Vec<Entry>,
    pub rows_done: u64,
    pub is_done: bool,
}

/// A scan failed. The cause is in the log.
pub struct Failed;

pub struct Queue {
    riders: BTreeMap<u64, Rider>,
    /// Numbers both riders and turns.
    clock: u64,
    threads: usize,
    pass_rows: u64,
    pub is_closed: bool,
}

impl Queue {
    pub fn new(threads: usize, pass_rows: u64) -> Self {
        Self { riders: BTreeMap::new(), clock: 0, threads, pass_rows, is_closed: false }
    }

    pub fn add(
        &mut self,
        store: Store,
        span: Range<u64>,
        wallet: Arc<NamedWallet>,
        news: Arc<Notify>,
    ) -> u64 {
        // Level with those in the last pass, so that it can join their next one.
        let turn = self.riders.values().map(|rider| rider.turn).max().unwrap_or(self.clock);
        let (end, waiting) = (span.end, Spans::new(span));
        let (unfinished, found) = (waiting.clone(), vec![]);
        let (rows_done, has_failed) = (0, false);
        let rider = Rider {
            store,
            wallet,
            end,
            waiting,
            unfinished,
            found,
            rows_done,
            has_failed,
            turn,
            news,
        };
        self.clock += 1;
        self.riders.insert(self.clock, rider);
        self.clock
    }

    pub fn remove(&mut self, id: u64) {
        self.riders.remove(&id);
    }

    pub fn wants(&self, seats: &[(u64, Range<u64>)]) -> bool {
        !self.is_closed && seats.iter().any(|(id, _)| self.riders.contains_key(id))
    }

    pub fn next_pass(&mut self) -> Option<Pass> {
        let able = self.riders.iter().filter(|(_, rider)| rider.can_lead());
        let (&leader_id, leader) = able.min_by_key(|(id, rider)| (rider.turn, **id))?;
        let (store, lowest) = (leader.store.clone(), leader.waiting.first()?);
        // Passes shrink towards the end, so that all threads finish together.
        let share = store.rows(lowest.clone()) / self.threads as u64;
        let is_crowded = self.riders.len() > WALLETS.start * self.threads;
        let rows =
            if is_crowded { self.pass_rows } else { share.clamp(FEWEST_ROWS, self.pass_rows) };
        let span = store.cut(lowest, rows);

        let room = self.riders.len().div_ceil(self.threads).clamp(WALLETS.start, WALLETS.end);
        let mut seats: Vec<_> = (self.riders.iter())
            .filter(|(id, rider)| **id == leader_id || !(rider.has_failed || rider.is_full()))
            .filter_map(|(&id, rider)| {
                let part = rider.waiting.overlap(&span)?;
                // A rider pays for the whole pass, so it should need much of it.
                let is_worthwhile = 2 * (part.end - part.start) >= span.end - span.start;
                (is_worthwhile && store.stands_for(&rider.store, part.end)).then_some((
                    (id != leader_id, rider.turn),
                    id,
                    part,
                ))
            })
            .collect();
        seats.sort_by_key(|(order, ..)| *order);
        seats.truncate(room);

        self.clock += 1;
        let mut pass = Pass { store, span, wallets: vec![], seats: vec![] };
        for (_, id, part) in seats {
            let rider = self.riders.get_mut(&id)?;
            rider.waiting.remove(&part);
            rider.turn = self.clock;
            pass.wallets.push(rider.wallet.clone());
            pass.seats.push((id, part));
        }
        Some(pass)
    }

    /// Hands out each seat's entries, or the news that the pass failed.
    pub fn finish(&mut self, seats: &[(u64, Range<u64>)], entries: Option<&[Vec<Entry>]>) {
        for (seat, (id, part)) in seats.iter().enumerate() {
            let Some(rider) = self.riders.get_mut(id) else { continue };
            match entries {
                Some(entries) => {
                    let wanted = entries[seat].iter().filter(|e| part.contains(&e.position));
                    let at = rider.found.partition_point(|entry| entry.position < part.start);
                    rider.found.splice(at..at, wanted.copied());
                    rider.unfinished.remove(part);
                    rider.rows_done += rider.store.rows(part.clone());
                }
                None => rider.has_failed = true,
            }
            rider.news.notify_one();
        }
    }

    pub fn report(&mut self, id: u64) -> Result<Report, Failed> {
        let rider = self.riders.get_mut(&id).filter(|rider| !rider.has_failed).ok_or(Failed)?;
        let entries = rider.found.drain(..rider.ready()).collect();
        Ok(Report {
            entries,
            rows_done: rider.rows_done,
            is_done: rider.unfinished.first().is_none(),
        })
    }
}
