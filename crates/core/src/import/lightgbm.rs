//! LightGBM's text format.
//!
//! A row goes left if its float64 is at most the threshold, or if its category is in the node's
//! set. Thresholds lie between float32 values, so keys are 64 bits wide.

mod categories;
mod text;

use std::collections::BTreeSet;

use self::text::{Fields, Sections};
use super::builder::{self, Builder, Width};
use super::choices::{ImportOptions, Imported};
use super::error::{Result, damaged, index, not_utf8, number, quoted, unsupported};
use super::json::cut_short;
use crate::forest::{Node, Split};
use crate::key::{self, KeySet};
use crate::limits::{self, at_most, counted, require};
use crate::output::{Link, Output};
use crate::schema::Precision;
use crate::warning::Warning;

/// Cells no further than this from zero are read as zero.
const ZERO: f64 = 1e-35_f32 as f64;
/// The same up to 2.0.11, whose files state no version.
const ZERO_BEFORE_V2: f64 = 1e-15_f32 as f64;

/// The bits of a node's `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const ZERO_IS_MISSING: u8 = 4;
const NAN_IS_MISSING: u8 = 8;

/// Whether `text` starts as this format does.
pub(super) fn starts(text: &[u8]) -> bool {
    let header = text.strip_prefix(b"tree").unwrap_or_default().trim_ascii_start();
    header.starts_with(b"version=") || header.starts_with(b"num_class=")
}

pub(super) fn import(bytes: &[u8], with_covers: bool, options: &ImportOptions) -> Result<Imported> {
    let text = str::from_utf8(bytes).map_err(|error| match error.error_len() {
        Some(_) => not_utf8(),
        None => cut_short(),
    })?;
    let file = Sections::split(text)?;
    let Sections { header, trees, trailer } = &file;
    let zero = match header.find("version") {
        Some("v2" | "v3" | "v4") => ZERO,
        None => ZERO_BEFORE_V2,
        Some(version) => {
            let what = format!("LightGBM's format {} is unknown", quoted(version));
            return Err(unsupported(what, "save the model with LightGBM 2, 3 or 4"));
        }
    };

    let margins = header.number("num_tree_per_iteration").or_else(|_| header.number("num_class"));
    let margins = builder::margins(margins?)?;
    // LightGBM ignores a round that lacks trees.
    let rounds = trees.len() / margins;
    let trees = &trees[..rounds * margins];
    let mut warnings = Vec::new();
    let objective = match header.find("objective").unwrap_or("custom") {
        "poisson" if file.is_before_2_0_7() => "regression",
        objective => objective,
    };
    let mut output = output(objective, margins)?;
    if header.find("average_output").is_some() {
        output.scale /= rounds.max(1) as f64;
        warnings.extend(doubt_of_forest(&file, &output)?);
    }
    if file.lacks_its_end() && !options.category_codes {
        warnings.push(Warning::EndIsMissing);
    }

    let features = index(header.number::<u32>("max_feature_idx")?)?.saturating_add(1);
    counted(features, limits::FEATURES, "features")?;
    let mut names: Vec<String> = header.list("feature_names", features)?;
    if names.iter().enumerate().all(|(index, name)| *name == format!("Column_{index}")) {
        names.clear();
    }
    let mut schema = builder::schema(features, names, output)?;
    schema.precision = Precision::Float64;
    let infos = header.get("feature_infos")?;
    warnings.extend(categories::describe(&mut schema, infos, trailer, options)?);

    let leaves = trees.iter().try_fold(0_usize, |sum, tree| {
        Fields::parse(tree)?.number("num_leaves").map(|leaves| sum.saturating_add(leaves))
    });
    counted(leaves?, limits::LEAVES, "leaves")?;
    let mut builder = Builder::new(schema, vec![0.0; margins])?;
    let mut coded = BTreeSet::new();
    for (position, tree) in trees.iter().enumerate() {
        let tree = Fields::parse(tree)?;
        add_tree(&mut builder, &mut coded, &tree, position % margins, zero, with_covers)?;
    }
    let (forest, covers) = builder.finish_with_covers();
    let mut imported = Imported { covers, ..Imported::with_codes(forest, coded, options) };
    imported.warnings.extend(warnings);
    Ok(imported)
}

