//! A route's TCP, TLS and WebSocket, which a browser does itself.

use tokio::net::TcpStream;

use super::Route;
use crate::error::Error;
use crate::frame::Stream;
use crate::tls::ClientTls;
use crate::url::{UNPROTECTED, Url, is_loopback};
use crate::websocket;

/// What goes over the stream that is dialled.
#[derive(Clone)]
pub(super) struct Layers {
    host: String,
    tls: Tls,
    websocket: Option<Url>,
}

#[derive(Clone)]
enum Tls {
    Off,
    /// The address has none, and is not on loopback.
    Lacking,
    System,
    Given(Box<ClientTls>),
}

impl Layers {
    pub fn none(host: &str) -> Self {
        Self { host: host.to_owned(), tls: Tls::Off, websocket: None }
    }
}

impl Route {
    /// TCP to `HOST:PORT`: plain to `localhost` and loopback addresses, and with TLS and the
    /// system's authorities to any other. A `wss://` URL has WebSocket inside TLS. So has `ws://`
    /// without it, which beyond loopback needs [`plaintext`](Self::plaintext).
    pub fn tcp(address: &str) -> Result<Self, Error> {
        if address.starts_with("ws://") || address.starts_with("wss://") {
            let url = Url::parse(address)?;
            let port = url.uri.port_u16().unwrap_or(if url.has_tls { 443 } else { 80 });
            let mut route = Self::to_port(address, &url.host, port);
            route.layers.tls = match (url.has_tls, is_loopback(&url.host)) {
                (true, _) => Tls::System,
                (false, true) => Tls::Off,
                (false, false) => Tls::Lacking,
            };
            route.layers.websocket = Some(url);
            return Ok(route);
        }
        let invalid = || Error::InvalidAddress { address: address.to_owned() };
        let (host, port) = address.rsplit_once(':').ok_or_else(invalid)?;
        let (host, port) = (host.trim_matches(['[', ']']), port.parse().map_err(|_| invalid())?);
        if host.is_empty() || host.contains('/') {
            return Err(invalid());
        }
        let route = Self::to_port(address, host, port);
        Ok(route.with(if is_loopback(host) { Tls::Off } else { Tls::System }))
    }

    /// Uses TLS with these settings.
    pub fn tls(self, tls: ClientTls) -> Self {
        self.with(Tls::Given(Box::new(tls)))
    }

    /// Uses no TLS unless a `wss://` URL asks for it, so anyone on the path can read and alter
    /// what is sent.
    pub fn plaintext(self) -> Self {
        let keeps_tls = self.layers.websocket.as_ref().is_some_and(|url| url.has_tls);
        if keeps_tls { self } else { self.with(Tls::Off) }
    }

    /// Reads the system's authorities now, if they are needed, so that each stream need not.
    pub fn settle_tls(self) -> Result<Self, Error> {
        Ok(if matches!(self.layers.tls, Tls::System) {
            self.tls(ClientTls::system()?)
        } else {
            self
        })
    }

    pub(super) async fn open_with_layers(&self) -> Result<Box<dyn Stream>, Error> {
        let Layers { host, tls, websocket } = &self.layers;
        let dial = async || (self.dial)().await.map_err(|cause| self.unreachable(cause));
        let stream = match tls {
            Tls::Off => dial().await?,
            Tls::Lacking => return Err(UNPROTECTED),
            Tls::System => ClientTls::system()?.connect(host, dial().await?).await?,
            Tls::Given(tls) => tls.connect(host, dial().await?).await?,
        };
        let Some(url) = websocket else { return Ok(stream) };
        websocket::connect(url, stream).await.map_err(|cause| self.unreachable(cause))
    }

    fn to_port(address: &str, host: &str, port: u16) -> Self {
        let target = (host.to_owned(), port);
        let route = Self::dial(host, move || {
            let target = target.clone();
            async move {
                let stream = TcpStream::connect(target).await?;
                stream.set_nodelay(true)?;
                Ok(stream)
            }
        });
        Self { address: address.to_owned(), ..route }
    }

    fn with(mut self, tls: Tls) -> Self {
        self.layers.tls = tls;
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_defaults_to_plain_tcp() {
        let plain = |address| matches!(Route::tcp(address).unwrap().layers.tls, Tls::Off);
        assert!(["localhost:1", "127.0.0.1:1", "[::1]:1", "ws://localhost"].into_iter().all(plain));
        let others = ["localhost.example:1", "192.0.2.1:1", "[2001:db8::1]:1", "ws://192.0.2.1"];
        assert!(!others.into_iter().chain(["wss://localhost"]).any(plain));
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
