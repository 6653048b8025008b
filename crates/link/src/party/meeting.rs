//! How two parties find each other, whichever starts first.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::peer::Peer;
use super::signal::{MAGIC, PeerError, Signal, VERSION};
use crate::backoff::Backoff;
use crate::error::Error;
use crate::frame::{Frame, Link, Stream, within};
use crate::listener::{Listener, Transport};
use crate::lobby::Lobby;
use crate::route::Route;
use crate::token::{ShownToken, Token};

/// Whom a [`Door`] admits, and what that party shows to [`join`] it.
pub struct Invitation {
    /// What the party must say that it is, such as `a host that trains`.
    pub role: &'static str,
    /// What it must show, if anything.
    pub token: Option<Token>,
}

/// Admits invited parties until it is dropped. Whoever else comes changes nothing.
pub struct Door {
    arrivals: mpsc::Receiver<(usize, Peer)>,
    _accepting: JoinSet<()>,
}

struct Porter {
    invitations: Vec<Invitation>,
    timeout: Duration,
    lobby: Lobby,
}

/// Joins the party at the end of `route`, which may then be silent for `timeout`. It keeps trying
/// for `patience` while nobody answers.
pub async fn join(
    route: &Route,
    invitation: &Invitation,
    timeout: Duration,
    patience: Duration,
) -> Result<Peer, PeerError> {
    let introduce = || async move {
        let mut link = Link::new(route.open().await?, timeout);
        link.greet(MAGIC, VERSION).await?;
        let (role, token) =
            (invitation.role.to_owned(), invitation.token.as_ref().map(Token::show));
        link.send(&Signal::Hello { role, token }).await?;
        Ok((link.receive(None).await?, link))
    };
    let mut backoff = Backoff::new(patience);
    loop {
        return match within(timeout, introduce()).await {
            Ok((Frame::Message(Signal::Welcome), link)) => Ok(Peer::new(link)),
            Ok((Frame::Message(Signal::Stop(reason)), _)) => Err(PeerError::stopped(&reason)),
            Ok(_) => Err(Error::OUT_OF_PLACE.into()),
            Err(
                error @ (Error::Connect { .. }
                | Error::Timeout { .. }
                | Error::Lost(_)
                | Error::Damaged(_)),
            ) => {
                backoff.wait(error).await?;
                continue;
            }
            Err(error) => Err(error.into()),
        };
    }
}

impl Door {
    /// Starts to admit parties, which may then be silent for `timeout`. `turned_away` hears of the
    /// others. It needs a runtime.
    pub fn open(
        listener: Listener,
        invitations: Vec<Invitation>,
        timeout: Duration,
        turned_away: fn(SocketAddr, PeerError),
    ) -> Self {
        let porter = Arc::new(Porter { invitations, timeout, lobby: Lobby::default() });
        let (admitted, arrivals) = mpsc::channel(1);
        let mut accepting = JoinSet::new();
        accepting.spawn(async move {
            let mut visits = JoinSet::new();
            loop {
                while visits.try_join_next().is_some() {}
                let (stream, address, transport) = listener.accept().await;
                let (porter, admitted) = (porter.clone(), admitted.clone());
                visits.spawn(async move {
                    let greeted = within(timeout, porter.greet(stream, transport));
                    match porter.lobby.wait(greeted).await {
                        Ok(Ok(arrival)) => drop(admitted.send(arrival).await),
                        Ok(Err(refusal)) => turned_away(address, PeerError::Stopped(refusal)),
                        Err(error) => turned_away(address, error.into()),
                    }
                });
            }
        });
        Self { arrivals, _accepting: accepting }
    }

    /// The next party, with the index of its invitation.
    pub async fn next(&mut self) -> Result<(usize, Peer), PeerError> {
        self.arrivals.recv().await.ok_or(PeerError::Panicked)
    }
}

impl Porter {
    /// The inner error is a refusal, as the visitor was told it.
    async fn greet(
        &self,
        stream: TcpStream,
        transport: Transport,
    ) -> Result<Result<(usize, Peer), String>, Error> {
        let mut stream: Box<dyn Stream> = Box::new(stream);
        if let Transport::Tls(tls) = transport {
            (stream, _) = tls.accept(stream).await?;
        }
        let mut link = Link::new(stream, self.timeout);
        link.greet(MAGIC, VERSION).await?;
        let Frame::Message(Signal::Hello { role, token }) = link.receive(None).await? else {
            return Err(Error::OUT_OF_PLACE);
        };
        match self.invitation(&role, token.as_ref()) {
            Ok(index) => {
                link.send(&Signal::Welcome).await?;
                Ok(Ok((index, Peer::new(link))))
            }
            Err(refusal) => {
                link.send(&Signal::Stop(refusal.clone())).await?;
                Ok(Err(refusal))
            }
        }
    }

    fn invitation(&self, role: &str, token: Option<&ShownToken>) -> Result<usize, String> {
        let shown = token.map(ShownToken::digest);
        let admits = |invitation: &Invitation| {
            invitation.role == role
                && invitation
                    .token
                    .as_ref()
                    .is_none_or(|token| Some(token.show().digest()) == shown)
        };
        self.invitations.iter().position(admits).ok_or_else(|| {
            let mut roles: Vec<_> = self.invitations.iter().map(|each| each.role).collect();
            roles.dedup();
            match (roles.contains(&role), shown) {
                (false, _) => format!(
                    "this port is for {}; check the address and the command",
                    roles.join(" or ")
                ),
                (true, None) => format!("{role} must show a token; ask for one"),
                (true, Some(_)) => {
                    format!("the token is not that of {role}; ask for the right one")
                }
            }
        })
    }
}
