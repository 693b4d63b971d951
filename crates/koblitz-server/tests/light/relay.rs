//! A server that passes calls on to ours, and misbehaves as a test tells it to.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use koblitz_chain::internals::blindbit::SERVICE;
use prost::Message;
use tokio::net::TcpListener;
use tonic::{Code, Status};

use crate::grpc::{Grpc, RUNTIME, framed};

/// A whole call as the relay passes it on.
pub struct Exchange {
    pub method: String,
    pub request: Vec<u8>,
    pub replies: Vec<Vec<u8>>,
    /// `None` breaks the stream off after the replies.
    pub code: Option<Code>,
}

impl Exchange {
    pub fn edit<M: Message + Default>(&mut self, mut change: impl FnMut(&mut M)) {
        for reply in &mut self.replies {
            let mut message = M::decode(&reply[..]).unwrap();
            change(&mut message);
            *reply = message.encode_to_vec();
        }
    }
}

/// Passes calls on to `server`, and lets `hook` change the answers. Gives its URL.
pub fn relay(server: Grpc, hook: impl FnMut(&mut Exchange) + Send + 'static) -> String {
    let hook = Arc::new(Mutex::new(hook));
    let exchange = move |method: String, body: Bytes| {
        let mut call = server.start_raw(&method, body.clone());
        let replies = call.by_ref().collect();
        let mut exchange =
            Exchange { method, request: body[5..].into(), replies, code: call.code() };
        hook.lock().unwrap()(&mut exchange);
        exchange
    };
    let answer = service_fn(move |request: Request<Incoming>| {
        let exchange = exchange.clone();
        async move {
            let method = request.uri().path().strip_prefix(SERVICE).unwrap().to_owned();
            let body = request.into_body().collect().await.unwrap().to_bytes();
            let done = tokio::task::spawn_blocking(move || exchange(method, body)).await.unwrap();
            Ok::<_, Infallible>(Response::new(StreamBody::new(frames(done))))
        }
    });
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("grpc://{}", listener.local_addr().unwrap());
    RUNTIME.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            stream.set_nodelay(true).unwrap();
            let builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), answer.clone()));
        }
    });
    url
}

fn frames(exchange: Exchange) -> impl stream::Stream<Item = Result<Frame<Bytes>, &'static str>> {
    let end = exchange.code.ok_or("broken off").map(|code| {
        let mut trailers = HeaderMap::new();
        Status::new(code, "").add_header(&mut trailers).unwrap();
        Frame::trailers(trailers)
    });
    let data = exchange.replies.into_iter().map(|reply| Ok(Frame::data(framed(&reply))));
    stream::StreamExt::then(stream::iter(data.chain([end])), async |frame| {
        if frame.is_err() {
            // A reset discards what has not been sent yet.
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
        frame
    })
}
