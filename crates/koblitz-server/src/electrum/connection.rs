//! One client's connection.

use std::io;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::debug;

use super::replies::{Outcome, Queued, Reply, send_in_order};
use super::service::Service;
use super::session::Session;
use super::wire::lines::{Lines, Next};
use super::wire::message::{self, INTERNAL_ERROR, OVER_LIMIT, RpcError};
use super::wire::outbox::{Outbox, deliver};
use crate::listener::{LINGER, Stream};
use crate::quota::OverLimit;
use crate::tls::Identity;

/// Lines that may be waiting for the upstream server before we stop reading.
const PIPELINED_LINES: usize = 32;
const BURST: Duration = Duration::from_secs(10);

/// Serves a client, or tells it which limit keeps it out.
pub async fn serve(
    stream: TcpStream,
    peer: IpAddr,
    identity: Option<Arc<Identity>>,
    service: Arc<Service>,
) -> io::Result<()> {
    let state = &service.state;
    let admission = state.quotas.connection(peer).map_err(|OverLimit { limit, what }| {
        service.counted(RpcError::limit(OVER_LIMIT, limit, what))
    });
    let brief_place = admission.is_err().then(|| state.quotas.brief_connection());
    if let Some(None) = brief_place {
        return Ok(());
    }
    let mut stream: Box<dyn Stream> = match identity {
        Some(identity) => {
            let handshake = identity.acceptor().accept(stream);
            Box::new(timeout(state.config.limits.stall(), handshake).await??)
        }
        None => Box::new(stream),
    };
    match admission {
        Ok(_places) => {
            debug!("connected");
            run(stream, &service).await;
            debug!("disconnected");
        }
        Err(refusal) => {
            timeout(LINGER, stream.write_all((refusal.line() + "\n").as_bytes())).await??;
            timeout(LINGER, stream.shutdown()).await??;
            drain(stream).await;
        }
    }
    Ok(())
}

/// Runs until either side ends the connection.
async fn run(stream: Box<dyn Stream>, service: &Arc<Service>) {
    let limits = &service.state.config.limits;
    let (reader, writer) = tokio::io::split(stream);
    let (outbox, queued) = Outbox::new();
    let mut lines = Lines::new(reader, limits.line_bytes);
    let mut writing = pin!(deliver(queued, writer, limits.stall()));
    let mut stopping = service.state.stopping.clone();
    let reading = async {
        let fault = tokio::select! {
            fault = converse(&mut lines, outbox.clone(), service) => fault,
            _ = stopping.changed() => None,
        };
        if let Some(fault) = fault {
            outbox.close(service.counted(fault)).await;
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
            service.state.metrics.refusals.add(1);
            debug!("closed: the client stopped reading");
        }
        Err(error) => debug!("closed: {error}"),
    }
}

/// Closing a socket with unread input resets it, which can destroy our last words in transit.
async fn drain(stream: impl AsyncRead + Unpin) {
    let mut stream = stream;
    let mut scrap = zeroize::Zeroizing::new(vec![0; 4096]);
    _ = timeout(LINGER, async { while matches!(stream.read(&mut scrap).await, Ok(1..)) {} }).await;
}

/// Answers requests until the client leaves, or gives the reason to send it away.
async fn converse(
    lines: &mut Lines<impl AsyncRead + Unpin>,
    outbox: Outbox,
    service: &Arc<Service>,
) -> Option<RpcError> {
    let limits = &service.state.config.limits;
    let (queue, queued) = mpsc::channel(PIPELINED_LINES);
    let mut session = Session::new(service.clone(), outbox.clone(), queue);
    session.spawn(send_in_order(queued, outbox.clone()));
    let greeting_deadline = Instant::now() + limits.stall();
    // When the requests so far would have been read, at the steady rate.
    let mut paid_until = Instant::now();
    loop {
        let next = tokio::select! {
            next = lines.next() => next.ok()?,
            Some(ended) = session.tasks.join_next() => match ended {
                Err(error) if error.is_panic() => {
                    return Some(RpcError::new(INTERNAL_ERROR, "the server failed"));
                }
                _ => {
                    session.forget_finished();
                    continue;
                }
            },
            () = sleep_until(greeting_deadline), if session.version.is_none() => {
                let what = "seconds without a request";
                return Some(RpcError::limit(OVER_LIMIT, limits.stall_seconds, what));
            }
        };
        let (reply, requests) = match next {
            Next::Line(line) => answer(&mut session, &line, service).await,
            Next::TooLong => {
                return Some(RpcError::limit(OVER_LIMIT, limits.line_bytes, "bytes in a line"));
            }
            Next::End => return None,
        };
        match reply.is_ready() {
            true => outbox.send(reply.into_line().await).await,
            false => session.queue.send(Queued::Reply(reply, session.open_reply())).await.ok()?,
        }
        let cost = Duration::from_secs_f64(requests as f64 / limits.requests_per_second as f64);
        paid_until = paid_until.max(Instant::now()) + cost;
        if paid_until > Instant::now() + BURST {
            sleep_until(paid_until - BURST).await;
        }
    }
}

/// The reply to a line, and the number of requests that it counts as.
async fn answer(session: &mut Session, line: &[u8], service: &Service) -> (Reply, usize) {
    let refusal = |fault| Outcome::Ready(service.counted(fault).into());
    let mut reply = Reply::default();
    let requests = match message::split(line, &service.state.config.limits) {
        _ if line.trim_ascii().is_empty() => return (reply, 1),
        Ok((requests, is_batch)) => {
            reply.is_batch = is_batch;
            requests
        }
        Err(fault) => {
            session.note_refusal(line);
            reply.outcomes.push(("null".into(), refusal(fault)));
            return (reply, 1);
        }
    };
    for json in &requests {
        service.state.metrics.requests.add(1);
        let (id, request) = message::parse(json);
        let outcome = match request {
            // Electrum has no notifications from client to server.
            Ok(_) if id.is_none() => continue,
            Ok(request) => session.call(request, &mut reply).await,
            Err(fault) => Err(fault),
        };
        if outcome.is_err() {
            session.note_refusal(json.get().as_bytes());
        }
        reply.outcomes.extend(id.map(|id| (id.into(), outcome.unwrap_or_else(refusal))));
        // All connections share this thread.
        tokio::task::yield_now().await;
    }
    session.send_calls(std::mem::take(&mut reply.calls)).await;
    (reply, requests.len())
}
