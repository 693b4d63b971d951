//! Passes on the upstream server's notifications, each after the payments that the node knew of by
//! then. Otherwise a wallet would show a spend without its change.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::ledger::Accounts;
use super::link::Notification;
use super::params::unquoted;
use super::protocol::{MOST_BLOCKS_BEHIND, Tip};
use super::replies::Queued;
use super::upstream::Charged;
use super::wire::message::Params;
use crate::state::State;

/// The longest that a notification waits while the node answers, and while it does not.
const HOLD: Duration = Duration::from_secs(30);
const HOLD_WITHOUT_NODE: Duration = Duration::from_secs(5);

pub async fn relay(
    mut notifications: mpsc::UnboundedReceiver<Notification>,
    queue: mpsc::Sender<Queued>,
    mut accounts: watch::Receiver<Accounts>,
    their_tip: watch::Receiver<Option<Tip>>,
    state: Arc<State>,
) {
    let mut arrived = vec![];
    while notifications.recv_many(&mut arrived, usize::MAX).await > 0 {
        if state.followed.node.is_some() && accounts.borrow().live().next().is_some() {
            let view = state.followed.view();
            let is_healthy =
                view.is_node_up && (view.is_mempool_up || state.config.cookie.is_none());
            let hold = if is_healthy { HOLD } else { HOLD_WITHOUT_NODE };
            let their_end = their_tip.borrow().map_or(0, |tip| tip.end());
            _ = timeout(hold, catch_up(&state, &mut accounts, their_end)).await;
        }
        for (text, charge) in arrived.drain(..) {
            _ = queue.send(Queued::Notification(text, charge)).await;
        }
    }
}

/// Returns once the live subscriptions have announced all that the node knows of now, and the
/// blocks below `their_end` if it is about to get those.
async fn catch_up(state: &State, accounts: &mut watch::Receiver<Accounts>, their_end: u64) {
    let is_close = |end: u64| (1..=MOST_BLOCKS_BEHIND).contains(&their_end.saturating_sub(end));
    let mut views = state.followed.views.clone();
    _ = timeout(HOLD_WITHOUT_NODE, async {
        _ = views.wait_for(|view| !is_close(view.chain.end())).await
    })
    .await;
    let ticket = state.followed.handle.refresh();
    _ = views.wait_for(|view| view.refreshed >= ticket).await;
    let mempool_end = || Some(state.followed.view().mempool.numbers().end);
    let known = mempool_end();
    // The last rows may leave again before they are scanned.
    let has_announced =
        |all: &Accounts| all.live().all(|a| a.mempool_end >= known.min(mempool_end()));
    _ = accounts.wait_for(has_announced).await;
    // The chain comes second, since a row that left the mempool unscanned may be in a new block.
    let chain = state.followed.view().chain;
    let has_announced = |all: &Accounts| {
        all.live().all(|account| match account.chain.reorgs() > chain.reorgs() {
            true => account.end >= account.chain.end(),
            false => account.end_on(&chain) >= chain.end(),
        })
    };
    _ = accounts.wait_for(has_announced).await;
}

/// Gives our node a transaction that the upstream server has accepted. That server's node may be
/// another, and would tell of the spend seconds before ours had heard of its change.
pub fn share_broadcast<F: Future<Output = Charged>>(
    params: Params,
    theirs: F,
    state: Arc<State>,
) -> impl Future<Output = Charged> + use<F> {
    let hex = params.get(["raw_tx"]).ok().and_then(|[hex]| unquoted(hex?).map(Value::from));
    async move {
        let theirs = theirs.await;
        if theirs.0.0.is_ok()
            && state.followed.view().is_mempool_up
            && let Some((node, hex)) = state.followed.node.clone().zip(hex)
        {
            let send = move || _ = node.call::<Value>("sendrawtransaction", &[hex]);
            _ = timeout(Duration::from_secs(1), tokio::task::spawn_blocking(send)).await;
        }
        theirs
    }
}
