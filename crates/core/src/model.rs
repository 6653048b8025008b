//! The owner's model: a forest of any format, with the options applied and a plan made.

use std::borrow::Cow;
use std::fmt;

use crate::advice::{self, Advice};
use crate::binding::Problem;
use crate::compiled::{self, CompiledError, Contents};
use crate::contributions::explanation_schema;
use crate::covered::Covered;
use crate::forest::Forest;
use crate::import::{self, ImportError, ImportOptions, Imported};
use crate::layout::{Caps, Manifest, ManifestError};
use crate::limits::{self, Invalid};
use crate::options::{Options, OptionsError};
use crate::output::{Explain, Prediction, Reveal};
use crate::plan::{MinimumCaps, Plan, PlanError};
use crate::quantize::quantize;
use crate::report::{Report, Size};
use crate::schema::Schema;
use crate::warning::Warning;
use crate::{decision, explain, fold, lossy, simplify};

/// A forest that is ready to serve.
pub struct Model {
    forest: Forest,
    plan: Plan,
    report: Report,
    warnings: Vec<Warning>,
    /// Whether the owner or a compiled file had a say in the caps.
    caps_were_given: bool,
    explanation: Option<Box<Model>>,
}

/// Why a model could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The file is not a model that can be served.
    #[error(transparent)]
    Import(#[from] ImportError),
    /// The file is a compiled model, but cannot be read.
    #[error(transparent)]
    Compiled(#[from] CompiledError),
    /// An option was set for a compiled model.
    #[error(
        "a compiled model has fixed its options, so the {option} option cannot be set; \
         leave it out, or compile the original model again"
    )]
    OptionsAreFixed {
        /// One of the options that were set.
        option: &'static str,
    },
    /// The options do not fit each other, the model or the validation rows.
    #[error(transparent)]
    Options(#[from] OptionsError),
    /// No plan fits the forest and the caps.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// [`PlanError::CapTooLow`], as [`Model::load_or_explain`] gives it.
    #[error(
        "the model does not fit the given caps: its {cap} would have to be higher; {}",
        shortfall(given, needed)
    )]
    #[non_exhaustive]
    NeedsCaps {
        /// The cap that stopped it.
        cap: &'static str,
        /// The caps that it was asked to keep.
        given: Box<Caps>,
        /// The caps that it gets when none are given.
        needed: Box<Caps>,
    },
}

impl ModelError {
    fn without_count(self) -> Self {
        match self {
            Self::Import(error) => error.without_count().into(),
            other => other,
        }
    }

    /// The derived forest's limits mean nothing to the owner, who needs another method or model.
    fn of_explanation(self, method: Explain) -> Self {
        match self {
            Self::Import(ImportError::Invalid(Invalid::TooLarge { .. }))
            | Self::Plan(PlanError::NoLayout)
            | Self::Plan(PlanError::Manifest(ManifestError::TooLarge { .. })) => {
                OptionsError::ExplanationTooLarge { method }.into()
            }
            other => other,
        }
    }
}

/// The caps that are higher in `needed`, as the flags that raise them.
fn shortfall(given: &Caps, needed: &Caps) -> String {
    let flags = |caps: &Caps| {
        [
            ("thresholds", caps.thresholds() as f64),
            ("trees", caps.trees() as f64),
            ("leaves", caps.leaves() as f64),
            ("block-size", caps.block_size() as f64),
            ("width", caps.width() as f64),
            ("score-range", caps.score_range()),
        ]
    };
    let higher: Vec<_> = std::iter::zip(flags(given), flags(needed))
        .filter(|((_, given), (_, needed))| needed > given)
        .map(|((cap, given), (_, needed))| format!("--min-{cap} {needed} (now {given})"))
        .collect();
    match higher.is_empty() {
        true => "caps as high hold it in another layout, so compile it with caps of its own".into(),
        false => format!("compile it with caps of its own, which are {}", higher.join(", ")),
    }
}

impl Model {
    /// Loads the file that a training library saved, or one made by [`Model::compile`].
    ///
    /// The format is recognised by content. A compiled model takes only the default options.
    pub fn load(bytes: &[u8], options: &Options) -> Result<Self, ModelError> {
        Self::read(bytes, options).map_err(ModelError::without_count)
    }

    /// Like [`Model::load`], but a refusal has the figures that a person needs to mend it.
    ///
    /// A limit that is passed may give [`Invalid::TooMany`], with the model's count. Caps that are
    /// too low give [`ModelError::NeedsCaps`], which takes a second plan to find.
    pub fn load_or_explain(bytes: &[u8], options: &Options) -> Result<Self, ModelError> {
        explained(options, |options| Self::read(bytes, options))
    }

