//! Work in parallel, results in order, memory bounded.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// Results that may be in progress or waiting for their turn, for each thread.
const WINDOW_PER_THREAD: usize = 3;

/// Stops work from another thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A flag that is not set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the work fail with [`ErrorKind::Cancelled`] once the batches in hand are done.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            Err(Error::new(ErrorKind::Cancelled, "cancelled"))
        } else {
            Ok(())
        }
    }

    /// Waits for `pause`, unless it is cancelled first.
    pub(crate) fn sleep(&self, pause: Duration) -> Result<()> {
        let start = Instant::now();
        while let (false, Some(left)) = (self.is_cancelled(), pause.checked_sub(start.elapsed())) {
            thread::sleep(left.min(Duration::from_millis(50)));
        }
        self.check()
    }
}

impl From<Arc<AtomicBool>> for Cancel {
    /// Shares a flag that something else sets, such as a signal handler.
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

/// The number of threads that this process can run at once.
pub(crate) fn all_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// Runs `work` on each item on up to `threads` threads, and `sink` on each result, in the items'
/// order and on the calling thread.
///
/// Returns the first error in that order, after every result before it has been delivered. A slow
/// `sink` holds the workers back. With one thread nothing is spawned.
pub(crate) fn ordered<I: Send, T: Send>(
    items: impl Iterator<Item = Result<I>> + Send,
    threads: usize,
    cancel: &Cancel,
    work: impl Fn(I) -> Result<T> + Sync,
    mut sink: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let sink = |result| sink(result).map(ControlFlow::Continue);
    ordered_until(items, threads, cancel, work, sink).map(drop)
}

/// As [`ordered`], but `sink` may stop the work early.
pub(crate) fn ordered_until<I: Send, T: Send>(
    items: impl Iterator<Item = Result<I>> + Send,
    threads: usize,
    cancel: &Cancel,
    work: impl Fn(I) -> Result<T> + Sync,
    mut sink: impl FnMut(T) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    let step = |item: Result<I>| cancel.check().and(item).and_then(&work);
    let threads = threads.min(items.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        for item in items {
            if sink(step(item)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        return Ok(ControlFlow::Continue(()));
    }

    // A worker needs a ticket to take an item, and each delivery returns one.
    let (tickets, spare_tickets) = mpsc::channel();
    let feed = Mutex::new(Feed { items: Some(items), taken: 0, tickets: spare_tickets });
    let stopped = AtomicBool::new(false);
    let (done, results) = mpsc::channel();
    for _ in 0..threads * WINDOW_PER_THREAD {
        let _ = tickets.send(());
    }
    thread::scope(|scope| {
        // Owned by this closure, so that leaving it in any way releases the waiting workers.
        let tickets = tickets;
        let _stop = SetOnDrop(&stopped);
        for spawned in 0..threads {
            let done = done.clone();
            let feed = &feed;
            let step = &step;
            let stopped = &stopped;
            let worker = thread::Builder::new().spawn_scoped(scope, move || {
                while let Some((turn, item)) = feed.lock().ok().and_then(|mut f| f.take(stopped)) {
                    let _ = done.send((turn, catch_unwind(AssertUnwindSafe(|| step(item)))));
                }
            });
            match worker {
                Ok(_) => {}
                Err(error) if spawned == 0 => return Err(Error::from(error).about("no thread")),
                Err(_) => break,
            }
        }
        drop(done);

        let mut waiting = BTreeMap::new();
        let mut next = 0;
        for (turn, result) in results {
            waiting.insert(turn, result);
            while let Some(result) = waiting.remove(&next) {
                cancel.check()?;
                if sink(result.unwrap_or_else(|panic| resume_unwind(panic))?)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                next += 1;
                let _ = tickets.send(());
            }
        }
        Ok(ControlFlow::Continue(()))
    })
}

struct Feed<I> {
    /// `None` after the last item or an error.
    items: Option<I>,
    taken: u64,
    tickets: mpsc::Receiver<()>,
}

impl<T, I: Iterator<Item = Result<T>>> Feed<I> {
    fn take(&mut self, stopped: &AtomicBool) -> Option<(u64, Result<T>)> {
        let items = self.items.as_mut()?;
        self.tickets.recv().ok()?;
        let item = if stopped.load(Ordering::Relaxed) { None } else { items.next() };
        if !matches!(item, Some(Ok(_))) {
            self.items = None;
        }
        self.taken += 1;
        Some((self.taken - 1, item?))
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn results_keep_their_order_and_workers_stay_within_the_window() {
        for threads in [1, 2, 16] {
            let taken = AtomicUsize::new(0);
            let mut delivered = 0;
            let items = (0..2000).map(|_| Ok(taken.fetch_add(1, Ordering::SeqCst)));
            let work = |n: usize| {
                if n.is_multiple_of(7) {
                    thread::yield_now();
                }
                Ok(n)
            };
            let sink = |n| {
                assert_eq!(n, delivered);
                assert!(taken.load(Ordering::SeqCst) <= delivered + threads * WINDOW_PER_THREAD);
                delivered += 1;
                Ok(())
            };
            ordered(items, threads, &Cancel::new(), work, sink).unwrap();
            assert_eq!(delivered, 2000);
        }
    }

    #[test]
    fn the_first_error_ends_an_endless_source_after_all_before_it() {
        for threads in [1, 2, 16] {
            let mut delivered = vec![];
            let work = |n: u64| if n < 100 { Ok(n) } else { Err(Error::malformed(n)) };
            let sink = |n| {
                delivered.push(n);
                Ok(())
            };
            let error = ordered((0..).map(Ok), threads, &Cancel::new(), work, sink).unwrap_err();
            assert_eq!((error.to_string(), delivered), ("100".into(), (0..100).collect()));
        }
    }

    #[test]
    fn cancelling_ends_an_endless_source() {
        for threads in [1, 4] {
            let cancel = Cancel::new();
            let sink = |_: u64| {
                cancel.cancel();
                Ok(())
            };
            let error = ordered((0..).map(Ok), threads, &cancel, Ok, sink).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Cancelled);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller_and_hangs_nothing() {
        let broken = |n: u64| if n == 50 { panic!("planted") } else { Ok(n) };
        let cancel = Cancel::new();
        assert!(catch_unwind(|| ordered((0..).map(Ok), 4, &cancel, broken, |_| Ok(()))).is_err());
        assert!(catch_unwind(|| ordered((0..).map(broken), 4, &cancel, Ok, |_| Ok(()))).is_err());
    }
}
