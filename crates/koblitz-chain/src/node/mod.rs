//! A Bitcoin Core node, reached through REST where it offers that and JSON-RPC otherwise.

mod credentials;
mod http;
mod lookup;
mod mempool;
mod options;
mod queries;
mod reader;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::{Cancel, Hash256, Result};
use http::Client;
pub use http::RpcError;
pub(crate) use mempool::{MempoolTotals, TRANSACTIONS_PER_REQUEST};
pub use options::NodeOptions;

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

    /// The hashes of the best chain's blocks at these heights.
    #[doc(hidden)]
    pub fn hashes(&self, heights: std::ops::RangeInclusive<u32>) -> Result<Vec<Hash256>> {
        Ok(self.headers(heights)?.iter().map(|header| Hash256::of(&[header])).collect())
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
