//! The owner's options, and loading a model with them.

mod caps;
mod flags;
mod progress;
mod validation;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use silentwood::{
    Comparison, Explain, Model, ModelError, Options, OptionsError, Reveal, Schema, Validation,
};

pub use self::caps::CapsArgs;
pub use self::flags::OwnerFlags;
use crate::rows::Dialect;
use crate::{Usage, console};

/// Gives the validation rows for a model's columns.
pub type ValidationRows<'a> = &'a dyn Fn(&Schema) -> Result<Validation>;

/// The options that go with a model file.
#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Owner's options")]
pub struct OwnerArgs {
    /// How cells are compared with thresholds [default: blind]
    #[arg(long, value_name = "METHOD")]
    comparison: Option<Method>,
    /// Shorten cells to this many bits over their range in the validation file (lossy)
    #[arg(long, value_name = "BITS", requires = "validation")]
    #[arg(value_parser = PossibleValuesParser::new(["32", "16", "8"]).try_map(|bits| bits.parse::<u32>()))]
    quantize: Option<u32>,
    /// Merge thresholds within this share of their range while the validation metric holds (lossy)
    #[arg(long, value_name = "INTENSITY", requires = "validation", value_parser = share)]
    cluster: Option<f64>,
    /// The accuracy that clustering may lose, or the share by which squared error may grow [default: 0]
    #[arg(long, value_name = "LOSS", requires = "cluster", value_parser = not_negative)]
    cluster_tolerance: Option<f64>,
    /// Rows that training did not see, with their labels, for --quantize and --cluster
    #[arg(long, value_name = "FILE.csv")]
    pub validation: Option<PathBuf>,
    /// The validation file's label column; repeat it for several targets [default: label]
    #[arg(long, value_name = "COLUMN", requires = "validation")]
    label: Vec<String>,
    /// A number that stands for a missing cell, such as -999
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, value_parser = not_infinite)]
    missing: Option<f64>,
    /// Use all trees of a model that stopped early, not only those up to its best iteration
    #[arg(long)]
    all_trees: bool,
    /// What a client learns of each row [default: scores]
    #[arg(long, value_name = "WHAT")]
    reveal: Option<Revealed>,
    /// Answer with the second of two classes where its probability is above this [default: the library's rule]
    #[arg(long, value_name = "PROBABILITY", value_parser = probability)]
    decision_threshold: Option<f64>,
    /// Reject malformed queries: a reply opens only if the message before it was well formed
    #[arg(long)]
    guard: bool,
    /// Let clients ask what each feature contributed, which tells them much more of the model than scores do
    #[arg(long, value_name = "METHOD")]
    explain: Option<Explained>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// Three round trips, and the least computation
    Blind,
    /// Two round trips, and far more computation
    RangeCover,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Revealed {
    /// The margins, and the probabilities, values and label that follow from them
    Scores,
    /// The class, and nothing more
    Label,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Explained {
    /// The training library's exact TreeSHAP values
    Shap,
    /// The change in the mean at each split of the row's path, for trees too deep for the other
    Path,
}

impl OwnerArgs {
    /// Loads a model, and reports what the lossy options changed.
    pub fn load(&self, path: &Path, dialect: &Dialect) -> Result<Model> {
        self.load_with(path, dialect, self.options(dialect.category_codes))
    }

    /// Loads a model for a command that also reads rows. `--category-codes` describes those, so it
    /// is no error with a compiled model.
    pub fn load_for_rows(&self, path: &Path, dialect: &Dialect) -> Result<Model> {
        match self.load(path, dialect) {
            Err(error) if error.is::<Usage>() && dialect.category_codes => {
                self.load_with(path, dialect, self.options(false))
            }
            outcome => outcome,
        }
    }

    pub fn options(&self, category_codes: bool) -> Options {
        let mut options = Options::default();
        options.comparison = self.comparison.map(|method| match method {
            Method::Blind => Comparison::Blind,
            Method::RangeCover => Comparison::RangeCover,
        });
        options.reveal = self.reveal.map(|revealed| match revealed {
            Revealed::Scores => Reveal::Scores,
            Revealed::Label => Reveal::Label,
        });
        options.explain = self.explain.map(|explained| match explained {
            Explained::Shap => Explain::Shap,
            Explained::Path => Explain::Path,
        });
        options.decision_threshold = self.decision_threshold;
        options.guard = self.guard;
        options.quantize = self.quantize;
        options.cluster = self.cluster;
        options.cluster_tolerance = self.cluster_tolerance;
        options.missing_value = self.missing;
        options.all_trees = self.all_trees;
        options.category_codes = category_codes;
        options
    }

    /// Loads a model with these options, and shows its warnings and report.
    pub fn load_with(&self, path: &Path, dialect: &Dialect, options: Options) -> Result<Model> {
        let name = path.display().to_string();
        let model = self.load_bytes(&name, &read_model(path)?, dialect, options, None)?;
        for warning in model.warnings() {
            console::warn(format_args!("{name}: {warning}"));
        }
        let report = model.report();
        if let Some(change) = report.quantizing.as_ref().filter(|_| self.quantize.is_some()) {
            console::say(format_args!("{name}: quantising: {change}"));
        }
        if let Some(change) = report.clustering.as_ref().filter(|_| self.cluster.is_some()) {
            console::say(format_args!("{name}: clustering: {change}"));
        }
        Ok(model)
    }

    fn load_bytes(
        &self,
        name: &str,
        bytes: &[u8],
        dialect: &Dialect,
        mut options: Options,
        rows: Option<ValidationRows>,
    ) -> Result<Model> {
        // A file without a schema is refused below, where the refusal has its figures.
        if rows.is_some() || self.validation.is_some() {
            // No rows yet, so that a compiled model refuses the option before any are read.
            options.validation = Some(Validation::new(Vec::new(), Vec::new()));
            if let Ok(schema) = Model::read_schema(bytes, &options) {
                options.validation = self.read_validation(&schema, dialect, rows)?;
            }
        }
        let load = |options: &Options| Model::load_or_explain(bytes, options);
        progress::showing(name, options, load).map_err(|error| match error {
            ModelError::OptionsAreFixed { .. } => anyhow::Error::new(Usage(format!(
                "{name} is compiled, so its options and caps are fixed; leave them out, or \
                 compile the original model again"
            ))),
            ModelError::Options(
                error @ (OptionsError::GuardedRangeCover | OptionsError::ExplainedLabel),
            ) => anyhow::Error::new(Usage(error.to_string())),
            error => anyhow::Error::new(error).context(name.to_owned()),
        })
    }

    fn read_validation(
        &self,
        schema: &Schema,
        dialect: &Dialect,
        rows: Option<ValidationRows>,
    ) -> Result<Option<Validation>> {
        let needs_labels = self.cluster.is_some();
        let from_file = |path| validation::read(&self.label, path, schema, dialect, needs_labels);
        let in_memory = rows.map(|rows| rows(schema));
        let read = in_memory.or_else(|| self.validation.as_deref().map(from_file)).transpose()?;
        if read.is_some() && self.quantize.is_none() && self.cluster.is_none() {
            console::warn("--validation has no effect without --quantize or --cluster");
        }
        Ok(read)
    }
}

/// Reads a model file, but no more of it than a model may take.
fn read_model(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let mut bytes = Vec::new();
        (&file).take(64).read_to_end(&mut bytes)?;
        let limit = Model::size_limit(&bytes) as u64;
        let mut size = file.metadata()?.len();
        if size <= limit {
            // A pipe has no length.
            file.take(limit).read_to_end(&mut bytes)?;
            size = bytes.len() as u64;
        }
        ensure!(
            size <= limit,
            "its {size} bytes are over the limit of {} MiB; train fewer trees (n_estimators) or \
             smaller ones (max_depth, min_samples_leaf)",
            limit >> 20
        );
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read the model {}", path.display()))
}

fn share(text: &str) -> Result<f64, &'static str> {
    number(text, |value| (0.0..=1.0).contains(&value), "expected a number from 0 to 1")
}

fn probability(text: &str) -> Result<f64, &'static str> {
    number(
        text,
        |value| (1e-6..=0.999_999).contains(&value),
        "expected a number from 0.000001 to 0.999999",
    )
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    number(text, |value| (0.0..f64::INFINITY).contains(&value), "expected a number, 0 or more")
}

fn not_infinite(text: &str) -> Result<f64, &'static str> {
    number(text, |value| !value.is_infinite(), "expected a number such as -999")
}

fn number(text: &str, fits: fn(f64) -> bool, expected: &'static str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| fits(value)).ok_or(expected)
}
