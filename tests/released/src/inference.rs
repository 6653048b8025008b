//! `silentwood`.

mod limits;
#[cfg(feature = "net")]
mod net;
#[cfg(feature = "phe")]
mod phe;

use std::fmt::{Debug, Display};
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use silentwood::limits::Invalid;
use silentwood::{
    BackendKind, Caps, Categories, Change, Client, ClientQuery, ClientStep, Comparison,
    CompiledError, Error, Estimate, Feature, ImportError, LabelRule, Link, Manifest, ManifestError,
    Metric, MinimumCaps, Model, ModelError, Options, OptionsError, Output, PlanError, Precision,
    Prediction, Report, Reveal, Schema, Server, ServerQuery, ServerStep, Session, Size, Unseen,
    Validation, estimate,
};
use silentwood_core::grid::Grid;
use zeroize::Zeroizing;

use crate::{Shared, Unwinds, is};

fn compiled_error_variants(this: CompiledError) {
    match this {
        CompiledError::Damaged => {}
        CompiledError::UnknownVersion { version } => is::<u32>(version),
        CompiledError::Invalid { cause } => is::<String>(cause),
        _ => {}
    }
}

implements!(CompiledError: Shared, Debug, std::error::Error, Display, Unwinds);
implements!(ModelError: From<CompiledError>);

