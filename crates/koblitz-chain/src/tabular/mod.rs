//! What other people's tables have in common, be they CSV, Parquet or Arrow.
//!
//! The payment at k = 1 is found only beside the one at k = 0, so a transaction that a table
//! spreads over several rows has to be put together. Workers decode the table's parts side by side.
//! Each then takes the rows of the part before, completes their last transaction from its own
//! rows, and hands those on. No worker waits for more than a neighbour's decoding.

mod join;
mod ledger;

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use self::join::{Locate, Rows};
use self::ledger::Ledger;
use crate::reader::{Plan, Read, Reader, Request, Unit, take_once};
use crate::{Batch, Error, ErrorKind, Result, Source};

/// A batch has whole keys or prefixes, so each change between them leaves one more batch waiting.
const MAX_FORM_CHANGES: usize = 256;

/// One format of table, opened.
pub(crate) trait Table: Send + 'static {
    const LOCATE: Locate;

    /// The table's parts in order, and the sum of their weights if that is known. Rows outside the
    /// request's range may be left out, but need not be.
    fn cut(
        self,
        request: &Request,
    ) -> Result<(impl Iterator<Item = Result<Part>> + Send + 'static + use<Self>, Option<u64>)>;
}

/// Consecutive rows that one worker decodes.
pub(crate) struct Part {
    pub weight: u64,
    /// Gives several batches only where the form of the outputs changes.
    pub decode: Box<dyn FnOnce() -> Result<Vec<Rows>> + Send>,
}

pub(crate) fn source(name: impl std::fmt::Display, table: impl Table) -> Source {
    Source::new(name, TableReader { table: Some(table), ledger: Arc::default() })
}

struct TableReader<T> {
    table: Option<T>,
    ledger: Arc<Mutex<Ledger>>,
}

impl<T: Table> Reader for TableReader<T> {
    fn is_table(&self) -> bool {
        true
    }

    fn plan(&mut self, request: &Request) -> Result<Plan> {
        let (parts, weight) = take_once(&mut self.table)?.cut(request)?;
        let request = request.clone();
        let ledger = self.ledger.clone();
        let shared = Arc::new(Shared { request, ledger, locate: T::LOCATE });
        let units = Units { parts: parts.fuse(), shared, waiting: None, last: Waiting::new() };
        Ok(Plan::new(units, weight))
    }

    fn finish(&self) -> Result<()> {
        lock(&self.ledger).check()
    }
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Shared {
    request: Request,
    ledger: Arc<Mutex<Ledger>>,
    locate: Locate,
}

/// Decoded rows that no unit has given out yet. The last transaction may go on in the next part.
type Waiting = VecDeque<Rows>;

/// Waits until the unit before has handed its rows on.
fn receive(from: Option<Receiver<Waiting>>) -> Result<Waiting> {
    // The pipeline reports that unit's own error first.
    let failed = |_| Error::new(ErrorKind::Cancelled, "earlier rows were not read");
    from.map_or(Ok(Waiting::new()), |from| from.recv().map_err(failed))
}

/// A unit for each part, and then one for each batch that is still waiting.
struct Units<I> {
    parts: I,
    shared: Arc<Shared>,
    waiting: Option<Receiver<Waiting>>,
    last: Waiting,
}

impl<I: Iterator<Item = Result<Part>>> Units<I> {
    fn next_unit(&mut self) -> Result<Option<TableUnit>> {
        let (weight, content) =
            if let Some(Part { weight, decode }) = self.parts.next().transpose()? {
                let (to, next) = mpsc::channel();
                (weight, Content::Relay { decode, from: self.waiting.replace(next), to })
            } else {
                self.last.extend(receive(self.waiting.take())?);
                let Some(rows) = self.last.pop_front() else { return Ok(None) };
                (0, Content::Ready(rows))
            };
        let shared = self.shared.clone();
        Ok(Some(TableUnit { weight, content: Some(content), shared, places: vec![] }))
    }
}

impl<I: Iterator<Item = Result<Part>>> Iterator for Units<I> {
    type Item = Result<TableUnit>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_unit().transpose()
    }
}

enum Content {
    Relay {
        decode: Box<dyn FnOnce() -> Result<Vec<Rows>> + Send>,
        from: Option<Receiver<Waiting>>,
        to: Sender<Waiting>,
    },
    Ready(Rows),
}

impl Content {
    /// Rows whose transactions are complete.
    fn into_rows(self, locate: Locate) -> Result<Rows> {
        let (decode, from, to) = match self {
            Self::Relay { decode, from, to } => (decode, from, to),
            Self::Ready(rows) => return Ok(rows),
        };
        let own =
            decode()?.into_iter().map(|rows| rows.joined(locate)).collect::<Result<Vec<_>>>()?;

        let mut waiting = receive(from)?;
        for mut rows in own {
            if let Some(before) = waiting.back_mut() {
                before.complete_from(&mut rows, locate)?;
            }
            let Some(&place) = rows.places.first() else { continue };
            if waiting.len() > MAX_FORM_CHANGES + 1 {
                let cause = format!(
                    "rows with whole keys and rows with prefixes take turns over \
                     {MAX_FORM_CHANGES} times: put each sort in a table of its own"
                );
                return Err(locate(Error::limit(cause), place));
            }
            waiting.push_back(rows);
        }
        let complete = if waiting.len() > 1 { waiting.pop_front() } else { None };
        // Nobody listens once the job has ended.
        let _ = to.send(waiting);
        Ok(complete.unwrap_or_default())
    }
}

struct TableUnit {
    weight: u64,
    content: Option<Content>,
    shared: Arc<Shared>,
    /// Of the batch that `read` gave.
    places: Vec<u64>,
}

impl Unit for TableUnit {
    fn weight(&self) -> u64 {
        self.weight
    }

    fn read(&mut self, _: &Read) -> Result<Batch> {
        let Shared { request, locate, .. } = &*self.shared;
        let rows = take_once(&mut self.content)?.into_rows(*locate)?;
        let Rows { batch, places } = rows.within(request, *locate)?;
        self.places = places;
        let entries: Vec<_> = batch.rows().map(ledger::Entry::of).collect();
        lock(&self.shared.ledger).add(&entries);
        Ok(batch)
    }

    fn locate(&self, row: usize, error: Error) -> Error {
        (self.shared.locate)(error, self.places[row])
    }
}
