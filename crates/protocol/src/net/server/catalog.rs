//! The models that a service offers, and who may use them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use silentwood_link::Certificate;

use crate::admission::Limits;
use crate::footprint::Footprint;
use crate::net::error::Error;
use crate::net::message::{MANIFEST_LIMIT, Sha256Digest};
use crate::net::model_id::{ModelId, Name};
use crate::net::refusal::Refusal;
use crate::net::token::Token;
use crate::{Reveal, Server};

/// The list of models must fit one message.
const MOST_MODELS: usize = 200;
const ANONYMOUS: &str = "anonymous";

/// Models, and the clients that may use them. A new catalog admits nobody.
///
/// ```no_run
/// use silentwood::net::{Catalog, Grant, ModelId, Token};
///
/// # fn example(loans: silentwood::Server, token: Token) -> Result<(), silentwood::net::Error> {
/// let catalog = Catalog::new()
///     .model(ModelId::new("loans", "2025-03")?, loans)?
///     .admit(Grant::client("acme")?.token(&token).models(["loans"]).rows_per_hour(5000))?;
/// # Ok(())
/// # }
/// ```
#[derive(Default)]
pub struct Catalog {
    models: BTreeMap<String, Arc<Hosted>>,
    /// Replaced versions and when they were replaced. One lives on while a connection uses it.
    replaced: Vec<(Weak<Hosted>, Instant)>,
    clients: HashMap<Credential, Arc<Grant>>,
    anyone: Option<Arc<Grant>>,
}

pub(super) struct Hosted {
    pub id: ModelId,
    pub server: Server,
    pub manifest: Vec<u8>,
    pub footprint: Footprint,
    /// It has the same name and version.
    pub explanation: Option<Arc<Hosted>>,
}

/// Admits one client, or everybody, to all models or to some.
#[derive(Clone)]
pub struct Grant {
    name: Option<String>,
    credentials: Vec<Credential>,
    models: Option<Vec<String>>,
    rows_per_hour: Option<u64>,
    explanations_per_hour: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Credential {
    Token(Sha256Digest),
    Certificate(Certificate),
}

impl ModelId {
    /// Each part is 1 to 128 bytes of text without control characters.
    pub fn new(name: &str, version: &str) -> Result<Self, Error> {
        Ok(Self { name: checked_name(name)?, version: checked_name(version)? })
    }
}

fn checked_name(text: &str) -> Result<Name, Error> {
    Name::try_from(text.to_owned()).map_err(|text| Error::InvalidName { text })
}

impl Grant {
    /// Admits clients that show no credential. They are counted together, as `anonymous`.
    pub fn anyone() -> Self {
        let (name, credentials, models, rows_per_hour, explanations_per_hour) = Default::default();
        Self { name, credentials, models, rows_per_hour, explanations_per_hour }
    }

    /// Admits a client by any of the credentials added next. `name` appears in logs and metrics.
    pub fn client(name: &str) -> Result<Self, Error> {
        if name == ANONYMOUS {
            let reason = "the name anonymous is kept for clients without a credential";
            return Err(Error::InvalidCatalog(format!("{reason}; choose another")));
        }
        Ok(Self { name: Some(checked_name(name)?.0), ..Self::anyone() })
    }

    /// Adds a token.
    pub fn token(mut self, token: &Token) -> Self {
        self.credentials.push(Credential::Token(token.0.show().digest()));
        self
    }

    /// Adds the first certificate in `pem`. It must also come from an authority that the
    /// [`ServerTls`](crate::net::ServerTls) names.
    pub fn certificate(mut self, pem: &[u8]) -> Result<Self, Error> {
        self.credentials.push(Credential::Certificate(Certificate::first_in(pem)?));
        Ok(self)
    }

    /// Narrows the grant to these models.
    pub fn models(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { models: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets the quota, in place of [`Limits::rows_per_hour`](crate::net::Limits::rows_per_hour).
    pub fn rows_per_hour(self, rows: u64) -> Self {
        Self { rows_per_hour: Some(rows), ..self }
    }

    /// Sets the quota of explained rows, in place of
    /// [`Limits::explanations_per_hour`](crate::net::Limits::explanations_per_hour).
    pub fn explanations_per_hour(self, rows: u64) -> Self {
        Self { explanations_per_hour: Some(rows), ..self }
    }

    /// Contributions add up to a score, so without a quota of their own they get that of scores.
    pub(super) fn quota(&self, limits: &Limits, explains: bool) -> Option<u64> {
        let own = self.explanations_per_hour.or(limits.explanations_per_hour).filter(|_| explains);
        own.or(self.rows_per_hour).or(limits.rows_per_hour)
    }

    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(ANONYMOUS)
    }

    pub(super) fn is_anonymous(&self) -> bool {
        self.name.is_none()
    }

    fn covers(&self, model: &str) -> bool {
        self.models.as_ref().is_none_or(|names| names.iter().any(|name| name == model))
    }
}

impl Catalog {
    /// No models and no clients.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a model.
    pub fn model(mut self, id: ModelId, server: Server) -> Result<Self, Error> {
        let (name, hosted) = (id.name().to_owned(), Hosted::new(id, server));
        let problem = if self.models.contains_key(&name) {
            format!("two models are named {name}; rename one")
        } else if self.models.len() == MOST_MODELS {
            format!("one service holds at most {MOST_MODELS} models; start another for {name}")
        } else if hosted.with_explanation().any(|one| one.manifest.len() > MANIFEST_LIMIT) {
            format!("the manifest of {name} is too large to send; shorten its names and categories")
        } else {
            self.models.insert(name, hosted);
            return Ok(self);
        };
        Err(Error::InvalidCatalog(problem))
    }

