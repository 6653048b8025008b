//! Files that people mistake for a usable model, each with what it is and what to do instead.

use super::json::Document;
use super::{ImportError, unsupported};

const SAVE_XGBOOST: &str = "save the model with save_model(\"model.json\")";
const EXPORT: &str = "load it where it was trained, then use save_model (XGBoost and CatBoost to \
                      JSON, LightGBM to text) or skl2onnx.to_onnx (scikit-learn)";
const XGBOOST_DUMP: &str = "an XGBoost dump, which omits the objective and the base score";

pub(super) fn of_json(document: &Document) -> Option<ImportError> {
    let has = |key| document.has_key(key);
    let (what, remedy) = if has("nodeid") || has("bias") && has("weight") {
        (XGBOOST_DUMP, SAVE_XGBOOST)
    } else if has("learner_train_param") {
        ("an XGBoost configuration, which has no trees", SAVE_XGBOOST)
    } else if has("Config") && has("Model") {
        ("an XGBoost memory snapshot", SAVE_XGBOOST)
    } else if has("num_tree_per_iteration") {
        ("a LightGBM dump", "save the model with save_model(\"model.txt\")")
    } else {
        return None;
    };
    Some(unsupported(format!("this is {what}"), remedy))
}

/// `text` is `bytes` without a byte order mark and leading space.
pub(super) fn of_bytes(bytes: &[u8], text: &[u8]) -> ImportError {
    let starts = |signs: &[&[u8]]| signs.iter().any(|sign| text.starts_with(sign));
    // The header of XGBoost's old format is 136 bytes, and the booster's name follows it.
    let head = &bytes[..bytes.len().min(256)];
    let names = |name: &[u8]| head.contains(&0) && head.windows(name.len()).any(|w| w == name);

    let (what, remedy) = if text.is_empty() {
        ("an empty file", "save or copy the model again")
    } else if matches!(bytes, [0x80, 2..=5, ..]) || starts(&[b"ccopy_reg\n"]) {
        ("a Python pickle or joblib file, which can run any code when loaded", EXPORT)
    } else if starts(&[b"booster[", b"0:[", b"0:leaf=", b"bias:"]) {
        (XGBOOST_DUMP, SAVE_XGBOOST)
    } else if starts(&[b"binf", b"CONFIG-offset:"]) || names(b"gbtree") || names(b"gblinear") {
        let remedy = "load it in XGBoost 1.7 to 3.0, then use save_model(\"model.json\")";
        ("XGBoost's legacy binary format", remedy)
    } else if starts(&[b"CBM1"]) {
        ("CatBoost's binary format", "use save_model(\"model.json\", format=\"json\")")
    } else if starts(&[b"\x1f\x8b", b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"]) {
        ("a compressed file", "unpack it; if it holds a pickle or an R object, export the model")
    } else if matches!(bytes, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]) {
        ("a compressed joblib pickle", EXPORT)
    } else if starts(&[b"\xff\xfe", b"\xfe\xff"]) {
        ("UTF-16 text", "use the file as the library saved it, in UTF-8")
    } else if starts(&[b"version https://git-lfs"]) {
        ("a Git LFS pointer", "fetch the model with git lfs pull")
    } else if starts(&[b"<?xml", b"<PMML"]) {
        ("XML, such as PMML", EXPORT)
    } else {
        return ImportError::Unrecognised;
    };
    unsupported(format!("this is {what}"), remedy)
}
