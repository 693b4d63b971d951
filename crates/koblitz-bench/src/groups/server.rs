//! `koblitz serve` on a long index, over loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use koblitz::silent_payments::{ScanKeys, Scanner};
use koblitz::{PublicKey, SecretKey};
use koblitz_chain::{Batch, Hash256, IndexWriter, Job, Output, Source};
use serde_json::{Value, json};

use super::binary::{Binary, Scan};
use crate::data::table::{self, Table};
use crate::data::workload::{self, Workload};
use crate::data::{derived, secret};
use crate::harness::Timing::Constant;
use crate::harness::process::{self, Running};
use crate::harness::{Group, Label, Measured, Mode, Record, Samples, Suite, os};
use crate::peers::ours;
use crate::report::text::figure;

pub const GROUP: Group = Group {
    name: "server",
    about: "`koblitz serve` on an index of a million rows, over loopback (slow)",
    rows,
};

const ROWS: [&str; 4] = [
    "one client",
    "32 clients at once",
    "catch-up of 5,000 rows beside 32 clients",
    "a block that pays 1,000 idle subscribers",
];
const COMMAND: &str = "koblitz scan";
const ALONE: &str = "koblitz, one client";
const CATCH_UP_ROWS: usize = 5000;

struct Server {
    process: Running,
    address: String,
}

impl Server {
    fn start(program: &Path, index: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["serve", "--listen=127.0.0.1:0", "--network=regtest", "--index"]).arg(index);
        let mut process = Running(process::spawn(&mut command)?);
        let mut log = BufReader::new(process.0.stderr.take().expect("piped")).lines();
        let address = log.find_map(|line| Some(line.ok()?.split_once("tcp://")?.1.to_string()));
        std::thread::spawn(|| log.map_while(Result::ok).for_each(drop));
        Ok(Self { process, address: address.context("the server did not start")? })
    }

    fn subscribe(&self, (scan, spend): &Keys, start: u32) -> Result<Client> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(600)))?;
        let (scan, spend) = (scan.to_secret_bytes(), spend.serialize());
        let params = json!([const_hex::encode(scan), const_hex::encode(spend), start]);
        let batch = json!([
            {"id": 0, "method": "server.version"},
            {"id": 1, "method": "blockchain.silentpayments.subscribe", "params": params},
        ]);
        stream.write_all(format!("{batch}\n").as_bytes())?;
        let mut client = Client(BufReader::new(stream));
        let response = client.read()?;
        ensure!(response[1]["error"].is_null(), "{response}");
        Ok(client)
    }
}

type Keys = (SecretKey, PublicKey);

struct Client(BufReader<TcpStream>);

impl Client {
    fn read(&mut self) -> Result<Value> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line)? > 0, "the server closed the connection");
        Ok(serde_json::from_str(&line)?)
    }

    /// Reads up to the next progress of 1.0, which must have brought exactly these rows.
    fn expect(&mut self, rows: impl IntoIterator<Item = usize>) -> Result<()> {
        let (mut found, mut progress) = (vec![], 0.0);
        while progress < 1.0 {
            let line = self.read()?;
            progress = line["params"][1].as_f64().with_context(|| line.to_string())?;
            let history = line["params"][2].as_array().into_iter().flatten();
            found.extend(history.map(|entry| entry["tx_hash"].clone()));
        }
        let expected = rows.into_iter().map(|row| json!(const_hex::encode(derived("txid", row))));
        ensure!(found.into_iter().eq(expected), "the server's history differs from the table's");
        Ok(())
    }
}

fn stranger(nth: usize) -> Keys {
    (
        secret(&derived("server scan key", nth)),
        secret(&derived("server spend key", nth)).public_key(),
    )
}

fn append(index: &Path, batches: impl Iterator<Item = Batch> + Send + 'static) -> Result<()> {
    let mut source = Source::from_batches(batches.map(Ok));
    Ok(IndexWriter::open(index)?.update(&mut source, &Job::new(), |_| {})?)
}

/// A block in which the n-th row pays the n-th wallet.
fn block(table: &Table, rows: Range<usize>, wallets: &[Keys]) -> Batch {
    let mut batch = Batch::new();
    for (nth, row) in rows.enumerate() {
        let tweak = &table.tweaks[nth];
        let key = wallets.get(nth).and_then(|(scan, spend)| {
            Scanner::default().expected_outputs(&ScanKeys::new(scan, spend, &[]), tweak, 0)[0]
        });
        let output = Output::new(key.unwrap_or(derived("key", row)), None, None);
        let txid = Hash256::from_display(derived("txid", row));
        batch.push(txid, Some(Table::height(row)), tweak.serialize(), [output]);
    }
    batch
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_nanos() as f64)
}

