//! `silentwood inspect`: what a model costs, and what a client will learn of it.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use silentwood::{
    Advice, Comparison, Estimate, Explain, Manifest, ManifestHash, Model, Precision, Report,
    Reveal, Schema, SheetEstimate, Size, Unseen, Warning, estimate,
};

use crate::connection::{ConnectionArgs, NEED_A_SERVER};
use crate::console::{bytes, counted, print, printable};
use crate::owner::OwnerArgs;
use crate::rows::Dialect;
use crate::scoring;

/// The version of the JSON output. Later releases may add fields without raising it.
const JSON_VERSION: u32 = 1;

/// Show a model's sizes, its expected cost, and what a client will learn
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["model", "server"]))]
#[command(after_help = "Examples:
  silentwood inspect model.json
  silentwood inspect --server scores.example.com:7878 --json")]
pub struct Args {
    /// The file that the training library saved, or a compiled one
    #[arg(conflicts_with_all = &NEED_A_SERVER[..3])]
    model: Option<PathBuf>,
    /// Show this server's models, with their columns and categories
    #[arg(long, value_name = "HOST:PORT", conflicts_with_all = ["OwnerArgs", "Dialect"])]
    server: Option<String>,
    /// Write JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    owner: OwnerArgs,
    #[command(flatten)]
    dialect: Dialect,
    #[command(flatten)]
    connection: ConnectionArgs,
}

/// What `silentwood inspect` shows of one model: text by `Display`, or [JSON](Self::json).
#[derive(Debug)]
pub struct Inspection {
    manifest: Manifest,
    cost: Estimate,
    private: Option<Private>,
    /// Whether a server holds this client to a quota, if one was asked.
    has_quota: Option<bool>,
    explanation: Option<Box<Inspection>>,
}

/// What only the owner knows.
#[derive(Debug)]
struct Private {
    report: Report,
    warnings: Vec<Warning>,
    advice: Vec<Advice>,
}

pub fn run(args: Args) -> Result<()> {
    let Some(path) = &args.model else { return scoring::runtime()?.block_on(args.server()) };
    let inspection = Inspection::of_model(&args.owner.load(path, &args.dialect)?)?;
    if args.json { print(format_args!("{:#}", inspection.json())) } else { print(inspection) }
}

impl Args {
    async fn server(&self) -> Result<()> {
        let remote = self.connection.remote(self.server.as_deref().unwrap_or_default())?;
        let names = match &self.connection.name {
            Some(name) => vec![name.clone()],
            None => remote.models().await?.iter().map(|id| id.name().to_owned()).collect(),
        };
        let mut models = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let remote = remote.clone().model(name);
            let ((id, manifest), has_quota) = (remote.describe().await?, remote.has_quota().await?);
            let explanation = remote.describe_explanation(&id, &manifest).await?;
            let explanation = explanation.as_ref().map(Inspection::of_manifest).transpose()?;
            let inspection = Inspection {
                has_quota: Some(has_quota),
                explanation: explanation.map(Box::new),
                ..Inspection::of_manifest(&manifest)?
            };
            if self.json {
                let mut model = inspection.public_json();
                model["name"] = id.name().into();
                model["version"] = id.version().into();
                model["has_quota"] = has_quota.into();
                models.push(model);
            } else {
                print(format_args!("{}Model {id}\n", if index == 0 { "" } else { "\n" }))?;
                print(inspection)?;
            }
        }
        if self.json {
            print(format_args!(
                "{:#}",
                json!({ "format_version": JSON_VERSION, "models": models })
            ))?;
        } else if names.is_empty() {
            print("The server offers this client no model.")?;
        }
        Ok(())
    }
}

/// The main caps, in a phrase.
pub fn caps(manifest: &Manifest) -> String {
    let caps = manifest.caps();
    let (trees, leaves, thresholds) = (caps.trees(), caps.leaves(), caps.thresholds());
    format!("up to {trees} trees, {leaves} leaves and {thresholds} thresholds")
}

