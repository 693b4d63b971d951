//! HTTP/1.1 on one connection, for light wallets and for the metrics.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tower_service::Service;

use crate::listener::Stream;

/// Bounds a request's head, and what is buffered for a client that does not read.
const BUFFER_BYTES: usize = 16 << 10;

/// Boxed, so that hyper's code is compiled once.
type Answer = Box<dyn Fn(Request) -> Pin<Box<dyn Future<Output = Response> + Send>> + Send + Sync>;

/// Answers the first request, and any that follows the last answer within `keep_alive`.
pub async fn serve(
    stream: Box<dyn Stream>,
    keep_alive: Option<Duration>,
    answer: Answer,
) -> io::Result<()> {
    let service = service_fn(move |request: Request<Incoming>| {
        let response = answer(request.map(Body::new));
        async { Ok::<_, Infallible>(response.await) }
    });
    http1::Builder::new()
        .timer(TokioTimer::new())
        .keep_alive(keep_alive.is_some())
        .max_buf_size(BUFFER_BYTES)
        .header_read_timeout(keep_alive)
        .serve_connection(TokioIo::new(stream), service)
        .await
        .map_err(io::Error::other)
}

pub fn route(router: &Router, request: Request) -> impl Future<Output = Response> + use<> {
    let response = router.clone().call(request);
    async {
        let Ok(response) = response.await;
        response
    }
}