    /// Adds a grant. The models that it names must have been added before.
    pub fn admit(mut self, grant: Grant) -> Result<Self, Error> {
        let grant = Arc::new(grant);
        let invalid =
            |problem| Err(Error::InvalidCatalog(format!("client {}: {problem}", grant.name())));
        let mut named = grant.models.iter().flatten();
        if let Some(unknown) = named.find(|name| !self.models.contains_key(*name)) {
            return invalid(format!("there is no model {unknown:?}; check its name"));
        }
        if self.grants().any(|other| other.name == grant.name) {
            return invalid("it is listed twice; merge the entries".to_owned());
        }
        match (grant.is_anonymous(), grant.credentials.is_empty()) {
            (true, true) => self.anyone = Some(grant.clone()),
            (true, false) => return invalid("it has a credential; give it a name".to_owned()),
            (false, true) => return invalid("it has no token or certificate; add one".to_owned()),
            (false, false) => {}
        }
        for &credential in &grant.credentials {
            if let Some(other) = self.clients.insert(credential, grant.clone()) {
                let other = other.name();
                return invalid(format!("{other} has the same credential; give each its own"));
            }
        }
        Ok(self)
    }

    /// Takes over from `old`: versions that stay keep their cached keys, and the others are noted.
    pub(super) fn succeed(mut self, old: &Self) -> Result<Self, Error> {
        self.replaced = old.replaced.clone();
        self.replaced.retain(|(hosted, _)| hosted.strong_count() > 0);
        for (name, before) in &old.models {
            match self.models.get_mut(name) {
                Some(after) if after.drops(before).is_some() => {
                    let (id, problem) = (&after.id, after.drops(before).unwrap_or_default());
                    let problem =
                        format!("{id} {problem}, or restart the service if that is meant");
                    return Err(Error::InvalidCatalog(problem));
                }
                Some(after) if after.id != before.id => {
                    self.replaced.push((Arc::downgrade(before), Instant::now()));
                }
                Some(after) if !after.manifests().eq(before.manifests()) => {
                    let problem = format!("{} has changed; give it a new version", after.id);
                    return Err(Error::InvalidCatalog(problem));
                }
                Some(after) => *after = before.clone(),
                None => {}
            }
        }
        Ok(self)
    }

