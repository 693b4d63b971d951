//! Cutting a call into batches that a device has room for.

use std::ops::Range;

/// A run of items. One that does not fit is a single item that is too large for a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub items: Range<usize>,
    pub fits: bool,
}

/// Splits `0..len` into runs of at most `max_items`, whose weights sum to at most `max_weight`.
pub fn split(
    len: usize,
    max_items: usize,
    max_weight: usize,
    weight: impl Fn(usize) -> usize,
) -> Vec<Run> {
    let mut runs = vec![];
    let mut start = 0;
    while start < len {
        let mut end = start + 1;
        let mut total = weight(start);
        while end < len.min(start + max_items) && total.saturating_add(weight(end)) <= max_weight {
            total += weight(end);
            end += 1;
        }
        runs.push(Run { items: start..end, fits: total <= max_weight });
        start = end;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_respect_both_limits_and_isolate_what_is_too_large() {
        let weights = [0, 0, 0, 4, 6, 1, usize::MAX, 0, 11];
        let runs = split(weights.len(), 3, 10, |i| weights[i]);
        let runs: Vec<_> = runs.into_iter().map(|run| (run.items, run.fits)).collect();
        let expected =
            [(0..3, true), (3..5, true), (5..6, true), (6..7, false), (7..8, true), (8..9, false)];
        assert_eq!(runs, expected);
    }
}
