//! `koblitz serve` for light wallets, and a remote scan, over loopback on blocks like 866342.

use std::io::Read;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use koblitz_chain::internals::blindbit::{RangeRequest, ShortBlock};
use koblitz_chain::internals::{MadeUpTransaction, made_up_chain};
use koblitz_chain::{Batch, Hash256, IndexWriter, Job, NamedWallet, OutPoint, Output, Source};
use prost::Message;
use serde_json::Value;

use super::binary::Binary;
use crate::data::workload::{self, Workload};
use crate::data::{derived, public};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::grpc::{Grpc, SCAN_DATA, range};
use crate::harness::serve::Server;
use crate::harness::{Group, Label, Measured, Mode, Race, Record, Samples, Suite, os};
use crate::peers::{libsecp, ours};
use crate::text::figure;

pub const GROUP: Group = Group {
    name: "light",
    about: "the BlindBit services and a remote scan, on blocks like 866342 (slow)",
    rows,
};

const ROWS: [&str; 5] = [
    "gRPC stream",
    "gRPC stream with cut-through",
    "Dana's three requests",
    "1,000 clients",
    "remote scan",
];

/// Block 866342's transactions with a tweak, their taproot outputs, and its spends of such outputs.
const TRANSACTIONS: u32 = 2241;
const OUTPUTS: u32 = 2704;
const SPENDS: u32 = 2373;
/// A block spends the first outputs of the one this far below it.
const AGE: u32 = 10;
/// Every so many blocks pay the wallet, in their last transaction.
const PAYMENT_INTERVAL: u32 = 50;
const DANA_IN_FLIGHT: usize = 200;

#[derive(Clone, Copy)]
struct Chain {
    tip: u32,
    tweaks: &'static [koblitz::PublicKey],
    /// The key that pays the wallet under the first tweak.
    paid_key: [u8; 32],
}

impl Chain {
    /// The first transactions have a second output, numbered after all first ones.
    fn output(self, height: u32, number: u32) -> (OutPoint, [u8; 32]) {
        let at = |number| (height * OUTPUTS + number) as usize;
        let txid = Hash256::from_wire(derived("txid", at(number % TRANSACTIONS)));
        (OutPoint { txid, vout: number / TRANSACTIONS }, derived("key", at(number)))
    }

    fn block(self, height: u32) -> Vec<MadeUpTransaction> {
        let transaction = |nth: u32| {
            let numbers = |end| (nth..end).step_by(TRANSACTIONS as usize);
            let spends = numbers(if height > AGE { SPENDS } else { 0 });
            MadeUpTransaction {
                txid: self.output(height, nth).0.txid,
                tweak: Some(
                    self.tweaks[(height * TRANSACTIONS + nth) as usize % self.tweaks.len()],
                ),
                outputs: numbers(OUTPUTS).map(|at| (self.output(height, at).1, 10_000)).collect(),
                spends: spends.map(|at| self.output(height - AGE, at)).collect(),
                is_coinbase: false,
            }
        };
        let mut block: Vec<_> = (0..TRANSACTIONS).map(transaction).collect();
        if height % PAYMENT_INTERVAL == 1 {
            let last = block.last_mut().expect("it is full");
            (last.tweak, last.outputs[0].0) = (Some(self.tweaks[0]), self.paid_key);
        }
        block
    }

    /// The number of transactions that a block lists.
    fn listed(self, height: u32, cut_through: bool) -> usize {
        let is_spent = cut_through && height + AGE <= self.tip;
        (if is_spent { OUTPUTS - SPENDS } else { TRANSACTIONS }) as usize
    }

    fn batch(self, height: u32) -> Batch {
        let mut batch = Batch::new();
        for tx in self.block(height) {
            let outputs =
                tx.outputs.iter().map(|&(key, value)| Output::new(key, None, Some(value)));
            batch.push(tx.txid, Some(height), tx.tweak.expect("all have one").serialize(), outputs);
        }
        batch
    }
}

struct Bench {
    chain: Chain,
    server: Server,
    grpc: SocketAddr,
    plants_error: bool,
}

