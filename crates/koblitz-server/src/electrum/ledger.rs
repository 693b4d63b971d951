//! What a connection is owed: how far each subscription has announced, and what the client has yet
//! to take up.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use koblitz_chain::{Chain, Hash256};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::debug;

use super::agreement::valid_end;
use crate::scheduler::Entry;

/// Sparrow scans again from 100 blocks below its last header, so a header may be this far above a
/// payment that it has not stored.
const RESCANNED_BLOCKS: u64 = 90;
/// Beyond this many unfetched transactions, we no longer follow which ones have been fetched.
const MOST_UNFETCHED: usize = 10_000;
/// The time that a client spends waiting for a slower reply does not count as its own.
const SLOW_REPLY: Duration = Duration::from_secs(1);

/// What one subscription has put in the outbox.
#[derive(Clone)]
pub struct Announced {
    pub chain: Arc<Chain>,
    /// It owes nothing below this height of `chain`. Until its history is complete, that is its
    /// start, since a wallet may keep nothing of a history that breaks off.
    pub end: u64,
    /// It owes nothing below this row of the mempool. `None` until its history is complete.
    pub mempool_end: Option<u64>,
}

/// Confirmed payments that have been announced. Sparrow stores none until it has fetched them all.
struct Unfetched {
    lowest_height: u64,
    txids: HashSet<Hash256>,
    has_overflowed: bool,
}

pub struct Accounts {
    by_id: HashMap<u64, Announced>,
    last_id: u64,
    has_failed: bool,
    /// Sparrow subscribes to headers first, and to payments soon after.
    awaits_subscription: bool,
    unfetched: Option<Unfetched>,
    /// Replies that are waiting for the upstream server.
    open_replies: usize,
    /// When the client last had a reason not to be done with subscribing or fetching.
    quiet_since: Instant,
}

impl Default for Accounts {
    fn default() -> Self {
        Self {
            by_id: HashMap::new(),
            last_id: 0,
            has_failed: false,
            awaits_subscription: true,
            unfetched: None,
            open_replies: 0,
            quiet_since: Instant::now(),
        }
    }
}

impl Accounts {
    /// Whether the connection has ever subscribed.
    pub fn has_begun(&self) -> bool {
        self.last_id > 0
    }

    /// The height of `chain` below which no subscription owes anything.
    pub fn end_on(&self, chain: &Chain) -> u64 {
        let ends = self.by_id.values().map(|account| account.end_on(chain));
        if self.has_failed { 0 } else { ends.min().unwrap_or(u64::MAX) }
    }

    /// The height of `chain` below which the client may safely save a header.
    pub fn safe_end_on(&self, chain: &Chain) -> u64 {
        if self.awaits_subscription || self.is_catching_up() {
            return 0;
        }
        let unfetched = self.unfetched.as_ref();
        let stored_end = unfetched.map_or(u64::MAX, |u| u.lowest_height + RESCANNED_BLOCKS);
        self.end_on(chain).min(stored_end)
    }

    /// Whether only the client's own next step is awaited.
    fn awaits_client(&self) -> bool {
        let is_held = self.awaits_subscription || self.unfetched.is_some();
        is_held && self.open_replies == 0 && !self.is_catching_up()
    }

    fn has_fetched_all(&self) -> bool {
        self.unfetched.as_ref().is_some_and(|u| u.txids.is_empty() && !u.has_overflowed)
    }

    /// Whether any history is still open.
    fn is_catching_up(&self) -> bool {
        self.by_id.values().any(|account| account.mempool_end.is_none())
    }

    /// The subscriptions whose history is complete.
    pub fn live(&self) -> impl Iterator<Item = &Announced> {
        self.by_id.values().filter(|account| account.mempool_end.is_some())
    }
}

impl Announced {
    pub fn end_on(&self, chain: &Chain) -> u64 {
        valid_end(self.end, &self.chain, chain)
    }
}

/// Clones share the accounts.
#[derive(Clone, Default)]
pub struct Ledger(watch::Sender<Accounts>);

