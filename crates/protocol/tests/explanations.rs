//! Explanations of random forests, against the definitions of their contributions.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use silentwood::internals::converse;
use silentwood::{Client, Contributions, Explain, Model, Options, Output, Schema, Server};
use silentwood_core::covered::Covered;
use silentwood_core::forest::{Forest, Node, Split, Tree};
use silentwood_core::key::{self, KeySet};
use silentwood_core::model::{plan_of, prepare};
use silentwood_core::plan::twin::Twin;

/// Cells are the whole numbers below this, or missing.
const VALUES: usize = 6;

/// A tree that knows nothing of keys.
enum Plain {
    Leaf {
        amounts: Vec<f64>,
        cover: f64,
    },
    /// `goes_right` has an entry for each value, and a last one for a missing cell.
    Split {
        feature: usize,
        goes_right: [bool; VALUES + 1],
        children: Box<[Plain; 2]>,
    },
}

struct Case {
    features: usize,
    base: Vec<f64>,
    trees: Vec<Plain>,
    rows: Vec<Vec<f64>>,
}

impl Plain {
    fn random(rng: &mut StdRng, features: usize, margins: usize, depth: usize) -> Self {
        if depth == 0 || rng.random_bool(0.15) {
            let amount = |_| f64::from(rng.random_bool(0.8)) * rng.random_range(-1.0..1.0);
            let amounts = (0..margins).map(amount).collect();
            return Self::Leaf { amounts, cover: rng.random_range(0.01..50.0) };
        }
        // A set of categories, or a threshold.
        let mut goes_right: [bool; VALUES + 1] = rng.random();
        if rng.random_bool(0.7) {
            let threshold = rng.random_range(1..VALUES);
            (0..VALUES).for_each(|value| goes_right[value] = value >= threshold);
        }
        let children = [(); 2].map(|()| Self::random(rng, features, margins, depth - 1)).into();
        Self::Split { feature: rng.random_range(0..features), goes_right, children }
    }

    fn cover(&self) -> f64 {
        match self {
            Self::Leaf { cover, .. } => *cover,
            Self::Split { children, .. } => children.iter().map(Self::cover).sum(),
        }
    }

    /// The split's feature, and the child that a row goes to.
    fn step(&self, row: &[f64]) -> Option<(usize, &Self)> {
        let Self::Split { feature, goes_right, children } = self else { return None };
        let value = if row[*feature].is_nan() { VALUES } else { row[*feature] as usize };
        Some((*feature, &children[usize::from(goes_right[value])]))
    }

    /// The mean of a margin, given the cells whose bits are set in `known`.
    fn mean(&self, margin: usize, row: &[f64], known: usize) -> f64 {
        match (self, self.step(row)) {
            (Self::Leaf { amounts, .. }, _) => amounts[margin],
            (_, Some((feature, child))) if known >> feature & 1 == 1 => {
                child.mean(margin, row, known)
            }
            (Self::Split { children, .. }, _) => {
                let weighted = |child: &Self| child.cover() * child.mean(margin, row, known);
                children.iter().map(weighted).sum::<f64>() / self.cover()
            }
        }
    }

    /// Returns the index of its root.
    fn append_to(&self, nodes: &mut Vec<Node>, covers: &mut Vec<f64>) -> usize {
        let root = nodes.len();
        nodes.push(Node::Leaf(Vec::new()));
        covers.push(self.cover());
        nodes[root] = match self {
            Self::Leaf { amounts, .. } => Node::Leaf(amounts.iter().copied().enumerate().collect()),
            Self::Split { feature, goes_right, children } => {
                let values = (0..VALUES).filter(|&value| goes_right[value]);
                let ends = values.flat_map(|value| [value, value + 1]).filter(|&end| end < VALUES);
                let cuts: Vec<_> = ends.map(|end| key::from_f32(end as f32)).collect();
                let goes_right = KeySet::from(cuts).with_missing(goes_right[VALUES]);
                let [left, right] = children.each_ref().map(|child| child.append_to(nodes, covers));
                Node::Split(Split { feature: *feature, goes_right, left, right })
            }
        };
        root
    }
}

impl Case {
    fn random(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (features, margins) = (rng.random_range(1..8), rng.random_range(1..4));
        let (trees, depth) = (rng.random_range(1..7), rng.random_range(1..7));
        let mut cell = || match rng.random_range(0..=VALUES) {
            VALUES => f64::NAN,
            value => value as f64,
        };
        Self {
            features,
            rows: (0..4).map(|_| (0..features).map(|_| cell()).collect()).collect(),
            base: (0..margins).map(|_| rng.random_range(-1.0..1.0)).collect(),
            trees: (0..trees).map(|_| Plain::random(rng, features, margins, depth)).collect(),
        }
    }

