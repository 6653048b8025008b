//! The nodes' sums of hessians. They are read in a pass of their own, which scoring never makes.

use serde::Deserialize;

use crate::import::values::Float;

#[derive(Deserialize)]
pub(in crate::import) struct Covers {
    learner: Learner,
}

#[derive(Deserialize)]
struct Learner {
    gradient_booster: Booster,
}

#[derive(Deserialize)]
struct Booster {
    model: Option<Ensemble>,
    gbtree: Option<Box<Booster>>,
}

#[derive(Deserialize)]
struct Ensemble {
    #[serde(default)]
    trees: Vec<Tree>,
}

#[derive(Deserialize)]
struct Tree {
    id: Option<usize>,
    #[serde(default)]
    sum_hessian: Vec<Float>,
}

impl Covers {
    /// Each tree's covers by the number of the node, in the order of the trees' own numbers.
    pub(super) fn by_tree(self) -> impl Iterator<Item = Vec<f64>> {
        let Booster { model, gbtree } = self.learner.gradient_booster;
        let ensemble = model.or(gbtree.and_then(|inner| inner.model));
        let mut trees = ensemble.map_or(Vec::new(), |ensemble| ensemble.trees);
        trees.sort_by_key(|tree| tree.id);
        trees.into_iter().map(|tree| tree.sum_hessian.iter().map(|sum| sum.0.into()).collect())
    }
}
