//! Where one batch's time goes. The host waits after each launch and transfer, so nothing overlaps
//! and each figure includes that wait.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use koblitz_gpu::internals::open_timed;
use koblitz_gpu::{Options, Selection};

use crate::outcome::Outcome;
use crate::report::{Figure, Recorder};
use crate::timer::{SAMPLES, Timer};
use crate::workloads::{Form, Scan, Signatures};

type Steps = Receiver<(&'static str, Duration)>;

pub fn run(api: Selection, items: usize, timer: &Timer, recorder: &mut Recorder) -> Outcome {
    let (sender, steps) = channel();
    // A batch also has two planted items.
    let options = Options::new().batch_items(items + 2);
    let gpu = open_timed(&options, api, move |name, took| _ = sender.send((name, took)))?;
    let mut profile = |title: &str, call: &mut dyn FnMut() -> Outcome<Duration>| {
        recorder.table(&format!("Milliseconds a batch: {title}"))?;
        if !timer.has_time() {
            return recorder.row("all steps", None);
        }
        for (name, mut times) in sample(&steps, call)? {
            times.sort_by(f64::total_cmp);
            let figure = Figure { median: times[SAMPLES / 2], best: times[0], items };
            recorder.row(&format!("`{name}`"), Some(figure))?;
        }
        Ok(())
    };

    let mut scan = Scan::new(Form::USUAL);
    profile("scan with 1 label", &mut || scan.call(&gpu, items))?;
    let mut scan = Scan::new(Form { labels: 1000, compressed: true, whole_keys: true });
    profile("compressed tweaks, 1,000 labels", &mut || scan.call(&gpu, items))?;
    let signatures = Signatures::new();
    profile("ECDSA verification", &mut || signatures.verify_ecdsa(&gpu, items))?;
    profile("Schnorr signing, verified", &mut || signatures.sign_schnorr(&gpu, items))
}

/// Each step's total milliseconds in each of the samples, in the order of first use.
fn sample(
    steps: &Steps,
    call: &mut dyn FnMut() -> Outcome<Duration>,
) -> Outcome<Vec<(&'static str, [f64; SAMPLES])>> {
    // This call warms up. What it and the self-test have recorded is dropped.
    call()?;
    steps.try_iter().for_each(drop);

    let mut totals: Vec<(&str, [f64; SAMPLES])> = vec![];
    for sample in 0..SAMPLES {
        call()?;
        for (name, took) in steps.try_iter() {
            let at = totals.iter().position(|total| total.0 == name).unwrap_or(totals.len());
            if at == totals.len() {
                totals.push((name, [0.0; SAMPLES]));
            }
            totals[at].1[sample] += took.as_secs_f64() * 1e3;
        }
    }
    Ok(totals)
}
