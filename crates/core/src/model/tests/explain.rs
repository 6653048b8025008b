use super::*;
use crate::contributions::Contributions;
use crate::fold::Input;
use crate::layout::Comparison;

const METHODS: [Explain; 2] = [Explain::Shap, Explain::Path];

/// Gives every leaf the same cover.
fn covered(forest: &Forest) -> Covered {
    let covers = |tree: &Tree| {
        let mut covers = vec![1.0; tree.nodes.len()];
        for (at, node) in tree.nodes.iter().enumerate().rev() {
            if let Node::Split(split) = node {
                covers[at] = covers[split.left] + covers[split.right];
            }
        }
        covers
    };
    Covered::new(forest.clone(), &forest.trees.iter().map(covers).collect::<Vec<_>>()).unwrap()
}

fn explaining(forest: &Forest, method: Explain, options: Options) -> Result<Model, ModelError> {
    prepare(forest, Some(&covered(forest)), &Options { explain: Some(method), ..options })
}

fn contributions(model: &Model, row: &[f64]) -> Contributions {
    let explanation = model.explanation().unwrap();
    Contributions::new(explanation.schema(), explanation.predict(row)).unwrap()
}

/// A full tree whose node at each depth, numbered as in a heap, tests the given feature.
fn full(depth: usize, number: usize, feature: fn(usize) -> usize) -> Sketch {
    if number >> depth > 0 {
        return leaf((number * number % 17) as f64 + 0.5);
    }
    let [left, right] = [0, 1].map(|side| full(depth, 2 * number + side, feature));
    at_least(feature(number), 0.5, left, right)
}

/// One path that tests this many features.
fn chain(features: usize) -> Forest {
    let step = |below, feature| at_least(feature, 0.5, leaf(feature as f64), below);
    forest(features, Output::identity(1), [(0..features).fold(leaf(-1.0), step)])
}

#[test]
fn the_model_that_scores_is_the_same_with_an_explanation() {
    let (forest, _) = random_case(Output::classifier(1, None));
    let plain = Model::from_forest(forest.clone(), &Options::default()).unwrap();
    assert!(plain.explanation().is_none());
    assert_eq!(plain.compile()[8], 1);
    for method in METHODS {
        let model = explaining(&forest, method, Options::default()).unwrap();
        assert!(model.forest() == plain.forest());
        assert_eq!((model.manifest(), model.report()), (plain.manifest(), plain.report()));
    }
}

#[test]
fn an_explanation_survives_compiling_and_its_manifest_the_wire() {
    let options = Options { comparison: Some(Comparison::RangeCover), ..Options::default() };
    let model = explaining(&random_case(Output::identity(1)).0, Explain::Path, options).unwrap();
    let bytes = model.compile();
    assert_eq!(bytes[8], 4);
    let loaded = Model::load(&bytes, &Options::default()).unwrap();
    assert_eq!(loaded.compile(), bytes);

    let manifest = loaded.explanation().unwrap().manifest();
    assert_eq!(manifest, model.explanation().unwrap().manifest());
    assert_eq!(manifest.caps().comparison(), Comparison::RangeCover);
    let received = Manifest::from_bytes(&manifest.to_bytes()).unwrap();
    assert_eq!(received.schema().output.explains, Some(Explain::Path));
    let names = ["contribution_0_f0", "contribution_0_f1", "contribution_0_f2", "baseline_0"];
    assert_eq!(Contributions::columns(received.schema()), names);
    assert!(Contributions::new(model.schema(), model.predict(&[0.0; 3])).is_none());

    let again = Options { explain: Some(Explain::Shap), ..Options::default() };
    let error = Model::load(&bytes, &again).unwrap_err();
    assert!(matches!(error, ModelError::OptionsAreFixed { option: "explain" }), "{error}");
}

#[test]
fn a_compiled_explanation_must_fit_its_model() {
    let (forest, _) = random_case(Output::classifier(1, None));
    let explained = explaining(&forest, Explain::Path, Options::default()).unwrap();
    let hidden = Options { reveal: Some(Reveal::Label), ..Options::default() };
    for (forest, options) in [(forest, hidden), (chain(2), Options::default())] {
        let other = Model::from_forest(forest, &options).unwrap();
        let file = Contents { explanation: explained.contents().explanation, ..other.contents() };
        let error = Model::load(&crate::compiled::write(&file), &Options::default()).unwrap_err();
        assert!(error.to_string().contains("its explanation does not fit it"), "{error}");
    }
}

