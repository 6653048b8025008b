//! Collects the derived forest, and stops as soon as it passes a limit.

use crate::contributions::position;
use crate::forest::{Forest, Node, Tally, Tree};
use crate::limits::{self, Invalid, at_most};
use crate::schema::Schema;

pub(super) type Amounts = Vec<(usize, f64)>;

pub(super) struct Sink {
    forest: Forest,
    tally: Tally,
    /// The leaf in the making.
    pub sums: Sums,
}

/// Adds up a few of many margins, in time that does not depend on how many there are.
pub(super) struct Sums {
    all: Vec<f64>,
    touched: Vec<usize>,
}

impl Sink {
    pub fn new(schema: Schema) -> Self {
        let zeros = vec![0.0; schema.output.margins];
        let sums = Sums { all: zeros.clone(), touched: Vec::new() };
        let forest = Forest { schema, base: zeros, trees: Vec::new() };
        Self { forest, tally: Tally::default(), sums }
    }

    pub fn features(&self) -> usize {
        self.forest.schema.features.len()
    }

    pub fn add_to_baselines(&mut self, amounts: impl IntoIterator<Item = (usize, f64)>) {
        let features = self.features();
        for (margin, amount) in amounts {
            self.forest.base[position(features, margin, features)] += amount;
        }
    }

    /// Adds a multiple of some amounts of the explained forest to a feature's contributions.
    pub fn credit(&mut self, feature: usize, factor: f64, amounts: &[(usize, f64)]) {
        let features = self.features();
        for &(margin, amount) in amounts {
            self.sums.add(position(features, margin, feature), factor * amount);
        }
    }

    /// Counts a node of the next tree.
    pub fn counted(&mut self, node: Node) -> Result<Node, Invalid> {
        self.tally.add(&node, &self.forest.schema)?;
        Ok(node)
    }

    pub fn add_tree(&mut self, mut nodes: Vec<Node>) -> Result<(), Invalid> {
        nodes.shrink_to_fit();
        self.forest.trees.push(Tree { nodes });
        at_most(self.forest.trees.len(), limits::TREES, "trees")
    }

    pub fn finish(self) -> Forest {
        self.forest
    }
}

impl Sums {
    pub fn add(&mut self, margin: usize, amount: f64) {
        if self.all[margin] == 0.0 {
            self.touched.push(margin);
        }
        self.all[margin] += amount;
    }

    /// The sums that are not zero, by ascending margin. All start again from zero.
    pub fn take(&mut self) -> Amounts {
        self.touched.sort_unstable();
        let mut amounts = Vec::with_capacity(self.touched.len());
        let sums = self.touched.drain(..).map(|at| (at, std::mem::take(&mut self.all[at])));
        amounts.extend(sums.filter(|&(_, sum)| sum != 0.0));
        amounts
    }
}
