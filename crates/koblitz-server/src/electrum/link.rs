//! One client's link to the Electrum server that answers all other methods.
//!
//! The link outlives that server's restarts: it connects again, repeats the open calls, renews the
//! client's subscriptions and passes on what has changed. It always follows the server's tip, and
//! never passes that on.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::debug;

use super::endpoint::{Endpoint, Greeted};
use super::params::unquoted;
use super::protocol::{HEADERS, Tip, UNWATCH, Version, WATCH};
use super::service::Service;
use super::upstream::{Budget, Call, Charged, OUTAGE, Upstream};
use super::wire::lines::Next;
use super::wire::message::{
    Answer, INVALID_REQUEST, OVER_LIMIT, Params, RpcError, notification, present, request,
};
use crate::count::Held;

/// After this much silence the server is pinged, and after as much again it is given up.
const SILENCE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);
/// Renewals in a batch.
const RENEWALS: usize = 100;
/// A longer batch is cut up, since some servers refuse it.
const BATCH: usize = 300;
/// A call that was open on this many lost connections may be what ends them.
const TRIES: u8 = 3;
/// Lines of calls that may wait for the link. More than a client can have open.
const WAITING_LINES: usize = 64;

type ScriptHash = [u8; 32];

/// A line for the client, and its share of the limit on queued bytes.
pub type Notification = (String, Held);

enum Purpose {
    /// With the script hash that it subscribes to.
    Call(oneshot::Sender<Charged>, Option<ScriptHash>),
    Renewal(ScriptHash),
}

/// A script hash that the client has asked to watch.
#[derive(Default)]
struct Watched {
    /// The JSON of its status, once the client has been given one.
    status: Option<Box<str>>,
    /// Sparrow repeats a slow call, and any of them may be the one that works.
    open_calls: usize,
}

/// A request that has yet to be answered.
struct Open {
    purpose: Purpose,
    json: String,
    /// The id of the first request of its batch, if it is in one.
    batch: Option<u64>,
    deadline: Instant,
    tries: u8,
}

#[derive(Deserialize)]
struct Incoming<'a> {
    id: Option<u64>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

/// Why a connection to the server ends.
enum Break {
    /// Another connection may mend it.
    Lost(io::Error),
    /// The client has to be sent away.
    Fatal(RpcError),
}

impl From<io::Error> for Break {
    fn from(error: io::Error) -> Self {
        Self::Lost(error)
    }
}

pub struct Link {
    service: Arc<Service>,
    endpoint: Arc<Endpoint>,
    calls: mpsc::Receiver<Vec<Call>>,
    notifications: mpsc::UnboundedSender<Notification>,
    tip: watch::Sender<Option<Tip>>,
    budget: Budget,
    watched: HashMap<ScriptHash, Watched>,
    /// By id, so the oldest is first.
    open: BTreeMap<u64, Open>,
    last_id: u64,
    unwritten: Vec<u8>,
}

/// Keeps a link of its own to the upstream server, so that the metrics tell of it without clients.
pub async fn watch_upstream(service: Arc<Service>) {
    let Some((link, mut upstream, _)) = Link::new(service.clone()) else { return };
    let metrics = &service.state.metrics;
    let report = async {
        while upstream.tip.changed().await.is_ok() {
            let tip = *upstream.tip.borrow();
            metrics.upstream_up.set(tip.is_some().into());
            tip.inspect(|tip| metrics.upstream_end.set(tip.end()));
        }
    };
    tokio::join!(link.run(None, Version::COMMON), report);
}

impl Link {
    /// `None` if there is no upstream server.
    pub fn new(
        service: Arc<Service>,
    ) -> Option<(Self, Upstream, mpsc::UnboundedReceiver<Notification>)> {
        let (call_sender, calls) = mpsc::channel(WAITING_LINES);
        let (notifications, notified) = mpsc::unbounded_channel();
        let (tip, tip_receiver) = watch::channel(None);
        let budget = Budget::new(&service.state);
        let link = Self {
            endpoint: service.upstream.clone()?,
            service,
            calls,
            notifications,
            tip,
            budget: budget.clone(),
            watched: HashMap::new(),
            open: BTreeMap::new(),
            last_id: 0,
            unwritten: vec![],
        };
        Some((link, Upstream { calls: call_sender, tip: tip_receiver, budget }, notified))
    }

