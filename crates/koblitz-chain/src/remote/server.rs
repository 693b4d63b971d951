//! Blocking calls to a server, and the rule for which faults are retried.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use prost::Message;
use tokio::runtime::{self, Runtime};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use tonic::{Code, Status, Streaming};

use super::block::{FullBlock, ShortBlock, block_hash, decode};
use super::connection::{Address, Connection};
use super::messages::{BlockHash, BlockHeight, Info, RangeRequest};
use crate::retry::{Attempt, Failure, Retry};
use crate::{Cancel, Error, ErrorKind, Hash256, Network, Result};

/// Calls in flight, besides the stream.
const CALLS: usize = 8;
/// How often a wait looks at the cancel flag.
const GLANCE: Duration = Duration::from_millis(100);

/// A BlindBit server. Clones share its connection.
#[derive(Clone)]
pub(super) struct Server {
    shared: Arc<Shared>,
    cancel: Cancel,
}

struct Shared {
    url: String,
    address: Address,
    retry: Retry,
    /// It has no thread: whoever waits for a reply drives the connection. `None` only in `drop`.
    runtime: Option<Runtime>,
    connection: Mutex<Option<Connection>>,
    calls: Semaphore,
    /// A fault of a server that has answered may pass. Before that, the address is likely wrong.
    has_answered: AtomicBool,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // A name look-up may still be blocking.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Server {
    /// Checks the URL. Nothing is sent yet.
    pub fn new(url: &str, retry: Retry) -> Result<Self> {
        let shared = Shared {
            address: Address::parse(url)?,
            url: url.trim_end_matches('/').into(),
            retry,
            runtime: Some(runtime::Builder::new_current_thread().enable_all().build()?),
            connection: Mutex::new(None),
            calls: Semaphore::new(CALLS),
            has_answered: AtomicBool::new(false),
        };
        Ok(Self { shared: Arc::new(shared), cancel: Cancel::new() })
    }

    pub fn url(&self) -> &str {
        &self.shared.url
    }

    pub fn with_cancel(&self, cancel: &Cancel) -> Self {
        Self { shared: self.shared.clone(), cancel: cancel.clone() }
    }

    pub fn retry<T>(&self, attempt: impl FnMut() -> Attempt<T>) -> Result<T> {
        self.shared.retry.run(self.url(), &self.cancel, attempt)
    }

    /// The network and the height of the tip.
    pub fn info(&self) -> Result<(Network, u32)> {
        self.retry(|| {
            let info: Info = decode(self.wait(self.ask("GetInfo", vec![]))?.unwrap_or_default())?;
            // BlindBit Oracle has one name for both test networks.
            let name = if info.network == "testnet" { "test" } else { &info.network };
            let unknown = |error: Error| error.about("the server is on an unknown network");
            let too_high = |_| Error::malformed(format!("a tip at height {}", info.height));
            let height = i32::try_from(info.height).map_err(too_high)?;
            Ok((name.parse().map_err(unknown)?, height.cast_unsigned()))
        })
    }

    /// The hash of a block that the server has claimed to have.
    pub fn hash(&self, height: u32) -> Attempt<Hash256> {
        self.hash_if_held(height)?.ok_or_else(|| lagging(height))
    }

    pub fn hash_if_held(&self, height: u32) -> Attempt<Option<Hash256>> {
        let reply = self.wait(self.ask("GetBlockHashByHeight", at(height)))?;
        Ok(block_hash(&decode::<BlockHash>(reply.unwrap_or_default())?.block_hash)?)
    }

    /// These blocks with whole keys.
    pub fn full_blocks(&self, blocks: &[&ShortBlock]) -> Result<Vec<FullBlock>> {
        let fetch = async |block: &ShortBlock| {
            let height = block.height;
            let reply = self.ask("GetFullBlock", at(height)).await?.unwrap_or_default();
            match FullBlock::parse(reply, height).map_err(|error| in_block(error, height))? {
                Some((hash, full)) if hash == block.hash => Ok(full),
                Some(_) => Err(replaced(height).into()),
                None => Err(lagging(height)),
            }
        };
        let mut all = vec![];
        for some in blocks.chunks(4 * CALLS) {
            let attempt = || self.wait(try_join_all(some.iter().map(|block| fetch(block))));
            all.extend(self.retry(attempt)?);
        }
        Ok(all)
    }