#[test]
fn contributions_add_up_to_the_margin_that_the_options_give() {
    let (forest, validation) =
        random_case(Output::classifier(1, Some(crate::output::Link::Logistic)));
    let rows = [validation.rows.clone(), vec![vec![0.25, f64::NAN, 7.0]]].concat();
    let options = Options {
        quantize: Some(8),
        missing_value: Some(0.25),
        decision_threshold: Some(0.9),
        ..Options::default()
    };
    for method in METHODS {
        let options = with_validation(validation.clone(), options.clone());
        let model = explaining(&forest, method, options).unwrap();
        assert!(rows.iter().any(|row| model.predict(row).margins != forest.predict(row).margins));
        for row in &rows {
            let sum: f64 = contributions(&model, row).numbers().iter().sum();
            assert!((sum - model.predict(row).margins[0]).abs() < 1e-12);
        }
    }
}

#[test]
fn the_inputs_of_a_pipeline_credit_their_raw_columns() {
    let (forest, _) = random_case(Output::identity(1));
    // The first two inputs are one-hot codes of column 0.
    let heights = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.1, 0.5, 0.9]];
    let input = |(column, heights): (usize, [f64; 3])| Input {
        column,
        missing: f64::NAN,
        stairs: [0.0, 1.0, 2.0].into_iter().zip(heights).collect(),
    };
    let inputs: Vec<_> = [0, 0, 1].into_iter().zip(heights).map(input).collect();
    let raw = covered(&forest).fold(&inputs, Schema::numeric(2, Output::identity(1))).unwrap();
    for method in METHODS {
        let options = Options { explain: Some(method), ..Options::default() };
        let folded = prepare(raw.forest(), Some(&raw), &options).unwrap();
        let bare = explaining(&forest, method, Options::default()).unwrap();
        for (a, b) in (0..9).map(|case| (case / 3, case % 3)) {
            let each = contributions(&bare, &[heights[0][a], heights[1][a], heights[2][b]]);
            let &[first, second, third, baseline] = each.numbers() else { unreachable!() };
            let found = contributions(&folded, &[a as f64, b as f64]);
            let pairs = found.numbers().iter().zip([first + second, third, baseline]);
            assert!(pairs.map(|(found, wanted)| (found - wanted).abs()).sum::<f64>() < 1e-12);
        }
    }
}

#[test]
fn leaves_share_derived_trees() {
    let leaves = |tree| {
        let forest = forest(16, Output::identity(1), [tree]);
        let model = explaining(&forest, Explain::Shap, Options::default()).unwrap();
        model.explanation().unwrap().report().original.leaves
    };
    // A tree for each leaf would take 256.
    assert_eq!(leaves(full(4, 1, |number| number)), 128);
    assert_eq!(leaves(full(4, 1, |number| number.ilog2() as usize)), 16);
    assert_eq!(leaves(full(4, 1, |number| number.ilog2() as usize % 2)), 4);
}

#[test]
fn an_explanation_may_have_more_margins_than_a_model_has_classes() {
    let forest = forest(600, Output::identity(2), [stump(599, 0.5, 1.0)]);
    let model = explaining(&forest, Explain::Shap, Options::default()).unwrap();
    let found = contributions(&model, &[1.0; 600]);
    let last: Vec<_> =
        found.margins().map(|(amounts, baseline)| (amounts[599], baseline)).collect();
    assert_eq!(last, [(1.0, 0.0), (0.0, 0.0)]);
}

#[test]
fn what_cannot_be_explained_is_refused_with_a_remedy() {
    let refusal = |forest: &Forest, options| {
        explaining(forest, Explain::Shap, options).unwrap_err().to_string()
    };
    assert!(refusal(&chain(70), Options::default()).contains("use --explain path"));
    assert!(explaining(&chain(70), Explain::Path, Options::default()).is_ok());
    let wide = forest(100, Output::identity(1000), []);
    assert!(refusal(&wide, Options::default()).contains("101000 numbers"));

    let (forest, validation) = random_case(Output::classifier(1, None));
    let label = Options { reveal: Some(Reveal::Label), ..Options::default() };
    assert!(refusal(&forest, label).contains("--reveal label"));
    let cluster = with_validation(validation, Options { cluster: Some(0.2), ..Options::default() });
    assert!(refusal(&forest, cluster).contains("leave out --cluster"));
    let options = Options { explain: Some(Explain::Path), ..Options::default() };
    let error = Model::from_forest(forest, &options).unwrap_err();
    assert!(matches!(error, ModelError::Options(OptionsError::NoCovers)), "{error}");
}

#[test]
fn covers_must_be_weights() {
    let forest = forest(1, Output::identity(1), [stump(0, 0.5, 1.0), leaf(1.0)]);
    let is_taken =
        |covers: &[f64]| Covered::new(forest.clone(), &[covers.into(), vec![]]).is_some();
    assert!(is_taken(&[2.0, 2.0, 0.0]));
    let wrong: [&[f64]; 4] = [&[0.0; 3], &[2.0, 3.0, -1.0], &[f64::NAN, 1.0, 1.0], &[2.0, 1.0]];
    assert!(!wrong.into_iter().any(is_taken));
}
