//! The server's half of the conversation on one connection.

use std::pin::pin;
use std::time::Duration;

use silentwood_link::{Link, ShownToken, Stream, within};

use super::catalog::Credential;
use super::state::State;
use super::visit::{Visit, receive_request, while_idle};
use super::{sheets, tickets};
use crate::Session;
use crate::net::error::Error;
use crate::net::message::{Request, Response, greet, out_of_place};
use crate::net::refusal::Refusal;

/// How long a shutdown gives a client to read its refusal. An idle one never does.
const LAST_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn serve(
    state: &State,
    stream: Box<dyn Stream>,
    certificate: Option<Credential>,
) -> Result<(), Error> {
    let (mut link, mut client) = (Link::new(stream, state.limits.message_timeout), None);
    let outcome = converse(state, &mut link, certificate, &mut client).await;
    state.gate.update_models([]);
    if let Err(error) = &outcome {
        state.record(client.as_deref(), error);
        if let Some(refusal) = refusal_for(error) {
            let farewell = state.lobby.wait(refuse(state, &mut link, refusal));
            // The client may be gone, and there is nobody else to tell.
            let _ = within(state.limits.handshake_timeout, farewell).await;
        }
    }
    outcome
}

fn refusal_for(error: &Error) -> Option<Refusal> {
    match error {
        Error::Refused(refusal) => Some(refusal.clone()),
        Error::Timeout { .. } => Some(Refusal::TimedOut),
        Error::Damaged(_) => Some(Refusal::Damaged),
        Error::Panicked | Error::Protocol(crate::Error::Backend { .. }) => Some(Refusal::Fault),
        Error::Protocol(_) => Some(Refusal::Invalid),
        _ => None,
    }
}

async fn refuse(state: &State, link: &mut Link, refusal: Refusal) -> Result<(), Error> {
    // Every client can read the first form. One that knows the second reads on.
    let plain = refusal.without_limit();
    let named = (plain != refusal).then_some(refusal);
    for refusal in [plain].into_iter().chain(named) {
        link.send(&Response::Refused(refusal)).await?;
    }
    let mut lingering = pin!(async { Ok(link.linger().await?) });
    match state.unless_draining(&mut lingering).await {
        Err(Error::Refused(_)) => within(LAST_WAIT, lingering).await,
        outcome => outcome,
    }
}

/// Names the `client` as soon as it is known.
async fn converse(
    state: &State,
    link: &mut Link,
    certificate: Option<Credential>,
    client: &mut Option<String>,
) -> Result<(), Error> {
    let State { limits, lobby, gate, .. } = state;
    let first_request = async {
        greet(link).await?;
        state.unless_draining(receive_request(link)).await
    };
    let credential = |token: Option<ShownToken>| {
        token.map(|token| Credential::Token(token.digest())).or(certificate)
    };
    let request = within(limits.handshake_timeout, lobby.wait(first_request)).await?;
    let explains = matches!(request, Request::OpenExplanation { .. });
    match request {
        Request::List { token } => {
            let catalog = state.catalog();
            let models = catalog.available(&*catalog.identify(credential(token))?);
            drop(catalog);
            Ok(lobby.wait(link.send(&Response::Models(models))).await?)
        }
        Request::Open { token, model, version }
        | Request::OpenExplanation { token, model, version } => {
            let (credential, catalog) = (credential(token), state.catalog());
            let grant = catalog.identify(credential)?;
            let client = client.insert(grant.name().to_owned());
            let (name, patience) = (model.as_deref(), limits.old_version_timeout);
            // Held to the end, since a replaced version lasts only while a connection does that.
            let scoring = catalog.find(&grant, name, version.as_deref(), patience)?;
            drop(catalog);
            let Some(model) =
                (if explains { scoring.explanation.clone() } else { Some(scoring.clone()) })
            else {
                return Ok(lobby.wait(link.send(&Response::Declined { rows: 0 })).await?);
            };
            let is_anonymous = grant.is_anonymous();
            let (id, _permit) = gate.arrive((!is_anonymous).then_some(client))?;
            let visit = Visit {
                state,
                link,
                id,
                credential,
                client,
                is_anonymous,
                model,
                // A run names its version on every connection after the first.
                is_first: version.is_none(),
                has_quota: grant.quota(limits, explains).is_some(),
            };
            answer_requests(visit).await
        }
        _ => Err(out_of_place()),
    }
}

async fn answer_requests(mut visit: Visit<'_>) -> Result<(), Error> {
    let (state, id) = (visit.state, visit.id);
    let Some(open) = state.unless_draining(visit.agree_on_keys()).await? else { return Ok(()) };
    // A client that spends tickets has no use for what is prepared while idle.
    let mut prepares = true;
    loop {
        let waiting = async {
            let request = async {
                match prepares {
                    true => {
                        while_idle(state, &open.keys, Session::prepare, visit.next_request()).await
                    }
                    false => visit.next_request().await,
                }
            };
            tokio::select! {
                biased;
                limit = state.gate.dismissal(id) => Err(Refusal::Full(limit).into()),
                request = request => request,
            }
        };
        let Some(request) = state.unless_draining(waiting).await? else { return Ok(()) };
        prepares = !matches!(request, Request::Tickets { .. });
        match request {
            Request::Query { rows } => visit.answer(&open, rows as usize).await,
            Request::Sheet { version, rows } => {
                sheets::score(&mut visit, &open, version, rows as usize).await
            }
            Request::Issuer => tickets::name_issuer(&mut visit, &open).await,
            Request::Book { version } => {
                state.unless_draining(tickets::make(&mut visit, &open, version)).await
            }
            Request::Tickets { book, first, rows } => {
                tickets::spend(&mut visit, &open, book, first as usize, rows as usize).await
            }
            _ => Err(out_of_place()),
        }?;
    }
}
