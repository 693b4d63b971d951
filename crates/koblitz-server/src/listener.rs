//! Binds addresses and accepts connections, for any protocol.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, debug, debug_span, warn};

use crate::error::Error;

/// How long a closing connection gets to take its last bytes.
pub const LINGER: Duration = Duration::from_secs(2);

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Binds each address, and replaces a port 0 in it with the real one. Needs a runtime's context.
pub fn bind_all<'a>(
    addresses: impl IntoIterator<Item = &'a mut SocketAddr>,
) -> Result<Vec<TcpListener>, Error> {
    let bound = addresses.into_iter().map(|address| {
        bind(address)
            .map_err(|error| Error::from(error).about(format!("cannot listen on {address}")))
    });
    bound.collect()
}

fn bind(address: &mut SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    if address.is_ipv6() {
        // So that `0.0.0.0` and `[::]` can both be listed, on every system.
        SockRef::from(&socket).set_only_v6(true)?;
    }
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(*address)?;
    *address = socket.local_addr()?;
    socket.listen(1024)
}

/// Runs `serve` on each connection until the server stops, and then gives them a moment to close.
pub async fn listen<F: Future<Output = io::Result<()>> + Send + 'static>(
    listener: TcpListener,
    mut stopping: watch::Receiver<()>,
    serve: impl Fn(TcpStream, IpAddr) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stopping.changed() => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                let tuned = tune(&stream);
                let served = serve(stream, peer.ip());
                let connection = async move {
                    if let Err(error) = if tuned.is_ok() { served.await } else { tuned } {
                        debug!("closed: {error}");
                    }
                };
                connections.spawn(connection.instrument(debug_span!("client", %peer)));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                warn!("cannot accept a connection: {error}");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
    drop(listener);
    _ = timeout(LINGER, async { while connections.join_next().await.is_some() {} }).await;
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    // Otherwise the keys of a client that vanished would stay until it was next paid.
    let keepalive = TcpKeepalive::new().with_time(Duration::from_secs(120));
    SockRef::from(stream).set_tcp_keepalive(&keepalive)
}
