//! One light wallet's connection: its limits, its TLS and its time-outs.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until, timeout};

use super::oracle::Oracle;
use super::peers::{Peer, Peers};
use super::refusal::Refusal;
use super::reply::{PIECE, Shared, Shelf, Visit};
use super::{v1, v2};
use crate::http;
use crate::listener::{LINGER, Stream};
use crate::lock::lock;
use crate::quota::OverLimit;
use crate::state::State;
use crate::tls::Identity;

/// gRPC calls at once on one connection. A client queues any more.
const CALLS: u32 = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    /// Version 1.
    Http,
    /// Version 2.
    Grpc,
}

pub struct Service {
    state: Arc<State>,
    shared: Arc<Shared>,
    router: Router,
}

impl Service {
    pub fn new(state: Arc<State>, threads: usize) -> Self {
        let limits = &state.config.limits;
        let shared = Shared {
            oracle: Arc::new(Oracle::new(state.clone())),
            peers: Peers::new(limits, threads, state.quotas.light_connections.clone()),
            shelf: Mutex::new(Shelf::new(limits.light_queued_bytes)),
        };
        Self { router: v1::router(&state.config.base_path()), shared: Arc::new(shared), state }
    }
}

#[derive(Clone)]
struct Connection {
    service: Arc<Service>,
    protocol: Protocol,
    /// A connection over a limit is told so in answer to its request.
    peer: Result<Arc<Peer>, OverLimit>,
    deadline: Arc<Mutex<Instant>>,
}

pub async fn serve(
    stream: TcpStream,
    address: IpAddr,
    protocol: Protocol,
    identity: Option<Arc<Identity>>,
    service: Arc<Service>,
) -> io::Result<()> {
    let state = service.state.clone();
    let admitted = service.shared.peers.connection(address);
    let peer = admitted.as_ref().map(|(peer, _places)| peer.clone()).map_err(|limit| *limit);
    let limits = &state.config.limits;
    let first_request = limits.stall().min(Duration::from_secs(limits.light_idle_seconds as u64));
    let deadline = Arc::new(Mutex::new(Instant::now() + first_request));
    let connection = Connection { service, protocol, peer, deadline: deadline.clone() };
    if admitted.is_err() {
        state.metrics.refusals.add(1);
        let Some(_place) = connection.service.shared.peers.refused_connection() else {
            return Ok(());
        };
        return timeout(LINGER, connection.run(stream, identity)).await?;
    }
    let mut stopping = state.stopping.clone();
    tokio::select! {
        ended = connection.run(stream, identity) => ended,
        () = expiry(&deadline) => Err(io::ErrorKind::TimedOut.into()),
        _ = stopping.changed() => Ok(()),
    }
}

/// Ends once a deadline that keeps being put off has passed.
async fn expiry(deadline: &Mutex<Instant>) {
    loop {
        let deadline = *lock(deadline);
        if deadline <= Instant::now() {
            return;
        }
        sleep_until(deadline).await;
    }
}

impl Connection {
    async fn run(self, stream: TcpStream, identity: Option<Arc<Identity>>) -> io::Result<()> {
        let protocol = self.protocol;
        let stall = self.service.state.config.limits.stall();
        // Dana leaves 200 connections behind, which must not keep the next wallet out for long.
        let keep_alive = self.peer.is_ok().then_some(stall);
        // Otherwise the kernel would take megabytes on behalf of a client that does not read.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        socket2::SockRef::from(&stream).set_tcp_notsent_lowat(4 * PIECE as u32)?;
        let stream: Box<dyn Stream> = match identity {
            Some(identity) => {
                let name = if protocol == Protocol::Grpc { "h2" } else { "http/1.1" };
                Box::new(identity.acceptor_for(name).accept(stream).await?)
            }
            None => Box::new(stream),
        };
        if protocol == Protocol::Http {
            let answer = move |request| Box::pin(self.clone().answer_v1(request)) as _;
            return http::serve(stream, keep_alive, Box::new(answer)).await;
        }
        let answer = service_fn(move |request: Request<Incoming>| {
            let answer = self.clone().answer_v2(request.map(Body::new));
            async { Ok::<_, Infallible>(answer.await.unwrap_or_else(v2::refuse)) }
        });
        http2::Builder::new(TokioExecutor::new())
            .max_concurrent_streams(CALLS)
            .max_send_buf_size(PIECE)
            // Requests are tiny, so this bounds only what a client could make us hold.
            .initial_stream_window_size(16 << 10)
            .initial_connection_window_size(64 << 10)
            .serve_connection(TokioIo::new(stream), answer)
            .await
            .map_err(io::Error::other)
    }

    async fn answer_v1(self, mut request: Request) -> Response {
        let response = match self.admit().await {
            Err(refusal) => v1::refuse(refusal),
            Ok(visit) => match v1::preflight(&request) {
                Some(response) => response,
                None => {
                    request.extensions_mut().insert(visit);
                    http::route(&self.service.router, request).await
                }
            },
        };
        v1::allow_any_origin(response)
    }

    async fn answer_v2(self, request: Request) -> Result<Response, Refusal> {
        v2::answer(self.admit().await?, request).await
    }

    async fn admit(&self) -> Result<Arc<Visit>, Refusal> {
        let Service { state, shared, .. } = &*self.service;
        let peer = self.peer.clone()?;
        state.metrics.light_requests.add(1);
        let places = shared.peers.request(&peer).await;
        let _places = places.inspect_err(|_| state.metrics.refusals.add(1))?;
        let deadline = self.deadline.clone();
        let visit = Visit { shared: shared.clone(), peer, deadline, _places };
        visit.put_off_deadline();
        Ok(Arc::new(visit))
    }
}