impl Bench {
    fn start(binary: &Binary, chain: Chain, plants_error: bool) -> Result<Self> {
        let options = ["--http-listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0"].map(String::from);
        let server = Server::start(&binary.program, &binary.path("index"), &options)?;
        server.wait_for("synced", 1)?;
        let grpc = server.light_url("grpc")?.trim_start_matches("grpc://").parse()?;
        Ok(Self { chain, server, grpc, plants_error })
    }

    fn check(&self, height: u32, cut_through: bool, listed: usize) -> Result<()> {
        let expected = self.chain.listed(height, cut_through) + usize::from(self.plants_error);
        ensure!(listed == expected, "light: the results differ at height {height}");
        Ok(())
    }

    fn check_message(
        &self,
        height: u32,
        cut_through: bool,
        message: Option<Vec<u8>>,
    ) -> Result<()> {
        let block = ShortBlock::decode(&message.context("the stream ended early")?[..])?;
        self.check(height, cut_through, block.index.len())
    }

    fn stream(&self, cut_through: bool) -> Result<()> {
        let request = RangeRequest { cut_through, ..range(1, self.chain.tip) };
        let mut call = Grpc::with_window(self.grpc, 2 << 20).start(SCAN_DATA, &request);
        (1..=self.chain.tip).try_for_each(|at| self.check_message(at, cut_through, call.next()))
    }

