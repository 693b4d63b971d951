//! Writes one subscription's notifications: in pages, with progress that reaches 1.0 only at the end.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::SUBSCRIBE;
use crate::scheduler::Entry;
use crate::wire::message::notification;
use crate::wire::outbox::Outbox;

const PAGE: usize = 100;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub struct Notifier {
    outbox: Outbox,
    /// The result of the subscribe call.
    subscription: Value,
    is_named: bool,
    /// Entries to send, with their heights: 0 in the mempool.
    unsent: Vec<(u64, Entry)>,
    /// `None` once the history is complete.
    progress: Option<f64>,
    not_before: Instant,
    last_sent: Instant,
}

impl Notifier {
    pub fn new(outbox: Outbox, subscription: Value, is_named: bool) -> Self {
        let (unsent, progress, now) = (vec![], Some(0.0), Instant::now());
        Self { outbox, subscription, is_named, unsent, progress, not_before: now, last_sent: now }
    }

    pub fn pause(&mut self, pause: Duration) {
        self.not_before = Instant::now() + pause;
    }

    pub fn is_live(&self) -> bool {
        self.progress.is_none()
    }

    pub fn add(&mut self, height: u64, entry: Entry) {
        self.unsent.push((height, entry));
    }

    /// Forgets the unsent entries that a reorg has made stale.
    pub fn drop_from(&mut self, fork: u64) {
        self.unsent.retain(|(height, _)| *height < fork);
    }

    /// Clients may round, so progress stays well short of 1.0.
    pub fn advance(&mut self, fraction: f64) {
        if let Some(progress) = &mut self.progress {
            *progress = progress.max((fraction * 1e4).floor() / 1e4).min(0.99);
        }
    }

    /// Returns when it is time to report progress, which is never once the history is complete.
    pub async fn due(&self) {
        match self.progress {
            Some(_) => sleep_until(self.last_sent + PROGRESS_INTERVAL).await,
            None => std::future::pending().await,
        }
    }

    /// Sends the full pages, but keeps the last for the end, and reports progress if it is due.
    pub async fn flush(&mut self) {
        while self.unsent.len() > PAGE {
            self.send_page().await;
        }
        if !self.is_live() && self.last_sent.elapsed() >= PROGRESS_INTERVAL {
            self.send_page().await;
        }
    }

    /// Sends everything, and ends the history if it has not ended.
    pub async fn complete(&mut self) {
        while self.unsent.len() > PAGE {
            self.send_page().await;
        }
        if self.progress.take().is_some() || !self.unsent.is_empty() {
            self.send_page().await;
        }
    }

    async fn send_page(&mut self) {
        let history: Vec<_> = (self.unsent.drain(..self.unsent.len().min(PAGE)))
            .map(|(height, Entry { txid, tweak, .. })| {
                let (txid, tweak) = (txid.to_string(), const_hex::encode(tweak));
                json!({"height": height, "tx_hash": txid, "tweak_key": tweak})
            })
            .collect();
        let (subscription, progress) = (&self.subscription, self.progress.unwrap_or(1.0));
        let params = match self.is_named {
            true => json!({"subscription": subscription, "progress": progress, "history": history}),
            false => json!([subscription, progress, history]),
        };
        let line = notification(SUBSCRIBE, params);
        sleep_until(self.not_before).await;
        self.outbox.send(line).await;
        self.last_sent = Instant::now();
    }
}
