//! Following a chain, and reporting what it does to the wallets.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use koblitz_chain::internals::SourceKind;
use koblitz_chain::{
    BlockId, ChainEvent, Changes, Error, ErrorKind, Follower, Hash256, Node, Progress, Result,
    SourceOptions,
};

use crate::scan::{Reach, Session};
use crate::{CoinScan, Event, Reason};

const PAUSE: Duration = Duration::from_millis(500);
/// A server is someone else's, and has no mempool to keep up with.
const REMOTE_PAUSE: Duration = Duration::from_secs(10);
/// A reorg can make blocks vanish while they are read. If they stay away, it was none.
const MAX_MISSES: u32 = 5;

/// What a [`Watch`] says beside its events.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    /// More of the source has been read.
    Progress(Progress),
    /// Something that the user should know. It is not repeated while it holds.
    Note(&'a str),
}

/// Numbered events about wallets, each saved in the state before it is given out.
pub struct Watch {
    /// It tells when there are new blocks, and reads the mempool. A remote source has none.
    follower: Option<Follower>,
    books: Books,
    /// The last event that the caller has.
    given: u64,
    has_polled: bool,
    misses: u32,
    last_notes: Vec<String>,
}

/// The state, and what keeps it at the follower's tip.
struct Books {
    session: Session,
    options: SourceOptions,
    location: OsString,
    node: Option<Node>,
    /// The follower's last block.
    tip: Option<BlockId>,
    /// `None` before the first update, and after one that failed.
    reach: Option<Reach>,
    is_unpublished: bool,
    /// Whether the node has ever shown this watch its mempool.
    has_mempool: bool,
}

impl CoinScan {
    /// Follows a node, a growing index or a server, up to the job's last height if it has one.
    ///
    /// Events start above the number `after`, which fails if they are no longer kept. With `None`
    /// they start with the next new one.
    pub fn watch(
        &self,
        options: &SourceOptions,
        location: impl AsRef<OsStr>,
        after: Option<u64>,
    ) -> Result<Watch> {
        let session = self.open()?;
        let given = after.unwrap_or(session.state.journal.last_number());
        session.state.journal.after(given)?;

        let read = session.state.ledger.tip().map(|tip| tip.height);
        if let Some((to, read)) =
            session.job().last_height().zip(read).filter(|(to, read)| to < read)
        {
            let cause =
                format!("the state has reached height {read}, so a watch cannot end at {to}");
            return Err(Error::new(ErrorKind::Mismatch, cause));
        }

        let location = location.as_ref().to_owned();
        let source = options.open(&location)?;
        let job = session.job();
        let node = match source.kind() {
            SourceKind::Node => {
                options.node_at(&location)?.map(|node| node.with_cancel(job.canceller()))
            }
            _ => None,
        };
        let follower = match (source.kind(), &node) {
            (_, Some(node)) => Some(
                Follower::of_node(node.clone(), job).with_mempool(session.state.mempool.txids()),
            ),
            (SourceKind::Index, _) => Some(Follower::of_index(&location, job)?),
            (SourceKind::Remote, _) => None,
            _ => {
                let cause = "only a node or an index can be watched";
                return Err(Error::new(ErrorKind::Mismatch, cause).in_file(source.name()));
            }
        };
        let tip = follower.as_ref().and_then(|follower| follower.view().chain.last_block());
        let options = options.clone();
        let mut books = Books {
            session,
            options,
            location,
            node,
            tip,
            reach: None,
            is_unpublished: true,
            has_mempool: false,
        };
        if books.node.is_none() {
            books.give_up_mempool();
        }
        Ok(Watch { follower, books, given, has_polled: false, misses: 0, last_notes: vec![] })
    }
}

impl Watch {
    /// Waits for the next events. It gives none once the last height is reached.
    ///
    /// It waits for a source that has become unavailable, however long that takes.
    pub fn wait(&mut self, mut notify: impl FnMut(Notice)) -> Result<Vec<Event>> {
        loop {
            let events = self.take()?;
            if !events.is_empty() || self.is_done() {
                return Ok(events);
            }
            if self.has_polled {
                let pause = if self.follower.is_some() { PAUSE } else { REMOTE_PAUSE };
                self.books.session.job().sleep(pause)?;
            }
            self.round(&mut notify)?;
        }
    }

    /// Looks at the source once, and gives the events that are new, if any.
    pub fn poll(&mut self, mut notify: impl FnMut(Notice)) -> Result<Vec<Event>> {
        let replayed = self.take()?;
        if !replayed.is_empty() {
            return Ok(replayed);
        }
        self.round(&mut notify)?;
        self.take()
    }

    fn is_done(&self) -> bool {
        let reached = self.books.reach.as_ref().and_then(|reach| reach.last);
        let to = self.books.session.job().last_height();
        to.is_some() && to == reached.map(|block| block.height)
    }

    fn take(&mut self) -> Result<Vec<Event>> {
        let session = &mut self.books.session;
        session.save()?;
        let mut events = session.state.journal.after(self.given)?.to_vec();
        for deposit in events.iter_mut().filter_map(|event| event.deposit.as_mut()) {
            deposit.wallet = session.place(deposit.wallet);
        }
        self.given += events.len() as u64;
        Ok(events)
    }

