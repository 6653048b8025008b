//! Which of LightGBM's features are categorical, and what their categories are called.
//!
//! The file's last line lists the names in each pandas category column, but not which columns those
//! were. Usually they are the categorical features. But a category that is ordered, or left out of
//! `categorical_feature`, is trained as a number, and a column of integers can be declared
//! categorical. So the lists are placed by what fits.

use std::collections::HashSet;

use crate::import::choices::ImportOptions;
use crate::import::error::{ImportError, Result, quoted, unsupported};
use crate::import::json;
use crate::import::values::Names;
use crate::limits::{self, at_most, require};
use crate::schema::{Categories, Schema, Unseen};
use crate::warning::Warning;

const GIVE_CODES: &str = "use --category-codes and give codes, convert the model in Python with a \
                          frame of its rows, or train with unordered text categories only";

/// What the file says about the training cells of one feature.
#[derive(Clone, Copy)]
struct Column {
    categorical: bool,
    /// The least number of names that cover its cells, if they could all be codes.
    names_needed: Option<usize>,
    /// How many different codes its cells may have been.
    codes: usize,
}

/// `infos` is the header's `feature_infos`, and `trailer` is all that follows the trees.
pub(super) fn describe(
    schema: &mut Schema,
    infos: &str,
    trailer: &str,
    options: &ImportOptions,
) -> Result<Option<Warning>> {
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

    let named = |names| Some(Categories { names, unseen: Unseen::Missing });
    for (feature, _) in schema.features.iter_mut().zip(&columns).filter(|(_, c)| c.categorical) {
        feature.categories = named(Vec::new());
    }
    if options.category_codes {
        return Ok(None);
    }
    let lists = name_lists(trailer)?;
    let (places, warning) = Placing { lists: &lists, columns: &columns, schema }.settle()?;
    for (feature, names) in places.into_iter().zip(lists) {
        schema.features[feature].categories = named(names);
    }
    Ok(warning)
}

impl Column {
    /// Reads `[low:high]`, `none` for a constant, or codes such as `-1:3:0:1`.
    fn parse(info: &str) -> Self {
        if let Some(range) = info.strip_prefix('[') {
            let code = |end: &str| end.trim_end_matches(']').parse::<u32>().ok();
            let ends = range.split_once(':').and_then(|(low, high)| code(low).zip(code(high)));
            return Self {
                categorical: false,
                names_needed: ends.map(|(_, high)| high as usize + 1),
                codes: ends.map_or(0, |(low, high)| high.abs_diff(low) as usize + 1),
            };
        }
        let codes = info.split(':').take(limits::CATEGORIES).flat_map(str::parse::<u32>);
        let names_needed = Some(codes.clone().max().map_or(0, |code| code as usize + 1));
        Self { categorical: info != "none", names_needed, codes: codes.count() }
    }

    fn fits(self, names: &[String]) -> bool {
        self.names_needed.is_some_and(|needed| needed <= names.len())
    }
}

/// The lists in the last line, which only Python writes.
fn name_lists(trailer: &str) -> Result<Vec<Vec<String>>> {
    let Some((_, line)) = trailer.split_once("\npandas_categorical:") else {
        return Ok(Vec::new());
    };
    // Counted before parsing, with room for a comma inside each name.
    let commas = line.bytes().filter(|&byte| byte == b',').count();
    at_most(commas / 2, limits::CATEGORIES, "category names")?;
    json::parse::<serde::de::IgnoredAny>(line.as_bytes())?;
    let Ok(lists) = json::parse::<Option<Vec<Names>>>(line.as_bytes()) else {
        let what = "the categories of this LightGBM model are too many, or not text or numbers";
        return Err(unsupported(what, GIVE_CODES));
    };
    let lists: Vec<_> = lists.into_iter().flatten().map(|Names(names)| names).collect();
    if lists.iter().any(|names| names.iter().collect::<HashSet<_>>().len() < names.len()) {
        let what = "two categories of one column are spelled alike, as 1 and \"1\" are";
        return Err(unsupported(what, GIVE_CODES));
    }
    Ok(lists)
}

