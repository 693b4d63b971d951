//! Queues of all devices, lent to one batch at a time.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::fault::DeviceFault;
use crate::worker::Worker;

/// Driver errors in a row after which a device gets no more work. One wrong answer is enough.
const MAX_ERRORS: u32 = 3;

struct State {
    /// First in, first out, so that a faster device takes more batches.
    free: VecDeque<Worker>,
    /// For each device. `MAX_ERRORS` marks a retired one.
    errors: Vec<u32>,
}

pub struct WorkerPool {
    state: Mutex<State>,
    changed: Condvar,
    size: usize,
}

/// A worker on loan. It goes back when dropped, even by a panic.
pub struct Loan<'a> {
    pool: &'a WorkerPool,
    worker: Option<Worker>,
}

impl WorkerPool {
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
    pub fn record(&self, device: usize, fault: Option<&DeviceFault>) -> bool {
        let errors = &mut self.lock().errors[device];
        if *errors == MAX_ERRORS {
            return false;
        }
        *errors = match fault {
            None => 0,
            Some(DeviceFault::NoRoom) => *errors,
            Some(DeviceFault::Driver(_)) => *errors + 1,
            Some(DeviceFault::Wrong(_)) => MAX_ERRORS,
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
