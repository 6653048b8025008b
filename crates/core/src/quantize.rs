//! Moves a forest's cuts onto a [`Grid`] over the validation rows, so that keys are shorter.

use crate::forest::{Forest, Node};
use crate::grid::{self, Grid};
use crate::key::{Key, KeySet, MISSING};
use crate::options::OptionsError;
use crate::schema::{Precision, Schema};

/// Rewrites a forest with exact keys to keys of `bits` bits, one of [`grid::WIDTHS`].
pub(crate) fn quantize(
    forest: &mut Forest,
    bits: u32,
    rows: &[Vec<f64>],
) -> Result<(), OptionsError> {
    let schema = &forest.schema;
    if let Some(feature) = schema.features.iter().find(|f| f.is_hashed() && bits < u32::BITS) {
        return Err(OptionsError::HashedCategories { feature: feature.name.clone() });
    }
    let columns = sorted_columns(schema, rows);
    let ranges = schema.features.iter().zip(&columns).map(|(feature, column)| {
        let mut finite = column.iter().copied().filter(|value| value.is_finite());
        let lowest = finite.next().unwrap_or(0.0);
        let highest = finite.next_back().unwrap_or(lowest);
        feature.categories.is_none().then(|| grid::round_outward(lowest, highest))
    });
    let float32 = schema.precision == Precision::Float32;
    let grid = Grid { bits, float32, ranges: ranges.collect() };

    for node in forest.trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        let Node::Split(split) = node else { continue };
        let feature = split.feature;
        if schema.features[feature].is_hashed() {
            continue;
        }
        let mut cuts = Vec::new();
        for &cut in split.goes_right.cuts() {
            let value = schema.precision.value(cut);
            cuts.extend(match grid.range(feature) {
                // A cut outside the infinities is below or above every value.
                _ if value.is_nan() => {
                    (cut >> (schema.precision.bits() - 1) == 0).then_some(cut.min(MISSING + 1))
                }
                Some(range) => numeric_cut(&grid, feature, range, value, &columns[feature]),
                None => Some(code_cut(&grid, feature, value).ok_or_else(|| {
                    OptionsError::TooManyCategories {
                        feature: schema.features[feature].name.clone(),
                        bits,
                        highest_code: grid.highest_code(),
                    }
                })?),
            });
        }
        split.goes_right = KeySet::from(cuts);
    }
    forest.schema.precision = Precision::Quantized(grid);
    Ok(())
}

/// Each feature's values that are not missing, ascending, as the model compares them.
fn sorted_columns(schema: &Schema, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let mut columns = vec![Vec::new(); schema.features.len()];
    for row in rows {
        for (column, key) in columns.iter_mut().zip(schema.keys(row)) {
            column.extend((key != MISSING).then(|| schema.precision.value(key)));
        }
    }
    columns.iter_mut().for_each(|column| column.sort_unstable_by(f64::total_cmp));
    columns
}

/// The cut that best stands for `value >= threshold`, or `None` if no key passes.
///
/// The threshold falls inside a step of the grid, and the whole step must go one way. It goes the
/// way of most of its validation values, so a common value such as 0 keeps its side.
fn numeric_cut(
    grid: &Grid,
    feature: usize,
    (low, high): (f64, f64),
    threshold: f64,
    column: &[f64],
) -> Option<Key> {
    let step = grid.key(feature, threshold);
    let start = column.partition_point(|&value| grid.key(feature, value) < step);
    let end = column.partition_point(|&value| grid.key(feature, value) <= step);
    let below = column[start..end].partition_point(|&value| value < threshold);
    let goes_left = threshold > high || (threshold > low && 2 * below > end - start);
    Some(step + Key::from(goes_left)).filter(|&cut| cut <= grid.top())
}

/// The cut that is exactly `code >= threshold`, if the grid has one.
fn code_cut(grid: &Grid, feature: usize, threshold: f64) -> Option<Key> {
    let below = if grid.float32 {
        f64::from((threshold as f32).next_down())
    } else {
        threshold.next_down()
    };
    let cut = grid.key(feature, threshold);
    (threshold == f64::NEG_INFINITY || grid.key(feature, below) < cut).then_some(cut)
}