    /// These models for the clients that stay in `next`, with their credentials there and with no
    /// model that they lose. `None` if that is no change, or if `next` contradicts itself.
    pub(super) fn narrowed_to(&self, next: &[Grant]) -> Option<Self> {
        let (models, replaced) = (self.models.clone(), self.replaced.clone());
        let (mut narrowed, mut is_changed) = (Self { models, replaced, ..Self::new() }, false);
        let current: BTreeMap<_, _> = self.grants().map(|grant| (&grant.name, grant)).collect();
        for after in next {
            let Some(before) = current.get(&after.name) else { continue };
            // An unknown name may be a new model or a mistake. Either way the reload decides.
            let is_known = after.models.iter().flatten().all(|name| self.models.contains_key(name));
            let had = || self.models.keys().filter(|name| before.covers(name));
            let kept: Vec<_> = had().filter(|name| !is_known || after.covers(name)).collect();
            is_changed |= kept.len() < had().count() || before.credentials != after.credentials;
            let Grant { rows_per_hour, explanations_per_hour, .. } = ***before;
            let grant = Grant { rows_per_hour, explanations_per_hour, ..after.clone() };
            narrowed = narrowed.admit(grant.models(kept)).ok()?;
        }
        is_changed |= current.keys().any(|&name| next.iter().all(|after| after.name != *name));
        is_changed.then_some(narrowed)
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &Arc<Hosted>> {
        self.models.values()
    }

    /// Those and their explanations.
    pub(super) fn hosted(&self) -> impl Iterator<Item = &Arc<Hosted>> {
        self.models().flat_map(Hosted::with_explanation)
    }

    /// What each model lacks against clients that are not trusted, with the remedy.
    pub(super) fn exposures(&self, limits: &Limits) -> Vec<String> {
        let mut found = Vec::new();
        for model in self.models() {
            let reaches = |grant: &&Arc<Grant>| self.open_to(grant).any(|own| own.id == model.id);
            let (name, mut clients) = (model.id.name(), self.grants().filter(reaches).peekable());
            if clients.peek().is_some() && !model.server.manifest().schema().guard {
                found.push(format!(
                    "{name} has no guard, so a modified client can read nearly all of its \
                     thresholds from about 35 rows; load or compile it with --guard"
                ));
            }
            let unlimited = clients.filter(|grant| grant.quota(limits, false).is_none());
            let unlimited =
                Vec::from_iter(BTreeSet::from_iter(unlimited.map(|grant| grant.name())));
            if !unlimited.is_empty() {
                found.push(format!(
                    "{name} has no quota for {}, who can copy it from enough scores; set \
                     --rows-per-hour",
                    unlimited.join(", ")
                ));
            }
        }
        found
    }

    /// A grant comes once for each of its credentials.
    fn grants(&self) -> impl Iterator<Item = &Arc<Grant>> {
        self.clients.values().chain(&self.anyone)
    }

    /// A service that knows no clients ignores credentials. Any other refuses an unknown one.
    pub(super) fn identify(&self, credential: Option<Credential>) -> Result<Arc<Grant>, Refusal> {
        let (grant, refusal) = match credential {
            None => (None, Refusal::CredentialRequired),
            Some(token @ Credential::Token(_)) => (self.clients.get(&token), Refusal::UnknownToken),
            Some(certificate) => (self.clients.get(&certificate), Refusal::UnknownCertificate),
        };
        let anyone =
            self.anyone.as_ref().filter(|_| credential.is_none() || self.clients.is_empty());
        grant.or(anyone).cloned().ok_or(refusal)
    }

    pub(super) fn available(&self, grant: &Grant) -> Vec<ModelId> {
        self.open_to(grant).map(|hosted| hosted.id.clone()).collect()
    }

    /// A model that the client may not use looks like one that does not exist.
    pub(super) fn find(
        &self,
        grant: &Grant,
        name: Option<&str>,
        version: Option<&str>,
        old_version_timeout: Duration,
    ) -> Result<Arc<Hosted>, Refusal> {
        let mut matching =
            self.open_to(grant).filter(|hosted| name.is_none_or(|name| name == hosted.id.name()));
        let current = match (matching.next(), matching.next()) {
            (Some(only), None) => only,
            (None, _) => return Err(Refusal::UnknownModel { available: self.available(grant) }),
            _ => return Err(Refusal::SeveralModels { available: self.available(grant) }),
        };
        let Some(version) = version.filter(|&version| version != current.id.version()) else {
            return Ok(current.clone());
        };
        let recent = self.replaced.iter().filter(|(_, when)| when.elapsed() < old_version_timeout);
        recent
            .filter_map(|(hosted, _)| hosted.upgrade())
            .filter(|old| old.drops(current).is_none())
            .find(|old| old.id.name() == current.id.name() && old.id.version() == version)
            .ok_or_else(|| Refusal::UnknownVersion { current: current.id.clone() })
    }

    fn open_to(&self, grant: &Grant) -> impl Iterator<Item = &Arc<Hosted>> {
        let public = |name| self.anyone.as_ref().is_some_and(|anyone| anyone.covers(name));
        self.models
            .values()
            .filter(move |model| grant.covers(model.id.name()) || public(model.id.name()))
    }
}

impl Hosted {
    fn new(id: ModelId, server: Server) -> Arc<Self> {
        let (manifest, footprint) =
            (server.manifest().to_bytes(), Footprint::of(server.agreement()));
        let explanation = server.explanation().map(|own| Self::new(id.clone(), own));
        Arc::new(Self { id, server, manifest, footprint, explanation })
    }

    pub fn is_explanation(&self) -> bool {
        self.server.manifest().schema().output.explains.is_some()
    }

    fn with_explanation(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::once(self).chain(&self.explanation)
    }

    fn manifests(self: &Arc<Self>) -> impl Iterator<Item = &[u8]> {
        self.with_explanation().map(|one| &one.manifest[..])
    }

    /// A defence of another version that this one lacks, with the remedy.
    pub fn drops(&self, other: &Self) -> Option<&'static str> {
        let (own, other) = (self.server.manifest().schema(), other.server.manifest().schema());
        if (own.output.reveal(), other.output.reveal()) == (Reveal::Scores, Reveal::Label) {
            Some(
                "reveals its scores, and the version before it only its label; make it reveal the label too",
            )
        } else if other.guard && !own.guard {
            Some("has no guard, and the version before it had one; give it the guard too")
        } else {
            None
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let models: Vec<_> = self.models().map(|model| &model.id).collect();
        f.debug_struct("Catalog").field("models", &models).finish_non_exhaustive()
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grant")
            .field("name", &self.name())
            .field("models", &self.models)
            .finish_non_exhaustive()
    }
}
