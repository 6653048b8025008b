//! Damaged files are refused with their cause, and nothing panics.

use silentwood_core::forest::{Forest, Node, Split};
use silentwood_core::import::ImportError;
use silentwood_core::key::KeySet;
use silentwood_core::output::{LabelRule, Output};

use crate::{assert_refused, fixture, load};

const XGBOOST: &str = "xgb_categorical/model.json";
const UBJSON: &str = "xgb_categorical/model.ubj";
const LIGHTGBM: &str = "lgb_categorical/model.txt";
const CATBOOST: &str = "cat_binary/model.json";
const ADABOOST: &str = "skl_adaboost_binary/model.onnx";
const ENSEMBLE: &str = "onnx_ensemble_classes/model.onnx";
const FILES: [&str; 6] = [XGBOOST, UBJSON, LIGHTGBM, CATBOOST, ADABOOST, ENSEMBLE];

/// The file with the first `old` replaced.
fn edited(file: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
    let bytes = fixture(file);
    let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..at], new, &bytes[at + old.len()..]].concat()
}

/// The file with a new first number after `field`.
fn with_number(file: &str, field: &str, number: &str) -> Vec<u8> {
    let text = String::from_utf8(fixture(file)).unwrap();
    let (before, after) = text.split_once(field).unwrap();
    let after = after.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
    [before, field, number, after].concat().into_bytes()
}

#[test]
fn a_file_cut_short_is_never_another_model() {
    for file in FILES {
        let bytes = fixture(file);
        let whole = load(&bytes).unwrap();
        for part in (0..bytes.len()).map(|end| &bytes[..end]) {
            let Ok(forest) = load(part) else { continue };
            // LightGBM reads a file that has lost the names after its trees, and we warn of it.
            let lost_names = file == LIGHTGBM && forest.trees == whole.trees;
            assert!(forest == whole || lost_names, "{file}, {}", part.len());
        }
    }
}

#[test]
fn any_changed_byte_gives_a_refusal_or_a_valid_forest() {
    for file in FILES {
        let mut bytes = fixture(file);
        for at in 0..bytes.len() {
            let flip = 1 << (at % 8);
            bytes[at] ^= flip;
            if let Ok(forest) = load(&bytes) {
                assert_eq!(forest.validate(), Ok(()), "{file}, byte {at}");
                forest.predict(&vec![1.0; forest.schema.features.len()]);
            }
            bytes[at] ^= flip;
        }
    }
}

#[test]
fn wrong_numbers_are_refused_with_their_cause() {
    let edits = [
        (XGBOOST, "\"left_children\":[", "0", "cycle"),
        (XGBOOST, "\"left_children\":[", "999", "not in its tree"),
        (XGBOOST, "\"right_children\":[", "-1", "negative"),
        (XGBOOST, "\"split_indices\":[", "5", "unknown feature"),
        (XGBOOST, "\"split_type\":[", "2", "unknown type"),
        (XGBOOST, "\"tree_info\":[", "1", "unknown output"),
        (XGBOOST, "\"categories_sizes\":[", "4000000000", "no categories"),
        (XGBOOST, "\"num_nodes\":\"", "4000000000", "num_nodes"),
        (XGBOOST, "\"num_trees\":\"", "4", "num_trees"),
        (XGBOOST, "\"num_class\":\"", "4000000000", "1000 classes"),
        (XGBOOST, "\"version\":[", "4", "XGBoost 4.2"),
        (LIGHTGBM, "left_child=", "0", "cycle"),
        (LIGHTGBM, "left_child=", "5", "not in its tree"),
        (LIGHTGBM, "right_child=", "-2147483648", "not in its tree"),
        (LIGHTGBM, "num_leaves=", "0", "empty"),
        (LIGHTGBM, "num_leaves=", "7", "leaf_value"),
        (LIGHTGBM, "num_leaves=", "4000000000", "2000000 leaves"),
        (LIGHTGBM, "max_feature_idx=", "4000000000", "16384 features"),
        (LIGHTGBM, "num_tree_per_iteration=", "0", "no outputs"),
        (LIGHTGBM, "sigmoid:", "-1", "scale"),
        (CATBOOST, "\"float_feature_index\":", "4", "unknown feature"),
        (CATBOOST, "\"leaf_values\":[", "1,2", "leaves do not match"),
        (CATBOOST, "\"leaf_values\":[", "1e300", "not finite"),
    ];
    for (file, field, number, cause) in edits {
        assert_refused(&with_number(file, field, number), cause);
    }
}

#[test]
fn what_its_library_can_score_with_is_not_called_damaged() {
    let files = [
        (with_number(XGBOOST, "\"left_children\":[", "2"), "shared node"),
        (with_number(XGBOOST, "\"base_score\":\"[", "NaN"), "base score"),
        (with_number("xgb_constant/model.json", "\"split_conditions\":[", "NaN"), "diverged"),
        (with_number("xgb_multiclass/model.json", "\"num_class\":\"", "1"), "one class"),
        (with_number(LIGHTGBM, "leaf_value=", "inf"), "diverged"),
        (with_number("lgb_binary/model.txt", "threshold=", "nan"), "threshold"),
        (edited("lgb_tweedie/model.txt", b"=tweedie", b"=poisson sqrt"), "reg_sqrt"),
        (edited(XGBOOST, b"balance", b"bal\xe0nce"), "UTF-8"),
        (edited(UBJSON, b"balance", b"bal\xe0nce"), "UTF-8"),
        (edited(LIGHTGBM, b"balance", b"bal\xe0nce"), "UTF-8"),
    ];
    for (file, cause) in files {
        assert_refused(&file, cause);
        assert!(matches!(load(&file), Err(ImportError::Unsupported { .. })), "{cause}");
    }
}

