//! Accepts connections, within the limits.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv6Addr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};
use tracing::{Instrument, debug, debug_span, warn};

use crate::metrics::{self, Count, Held};
use crate::server::Shared;
use crate::session::{self, LINGER};
use crate::wire::message::{Fault, OVER_LIMIT};
use crate::{Error, lock};

const PER_REMOTE_ADDRESS: usize = 32;
/// Connections that are being refused or given metrics. Any more are closed without a word.
const BRIEF_CONNECTIONS: u64 = 64;

#[derive(Clone)]
pub enum Service {
    Tcp,
    Tls(TlsAcceptor),
    Metrics,
}

pub fn tls(cert: &Path, key: &Path) -> Result<Service, Error> {
    let chain =
        CertificateDer::pem_file_iter(cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|error| Error::at(cert.display(), error))?;
    if chain.is_empty() {
        return Err(Error::at(cert.display(), "it holds no certificate in PEM"));
    }
    // The parser's own message may quote a line of the key.
    let pem = std::fs::read(key).map_err(|error| Error::at(key.display(), error))?;
    let secret = PrivateKeyDer::from_pem_slice(&zeroize::Zeroizing::new(pem))
        .map_err(|_| Error::at(key.display(), "it holds no unencrypted private key in PEM"))?;
    #[allow(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds anywhere")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|error| Error::at(format!("{} and {}", cert.display(), key.display()), error))?;
    Ok(Service::Tls(Arc::new(config).into()))
}

/// Counts connections, across all listeners.
#[derive(Default)]
pub struct Door {
    by_address: Mutex<HashMap<IpAddr, Count>>,
    brief: Count,
}

impl Door {
    fn admit(&self, peer: IpAddr, shared: &Shared) -> Result<[Held; 2], Fault> {
        let (limits, all) = (&shared.config.limits, &shared.metrics.connections);
        if all.get() as usize >= limits.connections {
            return Err(Fault::limit(OVER_LIMIT, limits.connections, "connections"));
        }
        let peer = peer.to_canonical();
        let default = if peer.is_loopback() { usize::MAX } else { PER_REMOTE_ADDRESS };
        let limit = limits.connections_per_address.unwrap_or(default);
        let mut by_address = lock(&self.by_address);
        by_address.retain(|_, count| count.get() > 0);
        let count = by_address.entry(subscriber_of(peer)).or_default();
        if count.get() as usize >= limit {
            return Err(Fault::limit(OVER_LIMIT, limit, "connections from one address"));
        }
        Ok([all.hold(1), count.hold(1)])
    }

    fn admit_briefly(&self) -> Option<Held> {
        (self.brief.get() < BRIEF_CONNECTIONS).then(|| self.brief.hold(1))
    }
}

/// One subscriber has a whole /64 of IPv6.
fn subscriber_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

/// Accepts until the server stops, and then gives the connections a moment to close.
pub async fn listen(listener: TcpListener, service: Service, door: Arc<Door>, shared: Arc<Shared>) {
    let (mut stopping, mut connections) = (shared.stopping.clone(), JoinSet::new());
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            Some(_) = connections.join_next() => continue,
            _ = stopping.changed() => break,
        };
        match accepted {
            Ok((stream, peer)) => {
                let (service, door, shared) = (service.clone(), door.clone(), shared.clone());
                let connection = async move {
                    if let Err(error) = open(stream, peer.ip(), service, &door, shared).await {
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

async fn open(
    stream: TcpStream,
    peer: IpAddr,
    service: Service,
    door: &Door,
    shared: Arc<Shared>,
) -> io::Result<()> {
    if let Service::Metrics = service {
        let Some(_place) = door.admit_briefly() else { return Ok(()) };
        return timeout(shared.stall(), metrics::answer(stream, &shared)).await?;
    }
    let admission = door.admit(peer, &shared).map_err(|fault| shared.counted(fault));
    let brief_place = admission.is_err().then(|| door.admit_briefly());
    if let Some(None) = brief_place {
        return Ok(());
    }
    stream.set_nodelay(true)?;
    // Otherwise the keys of a client that vanished would stay until it was next paid.
    SockRef::from(&stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    let refusal = admission.as_ref().err().cloned();
    match service {
        Service::Tls(tls) => {
            greet(timeout(shared.stall(), tls.accept(stream)).await??, refusal, shared).await
        }
        _ => greet(stream, refusal, shared).await,
    }
}

async fn greet(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    refusal: Option<Fault>,
    shared: Arc<Shared>,
) -> io::Result<()> {
    let Some(refusal) = refusal else {
        debug!("connected");
        session::serve(stream, shared).await;
        debug!("disconnected");
        return Ok(());
    };
    timeout(LINGER, stream.write_all((refusal.line() + "\n").as_bytes())).await??;
    timeout(LINGER, stream.shutdown()).await??;
    session::drain(stream).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_in_one_ipv6_network_count_together() {
        let of = |text: &str| subscriber_of(text.parse().unwrap());
        assert_eq!(of("2001:db8:0:1::5"), of("2001:db8:0:1:ffff::6"));
        assert_ne!(of("2001:db8:0:1::5"), of("2001:db8:0:2::5"));
        assert_ne!(of("192.0.2.1"), of("192.0.2.2"));
    }
}
