//! Large models are read up to the limits, and splits cost no more cuts than they must.

use silentwood_core::forest::{Node, Tree};
use silentwood_core::import::ImportError;
use silentwood_core::key::{self, Key};
use silentwood_core::limits::{self, Invalid};
use silentwood_core::model::{Model, ModelError};
use silentwood_core::options::Options;

use crate::{assert_refused, load};

/// A LightGBM model of `trees` copies of one tree.
fn lightgbm(features: usize, classes: usize, trees: usize, tree: &str) -> Vec<u8> {
    let names: String = (0..features).map(|index| format!("x{index} ")).collect();
    format!(
        "tree\nversion=v4\nnum_tree_per_iteration={classes}\nmax_feature_idx={}\n\
         feature_names={names}\nfeature_infos={}\n{}\nend of trees\n",
        features - 1,
        "none ".repeat(features),
        format!("\nTree=0\n{tree}\n").repeat(trees),
    )
    .into_bytes()
}

/// A tree with a leaf of 1 to the left of each split, and a leaf of 2 at the end.
fn chain(depth: usize) -> String {
    let list = |entry: &dyn Fn(i64) -> i64| -> String {
        (0..depth as i64).map(|level| format!("{} ", entry(level))).collect()
    };
    format!(
        "num_leaves={}\nnum_cat=0\nleaf_value={ones}2\nsplit_feature={zeros}\n\
         decision_type={zeros}\nthreshold={}\nleft_child={}\nright_child={}",
        depth + 1,
        list(&|level| level),
        list(&|level| !level),
        list(&|level| if level + 1 < depth as i64 { level + 1 } else { !(level + 1) }),
        ones = list(&|_| 1),
        zeros = list(&|_| 0),
    )
}

#[test]
fn a_model_at_the_limits_is_read() {
    let forest = load(&lightgbm(2_000, 100, 50_000, &chain(39))).unwrap();
    assert_eq!(forest.trees.iter().map(Tree::leaves).sum::<usize>(), limits::LEAVES);
    assert_eq!(forest.predict(&[1e9; 2_000]).margins, [1000.0; 100]);

    let forest = load(&lightgbm(limits::FEATURES, 1, 1, &chain(limits::DEPTH))).unwrap();
    assert_eq!(forest.predict(&vec![1e9; limits::FEATURES]).margins, [2.0]);
}

#[test]
fn one_more_is_refused() {
    assert_refused(&lightgbm(limits::FEATURES + 1, 1, 1, &chain(1)), "features");
    assert_refused(&lightgbm(1, limits::CLASSES + 1, 0, ""), "classes");
    assert_refused(&lightgbm(1, 1, limits::TREES + 1, &chain(0)), "trees");
    assert_refused(&lightgbm(1, 1, 50_001, &chain(39)), "leaves");
    assert_refused(&lightgbm(1, 1, 1, &chain(limits::DEPTH + 1)), "levels in a tree");
    assert_refused(&vec![0; limits::FILE_BYTES + 1], "bytes");
    assert_refused(format!("[{}0]", "0,".repeat(limits::FILE_VALUES)).as_bytes(), "values");
}

#[test]
fn a_refusal_has_the_count_and_a_way_to_lower_it() {
    let files = [
        (lightgbm(20_000, 1, 1, &chain(1)), "20000 features, and the limit is 16384", "columns"),
        (lightgbm(1, 1, 3, "num_leaves=900000"), "2700000 leaves, and the limit", "max_depth"),
        (lightgbm(1, 1, 123_456, ""), "123456 trees, and the limit", "n_estimators"),
        (lightgbm(1, 1_500, 0, ""), "1500 classes", "merge rare classes"),
    ];
    for (file, count, remedy) in files {
        let refusal = Model::load_or_explain(&file, &Options::default()).unwrap_err().to_string();
        assert!(refusal.contains(count) && refusal.contains(remedy), "{refusal}");
        // Programs match on this variant.
        assert!(matches!(
            Model::load(&file, &Options::default()),
            Err(ModelError::Import(ImportError::Invalid(Invalid::TooLarge { .. })))
        ));
    }
}

#[test]
fn splits_have_no_needless_cuts() {
    let paid_cuts = |split: &str| -> Vec<Key> {
        let stump = "num_leaves=2\nleaf_value=1 2\nsplit_feature=0\nleft_child=-1\nright_child=-2";
        let forest = load(&lightgbm(1, 1, 1, &format!("{stump}\n{split}"))).unwrap();
        let Node::Split(split) = &forest.trees[0].nodes[0] else { panic!("a single leaf") };
        split.goes_right.cuts().iter().copied().filter(|&cut| cut > key::MISSING + 1).collect()
    };
    // Only whether the cell is missing.
    assert!(paid_cuts("num_cat=0\ndecision_type=8\nthreshold=inf").is_empty());
    // Zero is missing, and goes where it would have gone anyway.
    assert_eq!(paid_cuts("num_cat=0\ndecision_type=6\nthreshold=3"), [key::from_f64(3.0) + 1]);
    // Codes 30 to 33, across two words of the bit set.
    let run =
        "num_cat=1\ndecision_type=1\nthreshold=0\ncat_boundaries=0 2\ncat_threshold=3221225472 3";
    assert_eq!(paid_cuts(run), [30.0, 34.0].map(key::from_f64));
}
