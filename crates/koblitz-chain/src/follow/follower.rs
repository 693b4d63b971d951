//! The follower: one round of polling, and the loop around it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chain::Chain;
use super::delivery::Delivery;
use super::inbox::FollowerHandle;
use super::tracker::Tracker;
use super::view::{ChainEvent, Events, View};
use crate::{ErrorKind, Hash256, Index, IndexEvent, IndexWriter, Job, Network, Node, Result};

/// Follows a node or a growing index, and reports [`ChainEvent`]s and immutable [`View`]s.
///
/// ```no_run
/// use koblitz_chain::{ChainEvent, Follower, Job, Node, NodeOptions};
///
/// let node = Node::new("http://127.0.0.1:8332", NodeOptions::new().cookie(".cookie"))?;
/// let mut follower = Follower::of_node(node, &Job::new()).with_changes(900_000, []).with_mempool([]);
/// follower.run(|event| {
///     match event {
///         ChainEvent::Connected(changes) => println!("{} spends", changes.spends.len()),
///         ChainEvent::Disconnected { from } => println!("undo from height {from}"),
///         _ => {}
///     }
///     Ok(())
/// })?;
/// # Ok::<(), koblitz_chain::Error>(())
/// ```
pub struct Follower {
    origin: Origin,
    job: Job,
    view: View,
    delivery: Option<Delivery>,
    tracker: Option<Tracker>,
    handle: FollowerHandle,
}

enum Origin {
    Folder(PathBuf),
    Node(Node, Option<Box<IndexWriter>>),
}

impl Follower {
    /// Follows a node's best chain. The job gives the threads, the back end and the way to stop.
    pub fn of_node(node: Node, job: &Job) -> Self {
        Self::new(Origin::Node(node.with_cancel(&job.cancel), None), job)
    }

    /// Follows a node, and keeps an index at its tip.
    pub fn indexing(node: Node, writer: IndexWriter, job: &Job) -> Result<Self> {
        let chain = Chain::default().with_index(writer.index(), None)?;
        let mut this =
            Self::new(Origin::Node(node.with_cancel(&job.cancel), Some(writer.into())), job);
        this.view.chain = chain.into();
        Ok(this)
    }

    /// Follows an index that another process may extend.
    pub fn of_index(dir: impl AsRef<Path>, job: &Job) -> Result<Self> {
        let mut this = Self::new(Origin::Folder(dir.as_ref().into()), job);
        this.poll(|_| Ok(()))?;
        Ok(this)
    }

    fn new(origin: Origin, job: &Job) -> Self {
        Self {
            origin,
            job: job.clone(),
            view: View::default(),
            delivery: None,
            tracker: None,
            handle: FollowerHandle::default(),
        }
    }

    /// Names the network of an index that does not, and refuses any other from now on.
    pub fn on_network(mut self, network: Network) -> Self {
        Arc::make_mut(&mut self.view.chain).network.get_or_insert(network);
        self
    }

    /// Also reports the blocks from height `first` on as they are connected and disconnected.
    ///
    /// To resume, give the heights and hashes of blocks that have been applied, with the last one
    /// among them. A source that is merely behind them disconnects nothing.
    pub fn with_changes(
        mut self,
        first: u32,
        known: impl IntoIterator<Item = (u32, Hash256)>,
    ) -> Self {
        self.delivery = Some(Delivery::new(first, known));
        self
    }

    /// Also reads the node's mempool, which takes RPC credentials, and reports its changes.
    ///
    /// Each of `known`, from an earlier run, is reported as removed or else as added again.
    pub fn with_mempool(mut self, known: impl IntoIterator<Item = Hash256>) -> Self {
        self.tracker.insert(Tracker::new(known)).wants_spends = true;
        self.view.is_mempool_loading = true;
        self
    }

