//! Starting and stopping.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fmt, io};

use koblitz::Backend;
use koblitz::silent_payments::{Matcher, Scanner};
use koblitz_chain::{Cancel, Job, Network};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{info, warn};

use crate::chain::{Follower, View};
use crate::listener::{self, Door, Service};
use crate::metrics::Metrics;
use crate::scheduler::Scheduler;
use crate::session::upstream;
use crate::wire::message::Fault;
use crate::{Config, Error};

/// What all connections use.
pub(crate) struct Shared {
    pub config: Config,
    pub network: Network,
    /// The upstream Electrum server's `HOST:PORT`.
    pub upstream: Option<String>,
    pub view: watch::Receiver<View>,
    pub rounds: watch::Receiver<u64>,
    /// Closed when the server stops.
    pub stopping: watch::Receiver<()>,
    pub scheduler: Scheduler,
    pub metrics: Arc<Metrics>,
    upstream_is_down: AtomicBool,
}

impl Shared {
    pub fn stall(&self) -> Duration {
        Duration::from_secs(self.config.limits.stall_seconds as u64)
    }

    /// Counts `fault` if it is a refusal at a limit.
    pub fn counted(&self, fault: Fault) -> Fault {
        self.metrics.refusals.add(fault.is_limit.into());
        fault
    }

    /// Logs an outage once, however many links it breaks.
    pub fn upstream_outcome(&self, error: Option<&io::Error>) {
        self.metrics.upstream_failures.add(error.is_some().into());
        match (self.upstream_is_down.swap(error.is_some(), Ordering::Relaxed), error) {
            (false, Some(error)) => warn!("the upstream Electrum server is unavailable: {error}"),
            (true, None) => info!("the upstream Electrum server is back"),
            _ => {}
        }
    }
}

/// A running server. Dropping it closes all connections, commits the index and joins its threads.
pub struct Server {
    /// With the addresses as they were bound.
    config: Config,
    stop: Option<watch::Sender<()>>,
    cancel: Cancel,
    /// The connections' thread, then the follower's.
    threads: Vec<JoinHandle<()>>,
}

impl Server {
    /// Opens the index, binds the addresses and serves on threads of its own.
    pub fn start(config: Config) -> Result<Self, Error> {
        config.check()?;
        let (backend, matcher) = engine(config.backend.as_deref())?;
        Self::launch(config, backend, matcher)
    }

    /// As [`start`](Self::start), but scans on `matcher` instead of the configured back end.
    #[doc(hidden)]
    pub fn start_with(config: Config, matcher: Arc<dyn Matcher>) -> Result<Self, Error> {
        config.check()?;
        Self::launch(config, Backend::best(), matcher)
    }

    fn launch(
        mut config: Config,
        backend: Backend,
        matcher: Arc<dyn Matcher>,
    ) -> Result<Self, Error> {
        let upstream = config.electrum.as_deref().map(upstream::address).transpose()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Error::new)?;
        let listeners = {
            let _context = runtime.enter();
            bind_all(&mut config)?
        };

        let metrics = Arc::new(Metrics::default());
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = config.threads.unwrap_or(cores);
        let job = Job::new().threads(threads).backend(backend);
        let follower = Follower::open(&config, job, metrics.clone())?;
        let (stop, stopping) = watch::channel(());
        let shared = Arc::new(Shared {
            config: config.clone(),
            network: follower.network(),
            upstream,
            view: follower.view(),
            rounds: follower.rounds(),
            stopping,
            scheduler: Scheduler::start(threads, backend, matcher, metrics.clone())
                .map_err(Error::new)?,
            metrics,
            upstream_is_down: false.into(),
        });
        announce(&shared);

