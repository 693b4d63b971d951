//! Scans. Each runs on a thread of its own, while the caller's feeds it and watches for Ctrl-C.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, TrySendError};
use std::thread;

use koblitz_chain::{Found, Index, NamedWallet, NodeOptions, Source, SourceOptions};
use koblitz_chain::{Result, Summary, internals};
use koblitz_gpu::{Hardware, Options};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrow;
use crate::error::{raise, raise_chain, small};
use crate::running::{BETWEEN_SIGNAL_CHECKS, Running};
use crate::wallet::{Wallet, hex};

/// The first and last height of each part, and the notes.
type Split = (Vec<(u32, u32)>, Vec<String>);

/// One snapshot of an index.
#[pyclass(frozen)]
pub struct Snapshot(Index);

#[pymethods]
impl Snapshot {
    #[new]
    fn new(py: Python, path: PathBuf, pin: Option<&str>) -> PyResult<Self> {
        let open = || pin.map_or_else(|| Index::open(&path), |pin| Index::open_pinned(&path, pin));
        py.detach(open).map(Self).map_err(raise_chain)
    }

    fn pin(&self) -> String {
        self.0.pin()
    }

    fn rows(&self) -> u64 {
        self.0.rows()
    }
}

/// Wallets, a range of heights, and the means to scan it.
#[pyclass(frozen)]
pub struct Job {
    pub job: koblitz_chain::Job,
    pub wallets: Arc<[Arc<NamedWallet>]>,
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        py: Python,
        wallets: Vec<Bound<Wallet>>,
        from_height: Option<i64>,
        to_height: Option<i64>,
        threads: Option<i64>,
        backend: Option<&str>,
    ) -> PyResult<Self> {
        type Job = koblitz_chain::Job;
        let height = |height: Option<i64>| height.map(|h| small(h, "a height")).transpose();
        let from_height = height(from_height)?;
        let to_height = height(to_height)?;
        let threads = threads.map(|threads| usize::try_from(threads).unwrap_or(0));
        if threads.is_some_and(|threads| !(1..=Job::MAX_THREADS).contains(&threads)) {
            return Err(raise(format!("threads must be from 1 to {}", Job::MAX_THREADS)));
        }
        let hardware: Hardware = backend.unwrap_or("auto").parse().map_err(raise)?;
        let mut job = Job::new().backend(hardware.backend());
        if let Hardware::Gpu(selection) = hardware {
            let gpu = py.detach(|| Options::new().open(selection)).map_err(raise)?;
            job = job.matcher(Arc::new(gpu));
        }
        let job = from_height.into_iter().fold(job, Job::from_height);
        let job = to_height.into_iter().fold(job, Job::to_height);
        let job = threads.into_iter().fold(job, Job::threads);
        Ok(Self { job, wallets: wallets.iter().map(|wallet| wallet.get().0.clone()).collect() })
    }

    fn scan_path<'py>(
        &self,
        py: Python<'py>,
        path: PathBuf,
        spent: Option<PathBuf>,
        cookie: Option<PathBuf>,
    ) -> PyResult<Outcome<'py>> {
        let options = source_options(spent, cookie);
        self.start(move || options.open(path))?.finish(py)
    }

    fn scan_snapshot<'py>(&self, py: Python<'py>, snapshot: &Snapshot) -> PyResult<Outcome<'py>> {
        let source = snapshot.0.source();
        self.start(|| Ok(source))?.finish(py)
    }

    /// The stream is read on the calling thread, since Python code may be behind it.
    fn scan_chunks<'py>(&self, chunks: &Bound<'py, PyAny>) -> PyResult<Outcome<'py>> {
        let py = chunks.py();
        let caller = thread::current();
        let (sender, receiver) = mpsc::sync_channel(1);
        let received = receiver.into_iter().inspect(move |_| caller.unpark()).map(Ok);
        let running = self.start(|| Ok(internals::source("Arrow data", received)))?;
        'stream: for chunk in chunks.try_iter()? {
            let mut unsent = sender.try_send(arrow::chunk(&chunk?)?);
            while let Err(refusal) = unsent {
                let TrySendError::Full(chunk) = refusal else { break 'stream };
                py.detach(|| thread::park_timeout(BETWEEN_SIGNAL_CHECKS));
                py.check_signals()?;
                unsent = sender.try_send(chunk);
            }
        }
        drop(sender);
        running.finish(py)
    }

    fn split(&self, py: Python, snapshot: &Snapshot, parts: u64) -> PyResult<Split> {
        let wallets: Vec<_> = self.wallets.iter().map(|wallet| &**wallet).collect();
        let split = py.detach(|| internals::split(&self.job, &snapshot.0, &wallets, parts));
        let (ranges, notes) = split.map_err(raise_chain)?;
        Ok((ranges.into_iter().map(|range| range.into_inner()).collect(), notes))
    }
}

pub fn source_options(spent: Option<PathBuf>, cookie: Option<PathBuf>) -> SourceOptions {
    let node = cookie.into_iter().fold(NodeOptions::new(), NodeOptions::cookie);
    spent.into_iter().fold(SourceOptions::new().node(node), SourceOptions::spent)
}

impl Job {
    fn start(&self, open: impl FnOnce() -> Result<Source> + Send + 'static) -> PyResult<Scan> {
        let job = self.job.clone();
        let wallets = self.wallets.clone();
        let running = Running::start(move |cancel| {
            let mut all = vec![];
            let summary = job.cancel(cancel).scan(&mut open()?, &wallets, |found, _| {
                all.extend_from_slice(found);
                Ok(())
            })?;
            Ok((all, summary))
        });
        running.map(Scan)
    }
}

struct Scan(Running<(Vec<Found>, Summary)>);

/// A tuple for each payment, in the order of `_scan.SCHEMA`, and the summary.
type Outcome<'py> = (Vec<Bound<'py, PyAny>>, Bound<'py, PyDict>);

impl Scan {
    fn finish<'py>(self, py: Python<'py>) -> PyResult<Outcome<'py>> {
        let (found, summary) = self.0.finish(py)?;
        let rows = found.iter().map(|found| row(py, found)).collect::<PyResult<_>>()?;
        let facts = PyDict::new(py);
        facts.set_item("network", summary.network.map(|network| network.name()))?;
        facts.set_item("heights", summary.heights.map(|heights| heights.into_inner()))?;
        facts.set_item("whole_blocks", summary.whole_blocks)?;
        facts.set_item("tip", summary.tip.map(|hash| hash.to_string()))?;
        facts.set_item("rows", summary.rows)?;
        facts.set_item("prefix_rows", summary.prefix_rows)?;
        facts.set_item("notes", summary.notes)?;
        Ok((rows, facts))
    }
}

fn row<'py>(py: Python<'py>, found: &Found) -> PyResult<Bound<'py, PyAny>> {
    let payment = found.payment.as_ref();
    let row = (
        found.height,
        found.txid.to_string(),
        payment.and_then(|payment| payment.output.vout),
        payment.map(|payment| hex(&payment.output.key)),
        payment.and_then(|payment| payment.output.value),
        payment.and_then(|payment| payment.label),
        payment.map(|payment| hex(&payment.priv_key_tweak.to_be_bytes())),
        found.wallet,
    );
    Ok(row.into_pyobject(py)?.into_any())
}
