//! What every driver provides.

use std::sync::Arc;

use crate::device::{Api, Device};
use crate::fault::DeviceFault;
use crate::plan::LaunchPlan;

/// An in-order stream of work on one device, with its own memory there and a staging copy here.
///
/// No call returns while the device may still touch the staging memory.
pub trait Queue: Send {
    /// Makes room for this many words on each side. Contents are lost.
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), DeviceFault>;

    fn staging(&mut self) -> &mut [u32];

    /// Uploads, launches, downloads and waits. Words have the same position on both sides, and
    /// the plan must fit what was reserved. Either transfer may be empty.
    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault>;

    /// Zeroes this many words from the start of the device's memory, which may be the staging too.
    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault>;
}

pub type Queues = Result<Vec<Box<dyn Queue>>, DeviceFault>;

/// A device that has not been opened.
pub struct Unopened {
    pub device: Device,
    /// Another API that should reach the same device, and runs it faster.
    pub faster_api: Option<Api>,
    /// Loads the kernels, uploads the tables and makes this many queues.
    pub open: Box<dyn Fn(usize) -> Queues>,
}

impl Unopened {
    /// The same device, with `execute` standing in for that of each of its queues.
    pub fn around<F>(self, execute: F) -> Self
    where
        F: Fn(&mut dyn Queue, &LaunchPlan) -> Result<(), DeviceFault> + Send + Sync + 'static,
    {
        let execute = Arc::new(execute);
        let open = move |count| {
            let wrap = |inner| Box::new(Wrapped { inner, execute: execute.clone() }) as _;
            Ok((self.open)(count)?.into_iter().map(wrap).collect())
        };
        Self { open: Box::new(open), ..self }
    }
}

struct Wrapped<F> {
    inner: Box<dyn Queue>,
    execute: Arc<F>,
}

impl<F> Queue for Wrapped<F>
where
    F: Fn(&mut dyn Queue, &LaunchPlan) -> Result<(), DeviceFault> + Send + Sync,
{
    fn reserve(&mut self, staging: usize, device: usize) -> Result<(), DeviceFault> {
        self.inner.reserve(staging, device)
    }

    fn staging(&mut self) -> &mut [u32] {
        self.inner.staging()
    }

    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault> {
        (self.execute)(&mut *self.inner, plan)
    }

    fn wipe(&mut self, words: usize) -> Result<(), DeviceFault> {
        self.inner.wipe(words)
    }
}

/// What to allocate for a need of `words`, so that batches of similar sizes share one allocation.
pub fn with_slack(words: usize) -> usize {
    words + words / 4
}
