//! Running one batch on one queue.

use koblitz::Backend;
use zeroize::Zeroize;

use crate::fault::DeviceFault;
use crate::host::queue::Queue;
use crate::plan::LaunchPlan;

/// A batch that a device and the CPU can both do, with the same result.
pub trait Task: Sync {
    type Output: Send;

    /// How many items it has, or `None` if no device can take it.
    fn size(&self) -> Option<usize>;
    fn on_device(&self, worker: &mut Worker) -> Result<Self::Output, DeviceFault>;
    fn on_cpu(&self, cpu: Backend) -> Self::Output;
}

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
    fn wipe(&mut self) -> Result<(), DeviceFault> {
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
        plan: &LaunchPlan,
        fill: impl FnOnce(&mut [u32]),
        read: impl FnOnce(&[u32], &[u32]) -> Result<T, DeviceFault>,
    ) -> Result<T, DeviceFault> {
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
