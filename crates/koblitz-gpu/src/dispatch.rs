//! Sharing batches among opened devices, and falling back to the CPU.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use koblitz::Backend;

use crate::device::Device;
use crate::pool::WorkerPool;
use crate::worker::Task;

pub type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// Where a [`Gpu`](crate::Gpu)'s work has run so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Batches that a device finished and that passed every check.
    pub device_batches: u64,
    /// Batches that the CPU did because a device failed, then or before.
    pub fallback_batches: u64,
    /// Batches left to the CPU by design: too small to gain, one item too large for a device, or
    /// rows in a form that no kernel reads.
    pub small_batches: u64,
    /// Items of device batches that the CPU decided, because an addition met equal or opposite
    /// points. Only crafted inputs do that.
    pub deferred_items: u64,
}

pub struct Dispatcher {
    pub devices: Vec<Device>,
    pub pool: WorkerPool,
    pub cpu: Backend,
    pub warn: Warn,
    /// The most items in a batch, counting the planted ones.
    pub batch_items: usize,
    /// Batches of fewer items stay on the CPU.
    pub min_items: usize,
    pub stats: Mutex<Stats>,
}

impl Dispatcher {
    pub fn stats(&self) -> Stats {
        *self.stats.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, update: impl FnOnce(&mut Stats)) {
        update(&mut self.stats.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Each batch's output, in order. A thread for each queue lets one batch's transfers and
    /// packing overlap another's kernels.
    pub fn run_all<B: Task>(&self, batches: &[B]) -> Vec<B::Output> {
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

    fn run<B: Task>(&self, batch: &B) -> B::Output {
        if batch.size().is_none_or(|size| size < self.min_items) {
            self.count(|stats| stats.small_batches += 1);
        } else if let Some(output) = self.try_device(batch) {
            return output;
        } else {
            self.count(|stats| stats.fallback_batches += 1);
        }
        batch.on_cpu(self.cpu)
    }

    fn try_device<B: Task>(&self, batch: &B) -> Option<B::Output> {
        let mut loan = self.pool.borrow()?;
        let worker = loan.worker();
        let outcome = batch.on_device(worker);
        let device = worker.device;
        let deferred = std::mem::take(&mut worker.deferred);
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
