//! Reading a range of a source on several threads.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use koblitz::Backend;
use koblitz::silent_payments::{Matcher, ScanError};

use crate::pipeline::{all_cores, ordered_until};
use crate::reader::{Columns, Read, Request, Skip, Unit};
use crate::summary::{Seen, Tally};
use crate::{Batch, Cancel, Changes, Error, ErrorKind, Progress, Result, Source, Summary};

/// The rows in a unit when no matcher has a preference.
const UNIT_ROWS: usize = 2048;

/// A range of heights, and the means to work through it.
///
/// Results reach the caller's closure in the source's order and on the calling thread. A slow
/// closure holds the workers back, so memory does not grow with the source; an error from it ends
/// the job. Only an `Ok` from the job says that the results are complete.
#[derive(Clone)]
pub struct Job {
    pub(crate) from: Option<u32>,
    pub(crate) to: Option<u32>,
    pub(crate) threads: usize,
    pub(crate) backend: Backend,
    pub(crate) cancel: Cancel,
    pub(crate) matcher: Option<Arc<dyn Matcher>>,
}

impl Default for Job {
    fn default() -> Self {
        let threads = all_cores();
        let backend = Backend::best();
        let cancel = Cancel::new();
        Self { from: None, to: None, threads, backend, cancel, matcher: None }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Job");
        fields.field("from", &self.from).field("to", &self.to).field("threads", &self.threads);
        fields.field("backend", &self.backend).finish_non_exhaustive()
    }
}

impl Job {
    /// The most threads that a job starts.
    pub const MAX_THREADS: usize = 1024;

    /// The whole source, on all cores and the best back end.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts at this height. A source of blocks that lacks it is an error.
    pub fn from_height(mut self, height: u32) -> Self {
        self.from = Some(height);
        self
    }

    /// Ends with this height. A source of blocks that lacks it is an error.
    pub fn to_height(mut self, height: u32) -> Self {
        self.to = Some(height);
        self
    }

    /// Uses this many worker threads, from 1 to [`MAX_THREADS`](Self::MAX_THREADS).
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.clamp(1, Self::MAX_THREADS);
        self
    }

    /// Does the curve arithmetic on this back end.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = backend;
        self
    }

    /// Runs a scan's first stage on this matcher. Its hits are still resolved on the back end.
    pub fn matcher(mut self, matcher: Arc<dyn Matcher>) -> Self {
        self.matcher = Some(matcher);
        self
    }

    /// Stops when `cancel` says so.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Passes the source's rows to `each`. Every tweak has been checked against the curve.
    pub fn tweaks(
        &self,
        source: &mut Source,
        mut each: impl FnMut(&Batch, Progress) -> Result<()>,
    ) -> Result<Summary> {
        let validate = |unit: &mut dyn Unit, batch: Batch| {
            batch.tweaks().validate(self.backend).map_err(|error| engine_fault(unit, error))?;
            Ok(batch)
        };
        let request = self.request(UNIT_ROWS);
        let read = self.read(Columns::All);
        self.run(source, request, read, validate, |batch, progress| each(&batch, progress))
    }

    /// Passes all that the source's blocks change to `each`: rows, other taproot outputs and spends.
    ///
    /// A source that holds only rows, such as a table, is an error.
    pub fn changes(
        &self,
        source: &mut Source,
        mut each: impl FnMut(&Changes, Progress) -> Result<()>,
    ) -> Result<Summary> {
        let decode = |unit: &mut dyn Unit| {
            let changes = unit.changes(self.backend)?;
            let changes = changes
                .ok_or_else(|| Error::mismatch("it holds only tweak rows, and no spends"))?;
            let seen = Seen::new(&changes.rows, unit);
            Ok((changes, seen))
        };
        let sink = |changes, progress| each(&changes, progress).map(ControlFlow::Continue);
        let request = Request { wants_changes: true, ..self.request(UNIT_ROWS) };
        self.drive(source, request, decode, sink)
    }

    pub(crate) fn request(&self, unit_rows: usize) -> Request {
        Request {
            from: self.from,
            to: self.to,
            birth: None,
            lowest_birth: None,
            threads: self.threads,
            unit_rows: unit_rows.max(1),
            wants_changes: false,
            skip: Skip::default(),
            cancel: self.cancel.clone(),
        }
    }

    pub(crate) fn read(&self, columns: Columns) -> Read {
        Read { columns, backend: self.backend }
    }

    /// Reads each unit's rows and runs `work` on them on a worker, then hands the results to `sink`.
    pub(crate) fn run<T: Send>(
        &self,
        source: &mut Source,
        request: Request,
        read: Read,
        work: impl Fn(&mut dyn Unit, Batch) -> Result<T> + Sync,
        mut sink: impl FnMut(T, Progress) -> Result<()>,
    ) -> Result<Summary> {
        let decode = |unit: &mut dyn Unit| {
            let batch = unit.read(&read)?;
            let seen = Seen::new(&batch, unit);
            Ok((work(unit, batch)?, seen))
        };
        let sink = |result, progress| sink(result, progress).map(ControlFlow::Continue);
        self.drive(source, request, decode, sink)
    }

    /// Runs `decode` on each unit on a worker, then hands the results to `sink`. If that stops the
    /// job early, the summary is empty.
    pub(crate) fn drive<T: Send>(
        &self,
        source: &mut Source,
        request: Request,
        decode: impl Fn(&mut dyn Unit) -> Result<(T, Seen)> + Sync,
        mut sink: impl FnMut(T, Progress) -> Result<ControlFlow<()>>,
    ) -> Result<Summary> {
        if let (Some(from), Some(to)) = (request.from, request.to)
            && from > to
        {
            return Err(Error::mismatch(format!(
                "the range starts at {from}, after its end at {to}"
            )));
        }
        let name = &source.name;
        let in_source = |error: Error| match error.kind() {
            ErrorKind::Cancelled | ErrorKind::Engine => error,
            _ => error.in_file(name),
        };
        let request = request.on(source.network());
        let plan = source.reader.plan(&request).map_err(in_source)?;
        let mut tally = Tally::new(&*source.reader, plan.heights, plan.weight, plan.notes);

        let decode = |mut unit: Box<dyn Unit>| {
            let weight = unit.weight();
            Ok((weight, decode(&mut *unit).map_err(in_source)?))
        };
        let units = plan.units.map(|unit| unit.map_err(in_source));
        let deliver =
            |(weight, (result, seen))| sink(result, tally.add(weight, seen).map_err(in_source)?);
        if ordered_until(units, request.threads, &request.cancel, decode, deliver)?.is_break() {
            return Ok(Summary::default());
        }
        tally.finish(&*source.reader, &request).map_err(in_source)
    }
}

/// Tells the engine's complaint in terms of the source.
pub(crate) fn engine_fault(unit: &dyn Unit, error: ScanError) -> Error {
    match error {
        ScanError::InvalidTweak { row } => {
            unit.locate(row, Error::malformed("the tweak is not a point on the curve"))
        }
        other => Error::new(ErrorKind::Engine, other),
    }
}
