//! Puts responses together, and keeps what comes from upstream in order.

use std::pin::Pin;

use tokio::sync::{mpsc, oneshot};

use super::ledger::OpenReply;
use super::upstream::{Call, Charged};
use super::wire::message::Answer;
use super::wire::outbox::{Line, Outbox};
use crate::count::Held;

pub enum Outcome {
    Ready(Answer),
    Later(Pin<Box<dyn Future<Output = Charged> + Send>>),
}

impl Outcome {
    pub fn later(answer: impl Future<Output = Charged> + Send + 'static) -> Self {
        Self::Later(Box::pin(answer))
    }
}

/// The answer to one line.
#[derive(Default)]
pub struct Reply {
    /// Each with the JSON of its id.
    pub outcomes: Vec<(String, Outcome)>,
    pub is_batch: bool,
    /// What has yet to be sent upstream for it.
    pub calls: Vec<Call>,
    receipts: Vec<oneshot::Sender<()>>,
}

impl Reply {
    /// Gives a value once this reply has gone out.
    pub fn receipt(&mut self) -> oneshot::Receiver<()> {
        let (sender, receipt) = oneshot::channel();
        self.receipts.push(sender);
        receipt
    }

    pub fn is_ready(&self) -> bool {
        self.outcomes.iter().all(|(_, outcome)| matches!(outcome, Outcome::Ready(_)))
    }

    pub async fn into_line(self) -> Line {
        let mut responses = vec![];
        let mut charges = vec![];
        for (id, outcome) in self.outcomes {
            let (answer, charge) = match outcome {
                Outcome::Ready(answer) => (answer, None),
                Outcome::Later(answer) => answer.await,
            };
            responses.push(answer.response(&id));
            charges.extend(charge);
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
    Reply(Reply, OpenReply),
    Notification(String, Held),
}

pub async fn send_in_order(mut queue: mpsc::Receiver<Queued>, outbox: Outbox) {
    while let Some(queued) = queue.recv().await {
        match queued {
            Queued::Reply(reply, _open) => outbox.send(reply.into_line().await).await,
            Queued::Notification(text, charge) => {
                outbox.send(Line { charges: vec![charge], ..text.into() }).await;
            }
        }
    }
}
