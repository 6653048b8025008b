//! What the targets for model files share.

use libfuzzer_sys::Corpus;
use silentwood_core::forest::Forest;
use silentwood_core::import::{ImportOptions, covered, import};

/// Imports a file that starts with `signature`, which keeps a target on its own parser.
pub fn check_import(signature: &[u8], file: &[u8]) -> Corpus {
    if !file.starts_with(signature) {
        return Corpus::Reject;
    }
    let options =
        ImportOptions { all_trees: file.len() & 1 == 1, category_codes: file.len() & 2 == 2 };
    if let Ok(forest) = import(file, &options) {
        check_forest(&forest);
        if let Ok(Some(covered)) = covered(file, &options) {
            check_forest(covered.forest());
        }
    }
    Corpus::Keep
}

/// A file that is not refused gives a valid forest that can predict.
pub fn check_forest(forest: &Forest) {
    forest.validate().expect("the forest is valid");
    for cell in [f64::NAN, 0.0, f64::INFINITY] {
        let prediction = forest.predict(&vec![cell; forest.schema.features.len()]);
        assert!(prediction.margins.iter().all(|margin| margin.is_finite()));
    }
}
