//! Queues of all devices, lent to one batch at a time.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use koblitz::Backend;
use zeroize::Zeroize;

use crate::error::Fault;
use crate::host::Queue;
use crate::plan::Plan;

/// Driver errors in a row after which a device gets no more work. One wrong answer is enough.
const MAX_ERRORS: u32 = 3;

/// A queue, with what a batch needs besides.
pub struct Worker {
    pub queue: Box<dyn Queue>,
    /// Its device's place in the list.
    pub device: usize,
    /// Where answers are confirmed.
    pub cpu: Backend,
    /// Items that the kernels left to the CPU, since the count was last taken.
    pub deferred: u64,
    /// Words of the device's memory that are still to be wiped.
    unwiped: usize,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.wipe();
    }
}

impl Worker {
    pub fn new(queue: Box<dyn Queue>, device: usize, cpu: Backend) -> Self {
        Self { queue, device, cpu, deferred: 0, unwiped: 0 }
    }

    /// If this fails, the next batch or the drop tries again.
    fn wipe(&mut self) -> Result<(), Fault> {
        if self.unwiped > 0 {
            self.queue.wipe(self.unwiped)?;
            self.unwiped = 0;
        }
        Ok(())
    }

    /// Runs the plan on the input that `fill` writes, and gives `read` the statuses and results.
    /// Secrets are wiped on both sides, whatever the outcome.
    pub fn run<T>(
        &mut self,
        plan: &Plan,
        fill: impl FnOnce(&mut [u32]),
        read: impl FnOnce(&[u32], &[u32]) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.wipe()?;
        self.queue.reserve(plan.results.end, plan.words)?;
        if plan.starts_blank {
            self.queue.wipe(plan.words)?;
        }
        let staging = self.queue.staging();
        fill(&mut staging[..plan.statuses.start]);
        staging[plan.statuses.clone()].fill(0);

        let outcome = self.queue.execute(plan).and_then(|()| {
            let staging = self.queue.staging();
            read(&staging[plan.statuses.clone()], &staging[plan.results.clone()])
        });
        if plan.secret_words > 0 {
            self.queue.staging()[..plan.secret_words].zeroize();
            self.unwiped = plan.words;
        }
        let wiped = self.wipe();
        outcome.and_then(|output| wiped.map(|()| output))
    }
}

struct State {
    /// First in, first out, so that a faster device takes more batches.
    free: VecDeque<Worker>,
    /// For each device. `MAX_ERRORS` marks a retired one.
    errors: Vec<u32>,
}

pub struct Pool {
    state: Mutex<State>,
    changed: Condvar,
    size: usize,
}

/// A worker on loan. It goes back when dropped, even by a panic.
pub struct Loan<'a> {
    pool: &'a Pool,
    worker: Option<Worker>,
}

impl Pool {
    pub fn new(workers: Vec<Worker>, devices: usize) -> Self {
        let size = workers.len();
        let state = State { free: workers.into(), errors: vec![0; devices] };
        Self { state: Mutex::new(state), changed: Condvar::new(), size }
    }

    /// How many batches can be under way at once.
    pub fn size(&self) -> usize {
        self.size
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a worker. `None` once every device is retired.
    pub fn borrow(&self) -> Option<Loan<'_>> {
        let mut state = self.lock();
        while state.errors.iter().any(|&errors| errors < MAX_ERRORS) {
            let is_sound = |worker: &Worker| state.errors[worker.device] < MAX_ERRORS;
            if let Some(at) = state.free.iter().position(is_sound) {
                return Some(Loan { pool: self, worker: state.free.remove(at) });
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }

    /// Records how a batch ended. Returns whether that retired the device.
    pub fn record(&self, device: usize, fault: Option<&Fault>) -> bool {
        let errors = &mut self.lock().errors[device];
        if *errors == MAX_ERRORS {
            return false;
        }
        *errors = match fault {
            None => 0,
            Some(Fault::Driver(_)) => *errors + 1,
            Some(Fault::Wrong(_)) => MAX_ERRORS,
        };
        *errors == MAX_ERRORS
    }

    #[cfg(test)]
    pub fn forgive(&self) {
        self.lock().errors.fill(0);
    }
}

impl Loan<'_> {
    pub fn worker(&mut self) -> &mut Worker {
        self.worker.as_mut().expect("only `drop` takes the worker")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.pool.lock().free.extend(self.worker.take());
        self.pool.changed.notify_all();
    }
}