#[test]
fn unknown_objectives_and_steps_are_named() {
    assert_refused(&edited(XGBOOST, b"binary:logistic", b"binary:novel"), "\"binary:novel\"");
    assert_refused(&edited(LIGHTGBM, b"objective=binary", b"objective=novel"), "\"novel\"");
    assert_refused(&edited(ADABOOST, b"\"\x03Exp", b"\"\x03Log"), "\"Log\"");
    assert_refused(&edited(ENSEMBLE, b"\"\x06ArgMax", b"\"\x06ArgMin"), "ONNX model");
}

#[test]
fn false_lengths_are_refused() {
    assert_refused(&edited(UBJSON, b"[$d#L\0", b"[$d#L\x7f"), "length");
    assert_refused(&edited(UBJSON, b"[$d#L\0", b"[$d#L\xff"), "length");
    assert_refused(b"\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\x7f", "length");
}

#[test]
fn a_cycle_of_onnx_operators_ends() {
    // The sum of the trees and a constant becomes the sum of itself and the constant.
    assert_refused(&edited(ENSEMBLE, b"\n\x03sum\n\x04base", b"\n\x06margin\n\x01X"), "cycle");
    let identity = b"\x0a\x10\x0a\x01a\x12\x01a\"\x08Identity";
    let model = [b"\x08\x08\x3a\x17", &identity[..], b"\x62\x03\x0a\x01a\x42\x00"].concat();
    assert_refused(&model, "cycle");
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    for start in [&b"{\"learner\":"[..], b"{U\x01a"] {
        assert_refused(&[start, &[b'['; 1_000_000]].concat(), "nesting");
    }
}

#[test]
fn a_refusal_quotes_no_number_of_the_model() {
    let misplaced = with_number(XGBOOST, "\"left_children\":[", "0.31415");
    let refusal = load(&misplaced).err().unwrap().to_string();
    assert!(refusal.contains("wrong kind") && !refusal.contains("31415"), "{refusal}");
}

#[test]
fn a_byte_order_mark_crlf_and_trailing_spaces_change_nothing() {
    for file in [XGBOOST, LIGHTGBM, "lgb_multiclass_forest/model.txt", CATBOOST] {
        let text = String::from_utf8(fixture(file)).unwrap();
        let saved = format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"));
        assert!(load(saved.as_bytes()).unwrap() == load(text.as_bytes()).unwrap(), "{file}");
    }
    let ended = [fixture(UBJSON), b"\n".into()].concat();
    assert!(load(&ended).unwrap() == load(&fixture(UBJSON)).unwrap());
}

#[test]
fn other_files_are_named() {
    assert_refused(b" \n", "empty");
    assert_refused(b"\x1f\x8b\x08\0", "compressed with gzip");
    assert_refused(b"PK\x03\x04", "compressed with zip");
    assert_refused(&[&b"model.json"[..], &[0; 247], b"ustar"].concat(), "tar archive");
    assert_refused(b"silentwood keys\n\x01\0", "key file");
    assert_refused(&fixture("average/version1.key"), "federated averaging");
    assert_refused(&fixture("average/a.npy"), "NumPy");
    assert_refused(&fixture("average/a.safetensors"), "safetensors");
    assert_refused(&fixture("federated/version1/linear-guest.part"), "federate predict");
    assert_refused(b"-----BEGIN CERTIFICATE-----\n", "PEM");
    assert_refused(b"\xff\xfe{\0", "UTF-16");
    assert_refused(b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
    assert_refused(b"age,balance\n1,2\n", "known format");
    assert_refused(b"{\"name\": 1}", "known format");
}

#[test]
fn validation_catches_what_would_panic_later() {
    fn root(forest: &mut Forest) -> &mut Split {
        let Node::Split(split) = &mut forest.trees[0].nodes[0] else { panic!("a single leaf") };
        split
    }
    let breakages: [fn(&mut Forest); 14] = [
        |forest| root(forest).left = 0,
        |forest| root(forest).left = root(forest).right,
        |forest| root(forest).right = usize::MAX,
        |forest| root(forest).feature = 5,
        |forest| root(forest).goes_right = KeySet::at_least(1 << 32),
        |forest| forest.trees[0].nodes.clear(),
        |forest| forest.trees[0].nodes.push(Node::Leaf(Vec::new())),
        |forest| forest.trees[0].nodes = vec![Node::Leaf(vec![(1, 1.0)])],
        |forest| forest.trees[0].nodes = vec![Node::Leaf(vec![(0, f64::NAN)])],
        |forest| forest.base.clear(),
        |forest| forest.schema.output = Output::identity(usize::MAX),
        |forest| forest.schema.output.label = Some(LabelRule::Largest),
        |forest| forest.schema.output.scale = f64::NAN,
        |forest| forest.schema.features[0].name = "x".repeat(5000),
    ];
    let sound = load(&fixture(XGBOOST)).unwrap();
    for (number, breakage) in breakages.into_iter().enumerate() {
        let mut forest = sound.clone();
        breakage(&mut forest);
        assert!(forest.validate().is_err(), "breakage {number}");
    }
}
