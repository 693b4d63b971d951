//! The way in which a connection's tasks call the upstream server.

use std::time::Duration;

use serde_json::json;
use tokio::sync::{mpsc, oneshot, watch};

use super::protocol::{HEADER, Tip};
use super::wire::message::{Answer, OVER_LIMIT, RpcError};
use crate::count::{Count, Held};
use crate::state::State;

/// How long an outage delays calls before it fails them. It covers 30 s and a reconnection, and
/// Sparrow waits up to 34 s.
pub const OUTAGE: Duration = Duration::from_secs(32);

/// An answer, with its share of the [`Budget`].
pub type Charged = (Answer, Option<Held>);

/// The limit on fetched bytes that a client has yet to read. Clones share it.
#[derive(Clone)]
pub struct Budget {
    limit: usize,
    queued: Count,
    refusals: Count,
}

impl Budget {
    pub fn new(state: &State) -> Self {
        let limit = state.config.limits.queued_bytes;
        Self { limit, queued: Count::default(), refusals: state.metrics.refusals.clone() }
    }

    pub fn charge(&self, bytes: usize) -> Option<Held> {
        (self.queued.get() as usize + bytes <= self.limit).then(|| self.queued.hold(bytes))
    }

    /// The answer if it fits, and otherwise a refusal.
    pub fn charge_answer(&self, answer: Answer) -> Charged {
        let (Ok(json) | Err(json)) = &answer.0;
        let charge = self.charge(json.len());
        self.refusals.add(charge.is_none().into());
        (if charge.is_some() { answer } else { self.refusal().into() }, charge)
    }

    pub fn refusal(&self) -> RpcError {
        RpcError::limit(OVER_LIMIT, self.limit, "bytes of queued output")
    }
}

pub struct Call {
    pub method: String,
    pub params: String,
    /// Dropped if the server is unavailable.
    pub reply: oneshot::Sender<Charged>,
}

impl Call {
    /// The call, and its answer once the call has been sent.
    pub fn new(method: &str, params: &str) -> (Self, impl Future<Output = Charged> + use<>) {
        let (reply, answer) = oneshot::channel();
        let answer =
            async { answer.await.unwrap_or_else(|_| (RpcError::unavailable().into(), None)) };
        (Self { method: method.into(), params: params.into(), reply }, answer)
    }
}

#[derive(Clone)]
pub struct Upstream {
    /// The calls of one message go out as one batch.
    pub calls: mpsc::Sender<Vec<Call>>,
    /// `None` while the link is down.
    pub tip: watch::Receiver<Option<Tip>>,
    pub budget: Budget,
}

impl Upstream {
    /// The server's block at `height`, unless it refuses.
    pub async fn block(&self, height: u32) -> Option<Tip> {
        let (call, answer) = Call::new(HEADER, &json!([height]).to_string());
        self.calls.send(vec![call]).await.ok()?;
        Tip::at(height, &answer.await.0.result()?)
    }
}
