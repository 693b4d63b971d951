//! Settings, and their TOML form.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use koblitz_chain::{Job, Network};
use serde::{Deserialize, Deserializer};

use crate::error::Error;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// What to serve, and where. The fields are the keys of the TOML file.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The index's folder, which must be given. With a node, a new or empty one becomes an index.
    pub index: Option<PathBuf>,
    /// Addresses for plain TCP. The default is `127.0.0.1:50001`.
    pub listen: Vec<SocketAddr>,
    /// Addresses for TLS.
    pub tls_listen: Vec<SocketAddr>,
    /// Addresses for version 1 of BlindBit's protocol, over plain HTTP.
    pub http_listen: Vec<SocketAddr>,
    /// Addresses for it over HTTPS.
    pub http_tls_listen: Vec<SocketAddr>,
    /// The path below which its routes hang, such as `/blindbit/mainnet`.
    pub http_base_path: Option<String>,
    /// Addresses for version 2, over plain gRPC.
    pub grpc_listen: Vec<SocketAddr>,
    /// Addresses for it over TLS.
    pub grpc_tls_listen: Vec<SocketAddr>,
    /// The certificate chain, in PEM.
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    pub tls_key: Option<PathBuf>,
    /// The URL of a Bitcoin Core node to follow.
    pub node: Option<String>,
    /// A file with the node's RPC `user:password`. The mempool cannot be read without it.
    pub cookie: Option<PathBuf>,
    /// The node's `zmqpubsequence` address, as `tcp://HOST:PORT`. Without it the node is polled.
    pub zmq: Option<String>,
    /// The Electrum server that answers all other methods, as `tcp://HOST:PORT` or `ssl://HOST:PORT`.
    pub electrum: Option<String>,
    /// That server's own certificate, in PEM, to trust instead of the system's authorities.
    pub electrum_cert: Option<PathBuf>,
    /// The network, for an index that does not name its own.
    #[serde(deserialize_with = "parsed")]
    pub network: Option<Network>,
    /// An address at which to serve Prometheus metrics.
    pub metrics: Option<SocketAddr>,
    /// The public name to advertise in `server.features`.
    pub host: Option<String>,
    /// The answer to `server.banner`.
    pub banner: Option<String>,
    /// Threads that scan. The default is one for each core.
    pub threads: Option<usize>,
    /// What scans: a CPU back end or a kind of GPU. The default is the fastest CPU back end.
    pub backend: Option<String>,
    /// The pause between a subscription's response and its first notification. Some versions of
    /// Sparrow drop a notification that comes right behind the response.
    pub first_notification_ms: u64,
    /// How long header notifications wait for a quiet client to subscribe, or to fetch old payments.
    pub header_hold_seconds: u32,
    /// What clients may ask for.
    pub limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            index: None,
            listen: vec![([127, 0, 0, 1], 50001).into()],
            tls_listen: vec![],
            http_listen: vec![],
            http_tls_listen: vec![],
            http_base_path: None,
            grpc_listen: vec![],
            grpc_tls_listen: vec![],
            tls_cert: None,
            tls_key: None,
            node: None,
            cookie: None,
            zmq: None,
            electrum: None,
            electrum_cert: None,
            network: None,
            metrics: None,
            host: None,
            banner: None,
            threads: None,
            backend: None,
            first_notification_ms: 100,
            header_hold_seconds: 30,
            limits: Limits::default(),
        }
    }
}

/// What clients may ask for. Each is at least 1.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections.
    pub connections: usize,
    /// Connections from one IPv4 address or IPv6 /64. The default is 32, and no limit for
    /// loopback, which is where a proxy's or Tor's clients all come from.
    pub connections_per_address: Option<usize>,
    /// Silent-payment subscriptions on one connection.
    pub subscriptions: usize,
    /// Silent-payment subscriptions on all connections.
    pub total_subscriptions: usize,
    /// Labels in a subscription, besides the change label.
    pub labels: usize,
    /// Script hashes that one connection watches through the upstream server.
    pub script_hashes: usize,
    /// The length of a request line.
    pub line_bytes: usize,
    /// The depth of arrays and objects in a request line.
    pub nesting: usize,
    /// Requests in a batch.
    pub batch: usize,
    /// The rate at which one connection's requests are read, after a burst of ten seconds' worth.
    pub requests_per_second: usize,
    /// The upstream server's answers that one connection has yet to read.
    pub queued_bytes: usize,
    /// How long a client may take to send its first request, or go without reading its output.
    pub stall_seconds: usize,
    /// How long the upstream server may take to answer one request.
    pub upstream_seconds: usize,
    /// Light wallets' connections and, apart from those, their requests in flight.
    pub light_connections: usize,
    /// The same for one address. The default is 1,024, and no limit for loopback.
    pub light_connections_per_address: Option<usize>,
    /// The rate at which one address's requests are answered, after a burst of ten seconds' worth.
    /// The default is 5,000, and no limit for loopback.
    pub light_requests_per_second: Option<usize>,
    /// The blocks in one gRPC stream.
    pub light_stream_blocks: usize,
    /// The unread replies that are kept for all light wallets. Any more are made again on demand.
    pub light_queued_bytes: usize,
    /// How long a light wallet's connection may go without asking or reading.
    pub light_idle_seconds: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 2000,
            connections_per_address: None,
            subscriptions: 100,
            total_subscriptions: 10_000,
            labels: 10,
            script_hashes: 50_000,
            line_bytes: 1 << 20,
            nesting: 16,
            batch: 1000,
            requests_per_second: 1000,
            queued_bytes: 16 << 20,
            stall_seconds: 30,
            upstream_seconds: 120,
            light_connections: 4000,
            light_connections_per_address: None,
            light_requests_per_second: None,
            light_stream_blocks: 5_000_000,
            light_queued_bytes: 64 << 20,
            light_idle_seconds: 300,
        }
    }
}

