//! The way to a server, and what to ask it for.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use rayon::ThreadPool;
use silentwood_core::layout::{
    SHEET_ROWS, SheetLayout, cost, layout_of, least_sheet_rows, parameters_of,
};
use silentwood_link::{Route, ShownToken};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::manifest_hash::ManifestHash;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::model_id::ModelId;
use crate::net::token::Token;
#[cfg(not(target_arch = "wasm32"))]
use crate::net::transport::ClientTls;
use crate::{Manifest, Schema};

/// An address that stays silent this long is taken to be wrong, unless a timeout is given.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_IN_FLIGHT: usize = 8;
/// Large queries get fewer connections by default, since the server chooses their size.
const BYTES_IN_FLIGHT: usize = 512 << 20;

/// A server as a client sees it: how to reach it, and which model to use.
///
/// ```no_run
/// use silentwood::net::{Remote, Token};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let scorer = Remote::tcp("scores.example.com:7878")?
///     .token(Token::new(&std::env::var("SILENTWOOD_TOKEN")?)?)
///     .model("loans")
///     .connect()
///     .await?;
/// println!("using {}", scorer.model());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Remote {
    pub(super) route: Route,
    token: Option<Token>,
    pub(super) model: Option<String>,
    pub(super) version: Option<String>,
    pub(super) manifest_hash: Option<ManifestHash>,
    /// Where to compute, in place of the global pool.
    pub(super) pool: Option<Arc<ThreadPool>>,
    pub(super) greeting_timeout: Duration,
    pub(super) timeout: Duration,
    pub(super) retry_for: Duration,
    pub(super) has_one_stream: bool,
    pub(super) names_limits: bool,
    pub(super) keeps_tickets: bool,
    pub(super) makes_fewest_keys: bool,
    /// The schema of the model whose explanation is wanted, in place of the model itself.
    pub(super) explained: Option<Arc<Schema>>,
    batch: Option<usize>,
    in_flight: Option<usize>,
}

