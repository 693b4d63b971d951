//! One client's link to the Electrum server that answers all other methods.
//!
//! The link outlives that server's restarts: it connects again, renews the client's subscriptions
//! and passes on their state as notifications, so a restart neither ends a scan nor hides a change.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::debug;

use super::params::Version;
use crate::Error;
use crate::metrics::{Count, Held};
use crate::server::Shared;
use crate::wire::lines::{Lines, Next};
use crate::wire::message::{Answer, Fault, OVER_LIMIT, Params, UNAVAILABLE, notification, present};

/// Sparrow waits 3 s for its first answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// After this much silence the server is pinged, and after as much again it is given up.
const SILENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);
/// Renewals in flight at a time.
const RENEWALS: usize = 100;

const HEADERS: &str = "blockchain.headers.subscribe";
const WATCH: &str = "blockchain.scripthash.subscribe";
const UNWATCH: &str = "blockchain.scripthash.unsubscribe";

/// The `HOST:PORT` in a URL. A refused URL is not quoted, since it may hold a password.
pub fn address(url: &str) -> Result<String, Error> {
    let address = url.strip_prefix("tcp://").unwrap_or(url).trim_end_matches('/');
    let is_sound = |(host, port): (&str, &str)| {
        !host.is_empty() && !host.contains(['/', '@', ' ']) && port.parse::<u16>().is_ok()
    };
    address.rsplit_once(':').is_some_and(is_sound).then(|| address.into()).ok_or_else(|| {
        Error::at("electrum", "expected tcp://HOST:PORT; reach a remote server through a tunnel")
    })
}

pub fn unavailable() -> Fault {
    Fault::new(UNAVAILABLE, "the upstream Electrum server is unavailable")
}

/// Something from upstream, and its share of the limit on queued bytes.
pub type Charged<T> = (T, Held);

pub struct Call {
    pub method: String,
    pub params: String,
    /// Dropped if the server is unavailable.
    pub reply: oneshot::Sender<Charged<Answer>>,
}

/// A subscription that has to be renewed after a restart.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Watch {
    Headers,
    ScriptHash([u8; 32]),
}

impl Watch {
    fn script_hash(params: &str) -> Option<Self> {
        let [hash] = Params(params).get(["scripthash"]).ok()?;
        const_hex::decode_to_array(hash?.trim_matches('"')).ok().map(Self::ScriptHash)
    }

    /// The method, and the JSON of its parameter if it has one.
    fn call(&self) -> (&'static str, Option<String>) {
        match self {
            Self::Headers => (HEADERS, None),
            Self::ScriptHash(hash) => (WATCH, Some(format!("\"{}\"", const_hex::encode(hash)))),
        }
    }
}

enum Awaited {
    Call(oneshot::Sender<Charged<Answer>>, Option<Watch>),
    Renewal(Watch),
}

#[derive(Deserialize)]
struct Incoming<'a> {
    id: Option<u64>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

pub struct Connection {
    lines: Lines<OwnedReadHalf>,
    writer: OwnedWriteHalf,
    pub version: Version,
}

impl Connection {
    /// Connects, and agrees on a protocol version of at most `max`.
    pub async fn open(shared: &Shared, max: Version) -> Option<Self> {
        let opened = timeout(CONNECT_TIMEOUT, Self::greet(shared, max)).await;
        let opened = opened.map_err(io::Error::from).and_then(|opened| opened);
        shared.upstream_outcome(opened.as_ref().err());
        opened.ok()
    }

