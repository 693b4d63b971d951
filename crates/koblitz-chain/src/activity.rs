//! All that blocks do to wallets: payments, money sent again to their keys, and spends.
//!
//! This is what a source has to offer for coins to be told from it. An index is read a window at a
//! time: first the scan, and then the prefixes. Any other source is read once.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use crate::reader::{Request, Skip, SourceKind, Unit};
use crate::scan::{Search, foreign_wallets};
use crate::summary::Seen;
use crate::watched::{Mentions, Outline, Watched};
use crate::{
    BlockId, Cancel, Changes, Error, Found, Hash256, Index, Job, NamedWallet, Network, OutPoint,
    Output, Payment, Progress, Result, Source,
};

/// What consecutive blocks, or some unconfirmed transactions, have for the wallets.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// The hash of the block below the first.
    pub parent: Option<Hash256>,
    /// The blocks that it covers in full, ascending.
    pub blocks: Vec<BlockId>,
    /// The silent payments, in chain order.
    pub found: Vec<Found>,
    /// The outputs and spends of watched keys. Those of `found` may be among them.
    pub mentions: Mentions,
}

/// What a job asks of a source that can tell its blocks by height.
#[derive(Clone, Debug)]
pub struct Extent {
    /// Where a scan would start. The source may lack this height.
    pub first: u32,
    /// The source's last height.
    pub tip: u32,
    /// What the user should know, such as blocks that are left out.
    pub notes: Vec<String>,
}

impl Source {
    /// Its path or URL.
    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    #[doc(hidden)]
    pub fn kind(&self) -> SourceKind {
        self.reader.kind()
    }

    /// Its block at `height`, if it can tell without being read.
    #[doc(hidden)]
    pub fn block_id(&self, height: u32) -> Result<Option<BlockId>> {
        self.reader.block_id(height).map_err(|error| error.in_file(&self.name))
    }
}

impl Job {
    /// The last height that was asked for.
    #[doc(hidden)]
    pub fn last_height(&self) -> Option<u32> {
        self.to
    }

    /// What stops it.
    #[doc(hidden)]
    pub fn canceller(&self) -> &Cancel {
        &self.cancel
    }

    /// The same job, up to the source's tip.
    #[doc(hidden)]
    pub fn without_last_height(self) -> Self {
        Self { to: None, ..self }
    }

    /// Waits, and fails if the job is cancelled first.
    #[doc(hidden)]
    pub fn sleep(&self, pause: Duration) -> Result<()> {
        self.cancel.sleep(pause)
    }

    /// `None` for a stream. Fails for an index that lacks the spends which the job needs.
    ///
    /// No block below `resume` is needed, if that is given.
    #[doc(hidden)]
    pub fn extent(
        &self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        resume: Option<u32>,
    ) -> Result<Option<Extent>> {
        let name = source.name.clone();
        let mut extent = self.measure(source, wallets, resume).map_err(|e| e.in_file(name))?;
        if let Some(extent) = &mut extent {
            extent.notes.extend(foreign_wallets(wallets, source.network()));
        }
        Ok(extent)
    }

    fn measure(
        &self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        resume: Option<u32>,
    ) -> Result<Option<Extent>> {
        let request = self.request(1).for_wallets(wallets).on(source.network());
        // A server has no blocks from before taproot, in which nobody was paid.
        let floor = (source.kind() == SourceKind::Remote).then(|| source.reader.heights());
        let floor = floor.flatten().map_or(0, |held| *held.start());
        let start = request.from.or(request.birth.map(|birth| birth.max(floor)));
        if let Some(index) = Index::behind(source) {
            let held =
                index.heights().ok_or_else(|| Error::incomplete("the index is still empty"))?;
            let tip = *held.end();
            index.check_spends(self.to.unwrap_or(tip).max(*held.start()))?;
            // What the index lacks may have been scanned before, or be yet to come.
            let (first, notes) = match (index.range(&Request { to: None, ..request }), start) {
                (Ok((heights, notes)), _) => (*heights.start(), notes),
                (Err(_), Some(start)) => (start, vec![]),
                (Err(error), None) => return Err(error),
            };
            return Ok(Some(Extent { first, tip, notes }));
        }
        let lowest = resume.or(start).unwrap_or(0).min(self.to.unwrap_or(u32::MAX));
        source.reader.survey(&request, lowest)?;
        let Some(held) = source.reader.heights() else { return Ok(None) };
        if source.reader.block_id(*held.end())?.is_none() {
            return Err(no_spends());
        }
        let tip = *held.end();
        let last = self.to.map_or(tip, |to| to.clamp(*held.start(), tip));
        let default = source.network().map(Network::first_height).filter(|&first| first <= last);
        // Only a plan tells whether the source doubts its own tip.
        let at_tip = Request { from: Some(last), to: self.to.map(|_| last), ..request };
        let notes = source.reader.plan(&at_tip)?.notes;
        Ok(Some(Extent { first: start.or(default).unwrap_or(*held.start()), tip, notes }))
    }

