//! Long work runs on a thread of its own, while the caller's watches for Ctrl-C.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use koblitz_chain::{Cancel, Result};
use pyo3::prelude::*;

use crate::error::{raise, raise_chain};

pub const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

/// Dropping it stops the work after the batches in hand. Nobody waits for that, since a read from
/// a pipe or a node can block for long.
pub struct Running<T> {
    cancel: Cancel,
    result: Receiver<Result<T>>,
}

impl<T: Send + 'static> Running<T> {
    pub fn start(work: impl FnOnce(Cancel) -> Result<T> + Send + 'static) -> PyResult<Self> {
        let (cancel, (done, result)) = (Cancel::new(), mpsc::channel());
        let shared = cancel.clone();
        thread::Builder::new().spawn(move || done.send(work(shared)).is_ok())?;
        Ok(Self { cancel, result })
    }

    pub fn finish(mut self, py: Python) -> PyResult<T> {
        receive(py, &mut self.result)
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

/// Waits without the GIL.
pub fn receive<T: Send>(py: Python, receiver: &mut Receiver<Result<T>>) -> PyResult<T> {
    loop {
        let receiver = &mut *receiver;
        match py.detach(move || receiver.recv_timeout(BETWEEN_SIGNAL_CHECKS)) {
            Ok(result) => return result.map_err(raise_chain),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(raise("a bug stopped the scan")),
        }
    }
}