impl Remote {
    /// A server at `HOST:PORT`. `localhost` and loopback addresses are reached by plain TCP, and
    /// any other by TLS with the system's authorities, unless [`tls`](Self::tls) or
    /// [`plaintext`](Self::plaintext) says otherwise.
    ///
    /// A `wss://` or `ws://` URL reaches it by WebSocket, which passes a gateway that knows only HTTP.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn tcp(address: &str) -> Result<Self, Error> {
        Ok(Self::along(Route::tcp(address)?))
    }

    /// A server that `dial` opens streams to, as many as pipelining and retries need. `host` names
    /// it in errors, and is what its certificate must say if [`tls`](Self::tls) is used.
    pub fn dial<S, F>(host: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        Self::along(Route::dial(host, dial))
    }

    fn along(route: Route) -> Self {
        Self {
            route,
            token: None,
            model: None,
            version: None,
            manifest_hash: None,
            pool: None,
            greeting_timeout: GREETING_TIMEOUT,
            timeout: Duration::from_secs(30),
            retry_for: Duration::from_secs(30),
            has_one_stream: false,
            names_limits: false,
            keeps_tickets: false,
            makes_fewest_keys: false,
            explained: None,
            batch: None,
            in_flight: None,
        }
    }

    /// A server at the other end of `stream`. With this one connection, queries run one at a time
    /// and none is retried. Unless it keeps [`tickets`](Self::tickets), it asks for no sheet: an
    /// older server would end the stream.
    pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let stream = Mutex::new(Some(stream));
        let dial = move || {
            let spent = || io::Error::new(io::ErrorKind::NotConnected, "its one stream is spent");
            std::future::ready(lock(&stream).take().ok_or_else(spent))
        };
        let remote = Self::dial("the server", dial).in_flight(1).retry_for(Duration::ZERO);
        Self { has_one_stream: true, ..remote }
    }

    /// Uses TLS with these settings.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn tls(self, tls: ClientTls) -> Self {
        Self { route: self.route.tls(tls.0), ..self }
    }

    /// Uses no TLS. Rows stay encrypted, but anyone on the path can read the token and alter scores.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn plaintext(self) -> Self {
        Self { route: self.route.plaintext(), ..self }
    }

    /// Shows this token to the server.
    pub fn token(self, token: Token) -> Self {
        Self { token: Some(token), ..self }
    }

    /// Picks one of the server's models. Not needed if it offers only one.
    pub fn model(self, name: &str) -> Self {
        Self { model: Some(name.to_owned()), ..self }
    }

    /// Accepts only this version of the model. Otherwise a scorer keeps the first that it sees.
    pub fn version(self, version: &str) -> Self {
        Self { version: Some(version.to_owned()), ..self }
    }

    /// Accepts only the manifest with this hash. A server with another gets no keys and no rows.
    pub fn manifest_hash(self, hash: ManifestHash) -> Self {
        Self { manifest_hash: Some(hash), ..self }
    }

    /// How long the server may be silent: by default 10 seconds until it has greeted, and then 30.
    /// A server that is computing says so every 2 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, greeting_timeout: timeout, ..self }
    }

    /// How long to keep trying after a lost connection or a busy server: 30 seconds by default.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }

    /// Reports a refusal with its limit, where the server names one: as
    /// [`Full`](crate::net::Refusal::Full) in place of `Busy`, or as `TooSmall` in place of `Fault`.
    pub fn naming_limits(self) -> Self {
        Self { names_limits: true, ..self }
    }

    /// Does the encryption ahead, so that a row costs only arithmetic in the clear, on values that
    /// one-time pads hide. Connecting then makes the first 4,096 tickets, which takes seconds, and
    /// more are made in the background.
    ///
    /// A row that finds no ticket takes the ordinary rounds. So do all, if the server makes none.
    pub fn tickets(self) -> Self {
        Self { keeps_tickets: true, ..self }
    }

    /// Leaves out the keys that only save the server time, for a client with few rows on a slow
    /// link. A server of the first release does not take such keys.
    pub fn fewest_keys(self) -> Self {
        Self { makes_fewest_keys: true, ..self }
    }

    /// The most rows in one query. By default that is the manifest's `rows_per_query`, or 4,096
    /// where enough rows are at hand to make a sheet cheaper. A batch of 1 also makes 1 the default
    /// of [`in_flight`](Self::in_flight): strictly one row at a time.
    pub fn batch(self, rows: usize) -> Self {
        Self { batch: Some(rows.max(1)), ..self }
    }

    /// The most queries under way at once, each on its own connection, up to 1024. The default is
    /// 8, or as many as 512 MiB of messages hold.
    pub fn in_flight(self, queries: usize) -> Self {
        Self { in_flight: Some(queries.clamp(1, 1024)), ..self }
    }

    /// The way to the explanation of a model that this has led to.
    pub(super) fn explaining(self, id: &ModelId, manifest: &Manifest) -> Self {
        let (remote, explained) =
            (self.model(id.name()).version(id.version()), manifest.schema().clone());
        Self {
            explained: Some(explained.into()),
            manifest_hash: None,
            keeps_tickets: false,
            ..remote
        }
    }

    /// The rows in a query, and the queries under way at once.
    pub(super) fn window(&self, manifest: &Manifest) -> (usize, usize) {
        let batch = manifest.rows_per_query().min(self.batch.unwrap_or(usize::MAX));
        let bytes = batch * cost::one_row(layout_of(manifest), parameters_of(manifest)).bytes;
        let most = if self.batch == Some(1) { 1 } else { DEFAULT_IN_FLIGHT };
        (batch, self.in_flight.unwrap_or((BYTES_IN_FLIGHT / bytes).clamp(1, most)))
    }

    /// The rows that go on a sheet, if any do.
    pub(super) fn sheet_rows(
        &self,
        manifest: &Manifest,
        sheet: &SheetLayout,
    ) -> Option<RangeInclusive<usize>> {
        let least = least_sheet_rows(manifest, sheet).max(manifest.rows_per_query() + 1);
        Some(least..=SHEET_ROWS.min(self.batch.unwrap_or(usize::MAX)))
            .filter(|rows| !rows.is_empty())
    }

    /// Reads the system's authorities now, so that later connections need not.
    #[cfg(not(target_arch = "wasm32"))]
    pub(super) fn settle_tls(self) -> Result<Self, Error> {
        Ok(Self { route: self.route.settle_tls()?, ..self })
    }

    pub(super) fn shown_token(&self) -> Option<ShownToken> {
        self.token.as_ref().map(|token| token.0.show())
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("route", &self.route)
            .field("model", &self.model)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