/// Before 2.2.3, a random forest has the link in each leaf, and later releases apply it again.
fn doubt_of_forest(file: &Sections, output: &Output) -> Result<Option<Warning>> {
    if output.link == Some(Link::Identity) || !file.is_of_version_2() {
        Ok(None)
    } else if file.marks_end_of_trees() {
        Ok(Some(Warning::ForestOfLightGbm2))
    } else {
        let what = "this random forest is from LightGBM before 2.2, which later releases misread";
        Err(unsupported(what, "train it again with LightGBM 2.3 or later"))
    }
}

/// Reads a line such as `binary sigmoid:1`.
fn output(objective: &str, margins: usize) -> Result<Output> {
    let mut words = objective.split(' ');
    let name = words.next().unwrap_or_default();
    let squared = words.clone().any(|word| word == "sqrt");
    let link = match name {
        "binary" | "multiclassova" => {
            require((name == "binary") == (margins == 1), "its objective does not fit its trees")?;
            let slope = words.find_map(|word| word.strip_prefix("sigmoid:"));
            let scale = number(slope.unwrap_or_default(), "sigmoid")?;
            return Ok(Output { scale, ..Output::classifier(margins, Some(Link::Logistic)) });
        }
        "multiclass" => {
            require(margins > 1, "a multi-class objective has one class")?;
            return Ok(Output::classifier(margins, Some(Link::Softmax)));
        }
        "regression" | "regression_l1" | "quantile" | "quantile_l2" | "fair" | "mape" | "huber" => {
            if squared {
                Link::SignedSquare
            } else {
                Link::Identity
            }
        }
        "lambdarank" | "rank_xendcg" | "custom" => Link::Identity,
        "poisson" if squared => {
            let what = "this LightGBM 2 model has both a log link and reg_sqrt";
            return Err(unsupported(what, "train it again with a later LightGBM"));
        }
        "poisson" | "gamma" | "tweedie" => Link::Exp,
        "cross_entropy" | "xentropy" => Link::Sigmoid,
        "cross_entropy_lambda" | "xentlambda" => Link::Softplus,
        _ => {
            let what = format!("the LightGBM objective {} is unknown", quoted(name));
            return Err(unsupported(what, "train with a built-in objective"));
        }
    };
    Ok(Output::regression(margins, link))
}

