//! Times the back ends, for CPUs on which the fixed rule of `Backend::best` may be wrong.

use alloc::vec::Vec;
use core::time::Duration;

use crate::hash::sha256;
use crate::silent_payments::{Matcher, Outputs, Rows, ScanKeys, Scanner, Tweaks};
use crate::{Backend, SecretKey, batch};

const ROWS: u8 = 128;
/// The quickest turn counts. Others may be spent on warming up, or lost to another thread.
const TURNS: usize = 5;

impl Backend {
    /// The time that each back end of this CPU takes to scan a row, fastest first.
    ///
    /// `clock` gives the time since any fixed moment, and should resolve a tenth of a millisecond.
    /// Each back end scans 640 rows of made-up, public data on the calling thread. A phone has
    /// cores of several kinds, so call this from the thread that will scan. In a tie, the order of
    /// [`available`](Self::available) stands. If the clock never moves, the time is
    /// `Duration::MAX`.
    ///
    /// ```
    /// use koblitz::{Backend, silent_payments::Scanner};
    ///
    /// let start = std::time::Instant::now();
    /// let (fastest, _) = Backend::measure(|| start.elapsed())[0];
    /// let scanner = Scanner::new(fastest);
    /// ```
    pub fn measure(mut clock: impl FnMut() -> Duration) -> Vec<(Self, Duration)> {
        let key = |seed| SecretKey::from_secret_bytes(sha256(&[seed])).expect("these are valid");
        let points = batch::public_keys(Self::best(), &(0..ROWS).map(key).collect::<Vec<_>>());
        let keys = ScanKeys::new(&key(ROWS), &points[0], &points[1..2]);
        let tweaks: Vec<_> = points.iter().map(Tweaks::raw).collect();
        let offsets: Vec<_> = (0..=u32::from(ROWS)).collect();
        let outputs = Outputs::Prefixes(&[0; ROWS as usize]);
        let rows = Rows::new(Tweaks::Raw(&tweaks), &offsets, outputs).expect("one output a row");

        // Without optimisation vectors cannot win, and could overflow the stack.
        let count = if cfg!(koblitz_unoptimised) { 1 } else { usize::MAX };
        let backends = Self::available().take(count);
        let mut times: Vec<_> = backends.map(|backend| (backend, Duration::MAX)).collect();
        for _ in 0..TURNS {
            for (backend, least) in &mut times {
                let start = clock();
                let _ = core::hint::black_box(Scanner::new(*backend).find(&[&keys], &rows));
                // A coarse clock may not have moved.
                if let Some(time) = clock().checked_sub(start).filter(|time| !time.is_zero()) {
                    *least = (*least).min(time / ROWS.into());
                }
            }
        }
        times.sort_by_key(|&(_, time)| time);
        times
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quickest_turn_decides() {
        let mut backends: Vec<_> = Backend::available().collect();
        // On this clock later back ends are quicker, but only in the third turn.
        // In the fourth it stands still.
        let mut now = Duration::ZERO;
        let mut readings = 0;
        let times = Backend::measure(|| {
            let turn = readings / 2 / backends.len();
            let place = readings / 2 % backends.len();
            let micros = if turn == 2 {
                20 - place
            } else if turn == 3 {
                0
            } else {
                100 + place
            };
            now += Duration::from_micros(micros as u64) * ROWS.into();
            readings += 1;
            now
        });
        backends.reverse();
        assert!(times.iter().map(|(backend, _)| backend).eq(&backends));
        assert_eq!(times.last(), Some(&(Backend::best(), Duration::from_micros(20))));
    }
}
