//! A Bitcoin Core node, reached through REST where it offers that and JSON-RPC otherwise.

mod credentials;
mod http;
mod mempool;
mod queries;
mod reader;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Cancel, Error, Hash256, Result, Source};
use credentials::Credentials;
use http::Client;
pub(crate) use mempool::{MempoolTotals, TRANSACTIONS_PER_REQUEST};

type RetryHook = Arc<dyn Fn(&Error) + Send + Sync>;

/// How to talk to a node.
#[derive(Clone)]
pub struct NodeOptions {
    credentials: Option<Credentials>,
    timeout: Duration,
    patience: Duration,
    on_retry: Option<RetryHook>,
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

/// A Bitcoin Core node. Clones share its connections.
///
/// Restarts, warm-up, a full work queue and time-outs are retried. When patience runs out, or the
/// node has never been reached, the error is [`Unavailable`](crate::ErrorKind::Unavailable).
#[derive(Clone)]
pub struct Node {
    client: Arc<Client>,
    cancel: Cancel,
}

impl Node {
    /// Checks the URL, such as `http://127.0.0.1:8332`. Nothing is sent yet.
    pub fn new(url: &str, options: NodeOptions) -> Result<Self> {
        Ok(Self { client: Arc::new(Client::new(url, options)?), cancel: Cancel::new() })
    }

    /// The same node, with retries that end when `cancel` is set.
    pub fn with_cancel(&self, cancel: &Cancel) -> Self {
        Self { client: self.client.clone(), cancel: cancel.clone() }
    }

    /// The node's best chain, up to its present tip.
    pub fn source(&self) -> Result<Source> {
        Ok(Source::new(self.client.url(), reader::NodeReader::open(self)?))
    }

    /// The height of the node's tip or, during its initial download, a higher one that it has
    /// yet to reach.
    #[doc(hidden)]
    pub fn sync_target(&self) -> Result<u32> {
        Ok(self.tip()?.1)
    }

    /// The hash of the node's tip, if it says, and its [`sync_target`](Self::sync_target).
    pub(crate) fn tip(&self) -> Result<(Option<Hash256>, u32)> {
        let info = self.chain_info()?;
        let target = match info.is_syncing() {
            true => info.headers.max(info.blocks.saturating_add(1)),
            false => info.blocks,
        };
        Ok((info.bestblockhash.map(|hash| hash.parse()).transpose()?, target))
    }

    /// Calls a JSON-RPC method, which must be safe to repeat. The inner error is the node's own.
    #[doc(hidden)]
    pub fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &[serde_json::Value],
    ) -> Result<Result<T, RpcError>> {
        self.client.retry(&self.cancel, || {
            Ok(match self.client.rpc(method, params)? {
                Ok(result) => Ok(http::parse(method, result.get().as_bytes())?),
                Err(refusal) => Err(refusal),
            })
        })
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Node").field(&self.client.url()).finish()
    }
}

/// A JSON-RPC error from the node.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[non_exhaustive]
pub struct RpcError {
    /// Bitcoin Core's error code.
    pub code: i64,
    /// Its explanation.
    pub message: String,
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (error {})", http::excerpt(self.message.as_bytes()), self.code)
    }
}

impl std::error::Error for RpcError {}