    fn read(bytes: &[u8], options: &Options) -> Result<Self, ModelError> {
        if !compiled::is_compiled(bytes) {
            let Imported { forest, warnings, .. } = import_forest(bytes, options)?;
            let covered = options.explain.map(|_| import::covered(bytes, &choices(options)));
            let covered = covered.transpose()?.flatten();
            return Ok(Self { warnings, ..Self::new(forest, covered, options)? });
        }
        Self::from_contents(read_compiled(bytes, options)?)
    }

    fn from_contents(contents: Contents) -> Result<Self, ModelError> {
        let Contents { forest, caps, report, explanation } = contents;
        let forest = forest.into_owned();
        let plan = Plan::new(&forest, caps.comparison(), &MinimumCaps::from(&caps))?;
        let explanation = explanation.map(|contents| Self::from_contents(*contents).map(Box::new));
        let explanation = explanation.transpose()?;
        Ok(Self { forest, plan, report, warnings: Vec::new(), caps_were_given: true, explanation })
    }

    /// The most bytes that a model file may have, given its first 64 or more.
    pub fn size_limit(start: &[u8]) -> usize {
        if compiled::is_compiled(start) { compiled::MAX_BYTES } else { limits::FILE_BYTES }
    }

    /// The columns and outputs of a model file, with which to read its validation rows.
    pub fn read_schema(bytes: &[u8], options: &Options) -> Result<Schema, ModelError> {
        Ok(match compiled::is_compiled(bytes) {
            true => read_compiled(bytes, options)?.forest.into_owned().schema,
            false => {
                import_forest(bytes, options).map_err(ModelError::without_count)?.forest.schema
            }
        })
    }

    /// Prepares a forest with exact keys as [`Model::load`] prepares an imported one.
    #[doc(hidden)]
    pub fn from_forest(forest: Forest, options: &Options) -> Result<Self, ModelError> {
        Self::new(forest, None, options)
    }

    fn new(
        forest: Forest,
        covered: Option<Covered>,
        options: &Options,
    ) -> Result<Self, ModelError> {
        let Some(method) = options.explain else { return Self::planned(forest, options) };
        options.check()?;
        let covered = covered.ok_or(OptionsError::NoCovers)?;
        let model = Self::planned(forest, options)?;
        let explanation = model.explain(covered, method, options);
        let explanation = explanation.map_err(|error| error.of_explanation(method))?;
        Ok(Self { explanation: Some(explanation.into()), ..model })
    }

    /// The explanation, given the trees that this model was made of.
    fn explain(
        &self,
        mut covered: Covered,
        method: Explain,
        options: &Options,
    ) -> Result<Self, ModelError> {
        let schema = explanation_schema(self.schema(), method);
        let count = schema.output.margins;
        if count > limits::CONTRIBUTIONS {
            return Err(OptionsError::TooManyContributions { count }.into());
        }
        // The same rows give the same grid, so contributions add up to the margins that are served.
        if let (Some(bits), Some(validation)) = (options.quantize, &options.validation) {
            covered.forest.schema.missing_value = schema.missing_value;
            quantize(&mut covered.forest, bits, &validation.rows)?;
        }
        let forest = explain::derive(&covered, method, schema).map_err(ImportError::from)?;
        let Options { comparison, guard, .. } = *options;
        Self::planned(forest, &Options { comparison, guard, ..Options::default() })
    }

    fn planned(mut forest: Forest, options: &Options) -> Result<Self, ModelError> {
        forest.validate().map_err(ImportError::from)?;
        if let Some(value) = options.missing_value.filter(|value| !value.is_nan()) {
            forest.schema.missing_value = Some(value);
        }
        options.check()?;
        forest.schema.guard = options.guard;
        decision::set_rule(&mut forest, options)?;
        let report = lossy::apply(&mut forest, options)?;
        simplify::simplify(&mut forest);
        let mut minimum = options.minimum_caps.clone();
        if options.reveal == Some(Reveal::Label) {
            minimum.score_range = minimum.score_range.max(decision::hide_scores(&mut forest));
        }
        // Merged leaves are sums, which could leave the range that a compiled file accepts.
        forest.validate().map_err(ImportError::from)?;
        let report = Report {
            served: Size::of(&forest),
            has_decision_threshold: options.decision_threshold.is_some(),
            ..report
        };
        let comparison = options.comparison.unwrap_or_default();
        let plan = Plan::new(&forest, comparison, &minimum)?;
        let caps_were_given = options.minimum_caps != MinimumCaps::default();
        Ok(Self { forest, plan, report, warnings: Vec::new(), caps_were_given, explanation: None })
    }

