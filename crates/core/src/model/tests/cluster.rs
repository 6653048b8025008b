use super::*;
use crate::report::{Change, Metric};
use crate::schema::{Feature, Unseen};

fn clustered(forest: Forest, validation: Validation, options: Options) -> (Model, Change) {
    let options = Options { cluster: options.cluster.or(Some(0.2)), ..options };
    let model = Model::from_forest(forest, &with_validation(validation, options)).unwrap();
    let change = model.report().clustering.clone().unwrap();
    (model, change)
}

/// Three votes, for the paper's example thresholds and one far from them.
fn votes() -> Forest {
    let stumps = [3.0, 3.0, 3.75, 9.0].map(|threshold| stump(0, threshold, 1.0));
    forest(1, Output::classifier(1, None), stumps.into_iter().chain([leaf(1.0)]))
}

fn labelled(rows: &[(f64, &str)]) -> Validation {
    let (rows, labels) = rows.iter().map(|&(value, label)| (vec![value], label.into())).unzip();
    Validation::new(rows, labels)
}

fn thresholds(model: &Model) -> Vec<f32> {
    let cuts = model.forest().trees.iter().flat_map(Tree::cuts);
    let mut thresholds: Vec<_> = cuts.map(|(_, key)| key::to_f32(key)).collect();
    thresholds.sort_by(f32::total_cmp);
    thresholds
}

#[test]
fn near_thresholds_move_to_the_average_of_their_nodes() {
    let (model, _) = clustered(votes(), labelled(&[(0.0, "0"), (10.0, "1")]), Options::default());
    assert_eq!(thresholds(&model), [3.25, 9.0]);
}

#[test]
fn a_merge_that_costs_accuracy_needs_a_tolerance() {
    let validation = labelled(&[(0.0, "0"), (1.0, "0"), (3.1, "1"), (10.0, "1")]);
    let within = |tolerance| {
        let options = Options { cluster_tolerance: Some(tolerance), ..Options::default() };
        clustered(votes(), validation.clone(), options)
    };
    assert_eq!(thresholds(&within(0.24).0), [3.0, 3.75, 9.0]);
    assert_eq!(
        within(0.25).1.to_string(),
        "3 thresholds became 2; 1 of 4 validation predictions changed; \
         accuracy went from 1.0000 to 0.7500"
    );
}

#[test]
fn categories_and_intensity_zero_change_nothing() {
    let validation = labelled(&[(0.0, "0"), (10.0, "1")]);
    let zero = Options { cluster: Some(0.0), ..Options::default() };
    assert_eq!(thresholds(&clustered(votes(), validation.clone(), zero).0), [3.0, 3.75, 9.0]);
    let mut forest = votes();
    forest.schema.features[0] = Feature::categorical("city", vec![], Unseen::Missing);
    assert_eq!(thresholds(&clustered(forest, validation, Options::default()).0), [3.0, 3.75, 9.0]);
}

/// The report comes from plain walks, so this also checks the search's incremental sums.
#[test]
fn the_metric_holds_at_every_precision() {
    for quantize in [None, Some(8), Some(32)] {
        for tolerance in [0.0, 0.05] {
            for output in [Output::classifier(1, None), Output::identity(1)] {
                let (forest, validation) = random_case(output);
                let cluster_tolerance = Some(tolerance);
                let options = Options { quantize, cluster_tolerance, ..Options::default() };
                let (_, change) = clustered(forest, validation, options);
                let holds = match change.metric.unwrap() {
                    Metric::Accuracy { before, after } => after >= before - tolerance - 1e-9,
                    Metric::SquaredError { before, after } => {
                        after <= before * (1.0 + tolerance) + 1e-9
                    }
                };
                assert!(holds && change.thresholds_after < change.thresholds_before, "{change}");
            }
        }
    }
}

#[test]
fn each_target_is_judged_by_its_own_label() {
    let trees = [Sketch::Leaf(0, 1.0), Sketch::Leaf(1, 10.0)];
    let validation = Validation::new(vec![vec![0.0]], vec!["2".into(), "13".into()]);
    let forest = forest(1, Output::identity(2), trees);
    let (_, change) = clustered(forest, validation, Options::default());
    assert_eq!(change.metric, Some(Metric::SquaredError { before: 5.0, after: 5.0 }));
}

#[test]
fn progress_is_reported_through_every_sweep() {
    let (sender, reports) = std::sync::mpsc::channel();
    let options = Options { cluster_progress: Some(sender), ..Options::default() };
    clustered(votes(), labelled(&[(0.0, "0"), (10.0, "1")]), options);
    let reports: Vec<_> = reports.iter().map(|at| (at.sweep, at.thresholds)).collect();
    assert_eq!((reports[0], reports[reports.len() - 1]), ((1, 3), (reports.len(), 2)));
}
