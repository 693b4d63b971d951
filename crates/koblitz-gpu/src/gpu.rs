//! Opened devices: sharing batches among them, and falling back to the CPU.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;

use koblitz::Backend;

use crate::error::Fault;
use crate::options::Warn;
use crate::pool::{Pool, Worker};
use crate::{Device, Error, Options, Selection};

/// Devices that have passed the self-test. It scans as a [`Matcher`], signs and verifies.
///
/// Many threads may call it at once. It prints as, for example, `cuda (2 devices)`.
///
/// [`Matcher`]: koblitz::silent_payments::Matcher
pub struct Gpu {
    pub(crate) devices: Vec<Device>,
    pub(crate) pool: Pool,
    pub(crate) cpu: Backend,
    pub(crate) warn: Warn,
    /// The most items in a batch, counting the planted ones.
    pub(crate) batch_items: usize,
    /// Batches of fewer items stay on the CPU.
    pub(crate) min_items: usize,
    pub(crate) stats: Mutex<Stats>,
}

/// Where a [`Gpu`]'s work has run so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Batches that a device finished and that passed every check.
    pub device_batches: u64,
    /// Batches that the CPU did because a device failed, then or before.
    pub fallback_batches: u64,
    /// Batches left to the CPU by design: too small to gain, or one item too large for a device.
    pub small_batches: u64,
    /// Items of device batches that the CPU decided, because an addition met equal or opposite
    /// points. Only crafted inputs do that.
    pub deferred_items: u64,
}

/// Work that a device and the CPU can both do, with the same result.
pub(crate) trait Batch: Sync {
    type Output: Send;

    /// How many items it has, or `None` if no device has room for it.
    fn size(&self) -> Option<usize>;
    fn on_device(&self, worker: &mut Worker) -> Result<Self::Output, Fault>;
    fn on_cpu(&self, cpu: Backend) -> Self::Output;
}

impl Gpu {
    /// [`Options::open`] with the defaults.
    pub fn open(selection: Selection) -> Result<Self, Error> {
        Options::new().open(selection)
    }

    /// The devices that passed the self-test. There is at least one, and all share an API.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Where the work has run so far.
    pub fn stats(&self) -> Stats {
        *self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, update: impl FnOnce(&mut Stats)) {
        update(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Each batch's output, in order. A thread for each queue lets one batch's transfers and
    /// packing overlap another's kernels.
    pub(crate) fn run_all<B: Batch>(&self, batches: &[B]) -> Vec<B::Output> {
        let next = AtomicUsize::new(0);
        let work = || {
            let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            turns.map_while(|i| Some((i, self.run(batches.get(i)?)))).collect::<Vec<_>>()
        };
        let mut outputs = thread::scope(|scope| {
            // A thread that cannot start only costs speed.
            let helpers: Vec<_> = (1..self.pool.size().min(batches.len()))
                .filter_map(|_| thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let mut outputs = work();
            for helper in helpers {
                outputs.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            outputs
        });
        outputs.sort_unstable_by_key(|&(turn, _)| turn);
        outputs.into_iter().map(|(_, output)| output).collect()
    }

    fn run<B: Batch>(&self, batch: &B) -> B::Output {
        if batch.size().is_none_or(|size| size < self.min_items) {
            self.count(|stats| stats.small_batches += 1);
        } else if let Some(output) = self.try_device(batch) {
            return output;
        } else {
            self.count(|stats| stats.fallback_batches += 1);
        }
        batch.on_cpu(self.cpu)
    }

    fn try_device<B: Batch>(&self, batch: &B) -> Option<B::Output> {
        let mut loan = self.pool.borrow()?;
        let worker = loan.worker();
        let outcome = batch.on_device(worker);
        let (device, deferred) = (worker.device, std::mem::take(&mut worker.deferred));
        let retired = self.pool.record(device, outcome.as_ref().err());
        drop(loan);
        match &outcome {
            Ok(_) => self.count(|stats| {
                stats.device_batches += 1;
                stats.deferred_items += deferred;
            }),
            Err(fault) => {
                let device = &self.devices[device];
                let then = if retired { ", and this device gets no more work" } else { "" };
                (self.warn)(&format!("{device} failed: {fault}. The CPU redoes the batch{then}"));
            }
        }
        outcome.ok()
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (api, count) = (self.devices[0].api(), self.devices.len());
        write!(f, "{api} ({count} device{})", if count == 1 { "" } else { "s" })
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("devices", &self.devices).finish_non_exhaustive()
    }
}
