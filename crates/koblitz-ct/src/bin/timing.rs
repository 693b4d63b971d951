//! Times operations with one fixed key against random keys, and applies Welch's t-test, after
//! Reparaz, Balasch and Verbauwhede's dudect. It runs the code as shipped, on the real CPU.
//!
//! `timing [SECONDS]` spends that long on each operation. The result is advice: noise, and a clock
//! speed that follows power use, can raise t, and a low t proves nothing.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use koblitz::rand_core::{Rng, SeedableRng};
use koblitz::silent_payments::{Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use koblitz::{Backend, Message, Point, Scalar, SecretKey, batch, ecdh, ecdsa, schnorr};
use rand_chacha::ChaCha20Rng;

/// Above this, the two kinds of key almost surely differ in time.
const THRESHOLD: f64 = 10.0;
const ROUND: usize = 64;
const BATCH: usize = 16;

/// A time in nanoseconds, and whether the key was the fixed one.
type Sample = (f64, bool);

/// Welch's t between the two classes, or 0 if either has too few samples.
fn welch(samples: &[Sample]) -> f64 {
    let [(mean_a, error_a), (mean_b, error_b)] = [false, true].map(|class| {
        let times = samples.iter().filter(|sample| sample.1 == class).map(|sample| sample.0);
        let count = times.clone().count() as f64;
        let mean = times.clone().sum::<f64>() / count;
        (mean, times.map(|time| (time - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
    });
    let t = (mean_a - mean_b).abs() / (error_a + error_b).sqrt();
    if t.is_nan() { 0.0 } else { t }
}

/// The largest t over several cuts of the slow tail, which holds most of the noise.
fn largest_t(samples: &mut [Sample]) -> f64 {
    samples.sort_by(|a, b| a.0.total_cmp(&b.0));
    let cuts = [50, 75, 90, 99, 100].map(|percent| samples.len() * percent / 100);
    cuts.into_iter().map(|cut| welch(&samples[..cut])).fold(0.0, f64::max)
}

/// Times `operation` on what `prepare` makes of each key, prints the row, and returns its t.
fn measure<I, O>(
    name: &str,
    budget: Duration,
    prepare: impl Fn(SecretKey) -> I,
    operation: impl Fn(&I) -> O,
) -> f64 {
    let mut rng = ChaCha20Rng::seed_from_u64(0);
    // Nearly all of its digits are zero, which is where shortcuts show.
    let fixed = SecretKey::try_from(Scalar::from(3)).unwrap();
    let mut samples = Vec::new();
    let start = Instant::now();
    while start.elapsed() < budget {
        // A whole round is prepared first, so that preparation leaves no trace on the timing.
        let draw = |_| {
            let random = SecretKey::new(&mut rng);
            let is_fixed = rng.next_u32() & 1 == 1;
            (prepare(if is_fixed { fixed.clone() } else { random }), is_fixed)
        };
        for (input, is_fixed) in &(0..ROUND).map(draw).collect::<Vec<_>>() {
            let start = Instant::now();
            black_box(operation(black_box(input)));
            samples.push((start.elapsed().as_nanos() as f64, *is_fixed));
        }
    }
    let t = largest_t(&mut samples);
    let verdict = if t > THRESHOLD { "time depends on the key" } else { "no difference found" };
    println!("{name:<32} {:>9} {t:>8.1}  {verdict}", samples.len());
    t
}

fn main() -> ExitCode {
    let seconds = std::env::args().nth(1).map_or(Some(5.0), |text| text.parse().ok());
    let Some(budget) = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) else {
        eprintln!("usage: timing [SECONDS for each operation]");
        return ExitCode::from(2);
    };
    let digest = Message::from_digest([7; 32]);
    let peer = SecretKey::from_secret_bytes([9; 32]).unwrap().public_key();
    let x = peer.x_only_public_key().0.to_byte_array();
    let same = |key| key;

    println!("{:<32} {:>9} {:>8}", "operation", "samples", "t");
    measure("public key", budget, same, SecretKey::public_key);
    measure("scalar inversion", budget, Scalar::from, |scalar| scalar.invert());
    measure("ECDSA signing", budget, same, |key| ecdsa::sign(digest, key));
    let pair = |key: SecretKey| key.keypair();
    measure("Schnorr signing", budget, pair, |pair| schnorr::sign_no_aux_rand(&x, pair));
    measure("ECDH", budget, same, |key| ecdh::SharedSecret::new(&peer, key));
    measure("x-only ECDH", budget, same, |key| ecdh::shared_x_from_bytes(&x, key));

    for backend in Backend::available() {
        let copies = |key| vec![key; BATCH];
        let create = |keys: &Vec<_>| batch::public_keys(backend, keys);
        measure(&format!("batch public keys, {backend}"), budget, copies, create);
        let exchange = |key: &SecretKey| batch::shared_secrets(backend, &[(peer, key); BATCH]);
        measure(&format!("batch ECDH, {backend}"), budget, same, exchange);
    }

    // Fresh rows for each sample: t_k is public and indexes a table, so it must not repeat.
    let counter = std::cell::Cell::new(Scalar::ONE);
    let scan_input = |key| {
        let next = |_| SecretKey::try_from(counter.replace(counter.get() + Scalar::ONE)).unwrap();
        let tweaks = batch::public_keys(Backend::best(), &(0..BATCH).map(next).collect::<Vec<_>>());
        let tweaks: Vec<_> = tweaks.iter().map(|tweak| tweak.serialize()).collect();
        (ScanKeys::new(&key, &peer, &[]), tweaks)
    };
    for backend in Backend::available() {
        measure(&format!("scan, {backend}"), budget, scan_input, |(keys, tweaks)| {
            let rows = Rows::new(Tweaks::Compressed(tweaks), &[0; BATCH + 1], Outputs::Keys(&[]));
            Scanner::new(backend).find(&[keys], &rows.unwrap()).unwrap()
        });
    }

    let leaky = |scalar: &Scalar| Point::from(peer).mul_vartime(scalar);
    if measure("control: variable-time k·P", budget, Scalar::from, leaky) <= THRESHOLD {
        eprintln!("the control's leak went unseen, so this run shows nothing");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn welch_matches_a_worked_example() {
        // Means 2 and 6, variances 1 and 4.
        let samples = [(1., false), (2., false), (3., false), (4., true), (6., true), (8., true)];
        assert!((welch(&samples) - 4.0 / (5.0f64 / 3.0).sqrt()).abs() < 1e-12);
    }

    #[test]
    fn outliers_do_not_hide_a_small_shift() {
        let samples = |shift: f64| {
            let mut rng = ChaCha20Rng::seed_from_u64(1);
            let sample = |i: u32| {
                let noise = f64::from(rng.next_u32() % if i % 50 < 2 { 1_000_000 } else { 100 });
                (noise + shift * f64::from(i % 2), i % 2 == 1)
            };
            (0..20_000).map(sample).collect::<Vec<_>>()
        };
        assert!(largest_t(&mut samples(0.0)) < THRESHOLD);
        assert!(largest_t(&mut samples(10.0)) > THRESHOLD);
    }
}
