//! Credentials and time limits for a node.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::credentials::Credentials;
use crate::Error;

type RetryHook = Arc<dyn Fn(&Error) + Send + Sync>;

/// How to talk to a node.
#[derive(Clone)]
pub struct NodeOptions {
    pub(super) credentials: Option<Credentials>,
    pub(super) timeout: Duration,
    pub(super) patience: Duration,
    pub(super) on_retry: Option<RetryHook>,
}

impl Default for NodeOptions {
    fn default() -> Self {
        let two_minutes = Duration::from_secs(120);
        Self { credentials: None, timeout: two_minutes / 2, patience: two_minutes, on_retry: None }
    }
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
        self.timeout = timeout;
        self
    }

    /// How long a request is retried after a passing fault. The default is two minutes.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Called with the fault when a request is retried for the first time.
    pub fn on_retry(mut self, hook: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_retry = Some(Arc::new(hook));
        self
    }
}

impl fmt::Debug for NodeOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeOptions")
            .field("timeout", &self.timeout)
            .field("patience", &self.patience)
            .finish_non_exhaustive()
    }
}
