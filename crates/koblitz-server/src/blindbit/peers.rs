//! The limits on light wallets' connections and requests, for all and for each address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep_until};

use super::refusal::Refusal;
use crate::config::Limits;
use crate::count::{Count, Held};
use crate::lock::lock;
use crate::quota::{OverLimit, subscriber_of, take};

/// Dana keeps 200 requests in flight, each on a connection of its own.
const PER_REMOTE_ADDRESS: usize = 1024;
const REMOTE_REQUESTS_PER_SECOND: usize = 5000;
/// Transactions on their way to the node.
const SENDS: usize = 64;
const REMOTE_SENDS: usize = 4;
/// Connections that are being told of a limit. Any more are closed without a word.
const REFUSED_CONNECTIONS: usize = 64;
/// An address may use this much of its rate at once.
const BURST: Duration = Duration::from_secs(10);

pub struct Peers {
    limits: Limits,
    connections: Count,
    requests: Count,
    sends: Count,
    refused: Count,
    threads: usize,
    workers: Arc<Semaphore>,
    by_address: Mutex<HashMap<IpAddr, Arc<Peer>>>,
}

/// An IPv4 address or an IPv6 /64.
pub struct Peer {
    /// For its connections, and apart from them for its requests in flight.
    limit: usize,
    connections: Count,
    requests: Count,
    send_limit: usize,
    sends: Count,
    /// The time that one request takes from its rate.
    interval: Duration,
    /// When its requests so far would have ended at that rate.
    paid_until: Mutex<Instant>,
    /// So that its many requests do not all queue ahead of another address's one.
    turns: Semaphore,
}

impl Peers {
    /// `connections` is where the open ones are counted.
    pub fn new(limits: &Limits, threads: usize, connections: Count) -> Self {
        Self {
            limits: limits.clone(),
            connections,
            requests: Count::default(),
            sends: Count::default(),
            refused: Count::default(),
            threads,
            workers: Arc::new(Semaphore::new(threads)),
            by_address: Mutex::default(),
        }
    }

    pub fn connection(&self, address: IpAddr) -> Result<(Arc<Peer>, [Held; 2]), OverLimit> {
        let among_all = take(&self.connections, self.limits.light_connections, "connections")?;
        let peer = self.peer(address.to_canonical());
        let own = take(&peer.connections, peer.limit, "connections from one address")?;
        Ok((peer, [among_all, own]))
    }

    pub fn refused_connection(&self) -> Option<Held> {
        take(&self.refused, REFUSED_CONNECTIONS, "refused connections").ok()
    }

    pub fn send(&self, peer: &Peer) -> Result<[Held; 2], OverLimit> {
        let own = take(&peer.sends, peer.send_limit, "transactions being sent from one address")?;
        Ok([own, take(&self.sends, SENDS, "transactions being sent")?])
    }

    fn peer(&self, address: IpAddr) -> Arc<Peer> {
        let now = Instant::now();
        let mut by_address = lock(&self.by_address);
        by_address.retain(|_, peer| Arc::strong_count(peer) > 1 || *lock(&peer.paid_until) > now);
        let new = || {
            // All of a proxy's or Tor's clients come from loopback.
            let or_remote = |default| if address.is_loopback() { usize::MAX } else { default };
            let rate = self.limits.light_requests_per_second;
            let rate = rate.unwrap_or(or_remote(REMOTE_REQUESTS_PER_SECOND));
            let limit = self.limits.light_connections_per_address;
            Arc::new(Peer {
                limit: limit.unwrap_or(or_remote(PER_REMOTE_ADDRESS)),
                connections: Count::default(),
                requests: Count::default(),
                send_limit: or_remote(REMOTE_SENDS),
                sends: Count::default(),
                interval: Duration::from_nanos(1_000_000_000 / rate as u64),
                paid_until: Mutex::new(now),
                turns: Semaphore::new(self.threads),
            })
        };
        by_address.entry(subscriber_of(address)).or_insert_with(new).clone()
    }

    /// A request over the rate waits, since Dana gives up on the first error.
    pub async fn request(&self, peer: &Peer) -> Result<[Held; 2], OverLimit> {
        let among_all = take(&self.requests, self.limits.light_connections, "requests in flight")?;
        let own = take(&peer.requests, peer.limit, "requests in flight from one address")?;
        let now = Instant::now();
        let paid_until = {
            let mut paid_until = lock(&peer.paid_until);
            *paid_until = now.max(*paid_until) + peer.interval;
            *paid_until
        };
        if paid_until > now + BURST {
            sleep_until(paid_until - BURST).await;
        }
        Ok([among_all, own])
    }

    /// Runs `work` on a worker thread, when it is the peer's turn.
    pub async fn work<T: Send + 'static>(
        &self,
        peer: &Peer,
        work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let _turn = peer.turns.acquire().await;
        // It goes with the work, which runs on even if the client leaves.
        let worker = self.workers.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), worker)).await;
        done.map_or(Err(Refusal::Fault), |(result, _worker)| result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[test]
    fn a_remote_address_has_room_for_dana_but_not_for_everything() {
        let peers = Peers::new(&Limits::default(), 1, Count::default());
        let open =
            |from| (0..1100).flat_map(|_| peers.connection(address(from))).collect::<Vec<_>>();
        let held = [open("192.0.2.1"), open("::ffff:192.0.2.1"), open("192.0.2.2"), open("::1")];
        assert_eq!(held.each_ref().map(Vec::len), [1024, 0, 1024, 1100]);
        drop(held);
        assert_eq!(open("192.0.2.1").len(), 1024);
    }
}
