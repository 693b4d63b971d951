//! What the connections of every protocol use.

use std::sync::Arc;

use tokio::sync::watch;

use crate::config::Config;
use crate::follow::Followed;
use crate::metrics::Metrics;
use crate::quota::Quotas;
use crate::scheduler::Scheduler;

pub struct State {
    pub config: Config,
    pub followed: Followed,
    pub scheduler: Scheduler,
    pub quotas: Quotas,
    pub metrics: Arc<Metrics>,
    /// Closed when the server stops.
    pub stopping: watch::Receiver<()>,
}
