//! The trained models, against the same training in the clear and against scikit-learn.

use super::parties::Parties;
use crate::program::Folder;

/// Whether two results agree within 1% of squared error, or 0.005 AUC.
#[track_caller]
fn assert_agree(algorithm: &str, found: f64, expected: f64) {
    let tolerance = if algorithm == "linear" { 0.01 * expected } else { 0.005 };
    assert!((found - expected).abs() <= tolerance, "{algorithm}: {found} is not {expected}");
}

fn last_number(line: &str) -> f64 {
    line.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn each_demo_ends_where_training_in_the_clear_does() {
    for algorithm in ["linear", "logistic", "neural"] {
        let out = Folder::of("demo").succeeds(&format!("federate demo {algorithm}")).out;
        let [private, clear] = ["trained under encryption:", "trained on the pooled rows:"]
            .map(|text| last_number(out.lines().find(|line| line.contains(text)).unwrap()));
        assert_agree(algorithm, private, clear);
        // Two models that learnt nothing would agree too.
        let parties = Parties::new(algorithm);
        let reference = parties.metric(&parties.scores_in(&parties.folder.read("sklearn.csv")));
        assert!((private / reference - 1.0).abs() < 0.02, "{algorithm}: {private}, {reference}");
    }
}

#[test]
fn linear_and_logistic_models_score_new_rows_as_well_as_scikit_learn() {
    for algorithm in ["linear", "logistic"] {
        let parties = Parties::new(algorithm);
        let log = parties.train("");
        let losses: Vec<_> =
            log.lines().filter(|line| line.starts_with("epoch ")).map(last_number).collect();
        assert!(losses.len() >= 10 && losses[losses.len() - 1] < 0.8 * losses[0], "{log}");
        let reference = parties.scores_in(&parties.folder.read("sklearn.csv"));
        assert_agree(algorithm, parties.metric(&parties.scores()), parties.metric(&reference));
    }
}
