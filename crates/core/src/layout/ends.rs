//! The two ends of a query: from rows to slots, and from what was decrypted to a prediction.

use super::manifest::{Manifest, layout_of, parameters_of};
use super::parts::Slots;
use crate::output::Prediction;

/// The client's first message, for rows that have one cell per feature.
pub fn lay_out_rows(manifest: &Manifest, rows: &[Vec<f64>]) -> Slots {
    let keys: Vec<_> = rows.iter().map(|row| manifest.schema().keys(row)).collect();
    layout_of(manifest).query(&keys)
}

/// What the last round gives for one row. It is the client's secret.
pub enum Outcome {
    /// The residues, by margin and then by limb.
    Scores(Vec<u64>),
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
            Self::Class(class) => output.label_alone(*class as usize),
        }
    }
}
