//! Runs all scans on shared passes.
//!
//! Short scans, among them new blocks and the mempool, have a queue and threads of their own, so
//! they never wait for a pass of a long one. The operating system divides the cores between the two.

mod queue;
mod spans;
mod store;

use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use koblitz::Backend;
use koblitz::silent_payments::Matcher;
use koblitz_chain::{ErrorKind, Job, NamedWallet};
use tokio::sync::Notify;
use tracing::error;

use crate::lock;
use crate::metrics::{Held, Metrics};
pub use queue::{Failed, Report};
use queue::{Pass, Queue};
pub use store::{Entry, Store};

/// The most rows in a short scan: a wallet's usual catch-up of 100 mainnet blocks has fewer.
const SHORT_ROWS: u64 = 250_000;
/// Enough that opening the index's files for each pass costs under 1%.
const PASS_ROWS: usize = 16_384;

struct Lane {
    queue: Mutex<Queue>,
    work: Condvar,
}

pub struct Scheduler {
    short: Arc<Lane>,
    long: Arc<Lane>,
    workers: Vec<JoinHandle<()>>,
    metrics: Arc<Metrics>,
}

impl Scheduler {
    pub fn start(
        threads: usize,
        backend: Backend,
        matcher: Arc<dyn Matcher>,
        metrics: Arc<Metrics>,
    ) -> io::Result<Self> {
        let pass_rows = PASS_ROWS.max(matcher.batch_rows()) as u64;
        let lane = || Lane { queue: Queue::new(threads, pass_rows).into(), work: Condvar::new() };
        let mut this = Self { short: lane().into(), long: lane().into(), workers: vec![], metrics };
        let job = Job::new().threads(1).backend(backend).matcher(matcher);
        for (name, lane) in [("short scans", &this.short), ("long scans", &this.long)] {
            for _ in 0..threads {
                let (lane, job, metrics) = (lane.clone(), job.clone(), this.metrics.clone());
                let work = move || lane.work(&job, &metrics);
                this.workers.push(thread::Builder::new().name(name.into()).spawn(work)?);
            }
        }
        Ok(this)
    }

    /// Starts to scan `span` of `store`.
    pub fn ride(&self, store: Store, span: Range<u64>, wallet: Arc<NamedWallet>) -> Ride {
        let (rows, news) = (store.rows(span.clone()), Arc::new(Notify::new()));
        let lane = if rows <= SHORT_ROWS { &self.short } else { &self.long };
        let id = lock(&lane.queue).add(store, span, wallet, news.clone());
        lane.work.notify_one();
        Ride { lane: lane.clone(), id, news, rows, _counted: self.metrics.scans.hold(1) }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        for lane in [&self.short, &self.long] {
            lock(&lane.queue).is_closed = true;
            lane.work.notify_all();
        }
        for worker in self.workers.drain(..) {
            _ = worker.join();
        }
    }
}

impl Lane {
    fn next_pass(&self) -> Option<Pass> {
        let mut queue = lock(&self.queue);
        while !queue.is_closed {
            if let Some(pass) = queue.next_pass() {
                // There may be more.
                self.work.notify_one();
                return Some(pass);
            }
            queue = self.work.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn work(&self, job: &Job, metrics: &Metrics) {
        while let Some(Pass { store, span, wallets, seats }) = self.next_pass() {
            let scan = || store.scan(job, span, &wallets, || lock(&self.queue).wants(&seats));
            let entries = match catch_unwind(AssertUnwindSafe(scan)) {
                Ok(Ok((entries, rows))) => {
                    metrics.rows.add(rows);
                    metrics.wallet_rows.add(rows * seats.len() as u64);
                    Some(entries)
                }
                Ok(Err(fault)) if fault.kind() == ErrorKind::Cancelled => None,
                Ok(Err(fault)) => {
                    error!("a scan failed: {fault}");
                    None
                }
                Err(_) => {
                    error!("a scan failed: its thread panicked");
                    None
                }
            };
            lock(&self.queue).finish(&seats, entries.as_deref());
        }
    }
}

/// One wallet's scan of one span. Dropping it cancels the work.
pub struct Ride {
    lane: Arc<Lane>,
    id: u64,
    news: Arc<Notify>,
    /// About how many rows there are in all.
    pub rows: u64,
    _counted: Held,
}

impl Ride {
    /// Returns once a pass has ended since the last call.
    pub async fn news(&self) {
        self.news.notified().await;
    }

    pub fn report(&self) -> Result<Report, Failed> {
        let report = lock(&self.lane.queue).report(self.id)?;
        if !report.entries.is_empty() {
            // The rider may have been held back until it took these.
            self.lane.work.notify_one();
        }
        Ok(report)
    }
}

impl Drop for Ride {
    fn drop(&mut self) {
        lock(&self.lane.queue).remove(self.id);
    }
}
