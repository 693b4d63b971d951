//! What other threads tell a follower, and the pause between its rounds.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::{Cancel, Hash256, Result};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The shortest pause, however often the follower is woken.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// Past this many notices, as during a first build, a listing is cheaper.
const MAX_NOTICES: usize = 200_000;

/// A change to the node's mempool.
#[derive(Clone, Copy)]
pub(super) enum Notice {
    Added(Hash256),
    Removed(Hash256),
}

/// What has come since a follower last looked.
#[derive(Default)]
pub(super) struct Mail {
    pub notices: Vec<Notice>,
    /// Whether a notice may have been lost.
    pub has_gap: bool,
}

#[derive(Default)]
struct Inbox {
    mail: Mail,
    last_number: Option<u32>,
    last_ticket: u64,
    is_urgent: bool,
}

/// Reaches a running [`Follower`](crate::Follower) from another thread.
#[derive(Clone, Default)]
pub struct FollowerHandle(Arc<(Mutex<Inbox>, Condvar)>);

impl FollowerHandle {
    /// Asks for a view with all that the node knows by now, and gives a ticket to compare with
    /// [`View::refreshed`](crate::View::refreshed). The mempool is listed for this at most every 2 s.
    pub fn refresh(&self) -> u64 {
        let mut inbox = self.inbox();
        inbox.last_ticket += 1;
        self.wake(&mut inbox);
        inbox.last_ticket
    }

    /// Passes on a message from Bitcoin Core's ZMQ topic `sequence`: its second and third frames.
    ///
    /// While these come, the mempool is listed only after a block or a gap in their numbers.
    pub fn sequence(&self, body: &[u8], number: &[u8]) {
        let mut inbox = self.inbox();
        let number = number.try_into().ok().map(u32::from_le_bytes);
        let expected = inbox.last_number.map(|last| last.wrapping_add(1));
        inbox.mail.has_gap |= number.is_none() || number != expected;
        inbox.last_number = number;
        match body.split_first_chunk().map(|(hash, rest)| (Hash256::from_display(*hash), rest)) {
            Some((txid, [b'A', ..])) => inbox.mail.notices.push(Notice::Added(txid)),
            Some((txid, [b'R', ..])) => inbox.mail.notices.push(Notice::Removed(txid)),
            Some((_, [b'C' | b'D'])) => {
                // No notice tells which transactions a block took.
                inbox.mail.has_gap = true;
                self.wake(&mut inbox);
            }
            _ => inbox.mail.has_gap = true,
        }
        if inbox.mail.notices.len() > MAX_NOTICES {
            inbox.mail = Mail { notices: vec![], has_gap: true };
        }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wake(&self, inbox: &mut Inbox) {
        inbox.is_urgent = true;
        self.0.1.notify_one();
    }

    pub(super) fn last_ticket(&self) -> u64 {
        self.inbox().last_ticket
    }

    pub(super) fn take_mail(&self) -> Mail {
        std::mem::take(&mut self.inbox().mail)
    }

    /// Waits until the next round is due.
    pub(super) fn pause(&self, cancel: &Cancel) -> Result<()> {
        let start = Instant::now();
        cancel.sleep(SHORTEST_PAUSE)?;
        let mut inbox = self.inbox();
        while !inbox.is_urgent && start.elapsed() < POLL_INTERVAL {
            // Nothing wakes a sleeper when the flag is set.
            cancel.check()?;
            let slice = POLL_INTERVAL.saturating_sub(start.elapsed()).min(POLL_INTERVAL / 4);
            inbox = self.0.1.wait_timeout(inbox, slice).unwrap_or_else(PoisonError::into_inner).0;
        }
        inbox.is_urgent = false;
        cancel.check()
    }
}

impl std::fmt::Debug for FollowerHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FollowerHandle").finish_non_exhaustive()
    }
}
