//! What XGBoost's Python and R layers save beside the booster, and restore on loading.

use serde::Deserialize;

use crate::import::error::{Result, number};
use crate::import::json;
use crate::import::values::{Float, Names};
use crate::schema::Schema;

#[derive(Default, Deserialize)]
pub(super) struct Attributes {
    best_iteration: Option<String>,
    best_ntree_limit: Option<String>,
    scikit_learn: Option<String>,
}

/// What the scikit-learn wrapper of 1.x saves about itself.
#[derive(Default, Deserialize)]
struct Wrapper {
    missing: Option<Float>,
    best_ntree_limit: Option<usize>,
    /// Before 1.6, the wrapper numbers the classes itself and predicts their names.
    #[serde(rename = "_le")]
    label_encoder: Option<LabelEncoder>,
}

#[derive(Deserialize)]
struct LabelEncoder {
    #[serde(default, rename = "classes_")]
    classes: Names,
}

/// Where early stopping found the best model.
pub(super) struct Best {
    /// The rounds that count.
    pub(super) rounds: usize,
    /// The trees that those have for each margin, if Python 1.x recorded it.
    pub(super) trees_per_margin: Option<usize>,
}

impl Attributes {
    /// Gives the schema the wrapper's sentinel and class names.
    pub(super) fn describe(&self, schema: &mut Schema) -> Result<()> {
        let Wrapper { missing, label_encoder, .. } = self.wrapper()?;
        schema.missing_value = missing.map(|value| value.0.into()).filter(|v: &f64| !v.is_nan());
        if let Some(LabelEncoder { classes: Names(classes) }) = label_encoder
            && classes.len() == schema.output.classes.len()
        {
            schema.output.classes = classes;
        }
        Ok(())
    }

    pub(super) fn best(&self) -> Result<Option<Best>> {
        let Some(round) = &self.best_iteration else { return Ok(None) };
        let trees_per_margin = match &self.best_ntree_limit {
            Some(limit) => Some(number(limit, "best_ntree_limit")?),
            None => self.wrapper()?.best_ntree_limit,
        };
        let rounds = number::<usize>(round, "best_iteration")?.saturating_add(1);
        Ok(Some(Best { rounds, trees_per_margin }))
    }

    fn wrapper(&self) -> Result<Wrapper> {
        let saved = self.scikit_learn.as_ref().map(|text| json::parse(text.as_bytes()));
        Ok(saved.transpose()?.unwrap_or_default())
    }
}
