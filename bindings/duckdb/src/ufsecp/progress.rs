//! The progress of running scans, for other connections to poll.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use koblitz::hash::TaggedHash;

/// Frigate tells wallets that a scan is complete when it reads 100, so a running scan never says so.
const CEILING: f64 = 99.0;

/// One entry for each thread that is at work on a scan.
static RUNNING: Mutex<Vec<Arc<Progress>>> = Mutex::new(Vec::new());

fn running() -> MutexGuard<'static, Vec<Arc<Progress>>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for a scan key without revealing it.
#[derive(Clone, Copy, PartialEq)]
pub struct ScanId([u8; 32]);

impl ScanId {
    pub fn of(scan_key: &[u8]) -> Self {
        Self(const { TaggedHash::new(b"koblitz/duckdb/progress") }.hash(&[scan_key]))
    }
}

pub struct Progress {
    id: ScanId,
    /// As the caller counted them, or 0.
    total_rows: u64,
    received: AtomicU64,
    done: AtomicU64,
}

impl Progress {
    pub fn new(id: ScanId, total_rows: u64) -> Arc<Self> {
        Arc::new(Self { id, total_rows, received: 0.into(), done: 0.into() })
    }
}

/// A thread's part in a scan, which is running for as long as any of these exists. The scan's own
/// state would not do, because a prepared statement keeps that after the query has ended.
pub struct Reporter(Arc<Progress>);

impl Reporter {
    pub fn new(progress: &Arc<Progress>) -> Self {
        running().push(progress.clone());
        Self(progress.clone())
    }

    pub fn received(&self, rows: usize) {
        self.0.received.fetch_add(rows as u64, Relaxed);
    }

    pub fn done(&self, rows: usize) {
        self.0.done.fetch_add(rows as u64, Relaxed);
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        let mut running = running();
        if let Some(index) = running.iter().position(|other| Arc::ptr_eq(other, &self.0)) {
            running.swap_remove(index);
        }
    }
}

/// The progress of all running scans with this key, taken together.
pub fn percent(id: ScanId) -> Option<f64> {
    let mut scans: Vec<_> = running().iter().filter(|scan| scan.id == id).cloned().collect();
    scans.sort_unstable_by_key(Arc::as_ptr);
    scans.dedup_by(|a, b| Arc::ptr_eq(a, b));
    let done: f64 = scans.iter().map(|scan| scan.done.load(Relaxed) as f64).sum();
    let total = scans.iter().map(|scan| scan.total_rows.max(scan.received.load(Relaxed)) as f64);
    (!scans.is_empty()).then(|| (100.0 * done / total.sum::<f64>().max(1.0)).min(CEILING))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_finished_rows_of_each_scan_once_and_stays_under_100() {
        let id = ScanId::of(b"key");
        let long = Progress::new(id, 900);
        let short = Progress::new(id, 0);
        assert_eq!(percent(id), None);

        let threads = [Reporter::new(&long), Reporter::new(&long)];
        threads[0].received(900);
        assert_eq!(percent(id), Some(0.0));
        threads[1].done(450);
        assert_eq!((percent(id), percent(ScanId::of(b"other"))), (Some(50.0), None));

        let live = Reporter::new(&short);
        live.received(100);
        assert_eq!(percent(id), Some(45.0));
        drop(live);

        threads[0].done(450);
        assert_eq!(percent(id), Some(CEILING));
        drop(threads);
        assert_eq!(percent(id), None);
    }
}
