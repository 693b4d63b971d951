//! Runs all scans on shared passes.
//!
//! Each [`Class`] of scan has a queue and threads of its own, so none waits for another's pass.
//! While a live scan is waiting, no other pass starts. Otherwise the operating system divides the
//! cores.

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

use crate::count::Held;
use crate::lock::lock;
use crate::metrics::Metrics;
pub use queue::{Failed, HELD_ENTRIES, Report};
use queue::{Pass, Queue};
pub use store::{Entry, Store};

/// The most rows in a live scan: several full blocks. More is a backlog, as after an outage.
const LIVE_ROWS: u64 = 50_000;
/// The most rows in a short scan: a wallet's usual catch-up of 100 mainnet blocks has fewer.
const SHORT_ROWS: u64 = 250_000;
/// Enough that opening the index's files for each pass costs under 1%.
const PASS_ROWS: usize = 16_384;

#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// New blocks and mempool rows, for wallets whose history is complete.
    Live,
    Short,
    Long,
}

impl Class {
    /// A pass aims at the work of this many wallets on the most rows. Passes that have begun
    /// take cores from live scans, so they are short. Live ones have room for 512 wallets on a full block, since
    /// all wallets in a pass share each row's tables.
    fn full_pass_wallets(self) -> u64 {
        if self == Self::Live { 40 } else { 8 }
    }
}

const CLASSES: [(Class, &str); 3] =
    [(Class::Live, "live scans"), (Class::Short, "short scans"), (Class::Long, "long scans")];

struct Queues {
    by_class: [Queue; 3],
    is_closed: bool,
}

impl Queues {
    fn of(&mut self, class: Class) -> &mut Queue {
        &mut self.by_class[class as usize]
    }
}

/// What the workers share.
struct Board {
    queues: Mutex<Queues>,
    /// For each class, told when one of its workers may have something to do.
    work: [Condvar; 3],
}

pub struct Scheduler {
    board: Arc<Board>,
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
        let by_class = CLASSES.map(|(class, _)| {
            Queue::new(threads, pass_rows, pass_rows * class.full_pass_wallets())
        });
        let queues = Mutex::new(Queues { by_class, is_closed: false });
        let board = Arc::new(Board { queues, work: Default::default() });
        let mut this = Self { board, workers: vec![], metrics };
        let job = Job::new().threads(1).backend(backend).matcher(matcher);
        for (class, name) in CLASSES {
            for _ in 0..threads {
                let board = this.board.clone();
                let job = job.clone();
                let metrics = this.metrics.clone();
                let work = move || board.work(class, &job, &metrics);
                this.workers.push(thread::Builder::new().name(name.into()).spawn(work)?);
            }
        }
        Ok(this)
    }

    /// Starts to scan `span` of `store`. `news` is told whenever a pass of it has ended.
    pub fn scan(
        &self,
        store: Store,
        span: Range<u64>,
        wallet: Arc<NamedWallet>,
        is_live: bool,
        news: Arc<Notify>,
    ) -> Scan {
        let rows = store.rows(span.clone());
        let class = match rows {
            ..=LIVE_ROWS if is_live => Class::Live,
            ..=SHORT_ROWS => Class::Short,
            _ => Class::Long,
        };
        let id = lock(&self.board.queues).of(class).add(store, span.clone(), wallet, news);
        self.board.wake();
        let _counted = self.metrics.scans.hold(1);
        Scan { board: self.board.clone(), class, id, span, rows, _counted }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        lock(&self.board.queues).is_closed = true;
        self.board.work.iter().for_each(Condvar::notify_all);
        for worker in self.workers.drain(..) {
            _ = worker.join();
        }
    }
}

impl Board {
    /// Wakes a worker of each class, since a change to the live queue may free the others.
    fn wake(&self) {
        self.work.iter().for_each(Condvar::notify_one);
    }

    fn next_pass(&self, class: Class) -> Option<Pass> {
        let mut queues = lock(&self.queues);
        while !queues.is_closed {
            let must_yield = class != Class::Live && queues.of(Class::Live).has_work();
            if !must_yield && let Some(pass) = queues.of(class).next_pass() {
                // There may be more.
                self.wake();
                return Some(pass);
            }
            queues = self.work[class as usize].wait(queues).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    fn work(&self, class: Class, job: &Job, metrics: &Metrics) {
        while let Some(Pass { store, span, wallets, parts }) = self.next_pass(class) {
            let is_wanted = || lock(&self.queues).of(class).wants(&parts);
            let scan = || store.scan(job, span, &wallets, is_wanted);
            let entries = match catch_unwind(AssertUnwindSafe(scan)) {
                Ok(Ok((entries, rows))) => {
                    metrics.rows.add(rows);
                    metrics.wallet_rows.add(rows * parts.len() as u64);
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
            lock(&self.queues).of(class).finish(&parts, entries.as_deref());
            self.wake();
        }
    }
}

/// One wallet's scan of one span. Dropping it cancels the work.
pub struct Scan {
    board: Arc<Board>,
    class: Class,
    id: u64,
    pub span: Range<u64>,
    /// About how many rows there are in all.
    pub rows: u64,
    _counted: Held,
}

impl Scan {
    pub fn report(&self) -> Result<Report, Failed> {
        let report = lock(&self.board.queues).of(self.class).report(self.id)?;
        if !report.entries.is_empty() {
            // The scan may have been held back until these were taken.
            self.board.wake();
        }
        Ok(report)
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        lock(&self.board.queues).of(self.class).remove(self.id);
        self.board.wake();
    }
}