    /// The model's columns and outputs.
    pub fn schema(&self) -> &Schema {
        &self.forest.schema
    }

    /// Everything that a client learns about the model.
    pub fn manifest(&self) -> &Manifest {
        self.plan.manifest()
    }

    /// The model's true size, and what the lossy options changed.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// What the model's file leaves in doubt, which its owner must be shown. A compiled model has
    /// none: compiling settled them.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The model of this one's contributions, if the owner chose [`Options::explain`].
    ///
    /// It takes the same rows, has a manifest of its own, and is served like any other model.
    /// [`Contributions`](crate::contributions::Contributions) reads its predictions.
    pub fn explanation(&self) -> Option<&Model> {
        self.explanation.as_deref()
    }

    /// What would make a row cheaper, and by how much. Empty unless the model is costly.
    ///
    /// It plans each alternative, and so takes a few times as long as loading the model.
    pub fn advice(&self) -> Vec<Advice> {
        advice::advise(&self.forest, self.manifest(), self.caps_were_given)
    }

    /// The clear-text prediction for a row, with NaN for a missing cell and codes for categories.
    ///
    /// # Panics
    ///
    /// Unless the row has one cell per feature.
    pub fn predict(&self, row: &[f64]) -> Prediction {
        assert_eq!(row.len(), self.schema().features.len(), "a row needs one cell per feature");
        self.forest.predict(row)
    }

    /// Like [`Model::predict`], but a row of another length is an error.
    pub fn try_predict(&self, row: &[f64]) -> Result<Prediction, Problem> {
        let (found, expected) = (row.len(), self.schema().features.len());
        if found != expected {
            return Err(Problem::RowLength { found, expected });
        }
        Ok(self.forest.predict(row))
    }

    /// A file that fixes the forest, the options and the caps. It is as secret as the model.
    pub fn compile(&self) -> Vec<u8> {
        compiled::write(&self.contents())
    }

    fn contents(&self) -> Contents<'_> {
        Contents {
            caps: self.manifest().caps().clone(),
            report: self.report.clone(),
            forest: Cow::Borrowed(&self.forest),
            explanation: self.explanation().map(|explanation| explanation.contents().into()),
        }
    }

    /// The forest as served.
    #[doc(hidden)]
    pub fn forest(&self) -> &Forest {
        &self.forest
    }
}

/// How a model is evaluated under encryption. As a method, it would be stable API of `silentwood`.
pub fn plan_of(model: &Model) -> &Plan {
    &model.plan
}

/// Shows only what clients see too.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("manifest", self.manifest()).finish_non_exhaustive()
    }
}

/// Prepares a forest that no file holds, as [`Model::load_or_explain`] does an imported one.
///
/// `covered` is for [`Options::explain`], and has the same columns and number of margins.
pub fn prepare(
    forest: &Forest,
    covered: Option<&Covered>,
    options: &Options,
) -> Result<Model, ModelError> {
    let shape = |forest: &Forest| (forest.schema.features.len(), forest.base.len());
    let fits = covered.is_none_or(|covered| shape(covered.forest()) == shape(forest));
    limits::require(fits, "its covers do not fit its trees").map_err(ImportError::from)?;
    explained(options, |options| {
        let mut forest = forest.clone();
        if options.category_codes {
            fold::withhold_names(&mut forest.schema);
        }
        Model::new(forest, covered.cloned(), options)
    })
}

/// Finds the caps that a model needs, if the given ones are too low.
fn explained(
    options: &Options,
    load: impl Fn(&Options) -> Result<Model, ModelError>,
) -> Result<Model, ModelError> {
    match (load(options), &options.minimum_caps.exactly) {
        (Err(ModelError::Plan(PlanError::CapTooLow { cap })), Some(given)) => {
            let uncapped =
                Options { minimum_caps: MinimumCaps::default(), explain: None, ..options.clone() };
            let needed = load(&uncapped)?.manifest().caps().clone();
            Err(ModelError::NeedsCaps { cap, given: given.clone().into(), needed: needed.into() })
        }
        (outcome, _) => outcome,
    }
}

fn import_forest(bytes: &[u8], options: &Options) -> Result<Imported, ModelError> {
    options.check()?;
    Ok(import::read(bytes, &choices(options))?)
}

fn choices(&Options { all_trees, category_codes, .. }: &Options) -> ImportOptions {
    ImportOptions { all_trees, category_codes }
}

fn read_compiled(bytes: &[u8], options: &Options) -> Result<Contents<'static>, ModelError> {
    if let Some(option) = options.any_set() {
        return Err(ModelError::OptionsAreFixed { option });
    }
    Ok(compiled::read(bytes)?)
}

#[cfg(test)]
mod tests;
