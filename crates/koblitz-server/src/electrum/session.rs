//! What each method does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use koblitz::silent_payments::Address;
use koblitz_chain::{Hash256, NamedWallet};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::endpoint::Greeted;
use super::fetch::{self, Recent, Unconfirmed};
use super::headers::Headers;
use super::ledger::{Ledger, OpenReply};
use super::link::Link;
use super::notifier::Notifier;
use super::protocol::{
    BROADCAST, HEADER, HEADERS, MERKLE, NAME, SUBSCRIBE, TRANSACTION, UNSUBSCRIBE, Version,
};
use super::replies::{Outcome, Queued, Reply};
use super::service::Service;
use super::subscription::{Context, Subscription};
use super::upstream::{Call, Charged, OUTAGE, Upstream};
use super::wire::message::{
    INTERNAL_ERROR, INVALID_PARAMS, Params, Request, RpcError, UNKNOWN_METHOD,
};
use super::wire::outbox::{Line, Outbox};
use super::{agreement, features, params, statuses};
use crate::count::Held;
use crate::quota::OverLimit;

/// How long `server.version` waits for the upstream server's. Sparrow waits 3 s for the answer.
const GREETING_WAIT: Duration = Duration::from_secs(2);

struct Subscribed {
    start: u32,
    account: u64,
    task: AbortHandle,
    _place: Held,
}

/// A connection's use of the upstream server.
struct Proxy {
    upstream: Upstream,
    headers: Headers,
    /// The task that sends header notifications.
    header_feed: Option<AbortHandle>,
}

/// What one connection has set up. Dropping it ends its tasks, which wipes its keys.
pub struct Session {
    service: Arc<Service>,
    context: Context,
    outbox: Outbox,
    pub queue: mpsc::Sender<Queued>,
    pub version: Option<Version>,
    pub tasks: JoinSet<()>,
    proxy: Option<Proxy>,
    /// By address, and whether it is for a range. A range must not end a live subscription.
    subscriptions: HashMap<(String, bool), Subscribed>,
}

impl Session {
    pub fn new(service: Arc<Service>, outbox: Outbox, queue: mpsc::Sender<Queued>) -> Self {
        let context = Context {
            state: service.state.clone(),
            agreements: None,
            ledger: Ledger::default(),
            recent: Recent::default(),
        };
        Self {
            service,
            context,
            outbox,
            queue,
            version: None,
            tasks: JoinSet::new(),
            proxy: None,
            subscriptions: HashMap::new(),
        }
    }

    /// Any subscription that this makes waits for `reply` to go out.
    pub async fn call(
        &mut self,
        Request { method, params }: Request<'_>,
        reply: &mut Reply,
    ) -> Result<Outcome, RpcError> {
        if self.version.is_none() && method != "server.version" {
            self.settle(Version::MIN, None);
        }
        let result = match method.as_str() {
            "server.version" => json!([NAME, self.negotiate(params).await?.to_string()]),
            "server.ping" => Value::Null,
            "server.banner" => json!(self.service.state.config.banner.as_deref().unwrap_or(NAME)),
            "server.features" if self.proxy.is_none() => features::ours(&self.service.state),
            SUBSCRIBE => self.subscribe(params, reply)?,
            UNSUBSCRIBE => self.unsubscribe(params)?,
            // A misspelt call must not carry a scan key upstream.
            _ if method.to_ascii_lowercase().contains("silent")
                || params.0.contains("scan_priv") =>
            {
                return Err(RpcError::new(UNKNOWN_METHOD, "unknown method"));
            }
            _ => return self.call_proxied(&method, params, reply),
        };
        Ok(Outcome::Ready(result.into()))
    }

