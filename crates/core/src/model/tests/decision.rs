use super::*;
use crate::limits::LABEL_CLASSES;
use crate::output::Link;

fn label_alone(decision_threshold: Option<f64>) -> Options {
    Options { reveal: Some(Reveal::Label), decision_threshold, ..Options::default() }
}

/// A model of each kind that gives probabilities for two classes, and rows on both sides.
fn binary_cases() -> impl Iterator<Item = (Forest, Validation)> {
    [(1, Link::Logistic), (1, Link::Shares), (2, Link::Softmax)].into_iter().map(
        |(margins, link)| {
            let (mut forest, validation) = random_case(Output::classifier(1, Some(link)));
            forest.schema.output = Output { scale: 0.7, ..Output::classifier(margins, Some(link)) };
            forest.base.resize(margins, 0.2);
            (forest, validation)
        },
    )
}

#[test]
fn a_decision_threshold_cuts_the_probability_of_the_second_class() {
    for ((forest, validation), threshold) in
        binary_cases().flat_map(|c| [(c.clone(), 0.3), (c, 0.7)])
    {
        let mut options = vec![label_alone(Some(threshold))];
        if forest.base.len() == 1 {
            options.push(Options { decision_threshold: Some(threshold), ..Options::default() });
        }
        let above = |row: &Vec<f64>| forest.predict(row).probabilities[1] > threshold;
        let expected: Vec<_> = validation.rows.iter().map(above).collect();
        assert!(expected.contains(&true) && expected.contains(&false));
        for model in options.iter().map(|options| Model::from_forest(forest.clone(), options)) {
            let model = model.unwrap();
            let is_second = |row: &Vec<f64>| model.predict(row).label.unwrap() == "1";
            assert_eq!(validation.rows.iter().map(is_second).collect::<Vec<_>>(), expected);
        }
    }
}

#[test]
fn clients_of_a_label_learn_neither_the_threshold_nor_the_link() {
    let output = |(forest, _): (Forest, _), threshold| {
        Model::from_forest(forest, &label_alone(threshold)).unwrap().schema().output.clone()
    };
    let first = output(binary_cases().next().unwrap(), None);
    assert_eq!(first.columns(), ["label"]);
    assert!(binary_cases().all(|case| output(case, Some(0.9)) == first));
}

#[test]
fn the_caps_do_not_follow_the_threshold() {
    let forest = forest(1, Output::classifier(1, Some(Link::Logistic)), [stump(0, 0.5, 0.9)]);
    let manifests = [None, Some(1e-6), Some(0.6), Some(0.99), Some(0.999_999)].map(|threshold| {
        Model::from_forest(forest.clone(), &label_alone(threshold)).unwrap().manifest().clone()
    });
    assert!(manifests.iter().all(|manifest| *manifest == manifests[0]));
}

#[test]
fn what_cannot_be_decided_is_refused_with_the_reason() {
    let threshold = Options { decision_threshold: Some(0.3), ..Options::default() };
    for (output, options, reason) in [
        (Output::identity(1), label_alone(None), "predicts numbers, not classes"),
        (Output::classifier(LABEL_CLASSES + 1, None), label_alone(None), "for at most 128"),
        (Output::classifier(3, Some(Link::Softmax)), label_alone(Some(0.3)), "the model has 3"),
        (Output::classifier(1, None), label_alone(Some(0.3)), "gives none"),
        (Output::classifier(1, Some(Link::Logistic)), label_alone(Some(1.0)), "to 0.999999"),
        (Output::classifier(2, Some(Link::Softmax)), threshold, "a margin for each class"),
    ] {
        let message = refusal(&forest(1, output, [stump(0, 0.5, 1.0)]), &options);
        assert!(message.contains(reason), "{message}");
    }
    let huge = forest(1, Output::classifier(1, None), [stump(0, 0.5, 1e13)]);
    assert!(refusal(&huge, &label_alone(None)).contains("too large to compare"));
}

#[test]
fn only_a_label_takes_the_second_format() {
    let (forest, _) = binary_cases().next().unwrap();
    for (options, version) in [(Options::default(), 1), (label_alone(Some(0.3)), 2)] {
        let model = Model::from_forest(forest.clone(), &options).unwrap();
        let (file, manifest) = (model.compile(), model.manifest().to_bytes());
        assert_eq!((file[8], manifest[0]), (version, version));
        assert!(Model::load(&file, &Options::default()).unwrap().forest() == model.forest());
        assert_eq!(&Manifest::from_bytes(&manifest).unwrap(), model.manifest());
    }
}