    async fn greet(shared: &Shared, max: Version) -> io::Result<Self> {
        let stream = TcpStream::connect(shared.upstream.as_deref().unwrap_or_default()).await?;
        stream.set_nodelay(true)?;
        let (reader, mut writer) = stream.into_split();
        let params = json!([super::NAME, [Version::MIN.to_string(), max.to_string()]]);
        writer.write_all(request(0, "server.version", &params.to_string()).as_bytes()).await?;
        let mut lines = Lines::new(reader, shared.config.limits.queued_bytes);
        let Next::Line(line) = lines.next().await? else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        let reply: Value = serde_json::from_slice(&line).unwrap_or_default();
        let version = Version::parse(&reply["result"][1]).filter(|version| *version <= max);
        let version = version.ok_or_else(|| io::Error::other("it refused server.version"))?;
        Ok(Self { lines, writer, version })
    }
}

fn request(id: u64, method: &str, params: &str) -> String {
    let method = Value::from(method);
    format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":{method},\"params\":{params}}}\n")
}

pub struct Link {
    shared: Arc<Shared>,
    calls: mpsc::Receiver<Call>,
    notifications: mpsc::UnboundedSender<Charged<String>>,
    queued: Count,
    watches: HashSet<Watch>,
    /// By id, so the oldest is first. Each has its deadline.
    awaited: BTreeMap<u64, (Instant, Awaited)>,
    last_id: u64,
    unwritten: Vec<u8>,
}

impl Link {
    pub fn new(
        shared: Arc<Shared>,
        calls: mpsc::Receiver<Call>,
        notifications: mpsc::UnboundedSender<Charged<String>>,
    ) -> Self {
        let (queued, watches, awaited, unwritten) = Default::default();
        Self { shared, calls, notifications, queued, watches, awaited, last_id: 0, unwritten }
    }

    /// Runs for good, unless the client falls so far behind that a notification would be lost.
    pub async fn run(mut self, mut connection: Option<Connection>, version: Version) -> Fault {
        loop {
            if let Some(connection) = connection {
                match self.relay(connection).await {
                    Ok(fault) => return fault,
                    Err(error) => self.shared.upstream_outcome(Some(&error)),
                }
                while self.give_up_oldest().is_some() {}
                self.unwritten.clear();
            }
            let refuse_calls = async { while self.calls.recv().await.is_some() {} };
            _ = timeout(RETRY, async { tokio::join!(refuse_calls, sleep(RETRY)) }).await;
            connection = Connection::open(&self.shared, version).await;
        }
    }

