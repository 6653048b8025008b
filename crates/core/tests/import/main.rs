//! The importers, against real files and hostile ones.

mod cases;
mod catboost;
mod contributions;
mod doubts;
mod hostile;
mod sizes;

use std::path::{Path, PathBuf};

use silentwood_core::forest::Forest;
use silentwood_core::import::{ImportError, ImportOptions, import};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures")
}

/// The bytes of a file such as `xgb_binary/model.json`.
fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(fixtures().join(name)).unwrap()
}

fn load(bytes: &[u8]) -> Result<Forest, ImportError> {
    import(bytes, &ImportOptions::default())
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let Err(refusal) = load(bytes) else { panic!("accepted despite: {cause}") };
    assert!(refusal.to_string().contains(cause), "\"{refusal}\" does not say \"{cause}\"");
}