    fn round(&mut self, notify: &mut dyn FnMut(Notice)) -> Result<()> {
        let mut notes = vec![];
        let result = self.follow(&mut notes, &mut |progress| notify(Notice::Progress(progress)));
        self.has_polled = true;
        let kind = result.as_ref().err().map(Error::kind);
        self.misses = if kind == Some(ErrorKind::Incomplete) { self.misses + 1 } else { 0 };
        match result {
            Ok(()) => {}
            Err(error) if kind == Some(ErrorKind::Unavailable) => {
                notes.push(format!("waiting for the source: {error}"));
            }
            Err(_) if (1..=MAX_MISSES).contains(&self.misses) => return Ok(()),
            Err(error) => return Err(error),
        }
        notes.extend(self.books.reach.iter().flat_map(|reach| reach.notes.clone()));
        for note in notes.iter().filter(|note| !self.last_notes.contains(note)) {
            notify(Notice::Note(note));
        }
        self.last_notes = notes;
        Ok(())
    }

    fn follow(&mut self, notes: &mut Vec<String>, report: &mut dyn FnMut(Progress)) -> Result<()> {
        let books = &mut self.books;
        // A full mempool takes long to read. The blocks' events need not wait for it, unless some
        // withdrawal has to come first.
        let is_urgent = !self.has_polled && books.session.state.mempool.txids().is_empty();
        if let Some(follower) = self.follower.as_mut().filter(|_| !is_urgent) {
            let mut has_refused = false;
            let polled = follower
                .poll(|event| books.take(event, report).inspect_err(|_| has_refused = true));
            let is_chain_fine = follower.view().is_node_up && follower.view().is_checked;
            match polled {
                Err(error) if !has_refused && is_chain_fine && is_about_mempool(&error) => {
                    notes.push(format!("only blocks are watched, not the mempool: {error}"));
                    if !books.has_mempool {
                        books.give_up_mempool();
                    }
                }
                polled => polled?,
            }
        }
        books.catch_up(report)?;
        books.publish()
    }
}

/// A node that serves REST gives its blocks even if it refuses our credentials.
fn is_about_mempool(error: &Error) -> bool {
    !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Unavailable | ErrorKind::Incomplete)
}

impl Books {
    /// Nothing will tell what becomes of the transactions that an earlier run has seen.
    fn give_up_mempool(&mut self) {
        let mempool = &mut self.session.state.mempool;
        let has_changed = mempool.remove(&mempool.txids());
        self.session.is_dirty |= has_changed;
        self.is_unpublished |= has_changed;
    }

    fn take(&mut self, event: ChainEvent, report: &mut dyn FnMut(Progress)) -> Result<()> {
        let to = self.session.job().last_height();
        let is_past_end = self.tip.zip(to).is_some_and(|(tip, to)| tip.height > to);
        self.has_mempool |=
            matches!(event, ChainEvent::MempoolRemoved(_) | ChainEvent::MempoolAdded(_));
        let has_changed = match event {
            ChainEvent::View(view) => {
                self.tip = view.chain.last_block();
                false
            }
            // That mempool belongs to blocks which are not watched.
            _ if is_past_end => false,
            ChainEvent::MempoolRemoved(txids) => self.session.state.mempool.remove(txids),
            ChainEvent::MempoolAdded(changes) => {
                // They may spend coins of the newest blocks.
                self.catch_up(report)?;
                self.add_unconfirmed(changes)?
            }
            _ => false,
        };
        self.session.is_dirty |= has_changed;
        self.is_unpublished |= has_changed;
        Ok(())
    }

    fn add_unconfirmed(&mut self, changes: &Changes) -> Result<bool> {
        let Some(node) = &self.node else { return Ok(false) };
        let wallets = self.session.wallets();
        let wallets: Vec<_> = wallets.iter().map(Arc::as_ref).collect();
        let mut watched = self.session.state.mempool.watched(&self.session.state.ledger);
        let activity = self.session.job().activity_in(changes, &wallets, &mut watched)?;
        self.session.state.mempool.add(&activity, |txids| node.inputs_of(txids))
    }

    /// Brings the ledger to the follower's tip and no further, since the mempool belongs to that.
    fn catch_up(&mut self, report: &mut dyn FnMut(Progress)) -> Result<()> {
        let reached = self.reach.as_ref().and_then(|reach| reach.last);
        if reached.zip(self.tip).is_some_and(|(ours, theirs)| ours.hash == theirs.hash) {
            return Ok(());
        }
        self.reach = None;
        let mut source = match &self.node {
            Some(node) => node.source()?,
            None => self.options.open(&self.location)?,
        };
        let limit = self.tip.map(|tip| tip.height);
        let reach = self.session.update(&mut source, limit, report)?;
        self.is_unpublished |= reach.last != reached;
        self.reach = Some(reach);
        Ok(())
    }

    /// Turns the changes into events, unless a scan has yet to reach blocks that it knew before.
    fn publish(&mut self) -> Result<()> {
        let state = &mut self.session.state;
        let tip = state.ledger.tip();
        let reached = self.reach.as_ref().and_then(|reach| reach.last);
        if !self.is_unpublished || reached != tip {
            return Ok(());
        }
        let node = self.node.as_ref().filter(|_| self.has_mempool);
        let why_gone = |txid: Hash256| match (state.mempool.get(txid), node) {
            (Some(tx), _) if !tx.is_gone => Ok(Reason::Reorged),
            // It vanished the moment that it came, as only a replacement makes it.
            (Some(tx), Some(_)) if tx.inputs.is_empty() => Ok(Reason::Replaced),
            (Some(tx), Some(node)) if node.are_unspent(&tx.inputs)?.contains(&false) => {
                Ok(Reason::Replaced)
            }
            _ => Ok(Reason::Evicted),
        };
        let before = state.journal.last_number();
        state.journal.publish(state.mempool.picture(&state.ledger), tip, why_gone)?;
        state.mempool.forget_gone();
        self.session.is_dirty |= state.journal.last_number() > before;
        self.is_unpublished = false;
        Ok(())
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("given", &self.given).finish_non_exhaustive()
    }
}
