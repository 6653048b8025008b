//! Where a file does not say enough, its owner gets a warning or a refusal.

use silentwood_core::model::Model;
use silentwood_core::options::Options;

use crate::{assert_refused, fixture, load};

const NAMED: &str = "lgb_categorical/model.txt";

fn warnings(bytes: &[u8], set: impl FnOnce(&mut Options)) -> Vec<String> {
    let mut options = Options::default();
    set(&mut options);
    Model::load(bytes, &options).unwrap().warnings().iter().map(ToString::to_string).collect()
}

/// Expects one warning for each of `parts`, that has it.
#[track_caller]
fn assert_warns(bytes: &[u8], parts: &[&str]) {
    let found = warnings(bytes, |_| {});
    let alike = found.iter().zip(parts).all(|(warning, part)| warning.contains(part));
    assert!(alike && found.len() == parts.len(), "{found:?} do not say {parts:?}");
}

/// The file up to the first `line`.
fn cut_before(file: &str, line: &str) -> Vec<u8> {
    String::from_utf8(fixture(file)).unwrap().split_once(line).unwrap().0.into()
}

/// A LightGBM file without trees, with features `x0`, `x1` and so on.
fn lightgbm(infos: &str, lists: &str) -> Vec<u8> {
    let count = infos.split(' ').count();
    let names: String = (0..count).map(|index| format!("x{index} ")).collect();
    format!(
        "tree\nversion=v4\nnum_tree_per_iteration=1\nmax_feature_idx={}\nfeature_names={names}\n\
         feature_infos={infos}\n\nend of trees\n\npandas_categorical:{lists}\n",
        count - 1
    )
    .into_bytes()
}

#[test]
fn categories_without_names_are_pointed_out_until_codes_are_confirmed() {
    let files = [
        (fixture("xgb_categorical_codes/model.json"), "\"colour\""),
        (fixture("xgb17_categorical/model.ubj"), "\"colour\""),
        (fixture("lgb_categorical_codes/model.txt"), "\"colour\""),
        (cut_before(NAMED, "pandas_categorical:"), "\"colour\""),
        (cut_before("lgb21_categorical/model.txt", "pandas_categorical:"), "\"colour\""),
        (fixture("onnx_lgb_categorical/model.onnx"), "\"f4\""),
        (fixture("onnx_xgb_categorical/model.onnx"), "\"f4\""),
    ];
    for (file, column) in files {
        assert_warns(
            &file,
            &[&format!("categories of {column}, so cells there must be the codes")],
        );
        assert!(warnings(&file, |options| options.category_codes = true).is_empty());
    }
}

#[test]
fn a_file_that_says_enough_gives_no_warning() {
    let files = ["xgb_categorical/model.json", "xgb17_sentinel/model.json", NAMED];
    for file in files.into_iter().chain(["lgb21_categorical/model.txt"]) {
        assert_warns(&fixture(file), &[]);
    }
    // As R and LightGBM's own program end it.
    assert_warns(&cut_before("lgb_binary/model.txt", "pandas_categorical:"), &[]);
    assert_warns(&cut_before("lgb21_cross_entropy/model.txt", "pandas_categorical:"), &[]);
}

#[test]
fn a_lightgbm_file_cut_after_its_trees_is_pointed_out() {
    // An ordered category leaves no trace in the trees.
    for line in ["end of trees", "parameters:", "[num_leaves"] {
        assert_warns(&cut_before("lgb_categorical_ordered/model.txt", line), &["last line"]);
    }
    assert_warns(&cut_before(NAMED, "[num_leaves"), &["\"colour\"", "last line"]);
    assert_refused(&cut_before(NAMED, "Tree=2"), "cut short");
    assert_refused(&cut_before("lgb20_missing_zero/model.txt", "Tree=2"), "cut short");
}

#[test]
fn trees_after_the_best_iteration_are_pointed_out() {
    for case in ["xgb", "xgb17", "xgb15", "xgb13"] {
        let file = fixture(&format!("{case}_early_stopping/model.json"));
        let trees = load(&file).unwrap().trees.len();
        assert_warns(&file, &[&format!("only {trees} of the file's")]);
        assert!(warnings(&file, |options| options.all_trees = true).is_empty());
    }
}

#[test]
fn a_forest_of_lightgbm_2_2_is_pointed_out() {
    let text = String::from_utf8(fixture("lgb_multiclass_forest/model.txt")).unwrap();
    assert_warns(text.as_bytes(), &[]);
    assert_warns(text.replace("version=v4", "version=v2").as_bytes(), &["2.2.3"]);
}

#[test]
fn names_go_to_a_categorical_feature_unless_a_numeric_one_fits_as_well() {
    let named = |infos, lists| -> Vec<bool> {
        let features = load(&lightgbm(infos, lists)).unwrap().schema.features;
        features.into_iter().map(|f| f.categories.is_some_and(|c| !c.names.is_empty())).collect()
    };
    let doubt = "\"x0\" or to \"x1\"";
    assert_refused(&lightgbm("-1:0:1:2 [0:2]", "[[1, 2, 3]]"), doubt);
    assert_refused(&lightgbm("-1:0:1 [0:2]", "[[1.5, 2, 3, 4]]"), doubt);
    assert_refused(&lightgbm("-1:0:1:2 [0:2]", "[[\"1\", \"2\", \"3+\"]]"), doubt);
    // The second list is harmless where it is, but would move the first.
    assert_warns(&lightgbm("-1:0:1 -1:0:1 [0:1]", "[[\"a\", \"b\"], [0, 1]]"), &["\"x2\""]);

    let closer = lightgbm("-1:0:1:2 [0:1]", "[[1, 2, 3]]");
    assert_warns(&closer, &["those of \"x0\"; if \"x1\" was"]);
    // Text in the wrong column is an error, and names that are their codes change nothing.
    for lists in ["[[\"f\", \"m\"]]", "[[0, 1]]", "[[false, true]]"] {
        assert_eq!(named("[0:1] -1:0:1 [0:1]", lists), [false, true, false]);
        assert_warns(&lightgbm("[0:1] -1:0:1 [0:1]", lists), &[]);
    }
    assert_eq!(named("-1:0:1:2:3 [0:2] [0:7]", "[[1, 2, 3]]"), [false, true, false]);
}

#[test]
fn names_that_no_cell_could_match_need_codes() {
    for lists in ["[[1, \"1\"]]", "[[[0, 1], [1, 2]]]"] {
        assert_refused(&lightgbm("-1:0:1", lists), "--category-codes");
    }
}
