//! Tries values of each setting in turn on the usual scan, and keeps the best for the next sweep.

use koblitz::silent_payments::Matcher;
use koblitz_gpu::{Gpu, Options, Selection};

use crate::outcome::Outcome;
use crate::report::Recorder;
use crate::timer::Timer;
use crate::workloads::{Form, Scan};

/// A value must beat the default by this factor, or the gain may be noise.
const CLEAR_GAIN: f64 = 1.02;
/// For Metal, which does not tell. Apple's GPUs have from 7 to 80.
const ASSUMED_MULTIPROCESSORS: u32 = 16;

struct Sweep {
    variable: &'static str,
    set: fn(Options, usize) -> Options,
    values: Vec<usize>,
}

/// Returns the best settings.
pub fn run(gpu: &Gpu, api: Selection, timer: &Timer, recorder: &mut Recorder) -> Outcome<Options> {
    let units = gpu.devices()[0].multiprocessors().unwrap_or(ASSUMED_MULTIPROCESSORS) as usize;
    // The default takes under a tenth of a second, so four times as much is clear of a watchdog.
    // Only a GPU with gigabytes of memory is fast enough for the largest default.
    let batch = gpu.batch_rows().next_power_of_two();
    let sweeps = [
        Sweep {
            variable: "KOBLITZ_GPU_RESIDENT_THREADS",
            set: Options::resident_threads,
            values: [128, 256, 384, 512].map(|threads| threads * units).into(),
        },
        Sweep {
            variable: "KOBLITZ_GPU_BATCH_ITEMS",
            set: Options::batch_items,
            values: vec![batch / 4, batch / 2, batch * 2, batch * 4],
        },
        Sweep { variable: "KOBLITZ_GPU_QUEUES", set: Options::queues, values: vec![1, 2, 8] },
    ];

    let mut scan = Scan::new(Form::USUAL);
    let mut measure = |options: &Options| {
        if !timer.has_time() {
            return Ok(None);
        }
        let gpu = options.open(api)?;
        timer.rate(Form::USUAL.row_bytes(), |count| scan.call(&gpu, count))
    };
    let mut tuned = Options::new();
    let mut chosen = vec![];
    recorder.table("Millions of rows a second, by setting")?;
    let untuned = measure(&tuned)?;
    recorder.row("as opened", untuned)?;
    let mut to_beat = untuned.map_or(0.0, |figure| figure.median * CLEAR_GAIN);

    for Sweep { variable, set, values } in sweeps {
        let mut best = None;
        for value in values {
            let name = format!("`{variable}={value}`");
            let figure = measure(&set(tuned.clone(), value))?;
            recorder.row(&name, figure)?;
            if let Some(figure) = figure.filter(|figure| figure.median > to_beat) {
                to_beat = figure.median;
                best = Some((value, name));
            }
        }
        if let Some((value, name)) = best {
            tuned = set(tuned, value);
            to_beat *= CLEAR_GAIN;
            chosen.push(name);
        }
    }
    recorder.conclude(match &chosen[..] {
        [] => "No setting was clearly faster.".into(),
        _ => {
            format!("Each sweep kept the best of those before it. Fastest: {}.", chosen.join(", "))
        }
    })?;
    Ok(tuned)
}
