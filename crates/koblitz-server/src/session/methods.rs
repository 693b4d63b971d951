//! What each method does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use koblitz::silent_payments::Address;
use koblitz_chain::NamedWallet;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{AbortHandle, JoinSet};
use tracing::Instrument;

use super::notifier::Notifier;
use super::params::{self, Version};
use super::replies::{Outcome, Pending, Queued, Reply, Told, hold_back};
use super::subscription::Subscription;
use super::upstream::{Call, Connection, Link};
use super::{NAME, SUBSCRIBE, features};
use crate::lock;
use crate::metrics::Held;
use crate::server::Shared;
use crate::wire::message::{
    Fault, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, Params, Request, UNKNOWN_METHOD,
};
use crate::wire::outbox::Outbox;

const UNSUBSCRIBE: &str = "blockchain.silentpayments.unsubscribe";

struct Subscribed {
    start: u32,
    task: AbortHandle,
    _counted: Held,
}

/// What one connection has set up. Dropping it ends its tasks, which wipes its keys.
pub struct Session {
    shared: Arc<Shared>,
    outbox: Outbox,
    pub queue: mpsc::Sender<Queued>,
    pub version: Option<Version>,
    pub tasks: JoinSet<()>,
    upstream: Option<mpsc::Sender<Call>>,
    /// By address, and whether it is for a range. A range must not end a live subscription.
    subscriptions: HashMap<(String, bool), Subscribed>,
    told: Told,
}

impl Session {
    pub fn new(shared: Arc<Shared>, outbox: Outbox, queue: mpsc::Sender<Queued>) -> Self {
        let (tasks, subscriptions, told) = Default::default();
        Self { shared, outbox, queue, version: None, tasks, upstream: None, subscriptions, told }
    }

    /// Any subscription that this makes waits for `reply` to go out.
    pub async fn call(
        &mut self,
        request: Request<'_>,
        reply: &mut Reply,
    ) -> Result<Outcome, Fault> {
        let Request { method, params } = request;
        let result = match method.as_str() {
            "server.version" => json!([NAME, self.negotiate(params).await?.to_string()]),
            _ if self.version.is_none() => {
                return Err(Fault::new(INVALID_REQUEST, "server.version must come first"));
            }
            "server.ping" => Value::Null,
            "server.banner" => json!(self.shared.config.banner.as_deref().unwrap_or(NAME)),
            "server.features" => match self.forward(method, Params("[]")).await {
                Some(theirs) => return Ok(Outcome::Features(theirs, features::ours(&self.shared))),
                None => features::ours(&self.shared),
            },
            SUBSCRIBE => self.subscribe(params, reply)?,
            UNSUBSCRIBE => self.unsubscribe(params)?,
            // A misspelt call must not carry a scan key upstream.
            _ if method.to_ascii_lowercase().contains("silent")
                || params.0.contains("scan_priv") =>
            {
                return Err(Fault::new(UNKNOWN_METHOD, "unknown method"));
            }
            _ => {
                let cause = "unknown method: this server has no upstream Electrum server";
                let pending = self.forward(method, params).await;
                return pending.map(Outcome::Upstream).ok_or(Fault::new(UNKNOWN_METHOD, cause));
            }
        };
        Ok(Outcome::Ready(result.into()))
    }

    async fn negotiate(&mut self, params: Params<'_>) -> Result<Version, Fault> {
        if let Some(version) = self.version {
            return Ok(version);
        }
        let (min, mut version) = params::versions(params)?;
        if self.shared.upstream.is_some() {
            let connection = Connection::open(&self.shared, version).await;
            version = connection.as_ref().map_or(version.min(Version::COMMON), |c| c.version);
            if version < min {
                return Err(params::unsupported(version));
            }
            self.link(connection, version);
        }
        Ok(*self.version.insert(version))
    }

    fn link(&mut self, connection: Option<Connection>, version: Version) {
        let (calls, notifications) = (mpsc::channel(16), mpsc::unbounded_channel());
        let link = Link::new(self.shared.clone(), calls.1, notifications.0);
        let (shared, outbox) = (self.shared.clone(), self.outbox.clone());
        self.spawn(async move {
            let fault = link.run(connection, version).await;
            outbox.close(shared.counted(fault)).await;
        });
        let (queue, told) = (self.queue.clone(), self.told.clone());
        self.spawn(hold_back(notifications.1, queue, told, self.shared.clone()));
        self.upstream = Some(calls.0);
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        self.tasks.spawn(task.in_current_span())
    }

    /// `None` if there is no upstream server.
    async fn forward(&self, method: String, params: Params<'_>) -> Option<Pending> {
        let (calls, (reply, pending)) = (self.upstream.as_ref()?, oneshot::channel());
        _ = calls.send(Call { method, params: params.0.into(), reply }).await;
        Some(pending)
    }

    fn subscribe(&mut self, params: Params, reply: &mut Reply) -> Result<Value, Fault> {
        let (shared, view) = (self.shared.clone(), self.shared.view.borrow().clone());
        let (limits, counted) = (&shared.config.limits, &shared.metrics.subscriptions);
        let (wallet, mut heights) = params::subscribe(params, &view, limits.labels)?;
        let address = wallet.address(shared.network.addresses()).to_string();
        let over = |limit, what| Err(Fault::limit(INVALID_PARAMS, limit, what));
        let key = (address.clone(), heights.last.is_some());
        if let Some(earlier) = self.cancel(&key) {
            if heights.last.is_none() {
                heights.start = heights.start.min(earlier);
            }
        } else if self.subscriptions.len() >= limits.subscriptions {
            return over(limits.subscriptions, "subscriptions on a connection");
        } else if counted.get() as usize >= limits.total_subscriptions {
            return over(limits.total_subscriptions, "subscriptions on this server");
        }
        let (start, _counted) = (heights.start, counted.hold(1));
        let result = json!({"address": address, "labels": wallet.labels(), "start_height": start});

        let mut notifier = Notifier::new(self.outbox.clone(), result.clone(), params.is_named());
        let (receipt, answered) = oneshot::channel();
        reply.receipts.push(receipt);
        let told = watch::Sender::new(None);
        let mut all_told = lock(&self.told);
        all_told.retain(|told| told.has_changed().is_ok());
        all_told.push(told.subscribe());
        drop(all_told);
        // Boxed at once, so that moving the task leaves no copy of the key.
        let (outbox, wallet) = (self.outbox.clone(), Arc::new(NamedWallet::new("", wallet)));
        let task = self.spawn(async move {
            let Ok(()) = answered.await else { return };
            notifier.pause(Duration::from_millis(shared.config.first_notification_ms));
            let subscription = Subscription::new(shared.clone(), wallet, heights, notifier);
            if subscription.run(told).await.is_err() {
                // The protocol has no other way to say so.
                shared.metrics.failed_scans.add(1);
                let cause = "the scan failed on the server, and its results are incomplete";
                outbox.close(Fault::new(INTERNAL_ERROR, cause)).await;
            }
        });
        self.subscriptions.insert(key, Subscribed { start, task, _counted });
        Ok(result)
    }

    fn unsubscribe(&mut self, params: Params) -> Result<Value, Fault> {
        let ((scan, spend), network) = (params::unsubscribe(params)?, self.shared.network);
        let address = Address::new(network.addresses(), scan.public_key(), spend).to_string();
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
        Some(subscribed.start)
    }
}
