//! Keeps the view current: from a node, or from an index that another process may extend.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use koblitz_chain::{
    Cancel, ErrorKind, Index, IndexEvent, IndexWriter, Job, Network, Node, NodeOptions, Result,
};
use tokio::sync::watch;
use tracing::{info, warn};

use super::mempool::{Mempool, ask};
use super::{Chain, Status, View};
use crate::metrics::Metrics;
use crate::{Config, Error};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// Short, because the next round tries again anyway.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Follower {
    publisher: Publisher,
    origin: Origin,
    cancel: Cancel,
}

enum Origin {
    Folder(PathBuf),
    Node(Box<Feed>),
}

struct Feed {
    node: Node,
    writer: IndexWriter,
    job: Job,
    /// `None` without RPC credentials.
    mempool: Option<Mempool>,
}

struct Publisher {
    network: Network,
    view: watch::Sender<View>,
    rounds: watch::Sender<u64>,
    metrics: Arc<Metrics>,
    /// A reorg that is on disk, but not yet in the view.
    fork: Option<u32>,
}

impl Follower {
    /// Fails on what waiting cannot mend. A node that is down is no fault if the network is known.
    pub fn open(config: &Config, job: Job, metrics: Arc<Metrics>) -> Result<Self, Error> {
        let dir = config.index.as_deref().ok_or_else(|| Error::new("no index is given"))?;
        let cancel = Cancel::new();
        let (origin, index, of_node) = match &config.node {
            Some(url) => {
                let (feed, network) = Feed::open(url, config.cookie.as_deref(), dir, job, &cancel)?;
                let index = feed.writer.index().clone();
                (Origin::Node(Box::new(feed)), index, network)
            }
            None => (Origin::Folder(dir.into()), Index::open(dir)?, None),
        };
        let claims = [
            ("the index", index.network()),
            ("the node", of_node),
            ("the configuration", config.network),
        ];
        let mut claims = claims.into_iter().filter_map(|(who, claim)| Some((who, claim?)));
        let (first, network) = claims.next().ok_or_else(|| {
            Error::at(dir.display(), "the index does not name its network: give it with --network")
        })?;
        if let Some((second, other)) = claims.find(|(_, other)| *other != network) {
            return Err(Error::new(format!("{first} is on {network}, but {second} is on {other}")));
        }
        if index.prefix_rows() > 0 {
            warn!("{} rows lack whole keys: their matches rest on 8 bytes", index.prefix_rows());
        }
        let is_synced = config.node.is_none() && index.heights().is_some();
        let (status, chain) = (Status { is_synced, target: None }, Chain::new(index, network)?);
        let (chain, is_checked) = (chain.into(), config.node.is_none());
        let view = View { serial: 0, chain, pool: Arc::default(), status, is_checked };
        let (view, rounds) = (watch::Sender::new(view), watch::Sender::new(0));
        Ok(Self {
            publisher: Publisher { network, view, rounds, metrics, fork: None },
            origin,
            cancel,
        })
    }

    pub fn network(&self) -> Network {
        self.publisher.network
    }

    pub fn view(&self) -> watch::Receiver<View> {
        self.publisher.view.subscribe()
    }

    /// Counts the polls that have ended, with nothing left over or with a fault.
    pub fn rounds(&self) -> watch::Receiver<u64> {
        self.publisher.rounds.subscribe()
    }

    /// Set this, and unpark the thread, to end [`run`](Self::run).
    pub fn cancel(&self) -> Cancel {
        self.cancel.clone()
    }

    pub fn run(mut self) {
        let (publisher, mut last_fault) = (&mut self.publisher, None);
        loop {
            let start = Instant::now();
            let result = match &mut self.origin {
                Origin::Folder(dir) => publisher.reopen(dir).map(|()| true),
                Origin::Node(feed) => feed.poll(publisher),
            };
            if self.cancel.is_cancelled() {
                return;
            }
            let fault = result.as_ref().err().map(ToString::to_string);
            match &fault {
                _ if fault == last_fault => {}
                Some(fault) => warn!("cannot follow the chain, and will keep trying: {fault}"),
                None => info!("following the chain again"),
            }
            last_fault = fault;
            if result.unwrap_or(true) {
                publisher.rounds.send_modify(|rounds| *rounds += 1);
                // Listing a large mempool costs the node time, so leave it at least as much.
                thread::park_timeout(start.elapsed().clamp(POLL_INTERVAL, 4 * POLL_INTERVAL));
            }
        }
    }
}

