//! `silentwood::net`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io;
use std::net::SocketAddr;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use silentwood::net::{
    Catalog, ClientTls, Error, Grant, Limits, Listener, ModelId, Predictions, Refusal, Remote,
    Rows, Scorer, ServerTls, Service, Token, Traffic, Transport,
};
use silentwood::{Manifest, ManifestError, Prediction, Server};
use tokio::io::{AsyncRead, AsyncWrite};
use zeroize::Zeroizing;

use crate::{Shared, Unwinds, is, sendable};

async fn predictions_next<T: Send>(
    this: &mut Predictions<T>,
) -> Result<Option<(T, Prediction)>, Error> {
    sendable(Predictions::<T>::next(this)).await
}

fn predictions_blocking_next<T>(
    this: &mut Predictions<T>,
) -> Result<Option<(T, Prediction)>, Error> {
    Predictions::<T>::blocking_next(this)
}

fn predictions_is_send<T>(this: Predictions<T>) -> impl Send + Sync
where
    T: Send,
{
    this
}

fn predictions_is_unpin<T>(
    this: Predictions<T>,
) -> impl Unpin + UnwindSafe + RefUnwindSafe + Debug {
    this
}

const _: fn(&str) -> Result<Remote, Error> = Remote::tcp;

fn remote_dial<S, F>(host: &str, dial: impl Fn() -> F + Send + Sync + 'static) -> Remote
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    F: Future<Output = io::Result<S>> + Send + 'static,
{
    Remote::dial(host, dial)
}

fn remote_over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Remote {
    Remote::over(stream)
}

const _: fn(Remote, ClientTls) -> Remote = Remote::tls;
const _: fn(Remote) -> Remote = Remote::plaintext;
const _: fn(Remote, Token) -> Remote = Remote::token;
const _: fn(Remote, &str) -> Remote = Remote::model;
const _: fn(Remote, &str) -> Remote = Remote::version;
const _: fn(Remote, Duration) -> Remote = Remote::timeout;
const _: fn(Remote, Duration) -> Remote = Remote::retry_for;
const _: fn(Remote, usize) -> Remote = Remote::batch;
const _: fn(Remote, usize) -> Remote = Remote::in_flight;

async fn remote_models(this: &Remote) -> Result<Vec<ModelId>, Error> {
    sendable(Remote::models(this)).await
}

async fn remote_describe(this: &Remote) -> Result<(ModelId, Manifest), Error> {
    sendable(Remote::describe(this)).await
}

async fn remote_connect(this: Remote) -> Result<Scorer, Error> {
    sendable(Remote::connect(this)).await
}

async fn remote_connect_with_keys(this: Remote, secret_keys: &[u8]) -> Result<Scorer, Error> {
    sendable(Remote::connect_with_keys(this, secret_keys)).await
}

implements!(Remote: Shared, Clone, Debug);

async fn rows_send<T: Send>(this: &Rows<T>, tag: T, row: Vec<f64>) -> bool {
    sendable(Rows::<T>::send(this, tag, row)).await
}

fn rows_blocking_send<T>(this: &Rows<T>, tag: T, row: Vec<f64>) -> bool {
    Rows::<T>::blocking_send(this, tag, row)
}

fn rows_is_send<T>(this: Rows<T>) -> impl Send + Sync
where
    T: Send,
{
    this
}

fn rows_is_unpin<T>(this: Rows<T>) -> impl Unpin + UnwindSafe + RefUnwindSafe + Debug {
    this
}

const _: fn(&Scorer) -> &ModelId = Scorer::model;
const _: fn(&Scorer) -> &Manifest = Scorer::manifest;
const _: fn(&Scorer) -> Traffic = Scorer::traffic;
const _: fn(&Scorer) -> Zeroizing<Vec<u8>> = Scorer::secret_keys;

async fn scorer_predict(this: &Scorer, rows: &[Vec<f64>]) -> Result<Vec<Prediction>, Error> {
    sendable(Scorer::predict(this, rows)).await
}

fn scorer_stream<T: Send + 'static>(this: &Scorer) -> (Rows<T>, Predictions<T>) {
    Scorer::stream(this)
}

implements!(Scorer: Shared, Clone, Debug);

fn traffic_fields(this: Traffic) {
    let _: u64 = this.key_bytes;
    let _: u64 = this.key_uploads;
    let _: u64 = this.query_bytes;
    let _: u64 = this.queries;
    let _: u64 = this.retries;
}

implements!(Traffic: Shared, Clone, Copy, Debug, Default, PartialEq, Eq, Unwinds);

