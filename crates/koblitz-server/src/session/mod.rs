//! One client's connection.

mod features;
mod methods;
mod notifier;
mod params;
mod replies;
mod subscription;
pub mod upstream;

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::debug;

use crate::server::Shared;
use crate::wire::lines::{Lines, Next};
use crate::wire::message::{self, Fault, INTERNAL_ERROR, OVER_LIMIT};
use crate::wire::outbox::{Outbox, deliver};
use methods::Session;
use replies::{Outcome, Queued, Reply, send_in_order};

/// Sparrow batches its requests only for names that it knows, such as any with "ElectrumX" in it.
const NAME: &str = concat!("koblitz ", env!("CARGO_PKG_VERSION"), " (ElectrumX-compatible)");
const SUBSCRIBE: &str = "blockchain.silentpayments.subscribe";

/// Lines that may be waiting for the upstream server before we stop reading.
const PIPELINED_LINES: usize = 32;
const BURST: Duration = Duration::from_secs(10);
/// How long a closing connection gets to take its last lines.
pub const LINGER: Duration = Duration::from_secs(2);

/// Serves a client until either side ends the connection.
pub async fn serve(stream: impl AsyncRead + AsyncWrite, shared: Arc<Shared>) {
    let ((reader, writer), (outbox, queued)) = (tokio::io::split(stream), Outbox::new());
    let mut lines = Lines::new(reader, shared.config.limits.line_bytes);
    let mut writing = pin!(deliver(queued, writer, shared.stall()));
    let mut stopping = shared.stopping.clone();
    let reading = async {
        let fault = tokio::select! {
            fault = converse(&mut lines, outbox.clone(), &shared) => fault,
            _ = stopping.changed() => None,
        };
        if let Some(fault) = fault {
            outbox.close(shared.counted(fault)).await;
        }
        drop(outbox);
    };
    let written = tokio::select! {
        written = &mut writing => written,
        () = reading => timeout(LINGER, writing).await.unwrap_or(Ok(())),
    };
    match written {
        Ok(()) => drain(lines.into_inner()).await,
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            shared.metrics.refusals.add(1);
            debug!("closed: the client stopped reading");
        }
        Err(error) => debug!("closed: {error}"),
    }
}

/// Closing a socket with unread input resets it, which can destroy our last words in transit.
pub async fn drain(stream: impl AsyncRead + Unpin) {
    let (mut stream, mut scrap) = (stream, zeroize::Zeroizing::new(vec![0; 4096]));
    _ = timeout(LINGER, async { while matches!(stream.read(&mut scrap).await, Ok(1..)) {} }).await;
}

/// Answers requests until the client leaves, or gives the reason to send it away.
async fn converse(
    lines: &mut Lines<impl AsyncRead + Unpin>,
    outbox: Outbox,
    shared: &Arc<Shared>,
) -> Option<Fault> {
    let (limits, (queue, queued)) = (&shared.config.limits, mpsc::channel(PIPELINED_LINES));
    let mut session = Session::new(shared.clone(), outbox.clone(), queue);
    session.spawn(send_in_order(queued, outbox.clone()));
    let greeting_deadline = Instant::now() + shared.stall();
    // When the requests so far would have been read, at the steady rate.
    let mut paid_until = Instant::now();
    loop {
        let next = tokio::select! {
            next = lines.next() => next.ok()?,
            Some(ended) = session.tasks.join_next() => match ended {
                Err(error) if error.is_panic() => {
                    return Some(Fault::new(INTERNAL_ERROR, "the server failed"));
                }
                _ => {
                    session.forget_finished();
                    continue;
                }
            },
            () = sleep_until(greeting_deadline), if session.version.is_none() => {
                let what = "seconds without server.version";
                return Some(Fault::limit(OVER_LIMIT, limits.stall_seconds, what));
            }
        };
        let (reply, requests) = match next {
            Next::Line(line) => answer(&mut session, &line, shared).await,
            Next::TooLong => {
                return Some(Fault::limit(OVER_LIMIT, limits.line_bytes, "bytes in a line"));
            }
            Next::End => return None,
        };
        match reply.is_ready() {
            true => outbox.send(reply.into_line().await).await,
            false => session.queue.send(Queued::Reply(reply)).await.ok()?,
        }
        let cost = Duration::from_secs_f64(requests as f64 / limits.requests_per_second as f64);
        paid_until = paid_until.max(Instant::now()) + cost;
        if paid_until > Instant::now() + BURST {
            sleep_until(paid_until - BURST).await;
        }
    }
}

/// The reply to a line, and the number of requests that it counts as.
async fn answer(session: &mut Session, line: &[u8], shared: &Shared) -> (Reply, usize) {
    let refusal = |fault| Outcome::Ready(shared.counted(fault).into());
    let mut reply = Reply::default();
    let requests = match message::split(line, &shared.config.limits) {
        _ if line.trim_ascii().is_empty() => return (reply, 1),
        Ok((requests, is_batch)) => {
            reply.is_batch = is_batch;
            requests
        }
        Err(fault) => {
            reply.outcomes.push(("null".into(), refusal(fault)));
            return (reply, 1);
        }
    };
    for json in &requests {
        shared.metrics.requests.add(1);
        let (id, request) = message::parse(json);
        let outcome = match request {
            // Electrum has no notifications from client to server.
            Ok(_) if id.is_none() => continue,
            Ok(request) => session.call(request, &mut reply).await,
            Err(fault) => Err(fault),
        };
        reply.outcomes.extend(id.map(|id| (id.into(), outcome.unwrap_or_else(refusal))));
        // All connections share this thread.
        tokio::task::yield_now().await;
    }
    (reply, requests.len())
}