impl Feed {
    fn open(
        url: &str,
        cookie: Option<&Path>,
        dir: &Path,
        job: Job,
        cancel: &Cancel,
    ) -> Result<(Self, Option<Network>)> {
        let mut options = NodeOptions::new().patience(PATIENCE);
        match cookie {
            Some(cookie) => options = options.cookie(cookie),
            None => warn!("without the node's cookie, the mempool is not scanned"),
        }
        let node = Node::new(url, options)?.with_cancel(cancel);
        let network = match node.source() {
            Ok(source) => source.network(),
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                warn!("{error}");
                None
            }
            Err(error) => return Err(error),
        };
        let (writer, mempool) = (IndexWriter::open(dir)?, cookie.map(|_| Mempool::default()));
        Ok((Self { node, writer, job: job.cancel(cancel.clone()), mempool }, network))
    }

    /// False if there is more to do at once.
    fn poll(&mut self, publisher: &mut Publisher) -> Result<bool> {
        let target = self.node.sync_target();
        publisher.metrics.node_up.set(target.is_ok());
        let target = Some(target?);
        let is_behind = |index: &Index| index.heights().map(|heights| *heights.end()) < target;
        let was_synced = publisher.view.borrow().status.is_synced;
        let is_synced = was_synced && !is_behind(self.writer.index());
        publisher.status(Status { is_synced, target });

        let result = self.writer.sync(&self.node, &self.job, |event| match event {
            IndexEvent::Committed { index, replaced_from, .. } => {
                publisher.fork = publisher.fork.into_iter().chain(replaced_from).min();
                // If this fails, so does the call below.
                _ = publisher.index(index).map(|()| publisher.checked());
            }
            IndexEvent::Note(note) => info!("{note}"),
            _ => {}
        });
        let index = self.writer.index();
        if result.is_err() {
            // A commit may have happened without its event.
            publisher.find_fork(index)?;
        }
        publisher.index(index)?;
        result?;
        publisher.checked();
        publisher.status(Status { is_synced: !is_behind(index), target });

        let Some(mempool) = &mut self.mempool else { return Ok(true) };
        let is_whole = mempool.refresh(&self.node);
        publisher.metrics.mempool_up.set(is_whole.is_ok());
        let is_whole = is_whole?;
        // A block that came meanwhile must be published before the pool that it has changed.
        let tip: Option<String> = ask(&self.node, "getbestblockhash", &[])?;
        if tip == index.tip().map(|tip| tip.to_string())
            && let Some(pool) = mempool.take_news()
        {
            publisher.change(|view| view.pool = pool.into());
        }
        Ok(is_whole)
    }
}

impl Publisher {
    fn change(&self, change: impl FnOnce(&mut View)) {
        self.view.send_modify(|view| {
            change(view);
            view.serial += 1;
        });
    }

    fn status(&self, status: Status) {
        if status != self.view.borrow().status {
            self.change(|view| view.status = status);
        }
    }

    fn checked(&self) {
        if !self.view.borrow().is_checked {
            self.change(|view| view.is_checked = true);
        }
    }

    fn chain(&self) -> Arc<Chain> {
        self.view.borrow().chain.clone()
    }

    fn find_fork(&mut self, index: &Index) -> Result<()> {
        self.fork = self.fork.into_iter().chain(self.chain().replaced_in(index)?).min();
        Ok(())
    }

    fn is_published(&self, index: &Index) -> bool {
        self.fork.is_none() && index.pin() == self.chain().index.pin()
    }

    fn index(&mut self, index: &Index) -> Result<()> {
        if self.is_published(index) {
            return Ok(());
        }
        if let Some(other) = index.network().filter(|&other| other != self.network) {
            let cause = format!("the index is now on {other}, not {}", self.network);
            return Err(koblitz_chain::Error::new(ErrorKind::Mismatch, cause));
        }
        let old = self.chain();
        let chain = old.advance(index.clone(), self.fork)?;
        if let Some(height) = self.fork.take() {
            info!("the blocks from height {height} on have been replaced");
            self.metrics.reorgs.add(1);
        }
        if chain.end() != old.end() {
            info!("indexed to height {}: {} rows", chain.end().saturating_sub(1), index.rows());
        }
        self.change(|view| view.chain = chain.into());
        Ok(())
    }

    fn reopen(&mut self, dir: &Path) -> Result<()> {
        let index = Index::open(dir)?;
        if !self.is_published(&index) {
            self.find_fork(&index)?;
            self.index(&index)?;
            self.status(Status { is_synced: index.heights().is_some(), target: None });
        }
        Ok(())
    }
}
