//! Sets of positions.

use std::ops::Range;

/// Ascending ranges that are neither empty nor overlapping.
#[derive(Clone, Debug, PartialEq)]
pub struct Spans(Vec<Range<u64>>);

impl Spans {
    pub fn new(span: Range<u64>) -> Self {
        Self((!span.is_empty()).then_some(span).into_iter().collect())
    }

    pub fn first(&self) -> Option<Range<u64>> {
        self.0.first().cloned()
    }

    /// The first run of positions that is also in `span`.
    pub fn overlap(&self, span: &Range<u64>) -> Option<Range<u64>> {
        let common = |own: &Range<u64>| own.start.max(span.start)..own.end.min(span.end);
        self.0.iter().map(common).find(|common| !common.is_empty())
    }

    pub fn remove(&mut self, span: &Range<u64>) {
        let around = |own: &Range<u64>| {
            [own.start..own.end.min(span.start), own.start.max(span.end)..own.end]
        };
        self.0 = self.0.iter().flat_map(around).filter(|part| !part.is_empty()).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_agree_with_a_plain_set() {
        let all = || (0..8).flat_map(|start| (start + 1..=8).map(move |end| start..end));
        for (a, b) in all().flat_map(|a| all().map(move |b| (a.clone(), b))) {
            let mut spans = Spans::new(1..7);
            spans.remove(&a);
            let left = |n: &u64| !a.contains(n);
            let first_common = (1..7).filter(left).find(|n| b.contains(n));
            assert_eq!(spans.overlap(&b).map(|common| common.start), first_common);
            spans.remove(&b);
            let expected = (1..7).filter(left).filter(|n| !b.contains(n));
            assert!(spans.0.iter().cloned().flatten().eq(expected));
        }
    }
}
