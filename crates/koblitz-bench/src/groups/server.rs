//! `koblitz serve` on a long index, over loopback.

use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use koblitz::Backend;
use koblitz::silent_payments::{ScanKeys, Scanner};
use koblitz_chain::{Batch, Hash256, IndexWriter, Job, Output, Source};

use super::binary::{Binary, Scan, cargo_build, target_folder};
use super::release::{RELEASE, checkout};
use crate::data::table::{self, Table};
use crate::data::workload::{self, Workload};
use crate::data::{derived, secret};
use crate::harness::Timing::Constant;
use crate::harness::process;
use crate::harness::serve::{Client, Keys, Server};
use crate::harness::{Group, Label, Measured, Mode, Record, Samples, Suite, os};
use crate::peers::ours;
use crate::text::figure;

pub const GROUP: Group = Group {
    name: "server",
    about: "`koblitz serve` on an index of a million rows, over loopback (slow)",
    rows,
};

const ROWS: [&str; 6] = [
    "one client",
    "32 clients at once",
    "catch-up of 5,000 rows beside 32 clients",
    "a block that pays 1,000 idle subscribers",
    "a payment while 1,000 wallets catch up",
    "a block's scan for 1,000 subscribers",
];
const COMMAND: &str = "koblitz scan";
const ALONE: &str = "koblitz, one client";
const CATCH_UP_ROWS: usize = 5000;
/// A wallet's catch-up after a restart: just over 100,000 rows.
const RESTART_BLOCKS: u32 = 45;

/// Reads up to the next progress of 1.0, which must have brought exactly these rows.
fn expect(client: &mut Client, rows: impl IntoIterator<Item = usize>) -> Result<()> {
    let expected = rows.into_iter().map(|row| Hash256::from_display(derived("txid", row)));
    ensure!(
        client.news()?.into_iter().eq(expected),
        "the server's history differs from the table's"
    );
    Ok(())
}

fn subscribe_all(server: &Server, wallets: &[Keys], start: u32) -> Result<Vec<Client>> {
    wallets.iter().map(|keys| server.subscribe(keys, start)).collect()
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
    let length = table::length(suite);
    let index = binary.path("index");
    let table = Table::of(length, workload);
    let wallets: Vec<_> = (0..suite.size(1000, 10)).map(stranger).collect();
    // The last three heights hold exactly the catch-up.
    let recent = Table::height(length) - 2;
    let recent_rows = Table::rows_at(recent..recent).start;
    let total = recent_rows + CATCH_UP_ROWS;
    let batch = move |start| table.batch(start..total.min(start + 4096));
    suite.step("index", |_| append(&index, (0..total).step_by(4096).map(batch)))?;
    let server = Server::start(&binary.program, &index, &[])?;
    let wallet = (workload.keys.scan_key().clone(), workload.keys.spend_key());
    // A planted error shifts what is expected by a row.
    let shift = usize::from(suite.settings.plant_error);
    let paid = |from| Table::paid(from..total).map(move |row| row + shift);
    let scan = |start, from| timed(|| expect(&mut server.subscribe(&wallet, start)?, paid(from)));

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
            expect(&mut first, paid(0))?;
            others.iter_mut().try_for_each(|client| expect(client, []))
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
    let mut height = recent + 3;
    if suite.wants(ROWS[3]) {
        let rows = Table::rows_at(height..height + 1);
        let mut clients = subscribe_all(&server, &wallets, height)?;
        clients.iter_mut().try_for_each(|client| expect(client, []))?;
        append(&index, [block(table, rows.clone(), &wallets)].into_iter())?;
        let mut payees = clients.iter_mut().zip(rows);
        let time = timed(|| payees.try_for_each(|(client, row)| expect(client, [row + shift])))?;
        let mut record = Record::new(ROWS[3], measured(ours(Constant), vec![time]), &[]);
        record.note("2,241 rows, with up to 0.5 s until the poll").goal("3 s at most", time <= 3e9);
        if let Some(peak) = os::peak_memory(&server.process.0).map(|bytes| bytes as f64 / 1e6) {
            record
                .note(format!("peak memory {} MB", figure(peak)))
                .goal("under 500 MB", peak < 500.0);
        }
        suite.add(record);
        height += 1;
    }
    if suite.wants(ROWS[4]) {
        let mut live = server.subscribe(&wallet, height)?;
        expect(&mut live, [])?;
        let _late = subscribe_all(&server, &wallets, height.saturating_sub(RESTART_BLOCKS))?;
        let mut times = vec![];
        for height in (height..).take(suite.size(5, 1)) {
            std::thread::sleep(Duration::from_millis(suite.size(700, 0) as u64));
            let rows = Table::rows_at(height..height + 1);
            append(
                &index,
                [block(table, rows.clone(), std::slice::from_ref(&wallet))].into_iter(),
            )?;
            times.push(timed(|| expect(&mut live, [rows.start + shift]))?);
        }
        let unfinished = server.metric("scans")?;
        let mut record = Record::new(ROWS[4], measured(ours(Constant), times), &[]);
        let slowest = record.ours.max_ns / 1e6;
        record.note(format!("100,000 rows each, {unfinished} scans unfinished at the end"));
        record.note(format!("slowest {} ms, with up to 0.5 s until the poll", figure(slowest)));
        record.goal("2 s at most", slowest <= 2000.0);
        suite.add(record);
    }
    drop(server);
    if suite.wants(ROWS[5]) {
        let record = suite.step(ROWS[5], |suite| race_release(suite, &binary, table, &wallets))?;
        suite.add(record);
    }
    Ok(())
}

