//! Sends a reply without keeping it in memory for a slow reader.
//!
//! A connection gets its reply in small pieces, as it takes them. The rest waits on a shelf of fixed
//! size. A reply that falls off the shelf is rendered again when its reader comes back.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::oracle::Oracle;
use super::peers::{Peer, Peers};
use super::refusal::Refusal;
use crate::count::Held;
use crate::lock::lock;

/// One frame of HTTP/2, or one record of TLS.
pub const PIECE: usize = 16 << 10;

/// What all requests share.
pub struct Shared {
    pub oracle: Arc<Oracle>,
    pub peers: Peers,
    pub shelf: Mutex<Shelf>,
}

/// A request that the limits have let in.
pub struct Visit {
    pub shared: Arc<Shared>,
    pub peer: Arc<Peer>,
    /// When its connection is closed, unless it asks for or takes something first.
    pub deadline: Arc<Mutex<Instant>>,
    pub _places: [Held; 2],
}

impl Visit {
    pub fn put_off_deadline(&self) {
        let seconds = self.shared.oracle.state.config.limits.light_idle_seconds;
        *lock(&self.deadline) = Instant::now() + Duration::from_secs(seconds as u64);
    }

    pub async fn work<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.shared.peers.work(&self.peer, work).await
    }
}

/// Gives the same bytes each time.
type Render = Arc<dyn Fn() -> Result<Vec<u8>, Refusal> + Send + Sync>;

pub struct Reply {
    visit: Arc<Visit>,
    render: Render,
    length: usize,
    sent: usize,
    /// Where it was put on the shelf.
    place: u64,
}

impl Reply {
    /// `bytes` are what `render` gives.
    pub fn new(
        visit: Arc<Visit>,
        mut bytes: Vec<u8>,
        render: impl Fn() -> Result<Vec<u8>, Refusal> + Send + Sync + 'static,
    ) -> Self {
        bytes.shrink_to_fit();
        let length = bytes.len();
        let place = lock(&visit.shared.shelf).put(bytes);
        Self { visit, render: Arc::new(render), length, sent: 0, place }
    }

    pub async fn render(
        visit: Arc<Visit>,
        render: impl Fn() -> Result<Vec<u8>, Refusal> + Clone + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let bytes = visit.work(render.clone()).await?;
        Ok(Self::new(visit, bytes, render))
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub async fn next_piece(&mut self) -> Result<Option<Bytes>, Refusal> {
        if self.sent == self.length {
            return Ok(None);
        }
        let shelved = lock(&self.visit.shared.shelf).take(self.place);
        let bytes = match shelved {
            Some(bytes) => bytes,
            None => {
                self.visit.shared.oracle.state.metrics.light_rerenders.add(1);
                let render = self.render.clone();
                self.visit.work(move || render()).await?
            }
        };
        if bytes.len() != self.length {
            return Err(Refusal::Fault);
        }
        self.visit.put_off_deadline();
        let end = self.length.min(self.sent + PIECE);
        // A copy, since a slice would keep the whole reply alive.
        let piece = Bytes::copy_from_slice(&bytes[self.sent..end]);
        self.sent = end;
        if end < self.length {
            self.place = lock(&self.visit.shared.shelf).put(bytes);
        }
        Ok(Some(piece))
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        lock(&self.visit.shared.shelf).take(self.place);
    }
}

/// Replies that are partly sent, the longest untouched first.
pub struct Shelf {
    replies: BTreeMap<u64, Vec<u8>>,
    next_place: u64,
    bytes: usize,
    capacity: usize,
}

impl Shelf {
    pub fn new(capacity: usize) -> Self {
        Self { replies: BTreeMap::new(), next_place: 0, bytes: 0, capacity }
    }

    /// The newest reply always stays, whatever its size.
    fn put(&mut self, reply: Vec<u8>) -> u64 {
        self.bytes += reply.capacity();
        while self.bytes > self.capacity
            && let Some((_, oldest)) = self.replies.pop_first()
        {
            self.bytes -= oldest.capacity();
        }
        self.next_place += 1;
        self.replies.insert(self.next_place, reply);
        self.next_place
    }

    fn take(&mut self, place: u64) -> Option<Vec<u8>> {
        self.replies.remove(&place).inspect(|reply| self.bytes -= reply.capacity())
    }
}
