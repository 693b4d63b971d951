//! Measures koblitz beside its peers, and checks that all sides computed the same results.
//!
//! `docs/benchmarks/method.md` describes the method. Each file in `groups` holds one group of rows.

mod data;
mod files;
mod groups;
mod harness;
mod peers;
mod report;
mod text;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;

use files::write;
use harness::{Filters, Mode, Outcome, Settings, Suite};
use report::{Machine, chart, compare, markdown, pages, results, table};

/// The exit status when `--compare` finds a ratio that fell.
const FELL: u8 = 3;

/// Measures koblitz beside its peers, and checks that all sides computed the same results
#[derive(Parser)]
#[command(after_help = groups::help())]
struct Args {
    /// Groups, or parts of rows' names, such as `scan`, `ecdsa` or `batch/schnorr` [default: all]
    filters: Vec<String>,
    /// Check every result, with small inputs and too few samples to trust the times
    #[arg(long)]
    quick: bool,
    /// Print Markdown tables
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print an array of objects, one a row
    #[arg(long)]
    json: bool,
    /// Draw the headline rows' ratios to libsecp256k1
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// Profile koblitz's side of the first row that matches, instead of timing anything
    #[arg(long, value_name = "FILE.svg", conflicts_with_all = ["markdown", "json", "chart", "compare", "docs"])]
    flamegraph: Option<PathBuf>,
    /// Flag ratios that fell by more than the noise since this `--json` output (exit status 3)
    #[arg(long, value_name = "OLD.json")]
    compare: Option<PathBuf>,
    /// Save these groups in this CPU's results file, and rewrite the pages in docs
    #[arg(long, conflicts_with_all = ["quick", "rows"])]
    docs: bool,
    /// This CPU's name in results and pages, such as "AMD Zen 4" [default: what it calls itself]
    #[arg(long, value_name = "NAME")]
    cpu: Option<String>,
    /// Rewrite the pages in docs from the results files, and measure nothing
    #[arg(long, exclusive = true)]
    pages: bool,
    /// The `koblitz` binary to measure [default: build it; with --quick, take the last build]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Cut the standard workload to this many rows, for an emulator
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(16..=10_000))]
    rows: Option<u16>,
    /// Flip one bit of each of koblitz's results, to show that the run then fails
    #[arg(long)]
    plant_error: bool,
}

fn flame_graph(settings: &Settings, filters: &Filters, path: &Path) -> Result<()> {
    let mut suite =
        Suite::new(Settings { mode: Mode::Profile, ..settings.clone() }, filters.clone());
    for group in groups::ALL {
        suite.run(group)?;
        if let Some(svg) = suite.take_flame_graph() {
            return write(path, svg);
        }
    }
    anyhow::bail!("no row that can run here matches the filters")
}

fn run(args: Args) -> Result<ExitCode> {
    if args.pages {
        return pages::rewrite().map(|()| ExitCode::SUCCESS);
    }
    let settings = Settings {
        mode: if args.quick { Mode::Quick } else { Mode::Full },
        binary: args.binary,
        rows: args.rows.map(usize::from),
        plant_error: args.plant_error,
    };
    let filters = Filters::new(&args.filters, groups::ALL);
    if let Some(path) = &args.flamegraph {
        return flame_graph(&settings, &filters, path).map(|()| ExitCode::SUCCESS);
    }
    if args.docs {
        ensure!(filters.are_groups(), "--docs takes whole groups only");
        ensure!(!cfg!(debug_assertions), "--docs needs a --release build");
    }
    let old = args.compare.as_deref().map(report::read_records).transpose()?;

    let machine = Machine::describe(args.cpu, args.quick);
    let mut out = io::stdout();
    let is_table = !args.json && !args.markdown;
    if is_table {
        writeln!(out, "{machine}\n{}", table::LEGEND)?;
    }
    let mut suite = Suite::new(settings.clone(), filters);
    let mut all = vec![];
    let mut any_matched = false;
    for group in groups::ALL {
        let start = Instant::now();
        let outcomes = suite.run(group)?;
        if outcomes.is_empty() {
            continue;
        }
        let mut records: Vec<_> = outcomes.iter().filter_map(Outcome::record).cloned().collect();
        records.iter_mut().for_each(|record| machine.sign(record));
        if is_table {
            write!(out, "{}", table::render(group.name, &outcomes))?;
        } else {
            table::skipped(&outcomes).for_each(|line| eprintln!("{line}"));
        }
        if args.markdown {
            let tables = markdown::render(&records.iter().collect::<Vec<_>>());
            writeln!(out, "## {}\n\n{tables}", group.name)?;
        }
        if args.docs {
            results::save(&records)?;
            if group.name == "scan" {
                let row = Filters::new(&["scan/standard workload".into()], groups::ALL);
                flame_graph(&settings, &row, &pages::flame_graph(&machine.cpu))?;
            }
            pages::rewrite()?;
        }
        eprintln!("{}: all sides agree ({:.0} s)", group.name, start.elapsed().as_secs_f64());
        any_matched = true;
        all.extend(records);
    }
    ensure!(any_matched, "no row matches {:?}\n\n{}", args.filters, groups::help());

    if args.json {
        write!(out, "{}", report::json(&all)?)?;
    }
    if let Some(path) = &args.chart {
        write(path, chart::render(&all)?)?;
    }
    if let Some(old) = old {
        let verdict = compare::compare(&old, &all)?;
        eprint!("{verdict}");
        if !verdict.fell.is_empty() {
            return Ok(FELL.into());
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Args::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
