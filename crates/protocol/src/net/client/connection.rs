//! The client's half of the conversation on one connection.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use silentwood_core::contributions::is_explanation_of;
use silentwood_link::{Frame, Link, within};

use super::remote::Remote;
use super::stock::Taken;
use crate::client::{Answer, SheetClient};
use crate::manifest_hash::ManifestHash;
use crate::net::compute::{Compute, is_light};
use crate::net::error::Error;
use crate::net::message::{MANIFEST_LIMIT, Request, Response, Sha256Digest, greet, out_of_place};
use crate::net::model_id::ModelId;
use crate::net::refusal::Refusal;
use crate::streaming::{Streaming, Wanted};
use crate::{Client, Manifest};

/// A refusal's limit follows it at once, if it does at all.
const LIMIT_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Connection {
    link: Link,
    names_limits: bool,
    /// Whether the server holds this client to a quota, and so says when it has admitted a query.
    pub has_quota: bool,
}

#[derive(PartialEq)]
pub(super) struct Offer {
    pub model: ModelId,
    manifest: Vec<u8>,
}

impl Offer {
    /// The manifest, if it is valid and `remote` has pinned no other.
    pub async fn manifest(&self, remote: &Remote) -> Result<Manifest, Error> {
        let (bytes, compute) = (self.manifest.clone(), Compute::on(remote.pool.clone()));
        let manifest = compute.run(move || Ok(Manifest::from_bytes(&bytes))).await??;
        // The rows have been read by the model's own schema, so a server may choose no other.
        if remote
            .explained
            .as_ref()
            .is_some_and(|schema| !is_explanation_of(manifest.schema(), schema))
        {
            return Err(Error::Protocol(crate::Error::Malformed {
                fault: "the server's explanation is not of its model",
            }));
        }
        let Some(pinned) = &remote.manifest_hash else { return Ok(manifest) };
        match ManifestHash::of(&manifest) {
            found if found == *pinned => Ok(manifest),
            found => Err(Error::OtherManifest { found }),
        }
    }
}

impl Connection {
    pub async fn reach(remote: &Remote) -> Result<Self, Error> {
        let greeted = async {
            let mut link = Link::new(remote.route.open().await?, remote.timeout);
            greet(&mut link).await?;
            Ok(Self { link, names_limits: remote.names_limits, has_quota: false })
        };
        within(remote.greeting_timeout, greeted).await
    }

    pub fn bytes(&self) -> u64 {
        self.link.bytes()
    }

    pub async fn list(mut self, remote: &Remote) -> Result<Vec<ModelId>, Error> {
        self.link.send(&Request::List { token: remote.shown_token() }).await?;
        match self.receive().await? {
            Frame::Message(Response::Models(models)) => Ok(models),
            _ => Err(out_of_place()),
        }
    }

    pub async fn open(mut self, remote: &Remote) -> Result<(Self, Offer), Error> {
        let (token, model, version) =
            (remote.shown_token(), remote.model.clone(), remote.version.clone());
        let request = match remote.explained {
            Some(_) => Request::OpenExplanation { token, model, version },
            None => Request::Open { token, model, version },
        };
        self.link.send(&request).await?;
        let mut has_quota = false;
        let answer = self.receive_noting(None, || has_quota = true).await?;
        let model = match answer {
            Frame::Message(Response::Offer(model)) => model,
            Frame::Message(Response::Declined { .. }) if remote.explained.is_some() => {
                return Err(Error::NoExplanation);
            }
            _ => return Err(out_of_place()),
        };
        self.has_quota = has_quota;
        if remote.model.as_ref().is_some_and(|name| name != model.name())
            || remote.version.as_ref().is_some_and(|version| version != model.version())
        {
            return Err(Error::Damaged("an offer of another model than was asked for"));
        }
        let manifest = self.receive_data(1..=MANIFEST_LIMIT, || {}).await?;
        Ok((self, Offer { model, manifest }))
    }

    /// Whether the server has these keys already. If so, the connection is ready for queries.
    pub async fn use_cached_keys(&mut self, digest: Sha256Digest) -> Result<bool, Error> {
        self.link.send(&Request::CachedKeys { digest }).await?;
        match self.receive().await? {
            Frame::Message(Response::Ready) => Ok(true),
            Frame::Message(Response::UnknownKeys) => Ok(false),
            _ => Err(out_of_place()),
        }
    }

    pub async fn upload_keys(&mut self, client: &Client) -> Result<(), Error> {
        let are_fewest = client.0.agreement.has_left_keys_out;
        self.link.send(&if are_fewest { Request::FewestKeys } else { Request::Keys }).await?;
        self.link.send_data(client.evaluation_keys()).await?;
        match self.receive().await? {
            Frame::Message(Response::Ready) => Ok(()),
            _ => Err(out_of_place()),
        }
    }

