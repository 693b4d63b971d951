//! Tests a GPU against the CPU and then times it. It needs no files and no network.

mod bench;
mod checks;
mod samples;

use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Instant;

use koblitz_gpu::internals::{ptx, source};
use koblitz_gpu::{Gpu, Options, Selection};

const USAGE: &str = "\
Usage: koblitz-gpu-check [test|bench] [gpu|cuda|opencl|metal]
       koblitz-gpu-check ptx ARCHITECTURE
       koblitz-gpu-check source cuda|opencl|metal

With no command it tests the best GPUs against the CPU and then times them. `ptx 80` prints the
kernels for KOBLITZ_CUDA_PTX, and `source` prints them as a driver gets them.
";

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let args: Vec<_> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &[&str]) -> Outcome {
    let print = |text: &str| Ok(stdout().write_all(text.as_bytes())?);
    let (tests, times, rest) = match args {
        ["-h" | "--help"] => return print(USAGE),
        ["ptx", architecture] => {
            let number =
                architecture.parse().map_err(|_| "an architecture is a number, like 80")?;
            return print(&ptx(number)?);
        }
        ["source", name] => match name.parse()? {
            Selection::Only(api) => return print(&source(api)),
            _ => return Err(USAGE.into()),
        },
        ["test", rest @ ..] => (true, false, rest),
        ["bench", rest @ ..] => (false, true, rest),
        rest => (true, true, rest),
    };
    let selection = match rest {
        [] => Selection::Best,
        [name] => name.parse()?,
        _ => return Err(USAGE.into()),
    };

    let started = Instant::now();
    let mut gpu = Gpu::open(selection)?;
    writeln!(
        stdout(),
        "{gpu}: compiled and self-tested in {:.1} s",
        started.elapsed().as_secs_f64()
    )?;
    for device in gpu.devices() {
        writeln!(
            stdout(),
            "- {device}{}",
            if device.is_gpu() { "" } else { ", which is not a GPU" }
        )?;
    }
    // By its own name an API gets even the smallest call.
    let only = Selection::Only(gpu.devices()[0].api());
    if selection != only {
        gpu = Gpu::open(only)?;
    }
    if tests {
        checks::run(&Options::new().batch_items(checks::BATCH_ITEMS).open(only)?)?;
    }
    if times {
        bench::run(&gpu)?;
    }
    Ok(())
}

/// Fails if the CPU did a device's work, which would hide a fault and falsify a timing.
fn no_fallback(gpu: &Gpu) -> Outcome {
    match gpu.stats() {
        stats if stats.fallback_batches == 0 && stats.device_batches > 0 => Ok(()),
        stats => Err(format!("work fell back to the CPU: {stats:?}").into()),
    }
}
