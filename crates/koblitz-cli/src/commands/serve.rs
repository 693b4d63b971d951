//! `koblitz serve`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::ValueHint;
use koblitz_chain::{Error, ErrorKind, Network, Result};
use koblitz_server::{Config, Server};
use tracing_subscriber::filter::LevelFilter;

use crate::args::{Hardware, backend_parser, threads_parser};

#[derive(clap::Args)]
pub struct Args {
    /// A TOML file of settings. The other options override it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The index's folder. With --node, a new or empty one becomes an index
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, required_unless_present = "config")]
    index: Option<PathBuf>,
    /// An IP:PORT for plain TCP; may be repeated [default: 127.0.0.1:50001]
    #[arg(long, value_name = "ADDR")]
    listen: Vec<SocketAddr>,
    /// An IP:PORT for TLS; may be repeated
    #[arg(long, value_name = "ADDR")]
    tls_listen: Vec<SocketAddr>,
    /// An IP:PORT for light wallets such as Dana (BlindBit version 1, HTTP); may be repeated
    #[arg(long, value_name = "ADDR")]
    http_listen: Vec<SocketAddr>,
    /// The same with TLS
    #[arg(long, value_name = "ADDR")]
    http_tls_listen: Vec<SocketAddr>,
    /// The path below which version 1's routes hang, as in /blindbit/mainnet
    #[arg(long, value_name = "PATH")]
    http_base_path: Option<String>,
    /// An IP:PORT for remote scans (BlindBit version 2, gRPC); may be repeated
    #[arg(long, value_name = "ADDR")]
    grpc_listen: Vec<SocketAddr>,
    /// The same with TLS
    #[arg(long, value_name = "ADDR")]
    grpc_tls_listen: Vec<SocketAddr>,
    /// The certificate chain, in PEM. SIGHUP loads it again
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Follow this Bitcoin Core node's blocks and mempool, as in http://127.0.0.1:8332
    #[arg(long, value_name = "URL")]
    node: Option<String>,
    /// A file with the node's RPC `user:password`, such as its .cookie
    #[arg(long, value_name = "FILE")]
    cookie: Option<PathBuf>,
    /// The node's zmqpubsequence address, as in tcp://127.0.0.1:28332 [default: poll the node]
    #[arg(long, value_name = "URL")]
    zmq: Option<String>,
    /// Pass all other methods to this Electrum server, as in tcp://127.0.0.1:60001 or ssl://HOST:PORT
    #[arg(long, value_name = "URL")]
    electrum: Option<String>,
    /// That server's own certificate, in PEM [default: trust the system's authorities]
    #[arg(long, value_name = "FILE")]
    electrum_cert: Option<PathBuf>,
    /// The network, for an index that does not name its own
    #[arg(long, value_name = "NAME")]
    network: Option<Network>,
    /// An IP:PORT at which to serve Prometheus metrics
    #[arg(long, value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// Threads that scan [default: all cores]
    #[arg(long, value_name = "N", value_parser = threads_parser())]
    threads: Option<u16>,
    /// A CPU back end, or gpu, cuda, opencl or metal [default: the fastest CPU back end]
    #[arg(long, value_name = "NAME", value_parser = backend_parser())]
    backend: Option<Hardware>,
    /// How much to log: off, error, warn, info or debug. Only debug names clients' IP addresses
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

pub fn run(args: Args) -> Result<()> {
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .with_max_level(args.log)
        .init();
    let stop = crate::signals::cancel_on_signal()?;
    let config = args.into_config()?;
    let must_reload = Arc::new(AtomicBool::new(false));
    #[cfg(unix)]
    if config.tls_cert.is_some() {
        signal_hook::flag::register(signal_hook::consts::SIGHUP, must_reload.clone())?;
    }
    let server = Server::start(config)?;
    while !stop.is_cancelled() {
        if !server.is_running() {
            let cause = "one of the server's threads has failed";
            return Err(Error::new(ErrorKind::Unavailable, cause));
        }
        if must_reload.swap(false, Ordering::Relaxed) {
            // It logs the outcome, and a fault leaves the old certificate in use.
            _ = server.reload_certificate();
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

impl Args {
    fn into_config(self) -> Result<Config, koblitz_server::Error> {
        let mut config = self.config.map(Config::from_file).transpose()?.unwrap_or_default();
        let addresses = [
            (self.listen, &mut config.listen),
            (self.tls_listen, &mut config.tls_listen),
            (self.http_listen, &mut config.http_listen),
            (self.http_tls_listen, &mut config.http_tls_listen),
            (self.grpc_listen, &mut config.grpc_listen),
            (self.grpc_tls_listen, &mut config.grpc_tls_listen),
        ];
        for (given, setting) in addresses.into_iter().filter(|(given, _)| !given.is_empty()) {
            *setting = given;
        }
        config.http_base_path = self.http_base_path.or(config.http_base_path);
        config.index = self.index.or(config.index);
        config.tls_cert = self.tls_cert.or(config.tls_cert);
        config.tls_key = self.tls_key.or(config.tls_key);
        config.node = self.node.or(config.node);
        config.cookie = self.cookie.or(config.cookie);
        config.zmq = self.zmq.or(config.zmq);
        config.electrum = self.electrum.or(config.electrum);
        config.electrum_cert = self.electrum_cert.or(config.electrum_cert);
        config.network = self.network.or(config.network);
        config.metrics = self.metrics.or(config.metrics);
        config.threads = self.threads.map(usize::from).or(config.threads);
        config.backend = self.backend.as_ref().map(Hardware::to_string).or(config.backend);
        Ok(config)
    }
}
