//! Files that people mistake for a usable model, each with what it is and what to do instead.

use super::error::{ImportError, unsupported};
use super::json::Document;

const SAVE_XGBOOST: &str = "save the model with save_model(\"model.json\")";
const EXPORT: &str = "load it where it was trained, then use silentwood.convert or save_model";
const CONVERT: &str = "where it was trained, run python -m silentwood convert on it, or use the \
                       booster's save_model";
const XGBOOST_DUMP: &str = "an XGBoost dump, which omits the objective and the base score";

const GIVE_MODEL: &str = "give the file that the training library saved, or a compiled one";
const UNPACK: &str = "unpack it; if it holds a pickle or an R object, export the model";
const AS_UTF8: &str = "use the file as the library saved it, in UTF-8";
const SAVE_IN_R: &str = "load it in R, then use xgb.save(model, \"model.json\") or lgb.save";
const DOWNLOAD: &str = "download the model file itself";

/// The first bytes of a file, what it is, and what to do.
const OTHER_FILES: &[(&[u8], &str, &str)] = &[
    (
        b"silentwood model part\n",
        "one party's part of a federated model, and not a forest",
        "use it with `silentwood federate predict` or `silentwood federate inspect`",
    ),
    (b"silentwood keys\n", "a client's key file", GIVE_MODEL),
    (b"silentwood average key\n", "a key for federated averaging", GIVE_MODEL),
    (b"-----BEGIN ", "a PEM certificate or key", GIVE_MODEL),
    (b"\x93NUMPY", "a NumPy array", GIVE_MODEL),
    (b"\x89HDF\r\n", "an HDF5 file, such as a neural network", GIVE_MODEL),
    (b"PAR1", "a Parquet table", GIVE_MODEL),
    (b"\x1f\x8b", "a file compressed with gzip", UNPACK),
    (b"PK\x03\x04", "a file compressed with zip", UNPACK),
    (b"BZh", "a file compressed with bzip2", UNPACK),
    (b"\xfd7zXZ", "a file compressed with xz", UNPACK),
    (b"\x28\xb5\x2f\xfd", "a file compressed with zstd", UNPACK),
    (b"\x04\x22\x4d\x18", "a file compressed with lz4", UNPACK),
    (b"7z\xbc\xaf", "a file compressed with 7-Zip", UNPACK),
    (b"X\n\0\0", "an R object", SAVE_IN_R),
    (b"RDX", "an R workspace", SAVE_IN_R),
    (b"\xff\xfe", "UTF-16 text", AS_UTF8),
    (b"\xfe\xff", "UTF-16 text", AS_UTF8),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the model with git lfs pull"),
    (b"<?xml", "XML, such as PMML", EXPORT),
    (b"<PMML", "XML, such as PMML", EXPORT),
    (b"<!DOCTYPE html", "a web page", DOWNLOAD),
    (b"<!doctype html", "a web page", DOWNLOAD),
];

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
        ("a Python pickle or joblib file, which can run any code when loaded", CONVERT)
    } else if starts(&[b"booster[", b"0:[", b"0:leaf=", b"bias:"]) {
        (XGBOOST_DUMP, SAVE_XGBOOST)
    } else if starts(&[b"binf", b"CONFIG-offset:"]) || names(b"gbtree") || names(b"gblinear") {
        let remedy = "load it in XGBoost 1.7 to 3.0, then use save_model(\"model.json\")";
        ("XGBoost's legacy binary format", remedy)
    } else if let Some(&(_, what, remedy)) = OTHER_FILES.iter().find(|file| starts(&[file.0])) {
        (what, remedy)
    } else if bytes.get(257..262) == Some(b"ustar") {
        ("a tar archive", UNPACK)
    } else if bytes.get(4..8) == Some(b"ORTM") {
        ("ONNX Runtime's own format", "use the .onnx file that it was made from")
    } else if bytes.get(4..10) == Some(b"\0\0\0\0{\"") {
        ("a safetensors file, which holds tensors and no trees", GIVE_MODEL)
    } else if matches!(bytes, [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]) {
        ("a compressed joblib pickle", CONVERT)
    } else {
        return ImportError::Unrecognised;
    };
    unsupported(format!("this is {what}"), remedy)
}
