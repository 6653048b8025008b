//! Another party of a run, and what it is told when this one fails.

use std::borrow::Borrow;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use silentwood_federated::{Channel, Error, Role, intersect};
use silentwood_link::party::{Peer, PeerError};

use super::links::{Door, LinkArgs, invitation};
use super::table::Table;
use crate::console::counted;
use crate::{secrets, serve};

/// How often a party that came earlier is checked on.
const GLANCE: Duration = Duration::from_millis(200);

/// Where the guest and the host meet.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("place").required(true).args(["listen", "guest"]))]
pub struct MeetingArgs {
    /// For the guest: wait for the host on this address
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    listen: Option<String>,
    /// For the host: join the guest at this address
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    guest: Option<String>,
    /// The token that the host shows the guest [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE", env = "SILENTWOOD_TOKEN_FILE")]
    token_file: Option<PathBuf>,
}

/// A link, as the algorithms use it.
pub struct Partner<P = Peer>(pub P);

/// A failure that holds no secret, so that the other parties may hear of it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Shared(pub String);

impl MeetingArgs {
    pub fn role(&self) -> Role {
        if self.listen.is_some() { Role::Guest } else { Role::Host }
    }

    /// Listens for a host that comes as `visitor`.
    pub fn listen(&self, links: &LinkArgs, visitor: &'static str) -> Result<Door> {
        let token = secrets::token(self.token_file.as_deref())?;
        let address = self.listen.as_deref().unwrap_or_default();
        links.listen(address, vec![invitation(visitor, token)], "--token-file")
    }

    /// Joins the guest as `visitor`.
    pub fn join(&self, links: &LinkArgs, visitor: &'static str) -> Result<Partner> {
        let token = secrets::token(self.token_file.as_deref())?;
        let address = self.guest.as_deref().unwrap_or_default();
        links.join("the guest", address, visitor, token).map(Partner)
    }
}

impl Partner {
    /// The rows of `table` whose IDs both parties have, in an order that both agree on, and a
    /// sentence about them.
    pub fn align(&mut self, role: Role, table: &Table) -> Result<(Vec<usize>, String)> {
        let common = intersect(role, &table.keys(), self)?;
        if common.rows.is_empty() {
            let text = "the guest and the host have no common IDs; check --id on both sides, and \
                        that both write IDs alike: 7, 007 and 7.0 all differ, and so do a and A";
            return Err(Shared(text.into()).into());
        }
        let sentence = format!(
            "{} in common, of {} here and {} there",
            counted(common.rows.len(), "ID"),
            table.ids.len(),
            common.their_count
        );
        Ok((common.rows, sentence))
    }

    /// Does `work`, and then ends the link in a way that tells the other party how it went.
    pub fn during<T>(mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = work(&mut self).map_err(reworded);
        match &outcome {
            Ok(_) => self.0.finish(),
            Err(error) => match (error.downcast_ref::<Shared>(), error.downcast_ref::<Error>()) {
                (Some(shared), _) => self.0.stop(&shared.0),
                (_, Some(error)) => self.0.stop(&error.to_string()),
                _ => self.0.stop("the cause is on its own machine; ask for its message"),
            },
        }
        outcome
    }
}

impl<P: Borrow<Peer> + Send> Channel for Partner<P> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.0.borrow().send(message.to_vec()).map_err(io::Error::other)
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let message = self.0.borrow().receive().map_err(io::Error::other)?;
        if message.len() > most {
            return Err(io::Error::other("a message is too long"));
        }
        Ok(message)
    }
}

/// [`Partner::during`], for an arbiter that the algorithm may not have.
pub fn during_any<T>(
    arbiter: Option<Partner>,
    work: impl FnOnce(Option<&mut Partner>) -> Result<T>,
) -> Result<T> {
    match arbiter {
        Some(arbiter) => arbiter.during(|arbiter| work(Some(arbiter))),
        None => work(None),
    }
}

/// The next party and the index of its invitation, unless the one that is already `present`
/// leaves first.
pub fn await_party(
    door: &mut Door,
    links: &LinkArgs,
    whom: &str,
    present: Option<(Role, &Partner)>,
) -> Result<(usize, Partner)> {
    let deadline = Instant::now() + links.wait;
    while Instant::now() < deadline {
        if let Some((role, partner)) = present
            && let Some(ending) = partner.0.ending()
        {
            bail!(gone(role, &ending));
        }
        if let Some((index, peer)) = door.admit(Instant::now() + GLANCE)? {
            return Ok((index, Partner(peer)));
        }
    }
    bail!(Shared(format!("{whom} did not join in {:?}; start it, or raise --wait", links.wait)))
}

fn gone(peer: Role, ending: &PeerError) -> Shared {
    Shared(match ending {
        PeerError::Stopped(reason) => format!("the {peer} stopped: {reason}"),
        PeerError::Link(cause) if is_broken(cause) => {
            format!("the {peer} is gone; check it and the network, and start all parties again")
        }
        cause => format!("the {peer} is gone: {cause}"),
    })
}

/// Lost for a reason that says nothing, unlike a certificate that has expired.
fn is_broken(cause: &silentwood_link::Error) -> bool {
    let is_plain = |cause: &io::Error| cause.kind() != io::ErrorKind::PermissionDenied;
    matches!(cause, silentwood_link::Error::Lost(cause) if is_plain(cause))
}

fn reworded(error: anyhow::Error) -> anyhow::Error {
    let Some(Error::Link { peer, reason }) = error.downcast_ref() else { return error };
    match reason.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(ending) => anyhow!(gone(*peer, ending)),
        None => error,
    }
}
