//! Keeps up with a node's mempool, and decides when that is worth a listing.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::inbox::{Mail, Notice};
use super::mempool::{Mempool, MempoolRow};
use super::unconfirmed::Arrivals;
use super::view::{ChainEvent, Events};
use crate::node::{MempoolTotals, TRANSACTIONS_PER_REQUEST};
use crate::{Hash256, Job, Node, Result};

/// How long one round fetches transactions, so that a full mempool never holds up a block.
const ROUND: Duration = Duration::from_secs(1);
/// The least time between listings that a refresh forces.
const FORCED_INTERVAL: Duration = Duration::from_secs(2);
/// A listing takes 67 bytes an entry, so this pause for each keeps polling under 250 kB/s.
const PAUSE_PER_ENTRY: Duration = Duration::from_micros(270);

#[derive(Default)]
pub(super) struct Tracker {
    pub wants_spends: bool,
    pub mempool: Arc<Mempool>,
    /// The last refresh ticket that `mempool` honours.
    pub refreshed: u64,
    /// What the node has, as far as we know.
    present: HashSet<Hash256>,
    /// What has been reported as added, and not yet as removed.
    reported: HashSet<Hash256>,
    /// What the consumer has from an earlier run, and has not been told of since.
    inherited: HashSet<Hash256>,
    /// What has yet to be fetched, in order of arrival. Some of it may have gone since.
    unfetched: VecDeque<Hash256>,
    /// What may have to be reported as removed.
    gone: Vec<Hash256>,
    next_number: u64,
    last_listing: Option<Listing>,
    last_forced: Option<Instant>,
    /// The node's totals when we last knew of all its changes.
    totals: Option<MempoolTotals>,
}

struct Listing {
    time: Instant,
    /// The node's tip just before.
    tip: Hash256,
    ticket: u64,
    /// Whether a notice has been lost since.
    has_gap: bool,
}

impl Tracker {
    /// `known` are reported as removed if they leave before they have been added again.
    pub fn new(known: impl IntoIterator<Item = Hash256>) -> Self {
        Self { inherited: known.into_iter().collect(), ..Self::default() }
    }

    /// Reads on, and reports what has changed if the node is still at `tip`. False if there is more
    /// to do at once. `ticket` is the last refresh that was asked for before `tip` was read.
    pub fn round(
        &mut self,
        node: &Node,
        job: &Job,
        (tip, ticket): (Hash256, u64),
        mail: Mail,
        events: &mut Events,
    ) -> Result<bool> {
        self.learn(node, tip, ticket, mail)?;
        let mut is_done = true;
        if !self.gone.is_empty() || !self.unfetched.is_empty() {
            let (arrivals, taken) = self.fetch(node)?;
            // A block that came meanwhile must be published before the mempool that it has changed.
            if node.best_block()? != tip {
                return Ok(false);
            }
            self.publish(arrivals, job, events)?;
            let is_lost = |txid| self.present.contains(&txid) && !self.reported.contains(&txid);
            if self.unfetched.drain(..taken).any(is_lost) {
                // The next listing brings it up again, if it is still there.
                self.totals = None;
            }
            is_done = self.unfetched.is_empty();
        }
        if is_done {
            self.refreshed = self.last_listing.as_ref().map_or(0, |listing| listing.ticket);
        }
        Ok(is_done)
    }

    /// Brings `present` up to date, from the notices or else from a listing.
    fn learn(&mut self, node: &Node, tip: Hash256, ticket: u64, mail: Mail) -> Result<()> {
        for notice in &mail.notices {
            match *notice {
                Notice::Added(txid) if self.present.insert(txid) => self.unfetched.push_back(txid),
                Notice::Removed(txid) if self.present.remove(&txid) => self.gone.push(txid),
                _ => {}
            }
        }
        if let Some(listing) = &mut self.last_listing {
            listing.has_gap |= mail.has_gap;
        }
        let totals = node.mempool_totals()?;
        // If notices stop without a word, the totals move on without them, and polling takes over.
        if !mail.notices.is_empty() && self.totals.is_some() {
            self.totals = Some(totals.clone());
        }
        let is_forced = self.last_listing.as_ref().is_none_or(|last| last.ticket < ticket)
            && self.last_forced.is_none_or(|time| time.elapsed() >= FORCED_INTERVAL);
        let is_due = self.last_listing.as_ref().is_none_or(|last| {
            let pause = PAUSE_PER_ENTRY * self.present.len() as u32;
            let has_changed = self.totals.as_ref() != Some(&totals);
            last.has_gap || last.tip != tip || has_changed && last.time.elapsed() >= pause
        });
        if !is_forced && !is_due {
            return Ok(());
        }

        let listed = node.mempool_txids()?;
        self.present = listed.iter().copied().collect();
        self.gone.extend(self.reported.difference(&self.present));
        self.gone.extend(self.inherited.difference(&self.present));
        self.unfetched = listed.into_iter().filter(|txid| !self.reported.contains(txid)).collect();
        self.totals = Some(totals);
        let time = Instant::now();
        if self.last_listing.as_ref().is_some_and(|last| last.ticket < ticket) {
            self.last_forced = Some(time);
        }
        self.last_listing = Some(Listing { time, tip, ticket, has_gap: false });
        Ok(())
    }

    /// Fetches from the front of `unfetched`, and says how far it got.
    fn fetch(&mut self, node: &Node) -> Result<(Arrivals, usize)> {
        let start = Instant::now();
        let mut arrivals = Arrivals::new(self.wants_spends);
        let mut asked = HashSet::new();
        let mut taken = 0;
        for txids in self.unfetched.make_contiguous().chunks(TRANSACTIONS_PER_REQUEST) {
            let is_new = |txid: &Hash256| {
                self.present.contains(txid) && !self.reported.contains(txid) && asked.insert(*txid)
            };
            let new: Vec<_> = txids.iter().copied().filter(is_new).collect();
            arrivals.fetch(node, &new, |txid| self.present.contains(&txid))?;
            taken += txids.len();
            if start.elapsed() >= ROUND {
                break;
            }
        }
        Ok((arrivals, taken))
    }

    fn publish(&mut self, mut arrivals: Arrivals, job: &Job, events: &mut Events) -> Result<()> {
        let mut seen = HashSet::new();
        self.gone.retain(|txid| !self.present.contains(txid) && seen.insert(*txid));
        if !self.gone.is_empty() {
            events(ChainEvent::MempoolRemoved(&self.gone))?;
        }
        for txid in self.gone.drain(..) {
            self.reported.remove(&txid);
            self.inherited.remove(&txid);
        }
        let changes = arrivals.changes.finish(job.backend);
        if !(changes.rows.is_empty() && changes.others.is_empty() && changes.spends.is_empty()) {
            events(ChainEvent::MempoolAdded(&changes))?;
        }

        let mut rows = self.mempool.rows.clone();
        rows.retain(|row| self.reported.contains(&row.txid));
        let has_changed = rows.len() < self.mempool.rows.len() || !changes.rows.is_empty();
        for row in changes.rows.rows() {
            rows.push(Arc::new(MempoolRow {
                number: self.next_number,
                txid: row.txid(),
                tweak: row.tweak(),
                outputs: row.outputs().into_iter().flatten().collect(),
                bytes: arrivals.bytes.remove(&row.txid()).unwrap_or_default(),
            }));
            self.next_number += 1;
        }
        self.reported.extend(arrivals.txids);
        self.inherited.retain(|txid| !self.reported.contains(txid));
        if has_changed {
            self.mempool = Arc::new(Mempool::new(rows));
        }
        Ok(())
    }
}