        let serve = move || {
            let (door, mut tasks) = (Arc::new(Door::default()), JoinSet::new());
            for (socket, service) in listeners {
                let listen = listener::listen(socket, service, door.clone(), shared.clone());
                tasks.spawn_on(listen, runtime.handle());
            }
            runtime.block_on(tasks.join_all());
            // A name look-up for the upstream server may still be blocking.
            runtime.shutdown_timeout(Duration::from_secs(1));
        };
        let mut server =
            Self { config, stop: Some(stop), cancel: follower.cancel(), threads: vec![] };
        let named = |name: &str| thread::Builder::new().name(name.into());
        server.threads.push(named("connections").spawn(serve).map_err(Error::new)?);
        server.threads.push(named("follower").spawn(|| follower.run()).map_err(Error::new)?);
        Ok(server)
    }

    /// Where it listens for plain TCP, with any port 0 replaced by the real one.
    pub fn tcp_addresses(&self) -> &[SocketAddr] {
        &self.config.listen
    }

    /// Where it listens for TLS.
    pub fn tls_addresses(&self) -> &[SocketAddr] {
        &self.config.tls_listen
    }

    /// Where it serves metrics.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.config.metrics
    }

    /// False if one of its threads has panicked, after which it should be dropped.
    pub fn is_running(&self) -> bool {
        !self.threads.iter().any(JoinHandle::is_finished)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop = None;
        // The follower ends last: subscriptions take its end for a failure.
        let mut threads = self.threads.drain(..);
        threads.next().map(JoinHandle::join);
        self.cancel.cancel();
        for follower in threads {
            follower.thread().unpark();
            _ = follower.join();
        }
        info!("stopped");
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields.field("tcp", &self.config.listen).field("tls", &self.config.tls_listen);
        fields.finish_non_exhaustive()
    }
}

fn engine(name: Option<&str>) -> Result<(Backend, Arc<dyn Matcher>), Error> {
    if let Some(selection) = name.and_then(|name| name.parse().ok()) {
        let options = koblitz_gpu::Options::new().on_warning(|text: &str| warn!("{text}"));
        let gpu = options.open(selection).map_err(|error| Error::at("backend", error))?;
        info!("scanning on {gpu}");
        return Ok((Backend::best(), Arc::new(gpu)));
    }
    let backend = name.map_or(Ok(Backend::best()), str::parse);
    let backend = backend.map_err(|error| Error::at("backend", error))?;
    info!("scanning on {backend}");
    Ok((backend, Arc::new(Scanner::new(backend))))
}

fn bind_all(config: &mut Config) -> Result<Vec<(TcpListener, Service)>, Error> {
    let mut wanted: Vec<_> = config.listen.iter_mut().map(|at| (at, Service::Tcp)).collect();
    if let (Some(cert), Some(key)) = (&config.tls_cert, &config.tls_key) {
        let tls = listener::tls(cert, key)?;
        wanted.extend(config.tls_listen.iter_mut().map(|at| (at, tls.clone())));
    }
    wanted.extend(config.metrics.iter_mut().map(|at| (at, Service::Metrics)));
    let bound = wanted.into_iter().map(|(address, service)| match bind(address) {
        Ok(listener) => Ok((listener, service)),
        Err(error) => Err(Error::at(format!("cannot listen on {address}"), error)),
    });
    bound.collect()
}

fn bind(address: &mut SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if address.is_ipv6() {
        // So that `0.0.0.0` and `[::]` can both be listed, on every system.
        socket2::SockRef::from(&socket).set_only_v6(true)?;
    }
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(*address)?;
    *address = socket.local_addr()?;
    socket.listen(1024)
}

fn announce(shared: &Shared) {
    let (config, chain) = (&shared.config, shared.view.borrow().chain.clone());
    match chain.index.heights().map(|heights| heights.into_inner()) {
        Some((first, last)) => {
            info!("the {} index holds heights {first} to {last}", shared.network)
        }
        None => info!("the {} index is empty so far", shared.network),
    }
    for address in &config.listen {
        info!("listening on tcp://{address}");
        if !address.ip().is_loopback() {
            warn!("scan keys reach {address} unencrypted: use TLS unless the network is private");
        }
    }
    config.tls_listen.iter().for_each(|address| info!("listening on ssl://{address}"));
    config.metrics.iter().for_each(|address| info!("metrics at http://{address}/metrics"));
}