    /// Reads only the mempool's rows, which spares the node the look-ups for other transactions.
    #[doc(hidden)]
    pub fn with_mempool_rows(mut self) -> Self {
        self.tracker = Some(Tracker::default());
        self.view.is_mempool_loading = true;
        self
    }

    /// The latest view.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// A way to reach it while it runs.
    pub fn handle(&self) -> FollowerHandle {
        self.handle.clone()
    }

    /// Polls twice a second until the job is cancelled, which is no error, or `events` fails.
    pub fn run(&mut self, mut events: impl FnMut(ChainEvent) -> Result<()>) -> Result<()> {
        let mut is_failing = false;
        loop {
            let mut has_refused = false;
            let result = self.poll(|event| events(event).inspect_err(|_| has_refused = true));
            let had_failed = std::mem::replace(&mut is_failing, result.is_err());
            match result {
                Err(error) if has_refused => return Err(error),
                _ if self.job.cancel.is_cancelled() => return Ok(()),
                Err(error) => events(ChainEvent::Fault(&error))?,
                Ok(()) if had_failed => events(ChainEvent::Recovered)?,
                Ok(()) => {}
            }
            if self.handle.pause(&self.job.cancel).is_err() {
                return Ok(());
            }
        }
    }

    /// Catches up once. After an error, the next call goes on from the last event that was taken.
    pub fn poll(&mut self, mut events: impl FnMut(ChainEvent) -> Result<()>) -> Result<()> {
        while !self.round(&mut events)? {}
        Ok(())
    }

    /// False if there is more to do at once.
    fn round(&mut self, events: &mut Events) -> Result<bool> {
        self.job.cancel.check()?;
        let ticket = self.handle.last_ticket();
        let node = match &self.origin {
            Origin::Node(node, _) => node.clone(),
            Origin::Folder(dir) => {
                take_index(&mut self.view, &Index::open(dir)?, None, events)?;
                let is_synced = self.view.chain.end() > 0;
                self.update(events, |view| {
                    view.is_synced = is_synced;
                    view.is_checked = true;
                    view.refreshed = ticket;
                })?;
                return self.deliver(events).map(|()| true);
            }
        };

        let tip = node.tip();
        self.update(events, |view| view.is_node_up = tip.is_ok())?;
        let (tip, target) = tip?;
        let is_behind = |view: &View| view.chain.end() <= target.into();
        self.update(events, |view| {
            view.target = Some(target);
            view.is_synced &= !is_behind(view);
        })?;
        let mut has_refused = false;
        let followed = self.follow_blocks(&node, tip, &mut |event| {
            events(event).inspect_err(|_| has_refused = true)
        });
        if let Err(error) = followed {
            // A reorg makes blocks vanish, or breaks the link between two of them.
            let may_be_reorg = !has_refused && error.kind() == ErrorKind::Incomplete;
            return if may_be_reorg && node.tip()?.0 != tip { Ok(false) } else { Err(error) };
        }
        self.update(events, |view| view.is_synced = !is_behind(view))?;
        self.follow_mempool(&node, tip, ticket, events)
    }

    fn follow_blocks(
        &mut self,
        node: &Node,
        tip: Option<Hash256>,
        events: &mut Events,
    ) -> Result<()> {
        let is_current = self.view.is_checked && tip.is_some() && tip == self.view.chain.tip();
        match &mut self.origin {
            _ if is_current => {}
            Origin::Node(_, Some(writer)) => {
                extend(writer, node, &self.job, &mut self.view, events)?
            }
            _ => {
                let first = self.delivery.as_ref().map_or(u32::MAX, Delivery::lowest);
                if let Some(chain) = self.view.chain.with_node(&*node.source()?.reader, first)? {
                    self.update(events, |view| view.chain = chain.into())?;
                }
            }
        }
        self.update(events, |view| view.is_checked = true)?;
        self.deliver(events)
    }

