//! How far each of a connection's subscriptions has announced.

use std::collections::HashMap;
use std::sync::Arc;

use koblitz_chain::Chain;
use tokio::sync::watch;

use super::agreement::valid_end;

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

#[derive(Default)]
pub struct Accounts {
    by_id: HashMap<u64, Announced>,
    last_id: u64,
    has_failed: bool,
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

    /// Whether any history is still open.
    pub fn is_catching_up(&self) -> bool {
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
        self.0.send_modify(|accounts| accounts.has_failed = true);
    }
}