    /// Passes the wallets' activity to `each`, in chain order, and adds the keys that it finds to
    /// `watched`. Without wallets it only follows those keys. An empty activity reports progress.
    #[doc(hidden)]
    pub fn activity(
        &self,
        source: &mut Source,
        wallets: &[&NamedWallet],
        skip: Skip,
        watched: &mut Watched,
        mut each: impl FnMut(&Activity, Progress) -> Result<()>,
    ) -> Result<()> {
        if let Some(index) = Index::behind(source) {
            let request = Request { skip, ..self.request(1).for_wallets(wallets) };
            return self.index_activity(index, wallets, &request, watched, each);
        }
        let search = Search::new(self, wallets);
        let decode = |unit: &mut dyn Unit| -> Result<((_, Box<dyn Outline>), _)> {
            if let Some(changes) = unit.changes(self.backend)? {
                let seen = Seen::new(&changes.rows, unit);
                return Ok(((search.find(unit, &changes.rows)?, Box::new(changes)), seen));
            }
            let batch = unit.read(&search.read())?;
            let found = search.find(unit, &batch)?;
            Ok(((found, unit.outline().ok_or_else(no_spends)?), Seen::new(&batch, unit)))
        };
        let request = Request { wants_changes: true, skip, ..search.request() };
        let summary = self.drive(source, request, decode, |(found, outline), progress| {
            each(&Activity::of(&*outline, found, watched)?, progress).map(ControlFlow::Continue)
        });
        summary.map(drop)
    }

    /// The wallets' activity in changes that are at hand, such as the mempool's.
    #[doc(hidden)]
    pub fn activity_in(
        &self,
        changes: &Changes,
        wallets: &[&NamedWallet],
        watched: &mut Watched,
    ) -> Result<Activity> {
        let job = Self { from: None, to: None, ..self.clone() };
        let mut found = vec![];
        job.scan(&mut Source::from_batches([Ok(changes.rows.clone())]), wallets, |new, _| {
            found.extend_from_slice(new);
            Ok(())
        })?;
        Activity::of(changes, found, watched)
    }

    fn index_activity(
        &self,
        index: &Index,
        wallets: &[&NamedWallet],
        request: &Request,
        watched: &mut Watched,
        mut each: impl FnMut(&Activity, Progress) -> Result<()>,
    ) -> Result<()> {
        let (heights, _) = index.range(request)?;
        let spent = request.skip.spent_by.map(|last| index.spent_outputs(*heights.start()..=last));
        let spent = spent.transpose()?.map(Arc::new);
        let total = Some(index.estimate_rows(heights.clone()));
        let mut progress = Progress { total, ..Progress::default() };
        for window in index.windows(heights)? {
            let before = progress;
            let weight = index.estimate_rows(window.clone());
            let mut found = vec![];
            if !wallets.is_empty() {
                let job = self.clone().from_height(*window.start()).to_height(*window.end());
                let mut rows = index.sieved(spent.clone(), request.skip.dust);
                job.scan(&mut rows, wallets, |new, inner| {
                    found.extend_from_slice(new);
                    progress.done = before.done + inner.done.min(weight);
                    progress.rows = before.rows + inner.rows;
                    each(&Activity::default(), progress)
                })?;
            }
            watch(&found, watched);
            let mentions = index.mentions(&window, watched, &found, self)?;
            let blocks = index.block_reader().blocks(window)?;
            let parent = blocks.first().map(|block| block.previous);
            let blocks = blocks.iter().map(BlockId::from).collect();
            progress.done = before.done + weight;
            each(&Activity { parent, blocks, found, mentions }, progress)?;
        }
        Ok(())
    }
}

impl Activity {
    fn of(outline: &dyn Outline, found: Vec<Found>, watched: &mut Watched) -> Result<Self> {
        watch(&found, watched);
        let mentions = outline.mentions(watched)?;
        mentions.outputs.iter().for_each(|output| watched.insert(output.outpoint, &output.key));
        Ok(Self { parent: outline.parent(), blocks: outline.blocks(), found, mentions })
    }
}

fn watch(found: &[Found], watched: &mut Watched) {
    for Found { txid, payment, .. } in found {
        if let Some(Payment { output: Output { vout: Some(vout), key, .. }, .. }) = payment {
            watched.insert(OutPoint { txid: *txid, vout: *vout }, key);
        }
    }
}

fn no_spends() -> Error {
    Error::mismatch(
        "it holds only tweak rows, and no spends: use a node, its block files or an index",
    )
}
