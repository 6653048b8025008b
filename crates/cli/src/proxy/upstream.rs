//! The proxy's side as a client: the model in use, and its successor once the server drops it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use silentwood::Schema;
use silentwood::net::{self, ModelId, Remote};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OnceCell};

use super::failure::Failure;
use super::gather::Gatherer;
use crate::connection::ScorerArgs;
use crate::console;

/// How long a check of the server may take, and for how long it stands.
const CHECK: Duration = Duration::from_secs(1);

pub struct Upstream {
    remote: Remote,
    flags: ScorerArgs,
    /// On which all queries run.
    runtime: Handle,
    /// Locked while a successor is being connected.
    current: Mutex<Arc<Version>>,
    last_check: Mutex<Option<(Instant, bool)>>,
}

/// One version of the model, with its keys and tickets.
pub struct Version {
    pub scores: Gatherer,
    /// The schema of its explanation, if the server offers one.
    pub explanation: Option<Schema>,
    /// Connected when first needed, so that a proxy for scores makes no more keys.
    explainer: OnceCell<Gatherer>,
    runtime: Handle,
}

impl Upstream {
    pub async fn connect(address: &str, flags: ScorerArgs) -> Result<Arc<Self>> {
        let remote = flags.remote(address)?;
        let current = Mutex::new(Version::connect(&remote, &flags).await?);
        let (runtime, last_check) = (Handle::current(), Mutex::default());
        Ok(Arc::new(Self { remote, flags, runtime, current, last_check }))
    }

    pub async fn current(&self) -> Arc<Version> {
        self.current.lock().await.clone()
    }

    /// Connects to what the server has now, unless another request has done so since `old`.
    pub async fn replace(self: &Arc<Self>, old: Arc<Version>) -> Result<Arc<Version>, Failure> {
        let this = self.clone();
        on(&self.runtime, async move {
            let mut current = this.current.lock().await;
            if Arc::ptr_eq(&current, &old) {
                *current = Version::connect(&this.remote, &this.flags).await?;
            }
            Ok(current.clone())
        })
        .await
    }

    /// Whether the server would take this client now.
    pub async fn is_ready(&self) -> bool {
        let mut last = self.last_check.lock().await;
        if last.is_none_or(|(when, _)| when.elapsed() > CHECK) {
            let offer = tokio::time::timeout(CHECK, self.remote.describe()).await;
            *last = Some((Instant::now(), matches!(offer, Ok(Ok(_)))));
        }
        last.is_some_and(|(_, is_ready)| is_ready)
    }
}

impl Version {
    async fn connect(remote: &Remote, flags: &ScorerArgs) -> Result<Arc<Self>> {
        let scorer = flags.connect_scorer(remote.clone()).await?;
        let explanation = remote.describe_explanation(scorer.model(), scorer.manifest()).await?;
        console::say_later(format_args!("using {}", scorer.model()));
        flags.warn_if_without_tickets(&scorer);
        Ok(Arc::new(Self {
            scores: Gatherer::start(scorer),
            explanation: explanation.map(|manifest| manifest.schema().clone()),
            explainer: OnceCell::new(),
            runtime: Handle::current(),
        }))
    }

    pub fn id(&self) -> &ModelId {
        self.scores.scorer.model()
    }

    pub fn schema(&self) -> &Schema {
        self.scores.scorer.manifest().schema()
    }

    pub async fn explainer(&self) -> Result<&Gatherer, Failure> {
        let scorer = self.scores.scorer.clone();
        let connect = async move { Ok(Gatherer::start(scorer.explainer().await?)) };
        self.explainer.get_or_try_init(|| on(&self.runtime, connect)).await
    }
}

async fn on<T: Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    runtime.spawn(work).await.unwrap_or_else(|_| Err(net::Error::Panicked.into()))
}
