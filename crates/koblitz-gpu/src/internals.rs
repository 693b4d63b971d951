//! For `koblitz-gpu-check`. Not stable.

use std::sync::Arc;
use std::time::{Duration, Instant};

use koblitz::Backend;

use crate::abi::{Kernel, STATUS_NO, STATUS_YES};
use crate::device::{Api, Device, Selection};
use crate::dispatch::Dispatcher;
use crate::error::Error;
use crate::fault::DeviceFault;
use crate::gpu::Gpu;
use crate::host::{self, queue::Queue};
use crate::options::{DEFAULT_QUEUES, Options};
use crate::plan::LaunchPlan;
use crate::pool::WorkerPool;
use crate::scan::PLANTED_ROWS;
use crate::worker::Worker;

pub use crate::host::ptx::compile as ptx;
pub use crate::source::source;

/// Opens devices that wait after each transfer and each launch, and give `record` its name and time.
///
/// # Errors
/// As [`Options::open`].
pub fn open_timed(
    options: &Options,
    selection: Selection,
    record: impl Fn(&'static str, Duration) + Send + Sync + 'static,
) -> Result<Gpu, Error> {
    let execute = Arc::new(move |queue: &mut dyn Queue, plan: &LaunchPlan| {
        let mut time = |name, part: LaunchPlan| {
            let started = Instant::now();
            queue.execute(&part).map(|()| record(name, started.elapsed()))
        };
        let mut upload = plan.part(0..0);
        upload.upload = plan.upload.clone();
        time("upload", upload)?;
        for (at, launch) in plan.launches.iter().enumerate() {
            time(Kernel::NAMES[launch.kernel as usize], plan.part(at..at + 1))?;
        }
        let mut download = plan.part(0..0);
        download.download = plan.download.clone();
        time("download", download)
    });
    options.open_among(selection, |api| {
        let timed = host::find(api)?.into_iter().map(|device| {
            let execute = execute.clone();
            device.around(move |queue, plan| execute(queue, plan))
        });
        Ok(timed.collect())
    })
}

/// A matcher that packs rows into upload buffers and **finds nothing**, to time the host alone. It
/// takes one wallet, with under 96 labels.
pub fn without_device(batch_items: usize) -> Gpu {
    let cpu = Backend::best();
    let worker = |_| Worker::new(Box::new(Idle(vec![])), 0, cpu);
    let dispatcher = Dispatcher {
        devices: vec![Device::new(Api::OpenCl, "no device", false, None)],
        pool: WorkerPool::new((0..DEFAULT_QUEUES).map(worker).collect(), 1),
        cpu,
        warn: Arc::new(|_| {}),
        batch_items,
        min_items: 0,
        stats: Default::default(),
    };
    Gpu { dispatcher }
}

/// Staging memory, and the statuses of a batch in which only the planted rows pay.
struct Idle(Vec<u32>);

impl Queue for Idle {
    fn reserve(&mut self, staging: usize, _: usize) -> Result<(), DeviceFault> {
        self.0.resize(self.0.len().max(staging), 0);
        Ok(())
    }

    fn staging(&mut self) -> &mut [u32] {
        &mut self.0
    }

    fn execute(&mut self, plan: &LaunchPlan) -> Result<(), DeviceFault> {
        // As far as the compiler knows, the upload is read.
        let statuses = &mut std::hint::black_box(&mut self.0)[plan.statuses.clone()];
        let (own, planted) = statuses.split_at_mut(plan.statuses.len() - PLANTED_ROWS);
        own.fill(STATUS_NO);
        planted.fill(STATUS_YES);
        Ok(())
    }

    fn wipe(&mut self, _: usize) -> Result<(), DeviceFault> {
        Ok(())
    }
}