impl Inspection {
    /// The owner's view. It times a little work on the current rayon pool, and plans the
    /// alternatives to a costly model.
    pub fn of_model(model: &Model) -> Result<Self> {
        // An explanation follows its model's options, so no advice is about it alone.
        let explanation = model.explanation().map(|own| Self::advised(own, Vec::new()));
        let explanation = explanation.transpose()?.map(Box::new);
        Ok(Self { explanation, ..Self::advised(model, model.advice())? })
    }

    fn advised(model: &Model, advice: Vec<Advice>) -> Result<Self> {
        let (report, warnings) = (model.report().clone(), model.warnings().to_vec());
        let private = Private { report, warnings, advice };
        Ok(Self { private: Some(private), ..Self::of_manifest(model.manifest())? })
    }

    /// A client's view. It times a little work on the current rayon pool.
    pub fn of_manifest(manifest: &Manifest) -> Result<Self> {
        let cost = estimate(manifest)?;
        Ok(Self {
            manifest: manifest.clone(),
            cost,
            private: None,
            has_quota: None,
            explanation: None,
        })
    }

    /// What `--json` writes for a model file.
    pub fn json(&self) -> Value {
        let mut all = self.public_json();
        all["format_version"] = JSON_VERSION.into();
        if let Some(Private { report, warnings, advice }) = &self.private {
            all["private"] = json!(report);
            all["warnings"] = warnings.iter().map(ToString::to_string).collect();
            all["advice"] = json!(advice);
        }
        if let Some(size) = self.explanation_size() {
            all["private"]["explanation"] = json!(size);
        }
        all
    }

    fn explanation_size(&self) -> Option<Size> {
        Some(self.explanation.as_ref()?.private.as_ref()?.report.served)
    }

    fn public_json(&self) -> Value {
        let (manifest, caps) = (&self.manifest, self.manifest.caps());
        let mut all = json!({
            "outputs": manifest.schema().output_columns(),
            "reveal": format!("{:?}", manifest.schema().output.reveal()).to_lowercase(),
            "guard": manifest.schema().guard,
            "caps": {
                "thresholds": caps.thresholds(),
                "trees": caps.trees(),
                "leaves": caps.leaves(),
                "block_size": caps.block_size(),
                "width": caps.width(),
                "score_range": caps.score_range(),
            },
            "rows_per_query": manifest.rows_per_query(),
            "round_trips": manifest.round_trips(),
            "estimate": self.cost,
            "manifest": manifest,
            "manifest_hash": ManifestHash::of(manifest).to_string(),
        });
        if let Some(explanation) = &self.explanation {
            all["explanation"] = explanation.public_json();
            all["explanation"]["method"] = json!(explanation.manifest.schema().output.explains);
        }
        all
    }
}

impl Display for Inspection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Private { report, advice, .. }) = &self.private {
            private_text(f, report, self.explanation_size())?;
            if !advice.is_empty() {
                f.write_str("\n\nWhat would make a row cheaper, by the planner's estimate")?;
            }
            advice.iter().try_for_each(|advice| write!(f, "\n  {advice}"))?;
            f.write_str("\n\n")?;
        }
        defences_text(f, self.manifest.schema().guard, self.has_quota)?;
        public_text(f, &self.manifest, &self.cost)?;
        self.explanation.iter().try_for_each(|own| explanation_text(f, &own.manifest, &own.cost))
    }
}

fn defences_text(
    f: &mut fmt::Formatter<'_>,
    has_guard: bool,
    has_quota: Option<bool>,
) -> fmt::Result {
    f.write_str("If it is open beyond loopback")?;
    let guard = match has_guard {
        true => "on: it rejects malformed queries",
        false => {
            "none: a modified client reads nearly all thresholds from about 35 rows; see --guard"
        }
    };
    field(f, "guard", guard)?;
    let quota = match has_quota {
        Some(true) => "this client has one",
        Some(false) => "none for this client: enough results copy the model; see --rows-per-hour",
        None => "none unless it is served with --rows-per-hour: enough results copy the model",
    };
    field(f, "quota", quota)?;
    f.write_str("\n\n")
}

