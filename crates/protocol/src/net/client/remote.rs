//! The way to a server, and what to ask it for.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use silentwood_core::plan::cost;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::Scorer;
use super::connection::{Connection, Offer};
use super::retry::Backoff;
use crate::Manifest;
use crate::net::link::{Link, Stream, within};
use crate::net::{ClientTls, Error, ModelId, Refusal, Token, lock};

/// An address that stays silent this long is taken to be wrong, however long the timeout is.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_IN_FLIGHT: usize = 8;
/// Large queries get fewer lanes by default, since the server chooses their size.
const BYTES_IN_FLIGHT: usize = 512 << 20;

type Dialing = Pin<Box<dyn Future<Output = io::Result<Box<dyn Stream>>> + Send>>;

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
    address: String,
    host: String,
    dial: Arc<dyn Fn() -> Dialing + Send + Sync>,
    tls: Tls,
    pub(in crate::net) token: Option<Token>,
    pub(super) model: Option<String>,
    pub(super) version: Option<String>,
    timeout: Duration,
    pub(in crate::net) retry_for: Duration,
    batch: Option<usize>,
    in_flight: Option<usize>,
}

#[derive(Clone, Debug)]
enum Tls {
    Off,
    System,
    Given(Box<ClientTls>),
}

impl Remote {
    /// A server at `HOST:PORT`. `localhost` and loopback addresses are reached by plain TCP, and
    /// any other by TLS with the system's authorities, unless [`tls`](Self::tls) or
    /// [`plaintext`](Self::plaintext) says otherwise.
    pub fn tcp(address: &str) -> Result<Self, Error> {
        let invalid = || Error::InvalidAddress { address: address.to_owned() };
        let (host, port) = address.rsplit_once(':').ok_or_else(invalid)?;
        let (host, port) = (host.trim_matches(['[', ']']), port.parse().map_err(|_| invalid())?);
        if host.is_empty() || host.contains('/') {
            return Err(invalid());
        }
        let target: (String, u16) = (host.to_owned(), port);
        let remote = Self::dial(host, move || {
            let target = target.clone();
            async move {
                let stream = TcpStream::connect(target).await?;
                stream.set_nodelay(true)?;
                Ok(stream)
            }
        });
        let tls = if is_loopback(host) { Tls::Off } else { Tls::System };
        Ok(Self { address: address.to_owned(), tls, ..remote })
    }

    /// A server that `dial` opens streams to, as many as pipelining and retries need. `host` names
    /// it in errors, and is what its certificate must say if [`tls`](Self::tls) is used.
    pub fn dial<S, F>(host: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        Self {
            address: host.to_owned(),
            host: host.to_owned(),
            dial: Arc::new(move || {
                let dialing = dial();
                Box::pin(async { Ok(Box::new(dialing.await?) as Box<dyn Stream>) })
            }),
            tls: Tls::Off,
            token: None,
            model: None,
            version: None,
            timeout: Duration::from_secs(30),
            retry_for: Duration::from_secs(30),
            batch: None,
            in_flight: None,
        }
    }

