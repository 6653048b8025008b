//! The classifiers, against their definitions.

use proptest::collection::vec;
use silentwood_phe::PackedSecret;
use silentwood_phe::classify::{LinearModel, LinearShape, NaiveBayes};

use crate::keys::*;

const SHAPE: LinearShape =
    LinearShape { features: 3, classes: 4, largest_feature: 50, score_bits: 15 };

#[test]
fn a_linear_model_gives_the_first_class_with_the_highest_score() {
    fn check(comparing: &impl Key, values: &impl Key) {
        let inputs =
            (vec((vec(-100..=100i64, 3), -1383..=1383i64), 4), vec(vec(-50..=50, 3), 1..4));
        for_all(6, inputs, |(mut classes, rows): (_, Vec<Vec<i32>>)| {
            classes[2] = classes[1].clone();
            let best = |row: &Vec<i32>| {
                let scores = classes.iter().map(|(weights, bias)| {
                    weights.iter().zip(row).map(|(w, &x)| w * i64::from(x)).sum::<i64>() + bias
                });
                scores.clone().position(|score| Some(score) == scores.clone().max()).unwrap()
            };
            let model = LinearModel::new(SHAPE, classes.clone()).unwrap();
            let client = model.shape().client(comparing, values, &rows, &mut rand::rng()).unwrap();
            let owner = model.owner(comparing.public(), values.public(), rows.len()).unwrap();
            assert_eq!(run((client, owner)).0, rows.iter().map(best).collect::<Vec<_>>());
            assert!(rows.iter().all(|row| model.predict(row) == Ok(best(row))));
        });
    }
    check(&*DGK, &*PAILLIER);
    check(&*BFV, &*BFV);
}

#[test]
fn scores_may_fill_their_width_and_not_exceed_it() {
    let shape = LinearShape { classes: 2, ..SHAPE };
    let model =
        |bias: i64| LinearModel::new(shape, vec![(vec![100; 3], bias), (vec![-100; 3], -bias)]);
    let (full, rows) = (model(1383).unwrap(), [vec![50; 3], vec![-50; 3]]);
    let client = shape.client(&*BFV, &*BFV, &rows, &mut rand::rng()).unwrap();
    assert_eq!(run((client, full.owner(BFV.public(), BFV.public(), 2).unwrap())).0, [0, 1]);
    assert!(model(1384).err().unwrap().to_string().starts_with("a score could overflow"));

    assert!(LinearModel::new(SHAPE, vec![(vec![0; 3], 0); 3]).is_err());
    assert!(LinearModel::new(SHAPE, vec![(vec![0; 2], 0); 4]).is_err());
    for rows in [vec![], vec![vec![0, 0]], vec![vec![0, 0, -51]]] {
        assert!(shape.client(&*DGK, &*PAILLIER, &rows, &mut rand::rng()).is_err());
    }
}

#[test]
fn naive_bayes_gives_a_most_probable_class() {
    fn check(comparing: &impl Key, values: &impl Key, bits: u32, tolerance: f64) {
        let probabilities = |count| vec(0.001..=1.0f64, count);
        let class = (probabilities(3), probabilities(2));
        for_all(4, (probabilities(3), vec(class, 3)), |(priors, classes)| {
            let tables: Vec<_> = classes.into_iter().map(|(a, b)| vec![a, b]).collect();
            let model = NaiveBayes::new(&priors, &tables, bits).unwrap();
            let rows: Vec<_> = (0..6).map(|n| vec![n % 3, n / 3]).collect();
            let client = model.shape().client(comparing, values, &rows, &mut rand::rng()).unwrap();
            let owner = model.owner(comparing.public(), values.public(), rows.len()).unwrap();
            for (row, class) in rows.iter().zip(run((client, owner)).0) {
                let joint = |n: usize| priors[n] * tables[n][0][row[0]] * tables[n][1][row[1]];
                assert!((0..3).all(|other| joint(other) <= joint(class) * (1.0 + tolerance)));
                assert_eq!(model.predict(row), Ok(class));
            }
        });
    }
    check(&*DGK, &*PAILLIER, 40, 1e-9);
    check(&*BFV, &*BFV, 15, 1e-2);
}

#[test]
fn naive_bayes_refuses_what_is_no_model_and_no_row() {
    let table = |p| vec![vec![vec![0.5, 0.5]], vec![vec![p, 0.5]]];
    for p in [0.0, -0.5, 1.5, f64::NAN] {
        let error = NaiveBayes::new(&[0.5, 0.5], &table(p), 20).err().unwrap();
        assert!(error.to_string().starts_with("a probability is not"));
    }
    assert!(NaiveBayes::new(&[1.0], &table(0.5), 20).is_err());
    assert!(NaiveBayes::new(&[0.5, 0.5], &table(0.5), 53).is_err());
    let model = NaiveBayes::new(&[0.5, 0.5], &table(0.5), 20).unwrap();
    assert!(model.predict(&[2]).is_err() && model.predict(&[0, 0]).is_err());
}
