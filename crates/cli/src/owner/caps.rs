//! The flags that set the caps.

use std::path::PathBuf;

use anyhow::Result;
use silentwood::{MinimumCaps, Model, Options};

use super::{OwnerArgs, not_negative};
use crate::console;
use crate::rows::Dialect;

#[derive(clap::Args)]
pub struct CapsArgs {
    /// Take exactly the caps of this compiled file, so that clients see the same manifest
    #[arg(long, value_name = "FILE", conflicts_with = "Raised")]
    caps_from: Option<PathBuf>,
    #[command(flatten)]
    raised: Raised,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Raising the caps that clients see")]
struct Raised {
    /// Room for at least this many distinct thresholds
    #[arg(long, value_name = "N")]
    min_thresholds: Option<usize>,
    /// Room for at least this many trees
    #[arg(long, value_name = "N")]
    min_trees: Option<usize>,
    /// Room for at least this many leaves
    #[arg(long, value_name = "N")]
    min_leaves: Option<usize>,
    /// Room for a tree with at least this many leaves
    #[arg(long, value_name = "N")]
    min_block_size: Option<usize>,
    /// A layout at least this wide, for more thresholds on one feature
    #[arg(long, value_name = "N")]
    min_width: Option<usize>,
    /// Room for margins at least this far from zero
    #[arg(long, value_name = "MARGIN", value_parser = not_negative)]
    min_score_range: Option<f64>,
}

impl CapsArgs {
    /// Lets `load` make a model within these caps. Unless `options` say otherwise, it has an earlier
    /// model's comparison and guard, and reveals no more than that does.
    pub fn load(
        &self,
        mut options: Options,
        load: impl FnOnce(Options) -> Result<Model>,
    ) -> Result<Model> {
        let Some(path) = &self.caps_from else {
            options.minimum_caps = self.raised.caps();
            return load(options);
        };
        let earlier = OwnerArgs::default().load(path, &Dialect::default())?;
        let manifest = earlier.manifest();
        options.minimum_caps = manifest.caps().into();
        options.comparison.get_or_insert(manifest.caps().comparison());
        options.reveal.get_or_insert(manifest.schema().output.reveal());
        options.guard |= manifest.schema().guard;

        let model = load(options)?;
        if manifest != model.manifest() {
            console::warn(
                "the caps are the same, but the columns, outputs or options are not, so clients \
                 will see another manifest",
            );
        }
        if earlier.report().has_decision_threshold && !model.report().has_decision_threshold {
            console::warn("the earlier model has a --decision-threshold, and this one has none");
        }
        match [&earlier, &model].map(|model| model.explanation().map(Model::manifest)) {
            [Some(_), None] => {
                console::warn("the earlier model has --explain, and this one has not")
            }
            [Some(before), Some(now)] if before != now => console::warn(
                "an explanation has caps of its own, so clients that ask for contributions will \
                 see another manifest",
            ),
            _ => {}
        }
        Ok(model)
    }
}

impl Raised {
    fn caps(&self) -> MinimumCaps {
        let mut caps = MinimumCaps::default();
        caps.thresholds = self.min_thresholds.unwrap_or_default();
        caps.trees = self.min_trees.unwrap_or_default();
        caps.leaves = self.min_leaves.unwrap_or_default();
        caps.block_size = self.min_block_size.unwrap_or_default();
        caps.width = self.min_width.unwrap_or_default();
        caps.score_range = self.min_score_range.unwrap_or_default();
        caps
    }
}
