//! Choosing, opening and testing devices.

use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::{env, fmt};

use koblitz::Backend;

use crate::device::{Api, Device, Selection};
use crate::dispatch::{Dispatcher, Warn};
use crate::error::Error;
use crate::fault::DeviceFault;
use crate::gpu::Gpu;
use crate::host::{self, queue::Unopened};
use crate::pool::WorkerPool;
use crate::verifier::Verifier;
use crate::worker::Worker;
use crate::{residency, self_test, sizing};

/// While one queue computes, the others pack, transfer and confirm.
pub const DEFAULT_QUEUES: usize = 4;
/// A batch of any size takes a GPU about a millisecond, in which a core does about this many.
const MIN_ITEMS: usize = 256;

/// How to open a [`Gpu`].
///
/// What is not set here is taken from the variables `KOBLITZ_GPU_BATCH_ITEMS`, `KOBLITZ_GPU_QUEUES`
/// and `KOBLITZ_GPU_RESIDENT_THREADS`, if they are set. `koblitz-gpu-check` finds good values.
#[derive(Clone)]
pub struct Options {
    cpu: Backend,
    warn: Warn,
    tuning: Tuning,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tuning {
    batch_items: Option<usize>,
    queues: Option<usize>,
    resident_threads: Option<usize>,
}

/// A device that passed the self-test.
struct Started {
    device: Device,
    faster_api: Option<Api>,
    workers: Vec<Worker>,
    batch_items: usize,
}

impl Default for Options {
    fn default() -> Self {
        let warn = |text: &str| drop(writeln!(std::io::stderr(), "warning: {text}"));
        Self { cpu: Backend::best(), warn: Arc::new(warn), tuning: Tuning::default() }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Options");
        fields.field("cpu", &self.cpu).field("tuning", &self.tuning).finish_non_exhaustive()
    }
}

impl Gpu {
    /// [`Options::open`] with the defaults.
    pub fn open(selection: Selection) -> Result<Self, Error> {
        Options::new().open(selection)
    }
}

impl Options {
    /// The best CPU back end, and warnings on standard error.
    pub fn new() -> Self {
        Self::default()
    }

    /// Confirms and redoes work on this back end.
    #[must_use]
    pub fn cpu(mut self, backend: Backend) -> Self {
        self.cpu = backend;
        self
    }

    /// Calls this, on any thread, when a device or a faster API is passed over or a batch is redone.
    #[must_use]
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warn = Arc::new(warn);
        self
    }

    /// Gives a device at most this many items at once, from 16 to 2^20. By default a GPU is timed,
    /// and gets what it does in under a tenth of a second, from 2^9 to 2^17.
    #[must_use]
    pub fn batch_items(mut self, items: usize) -> Self {
        self.tuning.batch_items = Some(items);
        self
    }

    /// Lets each device have this many batches under way, from 1 to 16. The default is 4.
    #[must_use]
    pub fn queues(mut self, queues: usize) -> Self {
        self.tuning.queues = Some(queues);
        self
    }

    /// Lets at most this many of a device's threads multiply by scan keys at one time, so that their
    /// tables stay in its cache. By default as many do as it holds.
    #[must_use]
    pub fn resident_threads(mut self, threads: usize) -> Self {
        self.tuning.resident_threads = Some(threads);
        self
    }

    /// Loads the kernels on the selected devices, and tests and times each. The first time on a
    /// machine, that takes seconds.
    ///
    /// # Errors
    /// If there is no such device, or none passes. If only some fail, they get a warning.
    pub fn open(&self, selection: Selection) -> Result<Gpu, Error> {
        self.open_among(selection, host::find)
    }

    /// A verifier on the devices of [`Selection::Best`], or on the CPU if there are none.
    pub fn verifier(&self) -> Verifier {
        let gpu = self.open(Selection::Best).inspect_err(|error| {
            if !matches!(error, Error::Missing { .. }) {
                (self.warn)(&error.to_string());
            }
        });
        Verifier { gpu: gpu.ok(), cpu: self.cpu }
    }

