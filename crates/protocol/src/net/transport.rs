//! The transport's settings, with this module's [`Error`].

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;

use silentwood_link as link;

use super::error::Error;

/// Whom a client trusts, and the certificate that it shows, if any.
///
/// ```no_run
/// use std::fs::read;
/// use silentwood::net::{ClientTls, Remote};
///
/// let tls = ClientTls::authority(&read("ca.pem")?)?;
/// let tls = tls.identity(&read("acme.pem")?, &read("acme.key")?)?;
/// let remote = Remote::tcp("scores.example.com:7878")?.tls(tls);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ClientTls(pub(super) link::ClientTls);

impl ClientTls {
    /// Trusts the operating system's authorities.
    pub fn system() -> Result<Self, Error> {
        Ok(Self(link::ClientTls::system()?))
    }

    /// Trusts only the authorities in `pem`.
    pub fn authority(pem: &[u8]) -> Result<Self, Error> {
        Ok(Self(link::ClientTls::authority(pem)?))
    }

    /// Shows this certificate chain to a server that asks for one.
    pub fn identity(self, chain_pem: &[u8], key_pem: &[u8]) -> Result<Self, Error> {
        Ok(Self(self.0.identity(chain_pem, key_pem)?))
    }
}

/// A server's certificate, and whose client certificates it verifies. Clones share one setting.
///
/// ```no_run
/// use std::fs::read;
/// use silentwood::net::{Listener, ServerTls, Transport};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let tls = ServerTls::new(&read("server.pem")?, &read("server.key")?, None)?;
/// let listener = Listener::bind("0.0.0.0:7878", Transport::Tls(tls)).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct ServerTls(link::ServerTls);

impl ServerTls {
    /// Shows this certificate chain, which must be valid now. With `client_authority_pem`, clients
    /// may show a certificate from those authorities; a [`Grant`](super::Grant) must still list it.
    pub fn new(
        chain_pem: &[u8],
        key_pem: &[u8],
        client_authority_pem: Option<&[u8]>,
    ) -> Result<Self, Error> {
        Ok(Self(link::ServerTls::new(chain_pem, key_pem, client_authority_pem)?))
    }

    /// Uses `renewed` for every connection from now on.
    pub fn renew(&self, renewed: &Self) {
        self.0.renew(&renewed.0);
    }
}

/// What protects a listener's connections.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Transport {
    /// Plain TCP, on a loopback address only.
    Loopback,
    /// Plain TCP on any address. Anyone on the path can read tokens and alter scores.
    Plaintext,
    /// TLS 1.3.
    Tls(ServerTls),
}

/// A bound TCP port, for [`Service::listen`](super::Service::listen).
pub struct Listener(pub(super) link::Listener, pub(super) Arc<[link::Origin]>);

/// Where a web page comes from, such as `https://app.example.com`. Parse one from its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(link::Origin);

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Ok(Self(text.parse()?))
    }
}

impl Listener {
    /// Binds `HOST:PORT`. Port 0 picks a free one.
    pub async fn bind(address: &str, transport: Transport) -> Result<Self, Error> {
        let transport = match transport {
            Transport::Loopback => link::Transport::Loopback,
            Transport::Plaintext => link::Transport::Plaintext,
            Transport::Tls(tls) => link::Transport::Tls(tls.0),
        };
        Ok(Self(link::Listener::bind(address, transport).await?, Arc::default()))
    }

    /// Takes WebSocket clients from pages of these origins, and of no others. Clients that are no
    /// pages may use WebSocket in any case.
    pub fn allowing_origins(self, origins: impl IntoIterator<Item = Origin>) -> Self {
        Self(self.0, origins.into_iter().map(|origin| origin.0).collect())
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.0.address()
    }
}

/// Each converts to the type that it wraps, and shows as that does.
macro_rules! wrappers {
    ($($name:ident),*) => {$(
        impl From<$name> for link::$name {
            fn from(wrapper: $name) -> Self {
                wrapper.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

wrappers!(ClientTls, ServerTls, Listener);
