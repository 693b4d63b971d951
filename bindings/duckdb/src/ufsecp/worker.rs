//! One thread's part of a scan. Each thread returns its own matches, so none waits for another.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use super::plan::ScanQuery;
use super::progress::{Progress, Reporter};
use crate::Result;
use crate::batch::CopiedRows;
use crate::ffi::{self, Blobs, DataChunk, Integers, Lists, Values};

struct Scan {
    plan: Arc<ScanQuery>,
    progress: Arc<Progress>,
}

impl ffi::BoundQuery for ScanQuery {
    fn start(self: Arc<Self>) -> Arc<dyn ffi::Run> {
        Arc::new(Scan { progress: Progress::new(self.id, self.total_rows), plan: self })
    }
}

impl ffi::Run for Scan {
    fn worker(self: Arc<Self>) -> Box<dyn ffi::Worker> {
        Box::new(Worker {
            plan: self.plan.clone(),
            progress: Reporter::new(&self.progress),
            received: 0,
            batch: CopiedRows::default(),
            waiting: Vec::new(),
            bytes: Vec::new(),
            matches: VecDeque::new(),
        })
    }
}

struct Worker {
    plan: Arc<ScanQuery>,
    progress: Reporter,
    /// The rows since the last flush, skipped ones included.
    received: usize,
    batch: CopiedRows,
    /// What is needed to return each row of the batch.
    waiting: Vec<Waiting>,
    bytes: Vec<u8>,
    matches: VecDeque<Match>,
}

struct Waiting {
    height: i32,
    /// The txid lies between the first two places in `bytes`, and the tweak between the last two.
    bounds: [usize; 3],
}

struct Match {
    txid: Vec<u8>,
    height: i32,
    tweak: Vec<u8>,
}

impl ffi::Worker for Worker {
    fn push(&mut self, chunk: &DataChunk) -> Result<()> {
        let explain =
            |error| format!("the table must be (txid, height, tweak, outputs), but {error}");
        let (txids, heights, tweaks, outputs) = columns(chunk).map_err(explain)?;
        self.progress.received(chunk.len());
        self.received += chunk.len();
        for row in chunk.rows() {
            let (Some(txid), Some(height), Some(tweak), Some(outputs)) =
                (txids.get(row), heights.get(row), tweaks.get(row), outputs.get(row))
            else {
                continue;
            };
            let height = height.try_into().map_err(|_| "a height does not fit into an INTEGER")?;
            self.batch.push(self.waiting.len(), tweak, outputs.iter().flatten())?;
            let bounds = [&[], txid, tweak].map(|bytes| {
                self.bytes.extend_from_slice(bytes);
                self.bytes.len()
            });
            self.waiting.push(Waiting { height, bounds });
        }
        if self.received >= self.plan.batch_rows { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let hits = match &self.plan.keys {
            Some(keys) => self.batch.find(self.plan.engine.matcher(), keys)?,
            None => {
                self.batch = CopiedRows::default();
                Vec::new()
            }
        };
        for index in hits {
            let Waiting { height, bounds: [start, middle, end] } = self.waiting[index];
            let txid = &self.bytes[start..middle];
            let tweak = &self.bytes[middle..end];
            self.matches.push_back(Match { txid: txid.into(), height, tweak: tweak.into() });
        }
        self.waiting.clear();
        self.bytes.clear();
        self.progress.done(take(&mut self.received));
        Ok(())
    }

    fn ready(&self) -> usize {
        self.matches.len()
    }

    fn pop(&mut self, rows: usize) -> Vec<Values> {
        let matches: Vec<_> = self.matches.drain(..rows).collect();
        vec![
            Values::blobs(matches.iter().map(|found| Some(&found.txid))),
            Values::Integers(matches.iter().map(|found| Some(found.height)).collect()),
            Values::blobs(matches.iter().map(|found| Some(&found.tweak))),
        ]
    }
}

fn columns(
    chunk: &DataChunk,
) -> Result<(Blobs<'_>, Integers<'_>, Blobs<'_>, Lists<'_, Integers<'_>>)> {
    Ok((chunk.column(0)?, chunk.column(1)?, chunk.column(2)?, chunk.column(3)?))
}