fn private_text(
    f: &mut fmt::Formatter<'_>,
    report: &Report,
    explanation: Option<Size>,
) -> fmt::Result {
    let size = |size: Size| {
        let leaves = if size.leaves == 1 { "leaf" } else { "leaves" };
        let (trees, thresholds) =
            (counted(size.trees, "tree"), counted(size.thresholds, "threshold"));
        format!("{trees}, {} {leaves}, {thresholds}", size.leaves)
    };
    f.write_str("Only the owner knows")?;
    field(f, "as trained", size(report.original))?;
    field(f, "as served", size(report.served))?;
    explanation.iter().try_for_each(|&own| field(f, "explanation", size(own)))?;
    for (name, change) in [("quantising", &report.quantizing), ("clustering", &report.clustering)] {
        change.iter().try_for_each(|change| field(f, name, change))?;
    }
    if report.has_decision_threshold {
        field(f, "decision", "by the owner's threshold, not the library's rule")?;
    }
    let rest = match explanation {
        Some(_) => "what contributions do not show of thresholds, leaf values and depths",
        None => "thresholds, leaf values, the base score, depths, the features in use",
    };
    field(f, "and", rest)
}

fn explanation_text(
    f: &mut fmt::Formatter<'_>,
    manifest: &Manifest,
    cost: &Estimate,
) -> fmt::Result {
    f.write_str("\n\nExpected cost of contributions")?;
    cost_text(f, manifest, cost)?;

    let Schema { features, output, .. } = manifest.schema();
    f.write_str(
        "\n\nA client that asks for them learns much more of the model than a score tells",
    )?;
    let (method, splits) = match output.explains {
        Some(Explain::Path) => ("along the path", "splits on its paths"),
        _ => ("exact TreeSHAP", "splits, on and off its paths"),
    };
    field(f, "method", method)?;
    let margins = counted(output.margins / (features.len() + 1), "margin");
    let features = counted(features.len(), "contribution");
    field(f, "for each row", format_args!("{features} and a baseline, for {margins}"))?;
    field(f, "which show", "the features in use: the others always contribute 0")?;
    field(f, "", "the mean margin in training, which is the baseline")?;
    field(f, "", format_args!("the effects of a row's {splits}, feature by feature"))?;
    field(f, "", "enough to copy the model from far fewer rows than scores take")?;
    field(f, "manifest hash", ManifestHash::of(manifest))?;
    field(f, "caps", caps(manifest))
}

fn cost_text(f: &mut fmt::Formatter<'_>, manifest: &Manifest, cost: &Estimate) -> fmt::Result {
    field(
        f,
        "per row",
        format_args!(
            "about {:.0} ms on {} of this machine, {} and {} round trips",
            1e3 * cost.seconds_per_row,
            counted(rayon::current_num_threads(), "thread"),
            bytes(cost.bytes_per_row as f64),
            manifest.round_trips()
        ),
    )?;
    field(f, "per query", format_args!("up to {}", counted(manifest.rows_per_query(), "row")))?;
    field(f, "keys", format_args!("{}, sent once", bytes(cost.key_bytes as f64)))?;
    field(f, "server memory", bytes(cost.server_memory_bytes as f64))?;
    match &cost.sheet {
        Some(sheet) => sheet_text(f, sheet),
        None => field(
            f,
            "many rows",
            "no sheets or tickets: they need the blind comparison and a smaller model",
        ),
    }
}

