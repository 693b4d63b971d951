//! Sides take turns in short chunks of equal length, so that all meet the same noise.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{Mode, Side, heap};

const SHORTEST_CHUNK: Duration = Duration::from_millis(1);
/// Chunks are as long as the slowest side's single call, up to this.
const LONGEST_CHUNK: Duration = Duration::from_millis(40);
/// A call this long spans the noise by itself.
const ONCE_IS_ENOUGH: Duration = Duration::from_secs(4);
const CALIBRATIONS: usize = 3;
const TIME_FOR_A_SIDE: Duration = Duration::from_millis(80);
/// The floor on rounds lies in this range, by how many of the slowest calls fit in the next time.
const FEWEST_ROUNDS: [usize; 2] = [3, 9];
const TIME_FOR_SLOW_CALLS: Duration = Duration::from_secs(2);

/// What one side's chunks cost.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// Nanoseconds an operation, for each chunk.
    pub times: Vec<f64>,
    pub(super) operations: u64,
    /// Allocations and their bytes, unless the work was in another process.
    pub(super) heap: Option<[u64; 2]>,
}

impl Samples {
    pub fn new(times: Vec<f64>) -> Self {
        Self { times, ..Self::default() }
    }

    /// Times one chunk.
    pub(super) fn take(&mut self, side: &mut Side, calls: usize) -> Result<Duration> {
        let before = heap::totals();
        let start = Instant::now();
        let operations = side.work.run(calls);
        let time = start.elapsed();
        let after = heap::totals();
        let operations = operations.with_context(|| side.label.library.clone())? * side.weight;
        self.times.push(time.as_nanos() as f64 / operations as f64);
        self.operations += operations as u64;
        if side.heap {
            let totals = self.heap.get_or_insert_default();
            *totals = [0, 1].map(|i| totals[i] + after[i] - before[i]);
        }
        Ok(time)
    }
}

/// Warms a side up, and returns the seconds that a call takes.
pub(super) fn warm_up(side: &mut Side, mode: Mode) -> Result<f64> {
    if mode == Mode::Full && side.passes > 1 {
        side.work.run(side.calls * side.passes.div_ceil(4))?;
    }
    // One call that lost the CPU must not set the chunk's length, so short calls get several tries.
    let mut calls = 1;
    let mut tries = 0;
    let mut best = f64::MAX;
    while tries < CALIBRATIONS {
        let time = Samples::default().take(side, calls)?;
        best = best.min(time.as_secs_f64() / calls as f64);
        if best * (2 * calls) as f64 >= SHORTEST_CHUNK.as_secs_f64() {
            tries += if time > 2 * LONGEST_CHUNK { CALIBRATIONS } else { 1 };
        } else {
            calls *= 2;
        }
    }
    Ok(best)
}

/// Times the sides in turns, until each has been over all its inputs.
pub fn interleave(sides: &mut [Side], mode: Mode) -> Result<Vec<Samples>> {
    let per_call = sides.iter_mut().map(|side| warm_up(side, mode)).collect::<Result<Vec<_>>>()?;
    let slowest = Duration::from_secs_f64(per_call.iter().copied().fold(0.0, f64::max));
    let chunk = slowest.clamp(SHORTEST_CHUNK, LONGEST_CHUNK);
    let calls: Vec<_> = per_call
        .iter()
        .map(|time| (chunk.as_secs_f64() / time).round().max(1.0) as usize)
        .collect();

    let is_full = mode == Mode::Full;
    let needed: Vec<_> = (sides.iter().zip(&calls))
        .map(|(side, &calls)| {
            (side.calls * if is_full { side.passes } else { 1 }).div_ceil(calls) * side.rest
        })
        .collect();
    let fitting = TIME_FOR_SLOW_CALLS.div_duration_f64(slowest) as usize;
    let fewest = fitting.clamp(FEWEST_ROUNDS[0], FEWEST_ROUNDS[1]);
    let fewest = fewest.max(TIME_FOR_A_SIDE.div_duration_f64(chunk) as usize);
    let fewest = if is_full && slowest < ONCE_IS_ENOUGH { fewest } else { 1 };
    let rounds = needed.iter().copied().fold(fewest, usize::max);

    let mut samples = vec![Samples::default(); sides.len()];
    for round in 0..rounds {
        // Going first, or after a side that emptied the caches, falls to each in turn.
        let mut order: Vec<_> = (0..sides.len()).collect();
        if round % 2 == 1 {
            order.reverse();
        }
        for at in order {
            if round % sides[at].rest == 0 && (is_full || round < needed[at]) {
                samples[at].take(&mut sides[at], calls[at])?;
            }
        }
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::{Label, Measured, Timing};

    #[test]
    fn allocations_are_counted() {
        let label = Label::new("boxes", Timing::Variable);
        let mut sides = [label.clone().each(0..8u8, |&n| vec![n; 1000], Vec::clone)];
        let samples = interleave(&mut sides, Mode::Quick).unwrap();
        let measured = Measured::new(label, &samples[0]);
        // Other tests allocate at the same time, so only the lower bounds are certain.
        assert!(measured.allocs_per_op >= Some(1.0) && measured.bytes_per_op >= Some(1000.0));
    }
}
