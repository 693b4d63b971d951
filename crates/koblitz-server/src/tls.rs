//! Our certificate, and trust in the upstream server's.
//!
//! Electrum servers mostly have self-signed certificates, often of X.509 version 1, which their
//! clients have pinned. rustls refuses to parse those, so here only their public keys are read.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector, rustls};
use zeroize::Zeroizing;

use crate::error::Error;
use crate::lock::lock;

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "`ring` lacks post-quantum key exchange, but builds anywhere")]
    rustls::crypto::ring::default_provider().into()
}

/// Our certificate and key, which can be replaced while the server runs.
pub struct Identity {
    cert: PathBuf,
    key: PathBuf,
    acceptor: Mutex<TlsAcceptor>,
}

impl Identity {
    pub fn load(cert: &Path, key: &Path) -> Result<Self, Error> {
        Ok(Self { acceptor: acceptor(cert, key)?.into(), cert: cert.into(), key: key.into() })
    }

    /// A fault leaves the old certificate in use.
    pub fn reload(&self) -> Result<(), Error> {
        let acceptor = acceptor(&self.cert, &self.key)?;
        *lock(&self.acceptor) = acceptor;
        Ok(())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        lock(&self.acceptor).clone()
    }

    /// Agrees on `protocol` by ALPN, which gRPC's clients insist on.
    pub fn acceptor_for(&self, protocol: &str) -> TlsAcceptor {
        let mut config = ServerConfig::clone(self.acceptor().config());
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config).into()
    }
}

fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let (chain, public_key) = certificates(cert)?;
    // The parser's own message may quote a line of the key.
    let secret = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| Error::at(key.display(), "it holds no unencrypted private key in PEM"))?;
    let signer = provider().key_provider.load_private_key(secret).map_err(|_| {
        let usable = "RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519";
        Error::at(key.display(), format!("this key cannot be used: it must be {usable}"))
    })?;
    if signer.public_key().is_some_and(|own| own != public_key) {
        let cause = format!("it is not the key of the first certificate in {}", cert.display());
        return Err(Error::at(key.display(), cause));
    }
    let resolver = SingleCertAndKey::from(CertifiedKey::new(chain, signer));
    let builder = ServerConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::new)?;
    Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(resolver))).into())
}

fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    std::fs::read(path)
        .map(Zeroizing::new)
        .map_err(|error| Error::from(error).about(path.display()))
}

/// The certificates in a PEM file, and the public key of the first.
fn certificates(
    path: &Path,
) -> Result<(Vec<CertificateDer<'static>>, SubjectPublicKeyInfoDer<'static>), Error> {
    let fault = |cause| Error::at(path.display(), cause);
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(path)?).collect();
    let chain = chain.map_err(|_| fault("its PEM is damaged"))?;
    let first = chain.first().ok_or_else(|| fault("it holds no certificate in PEM"))?;
    let parsed = webpki::anchor_from_trusted_cert(first);
    let public_key = webpki::spki_for_anchor(&parsed.map_err(|_| fault("it is not valid X.509"))?);
    Ok((chain, public_key))
}

/// Trusts exactly the certificate in `pinned`, or else the system's authorities.
pub fn connector(pinned: Option<&Path>) -> Result<TlsConnector, Error> {
    let builder = ClientConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::new)?;
    let builder = match pinned {
        Some(path) => {
            let (mut chain, public_key) = certificates(path)?;
            let algorithms = provider().signature_verification_algorithms;
            let pin = Pin { cert: chain.swap_remove(0), public_key, algorithms };
            builder.dangerous().with_custom_certificate_verifier(Arc::new(pin))
        }
        None => {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            if roots.is_empty() {
                let cause = "this system has no certificate authorities: give electrum_cert";
                return Err(Error::at("electrum", cause));
            }
            builder.with_root_certificates(roots)
        }
    };
    Ok(Arc::new(builder.with_no_client_auth()).into())
}

/// Accepts a server that shows this certificate and has its key, whatever its names and dates.
struct Pin {
    cert: CertificateDer<'static>,
    public_key: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl fmt::Debug for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pin").finish_non_exhaustive()
    }
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer,
        _intermediates: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match *cert == self.cert {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        _cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = webpki::RawPublicKeyEntity::try_from(&self.public_key)
            .map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|by| key.verify_signature(*by, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Self { public_key, algorithms, .. } = self;
        rustls::crypto::verify_tls13_signature_with_raw_key(message, public_key, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
