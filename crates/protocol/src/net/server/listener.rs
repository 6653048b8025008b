//! Accepts TCP connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tracing::Instrument;

use super::catalog::Credential;
use super::service::State;
use super::{lobby, visit};
use crate::net::link::within;
use crate::net::{Error, ServerTls};

/// Sockets beyond the limit on connections: the lobby's, and those on their way in or out.
const SPARE_SOCKETS: usize = lobby::PLACES + 64;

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
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    transport: Transport,
}

impl Listener {
    /// Binds `HOST:PORT`. Port 0 picks a free one.
    pub async fn bind(address: &str, transport: Transport) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { address: address.to_owned(), cause };
        let candidates: Vec<_> = lookup_host(address).await.map_err(failed)?.collect();
        let local = candidates.iter().all(|candidate| candidate.ip().to_canonical().is_loopback());
        if matches!(transport, Transport::Loopback) && !local {
            return Err(Error::Exposed { address: address.to_owned() });
        }
        let socket = TcpListener::bind(&*candidates).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, transport })
    }

    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The next connection, and what must protect it.
    pub(in crate::net) async fn accept(&self) -> (TcpStream, SocketAddr, Transport) {
        loop {
            match self.socket.accept().await {
                Ok((stream, peer)) => {
                    // This fails only on a socket that is already dead, which the first read reports.
                    let _ = stream.set_nodelay(true);
                    return (stream, peer, self.transport.clone());
                }
                // Usually the process is out of file descriptors until a client leaves.
                Err(error) => {
                    tracing::error!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }
}

pub(super) async fn run(state: &Arc<State>, listener: Listener) {
    let mut visits = JoinSet::new();
    let accepting = async {
        loop {
            while visits.try_join_next().is_some() {}
            if visits.len() >= state.limits.connections.saturating_add(SPARE_SOCKETS) {
                visits.join_next().await;
            }
            let (stream, peer, transport) = listener.accept().await;
            let visit = welcome(state.clone(), stream, transport);
            visits.spawn(visit.instrument(tracing::warn_span!("connection", %peer)));
        }
    };
    let _: Result<(), _> = state.unless_draining(accepting).await;
    drop(listener);

    let finished = async { while visits.join_next().await.is_some() {} };
    if tokio::time::timeout(state.limits.drain_timeout, finished).await.is_err() {
        tracing::warn!(connections = visits.len(), "gave up waiting for the last queries");
    }
}

async fn welcome(state: Arc<State>, stream: TcpStream, transport: Transport) -> Result<(), Error> {
    let Transport::Tls(tls) = transport else {
        return visit::serve(&state, Box::new(stream), None).await;
    };
    let handshake =
        within(state.limits.handshake_timeout, state.lobby.wait(tls.accept(Box::new(stream))));
    let (stream, certificate) =
        state.unless_draining(handshake).await.inspect_err(|error| visit::record(&state, error))?;
    visit::serve(&state, stream, certificate.map(|der| Credential::certificate(&der))).await
}
