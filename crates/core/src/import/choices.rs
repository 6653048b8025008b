//! What a model file leaves open: the owner's choices, and warnings where none was made.

use std::collections::BTreeSet;

use crate::forest::Forest;
use crate::warning::Warning;

/// Choices that a model file leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ImportOptions {
    /// Use every tree, even where early stopping recorded a best iteration.
    pub all_trees: bool,
    /// Categorical cells hold codes, even where the file has the categories' names.
    pub category_codes: bool,
}

/// A forest, and what its file leaves in doubt.
pub(crate) struct Imported {
    pub forest: Forest,
    pub warnings: Vec<Warning>,
    /// Those of each tree's nodes, if they were asked for.
    pub covers: Vec<Vec<f64>>,
}

impl From<Forest> for Imported {
    fn from(forest: Forest) -> Self {
        Self { forest, warnings: Vec::new(), covers: Vec::new() }
    }
}

impl Imported {
    /// A forest whose splits test the category codes of the features in `coded`.
    pub(super) fn with_codes(
        forest: Forest,
        coded: BTreeSet<usize>,
        options: &ImportOptions,
    ) -> Self {
        let features = coded.into_iter().map(|feature| &forest.schema.features[feature]);
        let unnamed = features.filter(|f| f.categories.as_ref().is_none_or(|c| c.names.is_empty()));
        let columns: Vec<_> = unnamed.map(|feature| feature.name.clone()).collect();
        let in_doubt = !columns.is_empty() && !options.category_codes;
        let warning = in_doubt.then_some(Warning::UnnamedCategories { columns });
        Self { warnings: Vec::from_iter(warning), ..forest.into() }
    }
}