    /// The methods that need an upstream server.
    fn call_proxied(
        &mut self,
        method: &str,
        params: Params,
        reply: &mut Reply,
    ) -> Result<Outcome, RpcError> {
        let Some(proxy) = &mut self.proxy else {
            let cause = "unknown method: this server has no upstream Electrum server";
            return Err(RpcError::new(UNKNOWN_METHOD, cause));
        };
        let state = self.service.state.clone();
        let ready = |result: Value| Ok(Outcome::Ready(result.into()));
        match method {
            "server.features" => {
                let theirs = forward(method, Params("[]"), reply);
                return Ok(Outcome::later(async move {
                    (features::merge(features::ours(&state), theirs.await.0.result()), None)
                }));
            }
            // `get_tip` and `unsubscribe` are Fulcrum's.
            HEADERS | "blockchain.headers.get_tip" => {
                if method == HEADERS {
                    let receipt = reply.receipt();
                    let outbox = self.outbox.clone();
                    let notify = proxy.headers.clone().notify(outbox);
                    let feed = async move {
                        if receipt.await.is_ok() {
                            notify.await;
                        }
                    };
                    let feed = self.tasks.spawn(feed.in_current_span());
                    proxy.header_feed.replace(feed).inspect(|earlier| earlier.abort());
                }
                let patience = Duration::from_secs(state.config.limits.upstream_seconds as u64);
                let tip = proxy.headers.clone().reply(Instant::now() + patience.min(OUTAGE));
                return Ok(Outcome::later(async { (tip.await, None) }));
            }
            "blockchain.headers.unsubscribe" => {
                return ready(proxy.header_feed.take().map(|feed| feed.abort()).is_some().into());
            }
            HEADER => {
                let agreement = self.context.agreements.as_ref().and_then(|a| a.borrow().clone());
                if let Some(header) = agreement.and_then(|agreed| fetch::header(params, &agreed)) {
                    return ready(header);
                }
            }
            TRANSACTION => {
                if let Some(ours) = Unconfirmed::requested(params, &self.context.recent, &state) {
                    let theirs = ours.is_verbose.then(|| forward(method, params, reply));
                    let answer = ours.answer(theirs, state, proxy.upstream.budget.clone());
                    return Ok(self.guarded(fetch::txid(params), answer));
                }
                return Ok(self.guarded(fetch::txid(params), forward(method, params, reply)));
            }
            MERKLE => {}
            BROADCAST if self.context.ledger.watch().borrow().has_begun() => {
                let theirs = forward(method, params, reply);
                return Ok(Outcome::later(statuses::share_broadcast(params, theirs, state)));
            }
            _ => return Ok(Outcome::later(forward(method, params, reply))),
        }
        Ok(self.guarded(None, forward(method, params, reply)))
    }

    /// The answer to what may be the fetch of an announced payment. After an error to that, Sparrow
    /// keeps a placeholder that breaks the wallet, whereas after a closed connection it tries again.
    fn guarded(
        &self,
        txid: Option<Hash256>,
        answer: impl Future<Output = Charged> + Send + 'static,
    ) -> Outcome {
        let ledger = self.context.ledger.clone();
        let outbox = self.outbox.clone();
        Outcome::later(async move {
            let (answer, charge) = answer.await;
            let is_announced = txid.is_some_and(|txid| ledger.note_fetch(txid));
            // Only the upstream server's own answers are charged for.
            let is_our_failure = charge.is_none() && ledger.watch().borrow().has_begun();
            if answer.0.is_err() && (is_announced || is_our_failure) {
                ledger.fail();
                outbox.send(Line { is_last: true, ..answer.response("null").into() }).await;
            }
            (answer, charge)
        })
    }

    pub fn open_reply(&self) -> OpenReply {
        self.context.ledger.open_reply()
    }

    /// Sends the calls of one line upstream, as one batch.
    pub async fn send_calls(&mut self, calls: Vec<Call>) {
        if let Some(proxy) = self.proxy.as_ref().filter(|_| !calls.is_empty()) {
            _ = proxy.upstream.calls.send(calls).await;
        }
    }

    /// Notes that a request was refused. If it was to subscribe, the wallet may carry on as if it
    /// were being scanned for.
    pub fn note_refusal(&mut self, request: &[u8]) {
        if memchr::memmem::find(request, SUBSCRIBE.as_bytes()).is_some() {
            self.context.ledger.fail();
        }
    }

    async fn negotiate(&mut self, params: Params<'_>) -> Result<Version, RpcError> {
        if let Some(version) = self.version {
            return Ok(version);
        }
        let (min, mut version) = params::versions(params)?;
        let mut greeted = None;
        if let Some(endpoint) = &self.service.upstream {
            // Only the upstream server can grant more than the common version.
            let wait = if min <= Version::COMMON { GREETING_WAIT } else { OUTAGE };
            // If this fails, the link tries again with more patience.
            greeted = timeout(wait, endpoint.open(version)).await.ok().and_then(Result::ok);
            version = greeted.as_ref().map_or(version.min(Version::COMMON), |g| g.version);
            if version < min {
                return Err(params::unsupported(version));
            }
        }
        self.settle(version, greeted);
        Ok(version)
    }

