//! The tip that a client is given. Sparrow never scans again far below the last one.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use super::agreement::{Agreement, Agreements};
use super::ledger::Accounts;
use super::protocol::{HEADERS, Tip};
use super::upstream::Upstream;
use super::wire::message::{Answer, RpcError, notification};
use super::wire::outbox::Outbox;
use crate::lock::lock;

/// The pause after the upstream server has refused a header that it should have.
const RETRY: Duration = Duration::from_secs(1);

/// Clones share what the client has been told.
#[derive(Clone)]
pub struct Headers {
    upstream: Upstream,
    agreements: Agreements,
    accounts: watch::Receiver<Accounts>,
    last_given: Arc<Mutex<Option<Tip>>>,
}

impl Headers {
    pub fn new(
        upstream: Upstream,
        agreements: Agreements,
        accounts: watch::Receiver<Accounts>,
    ) -> Self {
        Self { upstream, agreements, accounts, last_given: Arc::default() }
    }

    /// The answer to a request for the tip. With nothing to vouch for, it is the genesis block.
    pub async fn reply(mut self, deadline: Instant) -> Answer {
        let find = async {
            loop {
                let agreement = self.agreements.wait_for(Option::is_some).await.ok()?.clone()?;
                let given = lock(&self.last_given).map_or(0, |tip| tip.end());
                let announced = self.accounts.borrow().end_on(&agreement.chain);
                match self.tip_below(&agreement, announced.max(given).max(1)).await {
                    Some(tip) => return Some(tip),
                    None => sleep(RETRY).await,
                }
            }
        };
        let Ok(Some(tip)) = timeout_at(deadline, find).await else {
            return RpcError::unavailable().into();
        };
        *lock(&self.last_given) = Some(tip);
        tip.to_json().into()
    }

    /// The last common block below `end`.
    async fn tip_below(&self, agreement: &Agreement, end: u64) -> Option<Tip> {
        let height = end.min(agreement.end).saturating_sub(1) as u32;
        match agreement.chain.header(height) {
            Some(header) => Some(Tip { height, header }),
            None if height == agreement.theirs.height => Some(agreement.theirs),
            None => self.upstream.block(height).await,
        }
    }

    /// Sends a notification for each later tip. To be run once the reply has gone out.
    pub async fn notify(mut self, outbox: Outbox) {
        while lock(&self.last_given).is_some() {
            let agreement = self.agreements.borrow_and_update().clone();
            self.accounts.mark_unchanged();
            if let Some(agreement) = agreement
                && let end @ 1.. = self.allowed_end(&agreement)
                && self.may_be_news(&agreement, end)
            {
                let Some(tip) = self.tip_below(&agreement, end).await else {
                    sleep(RETRY).await;
                    continue;
                };
                // A subscription may have come meanwhile.
                let line = || {
                    let is_news = tip.end() <= self.allowed_end(&agreement)
                        && lock(&self.last_given).replace(tip) != Some(tip);
                    is_news.then(|| notification(HEADERS, json!([tip.to_json()])))
                };
                outbox.send_if(line).await;
            }
            let is_open = tokio::select! {
                changed = self.agreements.changed() => changed.is_ok(),
                changed = self.accounts.changed() => changed.is_ok(),
            };
            if !is_open {
                return;
            }
        }
    }

    /// A notification may name any height below this one.
    fn allowed_end(&self, agreement: &Agreement) -> u64 {
        self.accounts.borrow().safe_end_on(&agreement.chain).min(agreement.end)
    }

    /// A tip that is no higher is news only if both sides have left the last one for it.
    fn may_be_news(&self, agreement: &Agreement, end: u64) -> bool {
        lock(&self.last_given).is_some_and(|last| {
            let is_replaced = agreement.chain.header(last.height) != Some(last.header);
            end > last.end() || is_replaced && end == agreement.theirs.end()
        })
    }
}
