//! A scan's GPU. Scan keys go to one only if `--backend` names it.

use std::sync::Arc;
use std::time::Duration;

use koblitz_chain::{Error, ErrorKind, Job, Result};
use koblitz_gpu::{Gpu, Options};

use crate::args::Hardware;
use crate::progress::Bar;
use crate::summary::{grouped, note, say};

/// A shorter scan has nothing to gain, and is not worth the loading of drivers.
const HINT_AFTER: Duration = Duration::from_secs(1);

pub struct Accelerator {
    hardware: Hardware,
    gpu: Option<Arc<Gpu>>,
}

impl Accelerator {
    pub fn open(hardware: Hardware, bar: &Bar) -> Result<Self> {
        let Hardware::Gpu(selection) = hardware else { return Ok(Self { hardware, gpu: None }) };
        let gpu = Options::new().on_warning(bar.warner()).open(selection);
        let gpu = gpu.map_err(|error| Error::new(ErrorKind::Engine, error))?;
        Ok(Self { hardware, gpu: Some(Arc::new(gpu)) })
    }

    pub fn attach(&self, job: Job) -> Job {
        match &self.gpu {
            Some(gpu) => job.matcher(gpu.clone()),
            None => job,
        }
    }

    /// Says where the batches ran or, under `auto`, that a GPU is present.
    pub fn report(&self, elapsed: Duration) {
        if let Some(gpu) = &self.gpu {
            let stats = gpu.stats();
            let noun = if stats.device_batches == 1 { "batch" } else { "batches" };
            let mut text = format!("Ran {} {noun} on {gpu}", grouped(stats.device_batches));
            for (count, why) in
                [(stats.small_batches, "by size"), (stats.fallback_batches, "after a failure")]
            {
                if count > 0 {
                    text += &format!(", {} on the CPU {why}", grouped(count));
                }
            }
            say(&(text + "."));
        } else if self.hardware == Hardware::Auto
            && elapsed >= HINT_AFTER
            && let Some(device) = koblitz_gpu::devices().iter().find(|device| device.is_gpu())
        {
            note(&format!(
                "{device} is present. `--backend gpu` scans on it, but sends it the scan keys, \
                 and constant time is not promised there"
            ));
        }
    }
}