impl Ledger {
    pub fn watch(&self) -> watch::Receiver<Accounts> {
        self.0.subscribe()
    }

    /// Opens an account, and gives its id.
    pub fn open(&self, chain: Arc<Chain>, start: u32) -> u64 {
        self.0.send_modify(|accounts| {
            accounts.last_id += 1;
            accounts.awaits_subscription = false;
            let account = Announced { chain, end: start.into(), mempool_end: None };
            accounts.by_id.insert(accounts.last_id, account);
        });
        self.0.borrow().last_id
    }

    pub fn update(&self, id: u64, announced: Announced) {
        self.0.send_modify(|accounts| _ = accounts.by_id.entry(id).and_modify(|a| *a = announced));
    }

    pub fn close(&self, id: u64) {
        self.0.send_modify(|accounts| _ = accounts.by_id.remove(&id));
    }

    /// Notes a failed subscribe or scan: from now on the connection owes what it will never give.
    pub fn fail(&self) {
        debug!("no more headers will be sent, since a subscription has failed");
        self.0.send_modify(|accounts| accounts.has_failed = true);
    }

    /// Notes that these confirmed payments are being sent, or the end of a history.
    pub fn note_announced(&self, entries: &[Entry]) {
        self.0.send_modify(|accounts| {
            accounts.quiet_since = Instant::now();
            for entry in entries {
                let unfetched = accounts.unfetched.get_or_insert_with(|| Unfetched {
                    lowest_height: entry.position,
                    txids: HashSet::new(),
                    has_overflowed: false,
                });
                unfetched.lowest_height = unfetched.lowest_height.min(entry.position);
                unfetched.has_overflowed |= unfetched.txids.len() >= MOST_UNFETCHED;
                if !unfetched.has_overflowed {
                    unfetched.txids.insert(entry.txid);
                }
            }
        });
    }

    /// Notes an answer to a request for this transaction. True if it is one that was announced.
    pub fn note_fetch(&self, txid: Hash256) -> bool {
        self.0.send_if_modified(|accounts| {
            let unfetched = accounts.unfetched.as_mut();
            let is_ours = unfetched.is_some_and(|u| u.txids.remove(&txid) || u.has_overflowed);
            if is_ours {
                accounts.quiet_since = Instant::now();
            }
            is_ours
        })
    }

    /// Sparrow unsubscribes when it tires of waiting for its fetches, and goes on saving headers.
    pub fn note_unsubscribe(&self) {
        let accounts = self.0.borrow();
        let has_given_up = accounts.unfetched.is_some() && accounts.open_replies > 0;
        drop(accounts);
        if has_given_up {
            self.fail();
        }
    }

    /// Counts a reply as open for as long as the result lives.
    pub fn open_reply(&self) -> OpenReply {
        self.0.send_modify(|accounts| accounts.open_replies += 1);
        OpenReply { ledger: self.clone(), start: Instant::now() }
    }

    /// Ends each wait for the client once it has fetched everything, or has been quiet for `hold`.
    /// It may want no payments, or have them already.
    pub async fn release_holds(self, hold: Duration) {
        let mut watched = self.watch();
        while let Ok(since) = watched.wait_for(Accounts::awaits_client).await.map(|a| a.quiet_since)
        {
            if self.0.borrow().has_fetched_all() || Instant::now() >= since + hold {
                self.0.send_modify(|accounts| {
                    accounts.awaits_subscription = false;
                    accounts.unfetched = None;
                });
                continue;
            }
            tokio::select! {
                () = sleep_until(since + hold) => {}
                _ = watched.changed() => {}
            }
        }
    }
}

pub struct OpenReply {
    ledger: Ledger,
    start: Instant,
}

impl Drop for OpenReply {
    fn drop(&mut self) {
        self.ledger.0.send_modify(|accounts| {
            accounts.open_replies -= 1;
            if self.start.elapsed() >= SLOW_REPLY {
                accounts.quiet_since = Instant::now();
            }
        });
    }
}
