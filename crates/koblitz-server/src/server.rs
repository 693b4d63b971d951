//! Starting and stopping.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use koblitz::Backend;
use koblitz::silent_payments::{Matcher, Scanner};
use koblitz_chain::{Cancel, Job};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{error, info, warn};

use crate::blindbit::{self, Protocol};
use crate::config::Config;
use crate::error::Error;
use crate::follow::{self, ZmqFeed};
use crate::listener::{bind_all, listen};
use crate::metrics::Metrics;
use crate::quota::Quotas;
use crate::scheduler::Scheduler;
use crate::state::State;
use crate::tls::Identity;
use crate::{electrum, monitoring};

/// A running server. Dropping it closes all connections, commits the index and joins its threads.
pub struct Server {
    /// With the addresses as they were bound.
    config: Config,
    identity: Option<Arc<Identity>>,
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
        let upstream = electrum::Endpoint::of(&config)?;
        let zmq = config.zmq.as_deref().map(ZmqFeed::new).transpose()?;
        let identity = match (&config.tls_cert, &config.tls_key) {
            (Some(cert), Some(key)) => Some(Arc::new(Identity::load(cert, key)?)),
            _ => None,
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let context = runtime.enter();
        let tcp_sockets = bind_all(&mut config.listen)?;
        let tls_sockets = bind_all(&mut config.tls_listen)?;
        let light_sockets = [
            (bind_all(&mut config.http_listen)?, Protocol::Http, None),
            (bind_all(&mut config.http_tls_listen)?, Protocol::Http, identity.clone()),
            (bind_all(&mut config.grpc_listen)?, Protocol::Grpc, None),
            (bind_all(&mut config.grpc_tls_listen)?, Protocol::Grpc, identity.clone()),
        ];
        let metrics_sockets = bind_all(&mut config.metrics)?;

        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = config.threads.unwrap_or(cores);
        let cancel = Cancel::new();
        let job = Job::new().threads(threads).backend(backend);
        let (publisher, followed) = follow::open(&config, job, &cancel)?;
        let metrics = Arc::new(Metrics::default());
        let (stop, stopping) = watch::channel(());
        let state = Arc::new(State {
            config: config.clone(),
            followed,
            scheduler: Scheduler::start(threads, backend, matcher, metrics.clone())?,
            quotas: Quotas::new(&config.limits),
            metrics,
            stopping,
        });
        announce(&state);

        // Each protocol is a function from an accepted stream to a future, given to `listen`.
        let mut listeners = JoinSet::new();
        let electrum = Arc::new(electrum::Service::new(state.clone(), upstream));
        for (sockets, identity) in [(tcp_sockets, None), (tls_sockets, identity.clone())] {
            for socket in sockets {
                let service = electrum.clone();
                let identity = identity.clone();
                listeners.spawn(listen(socket, state.stopping.clone(), move |stream, peer| {
                    electrum::serve(stream, peer, identity.clone(), service.clone())
                }));
            }
        }
        let light = Arc::new(blindbit::Service::new(state.clone(), threads));
        for (sockets, protocol, identity) in light_sockets {
            for socket in sockets {
                let service = light.clone();
                let identity = identity.clone();
                listeners.spawn(listen(socket, state.stopping.clone(), move |stream, peer| {
                    blindbit::serve(stream, peer, protocol, identity.clone(), service.clone())
                }));
            }
        }
        for socket in metrics_sockets {
            let state = state.clone();
            listeners.spawn(listen(socket, state.stopping.clone(), move |stream, _| {
                monitoring::serve(stream, state.clone())
            }));
        }
        runtime.spawn(electrum::watch_upstream(electrum));
        if let Some(zmq) = zmq {
            runtime.spawn(zmq.run(state.followed.handle.clone(), state.metrics.clone()));
        }
        drop(context);

        let serve = move || {
            runtime.block_on(listeners.join_all());
            // A name look-up for the upstream server may still be blocking.
            runtime.shutdown_timeout(Duration::from_secs(1));
        };
        let mut server = Self { config, identity, stop: Some(stop), cancel, threads: vec![] };
        let named = |name: &str| thread::Builder::new().name(name.into());
        server.threads.push(named("connections").spawn(serve)?);
        server.threads.push(named("follower").spawn(|| publisher.run())?);
        Ok(server)
    }

    /// Reads the certificate and its key again, for new connections, and logs the outcome. After a
    /// fault the old ones stay in use.
    pub fn reload_certificate(&self) -> Result<(), Error> {
        let Some(identity) = &self.identity else { return Ok(()) };
        let reloaded = identity.reload();
        match &reloaded {
            Ok(()) => info!("reloaded the certificate"),
            Err(fault) => error!("keeping the old certificate: {fault}"),
        }
        reloaded
    }

    /// Where it listens for plain TCP, with any port 0 replaced by the real one.
    pub fn tcp_addresses(&self) -> &[SocketAddr] {
        &self.config.listen
    }

    /// Where it listens for TLS.
    pub fn tls_addresses(&self) -> &[SocketAddr] {
        &self.config.tls_listen
    }

    /// Its settings, with any port 0 replaced by the real one.
    pub fn config(&self) -> &Config {
        &self.config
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
        threads.next().map(JoinHandle::join);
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
    let hardware = name.unwrap_or("auto").parse::<koblitz_gpu::Hardware>();
    let hardware = hardware.map_err(|error| Error::at("backend", error))?;
    if let koblitz_gpu::Hardware::Gpu(selection) = hardware {
        let options = koblitz_gpu::Options::new().on_warning(|text: &str| warn!("{text}"));
        let gpu = options.open(selection).map_err(|error| Error::at("backend", error))?;
        info!("scanning on {gpu}");
        return Ok((Backend::best(), Arc::new(gpu)));
    }
    let backend = hardware.backend();
    info!("scanning on {backend}");
    Ok((backend, Arc::new(Scanner::new(backend))))
}

fn announce(State { config, followed, .. }: &State) {
    let network = followed.network;
    match followed.view().chain.heights().map(|heights| heights.into_inner()) {
        Some((first, last)) => info!("the {network} index holds heights {first} to {last}"),
        None => info!("the {network} index is empty so far"),
    }
    for address in &config.listen {
        info!("listening on tcp://{address}");
        if !address.ip().is_loopback() {
            warn!("scan keys reach {address} unencrypted: use TLS unless the network is private");
        }
    }
    config.tls_listen.iter().for_each(|address| info!("listening on ssl://{address}"));
    let base = config.base_path();
    let light = [
        ("http", &config.http_listen, &*base),
        ("https", &config.http_tls_listen, &base),
        ("grpc", &config.grpc_listen, ""),
        ("grpcs", &config.grpc_tls_listen, ""),
    ];
    for (scheme, addresses, path) in light {
        addresses.iter().for_each(|address| info!("light wallets at {scheme}://{address}{path}"));
    }
    let lacking = followed.view().chain.index().and_then(|index| index.without_spends());
    if let Some(heights) = lacking.filter(|_| light.iter().any(|(_, at, _)| !at.is_empty())) {
        warn!(
            "light wallets get only errors from height {} on: the index has no spends there until \
             you run `koblitz index --upgrade`",
            heights.start()
        );
    }
    config.metrics.iter().for_each(|address| info!("metrics at http://{address}/metrics"));
}