    /// A server at the other end of `stream`. With this one connection, queries run one at a time
    /// and none is retried.
    pub fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let stream = Mutex::new(Some(stream));
        let dial = move || {
            let spent = || io::Error::new(io::ErrorKind::NotConnected, "its one stream is spent");
            std::future::ready(lock(&stream).take().ok_or_else(spent))
        };
        Self::dial("the server", dial).in_flight(1).retry_for(Duration::ZERO)
    }

    /// Uses TLS with these settings.
    pub fn tls(self, tls: ClientTls) -> Self {
        Self { tls: Tls::Given(Box::new(tls)), ..self }
    }

    /// Uses no TLS. Rows stay encrypted, but anyone on the path can read the token and alter scores.
    pub fn plaintext(self) -> Self {
        Self { tls: Tls::Off, ..self }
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

    /// How long the server may be silent: 30 seconds by default. A server that is computing says
    /// so every 2 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long to keep trying after a lost connection or a busy server: 30 seconds by default.
    pub fn retry_for(self, retry_for: Duration) -> Self {
        Self { retry_for, ..self }
    }

    /// The most rows in one query: by default and at most, the manifest's `rows_per_query`. A batch
    /// of 1 also makes 1 the default of [`in_flight`](Self::in_flight): strictly one row at a time.
    pub fn batch(self, rows: usize) -> Self {
        Self { batch: Some(rows.max(1)), ..self }
    }

    /// The most queries under way at once, each on its own connection, up to 1024. The default is
    /// 8, or as many as 512 MiB of messages hold.
    pub fn in_flight(self, queries: usize) -> Self {
        Self { in_flight: Some(queries.clamp(1, 1024)), ..self }
    }

    /// The models that this client may use.
    pub async fn models(&self) -> Result<Vec<ModelId>, Error> {
        self.first_contact(|connection| connection.list(self)).await
    }

    /// The chosen model and its manifest, without the cost of making keys.
    pub async fn describe(&self) -> Result<(ModelId, Manifest), Error> {
        let (_, offer) = self.first_offer().await?;
        let manifest = offer.manifest().await?;
        Ok((offer.model, manifest))
    }

    /// Connects, makes fresh keys for the model, and uploads their public part.
    pub async fn connect(self) -> Result<Scorer, Error> {
        Scorer::start(self, None).await
    }

    /// Connects with keys from [`Scorer::secret_keys`], which saves the upload if the server still
    /// has them. If they were made for other parameters, fresh ones are made instead.
    pub async fn connect_with_keys(self, secret_keys: &[u8]) -> Result<Scorer, Error> {
        Scorer::start(self, Some(secret_keys)).await
    }

    /// The rows in a query, and the queries under way at once.
    pub(super) fn window(&self, manifest: &Manifest) -> (usize, usize) {
        let batch = manifest.rows_per_query().min(self.batch.unwrap_or(usize::MAX));
        let bytes = batch * cost::one_row(manifest.layout(), manifest.parameters()).bytes;
        let most = if self.batch == Some(1) { 1 } else { DEFAULT_IN_FLIGHT };
        (batch, self.in_flight.unwrap_or((BYTES_IN_FLIGHT / bytes).clamp(1, most)))
    }

    pub(super) async fn first_offer(&self) -> Result<(Connection, Offer), Error> {
        self.first_contact(|connection| connection.open(self)).await
    }

    /// Reads the system's authorities now, so that later connections need not.
    pub(super) fn settle_tls(self) -> Result<Self, Error> {
        Ok(if matches!(self.tls, Tls::System) { self.tls(ClientTls::system()?) } else { self })
    }

    pub(super) async fn reach(&self) -> Result<Connection, Error> {
        self.reach_with(Connection::greet).await
    }

    /// Opens a stream, and lets `greet` speak first on it.
    pub(in crate::net) async fn reach_with<T, F>(
        &self,
        greet: impl FnOnce(Link) -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let greeted = async {
            let unreachable = |cause| Error::Connect { address: self.address.clone(), cause };
            let stream = (self.dial)().await.map_err(unreachable)?;
            let stream = match &self.tls {
                Tls::Off => stream,
                Tls::System => ClientTls::system()?.connect(&self.host, stream).await?,
                Tls::Given(tls) => tls.connect(&self.host, stream).await?,
            };
            greet(Link::new(stream, self.timeout)).await
        };
        within(self.timeout.min(GREETING_TIMEOUT), greeted).await
    }

    /// Until a server has answered once, a failure is more likely a wrong setting than an outage.
    /// So only a server that asks for patience gets it.
    async fn first_contact<T, F>(&self, ask: impl Fn(Connection) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut backoff = Backoff::new(self.retry_for);
        loop {
            match ask(self.reach().await?).await {
                Err(error @ Error::Refused(Refusal::Busy | Refusal::Draining)) => {
                    backoff.wait(error).await?;
                }
                outcome => return outcome,
            }
        }
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("address", &self.address)
            .field("tls", &self.tls)
            .field("model", &self.model)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

/// Decided from the text, so that a forged DNS answer cannot turn TLS off.
fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_defaults_to_plain_tcp() {
        let plain = |address| matches!(Remote::tcp(address).unwrap().tls, Tls::Off);
        assert!(["localhost:1", "127.0.0.1:1", "[::1]:1"].into_iter().all(plain));
        assert!(!["localhost.example:1", "192.0.2.1:1", "[2001:db8::1]:1"].into_iter().any(plain));
    }

    #[test]
    fn an_address_needs_a_host_and_a_port() {
        for address in
            ["", "localhost", ":1", "localhost:", "localhost:65536", "http://localhost:1"]
        {
            assert!(matches!(Remote::tcp(address), Err(Error::InvalidAddress { .. })), "{address}");
        }
    }
}
