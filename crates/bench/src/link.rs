//! Runs a client against a server over loopback TCP, directly or through a delaying proxy.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// The network that the proxy imitates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    /// The round-trip time.
    pub round_trip_ms: u32,
    /// The bandwidth in each direction, in megabits a second.
    pub megabits: u32,
}

/// One end of a connection.
pub struct Link {
    stream: TcpStream,
    bytes: usize,
}

impl Link {
    /// Sends one message.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.bytes += message.len();
        self.stream.write_all(&(message.len() as u64).to_le_bytes())?;
        self.stream.write_all(message)
    }

    /// Waits for one message.
    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 8];
        self.stream.read_exact(&mut length)?;
        // Both ends are this process, so the length needs no bound.
        let mut message = vec![0; u64::from_le_bytes(length) as usize];
        self.stream.read_exact(&mut message)?;
        self.bytes += message.len();
        Ok(message)
    }
}

/// What a client got from one exchange.
pub struct Exchange<C, S> {
    /// The client's result.
    pub client: C,
    /// The server's result.
    pub server: S,
    /// The client's wall time.
    pub time: Duration,
    /// The bytes of all messages, in both directions.
    pub bytes: usize,
}

/// Runs both parties to the end.
pub fn exchange<C, S: Send>(
    network: Option<Network>,
    client: impl FnOnce(&mut Link) -> Result<C>,
    server: impl FnOnce(&mut Link) -> Result<S> + Send,
) -> Result<Exchange<C, S>> {
    thread::scope(|scope| {
        let (near, mut far) = connected_pair()?;
        if let Some(network) = network {
            let (proxy, server) = connected_pair()?;
            forward(scope, far.try_clone()?, proxy.try_clone()?, network);
            forward(scope, proxy, std::mem::replace(&mut far, server), network);
        }
        let server = scope.spawn(|| server(&mut Link { stream: far, bytes: 0 }));
        let mut link = Link { stream: near, bytes: 0 };
        let start = Instant::now();
        let client = client(&mut link);
        let (time, bytes) = (start.elapsed(), link.bytes);
        drop(link);
        let server = server.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        match (client, server) {
            (Ok(client), Ok(server)) => Ok(Exchange { client, server, time, bytes }),
            // The party that fails first closes the link, and the other sees only that.
            (Err(closed), Err(cause)) if closed.is::<io::Error>() => Err(cause),
            (Err(cause), _) | (_, Err(cause)) => Err(cause),
        }
    })
}

fn connected_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let near = TcpStream::connect(listener.local_addr()?)?;
    let (far, _) = listener.accept()?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    Ok((near, far))
}

/// One direction of the proxy: bytes queue for the bandwidth, then travel for half a round trip.
pub(crate) fn forward<'scope>(
    scope: &'scope Scope<'scope, '_>,
    mut from: TcpStream,
    mut to: TcpStream,
    network: Network,
) {
    let (in_flight, arrivals) = mpsc::channel();
    let delay = Duration::from_millis(network.round_trip_ms.into()) / 2;
    scope.spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        let mut line_free = Instant::now();
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let sending = Duration::from_micros(8 * length as u64) / network.megabits;
            line_free = line_free.max(Instant::now()) + sending;
            // If the far end is gone, keep reading so that the near end is not blocked.
            let _ = in_flight.send((line_free + delay, buffer[..length].to_vec()));
        }
    });
    scope.spawn(move || -> io::Result<()> {
        for (arrival, bytes) in arrivals {
            thread::sleep(arrival.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    const NETWORK: Network = Network { round_trip_ms: 20, megabits: 80 };

    #[test]
    fn the_proxy_delivers_everything_and_never_early() {
        let message: Vec<u8> = (0..200_000).map(|index| (index % 251) as u8).collect();
        let ask = |link: &mut Link| Ok(link.send(&message).and_then(|()| link.receive())?);
        let echo = |link: &mut Link| Ok(link.receive().and_then(|heard| link.send(&heard))?);
        let done = exchange(Some(NETWORK), ask, echo).unwrap();
        assert_eq!((&done.client, done.bytes), (&message, 400_000));
        // Each way: 10 ms of delay and 20 ms on the line.
        assert!(done.time >= Duration::from_millis(59));
    }

    #[test]
    fn either_party_s_failure_is_the_error() {
        let wait = |link: &mut Link| Ok(link.receive()?);
        let fail = |_: &mut Link| -> Result<Vec<u8>> { bail!("the cause") };
        for network in [None, Some(NETWORK)] {
            for result in [exchange(network, wait, fail), exchange(network, fail, wait)] {
                assert_eq!(result.err().unwrap().to_string(), "the cause");
            }
        }
    }
}
