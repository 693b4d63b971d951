//! Long made-up tables, and a matcher that tests can hold up.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, LazyLock, Mutex};

use koblitz::SecretKey;
use koblitz::silent_payments::{Hit, Matcher, Outputs, Rows, ScanError, ScanKeys, Scanner, Tweaks};
use koblitz_chain::{Batch, Hash256, IndexWriter, Job, Network, Output, Source};
use koblitz_server::{Config, Server};
use serde_json::{Value, json};

use super::{PATIENCE, config_for, lasting_folder, wait_until};

fn secret(wallet: u8) -> SecretKey {
    SecretKey::from_secret_bytes([wallet + 1; 32]).unwrap()
}

/// The parameters with which a made-up wallet subscribes.
pub fn keys(wallet: u8, start: impl Into<Value>) -> Value {
    let spend = const_hex::encode(secret(100).public_key().serialize());
    json!([const_hex::encode(secret(wallet).to_secret_bytes()), spend, start.into()])
}

/// 1,000 rows a height. Every `stride`-th row pays one of the wallets 0 to 3, in turn.
pub struct Table {
    pub dir: PathBuf,
    pub rows: u32,
    stride: u32,
}

impl Table {
    /// Too long for a short scan.
    pub fn long() -> &'static Self {
        static LONG: LazyLock<Table> =
            LazyLock::new(|| Table::new(&lasting_folder("long"), 260_000, 241));
        &LONG
    }

    pub fn new(dir: &Path, rows: u32, stride: u32) -> Self {
        let tweak = secret(101).public_key();
        let payments = [0, 1, 2, 3].map(payment);
        let table = Self { dir: dir.into(), rows, stride };
        let mut batch = Batch::new();
        for row in 0..rows {
            let outputs = outputs(table.payee(row).map(|wallet| payments[wallet as usize]));
            batch.push(txid(row), Some(row / 1000), tweak.serialize(), outputs);
        }
        let mut source = Source::from_batches([Ok(batch)]);
        IndexWriter::open(dir).unwrap().update(&mut source, &Job::new(), |_| {}).unwrap();
        table
    }

    fn payee(&self, row: u32) -> Option<u8> {
        row.is_multiple_of(self.stride).then_some((row / self.stride % 4) as u8)
    }

    /// Adds a block whose one row pays wallet 1, and gives its entry.
    pub fn pay_wallet_1(&self) -> Value {
        let height = self.rows.div_ceil(1000);
        let tweak = secret(101).public_key();
        let mut batch = Batch::new();
        batch.push(txid(self.rows), Some(height), tweak.serialize(), outputs(Some(payment(1))));
        let mut source = Source::from_batches([Ok(batch)]);
        IndexWriter::open(&self.dir).unwrap().update(&mut source, &Job::new(), |_| {}).unwrap();
        entry(self.rows, height)
    }

    /// Extends it to `height` with a row that pays nobody.
    pub fn add_empty_block(&self, height: u32) {
        let mut batch = Batch::new();
        let tweak = secret(101).public_key().serialize();
        batch.push(txid(self.rows), Some(height), tweak, outputs(None));
        let mut source = Source::from_batches([Ok(batch)]);
        let job = Job::new();
        let job = job.from_height(self.rows.div_ceil(1000));
        IndexWriter::open(&self.dir).unwrap().update(&mut source, &job, |_| {}).unwrap();
    }

    pub fn history(&self, wallet: u8, heights: Range<u32>) -> Vec<Value> {
        let rows = (heights.start * 1000..heights.end * 1000)
            .filter(|&row| self.payee(row) == Some(wallet));
        rows.map(|row| entry(row, row / 1000)).collect()
    }

    pub fn config(&self) -> Config {
        let mut config = config_for(&self.dir);
        config.network = Some(Network::Regtest);
        config
    }

    pub fn serve(&self) -> (Server, Arc<Gate>) {
        self.serve_with(|_| {})
    }

    pub fn serve_with(&self, change: impl FnOnce(&mut Config)) -> (Server, Arc<Gate>) {
        let gate = Arc::new(Gate::default());
        let mut config = self.config();
        change(&mut config);
        (Server::start_with(config, gate.clone()).unwrap(), gate)
    }
}

