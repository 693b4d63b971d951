//! Brings a state up to date with a source: undoes what is stale, and scans what is missing.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use koblitz_chain::internals::{Extent, SourceKind};
use koblitz_chain::{BlockId, Error, ErrorKind, Hint, Job, NamedWallet, Progress, Result, Source};

use crate::state::{Depth, State, StateFile, wallet_id};
use crate::{Coin, Coins};

/// About the most work that a crash can cost, beside the batch in hand.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// Progress is counted in these parts of a block.
const STEPS_PER_BLOCK: u64 = 1000;

#[derive(Clone)]
pub(super) struct Settings {
    pub job: Job,
    pub wallets: Vec<Arc<NamedWallet>>,
    pub is_quick: bool,
    pub dust: u64,
    pub state: Option<PathBuf>,
}

/// A state in use, and the wallets that it is for.
pub(crate) struct Session {
    /// Its wallets are in the state's order.
    settings: Settings,
    /// For each of them, its place in the caller's list.
    places: Vec<usize>,
    file: Option<StateFile>,
    pub state: State,
    /// Whether the state differs from the file.
    pub is_dirty: bool,
    next_save: Instant,
}

/// How far an update has come.
#[derive(Default)]
pub(crate) struct Reach {
    first: u32,
    /// The last block up to which nothing that was asked for is missing.
    pub last: Option<BlockId>,
    rows: u64,
    pub notes: Vec<String>,
}

/// One pass over some heights.
struct Pass {
    heights: RangeInclusive<u32>,
    /// `None` only follows the keys that are known.
    depth: Option<Depth>,
}

impl Session {
    pub(super) fn open(mut settings: Settings) -> Result<Self> {
        let ids: Vec<_> = settings.wallets.iter().map(|named| wallet_id(named)).collect();
        let mut by_id = HashMap::new();
        for (place, id) in ids.iter().enumerate() {
            if let Some(earlier) = by_id.insert(id, place) {
                let [a, b] = [earlier, place].map(|place| settings.wallets[place].name());
                return Err(mismatch(format!("{a} and {b} are the same wallet: give it once")));
            }
        }
        if ids.is_empty() {
            return Err(mismatch("there is no wallet to scan for"));
        }
        let (file, state) = settings.state.as_deref().map(StateFile::open).transpose()?.unzip();
        let state = state.flatten().unwrap_or_else(|| State::new(ids.clone()));
        let places: Option<Vec<_>> = state.wallets.iter().map(|id| by_id.remove(id)).collect();
        let Some(places) = places.filter(|_| by_id.is_empty()) else {
            let cause = "this state belongs to another wallet, or another set of wallets";
            return Err(in_state(mismatch(cause), file.as_ref()));
        };
        settings.wallets = places.iter().map(|&place| settings.wallets[place].clone()).collect();
        let next_save = Instant::now() + SAVE_INTERVAL;
        Ok(Self { settings, places, file, state, is_dirty: false, next_save })
    }

    pub fn job(&self) -> &Job {
        &self.settings.job
    }

    /// In the state's order.
    pub fn wallets(&self) -> Vec<Arc<NamedWallet>> {
        self.settings.wallets.clone()
    }

    /// The place in the caller's list of the state's wallet with this number.
    pub fn place(&self, wallet: usize) -> usize {
        self.places[wallet]
    }

