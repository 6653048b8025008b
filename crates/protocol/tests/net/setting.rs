//! The models, rows and services that the tests share.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, fs};

use silentwood::net::{
    Catalog, Error, Grant, Limits, ModelId, Refusal, Remote, Scorer, Service, Token,
};
use silentwood::{Client, Model, Options, Prediction, Server};
use tokio::sync::OnceCell;

use crate::frames::{Conversation, FIRST_ROUND, LATER_ROUNDS, Relay, Switchboard, WITH_UPLOAD};

/// Longer than any test takes, however slow the machine.
pub const PATIENCE: Duration = Duration::from_secs(600);

/// Two models of the same columns.
pub static LOANS: LazyLock<Owner> = LazyLock::new(|| Owner::of("xgb_binary/model.json"));
pub static RETRAINED: LazyLock<Owner> = LazyLock::new(|| Owner::of("xgb_dart/model.json"));
/// A key file for [`LOANS`].
pub static KEYS: LazyLock<Vec<u8>> = LazyLock::new(|| new_keys(&LOANS));

pub struct Owner {
    pub model: Model,
    pub server: Server,
}

impl Owner {
    pub fn of(file: &str) -> Self {
        let model = Model::load(&fs::read(fixture(file)).unwrap(), &Options::default()).unwrap();
        Self { server: Server::new(&model).unwrap(), model }
    }

    /// A catalog that offers the model as `loans`, to nobody yet.
    pub fn listed(&self, version: &str) -> Catalog {
        Catalog::new().model(id("loans", version), self.server.clone()).unwrap()
    }

    pub fn public(&self, version: &str) -> Catalog {
        self.listed(version).admit(Grant::anyone()).unwrap()
    }

    pub fn service(&self) -> Service {
        service(self.public("1"), |_| {})
    }

    /// Expects this model's results for as many of the [`rows`] as were scored.
    #[track_caller]
    pub fn check(&self, found: &[Prediction]) {
        assert!(!found.is_empty());
        for (found, row) in found.iter().zip(rows(found.len())) {
            let (found, clear) = (found.margins[0], self.model.predict(&row).margins[0]);
            assert!((found - clear).abs() <= 1e-5 + 1e-5 * clear.abs(), "{found} is not {clear}");
        }
    }

    /// Expects `scorer` to score a row as this model does.
    pub async fn serves(&self, scorer: &Scorer) {
        self.check(&scorer.predict(&rows(1)).await.unwrap());
    }

    /// A connection that uploads `keys` and scores one row.
    pub async fn record(
        &self,
        keys: &[u8],
        remote: impl FnOnce(Remote) -> Remote,
        service: &Service,
    ) -> Conversation {
        let (dialled, mut board) = Switchboard::new();
        let client =
            async { self.serves(&remote(dialled).connect_with_keys(keys).await.unwrap()).await };
        tokio::join!(client, board.join(service, &[WITH_UPLOAD, FIRST_ROUND, LATER_ROUNDS]))
            .1
            .passed
    }
}

pub fn fixture(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(file)
}

pub fn new_keys(owner: &Owner) -> Vec<u8> {
    Client::new(owner.model.manifest()).unwrap().to_secret_bytes().to_vec()
}

pub fn rows(count: usize) -> Vec<Vec<f64>> {
    let row =
        |n: f64| vec![60.0 - 7.0 * n % 41.0, 53.0 * n % 300.0 - 150.0, 0.37 * n % 1.0, n % 5.0];
    (0..count).map(|n| row(n as f64)).collect()
}

pub fn id(name: &str, version: &str) -> ModelId {
    ModelId::new(name, version).unwrap()
}

pub fn token(client: &str) -> Token {
    Token::new(&format!("secret of {client}")).unwrap()
}

pub fn grant(client: &str) -> Grant {
    Grant::client(client).unwrap().token(&token(client))
}

pub fn service(catalog: Catalog, adjust: impl FnOnce(&mut Limits)) -> Service {
    let mut limits = Limits::default();
    (limits.handshake_timeout, limits.message_timeout, limits.idle_timeout) =
        (PATIENCE, PATIENCE, PATIENCE);
    adjust(&mut limits);
    Service::new(catalog, limits)
}

/// The way to `service`, for a client that never tries again.
pub fn reach(service: &Service) -> Remote {
    let service = service.clone();
    let dial = move || {
        let (service, (near, far)) = (service.clone(), tokio::io::duplex(1 << 20));
        tokio::spawn(async move { service.serve(far).await });
        std::future::ready(Ok(near))
    };
    Remote::dial("the service", dial).timeout(PATIENCE).retry_for(Duration::ZERO)
}

pub async fn connect(remote: Remote) -> Scorer {
    remote.connect_with_keys(&KEYS).await.unwrap()
}

/// A scorer whose first connection goes through a relay, with its keys uploaded.
pub async fn relayed(
    service: &Service,
    remote: impl FnOnce(Remote) -> Remote,
) -> (Scorer, Relay, Switchboard) {
    let (dialled, mut board) = Switchboard::new();
    let (scorer, relay) =
        tokio::join!(connect(remote(dialled)), board.join(service, &[WITH_UPLOAD]));
    (scorer, relay, board)
}

/// What [`Owner::record`] gives for [`LOANS`] and [`KEYS`].
pub async fn conversation() -> Conversation {
    static RECORDED: OnceCell<Conversation> = OnceCell::const_new();
    RECORDED
        .get_or_init(async || LOANS.record(&KEYS, |remote| remote, &LOANS.service()).await)
        .await
        .clone()
}

#[track_caller]
pub fn refusal<T: fmt::Debug>(outcome: Result<T, Error>) -> Refusal {
    match outcome {
        Err(Error::Refused(refusal)) => refusal,
        other => panic!("expected a refusal, not {other:?}"),
    }
}

/// The value of one series, named with its labels.
pub fn metric(service: &Service, series: &str) -> u64 {
    let (text, start) = (service.metrics(), format!("silentwood_{series} "));
    text.lines()
        .find_map(|line| line.strip_prefix(&start))
        .map_or(0, |value| value.parse().unwrap())
}

/// Waits until the service has noticed something, such as a client that left.
pub async fn until(condition: impl Fn() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap();
}