    /// Runs for good, unless the client would miss a notification.
    pub async fn run(mut self, mut first: Option<Greeted>, version: Version) -> RpcError {
        let mut pause = Duration::ZERO;
        loop {
            let greeted = match first.take() {
                Some(greeted) => greeted,
                None => self.connect(pause, version).await,
            };
            let Err(ended) = self.relay(greeted).await;
            self.tip.send_replace(None);
            match ended {
                Break::Lost(error) => {
                    self.endpoint.note_failure(&error, &self.service.state.metrics)
                }
                Break::Fatal(fault) => return fault,
            }
            self.unwritten.clear();
            self.open.values_mut().for_each(|open| open.tries += 1);
            self.give_up(|open| open.tries >= TRIES || !matches!(open.purpose, Purpose::Call(..)));
            pause = RETRY;
        }
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(self.service.state.config.limits.upstream_seconds as u64)
    }

    /// Tries until it works. Calls wait meanwhile, and fail once the outage is too long.
    async fn connect(&mut self, pause: Duration, version: Version) -> Greeted {
        let endpoint = self.endpoint.clone();
        let service = self.service.clone();
        let mut attempts = pin!(async {
            sleep(pause).await;
            loop {
                match endpoint.open(version).await {
                    Ok(greeted) => return greeted,
                    Err(error) => endpoint.note_failure(&error, &service.state.metrics),
                }
                sleep(RETRY).await;
            }
        });
        tokio::select! {
            greeted = &mut attempts => return greeted,
            () = sleep(OUTAGE.min(self.patience())) => self.give_up(|_| true),
        }
        loop {
            tokio::select! {
                greeted = &mut attempts => return greeted,
                Some(_refused) = self.calls.recv() => {}
            }
        }
    }

    async fn relay(&mut self, mut greeted: Greeted) -> Result<std::convert::Infallible, Break> {
        let repeated: Vec<_> = self.open.iter().map(|(id, open)| (*id, open.batch)).collect();
        self.tip.send_replace(Some(greeted.tip));
        self.endpoint.note_success();
        for batch in repeated.chunk_by(|a, b| a.1.is_some() && a.1 == b.1) {
            self.write(&Vec::from_iter(batch.iter().map(|(id, _)| *id)));
        }
        let known = self.watched.iter().filter(|(_, watched)| watched.status.is_some());
        let mut unrenewed: Vec<_> = known.map(|(hash, _)| *hash).collect();

        let mut silence_ends = Instant::now() + SILENCE;
        let mut has_pinged = false;
        let mut must_flush = false;
        loop {
            while self.open.len() < RENEWALS && !unrenewed.is_empty() {
                self.renew(unrenewed.split_off(unrenewed.len().saturating_sub(RENEWALS)));
            }
            let due = self.open.values().next().map(|open| open.deadline);
            let has_output = must_flush || !self.unwritten.is_empty();
            let has_room = self.unwritten.len() < 64 << 10;
            let write = async {
                match self.unwritten.is_empty() {
                    true => greeted.writer.flush().await.map(|()| None),
                    false => greeted.writer.write(&self.unwritten).await.map(Some),
                }
            };
            tokio::select! {
                // Replies keep their order, so one that never comes would hold up all the others.
                () = sleep_until(due.unwrap_or(silence_ends)), if due.is_some() => self.time_out()?,
                Some(calls) = self.calls.recv(), if has_room => self.call(calls),
                written = write, if has_output => {
                    let count = written?;
                    must_flush = count.is_some();
                    self.unwritten.drain(..count.unwrap_or(0));
                }
                next = greeted.lines.next() => {
                    match next? {
                        Next::Line(line) => self.receive(&line)?,
                        Next::TooLong => return Err(Break::Fatal(self.budget.refusal())),
                        Next::End => return Err(io::Error::other("it closed the connection").into()),
                    }
                    silence_ends = Instant::now() + SILENCE;
                    has_pinged = false;
                }
                () = sleep_until(silence_ends) => {
                    if std::mem::replace(&mut has_pinged, true) {
                        return Err(io::Error::from(io::ErrorKind::TimedOut).into());
                    }
                    self.call(vec![Call::new("server.ping", "[]").0]);
                    silence_ends += SILENCE;
                }
            }
        }
    }

