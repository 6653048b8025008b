//! Accepts TCP connections.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream, lookup_host};

use crate::error::Error;
use crate::tls::ServerTls;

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

/// A bound TCP port.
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
    pub async fn accept(&self) -> (TcpStream, SocketAddr, Transport) {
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
