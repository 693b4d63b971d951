//! Timing calls that are long enough to hide their start and their end.

use std::time::{Duration, Instant};

use crate::outcome::Outcome;
use crate::report::Figure;

/// No measurement starts after this, so that a run ends within eight minutes.
const LAST_START: Duration = Duration::from_secs(7 * 60);
/// The most memory that a call's items take. If such a call is still too short, it is repeated.
const MAX_BYTES: usize = 5 << 30;
const FEWEST_ITEMS: usize = 32;
pub const SAMPLES: usize = 3;

pub struct Timer {
    started: Instant,
    /// The least time that a timed call takes.
    pub call: Duration,
}

impl Timer {
    pub fn start(milliseconds: u64) -> Self {
        Self { started: Instant::now(), call: Duration::from_millis(milliseconds) }
    }

    pub fn has_time(&self) -> bool {
        self.started.elapsed() < LAST_START
    }

    /// Millions of items a second. `call` works on as many as it is given, and returns its time.
    pub fn rate(
        &self,
        item_bytes: usize,
        mut call: impl FnMut(usize) -> Outcome<Duration>,
    ) -> Outcome<Option<Figure>> {
        let most = MAX_BYTES / item_bytes;
        let mut items = FEWEST_ITEMS;
        // These calls also warm the device up.
        loop {
            if !self.has_time() {
                return Ok(None);
            }
            let share = call(items)?.as_secs_f64() / self.call.as_secs_f64();
            if share >= 1.0 || items == most {
                break;
            }
            items = most.min((items as f64 * (1.25 / share).min(8.0)) as usize);
        }
        self.rate_at(items, || call(items))
    }

    /// Millions of items a second, for a call of a fixed size.
    pub fn rate_at(
        &self,
        items: usize,
        mut call: impl FnMut() -> Outcome<Duration>,
    ) -> Outcome<Option<Figure>> {
        if !self.has_time() {
            return Ok(None);
        }
        let mut rates = [0.0; SAMPLES];
        for rate in &mut rates {
            let mut done = 0;
            let mut took = Duration::ZERO;
            while took < self.call {
                took += call()?;
                done += items;
            }
            *rate = done as f64 / took.as_secs_f64() / 1e6;
        }
        rates.sort_by(f64::total_cmp);
        Ok(Some(Figure { median: rates[SAMPLES / 2], best: rates[SAMPLES - 1], items }))
    }
}

/// A call's result and time.
pub fn timed<T>(call: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (call(), started.elapsed())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_50_million(items: usize) -> Outcome<Duration> {
        Ok(Duration::from_nanos(20 * items as u64))
    }

    #[test]
    fn calls_last_a_second_unless_memory_forbids() {
        let timer = Timer::start(1000);
        let figure = timer.rate(64, at_50_million).unwrap().unwrap();
        assert!((50_000_000..70_000_000).contains(&figure.items));
        let figure = timer.rate(1024, at_50_million).unwrap().unwrap();
        assert_eq!((figure.items, figure.median.round()), (5 << 20, 50.0));
    }

    #[test]
    fn nothing_starts_late() {
        let Some(started) = Instant::now().checked_sub(LAST_START) else { return };
        let timer = Timer { started, ..Timer::start(1) };
        assert!(timer.rate(64, |_| unreachable!()).unwrap().is_none());
        assert!(timer.rate_at(64, || unreachable!()).unwrap().is_none());
    }
}
