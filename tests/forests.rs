//! Random forests over floats, with a plain walk that knows nothing of keys or slots.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use silentwood::{Caps, Model, Options, Output, Precision, Reveal, Schema};
use silentwood_core::forest::{Forest, Node, Split, Tree};
use silentwood_core::key::{self, KeySet};
use silentwood_core::layout::layout_of;

/// Values at which an order-preserving key could go wrong.
const EDGES: [f32; 9] =
    [0.0, -0.0, 1.0, -1.0, f32::MIN_POSITIVE, 1e-45, f32::MAX, f32::MIN, f32::INFINITY];

/// What a random forest is made from.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub seed: u64,
    pub features: usize,
    pub margins: usize,
    pub trees: usize,
    /// Each tree has between half as many splits and this many.
    pub splits: usize,
    /// The thresholds that each feature draws from; few give ties.
    pub values: usize,
    /// Trees are chains instead of bushes.
    pub deep: bool,
    pub float64: bool,
    /// The largest leaf.
    pub scale: f64,
}

enum Plain {
    Leaf(Vec<(usize, f64)>),
    Split { feature: usize, threshold: f64, missing_left: bool, children: Box<[Plain; 2]> },
}

pub struct RandomForest {
    recipe: Recipe,
    rng: StdRng,
    thresholds: Vec<Vec<f64>>,
    base: Vec<f64>,
    trees: Vec<Plain>,
}

impl Recipe {
    pub const SMALL: Self = Self {
        seed: 1,
        features: 5,
        margins: 1,
        trees: 8,
        splits: 8,
        values: 6,
        deep: false,
        float64: false,
        scale: 1.0,
    };

    pub fn grow(self) -> RandomForest {
        let mut rng = StdRng::seed_from_u64(self.seed);
        let mut threshold = || match rng.random_range(0..4) {
            0 => f64::from(*EDGES.choose(&mut rng).unwrap()),
            1 => rng.random_range(-3..=3).into(),
            _ => self.round(rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-9..9))),
        };
        let thresholds =
            (0..self.features).map(|_| (0..self.values).map(|_| threshold()).collect()).collect();
        let base = (0..self.margins).map(|_| self.scale * rng.random_range(-1.0..1.0)).collect();
        let mut forest = RandomForest { recipe: self, rng, thresholds, base, trees: Vec::new() };
        for number in 0..self.trees {
            let splits = forest.rng.random_range(self.splits / 2..=self.splits);
            let tree = forest.tree(splits, number);
            forest.trees.push(tree);
        }
        forest
    }

    fn round(self, value: f64) -> f64 {
        if self.float64 { value } else { f64::from(value as f32) }
    }
}

/// A large forest in shards of two ciphertexts, which the planner would choose only for a far
/// larger one.
pub fn sharded() -> (RandomForest, Model) {
    let forest =
        Recipe { features: 20, trees: 700, splits: 60, values: 2000, ..Recipe::SMALL }.grow();
    let mut options = Options::default();
    let planned = forest.model(&options).manifest().caps().clone();
    let mut caps = serde_json::to_value(&planned).unwrap();
    caps["shards"] = planned.leaves().div_ceil(16384).into();
    caps["leaves_per_shard"] = 16384.into();
    for width in ["compare_width", "path_width"] {
        caps[width] = (2 * caps[width].as_u64().unwrap()).into();
    }
    options.minimum_caps = (&serde_json::from_value::<Caps>(caps).unwrap()).into();
    let model = forest.model(&options);
    assert!(layout_of(model.manifest()).shards > 1);
    (forest, model)
}

impl RandomForest {
    /// Rows whose cells lie on a threshold, one float beside it, or are missing.
    pub fn rows(&mut self, count: usize) -> Vec<Vec<f64>> {
        let float64 = self.recipe.float64;
        let mut cell = |thresholds: &Vec<f64>| {
            let value = *thresholds.choose(&mut self.rng).unwrap();
            match (self.rng.random_range(0..8), float64) {
                (0, _) => f64::NAN,
                (1, _) => -value,
                (2 | 3, true) => value.next_down(),
                (2 | 3, false) => (value as f32).next_down().into(),
                (4, true) => value.next_up(),
                (4, false) => (value as f32).next_up().into(),
                _ => value,
            }
        };
        (0..count).map(|_| self.thresholds.iter().map(&mut cell).collect()).collect()
    }

    /// The margins of each row, as XGBoost would find them.
    pub fn walk(&self, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let margins = |row: &Vec<f64>| {
            let mut margins = self.base.clone();
            let amounts = self.trees.iter().flat_map(|tree| tree.leaf(row));
            amounts.for_each(|&(margin, amount)| margins[margin] += amount);
            margins
        };
        rows.iter().map(margins).collect()
    }

    pub fn model(&self, options: &Options) -> Model {
        let margins = self.recipe.margins;
        let output = match options.reveal {
            Some(Reveal::Label) => Output::classifier(margins, None),
            _ => Output::identity(margins),
        };
        let mut schema = Schema::numeric(self.recipe.features, output);
        if self.recipe.float64 {
            schema.precision = Precision::Float64;
        }
        let tree = |plain: &Plain| {
            let mut nodes = Vec::new();
            plain.append_to(&mut nodes, self.recipe.float64);
            Tree { nodes }
        };
        let trees = self.trees.iter().map(tree).collect();
        Model::from_forest(Forest { schema, base: self.base.clone(), trees }, options).unwrap()
    }

    fn tree(&mut self, splits: usize, number: usize) -> Plain {
        let Recipe { features, margins, scale, deep, .. } = self.recipe;
        if splits == 0 {
            // Every third tree has vector leaves.
            let own = (0..margins).filter(|margin| number % 3 == 2 || *margin == number % margins);
            return Plain::Leaf(
                own.map(|k| (k, scale * self.rng.random_range(-1.0..1.0))).collect(),
            );
        }
        let feature = self.rng.random_range(0..features);
        let left = match deep {
            true => (splits - 1) * self.rng.random_range(0..2),
            false => self.rng.random_range(0..splits),
        };
        Plain::Split {
            feature,
            threshold: *self.thresholds[feature].choose(&mut self.rng).unwrap(),
            missing_left: self.rng.random(),
            children: Box::new([left, splits - 1 - left].map(|splits| self.tree(splits, number))),
        }
    }
}

impl Plain {
    fn leaf(&self, row: &[f64]) -> &[(usize, f64)] {
        match self {
            Self::Leaf(amounts) => amounts,
            Self::Split { feature, threshold, missing_left, children } => {
                let left =
                    if row[*feature].is_nan() { *missing_left } else { row[*feature] < *threshold };
                children[usize::from(!left)].leaf(row)
            }
        }
    }

    /// Returns the index of its root.
    fn append_to(&self, nodes: &mut Vec<Node>, float64: bool) -> usize {
        let root = nodes.len();
        nodes.push(Node::Leaf(Vec::new()));
        nodes[root] = match self {
            Self::Leaf(amounts) => Node::Leaf(amounts.clone()),
            &Self::Split { feature, threshold, missing_left, ref children } => {
                let key = if float64 {
                    key::from_f64(threshold)
                } else {
                    key::from_f32(threshold as f32)
                };
                let goes_right = KeySet::at_least(key).with_missing(!missing_left);
                let [left, right] =
                    children.each_ref().map(|child| child.append_to(nodes, float64));
                Node::Split(Split { feature, goes_right, left, right })
            }
        };
        root
    }
}
