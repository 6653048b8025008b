//! Serves the connections that a listener accepts.

use std::sync::Arc;

use silentwood_link::{Origin, Stream, Transport, accept_websocket, within};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::catalog::Credential;
use super::conversation;
use super::state::State;
use crate::net::error::Error;
use crate::net::transport::Listener;

pub(super) async fn run(state: &Arc<State>, listener: Listener) {
    let mut visits = JoinSet::new();
    let accepting = async {
        loop {
            while visits.try_join_next().is_some() {}
            if visits.len() >= state.most_sockets {
                visits.join_next().await;
            }
            let (stream, peer, transport) = listener.0.accept().await;
            let visit = welcome(state.clone(), stream, transport, listener.1.clone());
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

async fn welcome(
    state: Arc<State>,
    stream: TcpStream,
    transport: Transport,
    origins: Arc<[Origin]>,
) -> Result<(), Error> {
    let handshakes = async {
        let (stream, certificate) = match transport {
            Transport::Tls(tls) => tls.accept(Box::new(stream)).await?,
            _ => (Box::new(stream) as Box<dyn Stream>, None),
        };
        Ok((accept_websocket(stream, &origins).await?, certificate))
    };
    let handshakes = within(state.limits.handshake_timeout, state.lobby.wait(handshakes));
    let (stream, certificate) =
        state.unless_draining(handshakes).await.inspect_err(|error| state.record(None, error))?;
    conversation::serve(&state, stream, certificate.map(Credential::Certificate)).await
}