/// The output key that pays a wallet.
fn payment(wallet: u8) -> [u8; 32] {
    let keys = ScanKeys::new(&secret(wallet), &secret(100).public_key(), &[]);
    Scanner::default().expected_outputs(&keys, &secret(101).public_key(), 0)[0].unwrap()
}

fn outputs(payment: Option<[u8; 32]>) -> impl Iterator<Item = Output> {
    [[7; 32]].into_iter().chain(payment).map(|key| Output::new(key, None, None))
}

fn entry(row: u32, height: u32) -> Value {
    static TWEAK: LazyLock<String> =
        LazyLock::new(|| const_hex::encode(secret(101).public_key().serialize()));
    json!({"height": height, "tx_hash": txid(row).to_string(), "tweak_key": *TWEAK})
}

fn txid(row: u32) -> Hash256 {
    let mut bytes = [0; 32];
    bytes[..4].copy_from_slice(&row.to_le_bytes());
    Hash256::from_wire(bytes)
}

#[derive(Default)]
struct GateState {
    /// How many more rows may be scanned for wallet 0.
    allowance: Option<usize>,
    waiting: usize,
    fault: Option<fn() -> ScanError>,
}

/// Scans only the rows that have a second output, which is quick, and can stop wallet 0's scans.
#[derive(Default)]
pub struct Gate {
    state: Mutex<GateState>,
    opened: Condvar,
}

impl Gate {
    pub fn close_after(&self, rows: usize) {
        self.state.lock().unwrap().allowance = Some(rows);
    }

    pub fn wait_until_it_holds(&self, threads: usize) {
        wait_until(|| self.state.lock().unwrap().waiting == threads);
    }

    /// From now on, calls for wallet 0 fail with `fault`, or work if there is none.
    pub fn open(&self, fault: Option<fn() -> ScanError>) {
        let mut state = self.state.lock().unwrap();
        (state.allowance, state.fault) = (None, fault);
        self.opened.notify_all();
    }

    fn pass(&self, rows: usize) -> Option<fn() -> ScanError> {
        let mut state = self.state.lock().unwrap();
        state.waiting += 1;
        state =
            self.opened.wait_timeout_while(state, PATIENCE, |s| s.allowance == Some(0)).unwrap().0;
        state.waiting -= 1;
        state.allowance = state.allowance.map(|allowance| allowance.saturating_sub(rows));
        state.fault
    }
}

impl Matcher for Gate {
    fn find(&self, wallets: &[&ScanKeys], rows: &Rows) -> Result<Vec<Hit>, ScanError> {
        if rows.is_empty() {
            return Ok(vec![]);
        }
        if wallets.iter().any(|keys| *keys.scan_key() == secret(0))
            && let Some(fault) = self.pass(rows.len())
        {
            return Err(fault());
        }
        let (Tweaks::Raw(tweaks), offsets, Outputs::Prefixes(all)) = rows.columns() else {
            panic!("not the columns of an index")
        };
        let marked: Vec<_> =
            (0..rows.len()).filter(|&row| offsets[row + 1] - offsets[row] == 2).collect();
        let tweaks: Vec<_> = marked.iter().map(|&row| tweaks[row]).collect();
        let prefixes: Vec<_> = marked.iter().map(|&row| all[offsets[row] as usize + 1]).collect();
        let offsets: Vec<_> = (0..=marked.len() as u32).collect();
        let rows = Rows::new(Tweaks::Raw(&tweaks), &offsets, Outputs::Prefixes(&prefixes))?;
        let hits = Scanner::default().find(wallets, &rows)?;
        Ok(hits.into_iter().map(|hit| Hit { row: marked[hit.row], ..hit }).collect())
    }

    fn batch_rows(&self) -> usize {
        1024
    }
}
