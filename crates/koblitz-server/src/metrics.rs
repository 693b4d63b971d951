//! What is counted only to be reported. No decision depends on it.

use crate::count::Count;

#[derive(Default)]
pub struct Metrics {
    pub scans: Count,
    pub requests: Count,
    pub refusals: Count,
    pub rows: Count,
    pub wallet_rows: Count,
    pub failed_scans: Count,
    pub zmq_messages: Count,
    pub upstream_up: Count,
    /// One more than the upstream server's last known height, or 0 before it has said.
    pub upstream_end: Count,
    pub upstream_failures: Count,
    pub light_requests: Count,
    pub light_rerenders: Count,
}
