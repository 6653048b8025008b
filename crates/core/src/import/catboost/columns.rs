//! Where a model's features lie in a row.

use std::collections::HashMap;

use super::saved::{Feature, Saved};
use crate::import::builder::{self, Width};
use crate::import::error::{ImportError, Result, damaged, index};
use crate::key::KeySet;
use crate::limits::{self, counted, require};
use crate::output::Output;
use crate::schema::{Categories, Schema, Unseen};

pub(super) struct Columns {
    count: usize,
    /// Empty if columns go by position.
    names: Vec<String>,
    /// By CatBoost's index: the column, and whether a missing cell is above every border.
    floats: HashMap<i32, (usize, bool)>,
    categoricals: HashMap<i32, usize>,
}

impl Columns {
    pub(super) fn new(saved: &Saved) -> Result<Self> {
        let floats = saved.floats.iter().map(|float| &float.feature);
        let mut features: Vec<_> = floats.chain(&saved.categoricals).collect();
        counted(features.len(), limits::FEATURES, "features")?;
        features.sort_by_key(|feature| feature.position);
        let distinct = features.is_sorted_by(|a, b| a.position < b.position);
        require(distinct, "two features share a position")?;

        // Without names, a data frame's columns are numbered.
        let name = |feature: &&Feature| match feature.name.is_empty() {
            true => feature.position.to_string(),
            false => feature.name.clone(),
        };
        let named = features.iter().any(|feature| name(feature) != feature.position.to_string());
        // `drop_unused_features` leaves gaps, which rows without names still fill.
        let column = |feature: &Feature| match named {
            true => Ok(features.partition_point(|other| other.position < feature.position)),
            false => index(feature.position),
        };
        let floats = saved.floats.iter().map(|float| {
            Ok((float.feature.index, (column(&float.feature)?, float.missing_is_above)))
        });
        let categoricals = saved.categoricals.iter().map(|c| Ok((c.index, column(c)?)));
        Ok(Self {
            count: features.last().map_or(Ok(0), |last| column(last).map(|last| last + 1))?,
            names: features.iter().filter(|_| named).map(name).collect(),
            floats: floats.collect::<Result<_>>()?,
            categoricals: categoricals.collect::<Result<_>>()?,
        })
    }

    /// Every categorical column is hashed, used or not, so the schema does not show which are.
    pub(super) fn schema(&self, output: Output) -> Result<Schema> {
        let mut schema = builder::schema(self.count, self.names.clone(), output)?;
        for &column in self.categoricals.values() {
            let categories = Categories { names: Vec::new(), unseen: Unseen::Hashed };
            schema.features[column].categories = Some(categories);
        }
        Ok(schema)
    }

    pub(super) fn categorical(&self, index: i32) -> Result<usize> {
        self.categoricals.get(&index).copied().ok_or_else(unknown)
    }

    /// A float's column, and its keys above `border`.
    pub(super) fn above(&self, index: i32, border: f32) -> Result<(usize, KeySet)> {
        let &(column, missing_is_above) = self.floats.get(&index).ok_or_else(unknown)?;
        Ok((column, Width::Single.above(border.into())?.with_missing(missing_is_above)))
    }
}

fn unknown() -> ImportError {
    damaged("a split tests an unknown feature")
}