fn public_text(f: &mut fmt::Formatter<'_>, manifest: &Manifest, cost: &Estimate) -> fmt::Result {
    f.write_str("Expected cost")?;
    cost_text(f, manifest, cost)?;

    let (schema, limits) = (manifest.schema(), manifest.caps());
    let results = if schema.output.reveal() == Reveal::Label { "labels" } else { "results" };
    write!(f, "\n\nA client learns its own {results}, and")?;
    field(f, "manifest hash", ManifestHash::of(manifest))?;
    field(f, "outputs", printable(&schema.output_columns().join(", ")))?;
    if !schema.output.classes.is_empty() {
        field(f, "classes", names(&schema.output.classes))?;
    }
    if let Some(link) = schema.output.link {
        field(f, "link", format!("{link:?}").to_lowercase())?;
    }
    let is_blind = limits.comparison() == Comparison::Blind;
    let comparison = if is_blind { "blind" } else { "range-cover" };
    let is_exact = matches!(schema.precision, Precision::Float32 | Precision::Float64);
    let cells = if is_exact { "exact" } else { "quantised" };
    field(
        f,
        "comparison",
        format_args!("{comparison}, {cells}, {} bits", schema.precision.bits()),
    )?;
    if let Some(value) = schema.missing_value {
        field(f, "missing value", value)?;
    }
    field(f, "caps", caps(manifest))?;
    field(
        f,
        "",
        format_args!(
            "block size {}, width {}, margins within ±{}",
            limits.block_size(),
            limits.width(),
            limits.score_range()
        ),
    )?;
    let order = if schema.named { "by name" } else { "by position" };
    field(f, "columns", format_args!("{}, {order}", schema.features.len()))?;
    (0..schema.features.len()).try_for_each(|index| field(f, "", column(schema, index)))
}

fn sheet_text(f: &mut fmt::Formatter<'_>, sheet: &SheetEstimate) -> fmt::Result {
    let (rows, least, size) = (sheet.rows, sheet.least_rows, |count: usize| bytes(count as f64));
    let when = if least <= rows { format!("from {least} rows") } else { "only for tickets".into() };
    let (each, held) = (size(sheet.bytes / rows), size(sheet.server_memory_bytes));
    field(
        f,
        "many rows",
        format_args!(
            "{when}, a sheet of up to {rows}: {each} for each, and {held} more in the server"
        ),
    )?;
    let (spent, book) = (size(sheet.bytes_per_ticket), size(sheet.book_memory_bytes));
    if !sheet.has_tickets {
        return field(f, "tickets", format_args!("none: a book would take {book} in the client"));
    }
    field(
        f,
        "tickets",
        format_args!(
            "{spent} per row, after a sheet for each {rows}, which take {book} in the client"
        ),
    )
}

fn column(schema: &Schema, index: usize) -> String {
    let feature = &schema.features[index];
    let name = printable(&feature.name) + if feature.required { " (required)" } else { "" };
    let range = match &schema.precision {
        Precision::Quantized(grid) => grid.range(index),
        _ => None,
    };
    match (&feature.categories, range) {
        (Some(categories), _) if categories.unseen == Unseen::Hashed => {
            format!("{name}: any category, spelled exactly as in training")
        }
        (Some(categories), _)
            if categories.names.is_empty() && categories.unseen == Unseen::Other =>
        {
            format!("{name}: any category")
        }
        (Some(categories), _) if categories.names.is_empty() => format!("{name}: category codes"),
        (Some(categories), _) => {
            let others = match categories.unseen {
                Unseen::Missing => "missing",
                Unseen::Other => "one more category",
                _ => "refused",
            };
            format!("{name}: one of {}; others are {others}", names(&categories.names))
        }
        (None, Some((low, high))) => format!("{name}: clamped from {low} to {high}"),
        (None, None) => name,
    }
}

fn names(names: &[String]) -> String {
    names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

fn field(f: &mut fmt::Formatter<'_>, name: &str, value: impl Display) -> fmt::Result {
    write!(f, "\n  {name:<15}{value}")
}
