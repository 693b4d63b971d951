//! Which heights have been scanned for payments, and how thoroughly.

use std::ops::RangeInclusive;

use koblitz_chain::internals::{Skip, SourceKind};
use koblitz_chain::{BlockId, NamedWallet};
use serde::{Deserialize, Serialize};

/// A block with this many on top is not expected to be replaced. If it is, more is scanned again.
const BURIED: u32 = 100;

/// How thorough a scan is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Depth {
    /// For each wallet, the first and last of each run of labels, ascending.
    labels: Vec<Vec<(u32, u32)>>,
    /// Transactions that were wholly spent as of this block were skipped.
    pub spent_by: Option<BlockId>,
    dust: u64,
    source: SourceKind,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Span {
    first: u32,
    last: u32,
    depth: Depth,
}

/// Ascending spans that do not overlap. There may be gaps.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coverage(Vec<Span>);

impl Depth {
    pub fn new(wallets: &[&NamedWallet], dust: u64, source: SourceKind) -> Self {
        let runs = |named: &&NamedWallet| {
            let runs = named.wallet().labels().chunk_by(|a, b| a + 1 == *b);
            runs.map(|run| (run[0], run[run.len() - 1])).collect()
        };
        Self { labels: wallets.iter().map(runs).collect(), spent_by: None, dust, source }
    }

    pub fn with_spent_by(&self, spent_by: Option<BlockId>) -> Self {
        Self { spent_by, ..self.clone() }
    }

    pub fn skip(&self) -> Skip {
        Skip { spent_by: self.spent_by.map(|block| block.height), dust: self.dust }
    }

    fn is_remote(&self) -> bool {
        self.source == SourceKind::Remote
    }

    /// Whether it finds all that `other` does.
    fn includes(&self, other: &Self) -> bool {
        let has_run = |runs: &[(u32, u32)], (first, last): (u32, u32)| {
            let below = &runs[..runs.partition_point(|run| run.0 <= first)];
            below.last().is_some_and(|run| last <= run.1)
        };
        let mut labels = self.labels.iter().zip(&other.labels);
        labels.all(|(ours, theirs)| theirs.iter().all(|&run| has_run(ours, run)))
            && self.skip().spent_by <= other.skip().spent_by
            && self.dust <= other.dust
            && self.is_remote() <= other.is_remote()
    }

    /// A depth that both reach, if it is no less than a quick scan as of `tip` asks for.
    fn joined(&self, other: &Self, tip: u32) -> Option<Self> {
        let blocks = [self.spent_by, other.spent_by];
        let is_buried = |block: &Option<BlockId>| {
            block.is_some_and(|block| tip.saturating_sub(block.height) >= BURIED)
        };
        let is_alike = (&self.labels, self.dust, self.is_remote())
            == (&other.labels, other.dust, other.is_remote())
            && (blocks[0] == blocks[1] || blocks.iter().all(is_buried));
        let latest = blocks.into_iter().flatten().max_by_key(|block| block.height);
        is_alike.then(|| other.with_spent_by(latest))
    }
}

impl Coverage {
    pub fn is_sound(&self, wallets: usize, tip: Option<BlockId>) -> bool {
        let fits = |span: &Span| {
            span.first <= span.last
                && tip.is_some_and(|tip| span.last <= tip.height)
                && span.depth.labels.len() == wallets
        };
        self.0.iter().all(fits) && self.0.is_sorted_by(|a, b| a.last < b.first)
    }

    /// The lowest run of `heights` that has not been scanned as deeply as `wanted`.
    pub fn first_gap(
        &self,
        heights: RangeInclusive<u32>,
        wanted: &Depth,
    ) -> Option<RangeInclusive<u32>> {
        let (mut first, mut last) = heights.into_inner();
        for span in self.0.iter().filter(|span| span.depth.includes(wanted)) {
            if span.first > first {
                last = last.min(span.first - 1);
                break;
            }
            first = first.max(span.last + 1);
        }
        (first <= last).then_some(first..=last)
    }

    /// Notes a scan, in place of any earlier one of these heights.
    pub fn record(&mut self, heights: RangeInclusive<u32>, depth: &Depth) {
        let (first, last) = heights.into_inner();
        let below = self.0.iter().filter(|span| span.first < first);
        let below = below.map(|span| Span { last: span.last.min(first - 1), ..span.clone() });
        let above = self.0.iter().filter(|span| span.last > last);
        let above = above.map(|span| Span { first: span.first.max(last + 1), ..span.clone() });
        let tip = depth.spent_by.map_or(0, |block| block.height);

        let mut spans: Vec<Span> = vec![];
        for span in below.chain([Span { first, last, depth: depth.clone() }]).chain(above) {
            if let Some(before) = spans.last_mut().filter(|before| before.last + 1 == span.first)
                && let Some(depth) = before.depth.joined(&span.depth, tip)
            {
                *before = Span { first: before.first, last: span.last, depth };
            } else {
                spans.push(span);
            }
        }
        self.0 = spans;
    }

    /// The blocks whose spends let a scan skip transactions.
    pub fn relies_on(&self) -> Vec<BlockId> {
        self.0.iter().filter_map(|span| span.depth.spent_by).collect()
    }

    /// Forgets the scans that relied on these blocks, since their skipped transactions may live again.
    pub fn distrust(&mut self, is_stale: impl Fn(BlockId) -> bool) {
        self.0.retain(|span| !span.depth.spent_by.is_some_and(&is_stale));
    }

    pub fn undo(&mut self, height: u32) {
        self.distrust(|block| block.height >= height);
        self.0.retain(|span| span.first < height);
        if let Some(span) = self.0.last_mut() {
            span.last = span.last.min(height - 1);
        }
    }
}
