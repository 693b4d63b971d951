//! Writes one subscription's notifications: in pages, with progress that reaches 1.0 only at the end.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::protocol::SUBSCRIBE;
use super::wire::message::notification;
use super::wire::outbox::Outbox;
use crate::scheduler::Entry;

pub const PAGE: usize = 100;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub struct Notifier {
    outbox: Outbox,
    /// The result of the subscribe call.
    subscription: Value,
    is_named: bool,
    /// `None` once the history is complete.
    progress: Option<f64>,
    not_before: Instant,
    last_sent: Instant,
}

impl Notifier {
    pub fn new(outbox: Outbox, subscription: Value, is_named: bool) -> Self {
        let now = Instant::now();
        Self {
            outbox,
            subscription,
            is_named,
            progress: Some(0.0),
            not_before: now,
            last_sent: now,
        }
    }

    pub fn pause(&mut self, pause: Duration) {
        self.not_before = Instant::now() + pause;
    }

    pub fn is_live(&self) -> bool {
        self.progress.is_none()
    }

    /// Clients may round, so progress stays well short of 1.0.
    pub fn advance(&mut self, fraction: f64) {
        if let Some(progress) = &mut self.progress {
            *progress = progress.max((fraction * 1e4).floor() / 1e4).min(0.99);
        }
    }

    pub fn is_progress_due(&self) -> bool {
        !self.is_live() && self.last_sent.elapsed() >= PROGRESS_INTERVAL
    }

    /// Returns when it is time to report progress, which is never once the history is complete.
    pub async fn progress_due(&self) {
        match self.progress {
            Some(_) => sleep_until(self.last_sent + PROGRESS_INTERVAL).await,
            None => std::future::pending().await,
        }
    }

    /// Sends entries, whose position is their height or 0, in at least one page. With `is_last`,
    /// the last page ends the history.
    pub async fn send(&mut self, entries: &[Entry], is_last: bool) {
        let (full, last) = entries.split_at(entries.len().saturating_sub(1) / PAGE * PAGE);
        for page in full.chunks(PAGE) {
            self.send_page(page).await;
        }
        if is_last {
            self.progress = None;
        }
        self.send_page(last).await;
    }

    async fn send_page(&mut self, entries: &[Entry]) {
        let history = entries.iter().map(|Entry { position, txid, tweak }| {
            let txid = txid.to_string();
            let tweak = const_hex::encode(tweak);
            json!({"height": position, "tx_hash": txid, "tweak_key": tweak})
        });
        let history = Value::from_iter(history);
        let subscription = &self.subscription;
        let progress = self.progress.unwrap_or(1.0);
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
