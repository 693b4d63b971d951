//! The limits that all listeners share. Only the connections' thread takes places.

use std::collections::HashMap;
use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Mutex;

use crate::config::Limits;
use crate::count::{Count, Held};
use crate::lock::lock;

const PER_REMOTE_ADDRESS: usize = 32;
/// Connections that are being refused or given metrics. Any more are closed without a word.
const BRIEF_CONNECTIONS: usize = 64;

/// A refusal, which each protocol puts in its own envelope.
#[derive(Clone, Copy)]
pub struct OverLimit {
    pub limit: usize,
    pub what: &'static str,
}

impl fmt::Display for OverLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "over the limit of {} {}", self.limit, self.what)
    }
}

#[derive(Default)]
pub struct Quotas {
    limits: Limits,
    pub connections: Count,
    /// Light wallets open hundreds each, so they have limits of their own.
    pub light_connections: Count,
    pub subscriptions: Count,
    by_address: Mutex<HashMap<IpAddr, Count>>,
    brief: Count,
}

impl Quotas {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: limits.clone(), ..Self::default() }
    }

    pub fn connection(&self, peer: IpAddr) -> Result<[Held; 2], OverLimit> {
        let among_all = take(&self.connections, self.limits.connections, "connections")?;
        let peer = peer.to_canonical();
        let default = if peer.is_loopback() { usize::MAX } else { PER_REMOTE_ADDRESS };
        let limit = self.limits.connections_per_address.unwrap_or(default);
        let mut by_address = lock(&self.by_address);
        by_address.retain(|_, count| count.get() > 0);
        let count = by_address.entry(subscriber_of(peer)).or_default();
        Ok([among_all, take(count, limit, "connections from one address")?])
    }

    /// A place for a connection that gets one answer and is closed.
    pub fn brief_connection(&self) -> Option<Held> {
        take(&self.brief, BRIEF_CONNECTIONS, "brief connections").ok()
    }

    pub fn subscription(&self) -> Result<Held, OverLimit> {
        take(&self.subscriptions, self.limits.total_subscriptions, "subscriptions on this server")
    }
}

pub fn take(count: &Count, limit: usize, what: &'static str) -> Result<Held, OverLimit> {
    if count.get() as usize >= limit { Err(OverLimit { limit, what }) } else { Ok(count.hold(1)) }
}

/// One subscriber has a whole /64 of IPv6.
pub fn subscriber_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_in_one_ipv6_network_count_together() {
        let of = |text: &str| subscriber_of(text.parse().unwrap());
        assert_eq!(of("2001:db8:0:1::5"), of("2001:db8:0:1:ffff::6"));
        assert_ne!(of("2001:db8:0:1::5"), of("2001:db8:0:2::5"));
        assert_ne!(of("192.0.2.1"), of("192.0.2.2"));
    }
}
