//! One wallet's subscription. History and live updates are one loop, so nothing falls between them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use koblitz_chain::{Hash256, NamedWallet, View};
use tokio::sync::Notify;
use tracing::{debug, error};

use super::agreement::Agreements;
use super::fetch::Recent;
use super::ledger::{Announced, Ledger};
use super::notifier::{Notifier, PAGE};
use super::params::Heights;
use super::protocol::MOST_BLOCKS_BEHIND;
use crate::scheduler::{Entry, Failed, HELD_ENTRIES, Scan, Store};
use crate::state::State;

/// Sparrow fetches a history only at its end, by when a reorg may have taken a payment from one of
/// the last blocks. So those wait for the end.
const UNSETTLED_BLOCKS: u64 = 100;

/// What the subscriptions of one connection share.
#[derive(Clone)]
pub struct Context {
    pub state: Arc<State>,
    /// `None` without an upstream server.
    pub agreements: Option<Agreements>,
    pub ledger: Ledger,
    pub recent: Recent,
}

/// A way through the chain's heights, or through the mempool's rows.
#[derive(Default)]
struct Cursor {
    /// All entries below this position have been collected.
    next: u64,
    scan: Option<Scan>,
    /// Collected and not yet sent, ascending.
    unsent: Vec<Entry>,
}

impl Cursor {
    /// Takes what the scan has found, and gives its span and how much of that is done.
    fn collect(&mut self) -> Result<Option<(Range<u64>, f64)>, Failed> {
        let Some(scan) = self.scan.as_ref().filter(|_| self.unsent.len() <= HELD_ENTRIES) else {
            return Ok(None);
        };
        let report = scan.report()?;
        self.unsent.extend(report.entries);
        self.next = report.frontier;
        let span = scan.span.clone();
        let mut done = (report.rows_done as f64 / scan.rows.max(1) as f64).min(1.0);
        if self.next >= span.end {
            self.scan = None;
            done = 1.0;
        }
        Ok(Some((span, done)))
    }

    /// The position below which everything has been sent.
    fn sent_end(&self) -> u64 {
        self.unsent.first().map_or(self.next, |entry| entry.position)
    }
}

pub struct Subscription {
    context: Context,
    /// Its id in the ledger.
    account: u64,
    wallet: Arc<NamedWallet>,
    heights: Heights,
    notifier: Notifier,
    view: View,
    blocks: Cursor,
    mempool: Cursor,
    /// Whether the history's one scan of the mempool has begun. Later rows are live updates.
    has_begun_mempool: bool,
    /// The tweak of each announced transaction that may be found again in a block or the mempool.
    announced: HashMap<Hash256, [u8; 33]>,
    news: Arc<Notify>,
}

impl Subscription {
    pub fn new(
        context: Context,
        account: u64,
        wallet: Arc<NamedWallet>,
        heights: Heights,
        notifier: Notifier,
    ) -> Self {
        Self {
            view: context.state.followed.view(),
            context,
            account,
            wallet,
            heights,
            notifier,
            blocks: Cursor { next: heights.start.into(), ..Cursor::default() },
            mempool: Cursor::default(),
            has_begun_mempool: false,
            announced: HashMap::new(),
            news: Arc::default(),
        }
    }

    /// Runs until a range is done, or else for good.
    pub async fn run(mut self) -> Result<(), Failed> {
        let start = Instant::now();
        let mut views = self.context.state.followed.views.clone();
        loop {
            let view = views.borrow_and_update().clone();
            self.move_to(view)?;
            self.collect()?;
            self.start_scans();
            let was_live = self.notifier.is_live();
            let has_sent = self.announce().await;
            if self.notifier.is_live() {
                if self.heights.last.is_some() {
                    return Ok(());
                } else if !was_live {
                    debug!("scanned a wallet's history in {:.1?}", start.elapsed());
                }
                self.record();
            }
            if has_sent {
                continue;
            }
            let agreement_changed = async {
                if let Some(agreements) = &mut self.context.agreements
                    && agreements.changed().await.is_ok()
                {
                    return;
                }
                std::future::pending().await
            };
            tokio::select! {
                changed = views.changed() => changed.map_err(|_| Failed)?,
                () = agreement_changed => {}
                () = self.news.notified() => {}
                () = self.notifier.progress_due() => {}
            }
        }
    }

    /// Takes a later view, and undoes what a reorg has made stale.
    fn move_to(&mut self, view: View) -> Result<(), Failed> {
        if let Err(first) = self.heights.check(&view.chain) {
            error!("a scan failed: the index now starts at {first}");
            return Err(Failed);
        }
        if let Some(fork) = view.chain.fork_with(&self.view.chain).map(u64::from) {
            self.blocks.scan.take_if(|scan| fork < scan.span.end);
            self.blocks.unsent.retain(|entry| entry.position < fork);
            self.blocks.next = self.blocks.next.min(fork).max(self.heights.start.into());
        }
        self.view = view;
        Ok(())
    }

    fn collect(&mut self) -> Result<(), Failed> {
        if let Some((span, done)) = self.blocks.collect()? {
            // Progress goes by rows where they are indexed, and by heights where they are not yet.
            let first = self.wanted_heights().start.min(span.start);
            let reached = (span.start - first) as f64 + (span.end - span.start) as f64 * done;
            let end = self.heights.end(&self.view).max(span.end);
            self.notifier.advance(reached / (end - first) as f64);
        }
        self.mempool.collect()?;

        let announced = &mut self.announced;
        let mempool = &self.view.mempool;
        let is_news = |entry: &Entry| announced.get(&entry.txid) != Some(&entry.tweak);
        let is_unconfirmed = |txid| mempool.number_of(txid).is_some();
        self.blocks.unsent.retain(is_news);
        // One that has left for a block is found there.
        self.mempool.unsent.retain(|entry| is_news(entry) && is_unconfirmed(entry.txid));
        if self.blocks.next >= self.view.chain.end() {
            announced.retain(|&txid, _| is_unconfirmed(txid));
        }
        Ok(())
    }