    fn time_out(&mut self) -> io::Result<()> {
        let now = Instant::now();
        let mut late = self.open.values().take_while(|open| open.deadline <= now);
        if late.any(|open| !matches!(open.purpose, Purpose::Call(..))) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.give_up(|open| open.deadline <= now);
        Ok(())
    }

    /// Dropping a call tells the caller that the server is unavailable.
    fn give_up(&mut self, is_hopeless: impl Fn(&Open) -> bool) {
        let hopeless = Vec::from_iter(self.open.extract_if(.., |_, open| is_hopeless(open)));
        for (_, open) in hopeless {
            if let Purpose::Call(_, Some(hash)) = open.purpose {
                self.end_watch_call(hash);
            }
        }
    }

    /// Forgets the script hash if no call to watch it has worked, or still can.
    fn end_watch_call(&mut self, hash: ScriptHash) {
        let Some(watched) = self.watched.get_mut(&hash) else { return };
        watched.open_calls = watched.open_calls.saturating_sub(1);
        if watched.open_calls == 0 && watched.status.is_none() {
            self.watched.remove(&hash);
        }
    }

    fn add(&mut self, method: &str, params: &str, purpose: Purpose) -> u64 {
        self.last_id += 1;
        let json = request(self.last_id, method, params);
        let deadline = Instant::now() + self.patience();
        self.open.insert(self.last_id, Open { purpose, json, batch: None, deadline, tries: 0 });
        self.last_id
    }

    /// Queues these open requests: as a batch, unless there is only one.
    fn write(&mut self, ids: &[u64]) {
        for ids in ids.chunks(BATCH) {
            let batch = (ids.len() > 1).then_some(ids[0]);
            let mut requests = vec![];
            for (_, open) in self.open.range_mut(ids[0]..=ids[ids.len() - 1]) {
                open.batch = batch;
                requests.push(open.json.as_str());
            }
            let list = requests.join(",");
            let line = if batch.is_some() { format!("[{list}]\n") } else { list + "\n" };
            self.unwritten.extend(line.bytes());
        }
    }

