//! Sets the chain's follower up, feeds it the node's ZMQ messages, and publishes its views.

use std::sync::Arc;
use std::time::Duration;

use koblitz_chain::{
    Cancel, ChainEvent, ErrorKind, Follower, FollowerHandle, Hint, IndexWriter, Job, Network, Node,
    NodeOptions, View,
};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};
use zeromq::{Socket, SocketRecv, SubSocket, ZmqResult};

use crate::config::Config;
use crate::error::Error;
use crate::metrics::Metrics;

/// Short, because the next round tries again anyway.
const PATIENCE: Duration = Duration::from_secs(3);
const ZMQ_RETRY: Duration = Duration::from_secs(1);

/// The connections' side of the follower.
pub struct Followed {
    pub network: Network,
    pub views: watch::Receiver<View>,
    pub handle: FollowerHandle,
    pub node: Option<Node>,
}

impl Followed {
    pub fn view(&self) -> View {
        self.views.borrow().clone()
    }
}

/// The follower's side, which needs a thread.
pub struct Publisher {
    follower: Follower,
    views: watch::Sender<View>,
}

/// Fails on what waiting cannot mend. A node that is down is no fault if the network is known.
pub fn open(config: &Config, job: Job, cancel: &Cancel) -> Result<(Publisher, Followed), Error> {
    let dir = config.index.as_deref().ok_or_else(|| Error::new("no index is given"))?;
    let job = job.cancel(cancel.clone());
    let node = config.node.as_deref().map(|url| node(url, config, cancel)).transpose()?;
    let node_network = node.as_ref().map(network_of).transpose()?.flatten();
    let mut follower = match node.clone() {
        Some(node) => Follower::indexing(node, IndexWriter::open(dir)?, &job)?,
        None => Follower::of_index(dir, &job)?,
    };
    if config.cookie.is_some() {
        follower = follower.with_mempool_rows();
    }

    let claims = [
        ("the index", follower.view().chain.network()),
        ("the node", node_network),
        ("the configuration", config.network),
    ];
    let mut claims = claims.into_iter().filter_map(|(who, claim)| Some((who, claim?)));
    let Some((first, network)) = claims.next() else {
        let cause = "the index does not name its network: give it with <hint>";
        let error = koblitz_chain::Error::new(ErrorKind::Mismatch, cause);
        return Err(error.with_hint(Hint::Network).in_file(dir.display()).into());
    };
    if let Some((second, other)) = claims.find(|(_, other)| *other != network) {
        let cause = format!("{first} is on {network}, but {second} is on {other}");
        return Err(koblitz_chain::Error::new(ErrorKind::Mismatch, cause).into());
    }
    let follower = follower.on_network(network);
    if let Some(rows @ 1..) = follower.view().chain.index().map(|index| index.prefix_rows()) {
        warn!("{rows} rows lack whole keys: their matches rest on 8 bytes");
    }

    let (sender, views) = watch::channel(follower.view().clone());
    let followed = Followed { network, views, handle: follower.handle(), node };
    Ok((Publisher { follower, views: sender }, followed))
}

fn node(url: &str, config: &Config, cancel: &Cancel) -> Result<Node, Error> {
    let mut options = NodeOptions::new().patience(PATIENCE);
    match &config.cookie {
        Some(cookie) => options = options.cookie(cookie),
        None => warn!("without the node's cookie, the mempool is not scanned"),
    }
    Ok(Node::new(url, options)?.with_cancel(cancel))
}

fn network_of(node: &Node) -> Result<Option<Network>, Error> {
    match node.source() {
        Ok(source) => Ok(source.network()),
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            warn!("{error}");
            Ok(None)
        }
        Err(error) => Err(error.into()),
    }
}

impl Publisher {
    /// Runs until it is cancelled.
    pub fn run(mut self) {
        let mut last_fault = None;
        // Only an error from the closure could end the run.
        _ = self.follower.run(|event| {
            match event {
                ChainEvent::View(view) => log_change(&self.views.send_replace(view.clone()), view),
                ChainEvent::Note(note) => info!("{note}"),
                ChainEvent::Fault(fault) => {
                    let fault = fault.to_string();
                    if last_fault.as_ref() != Some(&fault) {
                        warn!("cannot follow the chain, and will keep trying: {fault}");
                    }
                    last_fault = Some(fault);
                }
                ChainEvent::Recovered => {
                    info!("following the chain again");
                    last_fault = None;
                }
                _ => {}
            }
            Ok(())
        });
    }
}

fn log_change(old: &View, new: &View) {
    if let Some(height) = new.chain.fork_with(&old.chain) {
        info!("the blocks from height {height} on have been replaced");
    }
    if let Some(index) = new.chain.index().filter(|_| new.chain.end() != old.chain.end()) {
        info!("indexed to height {}: {} rows", new.chain.end().saturating_sub(1), index.rows());
    }
}

/// The node's ZMQ topic `sequence`. It only saves time: the follower polls for what it misses.
pub struct ZmqFeed {
    url: String,
}

impl ZmqFeed {
    pub fn new(url: &str) -> Result<Self, Error> {
        match url.parse() {
            Ok(zeromq::Endpoint::Tcp(..)) if !url.contains('@') => Ok(Self { url: url.into() }),
            _ => Err(Error::at("zmq", "expected tcp://HOST:PORT")),
        }
    }

    pub async fn run(self, follower: FollowerHandle, metrics: Arc<Metrics>) {
        let mut has_warned = false;
        loop {
            if let Err(error) = self.relay(&follower, &metrics).await
                && !std::mem::replace(&mut has_warned, true)
            {
                warn!("cannot read {}, so the node is polled meanwhile: {error}", self.url);
            }
            sleep(ZMQ_RETRY).await;
        }
    }

    /// Once it is connected, the socket outlives the node's restarts.
    async fn relay(&self, follower: &FollowerHandle, metrics: &Metrics) -> ZmqResult<()> {
        let mut socket = SubSocket::new();
        socket.subscribe("sequence").await?;
        socket.connect(&self.url).await?;
        info!("reading the node's ZMQ feed at {}", self.url);
        loop {
            if let [_topic, body, number] = &socket.recv().await?.into_vec()[..] {
                follower.sequence(body, number);
                metrics.zmq_messages.add(1);
            }
            // A burst must not hold up the connections.
            tokio::task::consume_budget().await;
        }
    }
}
