//! TLS 1.3 through rustls. Settings are given as PEM text, which keeps rustls out of the API.
//!
//! No session is resumed, since resuming checks no certificate. A connection ends when its peer's
//! certificate does.

use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::version::TLS13;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::error::Error;
use crate::expiry::{self, Expiring};
use crate::frame::Stream;

/// Whom a client trusts, and the certificate that it shows, if any.
#[derive(Clone)]
pub struct ClientTls(ClientConfig);

impl ClientTls {
    /// Trusts the operating system's authorities.
    pub fn system() -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        if roots.is_empty() {
            let cause = "none found; install them, or name the server's authority";
            return Err(invalid("the system's certificate authorities")(cause));
        }
        Self::trusting(roots)
    }

    /// Trusts only the authorities in `pem`.
    pub fn authority(pem: &[u8]) -> Result<Self, Error> {
        Self::trusting(authorities(pem)?)
    }

    /// Shows this certificate chain to a server that asks for one.
    pub fn identity(mut self, chain_pem: &[u8], key_pem: &[u8]) -> Result<Self, Error> {
        self.0.client_auth_cert_resolver = identity(chain_pem, key_pem)?;
        Ok(self)
    }

    fn trusting(roots: RootCertStore) -> Result<Self, Error> {
        let builder = ClientConfig::builder_with_provider(provider());
        let builder = builder.with_protocol_versions(&[&TLS13]).map_err(invalid("TLS 1.3"))?;
        let mut config = builder.with_root_certificates(roots).with_no_client_auth();
        config.resumption = Resumption::disabled();
        Ok(Self(config))
    }

    pub(crate) async fn connect(
        &self,
        host: &str,
        stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Error> {
        let name = ServerName::try_from(host.to_owned()).map_err(invalid("the host name"))?;
        let connector = TlsConnector::from(Arc::new(self.0.clone()));
        let stream = connector.connect(name, stream).await.map_err(Error::from_tls_handshake)?;
        let end = stream.get_ref().1.peer_certificates().and_then(expiry::end_of);
        Ok(Box::new(Expiring::new(stream, end)))
    }
}

/// A server's certificate, and whose client certificates it verifies. Clones share one setting.
#[derive(Clone)]
pub struct ServerTls(Arc<Mutex<TlsAcceptor>>);

impl ServerTls {
    /// Shows this certificate chain, which must be valid now. With `client_authority_pem`, clients
    /// may show a certificate from those authorities.
    pub fn new(
        chain_pem: &[u8],
        key_pem: &[u8],
        client_authority_pem: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let verifier = match client_authority_pem {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(pem) => {
                WebPkiClientVerifier::builder_with_provider(authorities(pem)?.into(), provider())
                    .allow_unauthenticated()
                    .build()
                    .map_err(invalid("the clients' authority"))?
            }
        };
        if let Some(fault) = expiry::fault(&certificates("the certificate", chain_pem)?) {
            return Err(invalid("the certificate")(fault));
        }
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&TLS13])
            .map_err(invalid("TLS 1.3"))?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(identity(chain_pem, key_pem)?);
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(Mutex::new(Arc::new(config).into()))))
    }

    /// Uses `renewed` for every connection from now on.
    pub fn renew(&self, renewed: &Self) {
        let acceptor = renewed.acceptor().clone();
        *self.acceptor() = acceptor;
    }

    /// Shakes hands with a client, and also returns its verified certificate, if it showed one.
    pub async fn accept(
        &self,
        stream: Box<dyn Stream>,
    ) -> Result<(Box<dyn Stream>, Option<Certificate>), Error> {
        let acceptor = self.acceptor().clone();
        let stream = acceptor.accept(stream).await.map_err(Error::from_tls_handshake)?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let (certificate, end) = (chain.first().map(Certificate::of), expiry::end_of(chain));
        Ok((Box::new(Expiring::new(stream, end)), certificate))
    }

    fn acceptor(&self) -> MutexGuard<'_, TlsAcceptor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Tells one client's certificate from any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Certificate([u8; 32]);

impl Certificate {
    /// The first certificate in `pem`.
    pub fn first_in(pem: &[u8]) -> Result<Self, Error> {
        Ok(Self::of(&certificates("the client's certificate", pem)?[0]))
    }

    fn of(der: &CertificateDer<'_>) -> Self {
        Self(Sha256::digest(der).into())
    }
}

impl fmt::Debug for ClientTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientTls").finish_non_exhaustive()
    }
}

impl fmt::Debug for ServerTls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerTls").finish_non_exhaustive()
    }
}

/// At least one certificate. The parser's errors quote the input, which may be a key, so they are
/// not passed on.
fn certificates(what: &'static str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(chain) if !chain.is_empty() => Ok(chain),
        _ => Err(invalid(what)("expected PEM text with a BEGIN CERTIFICATE section")),
    }
}

fn authorities(pem: &[u8]) -> Result<RootCertStore, Error> {
    const WHAT: &str = "the authority's certificate";
    let mut roots = RootCertStore::empty();
    for certificate in certificates(WHAT, pem)? {
        roots.add(certificate).map_err(invalid(WHAT))?;
    }
    Ok(roots)
}

fn identity(chain_pem: &[u8], key_pem: &[u8]) -> Result<Arc<SingleCertAndKey>, Error> {
    let chain = certificates("the certificate", chain_pem)?;
    let key = PrivateKeyDer::from_pem_slice(key_pem).map_err(|_| {
        invalid("the private key")("expected PEM text with an unencrypted PRIVATE KEY section")
    })?;
    let pair = CertifiedKey::from_der(chain, key, &provider()).map_err(|cause| {
        invalid("the certificate with this key")(format!(
            "{cause}; check that they belong together"
        ))
    })?;
    Ok(Arc::new(pair.into()))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, as docs/service.md says")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn invalid<E: Display>(what: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::InvalidTls { what, cause: cause.to_string() }
}
