//! `koblitz coins` beside `koblitz scan`, and indexing with spends beside indexing without.

use std::fs;
use std::process::Command;

use anyhow::Result;
use koblitz_chain::{Index, IndexWriter, Job, Source};
use tempfile::TempDir;

use super::binary::Binary;
use crate::data::block::{self, Block, column};
use crate::data::chain::Chain;
use crate::data::numbers;
use crate::data::table::{self, ROWS_IN_A_BLOCK, Table};
use crate::data::workload::{self, Workload};
use crate::harness::Timing::{Constant, Variable};
use crate::harness::process::{self, Task};
use crate::harness::{Group, Label, Mode, Race, Record, Side, Suite};
use crate::peers::ours;
use crate::text::{counted, figure};

pub const GROUP: Group = Group {
    name: "coins",
    about: "coins and spends on one and ten million rows (slow; 3 GB of scratch space)",
    rows,
};

const SCAN: &str = "koblitz scan";
const FORMAT_1: &str = "koblitz, format 1";
const KINDS: [&str; 4] = ["coins", "coins --quick", "resume", "write"];

fn name(kind: &str, rows: usize) -> String {
    format!("{kind}, {}", counted(rows, "row"))
}

fn rows(suite: &mut Suite) -> Result<()> {
    let short = table::length(suite);
    index_real_blocks(suite, short)?;
    let sizes = [short, 10 * short];
    let names: Vec<_> = sizes.iter().flat_map(|&rows| KINDS.map(|kind| name(kind, rows))).collect();
    if suite.settings.mode == Mode::Profile {
        return Ok(());
    }
    let Some(binary) = Binary::find(suite, &names)? else { return Ok(()) };
    let table = Table::of(short, Workload::standard(workload::length(suite)));
    for rows in sizes {
        let chain = Chain::new(table, rows);
        suite.table("Writing one row to an index, with its tweak at hand");
        suite.race(&name("write", rows), || Ok(indexing(rows, move || Ok(chain.source()))))?;
        if !KINDS[..3].iter().any(|kind| suite.wants(&name(kind, rows))) {
            continue;
        }
        let folder = binary.path("index");
        IndexWriter::open(&folder)?.update(&mut chain.source(), &Job::new(), |_| {})?;
        let commands = Commands { binary: &binary, chain };
        suite.step(&name("coins", rows), |suite| commands.beside_scan(suite, table))?;
        suite.table("One run, with one new block");
        suite.race(&name("resume", rows), || commands.resumed())?;
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

fn index_real_blocks(suite: &mut Suite, rows: usize) -> Result<()> {
    let copies = rows.div_ceil(ROWS_IN_A_BLOCK);
    let name = format!("index {copies} copies of block 866342");
    suite.table("Indexing one row from block files, on all cores");
    if !Block::is_there() {
        suite.skip(&name, block::MISSING);
        return Ok(());
    }
    suite.race(&name, || {
        let folder = std::rc::Rc::new(TempDir::new()?);
        Block::load()?.write_chain(folder.path(), copies)?;
        let race = indexing(copies * ROWS_IN_A_BLOCK, move || Ok(Source::open(folder.path())?));
        Ok(race.then(|row, _| _ = row.goal_cost(FORMAT_1, 1.3)))
    })
}

/// Builds an index of `rows` rows in each format.
fn indexing<'a>(rows: usize, source: impl Fn() -> Result<Source> + Clone + 'a) -> Race<'a> {
    let side = |label: Label, has_spends: bool| {
        let source = source.clone();
        let run = move |_| {
            let folder = TempDir::new()?;
            let writer = IndexWriter::open(folder.path())?;
            let mut writer = if has_spends { writer } else { writer.without_spends() };
            writer.update(&mut source()?, &Job::new(), |_| {})?;
            Ok([writer.index().rows() as usize, writer.index().format_version() as usize])
        };
        let side = label.batch().chunks(rows, rows, run, |all| Ok(numbers(all[0])));
        side.expects(numbers([rows, 1 + usize::from(has_spends)]))
    };
    Race::new(side(ours(Variable), true)).peer(side(Label::new(FORMAT_1, Variable), false))
}

fn sorted_keys(csv: &[u8]) -> Result<Vec<u8>> {
    let mut keys = column(csv, "output_key")?;
    keys.as_chunks_mut::<32>().0.sort_unstable();
    Ok(keys)
}

/// Runs the binary on the scratch folder's index of `chain`.
#[derive(Clone, Copy)]
struct Commands<'a> {
    binary: &'a Binary,
    chain: Chain,
}

impl<'a> Commands<'a> {
    fn command(self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.binary.program);
        command.args(words).args(["--format", "csv", "--wallet", "wallet.json", "index"]);
        command.current_dir(self.binary.path(""));
        command
    }

    fn run(self, words: &[&str]) -> Result<Vec<u8>> {
        process::stdout(process::spawn(&mut self.command(words))?.wait_with_output()?)
    }

    fn coins(self, words: &'a [&str]) -> Side<'a> {
        let Chain { rows, .. } = self.chain;
        let run = move |_| self.run(words);
        let side = ours(Constant).batch().chunks(rows, rows, run, |all| sorted_keys(&all[0]));
        side.expects(self.chain.unspent().concat()).outside()
    }

    fn beside_scan(self, suite: &mut Suite, table: &Table) -> Result<()> {
        let rows = self.chain.rows;
        let run = move |_| self.run(&["scan"]);
        let keys = |all: &[Vec<u8>]| column(&all[0], "output_key");
        let scan = Label::new(SCAN, Constant).batch().chunks(rows, rows, run, keys);
        let scan = scan.expects(table.expected(0..rows)).outside();
        let sides = vec![self.coins(&["coins"]), self.coins(&["coins", "--quick"]), scan];
        let Some(measured) = suite.measure(&name("coins", rows), sides)? else { return Ok(()) };

        suite.table("One row, on all cores");
        let mut whole = Record::new(name("coins", rows), measured[0].clone(), &measured[2..]);
        let bytes = Index::open(self.binary.path("index"))?.bytes() as f64 / rows as f64;
        whole.goal_cost(SCAN, 1.15).note(format!("{} bytes a row", figure(bytes)));
        suite.add(whole);

        let mut quick =
            Record::new(name("coins --quick", rows), measured[1].clone(), &measured[2..]);
        quick.goal("7×", quick.peers[0].lower_ratio() >= 7.0);
        let task = Task {
            label: ours(Constant),
            command: self.command(&["coins", "--quick"]),
            operations: rows,
            results: sorted_keys,
            expected: &self.chain.unspent().concat(),
        };
        if let Some(peak) = process::run(task, vec![], &suite.settings)?.peak_bytes {
            quick.note(format!("peak memory {} MB", figure(peak as f64 / 1e6)));
        }
        suite.add(quick);
        Ok(())
    }

    fn resumed(self) -> Result<Race<'a>> {
        let saved = self.binary.path("saved.json");
        let state = self.binary.path("state.json");
        // An empty file is a new state.
        fs::write(&saved, "")?;
        let before = format!("--to={}", self.chain.tip() - 1);
        self.run(&["coins", "--state=saved.json", &before])?;
        let run = move |_| {
            fs::copy(&saved, &state)?;
            self.run(&["coins", "--state=state.json"])
        };
        let side = ours(Constant).chunks(1, 1, run, |all| sorted_keys(&all[0]));
        let race = Race::new(side.expects(self.chain.unspent().concat()).outside());
        Ok(race.then(|row, _| _ = row.goal("under 0.2 s", row.ours.ns_per_op < 0.2e9)))
    }
}
