//! Choosing, opening and testing devices.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use koblitz::Backend;

use crate::error::Fault;
use crate::host::{self, Found};
use crate::pool::{Pool, Worker};
use crate::{Error, Gpu, Selection, Verifier, self_test};

/// While one queue computes, the others pack, transfer and confirm.
const QUEUES_PER_DEVICE: usize = 4;
/// About twice the threads that the largest GPUs hold at once.
const GPU_BATCH_ITEMS: usize = 1 << 17;
const CPU_BATCH_ITEMS: usize = 1 << 12;
/// A batch of any size takes a GPU about a millisecond, in which a core does about this many.
const MIN_ITEMS: usize = 256;

pub(crate) type Warn = Arc<dyn Fn(&str) + Send + Sync>;

/// How to open a [`Gpu`].
#[derive(Clone)]
pub struct Options {
    cpu: Backend,
    warn: Warn,
    batch_items: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        let warn = |text: &str| drop(writeln!(std::io::stderr(), "warning: {text}"));
        Self { cpu: Backend::best(), warn: Arc::new(warn), batch_items: None }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Options");
        fields.field("cpu", &self.cpu).field("batch_items", &self.batch_items);
        fields.finish_non_exhaustive()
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

    /// Calls this, on any thread, when a device is passed over or a batch is redone.
    #[must_use]
    pub fn on_warning(mut self, warn: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.warn = Arc::new(warn);
        self
    }

    /// Gives a device at most this many items at once, from 16 to 2^20. A GPU's default is 2^17.
    #[must_use]
    pub fn batch_items(mut self, items: usize) -> Self {
        self.batch_items = Some(items.clamp(16, 1 << 20));
        self
    }

    /// Compiles the kernels for the selected devices and tests each, which takes seconds.
    ///
    /// # Errors
    /// If there is no such device, or none passes. If only some fail, they get a warning.
    pub fn open(&self, selection: Selection) -> Result<Gpu, Error> {
        let (mut reasons, mut groups) = (vec![], vec![]);
        for api in selection.apis() {
            match host::find(api) {
                Ok(mut found) => {
                    if selection == Selection::Best || found.iter().any(|f| f.device.is_gpu()) {
                        found.retain(|found| found.device.is_gpu());
                    }
                    reasons.push(format!("{api} finds no GPU"));
                    groups.push(found);
                }
                Err(reason) => reasons.push(reason),
            }
        }
        let min_items = if selection == Selection::Best { MIN_ITEMS } else { 0 };
        let missing = || Error::Missing { selection, reason: reasons.join("; ") };
        self.open_first(groups, min_items).map_err(|error| error.unwrap_or_else(missing))
    }

    /// A verifier on the devices of [`Selection::Best`], or on the CPU if there are none.
    pub fn verifier(&self) -> Verifier {
        let gpu = self.open(Selection::Best).inspect_err(|error| {
            if let Error::Unusable { .. } = error {
                (self.warn)(&error.to_string());
            }
        });
        Verifier { gpu: gpu.ok(), cpu: self.cpu }
    }

    /// The working devices of the first group that has any. The error is the first failure.
    pub(crate) fn open_first(
        &self,
        groups: Vec<Vec<Found>>,
        min_items: usize,
    ) -> Result<Gpu, Option<Error>> {
        let (mut devices, mut queues, mut failures) = (vec![], vec![], vec![]);
        for group in groups {
            for found in group {
                match self.start(&found, devices.len()) {
                    Ok(workers) => {
                        devices.push(found.device);
                        queues.extend(workers.into_iter().enumerate());
                    }
                    Err(fault) => failures
                        .push(Error::Unusable { device: found.device, reason: fault.to_string() }),
                }
            }
            if !devices.is_empty() {
                break;
            }
        }
        let Some(first) = devices.first() else { return Err(failures.into_iter().next()) };
        failures.iter().for_each(|failure| (self.warn)(&failure.to_string()));

        let default_items = if first.is_gpu() { GPU_BATCH_ITEMS } else { CPU_BATCH_ITEMS };
        // Devices take turns.
        queues.sort_by_key(|&(turn, _)| turn);
        Ok(Gpu {
            pool: Pool::new(queues.into_iter().map(|(_, worker)| worker).collect(), devices.len()),
            devices,
            cpu: self.cpu,
            warn: self.warn.clone(),
            batch_items: self.batch_items.unwrap_or(default_items),
            min_items,
            stats: Default::default(),
        })
    }

    fn start(&self, found: &Found, device: usize) -> Result<Vec<Worker>, Fault> {
        let queues = (found.open)(QUEUES_PER_DEVICE)?.into_iter();
        let mut workers: Vec<_> =
            queues.map(|queue| Worker::new(queue, device, self.cpu)).collect();
        self_test::run(&mut workers[0])
            .map_err(|fault| Fault::Driver(format!("the self-test failed: {fault}")))?;
        Ok(workers)
    }
}
