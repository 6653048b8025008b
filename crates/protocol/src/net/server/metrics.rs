//! Prometheus metrics. Every label comes from the catalog or from this crate, never from a client.

use prometheus::core::Collector;
use prometheus::{
    HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Registry, TextEncoder,
    exponential_buckets, histogram_opts, opts,
};

use crate::net::error::Error;
use crate::net::refusal::Refusal;

pub(super) struct Metrics {
    registry: Registry,
    pub rows: IntCounterVec,
    pub explained_rows: IntCounterVec,
    pub query_seconds: HistogramVec,
    pub queries: IntCounterVec,
    pub key_uploads: IntCounterVec,
    pub sheets: IntCounterVec,
    pub tickets_made: IntCounterVec,
    pub tickets_spent: IntCounterVec,
    pub declined: IntCounterVec,
    pub failures: IntCounterVec,
    pub limits_reached: IntCounterVec,
    pub reload_failures: IntCounter,
    pub last_reload_failed: IntGauge,
    pub models: IntGaugeVec,
    pub connections: IntGauge,
    pub open_queries: IntGauge,
    pub key_memory: IntGauge,
    pub memory: IntGauge,
    pub memory_limit: IntGauge,
}

impl Metrics {
    pub fn new() -> Self {
        Self::declare().expect("the names are valid and distinct")
    }

    fn declare() -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(to: &Registry, metric: C) -> prometheus::Result<C> {
            to.register(Box::new(metric.clone())).map(|()| metric)
        }
        let registry = Registry::new_custom(Some("silentwood".to_owned()), None)?;
        let counter =
            |name, help, labels| add(&registry, IntCounterVec::new(opts!(name, help), labels)?);
        let gauge = |name, help| add(&registry, IntGauge::new(name, help)?);
        let usage = &["client", "model"];
        let seconds = histogram_opts!(
            "query_seconds",
            "Time from the start of a query to its last reply.",
            exponential_buckets(0.02, 2.0, 14)?
        );
        let models = opts!("model_info", "The current version of each model.");
        Ok(Self {
            rows: counter("rows_total", "Rows that clients were charged for.", usage)?,
            explained_rows: counter("explained_rows_total", "The same, for explanations.", usage)?,
            queries: counter("queries_total", "Queries that were answered in full.", usage)?,
            key_uploads: counter(
                "key_uploads_total",
                "Evaluation keys that were uploaded.",
                usage,
            )?,
            sheets: counter("sheets_total", "Sheets of rows that were answered in full.", usage)?,
            tickets_made: counter("tickets_made_total", "Tickets that were made.", usage)?,
            tickets_spent: counter("tickets_spent_total", "Tickets that were spent.", usage)?,
            declined: counter(
                "declined_total",
                "Sheets and tickets that were declined.",
                &["reason"],
            )?,
            failures: counter(
                "failures_total",
                "Connections that were refused or failed.",
                &["reason"],
            )?,
            limits_reached: counter("limits_reached_total", "Refusals as busy.", &["limit"])?,
            reload_failures: add(
                &registry,
                IntCounter::new("reload_failures_total", "Reloads that failed.")?,
            )?,
            last_reload_failed: gauge("last_reload_failed", "1 if the last reload failed.")?,
            query_seconds: add(&registry, HistogramVec::new(seconds, &["model"])?)?,
            models: add(&registry, IntGaugeVec::new(models, &["model", "version"])?)?,
            connections: gauge("connections", "Admitted connections.")?,
            open_queries: gauge("open_queries", "Queries that are running or queued.")?,
            key_memory: gauge("key_memory_bytes", "Memory counted against the bound on keys.")?,
            memory: gauge("memory_bytes", "Memory counted for models, keys and queries.")?,
            memory_limit: gauge("memory_limit_bytes", "The bound on that memory.")?,
            registry,
        })
    }

    pub fn text(&self) -> String {
        let text = TextEncoder::new().encode_to_string(&self.registry.gather());
        text.expect("gathered families are named and not empty")
    }
}

/// The label of a failure.
pub(super) fn reason(error: &Error) -> &'static str {
    use Refusal::*;
    match error {
        Error::Refused(CredentialRequired | UnknownToken | UnknownCertificate) => "credential",
        Error::Refused(UnknownModel { .. } | SeveralModels { .. } | UnknownVersion { .. }) => {
            "model"
        }
        Error::Refused(Quota { .. }) => "quota",
        Error::Refused(Busy | Full(_)) => "busy",
        Error::Refused(Draining) => "draining",
        Error::Refused(Fault | TooSmall(_))
        | Error::Panicked
        | Error::Protocol(crate::Error::Backend { .. }) => "fault",
        Error::ForeignOrigin { .. } => "origin",
        Error::Timeout { .. } => "timeout",
        Error::Lost(_) => "lost",
        Error::Damaged(_) => "damaged",
        Error::Protocol(_) => "invalid",
        _ => "handshake",
    }
}
