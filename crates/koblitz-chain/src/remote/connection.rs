//! One HTTP/2 connection, with or without TLS, and gRPC calls on it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{Request, Response, Uri};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};
use tonic::body::Body;
use tonic::client::{Grpc, GrpcService};
use tonic::{Status, Streaming};

use super::messages::{RawCodec, SERVICE};
use crate::{Error, Result};

/// The fullest possible block takes under 2 MB.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// What the server may send ahead of the scan.
const STREAM_WINDOW: u32 = 4 << 20;

/// Where a server is.
pub(super) struct Address {
    origin: Uri,
    /// Without the brackets of an IPv6 address.
    host: String,
    port: u16,
    is_tls: bool,
}

impl Address {
    /// Takes `grpc://HOST:PORT` or `grpcs://HOST[:PORT]`.
    pub fn parse(url: &str) -> Result<Self> {
        // A refused URL is never quoted: it may hold a password.
        Self::parts(url).ok_or_else(|| {
            let cause = "expected grpc://HOST:PORT or grpcs://HOST[:PORT], with no user or path";
            Error::malformed(cause).in_file("server URL")
        })
    }

    fn parts(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok().filter(|_| !url.contains(['@', '?', '#']))?;
        let is_tls = uri.scheme_str()?.eq_ignore_ascii_case("grpcs");
        let authority = uri.authority()?;
        let host = uri.host()?;
        let port = if is_tls && authority == host { 443 } else { authority.port_u16()? };
        let scheme = if is_tls { "https" } else { "http" };
        let origin = format!("{scheme}://{authority}").parse().ok()?;
        let host = host.trim_matches(['[', ']']).to_owned();
        (uri.path() == "/" && !host.is_empty()).then_some(Self { origin, host, port, is_tls })
    }
}

/// Clones share the connection.
#[derive(Clone)]
pub(super) struct Connection {
    sender: SendRequest<Body>,
    origin: Uri,
}

impl Connection {
    pub async fn open(address: &Address) -> io::Result<Self> {
        let stream = TcpStream::connect((address.host.as_str(), address.port)).await?;
        stream.set_nodelay(true)?;
        let stream: Box<dyn Stream> = if address.is_tls {
            let name = ServerName::try_from(address.host.clone()).map_err(io::Error::other)?;
            Box::new(tls()?.connect(name, stream).await?)
        } else {
            Box::new(stream)
        };
        let (sender, connection) = http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(STREAM_WINDOW)
            // A stream that waits for the scan must leave room for the blocks that the scan needs.
            .initial_connection_window_size(4 * STREAM_WINDOW)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(io::Error::other)?;
        tokio::spawn(connection);
        Ok(Self { sender, origin: address.origin.clone() })
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Sends one message. On the wire, a single reply is a stream of one.
    pub async fn call(self, method: &str, request: Bytes) -> Result<Streaming<Bytes>, Status> {
        let path = format!("{SERVICE}{method}").parse().expect("a method's name");
        let origin = self.origin.clone();
        let mut grpc = Grpc::with_origin(self, origin).max_decoding_message_size(MAX_MESSAGE_BYTES);
        Ok(grpc.server_streaming(tonic::Request::new(request), path, RawCodec).await?.into_inner())
    }
}

impl GrpcService<Body> for Connection {
    type ResponseBody = Incoming;
    type Error = hyper::Error;
    type Future = Pin<Box<dyn Future<Output = hyper::Result<Response<Incoming>>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.sender.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.sender.send_request(request))
    }
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Trusts the system's authorities or, if `SSL_CERT_FILE` is set, the certificates in that file.
fn tls() -> io::Result<TlsConnector> {
    let found = rustls_native_certs::load_native_certs();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let cause = "no certificate is trusted: set SSL_CERT_FILE to a file of them in PEM";
        return Err(io::Error::other(cause));
    }
    #[allow(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds anywhere")]
    let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    let mut config = builder.with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_host_and_a_port_make_an_address() {
        let parts = |url| Address::parse(url).ok().map(|at| (at.host, at.port, at.is_tls));
        assert_eq!(parts("grpc://[::1]:7/"), Some(("::1".into(), 7, false)));
        assert_eq!(parts("GRPCS://a.example"), Some(("a.example".into(), 443, true)));
        let refused = [
            "grpc://a",
            "grpc://a:1/b",
            "grpcs://a:65536",
            "grpc://u:p@a:1",
            "grpc://:1",
            "grpc://",
        ];
        for url in refused {
            assert_eq!(parts(url), None, "{url}");
        }
    }
}