    fn deliver(&mut self, events: &mut Events) -> Result<()> {
        let Some(delivery) = &mut self.delivery else { return Ok(()) };
        let source = || match (self.view.chain.index(), &self.origin) {
            (Some(index), _) => Ok(index.source()),
            (None, Origin::Node(node, _)) => node.source(),
            (None, Origin::Folder(dir)) => Ok(Index::open(dir)?.source()),
        };
        delivery.catch_up(&self.view.chain, source, &self.job, events)
    }

    fn follow_mempool(
        &mut self,
        node: &Node,
        node_tip: Option<Hash256>,
        ticket: u64,
        events: &mut Events,
    ) -> Result<bool> {
        let Some(tracker) = &mut self.tracker else {
            return self.update(events, |view| view.refreshed = ticket).map(|()| true);
        };
        let chain = &self.view.chain;
        let node_tip = node_tip.map_or_else(|| node.best_block(), Ok);
        // The mempool of a node that is elsewhere does not belong to this chain.
        let is_ahead = self.delivery.as_ref().is_some_and(|delivery| delivery.is_ahead_of(chain));
        let mut stays_elsewhere = false;
        let is_done = node_tip.and_then(|tip| {
            if chain.tip() == Some(tip) && !is_ahead {
                let mail = self.handle.take_mail();
                return tracker.round(node, &self.job, (tip, ticket), mail, events);
            }
            // Otherwise it has only moved on during this round.
            stays_elsewhere = node.best_block()? == tip;
            Ok(true)
        });
        let mempool = tracker.mempool.clone();
        let refreshed = if stays_elsewhere { ticket } else { tracker.refreshed };
        let updated = self.update(events, |view| {
            view.is_mempool_up = is_done.is_ok() && !stays_elsewhere;
            view.is_mempool_loading &= matches!(is_done, Ok(false));
            view.mempool = mempool;
            view.refreshed = view.refreshed.max(refreshed);
        });
        is_done.and_then(|is_done| updated.map(|()| is_done))
    }

    fn update(&mut self, events: &mut Events, change: impl FnOnce(&mut View)) -> Result<()> {
        update(&mut self.view, events, change)
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").field("view", &self.view).finish_non_exhaustive()
    }
}

/// Publishes the view if `change` makes a difference.
fn update(view: &mut View, events: &mut Events, change: impl FnOnce(&mut View)) -> Result<()> {
    let state = |view: &View| {
        let flags = [
            view.is_synced,
            view.is_checked,
            view.is_node_up,
            view.is_mempool_up,
            view.is_mempool_loading,
        ];
        (Arc::as_ptr(&view.chain), Arc::as_ptr(&view.mempool), flags, view.target, view.refreshed)
    };
    let before = view.clone();
    change(view);
    if state(view) == state(&before) {
        return Ok(());
    }
    view.serial += 1;
    events(ChainEvent::View(view))
}

fn take_index(
    view: &mut View,
    index: &Index,
    replaced: Option<u32>,
    events: &mut Events,
) -> Result<()> {
    if replaced.is_none() && view.chain.index().is_some_and(|old| old.pin() == index.pin()) {
        return Ok(());
    }
    let chain = view.chain.with_index(index, replaced)?;
    update(view, events, |view| view.chain = chain.into())
}

/// Brings the index to the node's tip, with a view for each commit.
fn extend(
    writer: &mut IndexWriter,
    node: &Node,
    job: &Job,
    view: &mut View,
    events: &mut Events,
) -> Result<()> {
    let mut taken = Ok(());
    let synced = writer.sync(node, job, |event| match event {
        _ if taken.is_err() => {}
        IndexEvent::Committed { index, replaced_from, .. } => {
            taken = take_index(view, index, replaced_from, events)
                .and_then(|()| update(view, events, |view| view.is_checked = true));
        }
        IndexEvent::Note(note) => taken = events(ChainEvent::Note(note)),
        _ => {}
    });
    // Merges have no event, and nor may a commit that failed.
    taken.and_then(|()| take_index(view, writer.index(), None, events)).and(synced)
}
