//! How a step of the check ends.

use std::error::Error;

use koblitz_gpu::Gpu;

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub fn same<T: PartialEq>(got: T, expected: T, what: &str) -> Outcome {
    if got == expected { Ok(()) } else { Err(format!("wrong {what}").into()) }
}

/// Fails if the CPU did a device's work, which would hide a fault and falsify a timing.
pub fn no_fallback(gpu: &Gpu) -> Outcome {
    match gpu.stats() {
        stats if stats.fallback_batches == 0 => Ok(()),
        stats => Err(format!("work fell back to the CPU: {stats:?}").into()),
    }
}