impl Limits {
    pub(crate) fn stall(&self) -> Duration {
        Duration::from_secs(self.stall_seconds as u64)
    }
}

/// Whether clients send `text` in a path as it is.
fn is_path_segment(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    !matches!(text, "" | "." | "..") && text.bytes().all(is_plain)
}

fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    text: D,
) -> Result<Option<T>, D::Error> {
    String::deserialize(text)?.parse().map(Some).map_err(serde::de::Error::custom)
}

impl Config {
    /// Reads a TOML file. Relative paths in it start at the file's folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut config = Self::read(path).map_err(|error| error.about(path.display()))?;
        let Self { index, tls_cert, tls_key, cookie, electrum_cert, .. } = &mut config;
        for named in [index, tls_cert, tls_key, cookie, electrum_cert].into_iter().flatten() {
            *named = path.with_file_name("").join(&named);
        }
        Ok(config)
    }

    fn read(path: &Path) -> Result<Self, Error> {
        let mut bytes = vec![];
        let read = |file: File| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
        if File::open(path).and_then(read)? as u64 > MAX_FILE_BYTES {
            return Err(Error::new(format!("larger than {MAX_FILE_BYTES} bytes")));
        }
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| Error::new("not UTF-8: save it in that encoding"))?;
        // The parser's own message would quote the line, which may hold a password.
        toml::from_str(text).map_err(|error| {
            let before = &bytes[..error.span().map_or(0, |span| span.start)];
            let line = memchr::memchr_iter(b'\n', before).count() + 1;
            Error::at(format!("line {line}"), error.message())
        })
    }

    /// Empty, or with a slash at its start and none at its end.
    pub(crate) fn base_path(&self) -> String {
        let path = self.http_base_path.as_deref().unwrap_or_default().trim_matches('/');
        if path.is_empty() { String::new() } else { format!("/{path}") }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let limits = &self.limits;
        let ranges = [
            ("threads", self.threads.unwrap_or(1), Job::MAX_THREADS),
            ("limits.connections", limits.connections, 1 << 20),
            (
                "limits.connections_per_address",
                limits.connections_per_address.unwrap_or(1),
                1 << 20,
            ),
            ("limits.subscriptions", limits.subscriptions, 1 << 20),
            ("limits.total_subscriptions", limits.total_subscriptions, 1 << 20),
            ("limits.labels", limits.labels, 100_000),
            ("limits.script_hashes", limits.script_hashes, 1 << 24),
            ("limits.line_bytes", limits.line_bytes, 1 << 28),
            ("limits.nesting", limits.nesting, 100),
            ("limits.batch", limits.batch, 1 << 20),
            ("limits.requests_per_second", limits.requests_per_second, 1 << 20),
            ("limits.queued_bytes", limits.queued_bytes, 1 << 28),
            ("limits.stall_seconds", limits.stall_seconds, 86_400),
            ("limits.upstream_seconds", limits.upstream_seconds, 86_400),
            ("limits.light_connections", limits.light_connections, 1 << 20),
            (
                "limits.light_connections_per_address",
                limits.light_connections_per_address.unwrap_or(1),
                1 << 20,
            ),
            (
                "limits.light_requests_per_second",
                limits.light_requests_per_second.unwrap_or(1),
                1 << 20,
            ),
            ("limits.light_stream_blocks", limits.light_stream_blocks, 1 << 30),
            ("limits.light_queued_bytes", limits.light_queued_bytes, 1 << 31),
            ("limits.light_idle_seconds", limits.light_idle_seconds, 86_400),
        ];
        if let Some((name, _, most)) = ranges.iter().find(|(_, n, most)| !(1..=*most).contains(n)) {
            return Err(Error::new(format!("{name} must be from 1 to {most}")));
        }
        let has_any = |lists: [&[SocketAddr]; 3]| lists.iter().any(|list| !list.is_empty());
        let has_plain = has_any([&self.listen, &self.http_listen, &self.grpc_listen]);
        let has_tls = has_any([&self.tls_listen, &self.http_tls_listen, &self.grpc_tls_listen]);
        let has_http = !self.http_listen.is_empty() || !self.http_tls_listen.is_empty();
        let has_tls_upstream = self.electrum.as_ref().is_some_and(|url| url.starts_with("ssl://"));
        Err(Error::new(if self.first_notification_ms > 60_000 {
            "first_notification_ms must be at most 60000"
        } else if !has_plain && !has_tls {
            "there is no address to listen on"
        } else if self.tls_cert.is_some() != has_tls || self.tls_key.is_some() != has_tls {
            "tls_listen, tls_cert and tls_key go together (http_tls_listen or grpc_tls_listen will do too)"
        } else if self.http_base_path.is_some() && !has_http {
            "http_base_path is given, but no http_listen"
        } else if !self.base_path().split('/').skip(1).all(is_path_segment) {
            "http_base_path may have only letters, digits and -._~ between its slashes, as in /blindbit/mainnet"
        } else if self.cookie.is_some() && self.node.is_none() {
            "a cookie is given, but no node"
        } else if self.zmq.is_some() && self.node.is_none() {
            "zmq is given, but no node"
        } else if self.electrum_cert.is_some() && !has_tls_upstream {
            "electrum_cert is given, but electrum is no ssl:// address"
        } else {
            return Ok(());
        }))
    }
}