fn import_error_variants(this: ImportError) {
    match this {
        ImportError::Unrecognised => {}
        ImportError::Unsupported { what, remedy } => is::<(String, &'static str)>((what, remedy)),
        ImportError::Invalid(a) => is::<Invalid>(a),
        _ => {}
    }
}

implements!(ImportError: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, From<Invalid>, Unwinds);
implements!(ModelError: From<ImportError>);

const _: fn(&[u8], &Options) -> Result<Model, ModelError> = Model::load;
const _: fn(&[u8], &Options) -> Result<Schema, ModelError> = Model::read_schema;
const _: fn(&Model) -> &Schema = Model::schema;
const _: fn(&Model) -> &Manifest = Model::manifest;
const _: fn(&Model) -> &Report = Model::report;
const _: fn(&Model, &[f64]) -> Prediction = Model::predict;
const _: fn(&Model) -> Vec<u8> = Model::compile;
implements!(Model: Shared, Debug, Unwinds);

fn model_error_variants(this: ModelError) {
    match this {
        ModelError::Import(a) => is::<ImportError>(a),
        ModelError::Compiled(a) => is::<CompiledError>(a),
        ModelError::OptionsAreFixed { option } => is::<&'static str>(option),
        ModelError::Options(a) => is::<OptionsError>(a),
        ModelError::Plan(a) => is::<PlanError>(a),
        _ => {}
    }
}

implements!(ModelError: Shared, Debug, std::error::Error, Display, From<ImportError>, From<CompiledError>, From<OptionsError>, From<PlanError>, Unwinds);

fn options_fields(this: Options) {
    let _: Option<Comparison> = this.comparison;
    let _: Option<u32> = this.quantize;
    let _: Option<f64> = this.cluster;
    let _: Option<f64> = this.cluster_tolerance;
    let _: Option<Validation> = this.validation;
    let _: Option<f64> = this.missing_value;
    let _: bool = this.all_trees;
    let _: bool = this.category_codes;
    let _: MinimumCaps = this.minimum_caps;
    let _: Option<Reveal> = this.reveal;
    let _: Option<f64> = this.decision_threshold;
}

implements!(Options: Shared, Clone, Debug, Default, Unwinds);

fn options_error_variants(this: OptionsError) {
    match this {
        OptionsError::OutOfRange { option, value, allowed } => {
            is::<(&'static str, f64, &'static str)>((option, value, allowed))
        }
        OptionsError::NoValidation { option } => is::<&'static str>(option),
        OptionsError::ToleranceWithoutClustering => {}
        OptionsError::RowLength { row, found, features } => {
            is::<(usize, usize, usize)>((row, found, features))
        }
        OptionsError::LabelCount { found, expected } => is::<(usize, usize)>((found, expected)),
        OptionsError::UnknownClass { row, classes } => is::<(usize, String)>((row, classes)),
        OptionsError::LabelNotNumber { row } => is::<usize>(row),
        OptionsError::TooManyCategories { feature, bits, highest_code } => {
            is::<(String, u32, u64)>((feature, bits, highest_code))
        }
        OptionsError::NoLabel => {}
        OptionsError::TooManyClasses { classes } => is::<usize>(classes),
        OptionsError::NotBinary { classes } => is::<usize>(classes),
        OptionsError::NoProbability => {}
        OptionsError::ThresholdOfTwoMargins => {}
        _ => {}
    }
}

implements!(OptionsError: Shared, Debug, std::error::Error, Display, Unwinds);
implements!(ModelError: From<OptionsError>);

const _: fn(Vec<Vec<f64>>, Vec<String>) -> Validation = Validation::new;
implements!(Validation: Shared, Clone, Debug, Unwinds);

fn label_rule_variants(this: LabelRule) {
    match this {
        LabelRule::Above(a) => is::<f64>(a),
        LabelRule::Largest => {}
        _ => {}
    }
}

const _: fn(LabelRule, &[f64]) -> usize = LabelRule::class;
implements!(LabelRule: Shared, Clone, Copy, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn link_variants(this: Link) {
    match this {
        Link::Identity => {}
        Link::Exp => {}
        Link::Sigmoid => {}
        Link::Softplus => {}
        Link::SignedSquare => {}
        Link::Step => {}
        Link::Sorted => {}
        Link::Expectiles => {}
        Link::MeanAndVariance => {}
        Link::Logistic => {}
        Link::Softmax => {}
        Link::Shares => {}
        _ => {}
    }
}

implements!(Link: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);

fn output_fields(this: Output) {
    let _: usize = this.margins;
    let _: bool = this.reports_margins;
    let _: f64 = this.scale;
    let _: Option<Link> = this.link;
    let _: Option<LabelRule> = this.label;
    let _: Vec<String> = this.classes;
}

const _: fn(&Output) -> Vec<String> = Output::columns;
const _: fn(&Output) -> Reveal = Output::reveal;
implements!(Output: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn prediction_fields(this: Prediction) {
    let _: Vec<f64> = this.margins;
    let _: Vec<f64> = this.probabilities;
    let _: Vec<f64> = this.values;
    let _: Option<String> = this.label;
}

implements!(Prediction: Shared, Clone, PartialEq, Debug, Unwinds);

fn reveal_variants(this: Reveal) {
    match this {
        Reveal::Scores => {}
        Reveal::Label => {}
        _ => {}
    }
}

implements!(Reveal: Shared, Clone, Copy, Debug, Default, PartialEq, Eq, Unwinds);

const _: fn(&Caps) -> Comparison = Caps::comparison;
const _: fn(&Caps) -> usize = Caps::thresholds;
const _: fn(&Caps) -> usize = Caps::width;
const _: fn(&Caps) -> usize = Caps::trees;
const _: fn(&Caps) -> usize = Caps::leaves;
const _: fn(&Caps) -> usize = Caps::block_size;
const _: fn(&Caps) -> f64 = Caps::score_range;
implements!(Caps: Shared, Clone, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);
implements!(MinimumCaps: From<&'static Caps>);

fn comparison_variants(this: Comparison) {
    match this {
        Comparison::Blind => {}
        Comparison::RangeCover => {}
        _ => {}
    }
}

implements!(Comparison: Shared, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);

const _: fn(&Manifest) -> &Schema = Manifest::schema;
const _: fn(&Manifest) -> &Caps = Manifest::caps;
const _: fn(&Manifest) -> usize = Manifest::rows_per_query;
const _: fn(&Manifest) -> usize = Manifest::round_trips;
const _: fn(&Manifest) -> Vec<u8> = Manifest::to_bytes;
const _: fn(&[u8]) -> Result<Manifest, ManifestError> = Manifest::from_bytes;
implements!(Manifest: Shared, Clone, Debug, Serialize, PartialEq, Unwinds);

fn manifest_error_variants(this: ManifestError) {
    match this {
        ManifestError::Version { found } => is::<u16>(found),
        ManifestError::Invalid { reason } => is::<String>(reason),
        ManifestError::Insecure => {}
        ManifestError::TooLarge { bytes } => is::<usize>(bytes),
        _ => {}
    }
}

implements!(ManifestError: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, Unwinds);
implements!(PlanError: From<ManifestError>);

fn minimum_caps_fields(this: MinimumCaps) {
    let _: usize = this.thresholds;
    let _: usize = this.width;
    let _: usize = this.trees;
    let _: usize = this.leaves;
    let _: usize = this.block_size;
    let _: f64 = this.score_range;
}

implements!(MinimumCaps: Shared, Clone, Debug, Default, PartialEq, From<&'static Caps>, Unwinds);

fn plan_error_variants(this: PlanError) {
    match this {
        PlanError::CapTooLow { cap } => is::<&'static str>(cap),
        PlanError::OtherComparison => {}
        PlanError::ScoreRange => {}
        PlanError::LabelRange { range_bits } => is::<i32>(range_bits),
        PlanError::NoLayout => {}
        PlanError::Manifest(a) => is::<ManifestError>(a),
        _ => {}
    }
}

implements!(PlanError: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, From<ManifestError>, Unwinds);
implements!(ModelError: From<PlanError>);

fn change_fields(this: Change) {
    let _: usize = this.thresholds_before;
    let _: usize = this.thresholds_after;
    let _: usize = this.rows;
    let _: usize = this.predictions_changed;
    let _: Option<Metric> = this.metric;
}

implements!(Change: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Display, Unwinds);

fn metric_variants(this: Metric) {
    match this {
        Metric::Accuracy { before, after } => is::<(f64, f64)>((before, after)),
        Metric::SquaredError { before, after } => is::<(f64, f64)>((before, after)),
        _ => {}
    }
}

implements!(Metric: Shared, Clone, Copy, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn report_fields(this: Report) {
    let _: Size = this.original;
    let _: Size = this.served;
    let _: Option<Change> = this.quantizing;
    let _: Option<Change> = this.clustering;
    let _: bool = this.has_decision_threshold;
}

implements!(Report: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn size_fields(this: Size) {
    let _: usize = this.trees;
    let _: usize = this.leaves;
    let _: usize = this.thresholds;
}

implements!(Size: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);

fn categories_fields(this: Categories) {
    let _: Vec<String> = this.names;
    let _: Unseen = this.unseen;
}

implements!(Categories: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn feature_fields(this: Feature) {
    let _: String = this.name;
    let _: Option<Categories> = this.categories;
}

implements!(Feature: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn precision_variants(this: Precision) {
    match this {
        Precision::Float32 => {}
        Precision::Float64 => {}
        Precision::Quantized(a) => is::<Grid>(a),
        _ => {}
    }
}

const _: fn(&Precision) -> u32 = Precision::bits;
implements!(Precision: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn schema_fields(this: Schema) {
    let _: Vec<Feature> = this.features;
    let _: bool = this.named;
    let _: Precision = this.precision;
    let _: Option<f64> = this.missing_value;
    let _: Output = this.output;
}

implements!(Schema: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);

fn unseen_variants(this: Unseen) {
    match this {
        Unseen::Refused => {}
        Unseen::Missing => {}
        _ => {}
    }
}

implements!(Unseen: Shared, Clone, Copy, Debug, PartialEq, Eq, Serialize, DeserializeOwned, Unwinds);

fn backend_kind_variants(this: BackendKind) {
    match this {
        BackendKind::Cpu => {}
        BackendKind::Cuda => {}
        _ => {}
    }
}

implements!(BackendKind: Shared, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, DeserializeOwned, FromStr<Err = &'static str>, Display, Unwinds);

const _: fn(&Manifest) -> Result<Client, Error> = Client::new;
const _: fn(&Manifest, &[u8]) -> Result<Client, Error> = Client::from_secret_bytes;
const _: fn(&Client) -> Zeroizing<Vec<u8>> = Client::to_secret_bytes;
const _: fn(&Client) -> &[u8] = Client::evaluation_keys;
const _: fn(&Client) -> &Manifest = Client::manifest;
const _: fn(&Client, &[Vec<f64>]) -> Result<(ClientQuery, Vec<u8>), Error> = Client::query;
const _: fn(&Client) -> bool = Client::prepare;
implements!(Client: Shared, Clone, Debug, Unwinds);

const _: fn(&ClientQuery) -> usize = ClientQuery::expected_bytes;
const _: fn(ClientQuery, &[u8]) -> Result<ClientStep, Error> = ClientQuery::step;
implements!(ClientQuery: Shared, Debug, Unwinds);

fn client_step_variants(this: ClientStep) {
    match this {
        ClientStep::Continue(a, b) => is::<(ClientQuery, Vec<u8>)>((a, b)),
        ClientStep::Done(a) => is::<Vec<Prediction>>(a),
    }
}

implements!(ClientStep: Shared, Unwinds);

fn error_variants(this: Error) {
    match this {
        Error::RowLength { expected, found } => is::<(usize, usize)>((expected, found)),
        Error::RowCount { most, found } => is::<(usize, usize)>((most, found)),
        Error::Version { found } => is::<u16>(found),
        Error::Unexpected => {}
        Error::ScoresWithheld => {}
        Error::Length { expected, found } => is::<(usize, usize)>((expected, found)),
        Error::Malformed { fault } => is::<&'static str>(fault),
        Error::KeysDoNotFit => {}
        Error::KeysDamaged => {}
        Error::Kernel { available } => is::<String>(available),
        Error::BackendUnavailable { reason } => is::<String>(reason),
        Error::BackendsDiffer { backend } => is::<BackendKind>(backend),
        Error::Backend { reason } => is::<String>(reason),
        _ => {}
    }
}

implements!(Error: Shared, Clone, Debug, PartialEq, Eq, std::error::Error, Display, Unwinds);

fn estimate_fields(this: Estimate) {
    let _: f64 = this.seconds_per_row;
    let _: usize = this.bytes_per_row;
    let _: usize = this.key_bytes;
    let _: usize = this.server_memory_bytes;
}

implements!(Estimate: Shared, Clone, Debug, Serialize, Unwinds);

const _: fn(&Manifest) -> Result<Estimate, Error> = estimate;

const _: fn(&Model) -> Result<Server, Error> = Server::new;
const _: fn(&Model, BackendKind) -> Result<Server, Error> = Server::with_backend;
const _: fn(&Server) -> &Manifest = Server::manifest;
const _: fn(&Server) -> usize = Server::key_bytes;
const _: fn(&Server, &[u8]) -> Result<Session, Error> = Server::session;
implements!(Server: Shared, Clone, Debug);

const _: fn(&ServerQuery) -> usize = ServerQuery::expected_bytes;
const _: fn(ServerQuery, &[u8]) -> Result<ServerStep, Error> = ServerQuery::step;
implements!(ServerQuery: Shared, Debug);

fn server_step_variants(this: ServerStep) {
    match this {
        ServerStep::Continue(a, b) => is::<(ServerQuery, Vec<u8>)>((a, b)),
        ServerStep::Done(a) => is::<Vec<u8>>(a),
    }
}

implements!(ServerStep: Shared);

const _: fn(&Session, usize) -> Result<ServerQuery, Error> = Session::query;
const _: fn(&Session) -> bool = Session::prepare;
const _: fn(&Session) -> usize = Session::memory_bytes;
implements!(Session: Shared, Clone, Debug);

const _: fn(&Grid, usize) -> Option<(f64, f64)> = Grid::range;
implements!(Grid: Shared, Clone, Debug, PartialEq, Serialize, DeserializeOwned, Unwinds);