    async fn relay(&mut self, mut connection: Connection) -> io::Result<Fault> {
        let mut unrenewed: Vec<_> = self.watches.iter().cloned().collect();
        let (mut deadline, mut has_pinged) = (Instant::now() + SILENCE, false);
        loop {
            while self.awaited.len() < RENEWALS
                && let Some(watch) = unrenewed.pop()
            {
                if self.watches.contains(&watch) {
                    let (method, param) = watch.call();
                    let id = self.write(method, &format!("[{}]", param.unwrap_or_default()));
                    self.await_answer(id, Awaited::Renewal(watch));
                }
            }
            let due = self.awaited.values().next().map(|&(due, _)| due);
            tokio::select! {
                // Replies keep their order, so one that never comes would hold up all the others.
                () = sleep_until(due.unwrap_or(deadline)), if due.is_some() => {
                    if let Some(Awaited::Renewal(_)) = self.give_up_oldest() {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                }
                Some(call) = self.calls.recv(), if self.unwritten.len() < 64 << 10 => self.call(call),
                count = connection.writer.write(&self.unwritten), if !self.unwritten.is_empty() => {
                    self.unwritten.drain(..count?);
                }
                next = connection.lines.next() => {
                    let line = match next? {
                        Next::Line(line) => line,
                        Next::TooLong => return Ok(self.over_limit()),
                        Next::End => return Err(io::Error::other("it closed the connection")),
                    };
                    if let Err(fault) = self.receive(str::from_utf8(&line).unwrap_or_default()) {
                        return Ok(fault);
                    }
                    (deadline, has_pinged) = (Instant::now() + SILENCE, false);
                }
                () = sleep_until(deadline) => {
                    if has_pinged {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    self.write("server.ping", "[]");
                    (deadline, has_pinged) = (deadline + SILENCE, true);
                }
            }
        }
    }

    fn await_answer(&mut self, id: u64, awaited: Awaited) {
        let patience = Duration::from_secs(self.shared.config.limits.upstream_seconds as u64);
        self.awaited.insert(id, (Instant::now() + patience, awaited));
    }

    /// Dropping the result tells a caller that the server is unavailable.
    fn give_up_oldest(&mut self) -> Option<Awaited> {
        let (_, (_, awaited)) = self.awaited.pop_first()?;
        if let Awaited::Call(_, Some(watch)) = &awaited {
            self.watches.remove(watch);
        }
        Some(awaited)
    }

    fn write(&mut self, method: &str, params: &str) -> u64 {
        self.last_id += 1;
        self.unwritten.extend(request(self.last_id, method, params).bytes());
        self.last_id
    }

    fn call(&mut self, Call { method, params, reply }: Call) {
        let watch = match method.as_str() {
            HEADERS => Some(Watch::Headers),
            WATCH => Watch::script_hash(&params),
            UNWATCH => {
                Watch::script_hash(&params).map(|watch| self.watches.remove(&watch));
                None
            }
            _ => None,
        };
        let new_watch = watch.filter(|watch| !self.watches.contains(watch));
        let limit = self.shared.config.limits.script_hashes;
        let watched = self.watches.len() - usize::from(self.watches.contains(&Watch::Headers));
        if matches!(new_watch, Some(Watch::ScriptHash(_))) && watched >= limit {
            let fault = Fault::limit(OVER_LIMIT, limit, "script hashes on a connection");
            _ = reply.send((self.shared.counted(fault).into(), self.queued.hold(0)));
            return;
        }
        self.watches.extend(new_watch.clone());
        let id = self.write(&method, &params);
        self.await_answer(id, Awaited::Call(reply, new_watch));
    }

    fn receive(&mut self, line: &str) -> Result<(), Fault> {
        let Ok(Incoming { id, method, result, error }) = serde_json::from_str(line) else {
            debug!("ignored a line from upstream that is not JSON-RPC");
            return Ok(());
        };
        let result = result.map_or("null", RawValue::get);
        match id.and_then(|id| self.awaited.remove(&id)).map(|(_, awaited)| awaited) {
            Some(Awaited::Call(reply, new_watch)) => {
                if let Some((watch, _)) = new_watch.zip(error) {
                    self.watches.remove(&watch);
                }
                let answer = Answer(error.map_or(Ok(result.into()), |e| Err(e.get().into())));
                _ = reply.send(match self.charge(line.len()) {
                    Ok(charge) => (answer, charge),
                    Err(fault) => (self.shared.counted(fault).into(), self.queued.hold(0)),
                });
                Ok(())
            }
            // The client believes that it is subscribed, and only a new connection will tell it.
            Some(Awaited::Renewal(_)) if error.is_some() => Err(unavailable()),
            Some(Awaited::Renewal(watch)) => {
                let (method, param) = watch.call();
                let param = param.map(|param| param + ",").unwrap_or_default();
                self.notify(notification(method, format!("[{param}{result}]")))
            }
            None if method.is_some() && id.is_none() => self.notify(line.trim().into()),
            None => Ok(()),
        }
    }

    fn notify(&self, line: String) -> Result<(), Fault> {
        let charge = self.charge(line.len())?;
        _ = self.notifications.send((line, charge));
        Ok(())
    }

    fn charge(&self, bytes: usize) -> Result<Held, Fault> {
        let fits = self.queued.get() as usize + bytes <= self.shared.config.limits.queued_bytes;
        fits.then(|| self.queued.hold(bytes)).ok_or_else(|| self.over_limit())
    }

    fn over_limit(&self) -> Fault {
        Fault::limit(OVER_LIMIT, self.shared.config.limits.queued_bytes, "bytes of queued output")
    }
}
