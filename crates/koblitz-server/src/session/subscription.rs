//! One wallet's subscription. History and live updates are one loop, so nothing falls between them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use koblitz_chain::{Hash256, NamedWallet};
use tokio::sync::watch;
use tracing::debug;

use super::notifier::Notifier;
use super::params::Heights;
use crate::chain::View;
use crate::scheduler::{Failed, Ride, Store};
use crate::server::Shared;

pub struct Subscription {
    shared: Arc<Shared>,
    wallet: Arc<NamedWallet>,
    notifier: Notifier,
    heights: Heights,
    /// The lowest height, and the lowest mempool row, not yet scanned.
    next_height: u64,
    next_number: u64,
    /// The tweak of each announced transaction that is in the pool.
    announced: HashMap<Hash256, [u8; 33]>,
}

impl Subscription {
    pub fn new(
        shared: Arc<Shared>,
        wallet: Arc<NamedWallet>,
        heights: Heights,
        notifier: Notifier,
    ) -> Self {
        let announced = HashMap::new();
        let next_height = heights.start.into();
        Self { shared, wallet, notifier, heights, next_height, next_number: 0, announced }
    }

    /// Runs until a range is done, or else for good. After the history, `told` has the serial of
    /// the last view that has been announced in full.
    pub async fn run(mut self, told: watch::Sender<Option<u64>>) -> Result<(), Failed> {
        let (mut views, start) = (self.shared.view.clone(), Instant::now());
        let mut scanned = views.borrow().chain.clone();
        loop {
            let view = views.borrow_and_update().clone();
            let fork = view.chain.fork_with(&scanned);
            scanned = view.chain.clone();
            self.notifier.drop_from(fork);
            self.next_height = self.next_height.min(fork).max(self.heights.start.into());
            if !view.chain.covers(self.heights.start) {
                tracing::error!("a scan failed: the index now starts at {}", view.chain.first());
                return Err(Failed);
            }

            let wanted_end = self.heights.last.map_or(u64::MAX, |last| u64::from(last) + 1);
            let heights =
                self.next_height.max(view.chain.first())..wanted_end.min(view.chain.end());
            if !heights.is_empty() {
                self.scan_chain(view, heights).await?;
                continue;
            }
            if self.heights.last.is_some() {
                if view.chain.end() >= wanted_end && view.is_checked {
                    self.notifier.complete().await;
                    return Ok(());
                }
            } else if view.status.is_synced || self.notifier.is_live() {
                self.scan_pool(&view).await?;
                if !self.notifier.is_live() {
                    debug!("scanned a wallet's history in {:.1?}", start.elapsed());
                }
                self.notifier.complete().await;
                told.send_replace(Some(view.serial));
            }
            tokio::select! {
                changed = views.changed() => changed.map_err(|_| Failed)?,
                () = self.notifier.due() => self.notifier.flush().await,
            }
        }
    }

    async fn scan_chain(&mut self, view: View, heights: Range<u64>) -> Result<(), Failed> {
        // Progress goes by rows where they are indexed, and by heights where they are not yet.
        let first = view.chain.first().max(self.heights.start.into());
        let end = self.heights.last.map_or(view.known_end(), |last| u64::from(last) + 1);
        let share = |height: u64| (height - first) as f64 / (end - first) as f64;
        let progress = share(heights.start)..share(heights.end);
        self.next_height = heights.end;
        let ride = self.ride(Store::Chain(view.chain.clone()), heights);
        // A long scan must not keep an old pool alive.
        drop(view);
        self.collect(ride, Some(progress)).await
    }

    async fn scan_pool(&mut self, view: &View) -> Result<(), Failed> {
        self.announced.retain(|&txid, _| view.pool.contains(txid));
        let held = view.pool.numbers();
        let numbers = self.next_number.max(held.start)..held.end;
        if numbers.is_empty() {
            return Ok(());
        }
        self.next_number = numbers.end;
        let ride = self.ride(Store::Pool(view.pool.clone()), numbers);
        self.collect(ride, None).await
    }

    fn ride(&self, store: Store, span: Range<u64>) -> Ride {
        self.shared.scheduler.ride(store, span, self.wallet.clone())
    }

    /// Announces what `ride` finds. `progress` is the part of the history that a ride through the
    /// chain makes up, and `None` in the mempool.
    async fn collect(&mut self, ride: Ride, progress: Option<Range<f64>>) -> Result<(), Failed> {
        loop {
            tokio::select! {
                () = ride.news() => {}
                () = self.notifier.due() => {}
            }
            let report = ride.report()?;
            for entry in report.entries {
                if self.announced.get(&entry.txid) != Some(&entry.tweak) {
                    self.notifier.add(if progress.is_some() { entry.position } else { 0 }, entry);
                }
                if progress.is_none() || self.shared.view.borrow().pool.contains(entry.txid) {
                    self.announced.insert(entry.txid, entry.tweak);
                }
            }
            if let Some(Range { start, end }) = progress {
                let done = report.rows_done as f64 / ride.rows.max(1) as f64;
                let done = if report.is_done { 1.0 } else { done.min(1.0) };
                self.notifier.advance(start + (end - start) * done);
            }
            self.notifier.flush().await;
            if report.is_done {
                return Ok(());
            }
        }
    }
}
