//! The two ends of a query: from rows to slots, and from what was decrypted to a prediction.

use std::sync::Arc;

use super::manifest::{Manifest, layout_of, parameters_of};
use super::parts::Slots;
use crate::key::Key;
use crate::output::Prediction;

/// The keys of a row that has one cell per feature.
pub fn cell_keys(manifest: &Manifest, row: &[f64]) -> Vec<Key> {
    manifest.schema().keys(row)
}

/// The client's first message, for such rows.
pub fn lay_out_rows(manifest: &Manifest, rows: &[Vec<f64>]) -> Slots {
    let keys: Vec<_> = rows.iter().map(|row| cell_keys(manifest, row)).collect();
    layout_of(manifest).query(&keys)
}

/// What the last round gives for one row. It is the client's secret.
pub enum Outcome {
    /// The residues, by margin and then by limb.
    Scores(Vec<u64>),
    /// The same from a sheet, which has limbs of its own.
    SheetScores {
        /// By margin and then by limb.
        residues: Vec<u64>,
        /// The modulus of each limb.
        limbs: Arc<[u64]>,
    },
    /// The class's number.
    Class(u32),
}

impl Outcome {
    /// Its time depends on the outcome, so a server must not be able to observe it.
    pub fn predict(&self, manifest: &Manifest) -> Prediction {
        let output = &manifest.schema().output;
        match self {
            Self::Scores(residues) => {
                let moduli = parameters_of(manifest).limb_moduli();
                output.predict(layout_of(manifest).leaves.margins(residues, moduli))
            }
            Self::SheetScores { residues, limbs } => {
                output.predict(layout_of(manifest).leaves.margins(residues, limbs.iter().copied()))
            }
            Self::Class(class) => output.label_alone(*class as usize),
        }
    }
}
