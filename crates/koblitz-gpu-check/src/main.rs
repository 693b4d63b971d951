//! Tests a GPU against the CPU, times it and finds its best settings. It needs no files, no network
//! and no toolkit.

mod checks;
mod index;
mod kernels;
mod outcome;
mod rates;
mod report;
mod samples;
mod sweeps;
mod timer;
mod workloads;

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, Subcommand};
use koblitz::silent_payments::Matcher;
use koblitz_gpu::internals::{ptx, source};
use koblitz_gpu::{Gpu, Options, Selection};

use outcome::Outcome;
use report::{Recorder, Report};
use timer::Timer;

const DEFAULT_REPORT: &str = "koblitz-gpu-report.json";

/// Tests the best GPUs against the CPU, times them and finds their best settings, within eight
/// minutes. It prints Markdown, and saves the same as JSON.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    all: Run,
}

#[derive(Subcommand)]
enum Command {
    /// Only compare results with the CPU's
    Test(Devices),
    /// Only time and tune
    Bench(Run),
    /// Time the reading of an index into upload buffers, on one thread and with no device
    Host(Timing),
    /// Print a saved report as Markdown
    Markdown { report: PathBuf },
    /// Print the kernels for KOBLITZ_CUDA_PTX. This needs NVRTC, but no GPU
    Ptx {
        /// The oldest that they should run on, such as 80
        architecture: u32,
    },
    /// Print the kernels as a driver gets them
    Source {
        /// cuda, opencl or metal
        api: Selection,
    },
}

#[derive(clap::Args)]
struct Devices {
    /// gpu, cuda, opencl or metal
    #[arg(default_value = "gpu")]
    devices: Selection,
}

#[derive(clap::Args)]
struct Timing {
    /// The least time that a timed call takes
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    milliseconds: u64,
    /// Where to save the report [default for a whole run: koblitz-gpu-report.json]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Run {
    #[command(flatten)]
    devices: Devices,
    #[command(flatten)]
    timing: Timing,
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Outcome {
    let print = |text: &str| Ok(stdout().write_all(text.as_bytes())?);
    match cli.command {
        None => {
            let Run { devices, timing } = cli.all;
            let timer = Timer::start(timing.milliseconds);
            let path = timing.report.as_deref().unwrap_or(Path::new(DEFAULT_REPORT));
            Recorder::run(Some(path), |recorder| {
                let gpu = open(devices.devices, recorder)?;
                test(&gpu, recorder)?;
                bench(&gpu, &timer, recorder)
            })
        }
        Some(Command::Test(Devices { devices })) => {
            Recorder::run(None, |recorder| test(&open(devices, recorder)?, recorder))
        }
        Some(Command::Bench(Run { devices, timing })) => {
            let timer = Timer::start(timing.milliseconds);
            Recorder::run(timing.report.as_deref(), |recorder| {
                bench(&open(devices.devices, recorder)?, &timer, recorder)
            })
        }
        Some(Command::Host(timing)) => {
            let timer = Timer::start(timing.milliseconds);
            Recorder::run(timing.report.as_deref(), |recorder| index::host_only(&timer, recorder))
        }
        Some(Command::Markdown { report }) => print(&Report::read(&report)?.markdown()),
        Some(Command::Ptx { architecture }) => print(&ptx(architecture)?),
        Some(Command::Source { api: Selection::Only(api) }) => print(&source(api)),
        Some(Command::Source { .. }) => Err("name one of cuda, opencl and metal".into()),
    }
}

/// The devices' API by its own name, under which they get even the smallest call.
fn api_of(gpu: &Gpu) -> Selection {
    Selection::Only(gpu.devices()[0].api())
}

fn open(selection: Selection, recorder: &mut Recorder) -> Outcome<Gpu> {
    let started = Instant::now();
    let gpu = Gpu::open(selection)?;
    recorder.opened(&gpu, started.elapsed())?;
    Ok(if selection == api_of(&gpu) { gpu } else { Gpu::open(api_of(&gpu))? })
}

fn test(gpu: &Gpu, recorder: &mut Recorder) -> Outcome {
    checks::run(&Options::new().batch_items(checks::BATCH_ITEMS).open(api_of(gpu))?, recorder)
}

/// What matters most comes first, since the timer skips what would end too late.
fn bench(gpu: &Gpu, timer: &Timer, recorder: &mut Recorder) -> Outcome {
    rates::run(gpu, timer, recorder)?;
    kernels::run(api_of(gpu), gpu.batch_rows(), timer, recorder)?;
    let tuned = sweeps::run(gpu, api_of(gpu), timer, recorder)?;
    index::run(tuned.open(api_of(gpu))?, timer, recorder)
}