    /// The first message and the rest, or `None` if the server lacks one of the heights.
    pub fn stream(
        &self,
        method: &str,
        range: RangeRequest,
    ) -> Attempt<Option<(Bytes, Streaming<Bytes>)>> {
        self.wait(self.exchange(async {
            let mut stream = self.call(method, range.encode_to_vec()).await?;
            Ok((message(&mut stream).await?, stream))
        }))
    }

    /// A stream's next message, or `None` if the server lacks that block.
    pub fn next_in(&self, stream: &mut Streaming<Bytes>) -> Attempt<Option<Bytes>> {
        self.wait(self.exchange(message(stream)))
    }

    /// One reply, or `None` if the server lacks the item.
    async fn ask(&self, method: &str, request: Vec<u8>) -> Attempt<Option<Bytes>> {
        let _turn = self.shared.calls.acquire().await;
        self.exchange(async {
            let mut stream = self.call(method, request).await?;
            let reply = message(&mut stream).await?;
            // The status follows the reply.
            stream.message().await?;
            Ok(reply)
        })
        .await
    }

    async fn call(&self, method: &str, request: Vec<u8>) -> Result<Streaming<Bytes>, Status> {
        let mut slot = self.shared.connection.lock().await;
        let connection = match slot.take().filter(|connection| !connection.is_closed()) {
            Some(connection) => connection,
            None => Connection::open(&self.shared.address)
                .await
                .map_err(|error| Status::unavailable(format!("cannot connect: {error}")))?,
        };
        *slot = Some(connection.clone());
        drop(slot);
        connection.call(method, request.into()).await
    }

    /// Gives up on a silent server, and tells passing faults from lasting ones.
    async fn exchange<T>(
        &self,
        work: impl Future<Output = Result<T, Status>>,
    ) -> Attempt<Option<T>> {
        let Shared { retry, connection, has_answered, .. } = &*self.shared;
        let silence = || Status::deadline_exceeded(format!("no reply in {:?}", retry.timeout));
        let status = match timeout(retry.timeout, work).await.unwrap_or_else(|_| Err(silence())) {
            Ok(reply) => {
                has_answered.store(true, Ordering::Relaxed);
                return Ok(Some(reply));
            }
            Err(status) => status,
        };
        // The next attempt connects anew: this one may be dead, or tied to a lagging replica.
        connection.lock().await.take();
        let cause = format!("{:.300} ({:?})", status.message(), status.code());
        match status.code() {
            Code::NotFound => Ok(None),
            Code::Unimplemented => {
                Err(Error::mismatch(format!("it does not speak BlindBit version 2: {cause}"))
                    .into())
            }
            Code::OutOfRange | Code::InvalidArgument => Err(Error::limit(cause).into()),
            Code::FailedPrecondition | Code::PermissionDenied | Code::Unauthenticated => {
                Err(Error::mismatch(format!("the server refuses: {cause}")).into())
            }
            _ if has_answered.load(Ordering::Relaxed) => Err(passing(cause)),
            _ => Err(Error::new(ErrorKind::Unavailable, cause).into()),
        }
    }

    /// Drives the connection until `work` is done or the job is cancelled.
    fn wait<T>(&self, work: impl Future<Output = Attempt<T>>) -> Attempt<T> {
        self.shared.runtime.as_ref().expect("it is not dropped").block_on(async {
            let mut work = pin!(work);
            loop {
                match timeout(GLANCE, &mut work).await {
                    Ok(outcome) => return outcome,
                    Err(_) => self.cancel.check()?,
                }
            }
        })
    }
}

async fn message(stream: &mut Streaming<Bytes>) -> Result<Bytes, Status> {
    stream.message().await?.ok_or_else(|| Status::unavailable("the reply ended early"))
}

fn at(height: u32) -> Vec<u8> {
    BlockHeight { block_height: height.into() }.encode_to_vec()
}

fn passing(cause: String) -> Failure {
    Failure::Passing(Error::new(ErrorKind::Unavailable, cause))
}

/// Behind one address there may be several servers, and one may be behind the others.
pub(super) fn lagging(height: u32) -> Failure {
    passing(format!("the server is lagging: it lacks block {height}, which it claimed to have"))
}

pub(super) fn replaced(height: u32) -> Error {
    let cause = format!("block {height} was replaced during the scan: run it again");
    Error::new(ErrorKind::Unavailable, cause)
}

pub(super) fn in_block(error: Error, height: u32) -> Error {
    error.about(format!("block {height}"))
}