fn add_tree(
    builder: &mut Builder,
    coded: &mut BTreeSet<usize>,
    tree: &Fields,
    margin: usize,
    zero: f64,
    with_covers: bool,
) -> Result<()> {
    if tree.find("is_linear").is_some_and(|flag| flag != "0") {
        let what = "this LightGBM model has linear models in its leaves";
        return Err(unsupported(what, "train with linear_tree=False"));
    }
    if tree.find("num_cat").is_none() && tree.find("shrinkage").is_some() {
        let what = "this model is from LightGBM before 2.0.5, whose trees no later release reads";
        return Err(unsupported(what, "train it again with a later LightGBM"));
    }
    let leaves: usize = tree.number("num_leaves")?;
    let splits = leaves.checked_sub(1).ok_or_else(|| damaged("a tree is empty"))?;
    let amounts: Vec<f64> = tree.list("leaf_value", leaves)?;
    let features: Vec<usize> = tree.list("split_feature", splits)?;
    let thresholds: Vec<f64> = tree.list("threshold", splits)?;
    let decisions: Vec<u8> = tree.list("decision_type", splits)?;
    let left: Vec<i32> = tree.list("left_child", splits)?;
    let right: Vec<i32> = tree.list("right_child", splits)?;
    let mut sets = category_sets(tree)?;
    // Its contributions go by the counts of rows, not by their weights.
    let counts = |name, count| tree.list::<f64>(name, count).unwrap_or_default();
    let covers = with_covers
        .then(|| [counts("internal_count", splits), counts("leaf_count", leaves)].concat());

    // Leaf `k` is written as `!k`. Here the leaves are numbered after the splits.
    let child = |child: i32| match usize::try_from(child) {
        Ok(split) if split < splits => Ok(split),
        Ok(_) => Err(damaged("a node is not in its tree")),
        Err(_) => Ok(splits + index(!child)?),
    };
    builder.covered_tree(splits + leaves, covers.as_deref(), |node| {
        if let Some(leaf) = node.checked_sub(splits) {
            return Ok(Node::Leaf(vec![(margin, amounts[leaf])]));
        }
        let goes_right = if decisions[node] & CATEGORICAL == 0 {
            numeric_set(thresholds[node], decisions[node], zero)?
        } else {
            coded.insert(features[node]);
            let position = Some(thresholds[node]).filter(|&position| position >= 0.0);
            let set = position.and_then(|position| sets.get_mut(position as usize)?.take());
            set.ok_or_else(|| damaged("a categorical split has no categories"))?.complement()
        };
        let (left, right) = (child(left[node])?, child(right[node])?);
        Ok(Node::Split(Split { feature: features[node], goes_right, left, right }))
    })
}

/// The keys that go right at a numeric split.
fn numeric_set(threshold: f64, decision: u8, zero: f64) -> Result<KeySet> {
    // The cells that are read as zero all go where zero goes.
    let above = Width::Double.above(match threshold {
        0.0.. => threshold.max(zero),
        ..0.0 => threshold.min((-zero).next_down()),
        _ => threshold,
    })?;
    let zero_goes_right = threshold < 0.0;
    let default_right = decision & DEFAULT_LEFT == 0;
    Ok(match decision & !DEFAULT_LEFT {
        0 => above.with_missing(zero_goes_right),
        ZERO_IS_MISSING if zero_goes_right != default_right => {
            let flip_zero = [key::from_f64(-zero), key::from_f64(zero) + 1];
            KeySet::from([above.cuts(), &flip_zero].concat()).with_missing(default_right)
        }
        ZERO_IS_MISSING | NAN_IS_MISSING => above.with_missing(default_right),
        _ => return Err(damaged("a split is of an unknown type")),
    })
}

/// The keys that go left at each categorical split, for that split to take.
fn category_sets(tree: &Fields) -> Result<Vec<Option<KeySet>>> {
    let count: usize = tree.number("num_cat")?;
    if count == 0 {
        return Ok(Vec::new());
    }
    at_most(count, limits::LEAVES, "leaves")?;
    let bounds: Vec<usize> = tree.list("cat_boundaries", count + 1)?;
    require(bounds.is_sorted(), "category sets overlap")?;
    at_most(bounds[count], limits::FILE_VALUES, "values in its file")?;
    let words: Vec<u32> = tree.list("cat_threshold", bounds[count])?;

    let mut total = 0;
    let mut set = |bitset: &[u32]| {
        let (mut cuts, mut carry) = (Vec::new(), 0);
        for (position, &word) in bitset.iter().chain(&[0]).enumerate() {
            let mut changes = word ^ (word << 1 | carry);
            carry = word >> 31;
            while changes != 0 {
                // Fractions truncate towards zero, so code 0 starts just above -1.
                let code = position * 32 + changes.trailing_zeros() as usize;
                cuts.push(key::from_f64(if code == 0 {
                    (-1.0_f64).next_up()
                } else {
                    code as f64
                }));
                changes &= changes - 1;
                total += 1;
            }
            at_most(total, limits::CUTS, "thresholds and category bounds")?;
        }
        Ok(Some(KeySet::from(cuts)))
    };
    bounds.windows(2).map(|ends| set(&words[ends[0]..ends[1]])).collect()
}
