//! The same service over TLS.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use koblitz_server::{Config, Server};
use serde_json::json;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned, crypto};

use crate::support::*;

/// A configuration with a new certificate, and a client's that trusts it.
fn secured(dir: &Path) -> (Config, Arc<ClientConfig>) {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    fs::write(dir.join("cert.pem"), made.cert.pem()).unwrap();
    fs::write(dir.join("key.pem"), made.signing_key.serialize_pem()).unwrap();
    let mut config = bundled();
    let mut roots = RootCertStore::empty();
    config.tls_listen = std::mem::take(&mut config.listen);
    (config.tls_cert, config.tls_key) = (Some(dir.join("cert.pem")), Some(dir.join("key.pem")));
    roots.add(made.cert.der().clone()).unwrap();
    #[allow(deprecated, reason = "it is the provider that the server uses")]
    let client = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let client = client.with_safe_default_protocol_versions().unwrap();
    (config, client.with_root_certificates(roots).with_no_client_auth().into())
}

#[test]
fn history_and_refusals_come_over_tls() {
    let dir = tempfile::tempdir().unwrap();
    let (mut config, trust) = secured(dir.path());
    config.limits.connections = 1;
    let server = Server::start(config).unwrap();
    let socket = || Client::socket(server.tls_addresses()[0]);

    let mut plain = socket();
    let mut alert = vec![];
    plain.write_all(b"{\"id\": 1, \"method\": \"server.version\"}\n").unwrap();
    _ = plain.read_to_end(&mut alert);
    assert!(!alert.starts_with(b"{"));
    wait_until(|| metric(&server, "connections") == 0);

    let connect = || {
        let session = ClientConnection::new(trust.clone(), "localhost".try_into().unwrap());
        Client::over(StreamOwned::new(session.unwrap(), socket()))
    };
    let mut client = connect().greet();
    assert_eq!(client.scan(wallet(0)).1, paid("main", 0..=114));
    assert_error(&connect().rest()[0], -32005, "1 connections");
    drop(server);
    assert!(client.rest().is_empty());
}

#[test]
fn a_wrong_key_or_certificate_is_named() {
    let dir = tempfile::tempdir().unwrap();
    let other = tempfile::tempdir().unwrap();
    let ((good, _), (foreign, _)) = (secured(dir.path()), secured(other.path()));
    for (cert, key, words) in [
        (&good.tls_key, &good.tls_key, "key.pem: it holds no certificate"),
        (&good.tls_cert, &good.tls_cert, "cert.pem: it holds no unencrypted private key"),
        (&good.tls_cert, &foreign.tls_key, "key.pem: it is not the key of the first certificate"),
    ] {
        let mut config = good.clone();
        (config.tls_cert, config.tls_key) = (cert.clone(), key.clone());
        let error = Server::start(config).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_reload_takes_a_new_certificate_and_keeps_the_old_one_after_a_fault() {
    let dir = tempfile::tempdir().unwrap();
    let (config, old) = secured(dir.path());
    let server = Server::start(config).unwrap();
    let is_trusted_by = |trust: &Arc<ClientConfig>| {
        let session = ClientConnection::new(trust.clone(), "localhost".try_into().unwrap());
        session.unwrap().complete_io(&mut Client::socket(server.tls_addresses()[0])).is_ok()
    };
    let (_, new) = secured(dir.path());
    assert!(is_trusted_by(&old) && !is_trusted_by(&new));
    server.reload_certificate().unwrap();
    assert!(is_trusted_by(&new) && !is_trusted_by(&old));
    fs::write(dir.path().join("key.pem"), "").unwrap();
    assert!(server.reload_certificate().unwrap_err().to_string().contains("key.pem"));
    assert!(is_trusted_by(&new));
}

/// The upstream server is another of ours, which passes calls on to the stand-in.
#[test]
fn an_upstream_server_over_tls_must_show_the_pinned_certificate() {
    let dir = tempfile::tempdir().unwrap();
    let other = tempfile::tempdir().unwrap();
    let ((mut far, _), (foreign, _)) = (secured(dir.path()), secured(other.path()));
    let upstream = Electrum::start();
    far.electrum = Some(upstream.url.clone());
    let pinned = far.tls_cert.clone();
    let far = Server::start(far).unwrap();
    let trusting = |cert| {
        serve(|config| {
            config.electrum = Some(format!("ssl://{}", far.tls_addresses()[0]));
            config.electrum_cert = cert;
        })
    };
    let wary = trusting(foreign.tls_cert);
    wait_until(|| metric(&wary, "upstream_failures_total") > 0);
    assert_eq!(metric(&wary, "upstream_up") + metric(&far, "requests_total"), 0);

    let near = trusting(pinned);
    let mut client = Client::new(&near);
    assert_eq!(client.call("mock.echo", json!([7])), json!([7]));
    assert_eq!(client.scan(wallet(0)).1, paid("main", 0..=114));
}