    pub fn save(&mut self) -> Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| self.is_dirty) {
            let start = Instant::now();
            file.save(&self.state)?;
            self.is_dirty = false;
            // A large state must not spend its time on being saved.
            self.next_save = Instant::now() + SAVE_INTERVAL.max(20 * start.elapsed());
        }
        Ok(())
    }

    /// Reads no block above `limit`. It saves in between and on an error, but not at its end.
    pub fn update(
        &mut self,
        source: &mut Source,
        limit: Option<u32>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Reach> {
        self.check_source(source)?;
        let wallets = self.wallets();
        let wallets: Vec<_> = wallets.iter().map(Arc::as_ref).collect();
        let resume = self.state.ledger.recent_height();
        let result = match self.job().extent(source, &wallets, resume)? {
            Some(extent) => self.catch_up(source, &wallets, extent, limit, progress),
            None => self.read_stream(source, &wallets, progress),
        };
        let mut reach = result.or_else(|error| self.save().and(Err(error)))?;
        reach.notes.extend(self.caveats(source));
        Ok(reach)
    }

    fn check_source(&mut self, source: &Source) -> Result<()> {
        let can_skip = matches!(source.kind(), SourceKind::Index | SourceKind::Remote);
        if (self.settings.is_quick || self.settings.dust > 0) && !can_skip {
            let cause = "only an index can skip spent transactions or dust: build one with \
                         `koblitz index`, or scan everything";
            return Err(mismatch(cause).in_file(source.name()));
        }
        let Some(theirs) = source.network() else { return Ok(()) };
        let ours = self.state.network.get_or_insert_with(|| theirs.name().into());
        if ours == theirs.name() {
            return Ok(());
        }
        let cause = format!("this state is for {ours:.20}, but the source is on {theirs}");
        Err(in_state(mismatch(cause), self.file.as_ref()))
    }

    fn caveats(&self, source: &Source) -> Vec<String> {
        let Settings { is_quick, dust, .. } = self.settings;
        let mut notes = vec![];
        if is_quick {
            notes.push(
                "transactions with no unspent taproot output were skipped. That can leave out \
                 spent coins, and money sent again to their keys"
                    .into(),
            );
        }
        if dust > 0 {
            let unspent = if is_quick { "unspent " } else { "" };
            notes.push(format!(
                "transactions with no {unspent}taproot output of at least {dust} sat were skipped. \
                 That can leave out smaller coins, and money sent again to their keys"
            ));
        }
        if source.kind() == SourceKind::Remote {
            notes.push(
                "this source has no mempool, and misses some money that is sent again to a key"
                    .into(),
            );
        }
        notes
    }

    /// A stream cannot be asked for a block, so it can neither resume nor show a reorg.
    fn read_stream(
        &mut self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        report: &mut dyn FnMut(Progress),
    ) -> Result<Reach> {
        if self.file.is_some() {
            let cause = "a state needs a node, a folder of block files or an index";
            return Err(mismatch(cause).in_file(source.name()));
        }
        let name = source.name().to_owned();
        let ledger = &mut self.state.ledger;
        let mut watched = ledger.watched();
        let mut reach = Reach { first: u32::MAX, ..Reach::default() };
        let job = &self.settings.job;
        job.activity(source, wallets, Default::default(), &mut watched, |activity, progress| {
            report(progress);
            reach.rows = progress.rows;
            reach.first =
                activity.blocks.iter().map(|block| block.height).fold(reach.first, u32::min);
            ledger.apply(activity).map_err(|error| error.in_file(&name))
        })?;
        let last = ledger.tip().ok_or_else(|| mismatch("coins need whole blocks").in_file(name))?;
        Ok(Reach { last: Some(last), ..reach })
    }

    fn catch_up(
        &mut self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        Extent { first, tip, mut notes }: Extent,
        limit: Option<u32>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Reach> {
        let to = self.job().last_height();
        let shared = self.settle(source, tip, &mut notes)?;
        if source.kind() != SourceKind::Remote {
            self.state.ledger.unfollow_remote();
        }
        // `target` is the last block to read, and `goal` the one that the result should reach.
        let target = shared.map(|shared| [to, limit].into_iter().flatten().fold(shared, u32::min));
        let ours = self.state.ledger.tip().map(|tip| tip.height);
        let goal = ours.max(target).unwrap_or(0).min(to.unwrap_or(u32::MAX));

        let depth = Depth::new(wallets, self.settings.dust, source.kind());
        let wanted = depth.with_spent_by(self.spent_by(source, goal)?);
        let mut rows = 0;
        if let Some(target) = target {
            let depth = depth.with_spent_by(self.spent_by(source, target)?);
            let mut start = None;
            let mut floor = 0;
            while let Some(mut pass) = self.next_pass(first..=target, &wanted) {
                if *pass.heights.start() < floor {
                    let cause = "the state is damaged: remove it to scan anew";
                    return Err(in_state(
                        Error::new(ErrorKind::Malformed, cause),
                        self.file.as_ref(),
                    ));
                }
                floor = pass.heights.end() + 1;
                pass.depth = pass.depth.map(|_| depth.clone());
                let span = *start.get_or_insert(*pass.heights.start())..=target;
                let before = rows;
                self.run(source, wallets, &pass, &mut |progress| {
                    rows = before + progress.rows;
                    report(overall(progress, &pass.heights, &span, rows));
                })?;
            }
        }

        let end =
            self.next_pass(first..=goal, &wanted).map_or(goal + 1, |pass| *pass.heights.start());
        let last = match end.checked_sub(1).filter(|&last| last >= first) {
            Some(last) => self.block(source, last)?,
            None => None,
        };
        Ok(Reach { first, last, rows, notes })
    }

    /// Undoes the blocks that the source has replaced, and returns the height up to which its
    /// blocks may be applied. A source that is merely behind undoes nothing.
    fn settle(
        &mut self,
        source: &Source,
        tip: u32,
        notes: &mut Vec<String>,
    ) -> Result<Option<u32>> {
        let differs = |ours: BlockId| {
            Ok::<_, Error>(source.block_id(ours.height)?.is_some_and(|b| b.hash != ours.hash))
        };
        let mut is_forked = false;
        let mut shared = None;
        for block in self.state.ledger.blocks_down_from(tip) {
            if !differs(block)? {
                shared = Some(block.height);
                break;
            }
            is_forked = true;
        }
        if is_forked {
            let from = shared.map_or(0, |height| height + 1);
            self.state.undo(from);
            self.is_dirty = true;
            notes.push(format!(
                "the chain has changed: the blocks from height {from} on were undone"
            ));
        }

        // Nothing would notice a fork below a partial source. With coins, the next block's link does.
        if let Some(height) = shared.filter(|_| self.state.ledger.coins().is_empty())
            && source.block_id(height)?.is_none()
        {
            self.state.undo(0);
        }

        // A scan that was interrupted may have relied on a block that it never reached.
        let ours = self.state.ledger.tip().map(|tip| tip.height);
        for block in self.state.coverage.relies_on() {
            if Some(block.height) > ours && block.height <= tip && differs(block)? {
                self.state.coverage.distrust(|other| other == block);
                self.is_dirty = true;
            }
        }
        let Some(ours) = ours.filter(|&ours| ours > tip) else { return Ok(Some(tip)) };
        notes.push(format!("the source ends at height {tip}, behind the state at {ours}"));
        Ok(shared)
    }

    fn block(&self, source: &Source, height: u32) -> Result<Option<BlockId>> {
        self.state.ledger.block(height).map_or_else(|| source.block_id(height), |b| Ok(Some(b)))
    }

    /// The block as of which a result for `height` may skip spent transactions.
    fn spent_by(&self, source: &Source, height: u32) -> Result<Option<BlockId>> {
        if !self.settings.is_quick {
            return Ok(None);
        }
        self.block(source, height)?.map(Some).ok_or_else(|| lacks(source, height))
    }

    /// The lowest work that is left. Keys are followed upwards without a gap, so a key that is
    /// found in an old block is then followed through the heights that needed no scan.
    fn next_pass(&self, heights: RangeInclusive<u32>, wanted: &Depth) -> Option<Pass> {
        let gap = self.state.coverage.first_gap(heights.clone(), wanted);
        let end = gap.as_ref().map_or(heights.end() + 1, |gap| *gap.start());
        match self.state.ledger.unfollowed().filter(|&from| from < end) {
            Some(from) => Some(Pass { heights: from..=end - 1, depth: None }),
            None => Some(Pass { heights: gap?, depth: Some(wanted.clone()) }),
        }
    }

    fn run(
        &mut self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        pass: &Pass,
        report: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let (first, last) = pass.heights.clone().into_inner();
        let job = self.job().clone().from_height(first).to_height(last);
        let wallets = if pass.depth.is_some() { wallets } else { &[] };
        let skip = pass.depth.as_ref().map(Depth::skip).unwrap_or_default();
        let name = source.name().to_owned();
        let kind = source.kind();
        let gap_at = |height: u32| {
            Error::new(ErrorKind::Incomplete, format!("it did not give block {height}"))
                .in_file(&name)
        };
        let mut watched = self.state.ledger.watched();
        let mut next = first;
        job.activity(source, wallets, skip, &mut watched, |activity, progress| {
            report(progress);
            let Some(end) = activity.blocks.last() else { return Ok(()) };
            let heights = next..=end.height.min(last);
            if !activity.blocks.iter().map(|block| block.height).eq(heights.clone()) {
                return Err(gap_at(next));
            }
            self.state.ledger.apply(activity).map_err(|error| error.in_file(&name))?;
            if kind == SourceKind::Remote {
                self.state.ledger.note_remote(next);
            }
            if let Some(depth) = &pass.depth {
                self.state.coverage.record(heights, depth);
            }
            next = end.height + 1;
            self.is_dirty = true;
            if Instant::now() >= self.next_save { self.save() } else { Ok(()) }
        })?;
        if next > last { Ok(()) } else { Err(gap_at(next)) }
    }

    /// The coins as of the block that an update has reached. Fails if that falls short.
    pub(super) fn coins(&self, source: &Source, reach: Reach) -> Result<Coins> {
        let Reach { first, last, rows, mut notes } = reach;
        let to = self.job().last_height();
        if let Some(to) = to.filter(|&to| to < first) {
            return Err(mismatch(format!("the range starts at {first}, after its end at {to}")));
        }
        let Some(tip) = last.filter(|last| to.is_none_or(|to| to == last.height)) else {
            return Err(lacks(source, last.map_or(first, |last| last.height + 1)));
        };
        let as_of_tip = |coin: &Coin| Coin {
            wallet: self.place(coin.wallet),
            spent: coin.spent.filter(|spent| spent.block.height <= tip.height),
            ..*coin
        };
        let coins = self.state.ledger.coins().iter();
        let mut all: Vec<_> =
            coins.filter(|c| c.block.height <= tip.height).map(as_of_tip).collect();
        all.sort_by_key(|c| (c.block.height, c.outpoint.txid.to_display(), c.outpoint.vout));

        let is_beyond = |coin: &Coin| {
            let labels = self.settings.wallets[coin.wallet].wallet().labels();
            coin.block.height < first
                || coin.label.is_some_and(|m| labels.binary_search(&m).is_err())
        };
        if self.state.ledger.coins().iter().any(is_beyond) {
            notes.push(
                "coins that the state has from lower heights or other labels count too".into(),
            );
        }
        Ok(Coins { all, network: source.network(), first_height: first, tip, rows, notes })
    }
}

/// The progress of a pass over `heights`, as part of all the passes over `span`.
fn overall(
    mut progress: Progress,
    heights: &RangeInclusive<u32>,
    span: &RangeInclusive<u32>,
    rows: u64,
) -> Progress {
    let steps = |from: u32, end: u32| u64::from(end - from) * STEPS_PER_BLOCK;
    let share = progress.done as f64 / progress.total.unwrap_or(u64::MAX).max(1) as f64;
    let within = steps(*heights.start(), heights.end() + 1) as f64 * share.min(1.0);
    progress.done = steps(*span.start(), *heights.start()) + within as u64;
    progress.total = Some(steps(*span.start(), span.end() + 1));
    progress.rows = rows;
    progress
}

fn lacks(source: &Source, height: u32) -> Error {
    let cause = format!("it has no block at height {height}; choose a range with <hint>");
    Error::new(ErrorKind::Incomplete, cause).with_hint(Hint::Range).in_file(source.name())
}

fn mismatch(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Mismatch, cause)
}

fn in_state(error: Error, file: Option<&StateFile>) -> Error {
    file.map(StateFile::name).into_iter().fold(error, Error::in_file)
}
