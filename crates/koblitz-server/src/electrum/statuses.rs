//! Passes on the upstream server's notifications, each after the payments that the node knew of by
//! then. Otherwise a wallet would show a spend without its change.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

use super::ledger::Accounts;
use super::link::Notification;
use super::replies::Queued;
use crate::state::State;

/// The longest that a notification waits while the node answers, and while it does not.
const HOLD: Duration = Duration::from_secs(30);
const HOLD_WITHOUT_NODE: Duration = Duration::from_secs(5);

pub async fn relay(
    mut notifications: mpsc::UnboundedReceiver<Notification>,
    queue: mpsc::Sender<Queued>,
    mut accounts: watch::Receiver<Accounts>,
    state: Arc<State>,
) {
    let mut arrived = vec![];
    while notifications.recv_many(&mut arrived, usize::MAX).await > 0 {
        if state.followed.node.is_some() && accounts.borrow().live().next().is_some() {
            let view = state.followed.view();
            let is_healthy =
                view.is_node_up && (view.is_mempool_up || state.config.cookie.is_none());
            let hold = if is_healthy { HOLD } else { HOLD_WITHOUT_NODE };
            _ = timeout(hold, catch_up(&state, &mut accounts)).await;
        }
        for (text, charge) in arrived.drain(..) {
            _ = queue.send(Queued::Notification(text, charge)).await;
        }
    }
}

/// Returns once the live subscriptions have announced all that the node knows of now.
async fn catch_up(state: &State, accounts: &mut watch::Receiver<Accounts>) {
    let ticket = state.followed.handle.refresh();
    _ = state.followed.views.clone().wait_for(|view| view.refreshed >= ticket).await;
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