    /// Opens the working devices of the first API for which `find` lists any.
    pub(crate) fn open_among(
        &self,
        selection: Selection,
        mut find: impl FnMut(Api) -> Result<Vec<Unopened>, String>,
    ) -> Result<Gpu, Error> {
        let tuning = self.tuning.or_environment()?;
        let mut passed_over = vec![];
        let mut failures = vec![];
        for api in selection.apis() {
            let (mut listed, mut reason) = match find(api) {
                Ok(listed) => (listed, format!("{api} finds no GPU")),
                Err(reason) => (vec![], reason),
            };
            if selection == Selection::Best || listed.iter().any(|it| it.device.is_gpu()) {
                listed.retain(|it| it.device.is_gpu());
            }
            let mut started = vec![];
            for unopened in listed {
                let device = unopened.device.clone();
                match self.start(unopened, started.len(), tuning) {
                    Ok(working) => started.push(working),
                    Err(fault) => {
                        reason = "no device of it can be used".into();
                        failures.push(Error::Unusable { device, reason: fault.to_string() });
                    }
                }
            }
            if !started.is_empty() {
                failures.iter().for_each(|failure| (self.warn)(&failure.to_string()));
                self.warn_if_slower(&started, &passed_over);
                return Ok(self.assemble(started, selection));
            }
            passed_over.push((api, reason));
        }
        let reasons: Vec<_> = passed_over.into_iter().map(|(_, reason)| reason).collect();
        let missing = Error::Missing { selection, reason: reasons.join("; ") };
        Err(failures.into_iter().next().unwrap_or(missing))
    }

    fn start(
        &self,
        mut unopened: Unopened,
        place: usize,
        tuning: Tuning,
    ) -> Result<Started, DeviceFault> {
        if let Some(threads) = tuning.resident_threads {
            unopened = residency::limit(unopened, threads.clamp(1, 1 << 20) as u32);
        }
        let Unopened { device, faster_api, open } = unopened;
        let queues = open(tuning.queues.map_or(DEFAULT_QUEUES, |queues| queues.clamp(1, 16)))?;
        let mut workers: Vec<_> =
            queues.into_iter().map(|queue| Worker::new(queue, place, self.cpu)).collect();
        self_test::run(&mut workers[0])
            .map_err(|fault| DeviceFault::Driver(format!("the self-test failed: {fault}")))?;
        let batch_items = match tuning.batch_items {
            Some(items) => items.clamp(16, 1 << 20),
            None => sizing::batch_items(&device, &mut workers[0])?,
        };
        Ok(Started { device, faster_api, workers, batch_items })
    }

    fn warn_if_slower(&self, started: &[Started], passed_over: &[(Api, String)]) {
        for (api, reason) in passed_over {
            if let Some(Started { device, .. }) =
                started.iter().find(|it| it.faster_api == Some(*api))
            {
                (self.warn)(&format!("{device} would be faster on {api}, but {reason}"));
            }
        }
    }

    fn assemble(&self, started: Vec<Started>, selection: Selection) -> Gpu {
        let devices: Vec<_> = started.iter().map(|it| it.device.clone()).collect();
        // Any device may get any batch.
        let batch_items = started.iter().map(|it| it.batch_items).min().expect("there is one");
        // Devices take turns.
        let mut workers: Vec<_> =
            started.into_iter().flat_map(|it| it.workers.into_iter().enumerate()).collect();
        workers.sort_by_key(|&(turn, _)| turn);
        let workers = workers.into_iter().map(|(_, worker)| worker).collect();
        let dispatcher = Dispatcher {
            pool: WorkerPool::new(workers, devices.len()),
            devices,
            cpu: self.cpu,
            warn: self.warn.clone(),
            batch_items,
            min_items: if selection == Selection::Best {
                MIN_ITEMS.min(batch_items / 2)
            } else {
                0
            },
            stats: Default::default(),
        };
        Gpu { dispatcher }
    }
}

impl Tuning {
    fn or_environment(self) -> Result<Self, Error> {
        let or_variable = |given: Option<usize>, name| {
            let text = env::var_os(name).filter(|text| given.is_none() && !text.is_empty());
            let Some(text) = text else { return Ok(given) };
            let number = text.to_string_lossy().trim().parse::<NonZeroUsize>();
            number.map(|number| Some(number.get())).map_err(|_| Error::InvalidSetting(name))
        };
        Ok(Self {
            batch_items: or_variable(self.batch_items, "KOBLITZ_GPU_BATCH_ITEMS")?,
            queues: or_variable(self.queues, "KOBLITZ_GPU_QUEUES")?,
            resident_threads: or_variable(self.resident_threads, "KOBLITZ_GPU_RESIDENT_THREADS")?,
        })
    }
}