/// One program's server with its subscribers, on an index in that program's own format.
struct Contender {
    program: PathBuf,
    index: PathBuf,
    server: Server,
    clients: Vec<Client>,
}

impl Contender {
    fn start(program: &Path, index: PathBuf, table: &Table, wallets: &[Keys]) -> Result<Self> {
        import(program, &index, &block(table, Table::rows_at(0..1), &[]))?;
        let server = Server::start(program, &index, &[])?;
        let mut clients = subscribe_all(&server, wallets, 1)?;
        clients.iter_mut().try_for_each(|client| expect(client, []))?;
        Ok(Self { program: program.into(), index, server, clients })
    }

    /// The time from when the server has seen the block until all have been told of their rows.
    fn scan(&mut self, block: &Batch, height: u32, rows: Range<usize>) -> Result<f64> {
        import(&self.program, &self.index, block)?;
        self.server.wait_for("index_height", height.into())?;
        timed(|| self.clients.iter_mut().zip(rows).try_for_each(|(to, row)| expect(to, [row])))
    }
}

/// Appends a block to an index with `koblitz index`.
fn import(program: &Path, index: &Path, block: &Batch) -> Result<()> {
    let mut csv = String::from("height,txid,tweak,taproot_outputs\n");
    let mut height = 0;
    for row in block.rows() {
        height = row.height().unwrap_or_default();
        let keys = row.outputs().into_iter().flatten().map(|output| const_hex::encode(output.key));
        let tweak = const_hex::encode(row.tweak());
        let keys = Vec::from_iter(keys).join(" ");
        writeln!(csv, "{height},{},{tweak},{keys}", row.txid())?;
    }
    let file = index.with_extension("csv");
    crate::files::write(&file, csv)?;
    let mut command = Command::new(program);
    command.args(["index", &format!("--from={height}"), "--into"]).args([index, &file]);
    process::stdout(command.output()?).map(drop)
}

/// The release's `koblitz`. Only a full run builds it.
fn release_program(suite: &Suite) -> Result<Option<PathBuf>> {
    let given = std::env::var_os("KOBLITZ_RELEASE_BINARY").map(PathBuf::from);
    if given.is_some() || suite.is_quick() {
        return Ok(given);
    }
    let target = target_folder()?.join("released-cli");
    cargo_build(&checkout()?.join("Cargo.toml"), "koblitz-cli", &target)?;
    Ok(Some(target.join("release/koblitz")))
}

/// This server and the release's take turns on the same blocks.
fn race_release(suite: &Suite, binary: &Binary, table: &Table, wallets: &[Keys]) -> Result<Record> {
    let release = release_program(suite)?;
    let mut sides = vec![];
    for (nth, program) in [&binary.program].into_iter().chain(&release).enumerate() {
        let index = binary.path(&format!("race-{nth}"));
        sides.push((Contender::start(program, index, table, wallets)?, vec![]));
    }
    let shift = usize::from(suite.settings.plant_error);
    for height in 1..=suite.size(3, 1) as u32 {
        let rows = Table::rows_at(height..height + 1);
        let block = block(table, rows.clone(), wallets);
        for (side, times) in &mut sides {
            times.push(side.scan(&block, height, rows.start + shift..rows.end)?);
        }
    }
    let labels = [ours(Constant), Label::new(RELEASE, Constant)];
    let all = Vec::from_iter(labels.into_iter().zip(sides).map(|(l, side)| measured(l, side.1)));
    let mut record = Record::new(ROWS[5], all[0].clone(), &all[1..]);
    record.note("2,241 rows, from when the server sees them");
    if release.is_some() {
        let has_ifma = Backend::best().name().starts_with("ifma");
        record.goal_over(RELEASE, if has_ifma { 1.7 } else { 1.4 });
    }
    Ok(record)
}
