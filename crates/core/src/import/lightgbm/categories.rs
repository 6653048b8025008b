//! Which of LightGBM's features are categorical, and what their categories are called.
//!
//! The file's last line lists the names in each pandas category column, but not which columns those
//! were. Usually they are the categorical features. But an ordered column is trained as a number,
//! and a column of integers can be declared categorical, so the lists are placed by what fits.

use crate::import::choices::ImportOptions;
use crate::import::error::{Result, unsupported};
use crate::import::json::{self, cut_short};
use crate::import::values::Names;
use crate::limits::{self, at_most, require};
use crate::schema::{Categories, Schema, Unseen};

/// What the file says about the training cells of one feature.
struct Column {
    categorical: bool,
    /// The least number of names that cover its cells, if they could all be codes.
    names_needed: Option<usize>,
}

/// `infos` is the header's `feature_infos`, and `trailer` is all that follows the trees.
pub(super) fn describe(
    schema: &mut Schema,
    infos: &str,
    trailer: &str,
    options: &ImportOptions,
) -> Result<()> {
    let infos = infos.split_ascii_whitespace().take(schema.features.len() + 1);
    let mut columns: Vec<_> = infos.map(Column::parse).collect();
    require(columns.len() == schema.features.len(), "feature_infos does not match its features")?;
    // A constant feature's kind shows only in the parameters.
    let declared = trailer.split_once("\n[categorical_feature: ").and_then(|s| s.1.split_once(']'));
    for feature in declared.unwrap_or_default().0.split(',').take(columns.len()) {
        if let Some(column) = feature.parse().ok().and_then(|k: usize| columns.get_mut(k)) {
            column.categorical = true;
        }
    }

    let lists = name_lists(trailer, columns.iter().any(|column| column.categorical))?;
    let named = |names| Some(Categories { names, unseen: Unseen::Missing });
    for (feature, _) in schema.features.iter_mut().zip(&columns).filter(|(_, c)| c.categorical) {
        feature.categories = named(Vec::new());
    }
    if !options.category_codes {
        for (feature, Names(names)) in place(&lists, &columns)?.into_iter().zip(lists) {
            schema.features[feature].categories = named(names);
        }
    }
    Ok(())
}

impl Column {
    /// Reads `[low:high]`, `none` for a constant, or codes such as `-1:3:0:1`.
    fn parse(info: &str) -> Self {
        if let Some(range) = info.strip_prefix('[') {
            let code = |end: &str| end.trim_end_matches(']').parse::<u32>().ok();
            let highest = range.split_once(':').and_then(|(low, high)| code(low).and(code(high)));
            return Self { categorical: false, names_needed: highest.map(|c| c as usize + 1) };
        }
        let codes = info.split(':').take(limits::CATEGORIES).flat_map(str::parse::<u32>);
        let names_needed = Some(codes.max().map_or(0, |code| code as usize + 1));
        Self { categorical: info != "none", names_needed }
    }
}

fn name_lists(trailer: &str, categorical: bool) -> Result<Vec<Names>> {
    let Some((_, lists)) = trailer.split_once("\npandas_categorical:") else {
        // Only Python writes the line. A file that lost it must not pass for one with bare codes.
        let has_parameters = categorical || trailer.contains("\nparameters:");
        let whole = !has_parameters || trailer.trim_ascii_end().ends_with("end of parameters");
        return if whole { Ok(Vec::new()) } else { Err(cut_short()) };
    };
    // Counted before parsing, with room for a comma inside each name.
    let commas = lists.bytes().filter(|&byte| byte == b',').count();
    at_most(commas / 2, limits::CATEGORIES, "category names")?;
    Ok(json::parse::<Option<_>>(lists.as_bytes())?.unwrap_or_default())
}

/// The feature of each list: among the categorical features if they suffice, else among all.
fn place(lists: &[Names], columns: &[Column]) -> Result<Vec<usize>> {
    for any_kind in [false, true] {
        let fits = |feature: usize, names: &Names| {
            let Column { categorical, names_needed } = columns[feature];
            (categorical || any_kind) && names_needed.is_some_and(|n| n <= names.0.len())
        };
        // The lists keep the columns' order, so one placement fits if these two agree.
        let (mut forward, mut backward) = (0..columns.len(), 0..columns.len());
        let earliest: Option<Vec<_>> =
            lists.iter().map(|names| forward.find(|&feature| fits(feature, names))).collect();
        let latest = lists.iter().rev().map(|names| backward.rfind(|&k| fits(k, names)));
        match earliest {
            Some(places) if places.iter().rev().copied().map(Some).eq(latest) => return Ok(places),
            Some(_) => break,
            None => {}
        }
    }
    Err(unsupported(
        "this LightGBM file does not tell which features its category names belong to",
        "use --category-codes and give codes, or train with unordered pandas categories only",
    ))
}