    fn model(&self, method: Explain) -> Model {
        let flatten = |plain: &Plain| {
            let (mut nodes, mut covers) = (Vec::new(), Vec::new());
            plain.append_to(&mut nodes, &mut covers);
            (Tree { nodes }, covers)
        };
        let (trees, covers): (_, Vec<_>) = self.trees.iter().map(flatten).unzip();
        let schema = Schema::numeric(self.features, Output::identity(self.base.len()));
        let covered =
            Covered::new(Forest { schema, base: self.base.clone(), trees }, &covers).unwrap();
        let mut options = Options::default();
        options.explain = Some(method);
        prepare(covered.forest(), Some(&covered), &options).unwrap()
    }

    fn mean(&self, margin: usize, row: &[f64], known: usize) -> f64 {
        self.base[margin] + self.trees.iter().map(|tree| tree.mean(margin, row, known)).sum::<f64>()
    }

    /// Shapley's definition: the weighted gain from a feature, over all sets of the others.
    fn shapley(&self, margin: usize, row: &[f64]) -> Vec<f64> {
        let means: Vec<_> =
            (0..1 << self.features).map(|set| self.mean(margin, row, set)).collect();
        let factorial = |n: usize| (1..=n).product::<usize>() as f64;
        let gain = |feature: usize, set: usize| {
            let size = set.count_ones() as usize;
            let orders = factorial(size) * factorial(self.features - 1 - size);
            (means[set | 1 << feature] - means[set]) * orders / factorial(self.features)
        };
        let others = |feature: usize| (0..means.len()).filter(move |set| set >> feature & 1 == 0);
        (0..self.features)
            .map(|feature| others(feature).map(|set| gain(feature, set)).sum())
            .collect()
    }

    fn along_the_path(&self, margin: usize, row: &[f64]) -> Vec<f64> {
        let mut contributions = vec![0.0; self.features];
        for mut node in &self.trees {
            while let Some((feature, child)) = node.step(row) {
                contributions[feature] += child.mean(margin, row, 0) - node.mean(margin, row, 0);
                node = child;
            }
        }
        contributions
    }

    #[track_caller]
    fn assert_explains(&self, method: Explain, row: &[f64], found: &[f64]) {
        let of_margin = |margin| {
            let each = match method {
                Explain::Shap => self.shapley(margin, row),
                _ => self.along_the_path(margin, row),
            };
            each.into_iter().chain([self.mean(margin, row, 0)])
        };
        let expected: Vec<_> = (0..self.base.len()).flat_map(of_margin).collect();
        let agree = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(agree && found.len() == expected.len(), "{method:?}: {found:?}, not {expected:?}");
    }
}

#[test]
fn the_twin_gives_the_contributions_of_their_definitions() {
    let rng = &mut StdRng::seed_from_u64(0);
    for case in (0..24).map(Case::random) {
        for method in [Explain::Shap, Explain::Path] {
            let model = case.model(method);
            let explanation = model.explanation().unwrap();
            let twin = Twin::new(plan_of(explanation));
            for row in &case.rows {
                let view = twin.query(&[explanation.schema().keys(row)], rng);
                case.assert_explains(method, row, &view.margins[0]);
            }
        }
    }
}

#[test]
fn an_ordinary_client_and_server_compute_them_under_encryption() {
    let is_rich = |case: &Case| case.features > 4 && case.base.len() > 1 && case.trees.len() > 3;
    let case = (0..).map(Case::random).find(is_rich).unwrap();
    for method in [Explain::Shap, Explain::Path] {
        let server = Server::new(case.model(method).explanation().unwrap()).unwrap();
        let client = Client::new(server.manifest()).unwrap();
        let session = server.session(client.evaluation_keys()).unwrap();
        for rows in case.rows.chunks(server.manifest().rows_per_query()) {
            let predictions = converse(&client, &session, rows, |_| {}).unwrap();
            assert_eq!(predictions.len(), rows.len());
            for (row, prediction) in rows.iter().zip(predictions) {
                let found = Contributions::new(server.manifest().schema(), prediction).unwrap();
                case.assert_explains(method, row, found.numbers());
            }
        }
    }
}