    /// Fixes the protocol version, and starts the link to the upstream server if there is one.
    fn settle(&mut self, version: Version, greeted: Option<Greeted>) {
        self.version = Some(version);
        let Some((link, upstream, notifications)) = Link::new(self.service.clone()) else { return };
        let service = self.service.clone();
        let outbox = self.outbox.clone();
        self.spawn(async move {
            let fault = link.run(greeted, version).await;
            outbox.close(service.counted(fault)).await;
        });
        let state = self.service.state.clone();
        let (agreed, agreements) = watch::channel(None);
        self.spawn(agreement::maintain(state.followed.views.clone(), upstream.clone(), agreed));
        let accounts = self.context.ledger.watch();
        let hold = Duration::from_secs(state.config.header_hold_seconds.into());
        self.spawn(self.context.ledger.clone().release_holds(hold));
        let queue = self.queue.clone();
        let tip = upstream.tip.clone();
        self.spawn(statuses::relay(notifications, queue, accounts.clone(), tip, state));
        let headers = Headers::new(upstream.clone(), agreements.clone(), accounts);
        self.context.agreements = Some(agreements);
        self.proxy = Some(Proxy { upstream, headers, header_feed: None });
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.tasks.spawn(task.in_current_span())
    }

    fn subscribe(&mut self, params: Params, reply: &mut Reply) -> Result<Value, RpcError> {
        let state = self.service.state.clone();
        let view = state.followed.view();
        let limits = &state.config.limits;
        let (wallet, mut heights) = params::subscribe(params, &view, limits.labels)?;
        let address = wallet.address(self.service.addresses()).to_string();
        let key = (address.clone(), heights.last.is_some());
        if let Some(earlier) = self.cancel(&key) {
            if heights.last.is_none() {
                heights.start = heights.start.min(earlier);
            }
        } else if self.subscriptions.len() >= limits.subscriptions {
            let what = "subscriptions on a connection";
            return Err(RpcError::limit(INVALID_PARAMS, limits.subscriptions, what));
        }
        let refusal = |OverLimit { limit, what }| RpcError::limit(INVALID_PARAMS, limit, what);
        let _place = state.quotas.subscription().map_err(refusal)?;
        let start = heights.start;
        let result = json!({"address": address, "labels": wallet.labels(), "start_height": start});

        let mut notifier = Notifier::new(self.outbox.clone(), result.clone(), params.is_named());
        let account = self.context.ledger.open(view.chain, start);
        let receipt = reply.receipt();
        // Boxed at once, so that moving the task leaves no copy of the key.
        let wallet = Arc::new(NamedWallet::new("", wallet));
        let context = self.context.clone();
        let outbox = self.outbox.clone();
        let task = self.spawn(async move {
            let Ok(()) = receipt.await else { return };
            notifier.pause(Duration::from_millis(state.config.first_notification_ms));
            let ledger = context.ledger.clone();
            if Subscription::new(context, account, wallet, heights, notifier).run().await.is_ok() {
                return ledger.close(account);
            }
            ledger.fail();
            state.metrics.failed_scans.add(1);
            // The protocol has no other way to say so.
            let cause = "the scan failed on the server, and its results are incomplete";
            outbox.close(RpcError::new(INTERNAL_ERROR, cause)).await;
        });
        self.subscriptions.insert(key, Subscribed { start, account, task, _place });
        Ok(result)
    }

    fn unsubscribe(&mut self, params: Params) -> Result<Value, RpcError> {
        let (scan, spend) = params::unsubscribe(params)?;
        let address = Address::new(self.service.addresses(), scan.public_key(), spend).to_string();
        self.context.ledger.note_unsubscribe();
        for is_range in [false, true] {
            self.cancel(&(address.clone(), is_range));
        }
        Ok(address.into())
    }

    /// Frees the places of ranges that are done.
    pub fn forget_finished(&mut self) {
        self.subscriptions.retain(|_, subscribed| !subscribed.task.is_finished());
    }

    /// Ends a subscription, and gives its start height.
    fn cancel(&mut self, key: &(String, bool)) -> Option<u32> {
        let subscribed = self.subscriptions.remove(key)?;
        subscribed.task.abort();
        self.context.ledger.close(subscribed.account);
        Some(subscribed.start)
    }
}

/// Adds a call to those that go upstream with this line.
fn forward(
    method: &str,
    params: Params,
    reply: &mut Reply,
) -> impl Future<Output = Charged> + use<> {
    let (call, answer) = Call::new(method, params.0);
    reply.calls.push(call);
    answer
}