/// The search for each list's feature. The lists keep the columns' order.
struct Placing<'a> {
    lists: &'a [Vec<String>],
    columns: &'a [Column],
    schema: &'a Schema,
}

/// For each list, the first and the last feature that it can take while all others have one too.
struct Span {
    earliest: Vec<usize>,
    latest: Vec<usize>,
}

impl Placing<'_> {
    /// The feature of each list: among the categorical features if they suffice, else among all.
    fn settle(&self) -> Result<(Vec<usize>, Option<Warning>)> {
        let Some(anywhere) = self.span(|_| true) else {
            let what = "the category names in this LightGBM file fit none of its features";
            return Err(unsupported(what, GIVE_CODES));
        };
        let usual = self.span(|column| column.categorical);
        let Span { earliest, latest } = usual.as_ref().unwrap_or(&anywhere);
        if let Some((&one, &other)) = earliest.iter().zip(latest).find(|(a, b)| a != b) {
            return Err(self.ambiguous(one, other));
        }
        if self.lists.iter().all(|names| are_their_codes(names)) {
            return Ok((earliest.clone(), None));
        }

        // The same file comes from a model whose categorical feature held bare codes, and whose
        // names are those of a numeric one. That is as likely if the numeric one fits as closely.
        let mut warning = None;
        for (list, &chosen) in earliest.iter().enumerate() {
            let Some(rival) = self.rival(list, chosen, &anywhere) else { continue };
            // Names that are their own codes do harm only by displacing another list.
            let is_as_likely = self.columns[rival].codes >= self.columns[chosen].codes;
            if is_as_likely && !are_their_codes(&self.lists[list]) {
                return Err(self.ambiguous(chosen, rival));
            }
            let [column, other] = [chosen, rival].map(|k| self.schema.features[k].name.clone());
            warning.get_or_insert(Warning::NamesFitAnotherColumn { column, other });
        }
        Ok((earliest.clone(), warning))
    }

    /// `None` unless all lists fit features that are `eligible`.
    fn span(&self, eligible: impl Fn(Column) -> bool) -> Option<Span> {
        let fits = |k: usize, names| eligible(self.columns[k]) && self.columns[k].fits(names);
        let (mut forward, mut backward) = (0..self.columns.len(), 0..self.columns.len());
        let earliest = self.lists.iter().map(|names| forward.find(|&k| fits(k, names)));
        let latest = self.lists.iter().rev().map(|names| backward.rfind(|&k| fits(k, names)));
        let earliest = earliest.collect::<Option<_>>()?;
        let mut latest: Vec<_> = latest.collect::<Option<_>>()?;
        latest.reverse();
        Some(Span { earliest, latest })
    }

    /// The numeric feature other than `chosen` that best fits a list, if a mix-up of the two could
    /// go unnoticed.
    fn rival(&self, list: usize, chosen: usize, anywhere: &Span) -> Option<usize> {
        let names = &self.lists[list];
        // Text in a numeric column is an error of its row.
        names.iter().find(|name| name.parse::<f64>().is_ok() || *name == "True")?;
        let is_rival = |&k: &usize| {
            let column = self.columns[k];
            k != chosen && !column.categorical && column.codes > 0 && column.fits(names)
        };
        let features = anywhere.earliest[list]..=anywhere.latest[list];
        features.filter(is_rival).max_by_key(|&k| self.columns[k].codes)
    }

    fn ambiguous(&self, one: usize, other: usize) -> ImportError {
        let [one, other] = [one, other].map(|k| quoted(&self.schema.features[k].name));
        let what = format!(
            "this LightGBM file does not tell whether a list of its category names belongs to \
             {one} or to {other}"
        );
        unsupported(what, GIVE_CODES)
    }
}

/// Whether the names are 0, 1, 2 and so on, or False and True.
fn are_their_codes(names: &[String]) -> bool {
    names == ["False", "True"]
        || names.iter().zip(0_u32..).all(|(name, code)| name.parse() == Ok(f64::from(code)))
}
