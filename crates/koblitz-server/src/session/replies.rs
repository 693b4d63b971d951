//! Puts responses together, and keeps what comes from upstream in order.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::upstream::{Charged, unavailable};
use crate::lock;
use crate::server::Shared;
use crate::wire::message::Answer;
use crate::wire::outbox::{Line, Outbox};

/// The longest that an upstream notification waits for our own.
const HOLD: Duration = Duration::from_secs(5);

pub type Pending = oneshot::Receiver<Charged<Answer>>;

pub enum Outcome {
    Ready(Answer),
    Upstream(Pending),
    /// Upstream's features, if it has any, and otherwise these.
    Features(Pending, Value),
}

/// The answer to one line.
#[derive(Default)]
pub struct Reply {
    /// Each with the JSON of its id.
    pub outcomes: Vec<(String, Outcome)>,
    pub is_batch: bool,
    /// Subscriptions that wait for this to go out.
    pub receipts: Vec<oneshot::Sender<()>>,
}

impl Reply {
    pub fn is_ready(&self) -> bool {
        self.outcomes.iter().all(|(_, outcome)| matches!(outcome, Outcome::Ready(_)))
    }

    pub async fn into_line(self) -> Line {
        let (mut responses, mut charges) = (vec![], vec![]);
        for (id, outcome) in self.outcomes {
            let mut wait = async |pending: Pending| {
                let Ok((answer, charge)) = pending.await else { return unavailable().into() };
                charges.push(charge);
                answer
            };
            let answer = match outcome {
                Outcome::Ready(answer) => answer,
                Outcome::Upstream(pending) => wait(pending).await,
                Outcome::Features(pending, ours) => {
                    super::features::merge(ours, wait(pending).await.result())
                }
            };
            responses.push(answer.response(&id));
        }
        let mut text = responses.join(",");
        if self.is_batch && !text.is_empty() {
            text = format!("[{text}]");
        }
        Line { text, receipts: self.receipts, charges, is_last: false }
    }
}

/// These share a queue, so that no notification overtakes the response that subscribed to it.
pub enum Queued {
    Reply(Reply),
    Notification(Charged<String>),
}

pub async fn send_in_order(mut queue: mpsc::Receiver<Queued>, outbox: Outbox) {
    while let Some(queued) = queue.recv().await {
        let line = match queued {
            Queued::Reply(reply) => reply.into_line().await,
            Queued::Notification((text, charge)) => Line { charges: vec![charge], ..text.into() },
        };
        outbox.send(line).await;
    }
}

/// How far each of a connection's subscriptions has announced: see `Subscription::run`.
pub type Told = Arc<Mutex<Vec<watch::Receiver<Option<u64>>>>>;

/// Passes on upstream's notifications, each after the payments that the node knew of by then.
/// Otherwise a wallet would show a spend for a moment without its change.
pub async fn hold_back(
    mut notifications: mpsc::UnboundedReceiver<Charged<String>>,
    queue: mpsc::Sender<Queued>,
    told: Told,
    shared: Arc<Shared>,
) {
    let mut arrived = vec![];
    while notifications.recv_many(&mut arrived, usize::MAX).await > 0 {
        let mut live = lock(&told).clone();
        live.retain(|told| told.has_changed().is_ok() && told.borrow().is_some());
        let must_wait = shared.config.node.is_some() && !live.is_empty();
        let catch_up = async {
            // The poll in progress may have begun before the news.
            let mut rounds = shared.rounds.clone();
            let fresh = *rounds.borrow() + 2;
            _ = rounds.wait_for(|&rounds| rounds >= fresh).await;
            let serial = shared.view.borrow().serial;
            for told in &mut live {
                _ = told.wait_for(|&told| told >= Some(serial)).await;
            }
        };
        if must_wait {
            _ = timeout(HOLD, catch_up).await;
        }
        for notification in arrived.drain(..) {
            _ = queue.send(Queued::Notification(notification)).await;
        }
    }
}