    fn dana(&self) -> Result<()> {
        let base = self.server.light_url("http")?;
        let next = AtomicU32::new(1);
        let connection = || {
            let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
            let get = |path: String| -> Result<Value> {
                let request = agent.get(format!("{base}/{path}")).header("Accept-Encoding", "gzip");
                let mut json = vec![];
                let body = request.call()?.into_body().into_reader();
                flate2::read::GzDecoder::new(body).read_to_end(&mut json)?;
                Ok(serde_json::from_slice(&json)?)
            };
            let heights = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            for height in heights.take_while(|&height| height <= self.chain.tip) {
                let tweaks = get(format!("tweaks/{height}?dustLimit=600"))?;
                self.check(height, true, tweaks.as_array().map_or(0, Vec::len))?;
                for name in ["new-utxos", "spent"] {
                    ensure!(get(format!("filter/{name}/{height}"))?["block_height"] == height);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..DANA_IN_FLIGHT).map(|_| scope.spawn(connection)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        })
    }

    /// Clients all over the chain read a block each, in turn, and are all stalled while Dana scans.
    fn crowd(&self, clients: u32) -> Result<()> {
        let start = |client: u32| 1 + client * 7 % (self.chain.tip / 2);
        let open = |client| {
            Grpc::with_window(self.grpc, 64 << 10)
                .start(SCAN_DATA, &range(start(client), self.chain.tip))
        };
        let mut calls: Vec<_> = (0..clients).map(open).collect();
        for turn in 0..2 {
            for (client, call) in (0..).zip(&mut calls) {
                self.check_message(start(client) + turn, false, call.next())?;
            }
        }
        self.dana()
    }

    /// The server's processor time during `work`, in nanoseconds for each of `blocks`.
    fn cost(&self, blocks: u32, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        let now = || {
            os::processor_time(&self.server.process.0).context("no processor time on this system")
        };
        let before = now()?;
        work()?;
        Ok((now()? - before).as_nanos().max(1) as f64 / f64::from(blocks))
    }
}

fn rows(suite: &mut Suite) -> Result<()> {
    let Some(binary) = Binary::find(suite, &ROWS.map(String::from))? else { return Ok(()) };
    if suite.settings.mode == Mode::Profile {
        return Ok(());
    }
    let workload = Workload::standard(workload::length(suite));
    let tweaks = workload.points.iter().map(|point| public(&libsecp::serialize(point)));
    let chain = Chain {
        // More than the server's cache holds, so that each pass reads the index.
        tip: suite.size(500, 20) as u32,
        tweaks: tweaks.collect::<Vec<_>>().leak(),
        paid_key: libsecp::x(&workload.outputs[0]),
    };
    suite.step("the index", |_| {
        let mut source = made_up_chain(1..=chain.tip, move |height| chain.block(height));
        Ok(IndexWriter::open(binary.path("index"))?.update(&mut source, &Job::new(), |_| {})?)
    })?;
    let bench = Bench::start(&binary, chain, suite.settings.plant_error)?;
    serving(suite, &bench)?;
    scanning(suite, &bench, &NamedWallet::from_file(binary.path("wallet.json"), [])?)
}

fn serving(suite: &mut Suite, bench: &Bench) -> Result<()> {
    let measured =
        |label, times| Measured::new(Label::new(label, Variable).batch(), &Samples::new(times));
    let add_rate = |record: &mut Record, goal: f64| {
        let rate = 1e9 / record.ours.ns_per_op;
        record.note(format!("{} a second", figure(rate))).goal(&format!("{goal}"), rate >= goal);
    };
    let blocks = bench.chain.tip;
    suite.table("The server's processor time for one block");
    if ROWS[..3].iter().any(|row| suite.wants(row)) {
        let [mut plain, mut cut, mut dana] = [vec![], vec![], vec![]];
        for _ in 0..suite.size(5, 1) {
            plain.push(suite.step(ROWS[0], |_| bench.cost(blocks, || bench.stream(false)))?);
            cut.push(suite.step(ROWS[1], |_| bench.cost(blocks, || bench.stream(true)))?);
            dana.push(suite.step(ROWS[2], |_| bench.cost(blocks, || bench.dana()))?);
        }
        let without = "koblitz, without cut-through";
        let mut record = Record::new(ROWS[0], measured("koblitz", plain.clone()), &[]);
        add_rate(&mut record, 500.0);
        suite.add(record);
        let mut record =
            Record::new(ROWS[1], measured("koblitz", cut), &[measured(without, plain)]);
        record.goal_cost(without, 2.0);
        suite.add(record);
        let mut record = Record::new(ROWS[2], measured("koblitz", dana), &[]);
        add_rate(&mut record, 100.0);
        suite.add(record);
    }
    if suite.wants(ROWS[3]) {
        let clients = suite.size(1000, 20) as u32;
        let cost =
            suite.step(ROWS[3], |_| bench.cost(2 * clients + blocks, || bench.crowd(clients)))?;
        let mut record = Record::new(ROWS[3], measured("koblitz", vec![cost]), &[]);
        let peak = os::peak_memory(&bench.server.process.0).map_or(f64::NAN, |it| it as f64 / 1e6);
        record.note(format!("peak {} MB", figure(peak))).goal("under 500 MB", peak < 500.0);
        suite.add(record);
    }
    Ok(())
}

fn scanning(suite: &mut Suite, bench: &Bench, wallet: &NamedWallet) -> Result<()> {
    let blocks = suite.size(100, 2);
    let step = suite.size(25, 2);
    let per_block = TRANSACTIONS as usize;
    let scan = |job: Job, mut source: Source| -> Result<Vec<u8>> {
        let mut txids = vec![];
        job.threads(1).scan(&mut source, &[wallet], |found, _| {
            txids.extend(found.iter().flat_map(|found| found.txid.to_wire()));
            Ok(())
        })?;
        Ok(txids)
    };
    suite.table("One row, on one thread");
    suite.race(ROWS[4], || {
        let total = blocks * per_block;
        let size = step * per_block;
        let heights =
            move |rows: std::ops::Range<usize>| rows.start / per_block..rows.end / per_block;
        let url = bench.server.light_url("grpc")?;
        let remote = move |rows| {
            let heights = heights(rows);
            let job =
                Job::new().from_height(heights.start as u32 + 1).to_height(heights.end as u32);
            scan(job, Source::open(url)?)
        };
        let batches: Vec<_> = (1..=blocks as u32).map(|at| bench.chain.batch(at)).collect();
        let local = move |rows| {
            let batches: Vec<_> = batches[heights(rows)].iter().cloned().map(Ok).collect();
            scan(Job::new(), Source::from_batches(batches))
        };
        let in_memory = "koblitz, compressed tweaks in memory";
        let joined = |parts: &[Vec<u8>]| Ok(parts.concat());
        let race = Race::new(ours(Constant).batch().chunks(total, size, remote, joined).outside());
        let local = Label::new(in_memory, Constant).batch().chunks(total, size, local, joined);
        Ok(race.peer(local).then(move |record, _| _ = record.goal_over(in_memory, 0.8)))
    })
}
