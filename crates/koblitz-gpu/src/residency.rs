//! A limit on the threads that multiply by a scan key at one time.
//!
//! Each reads its whole table of multiples, 896 bytes, for each of 41 digits. With as many threads
//! as a large GPU holds, the tables overflow its L2 cache.

use std::sync::{Mutex, PoisonError};

use crate::abi::Kernel;
use crate::host::queue::Unopened;
use crate::plan::Launch;

/// The device, with at most this many threads in `scan_multiply`. Its queues take turns at that
/// kernel, or their threads would add up. All their other work still overlaps.
pub fn limit(device: Unopened, threads: u32) -> Unopened {
    let turn = Mutex::new(());
    device.around(move |queue, plan| {
        let is_ladder = |launch: &Launch| launch.kernel == Kernel::ScanMultiply;
        let Some(at) = plan.launches.iter().position(is_ladder) else { return queue.execute(plan) };

        let mut before = plan.part(0..at);
        before.upload = plan.upload.clone();
        let mut ladder = plan.part(at..at + 1);
        ladder.launches[0].threads = threads.min(ladder.launches[0].threads);
        let mut after = plan.part(at + 1..plan.launches.len());
        after.download = plan.download.clone();

        queue.execute(&before)?;
        let held = turn.lock().unwrap_or_else(PoisonError::into_inner);
        queue.execute(&ladder)?;
        drop(held);
        queue.execute(&after)
    })
}
