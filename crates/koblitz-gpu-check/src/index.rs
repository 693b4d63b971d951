//! Scans of a real index, which is written to the temporary folder first. It is then in the page
//! cache, so the disk is not timed. Checksums are.

use std::sync::Arc;
use std::time::Duration;

use koblitz::silent_payments::{Matcher, Wallet};
use koblitz_chain::internals::{MadeUpTransaction, made_up_chain};
use koblitz_chain::{Hash256, Index, IndexWriter, Job, NamedWallet};
use koblitz_gpu::Gpu;
use koblitz_gpu::internals::without_device;
use tempfile::TempDir;

use crate::outcome::{Outcome, no_fallback, same};
use crate::report::Recorder;
use crate::samples::{bytes, payment, points, secret};
use crate::timer::{Timer, timed};

const BLOCK_ROWS: usize = 1024;
/// About 1.6 GB.
const MOST_ROWS: usize = 1 << 23;
/// The first row of every so many blocks pays the wallet.
const BLOCKS_PER_PAYMENT: u32 = 1024;
/// What a large GPU takes at once.
const HOST_BATCH_ITEMS: usize = 1 << 17;
const TITLE: &str = "Millions of rows a second, from an index";

struct Written {
    index: Index,
    wallet: NamedWallet,
    payments: usize,
    /// Dropping it deletes the index.
    _folder: TempDir,
}

/// Times the host alone, and then whole scans on the device.
pub fn run(gpu: Gpu, timer: &Timer, recorder: &mut Recorder) -> Outcome {
    recorder.table(TITLE)?;
    if !timer.has_time() {
        return recorder.row("Scan", None);
    }
    let written = Written::new(scaled(64 * gpu.batch_rows(), timer))?;
    written.time_host(timer, recorder)?;
    let gpu = Arc::new(gpu);
    let job = Job::new().matcher(gpu.clone());
    let figure = timer.rate_at(written.rows(), || written.scan(&job, written.payments))?;
    no_fallback(&gpu)?;
    recorder.row("Scan on all threads, with the best settings", figure)
}

pub fn host_only(timer: &Timer, recorder: &mut Recorder) -> Outcome {
    recorder.table(TITLE)?;
    Written::new(scaled(MOST_ROWS / 2, timer))?.time_host(timer, recorder)
}

/// A run with short calls gets a smaller index.
fn scaled(rows: usize, timer: &Timer) -> usize {
    (rows.min(MOST_ROWS) as f64 * timer.call.as_secs_f64().min(1.0)) as usize
}

impl Written {
    /// Each row has two outputs.
    fn new(rows: usize) -> Outcome<Self> {
        let wallet = Wallet::new(secret("scan", 0), secret("spend", 0).public_key(), [])?;
        let tweaks = points("tweak", BLOCK_ROWS);
        let keys: Vec<_> = (0..2 * BLOCK_ROWS).map(|i| bytes("output", i)).collect();
        let paid = payment(wallet.keys(), &tweaks[0], 0);
        let blocks = rows.div_ceil(BLOCK_ROWS).max(1) as u32;
        let mut chain = made_up_chain(0..blocks, move |height| {
            let transaction = |row: usize| {
                let pays = row == 0 && height % BLOCKS_PER_PAYMENT == 1;
                let mut txid = keys[row];
                txid[..4].copy_from_slice(&height.to_le_bytes());
                let second = if pays { paid } else { keys[2 * row + 1] };
                MadeUpTransaction {
                    txid: Hash256::from_display(txid),
                    tweak: Some(tweaks[row]),
                    outputs: vec![(keys[2 * row], 1000), (second, 2000)],
                    ..Default::default()
                }
            };
            (0..BLOCK_ROWS).map(transaction).collect()
        });

        let folder = tempfile::Builder::new().prefix("koblitz-gpu-check-").tempdir()?;
        IndexWriter::open(folder.path())?.update(&mut chain, &Job::new(), |_| {})?;
        Ok(Self {
            index: Index::open(folder.path())?,
            wallet: NamedWallet::new("wallet", wallet),
            payments: blocks.div_ceil(BLOCKS_PER_PAYMENT) as usize,
            _folder: folder,
        })
    }

    fn rows(&self) -> usize {
        self.index.rows() as usize
    }

    fn time_host(&self, timer: &Timer, recorder: &mut Recorder) -> Outcome {
        let job = Job::new().threads(1).matcher(Arc::new(without_device(HOST_BATCH_ITEMS)));
        let figure = timer.rate_at(self.rows(), || self.scan(&job, 0))?;
        recorder.row("Into upload buffers, on one thread, with no device", figure)
    }

    /// The job must read every row, and find this many payments.
    fn scan(&self, job: &Job, payments: usize) -> Outcome<Duration> {
        let mut found = 0;
        let (summary, took) = timed(|| {
            job.scan(&mut self.index.source(), &[&self.wallet], |batch, _| {
                found += batch.len();
                Ok(())
            })
        });
        same(summary?.rows, self.index.rows(), "count of rows")?;
        same(found, payments, "count of payments").map(|()| took)
    }
}
