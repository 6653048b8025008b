//! `silentwood inspect`: what a model costs, and what a client will learn of it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use silentwood::{Comparison, Manifest, Precision, Reveal, Schema, Size, Unseen, estimate};

use crate::connection::ConnectionArgs;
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

pub fn run(args: Args) -> Result<()> {
    match &args.model {
        Some(path) => args.model(path),
        None => scoring::runtime()?.block_on(args.server()),
    }
}

impl Args {
    fn model(&self, path: &Path) -> Result<()> {
        let model = self.owner.load(path, &self.dialect)?;
        let report = model.report();
        if self.json {
            let mut all = public_json(model.manifest())?;
            all["format_version"] = JSON_VERSION.into();
            all["private"] = json!(report);
            return print(format_args!("{all:#}"));
        }
        let size = |size: Size| {
            let leaves = if size.leaves == 1 { "leaf" } else { "leaves" };
            let (trees, thresholds) =
                (counted(size.trees, "tree"), counted(size.thresholds, "threshold"));
            format!("{trees}, {} {leaves}, {thresholds}", size.leaves)
        };
        print("Only the owner knows")?;
        field("as trained", size(report.original))?;
        field("as served", size(report.served))?;
        for (name, change) in
            [("quantising", &report.quantizing), ("clustering", &report.clustering)]
        {
            change.iter().try_for_each(|change| field(name, change))?;
        }
        if report.has_decision_threshold {
            field("decision", "by the owner's threshold, not the library's rule")?;
        }
        field("and", "thresholds, leaf values, the base score, depths, the features in use")?;
        print("")?;
        public_text(model.manifest())
    }

    async fn server(&self) -> Result<()> {
        let remote = self.connection.remote(self.server.as_deref().unwrap_or_default())?;
        let names = match &self.connection.name {
            Some(name) => vec![name.clone()],
            None => remote.models().await?.iter().map(|id| id.name().to_owned()).collect(),
        };
        let mut models = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let (id, manifest) = remote.clone().model(name).describe().await?;
            if self.json {
                let mut model = public_json(&manifest)?;
                model["name"] = id.name().into();
                model["version"] = id.version().into();
                models.push(model);
            } else {
                print(format_args!("{}Model {id}\n", if index == 0 { "" } else { "\n" }))?;
                public_text(&manifest)?;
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

fn public_json(manifest: &Manifest) -> Result<Value> {
    let caps = manifest.caps();
    Ok(json!({
        "outputs": manifest.schema().output.columns(),
        "reveal": format!("{:?}", manifest.schema().output.reveal()).to_lowercase(),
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
        "estimate": estimate(manifest)?,
        "manifest": manifest,
    }))
}

fn public_text(manifest: &Manifest) -> Result<()> {
    let cost = estimate(manifest)?;
    print("Expected cost")?;
    field(
        "per row",
        format_args!(
            "about {:.0} ms on {} of this machine, {} and {} round trips",
            1e3 * cost.seconds_per_row,
            counted(rayon::current_num_threads(), "thread"),
            bytes(cost.bytes_per_row as f64),
            manifest.round_trips()
        ),
    )?;
    field("per query", format_args!("up to {}", counted(manifest.rows_per_query(), "row")))?;
    field("keys", format_args!("{}, sent once", bytes(cost.key_bytes as f64)))?;
    field("server memory", bytes(cost.server_memory_bytes as f64))?;

    let (schema, limits) = (manifest.schema(), manifest.caps());
    let results = if schema.output.reveal() == Reveal::Label { "labels" } else { "results" };
    print(format_args!("\nA client learns its own {results}, and"))?;
    field("outputs", schema.output.columns().join(", "))?;
    if !schema.output.classes.is_empty() {
        field("classes", names(&schema.output.classes))?;
    }
    if let Some(link) = schema.output.link {
        field("link", format!("{link:?}").to_lowercase())?;
    }
    let is_blind = limits.comparison() == Comparison::Blind;
    let comparison = if is_blind { "blind" } else { "range-cover" };
    let is_exact = matches!(schema.precision, Precision::Float32 | Precision::Float64);
    let cells = if is_exact { "exact" } else { "quantised" };
    field("comparison", format_args!("{comparison}, {cells}, {} bits", schema.precision.bits()))?;
    if let Some(value) = schema.missing_value {
        field("missing value", value)?;
    }
    field("caps", caps(manifest))?;
    field(
        "",
        format_args!(
            "block size {}, width {}, margins within ±{}",
            limits.block_size(),
            limits.width(),
            limits.score_range()
        ),
    )?;
    let order = if schema.named { "by name" } else { "by position" };
    field("columns", format_args!("{}, {order}", schema.features.len()))?;
    (0..schema.features.len()).try_for_each(|index| field("", column(schema, index)))
}

fn column(schema: &Schema, index: usize) -> String {
    let feature = &schema.features[index];
    let name = printable(&feature.name);
    let range = match &schema.precision {
        Precision::Quantized(grid) => grid.range(index),
        _ => None,
    };
    match (&feature.categories, range) {
        (Some(categories), _) if categories.unseen == Unseen::Hashed => {
            format!("{name}: any category, spelled exactly as in training")
        }
        (Some(categories), _) if categories.names.is_empty() => format!("{name}: category codes"),
        (Some(categories), _) => {
            let others = if categories.unseen == Unseen::Missing { "missing" } else { "refused" };
            format!("{name}: one of {}; others are {others}", names(&categories.names))
        }
        (None, Some((low, high))) => format!("{name}: clamped from {low} to {high}"),
        (None, None) => name,
    }
}

fn names(names: &[String]) -> String {
    names.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

fn field(name: &str, value: impl std::fmt::Display) -> Result<()> {
    print(format_args!("  {name:<15}{value}"))
}
