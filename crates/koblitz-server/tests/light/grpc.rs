//! A blocking gRPC client that shares no transport code with ours.

#![allow(dead_code, reason = "the benchmark uses a part")]

use std::net::SocketAddr;
use std::sync::LazyLock;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo};
use koblitz_chain::internals::blindbit::{BlockHeight, RangeRequest, SERVICE, ShortBlock};
use prost::Message;
use tokio::net::TcpStream;
use tokio::runtime::{self, Handle};
pub use tonic::Code;
use tonic::Status;

pub static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

pub const SCAN_DATA: &str = "StreamBlockScanDataShort";
pub const COMPUTE_INDEX: &str = "StreamComputeIndex";

pub fn at(height: impl Into<u64>) -> BlockHeight {
    BlockHeight { block_height: height.into() }
}

pub fn range(start: u32, end: u32) -> RangeRequest {
    RangeRequest { start: start.into(), end: end.into(), ..RangeRequest::default() }
}

pub fn framed(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat().into()
}

#[derive(Clone)]
pub struct Grpc(SendRequest<Full<Bytes>>);

impl Grpc {
    /// A stream gets only 16 kB ahead of its reader.
    pub fn connect(address: SocketAddr) -> Self {
        Self::with_window(address, 16 << 10)
    }

    pub fn with_window(address: SocketAddr, window: u32) -> Self {
        RUNTIME.block_on(async {
            let stream = TcpStream::connect(address).await.unwrap();
            stream.set_nodelay(true).unwrap();
            let mut builder = hyper::client::conn::http2::Builder::new(TokioExecutor::new());
            builder.initial_stream_window_size(window);
            let (sender, connection) = builder.handshake(TokioIo::new(stream)).await.unwrap();
            tokio::spawn(connection);
            Self(sender)
        })
    }

    pub fn start(&self, method: &str, message: &impl Message) -> Call {
        self.start_raw(method, framed(&message.encode_to_vec()))
    }

    pub fn start_raw(&self, method: &str, body: Bytes) -> Call {
        let request = Request::post(format!("http://localhost{SERVICE}{method}"));
        let request = request.header("content-type", "application/grpc").body(Full::new(body));
        let response = RUNTIME.block_on(self.0.clone().send_request(request.unwrap())).unwrap();
        let status = Status::from_header_map(response.headers());
        Call { body: response.into_body(), buffer: vec![], status }
    }

    #[track_caller]
    pub fn ask<M: Message + Default>(&self, method: &str, message: &impl Message) -> M {
        let [reply] = self.start(method, message).rest().try_into().ok().unwrap();
        reply
    }

    #[track_caller]
    pub fn blocks(&self, method: &str, range: RangeRequest) -> Vec<ShortBlock> {
        self.start(method, &range).rest()
    }

    /// Asserts that the call fails before any message.
    #[track_caller]
    pub fn assert_refused(&self, method: &str, message: &impl Message, code: Code, words: &str) {
        let mut call = self.start(method, message);
        assert!(call.next().is_none());
        let status = call.status.unwrap();
        assert!(status.code() == code && status.message().contains(words), "{status}");
    }
}

pub struct Call {
    body: Incoming,
    buffer: Vec<u8>,
    /// Known once the messages have ended, unless the connection broke.
    pub status: Option<Status>,
}

impl Call {
    #[track_caller]
    pub fn rest<M: Message + Default>(&mut self) -> Vec<M> {
        let messages = self.map(|message| M::decode(&message[..]).unwrap()).collect();
        assert_eq!(self.code(), Some(Code::Ok), "{:?}", self.status);
        messages
    }

    pub fn code(&self) -> Option<Code> {
        self.status.as_ref().map(Status::code)
    }
}

impl Iterator for Call {
    type Item = Vec<u8>;

    fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            if let Some((&[0, a, b, c, d], rest)) = self.buffer.split_first_chunk()
                && let Some(message) = rest.get(..u32::from_be_bytes([a, b, c, d]) as usize)
            {
                let message = message.to_vec();
                self.buffer.drain(..5 + message.len());
                return Some(message);
            }
            match RUNTIME.block_on(self.body.frame())?.ok()?.into_data() {
                Ok(data) => self.buffer.extend(data),
                Err(frame) => self.status = Status::from_header_map(frame.trailers_ref().unwrap()),
            }
        }
    }
}