fn error_variants(this: Error) {
    match this {
        Error::InvalidAddress { address } => is::<String>(address),
        Error::InvalidName { text } => is::<String>(text),
        Error::InvalidToken => {}
        Error::InvalidTls { what, cause } => is::<(&'static str, String)>((what, cause)),
        Error::InvalidCatalog(a) => is::<String>(a),
        Error::Listen { address, cause } => is::<(String, io::Error)>((address, cause)),
        Error::Exposed { address } => is::<String>(address),
        Error::Connect { address, cause } => is::<(String, io::Error)>((address, cause)),
        Error::NotSilentWood => {}
        Error::PeerUsesTls => {}
        Error::PeerLacksTls => {}
        Error::UntrustedCertificate { cause } => is::<String>(cause),
        Error::CertificateRejected { cause } => is::<String>(cause),
        Error::WireVersion { ours, theirs } => is::<(u16, u16)>((ours, theirs)),
        Error::Refused(a) => is::<Refusal>(a),
        Error::ModelChanged { model } => is::<ModelId>(model),
        Error::Timeout { after } => is::<Duration>(after),
        Error::Lost(a) => is::<io::Error>(a),
        Error::Damaged(a) => is::<&'static str>(a),
        Error::Manifest(a) => is::<ManifestError>(a),
        Error::Protocol(a) => is::<silentwood::Error>(a),
        Error::Panicked => {}
        _ => {}
    }
}

implements!(Error: Shared, Debug, std::error::Error, Display, From<ManifestError>, From<silentwood::Error>, From<Refusal>);

const _: fn(&str, &str) -> Result<ModelId, Error> = ModelId::new;
const _: fn(&ModelId) -> &str = ModelId::name;
const _: fn(&ModelId) -> &str = ModelId::version;
implements!(ModelId: Shared, Clone, Debug, PartialEq, Eq, Hash, Serialize, DeserializeOwned, Display, Unwinds);

fn refusal_variants(this: Refusal) {
    match this {
        Refusal::CredentialRequired => {}
        Refusal::UnknownToken => {}
        Refusal::UnknownCertificate => {}
        Refusal::UnknownModel { available } => is::<Vec<ModelId>>(available),
        Refusal::SeveralModels { available } => is::<Vec<ModelId>>(available),
        Refusal::UnknownVersion { current } => is::<ModelId>(current),
        Refusal::Quota { rows_per_hour, remaining, renews_in_seconds } => {
            is::<(u64, u64, u64)>((rows_per_hour, remaining, renews_in_seconds))
        }
        Refusal::Busy => {}
        Refusal::Draining => {}
        Refusal::TimedOut => {}
        Refusal::Damaged => {}
        Refusal::Invalid => {}
        Refusal::Fault => {}
        _ => {}
    }
}

implements!(Refusal: Shared, Clone, Debug, PartialEq, Eq, Serialize, DeserializeOwned, std::error::Error, Display, Unwinds);
implements!(Error: From<Refusal>, From<silentwood::Error>);

const _: fn() -> Catalog = Catalog::new;
const _: fn(Catalog, ModelId, Server) -> Result<Catalog, Error> = Catalog::model;
const _: fn(Catalog, Grant) -> Result<Catalog, Error> = Catalog::admit;
implements!(Catalog: Shared, Default, Debug);

const _: fn() -> Grant = Grant::anyone;
const _: fn(&str) -> Result<Grant, Error> = Grant::client;
const _: fn(Grant, &Token) -> Grant = Grant::token;
const _: fn(Grant, &[u8]) -> Result<Grant, Error> = Grant::certificate;

fn grant_models(this: Grant, names: impl IntoIterator<Item = impl Into<String>>) -> Grant {
    Grant::models(this, names)
}

const _: fn(Grant, u64) -> Grant = Grant::rows_per_hour;
implements!(Grant: Shared, Clone, Debug, Unwinds);

fn limits_fields(this: Limits) {
    let _: usize = this.connections;
    let _: usize = this.connections_per_client;
    let _: usize = this.queries;
    let _: usize = this.key_memory;
    let _: Option<u64> = this.rows_per_hour;
    let _: Duration = this.handshake_timeout;
    let _: Duration = this.message_timeout;
    let _: Duration = this.idle_timeout;
    let _: Duration = this.old_version_timeout;
    let _: Duration = this.drain_timeout;
}

implements!(Limits: Shared, Clone, Debug, Default, Unwinds);

async fn listener_bind(address: &str, transport: Transport) -> Result<Listener, Error> {
    sendable(Listener::bind(address, transport)).await
}

const _: fn(&Listener) -> SocketAddr = Listener::address;
implements!(Listener: Shared, Debug, Unwinds);

const _: fn(Catalog, Limits) -> Service = Service::new;

async fn service_serve(
    this: &Service,
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<(), Error> {
    sendable(Service::serve(this, stream)).await
}

async fn service_listen(this: &Service, listener: Listener) {
    sendable(Service::listen(this, listener)).await
}

const _: fn(&Service, Catalog) -> Result<(), Error> = Service::reload;
const _: fn(&Service) = Service::drain;
const _: fn(&Service) -> bool = Service::is_draining;
const _: fn(&Service) -> String = Service::metrics;
implements!(Service: Shared, Clone, Debug);

fn transport_variants(this: Transport) {
    match this {
        Transport::Loopback => {}
        Transport::Plaintext => {}
        Transport::Tls(a) => is::<ServerTls>(a),
        _ => {}
    }
}

implements!(Transport: Shared, Clone, Debug, Unwinds);

const _: fn() -> Result<ClientTls, Error> = ClientTls::system;
const _: fn(&[u8]) -> Result<ClientTls, Error> = ClientTls::authority;
const _: fn(ClientTls, &[u8], &[u8]) -> Result<ClientTls, Error> = ClientTls::identity;
implements!(ClientTls: Shared, Clone, Debug);

const _: fn(&[u8], &[u8], Option<&[u8]>) -> Result<ServerTls, Error> = ServerTls::new;
const _: fn(&ServerTls, &ServerTls) = ServerTls::renew;
implements!(ServerTls: Shared, Clone, Debug, Unwinds);

const _: fn(&str) -> Result<Token, Error> = Token::new;
implements!(Token: Shared, Clone, Debug, Unwinds);
