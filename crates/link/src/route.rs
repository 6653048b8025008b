//! The way to whoever listens.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::{fmt, io};

use tokio::net::TcpStream;

use crate::error::Error;
use crate::frame::Stream;
use crate::tls::ClientTls;

type Dialing = Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>> + Send>>;

/// How to open streams to one place, and what protects them.
#[derive(Clone)]
pub struct Route {
    address: String,
    host: String,
    dial: Arc<dyn Fn() -> Dialing + Send + Sync>,
    tls: Tls,
}

#[derive(Clone, Debug)]
enum Tls {
    Off,
    System,
    Given(Box<ClientTls>),
}

impl Route {
    /// TCP to `HOST:PORT`: plain to `localhost` and loopback addresses, and with TLS and the
    /// system's authorities to any other.
    pub fn tcp(address: &str) -> Result<Self, Error> {
        let invalid = || Error::InvalidAddress { address: address.to_owned() };
        let (host, port) = address.rsplit_once(':').ok_or_else(invalid)?;
        let (host, port) = (host.trim_matches(['[', ']']), port.parse().map_err(|_| invalid())?);
        if host.is_empty() || host.contains('/') {
            return Err(invalid());
        }
        let target: (String, u16) = (host.to_owned(), port);
        let route = Self::dial(host, move || {
            let target = target.clone();
            async move {
                let stream = TcpStream::connect(target).await?;
                stream.set_nodelay(true)?;
                Ok(stream)
            }
        });
        let tls = if is_loopback(host) { Tls::Off } else { Tls::System };
        Ok(Self { address: address.to_owned(), tls, ..route })
    }

    /// The streams that `dial` opens, without TLS. `host` names the other side in errors, and is
    /// what its certificate must say if [`tls`](Self::tls) is used.
    pub fn dial<S, F>(host: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: Stream + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        Self {
            address: host.to_owned(),
            host: host.to_owned(),
            dial: Arc::new(move || {
                let dialing = dial();
                Box::pin(async { Ok(Box::new(dialing.await?) as Box<dyn Stream>) })
            }),
            tls: Tls::Off,
        }
    }

    /// Uses TLS with these settings.
    pub fn tls(self, tls: ClientTls) -> Self {
        Self { tls: Tls::Given(Box::new(tls)), ..self }
    }

    /// Uses no TLS, so anyone on the path can read and alter what is sent.
    pub fn plaintext(self) -> Self {
        Self { tls: Tls::Off, ..self }
    }

    /// Reads the system's authorities now, if they are needed, so that each stream need not.
    pub fn settle_tls(self) -> Result<Self, Error> {
        Ok(if matches!(self.tls, Tls::System) { self.tls(ClientTls::system()?) } else { self })
    }

    /// Opens a stream. The caller bounds the time.
    pub async fn open(&self) -> Result<Box<dyn Stream>, Error> {
        let unreachable = |cause| Error::Connect { address: self.address.clone(), cause };
        let stream = (self.dial)().await.map_err(unreachable)?;
        match &self.tls {
            Tls::Off => Ok(stream),
            Tls::System => ClientTls::system()?.connect(&self.host, stream).await,
            Tls::Given(tls) => tls.connect(&self.host, stream).await,
        }
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("address", &self.address)
            .field("tls", &self.tls)
            .finish_non_exhaustive()
    }
}

/// Decided from the text, so that a forged DNS answer cannot turn TLS off.
fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_defaults_to_plain_tcp() {
        let plain = |address| matches!(Route::tcp(address).unwrap().tls, Tls::Off);
        assert!(["localhost:1", "127.0.0.1:1", "[::1]:1"].into_iter().all(plain));
        assert!(!["localhost.example:1", "192.0.2.1:1", "[2001:db8::1]:1"].into_iter().any(plain));
    }

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        for address in
            ["", "localhost", ":1", "localhost:", "localhost:65536", "http://localhost:1"]
        {
            assert!(matches!(Route::tcp(address), Err(Error::InvalidAddress { .. })), "{address}");
        }
    }
}
