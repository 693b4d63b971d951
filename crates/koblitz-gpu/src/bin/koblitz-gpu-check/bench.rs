//! Rates through the public calls: packing, transfers, checks and confirmation are all timed.
//! They print as Markdown, for `docs/benchmarks.md`.

use std::io::{Write, stdout};
use std::time::Instant;

use koblitz::ecdsa::{self, HighS};
use koblitz::silent_payments::{Hit, Matcher};
use koblitz::{Backend, Message, batch};
use koblitz_gpu::Gpu;

use crate::checks::same;
use crate::samples::{Table, bytes, keypairs, payment, points, wallet};
use crate::{Outcome, no_fallback};

const PASSES: usize = 5;
/// Distinct items, which repeat to fill a call. No kernel gains from a repeat.
const DISTINCT: usize = 4096;
const GPU_BATCHES: usize = 16;
/// A CPU behind OpenCL only shows that the benchmark works.
const CPU_ITEMS: usize = 250;
/// One row in this many pays the wallet.
const PAYMENT_GAP: usize = 10_007;

pub fn run(gpu: &Gpu) -> Outcome {
    let count = match gpu.devices() {
        [device, ..] if !device.is_gpu() => CPU_ITEMS,
        devices => GPU_BATCHES * devices.len() * gpu.batch_rows(),
    };
    writeln!(
        stdout(),
        "\nMillions a second, with transfers, over {PASSES} calls of {count} items:\n"
    )?;
    writeln!(
        stdout(),
        "| {:40} |  Median |    Best |\n|{:-<42}|--------:|--------:|",
        "Operation",
        ""
    )?;
    scans(gpu, count)?;
    signatures(gpu, count)?;
    no_fallback(gpu)
}

/// Times a call after one to warm up. Every result must be the CPU's.
fn time<T: PartialEq>(
    name: &str,
    count: usize,
    expected: &[T],
    call: impl Fn() -> Vec<T>,
) -> Outcome {
    let mut rates = vec![];
    for _ in 0..=PASSES {
        let started = Instant::now();
        let got = call();
        rates.push(count as f64 / started.elapsed().as_secs_f64() / 1e6);
        same(&got[..], expected, &format!("results of {name}"))?;
    }
    let rates = &mut rates[1..];
    rates.sort_by(f64::total_cmp);
    writeln!(stdout(), "| {name:40} | {:7.3} | {:7.3} |", rates[PASSES / 2], rates[PASSES - 1])?;
    Ok(())
}

fn scans(gpu: &Gpu, count: usize) -> Outcome {
    let (plain, mut table) = (wallet(0, 0), Table::new());
    let (tweaks, others) = (points("tweak", DISTINCT), points("output", DISTINCT));
    for (row, (tweak, other)) in tweaks.iter().zip(&others).cycle().take(count).enumerate() {
        let other = other.x_only_public_key().0.to_byte_array();
        let last = if row % PAYMENT_GAP == 0 { payment(&plain, tweak, 0) } else { other };
        table.push(tweak, &[other, last]);
    }
    let hits: Vec<_> = (0..count).step_by(PAYMENT_GAP).map(|row| Hit { row, wallet: 0 }).collect();
    for (name, labels, compressed, whole_keys) in [
        ("scan rows: no label", 0, false, false),
        ("scan rows: 1 label", 1, false, false),
        ("scan rows: 10 labels", 10, false, false),
        ("scan rows: 1 label, compressed tweaks", 1, true, false),
        ("scan rows: 100,000 labels, whole keys", 100_000, false, true),
    ] {
        let (keys, rows) = (wallet(0, labels), table.rows(count, compressed, whole_keys));
        time(name, count, &hits, || gpu.find(&[&keys], &rows).unwrap_or_default())?;
    }
    Ok(())
}

fn signatures(gpu: &Gpu, count: usize) -> Outcome {
    fn filled<T>(count: usize, item: impl Fn(usize) -> T) -> Vec<T> {
        (0..count).map(|i| item(i % DISTINCT)).collect()
    }
    let signers = keypairs(DISTINCT);
    let digests: Vec<_> = (0..DISTINCT).map(|i| bytes("digest", i)).collect();
    let valid = vec![Ok(()); count];

    let items = filled(count, |i| (Message::from(digests[i]), &signers[i]));
    let made = filled(DISTINCT, |i| ecdsa::sign(digests[i], &signers[i].secret_key()));
    let claims = filled(count, |i| (made[i], digests[i].into(), signers[i].public_key()));
    time("ECDSA verifications", count, &valid, || gpu.verify_ecdsa(&claims, HighS::Reject))?;
    let expected = filled(count, |i| made[i]);
    time("ECDSA signatures, each verified", count, &expected, || gpu.sign_ecdsa(&items))?;

    let item = |i: usize| (&digests[i][..], &signers[i], digests[i]);
    let (items, made) =
        (filled(count, item), batch::sign_schnorr(Backend::best(), &filled(DISTINCT, item)));
    let claims = filled(count, |i| (made[i], &digests[i][..], signers[i].x_only_public_key().0));
    time("Schnorr verifications", count, &valid, || gpu.verify_schnorr(&claims))?;
    let expected = filled(count, |i| made[i]);
    time("Schnorr signatures, each verified", count, &expected, || gpu.sign_schnorr(&items))
}
