//! Random forests of any size.

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use silentwood::{Model, Options, Output, Schema};
use silentwood_core::forest::{Forest, Node, Split, Tree};
use silentwood_core::key::{self, KeySet};

const TREE_LEAVES: usize = 32;
/// The thresholds that a feature can have, as with XGBoost's default `max_bin`.
const BINS: u16 = 256;

/// Complete trees whose splits are uniform over features and bins, so they share fewer thresholds
/// than trained ones do.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Synthetic {
    /// At least this many, in all trees.
    pub leaves: usize,
    /// The columns.
    pub features: usize,
}

impl Synthetic {
    /// The same model every time.
    pub fn model(self) -> Result<Model> {
        self.model_with(&Options::default())
    }

    /// The same forest every time, with these options.
    pub fn model_with(self, options: &Options) -> Result<Model> {
        let mut rng = StdRng::seed_from_u64(1);
        let mut node = |n: usize| match n + 1 < TREE_LEAVES {
            true => Node::Split(Split {
                feature: rng.random_range(0..self.features),
                goes_right: KeySet::at_least(key::from_f32(rng.random_range(0..BINS).into())),
                left: 2 * n + 1,
                right: 2 * n + 2,
            }),
            false => Node::Leaf(vec![(0, rng.random_range(-0.01..0.01))]),
        };
        let tree = |_| Tree { nodes: (0..2 * TREE_LEAVES - 1).map(&mut node).collect() };
        let trees = (0..self.leaves.div_ceil(TREE_LEAVES)).map(tree).collect();
        let schema = Schema::numeric(self.features, Output::identity(1));
        Ok(Model::from_forest(Forest { schema, base: vec![0.0], trees }, options)?)
    }

    /// Rows that reach all over the trees.
    pub fn rows(self, count: usize) -> Vec<Vec<f64>> {
        let mut rng = StdRng::seed_from_u64(2);
        let row = |_| (0..self.features).map(|_| rng.random_range(0..BINS).into()).collect();
        (0..count).map(row).collect()
    }
}