    /// Runs one query, with fresh randomness. Messages pass through here unread, so nothing that
    /// is decrypted can steer what is sent. Each sign that the server has taken it calls `admitted`.
    pub async fn query(
        &mut self,
        client: &Client,
        compute: &Compute,
        rows: Arc<[Vec<f64>]>,
        admitted: impl Fn(),
    ) -> Result<Vec<Answer>, Error> {
        let request = Request::Query { rows: rows.len() as u32 };
        let (encryptor, preparer) = (client.clone(), client.clone());
        let prepare = move || preparer.prepare();
        let (mut query, mut message) = compute.run(move || encryptor.query(&rows)).await?;
        self.link.send(&request).await?;
        loop {
            self.link.send_data(&message).await?;
            drop(message);
            let size = query.expected_bytes();
            let receiving = self.receive_data(size..=size, &admitted);
            let reply = compute.meanwhile(receiving, prepare.clone()).await?;
            admitted();
            match compute.run(move || query.advance(&reply)).await? {
                ControlFlow::Continue((next, answer)) => (query, message) = (next, answer),
                ControlFlow::Break(answers) => return Ok(answers),
            }
        }
    }

    /// Sends a request for a sheet, a book or their issuer, and returns the answer. An older server
    /// takes it for damage, and ends the connection.
    pub async fn ask(&mut self, request: &Request) -> Result<Response, Error> {
        self.link.send(request).await?;
        self.response().await
    }

    pub async fn response(&mut self) -> Result<Response, Error> {
        match self.receive().await? {
            Frame::Message(response) => Ok(response),
            Frame::Data(_) => Err(out_of_place()),
        }
    }

    /// Runs a sheet that the server is ready for. Here too, messages pass through unread.
    pub async fn stream<S: Streaming + Send + 'static>(
        &mut self,
        compute: &Compute,
        mut sheet: S,
    ) -> Result<S, Error> {
        while let Some(Wanted { count, bytes }) = sheet.wanted() {
            let mut received = Vec::with_capacity(count);
            for _ in 0..count {
                received.push(self.receive_data(bytes..=bytes, || {}).await?);
            }
            let sent;
            (sheet, sent) =
                compute.run(move || sheet.step(&received).map(|sent| (sheet, sent))).await?;
            for ciphertext in sent {
                self.link.send_data(&ciphertext).await?;
            }
        }
        Ok(sheet)
    }

    /// Runs one query under tickets. `None` if the server does not have them.
    pub async fn spend(
        &mut self,
        client: &SheetClient,
        compute: &Compute,
        Taken { book, first, tickets }: Taken,
        rows: &[Vec<f64>],
        admitted: impl Fn(),
    ) -> Result<Option<Vec<Answer>>, Error> {
        let is_light = is_light(&client.sheet, rows.len());
        // The server draws its maps while the first message is made.
        self.link.send(&Request::Tickets { book, first, rows: rows.len() as u32 }).await?;
        let (mut spending, mut message) = client.spend(tickets, rows);
        loop {
            self.link.send_data(&message).await?;
            if is_light {
                spending.prepare();
            }
            let size = spending.expected_bytes();
            let reply = match self.receive_noting(Some(size..=size), &admitted).await? {
                Frame::Data(reply) => reply,
                Frame::Message(Response::Declined { .. }) => return Ok(None),
                Frame::Message(_) => return Err(out_of_place()),
            };
            admitted();
            let step = move || spending.step(&reply);
            match if is_light { step()? } else { compute.run(step).await? } {
                ControlFlow::Continue((next, answer)) => (spending, message) = (next, answer),
                ControlFlow::Break(outcomes) => {
                    return Ok(Some(outcomes.into_iter().map(|one| client.answer(one)).collect()));
                }
            }
        }
    }

    async fn receive_data(
        &mut self,
        size: RangeInclusive<usize>,
        heartbeat: impl FnMut(),
    ) -> Result<Vec<u8>, Error> {
        match self.receive_noting(Some(size), heartbeat).await? {
            Frame::Data(data) => Ok(data),
            Frame::Message(_) => Err(out_of_place()),
        }
    }

    async fn receive(&mut self) -> Result<Frame<Response>, Error> {
        self.receive_noting(None, || {}).await
    }

    /// Calls `heartbeat` for each one that it skips, and turns a refusal into an error.
    async fn receive_noting(
        &mut self,
        data_bytes: Option<RangeInclusive<usize>>,
        mut heartbeat: impl FnMut(),
    ) -> Result<Frame<Response>, Error> {
        let answer = async {
            loop {
                match self.link.receive(data_bytes.clone()).await? {
                    Frame::Message(Response::Working) => heartbeat(),
                    Frame::Message(Response::Refused(refusal)) => {
                        return Err(self.with_limit(refusal).await.into());
                    }
                    frame => return Ok(frame),
                }
            }
        };
        within(Link::LONGEST_WAIT, answer).await
    }

    async fn with_limit(&mut self, refusal: Refusal) -> Refusal {
        if self.names_limits
            && matches!(refusal, Refusal::Busy | Refusal::Fault)
            && let Ok(Frame::Message(Response::Refused(named))) =
                within(LIMIT_WAIT, self.link.receive(None)).await
            && named.without_limit() == refusal
        {
            return named;
        }
        refusal
    }
}