    /// The heights of the subscription that the index holds.
    fn wanted_heights(&self) -> Range<u64> {
        let first = self.view.chain.heights().map_or(0, |held| *held.start());
        let end = self.heights.end(&self.view).min(self.view.chain.end());
        self.heights.start.max(first).into()..end
    }

    fn start_scans(&mut self) {
        let wanted = self.wanted_heights();
        let heights = self.blocks.next.max(wanted.start)..wanted.end;
        if self.blocks.scan.is_none() && !heights.is_empty() {
            self.blocks.scan = Some(self.scan(Store::Chain(self.view.chain.clone()), heights));
        }

        let is_loading = self.view.is_mempool_loading && self.view.is_node_up;
        let is_current = self.view.is_synced && !is_loading;
        let is_due = !self.has_begun_mempool && self.blocks.scan.is_none() && is_current;
        let is_wanted = self.heights.last.is_none() && (is_due || self.notifier.is_live());
        if is_wanted && self.mempool.scan.is_none() {
            self.has_begun_mempool = true;
            let held = self.view.mempool.numbers();
            let numbers = self.mempool.next.max(held.start)..held.end;
            if !numbers.is_empty() {
                let store = Store::Mempool(self.view.mempool.clone());
                self.mempool.scan = Some(self.scan(store, numbers));
            }
        }
    }

    fn scan(&self, store: Store, span: Range<u64>) -> Scan {
        let wallet = self.wallet.clone();
        let news = self.news.clone();
        self.context.state.scheduler.scan(store, span, wallet, self.notifier.is_live(), news)
    }

    /// The height below which a client can fetch what we announce, and whether that is near the
    /// upstream server's tip.
    fn fetchable_end(&mut self) -> (u64, bool) {
        let Some(agreements) = &mut self.context.agreements else { return (u64::MAX, true) };
        agreements.borrow_and_update().as_ref().map_or((0, false), |agreement| {
            let end = agreement.end_on(&self.view.chain);
            (end, agreement.theirs.end() <= end + MOST_BLOCKS_BEHIND)
        })
    }

    /// Sends what can be sent, and says whether there was anything.
    async fn announce(&mut self) -> bool {
        let (fetchable_end, is_near_tip) = self.fetchable_end();
        let fetchable = self.blocks.unsent.partition_point(|entry| entry.position < fetchable_end);
        let is_chain_done = self.blocks.scan.is_none() && fetchable == self.blocks.unsent.len();
        let is_range = self.heights.last.is_some();
        let is_last = match is_range {
            true => self.view.is_checked && self.view.chain.end() >= self.heights.end(&self.view),
            false => {
                let is_mempool_done = self.has_begun_mempool && self.mempool.scan.is_none();
                self.view.is_synced && is_near_tip && is_mempool_done
            }
        };
        let is_last = is_last && is_chain_done && !self.notifier.is_live();
        let must_send = is_last || self.notifier.is_progress_due();

        // So many must go at once, or their scan would never end.
        let is_mempool_full = self.mempool.unsent.len() > HELD_ENTRIES && is_chain_done;
        let sends_all = is_last || is_mempool_full || self.notifier.is_live();
        let settled = match self.blocks.unsent.len() > HELD_ENTRIES {
            true => fetchable,
            false => self.blocks.unsent[..fetchable]
                .partition_point(|entry| entry.position + UNSETTLED_BLOCKS < self.view.chain.end()),
        };
        // A history goes out in full pages, and keeps the last for its end.
        let count = match (sends_all, must_send) {
            (true, _) => fetchable,
            (false, true) => settled,
            (false, false) => settled.saturating_sub(1) / PAGE * PAGE,
        };
        let mut entries: Vec<_> = self.blocks.unsent.drain(..count).collect();
        if is_last || !entries.is_empty() {
            self.context.ledger.note_announced(&entries);
        }
        for entry in &entries {
            if self.view.mempool.number_of(entry.txid).is_some() {
                self.announced.insert(entry.txid, entry.tweak);
            }
        }
        if sends_all {
            entries.extend(self.take_unconfirmed());
        }
        let has_news = must_send || !entries.is_empty();
        if has_news {
            self.notifier.send(&entries, is_last).await;
        }
        has_news
    }

    /// The mempool's unsent entries. We keep their bytes, so they can always be fetched.
    fn take_unconfirmed(&mut self) -> Vec<Entry> {
        let mut entries = vec![];
        for entry in self.mempool.unsent.drain(..) {
            if let Some(bytes) = self.view.mempool.transaction(entry.txid)
                && self.announced.insert(entry.txid, entry.tweak) != Some(entry.tweak)
            {
                self.context.recent.keep(entry.txid, bytes);
                entries.push(Entry { position: 0, ..entry });
            }
        }
        entries
    }

    fn record(&self) {
        let announced = Announced {
            chain: self.view.chain.clone(),
            end: self.blocks.sent_end(),
            mempool_end: Some(self.mempool.sent_end()),
        };
        self.context.ledger.update(self.account, announced);
    }
}
