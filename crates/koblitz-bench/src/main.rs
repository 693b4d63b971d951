//! Measures koblitz beside its peers, and checks that all sides computed the same results.
//!
//! `docs/benchmarks.md` describes the method. Each file in `groups` holds one group of rows.

mod data;
mod groups;
mod harness;
mod peers;
mod report;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use harness::{Filters, Mode, Outcome, Settings, Suite};
use report::{Machine, chart, compare, markdown, page, table};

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
    /// Rewrite these groups' tables in docs/benchmarks.md, with the chart and the flame graph
    #[arg(long, conflicts_with_all = ["quick", "rows"])]
    docs: bool,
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

/// The root of the checkout that this program was built from.
fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("it is crates/koblitz-bench")
}

fn write(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn flame_graph(settings: &Settings, filters: &[String], path: &Path) -> Result<()> {
    let mut suite = Suite::new(Settings { mode: Mode::Profile, ..settings.clone() }, filters);
    for group in groups::ALL {
        suite.run(group)?;
        if let Some(svg) = suite.take_flame_graph() {
            return write(path, svg);
        }
    }
    anyhow::bail!("no row that can run here matches {filters:?}")
}

fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings {
        mode: if args.quick { Mode::Quick } else { Mode::Full },
        binary: args.binary,
        rows: args.rows.map(usize::from),
        plant_error: args.plant_error,
    };
    if let Some(path) = &args.flamegraph {
        return flame_graph(&settings, &args.filters, path).map(|()| ExitCode::SUCCESS);
    }
    if args.docs {
        ensure!(Filters::are_groups(&args.filters), "--docs takes whole groups only");
        ensure!(!cfg!(debug_assertions), "--docs needs a --release build");
    }
    let old = args.compare.as_deref().map(report::read_records).transpose()?;

    let (machine, mut out) = (Machine::describe(args.quick), io::stdout());
    let is_table = !args.json && !args.markdown;
    if is_table {
        writeln!(out, "{machine}\n{}", table::LEGEND)?;
    }
    let mut suite = Suite::new(settings.clone(), &args.filters);
    let mut all = vec![];
    for group in groups::ALL {
        let start = Instant::now();
        let outcomes = suite.run(group)?;
        if outcomes.is_empty() {
            continue;
        }
        if is_table {
            write!(out, "{}", table::render(group.name, &outcomes))?;
        } else if args.markdown {
            writeln!(out, "## {}\n\n{}", group.name, markdown::render(&outcomes, &machine))?;
        } else {
            table::skipped(&outcomes).for_each(|line| eprintln!("{line}"));
        }
        if args.docs {
            page::update(group.name, &outcomes, &machine)?;
            if group.name == "scan" {
                let row = ["scan/standard workload".into()];
                flame_graph(&settings, &row, &page::asset("flamegraph.svg"))?;
            }
        }
        eprintln!("{}: all sides agree ({:.0} s)", group.name, start.elapsed().as_secs_f64());
        all.extend(outcomes);
    }
    ensure!(!all.is_empty(), "no row matches {:?}\n\n{}", args.filters, groups::help());

    let records: Vec<_> = all.iter().filter_map(Outcome::record).cloned().collect();
    if args.json {
        write!(out, "{}", report::json(&records, &machine)?)?;
    }
    if let Some(path) = &args.chart {
        write(path, chart::render(&records, &machine.cpu)?)?;
    }
    if let Some(old) = old {
        let verdict = compare::compare(&old, &records)?;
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
