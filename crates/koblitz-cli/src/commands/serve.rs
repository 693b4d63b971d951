//! `koblitz serve`

use std::fmt::Display;
use std::net::SocketAddr;
use std::path::PathBuf;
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
    /// The certificate chain, in PEM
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
    /// Pass all other methods to this Electrum server, as in tcp://127.0.0.1:60001
    #[arg(long, value_name = "URL")]
    electrum: Option<String>,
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
    let stop = super::index::cancel_on_signal()?;
    let server = args.into_config().and_then(Server::start).map_err(fault)?;
    while !stop.is_cancelled() {
        if !server.is_running() {
            return Err(fault("one of the server's threads has failed"));
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn fault(cause: impl Display) -> Error {
    Error::new(ErrorKind::Unavailable, cause)
}

impl Args {
    fn into_config(self) -> Result<Config, koblitz_server::Error> {
        let mut config = self.config.map(Config::from_file).transpose()?.unwrap_or_default();
        if !self.listen.is_empty() {
            config.listen = self.listen;
        }
        if !self.tls_listen.is_empty() {
            config.tls_listen = self.tls_listen;
        }
        config.index = self.index.or(config.index);
        config.tls_cert = self.tls_cert.or(config.tls_cert);
        config.tls_key = self.tls_key.or(config.tls_key);
        config.node = self.node.or(config.node);
        config.cookie = self.cookie.or(config.cookie);
        config.electrum = self.electrum.or(config.electrum);
        config.network = self.network.or(config.network);
        config.metrics = self.metrics.or(config.metrics);
        config.threads = self.threads.map(usize::from).or(config.threads);
        config.backend = self.backend.map(Hardware::name).or(config.backend);
        Ok(config)
    }
}
