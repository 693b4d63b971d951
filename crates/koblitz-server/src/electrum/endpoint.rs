//! Where the upstream Electrum server is, and how a connection to it starts.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tracing::{info, warn};

use super::protocol::{HEADERS, NAME, Tip, Version};
use super::wire::lines::{Lines, Next};
use super::wire::message::request;
use crate::config::Config;
use crate::error::Error;
use crate::listener::Stream;
use crate::metrics::Metrics;
use crate::tls;

/// Short, so that a host that comes back is soon tried again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// electrs answers only between its indexing steps.
const GREETING_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Endpoint {
    /// `HOST:PORT`.
    address: String,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// A line may be a batch, of which only a part fits the client's queue.
    line_bytes: usize,
    is_down: AtomicBool,
}

/// An open connection, with its protocol version agreed, and subscribed to headers.
pub struct Greeted {
    pub lines: Lines<ReadHalf<Box<dyn Stream>>>,
    pub writer: WriteHalf<Box<dyn Stream>>,
    pub version: Version,
    pub tip: Tip,
}

impl Endpoint {
    /// A refused URL is not quoted, since it may hold a password.
    pub fn of(config: &Config) -> Result<Option<Self>, Error> {
        let Some(url) = &config.electrum else { return Ok(None) };
        let invalid = || Error::at("electrum", "expected tcp://HOST:PORT or ssl://HOST:PORT");
        let (scheme, address) = url.split_once("://").unwrap_or(("tcp", url));
        let address = address.trim_end_matches('/');
        let (host, port) = address.rsplit_once(':').ok_or_else(invalid)?;
        if host.is_empty() || host.contains(['/', '@', ' ']) || port.parse::<u16>().is_err() {
            return Err(invalid());
        }
        let tls = match scheme {
            "tcp" => None,
            "ssl" => {
                let name = ServerName::try_from(host.trim_matches(['[', ']']));
                let name = name.map_err(|_| invalid())?.to_owned();
                Some((tls::connector(config.electrum_cert.as_deref())?, name))
            }
            _ => return Err(invalid()),
        };
        let line_bytes = 2 * config.limits.queued_bytes;
        Ok(Some(Self { address: address.into(), tls, line_bytes, is_down: false.into() }))
    }

    /// Connects, and agrees on a protocol version of at most `max`.
    pub(super) async fn open(&self, max: Version) -> io::Result<Greeted> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await??;
        stream.set_nodelay(true)?;
        timeout(GREETING_TIMEOUT, self.greet(stream, max)).await?
    }

    async fn greet(&self, stream: TcpStream, max: Version) -> io::Result<Greeted> {
        let stream: Box<dyn Stream> = match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), stream).await?),
            None => Box::new(stream),
        };
        let (reader, mut writer) = tokio::io::split(stream);
        let mut lines = Lines::new(reader, self.line_bytes);
        let refused = |method: &str| io::Error::other(format!("it refused {method}"));
        let mut ask = async |method: &str, params: Value| {
            writer.write_all((request(0, method, &params.to_string()) + "\n").as_bytes()).await?;
            writer.flush().await?;
            while let Next::Line(line) = lines.next().await? {
                let mut reply: Value = serde_json::from_slice(&line).unwrap_or_default();
                if reply["method"].is_null() {
                    let is_result = reply.is_object() && reply["error"].is_null();
                    return is_result
                        .then(|| reply["result"].take())
                        .ok_or_else(|| refused(method));
                }
            }
            Err(io::Error::other("it closed the connection"))
        };
        let range = [Version::MIN.to_string(), max.to_string()];
        let version = Version::parse(&ask("server.version", json!([NAME, range])).await?[1]);
        let version = version.filter(|v| *v <= max).ok_or_else(|| refused("server.version"))?;
        // Until its index is ready, electrs refuses everything but versions and headers.
        ask("server.ping", json!([])).await?;
        let tip = Tip::parse(&ask(HEADERS, json!([])).await?).ok_or_else(|| refused(HEADERS))?;
        Ok(Greeted { lines, writer, version, tip })
    }

    /// Logs an outage once, however many links it breaks.
    pub(super) fn note_failure(&self, error: &io::Error, metrics: &Metrics) {
        metrics.upstream_failures.add(1);
        if !self.is_down.swap(true, Ordering::Relaxed) {
            let is_untrusted = error.to_string().contains("invalid peer certificate");
            let advice = if is_untrusted { "; electrum_cert names the one to trust" } else { "" };
            warn!("the upstream Electrum server is unavailable: {error}{advice}");
        }
    }

    pub(super) fn note_success(&self) {
        if self.is_down.swap(false, Ordering::Relaxed) {
            info!("the upstream Electrum server is back");
        }
    }
}