    fn renew(&mut self, mut hashes: Vec<ScriptHash>) {
        hashes.retain(|hash| self.watched.contains_key(hash));
        let add = |hash| {
            let params = format!(r#"["{}"]"#, const_hex::encode(hash));
            self.add(WATCH, &params, Purpose::Renewal(hash))
        };
        let ids: Vec<_> = hashes.into_iter().map(add).collect();
        self.write(&ids);
    }

    fn call(&mut self, calls: Vec<Call>) {
        let limit = self.service.state.config.limits.script_hashes;
        let mut ids = vec![];
        for Call { method, params, reply } in calls {
            let mut watch = None;
            match (method.as_str(), script_hash(&params)) {
                (WATCH, Some(hash))
                    if self.watched.len() >= limit && !self.watched.contains_key(&hash) =>
                {
                    let fault = RpcError::limit(OVER_LIMIT, limit, "script hashes on a connection");
                    _ = reply.send((self.service.counted(fault).into(), None));
                    continue;
                }
                (WATCH, Some(hash)) => {
                    self.watched.entry(hash).or_default().open_calls += 1;
                    watch = Some(hash);
                }
                (UNWATCH, Some(hash)) => _ = self.watched.remove(&hash),
                _ => {}
            }
            ids.push(self.add(&method, &params, Purpose::Call(reply, watch)));
        }
        self.write(&ids);
    }

    fn receive(&mut self, line: &[u8]) -> Result<(), Break> {
        let messages: Result<Vec<&RawValue>, _> = match line.trim_ascii_start() {
            [b'[', ..] => serde_json::from_slice(line),
            _ => serde_json::from_slice(line).map(|message| vec![message]),
        };
        for message in messages.unwrap_or_default() {
            match serde_json::from_str(message.get()) {
                Ok(incoming @ Incoming { id: Some(id), .. }) => self.answer(id, &incoming)?,
                Ok(Incoming { method: Some(method), params, .. }) => {
                    self.notified(&method, params.map_or("[]", RawValue::get), message.get())?;
                }
                Ok(Incoming { error: Some(_), .. }) => self.split_oldest_batch(),
                _ => debug!("ignored a message from upstream that is not JSON-RPC"),
            }
        }
        Ok(())
    }

    /// An error without an id is how a server refuses a whole batch.
    fn split_oldest_batch(&mut self) {
        let Some(batch) = self.open.values().find_map(|open| open.batch) else { return };
        let members = self.open.iter().filter(|(_, open)| open.batch == Some(batch));
        for id in Vec::from_iter(members.map(|(id, _)| *id)) {
            self.write(&[id]);
        }
    }

    fn answer(&mut self, id: u64, Incoming { result, error, .. }: &Incoming) -> Result<(), Break> {
        let Some(open) = self.open.remove(&id) else { return Ok(()) };
        let result = result.map_or("null", RawValue::get);
        let error = error.map(RawValue::get);
        // ElectrumX says this of the answers that would make a batch's reply too large.
        if open.batch.is_some() && error.is_some_and(|e| json(e)["code"] == INVALID_REQUEST) {
            self.open.insert(id, open);
            self.write(&[id]);
            return Ok(());
        }
        match open.purpose {
            Purpose::Call(reply, watch) => {
                let answer = Answer(error.map_or(Ok(result.into()), |error| Err(error.into())));
                let (answer, charge) = self.budget.charge_answer(answer);
                if let Some(hash) = watch {
                    if answer.0.is_ok() {
                        self.set_status(hash, result);
                    }
                    self.end_watch_call(hash);
                }
                _ = reply.send((answer, charge));
                Ok(())
            }
            // The client believes that it is subscribed, and only a new connection will tell it.
            Purpose::Renewal(_) if error.is_some() => Err(Break::Fatal(RpcError::unavailable())),
            Purpose::Renewal(hash) if self.set_status(hash, result) => {
                let params = format!(r#"["{}",{result}]"#, const_hex::encode(hash));
                self.notify(notification(WATCH, params))
            }
            Purpose::Renewal(_) => Ok(()),
        }
    }

    fn notified(&mut self, method: &str, params: &str, message: &str) -> Result<(), Break> {
        if method == HEADERS {
            return self.set_tip(&json(params)[0]);
        }
        if method == WATCH
            && let Ok([Some(hash), status]) = Params(params).get(["scripthash", "status"])
            && let Some(hash) = parse_hash(hash)
        {
            self.set_status(hash, status.unwrap_or("null"));
        }
        self.notify(message.into())
    }

    fn set_tip(&self, json: &Value) -> Result<(), Break> {
        let tip = Tip::parse(json).ok_or_else(|| io::Error::other("it does not give its tip"))?;
        self.tip.send_replace(Some(tip));
        Ok(())
    }

    /// True if the script hash is watched, and had another status.
    fn set_status(&mut self, hash: ScriptHash, status: &str) -> bool {
        let known = self.watched.get_mut(&hash).map(|watched| &mut watched.status);
        known.is_some_and(|known| known.replace(status.into()).as_deref() != Some(status))
    }

    fn notify(&self, line: String) -> Result<(), Break> {
        let charge = self.budget.charge(line.len());
        let charge = charge.ok_or_else(|| Break::Fatal(self.budget.refusal()))?;
        _ = self.notifications.send((line, charge));
        Ok(())
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

fn script_hash(params: &str) -> Option<ScriptHash> {
    let [hash] = Params(params).get(["scripthash"]).ok()?;
    parse_hash(hash?)
}

fn parse_hash(json: &str) -> Option<ScriptHash> {
    const_hex::decode_to_array(unquoted(json)?).ok()
}
