//! `silentwood federate average serve`: one round, with a thread for each client.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use silentwood_federated::average::{Outcome, Server, Terms, Update};
use silentwood_link::party::Peer;

use super::ROLE;
use crate::console::{counted, say, warn};
use crate::federate::links::{self, Door, LinkArgs};
use crate::federate::partner::Partner;
use crate::{Usage, secrets, serve};

/// How often the server turns from the door to the updates.
const GLANCE: Duration = Duration::from_millis(20);

/// Run one round: add the clients' encrypted tensors, and send them the result
#[derive(clap::Args)]
#[command(after_help = "The round closes when all updates are in, or else after --wait.\n\n\
    Example:\n  silentwood federate average serve --listen 127.0.0.1:7880 --clients 3")]
pub struct Args {
    /// Where the clients join
    #[arg(long, value_name = "HOST:PORT", value_parser = serve::address)]
    listen: String,
    /// How many clients to expect
    #[arg(long, value_name = "N")]
    clients: usize,
    /// Give no mean of fewer updates. From a mean of two, each can work out the other's
    #[arg(long, value_name = "N", default_value_t = 2)]
    min_clients: usize,
    /// Round floats to a step of 2^-BITS. They must then lie within ±2^(50-BITS)
    #[arg(long, value_name = "BITS", default_value_t = Terms::FRACTION_BITS)]
    fraction_bits: u32,
    /// Admit those who show the token in this file [default: the one in $SILENTWOOD_TOKEN, if set]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    links: LinkArgs,
}

/// A client's link, and why it gets no mean if it does not.
type Guest = (Arc<Peer>, Option<String>);

pub fn run(args: Args) -> Result<()> {
    let mut terms = Terms::new(args.clients);
    (terms.min_clients, terms.fraction_bits) = (args.min_clients, args.fraction_bits);
    terms.check().map_err(|error| Usage(format!("--{error}")))?;
    let server = Arc::new(Server::new(terms)?);
    let invitation = links::invitation(ROLE, secrets::token(args.token_file.as_deref())?);
    let door = args.links.listen(&args.listen, vec![invitation], "--token-file")?;

    let wait = args.links.wait;
    say(format_args!("waiting up to {} s for {} updates", wait.as_secs_f64(), terms.clients));
    let (updates, mut guests) = collect(&server, door, terms.clients, Instant::now() + wait)?;
    let names: Vec<_> = updates.iter().map(|update| update.name().to_owned()).collect();
    let outcome = server.add(updates, |index, reason| {
        warn(format_args!("left out {}: {reason}", names[index]));
        guests[index].1 = Some(reason.to_string());
    });
    let outcome = outcome.map(Arc::new);
    answer(guests, outcome.as_ref().cloned().map_err(ToString::to_string), Instant::now() + wait);

    let outcome = outcome?;
    let clients = outcome.clients();
    if clients.len() == 2 {
        warn("from a mean of two, each client can work out the other's update; see --min-clients");
    }
    say(format_args!("averaged {}: {}", counted(clients.len(), "update"), clients.join(", ")));
    Ok(())
}

/// Takes updates until so many clients have sent one, or the deadline has come. The guests are
/// those updates' senders, in the same order, and then all that had not finished.
fn collect(
    server: &Arc<Server>,
    mut door: Door,
    clients: usize,
    deadline: Instant,
) -> Result<(Vec<Update>, Vec<Guest>)> {
    let (report, reports) = mpsc::channel();
    let (mut updates, mut guests) = (Vec::new(), Vec::new());
    let (mut sending, mut names) = (BTreeMap::new(), BTreeSet::new());
    for number in 0u64.. {
        if names.len() >= clients || Instant::now() >= deadline {
            break;
        }
        if let Some((_, peer)) = door.admit(Instant::now() + GLANCE)? {
            let (server, report, peer) = (server.clone(), report.clone(), Arc::new(peer));
            sending.insert(number, peer.clone());
            thread::spawn(move || {
                let update = server.receive(Partner(&*peer)).inspect_err(|error| {
                    warn(format_args!("a client dropped out: {error}"));
                    peer.stop(&error.to_string());
                });
                let _ = report.send((number, peer, update));
            });
        }
        for (number, peer, update) in reports.try_iter() {
            sending.remove(&number);
            let Ok(update) = update else { continue };
            names.insert(update.name().to_owned());
            say(format_args!("received {} ({} of {clients})", update.name(), names.len()));
            updates.push(update);
            guests.push((peer, None));
        }
    }
    let late = "the round closed before this update was in; come earlier to the next one";
    guests.extend(sending.into_values().map(|peer| (peer, Some(late.to_owned()))));
    Ok((updates, guests))
}

/// Answers all at once, so that a slow client delays no other, and the server until the deadline.
fn answer(guests: Vec<Guest>, outcome: Result<Arc<Outcome>, String>, deadline: Instant) {
    let (busy, all_done) = mpsc::channel::<()>();
    for (peer, refusal) in guests {
        let (busy, answer) = (busy.clone(), refusal.map_or_else(|| outcome.clone(), Err));
        thread::spawn(move || {
            match answer.map(|outcome| outcome.send(Partner(&*peer))) {
                Ok(Ok(())) => peer.finish(),
                Ok(Err(error)) => warn(format_args!("a client left without the mean: {error}")),
                Err(reason) => peer.stop(&reason),
            }
            drop(busy);
        });
    }
    drop(busy);
    let patience = deadline.saturating_duration_since(Instant::now());
    if all_done.recv_timeout(patience) == Err(mpsc::RecvTimeoutError::Timeout) {
        warn("a client did not take its answer in time");
    }
}
