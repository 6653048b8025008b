//! Tests of everything between the importer and the plan.

mod cluster;
mod compiled;
mod decision;
mod explain;
mod quantize;
mod simplify;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::forest::{Node, Split, Tree};
use crate::key::{self, KeySet};
use crate::options::Validation;
use crate::output::Output;

/// A tree as one writes it down.
#[derive(Clone, Debug)]
enum Sketch {
    Leaf(usize, f64),
    Split(usize, KeySet, Box<[Sketch; 2]>),
}

fn leaf(amount: f64) -> Sketch {
    Sketch::Leaf(0, amount)
}

fn at_least(feature: usize, threshold: f32, left: Sketch, right: Sketch) -> Sketch {
    Sketch::Split(feature, KeySet::at_least(key::from_f32(threshold)), Box::new([left, right]))
}

fn stump(feature: usize, threshold: f32, amount: f64) -> Sketch {
    at_least(feature, threshold, leaf(-amount), leaf(amount))
}

fn forest(features: usize, output: Output, sketches: impl IntoIterator<Item = Sketch>) -> Forest {
    fn push(nodes: &mut Vec<Node>, sketch: Sketch) -> usize {
        let index = nodes.len();
        nodes.push(Node::Leaf(Vec::new()));
        nodes[index] = match sketch {
            Sketch::Leaf(margin, amount) => Node::Leaf(vec![(margin, amount)]),
            Sketch::Split(feature, goes_right, children) => {
                let [left, right] = children.map(|child| push(nodes, child));
                Node::Split(Split { feature, goes_right, left, right })
            }
        };
        index
    }
    let tree = |sketch| {
        let mut nodes = Vec::new();
        push(&mut nodes, sketch);
        Tree { nodes }
    };
    Forest {
        base: vec![0.0; output.margins],
        schema: Schema::numeric(features, output),
        trees: sketches.into_iter().map(tree).collect(),
    }
}

/// A full tree with random tests of values from 0 to 1.
fn random_tree(rng: &mut StdRng, features: usize, depth: u32) -> Sketch {
    if depth == 0 {
        return leaf(rng.random_range(-1.0..1.0));
    }
    let [left, right] = [(); 2].map(|()| random_tree(rng, features, depth - 1));
    at_least(rng.random_range(0..features), rng.random(), left, right)
}

/// A random forest over three features, and rows labelled with its own predictions.
fn random_case(output: Output) -> (Forest, Validation) {
    let rng = &mut StdRng::seed_from_u64(1);
    let forest = forest(3, output, (0..20).map(|_| random_tree(rng, 3, 3)));
    let rows: Vec<Vec<f64>> = (0..200).map(|_| (0..3).map(|_| rng.random()).collect()).collect();
    let label = |row: &Vec<f64>| {
        let Prediction { label, values, .. } = forest.predict(row);
        label.unwrap_or_else(|| (values[0] + rng.random_range(-1.0..1.0)).to_string())
    };
    let labels = rows.iter().map(label).collect();
    (forest, Validation::new(rows, labels))
}

fn with_validation(validation: Validation, options: Options) -> Options {
    Options { validation: Some(validation), ..options }
}

fn refusal(forest: &Forest, options: &Options) -> String {
    Model::from_forest(forest.clone(), options).unwrap_err().to_string()
}

#[test]
fn options_out_of_range_are_refused_by_name() {
    let (forest, validation) = random_case(Output::identity(1));
    let none = Options::default;
    for (options, cause) in [
        (Options { quantize: Some(12), ..none() }, "8, 16 or 32"),
        (Options { cluster: Some(20.0), ..none() }, "intensity is 20"),
        (Options { cluster: Some(f64::NAN), ..none() }, "intensity is NaN"),
        (Options { cluster: Some(0.2), cluster_tolerance: Some(-1.0), ..none() }, "0 or more"),
        (Options { cluster_tolerance: Some(0.1), ..none() }, "clustering is off"),
        (Options { missing_value: Some(f64::INFINITY), ..none() }, "finite"),
    ] {
        let message = refusal(&forest, &with_validation(validation.clone(), options));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn unusable_validation_rows_are_refused_by_row() {
    let regressor = forest(1, Output::identity(1), [stump(0, 1.0, 1.0)]);
    let classifier = forest(1, Output::classifier(1, None), [stump(0, 1.0, 1.0)]);
    let two_rows = || vec![vec![0.0], vec![2.0]];
    for (forest, rows, labels, cause) in [
        (&regressor, vec![], &[][..], "clustering needs validation rows"),
        (&regressor, vec![vec![0.0], vec![]], &["0", "1"], "row 2 has 0 cells"),
        (&regressor, two_rows(), &[], "0 labels but need 2"),
        (&regressor, two_rows(), &["0", "nan"], "row 2 is not a number"),
        (
            &classifier,
            two_rows(),
            &["1.0", "2"],
            r#"row 2 is none of the model's classes; use ["0"#,
        ),
    ] {
        let validation = Validation::new(rows, labels.iter().map(|&label| label.into()).collect());
        let options = Options { cluster: Some(0.2), ..Options::default() };
        let message = refusal(forest, &with_validation(validation, options));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn the_sentinel_is_missing() {
    let forest = forest(1, Output::identity(1), [stump(0, -1e6, 1.0)]);
    let options = Options { missing_value: Some(-999.1), ..Options::default() };
    let model = Model::from_forest(forest, &options).unwrap();
    assert_eq!([-999.1, f64::NAN, -999.0].map(|x| model.predict(&[x]).values[0]), [-1., -1., 1.]);
}

#[test]
fn debug_output_is_the_same_for_other_secrets() {
    let debug = |secret: f32| {
        let forest = forest(1, Output::identity(1), [stump(0, secret, secret.into())]);
        let validation = Validation::new(vec![vec![secret.into()]], vec![secret.to_string()]);
        let options = with_validation(validation, Options::default());
        format!("{:?} {options:?}", Model::from_forest(forest, &options).unwrap())
    };
    assert_eq!(debug(0.7123), debug(0.7124));
}
