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
    last_active: Arc<Mutex<Instant>>,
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
    let last_active = Arc::new(Mutex::new(Instant::now()));
    let connection = Connection { service, protocol, peer, last_active: last_active.clone() };
    if admitted.is_err() {
        state.metrics.refusals.add(1);
        let Some(_place) = state.quotas.brief_connection() else { return Ok(()) };
        return timeout(LINGER, connection.run(stream, identity)).await?;
    }
    let patience = Duration::from_secs(state.config.limits.light_idle_seconds as u64);
    let mut stopping = state.stopping.clone();
    tokio::select! {
        ended = connection.run(stream, identity) => ended,
        () = idleness(&last_active, patience) => Err(io::ErrorKind::TimedOut.into()),
        _ = stopping.changed() => Ok(()),
    }
}

/// Ends once the client has neither asked for nor taken anything for `patience`.
async fn idleness(last_active: &Mutex<Instant>, patience: Duration) {
    loop {
        let deadline = *lock(last_active) + patience;
        if deadline <= Instant::now() {
            return;
        }
        sleep_until(deadline).await;
    }
}

impl Connection {
    async fn run(self, stream: TcpStream, identity: Option<Arc<Identity>>) -> io::Result<()> {
        let (protocol, keeps_alive) = (self.protocol, self.peer.is_ok());
        let stream: Box<dyn Stream> = match identity {
            Some(identity) => {
                let name = if protocol == Protocol::Grpc { "h2" } else { "http/1.1" };
                let stall = self.service.state.config.limits.stall();
                Box::new(timeout(stall, identity.acceptor_for(name).accept(stream)).await??)
            }
            None => Box::new(stream),
        };
        if protocol == Protocol::Http {
            let answer = move |request| Box::pin(self.clone().answer_v1(request)) as _;
            return http::serve(stream, keeps_alive, Box::new(answer)).await;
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
        *lock(&self.last_active) = Instant::now();
        let places = shared.peers.request(&peer).await;
        let _places = places.inspect_err(|_| state.metrics.refusals.add(1))?;
        let last_active = self.last_active.clone();
        Ok(Arc::new(Visit { shared: shared.clone(), peer, last_active, _places }))
    }
}
