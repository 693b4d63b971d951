//! Credentials and time limits for a node.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::credentials::Credentials;
use crate::Error;
use crate::retry::Retry;

/// How to talk to a node. The time-out and the retries apply to a BlindBit server too.
#[derive(Clone, Default)]
pub struct NodeOptions {
    pub(super) credentials: Option<Credentials>,
    pub(crate) retry: Retry,
}

impl NodeOptions {
    /// No credentials, which is enough for the REST interface of Bitcoin Core 30 and later.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes `user:password` from this file, which is read anew for each request.
    pub fn cookie(mut self, path: impl Into<PathBuf>) -> Self {
        self.credentials = Some(Credentials::File(path.into()));
        self
    }

    /// Uses a fixed user and password.
    pub fn password(mut self, user: &str, password: &str) -> Self {
        self.credentials = Some(Credentials::fixed(user, password));
        self
    }

    /// How long the node may stay silent during a request. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.retry.timeout = timeout;
        self
    }

    /// How long a request is retried after a passing fault. The default is two minutes.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.retry.patience = patience;
        self
    }

    /// Called with the fault when a request is retried for the first time.
    pub fn on_retry(mut self, hook: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.retry.on_retry = Some(Arc::new(hook));
        self
    }
}

impl fmt::Debug for NodeOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeOptions")
            .field("timeout", &self.retry.timeout)
            .field("patience", &self.retry.patience)
            .finish_non_exhaustive()
    }
}