fn measured(label: Label, times: Vec<f64>) -> Measured {
    Measured::new(label.batch(), &Samples::new(times))
}

fn rows(suite: &mut Suite) -> Result<()> {
    let Some(binary) = Binary::find(suite, &ROWS.map(String::from))? else { return Ok(()) };
    if suite.settings.mode == Mode::Profile {
        return Ok(());
    }
    let workload = Workload::standard(workload::length(suite));
    let (length, index) = (table::length(suite), binary.path("index"));
    let table = Table::of(length, workload);
    // The last three heights hold exactly the catch-up.
    let recent = Table::height(length) - 2;
    let recent_rows = Table::rows_at(recent..recent).start;
    let total = recent_rows + CATCH_UP_ROWS;
    let batch = move |start| table.batch(start..total.min(start + 4096));
    suite.step("index", |_| append(&index, (0..total).step_by(4096).map(batch)))?;
    let server = Server::start(&binary.program, &index)?;
    let wallet = (workload.keys.scan_key().clone(), workload.keys.spend_key());
    // A planted error shifts what is expected by a row.
    let shift = usize::from(suite.settings.plant_error);
    let paid = |from| Table::paid(from..total).map(move |row| row + shift);
    let scan = |start, from| timed(|| server.subscribe(&wallet, start)?.expect(paid(from)));

    suite.table("The time until the last progress of 1.0, on all cores");
    let mut alone = vec![];
    if suite.wants(ROWS[0]) {
        let mut command = vec![];
        for _ in 0..suite.size(3, 1) {
            let scan_it = &mut binary.command(&Scan::new(index.clone(), os::cores()));
            command.push(timed(|| process::stdout(scan_it.output()?).map(drop))?);
            alone.push(suite.step(ROWS[0], |_| scan(0, 0))?);
        }
        let command = measured(Label::new(COMMAND, Constant), command);
        let mut record = Record::new(ROWS[0], measured(ours(Constant), alone.clone()), &[command]);
        record.goal_cost(COMMAND, 1.15);
        suite.add(record);
    }
    if suite.wants(ROWS[1]) || suite.wants(ROWS[2]) {
        let mut catch_ups = vec![];
        alone.push(suite.step(ROWS[1], |_| scan(0, 0))?);
        let together = timed(|| {
            let mut first = server.subscribe(&wallet, 0)?;
            let others = (1..32).map(|nth| server.subscribe(&stranger(nth), 0));
            let mut others = others.collect::<Result<Vec<_>>>()?;
            for _ in 0..suite.size(5, 1) {
                catch_ups.push(scan(recent, recent_rows)?);
            }
            first.expect(paid(0))?;
            others.iter_mut().try_for_each(|client| client.expect([]))
        })?;
        let alone = measured(Label::new(ALONE, Constant), alone);
        let mut record = Record::new(ROWS[1], measured(ours(Constant), vec![together]), &[alone]);
        record.goal_cost(ALONE, 18.0);
        suite.add(record);
        let mut record = Record::new(ROWS[2], measured(ours(Constant), catch_ups), &[]);
        let slowest = record.ours.max_ns / 1e6;
        record.note(format!("slowest {} ms, with the pause of 100 ms", figure(slowest)));
        record.goal("300 ms at most", slowest <= 300.0);
        suite.add(record);
    }
    if suite.wants(ROWS[3]) {
        let wallets: Vec<_> = (0..suite.size(1000, 10)).map(stranger).collect();
        let (height, rows) = (recent + 3, Table::rows_at(recent + 3..recent + 4));
        let clients = wallets.iter().map(|keys| server.subscribe(keys, height));
        let mut clients = clients.collect::<Result<Vec<_>>>()?;
        clients.iter_mut().try_for_each(|client| client.expect([]))?;
        append(&index, [block(table, rows.clone(), &wallets)].into_iter())?;
        let mut payees = clients.iter_mut().zip(rows);
        let time = timed(|| payees.try_for_each(|(client, row)| client.expect([row + shift])))?;
        let mut record = Record::new(ROWS[3], measured(ours(Constant), vec![time]), &[]);
        record.note("2,241 rows, with up to 0.5 s until the poll").goal("3 s at most", time <= 3e9);
        if let Some(peak) = os::peak_memory(&server.process.0).map(|bytes| bytes as f64 / 1e6) {
            record
                .note(format!("peak memory {} MB", figure(peak)))
                .goal("under 500 MB", peak < 500.0);
        }
        suite.add(record);
    }
    Ok(())
}
