//! LightGBM's text format.
//!
//! A row goes left if its float64 is at most the threshold, or if its category is in the node's
//! set. Thresholds lie between float32 values, so keys are 64 bits wide.

mod categories;

use std::collections::BTreeSet;
use std::str::FromStr;

use super::builder::{self, Builder, Width};
use super::choices::{ImportOptions, Imported};
use super::error::{Result, damaged, index, number, quoted, unsupported};
use super::json::cut_short;
use crate::forest::{Node, Split};
use crate::key::{self, KeySet};
use crate::limits::{self, at_most, require};
use crate::output::{Link, Output};
use crate::schema::Precision;

/// Cells no further than this from zero are read as zero.
const ZERO: f64 = 1e-35_f32 as f64;

/// The bits of a node's `decision_type`.
const CATEGORICAL: u8 = 1;
const DEFAULT_LEFT: u8 = 2;
const ZERO_IS_MISSING: u8 = 4;
const NAN_IS_MISSING: u8 = 8;

pub(super) fn import(bytes: &[u8], options: &ImportOptions) -> Result<Imported> {
    let text = str::from_utf8(bytes).map_err(|_| damaged("it is not UTF-8 text"))?;
    let (body, trailer) = text.split_once("\nend of trees").ok_or_else(cut_short)?;
    let mut sections = body.split("\nTree=");
    let header = Fields::parse(sections.next().unwrap_or_default())?;
    let trees: Vec<_> = sections.take(limits::TREES + 1).collect();
    at_most(trees.len(), limits::TREES, "trees")?;
    if let Some(sizes) = header.find("tree_sizes") {
        let stated = sizes.split_ascii_whitespace().count();
        require(stated == trees.len(), "tree_sizes does not match its trees")?;
    }
    let version = header.get("version")?;
    if !["v2", "v3", "v4"].contains(&version) {
        let what = format!("LightGBM's format {} is unknown", quoted(version));
        return Err(unsupported(what, "save the model with LightGBM 3 or 4"));
    }

    let margins = builder::margins(header.number("num_tree_per_iteration")?)?;
    require(trees.len() % margins == 0, "its last round lacks trees")?;
    let mut output = output(header.find("objective").unwrap_or("custom"), margins)?;
    if header.find("average_output").is_some() {
        output.scale /= (trees.len() / margins).max(1) as f64;
    }

    let features = index(header.number::<u32>("max_feature_idx")?)?.saturating_add(1);
    at_most(features, limits::FEATURES, "features")?;
    let mut names: Vec<String> = header.list("feature_names", features)?;
    if names.iter().enumerate().all(|(index, name)| *name == format!("Column_{index}")) {
        names.clear();
    }
    let mut schema = builder::schema(features, names, output)?;
    schema.precision = Precision::Float64;
    categories::describe(&mut schema, header.get("feature_infos")?, trailer, options)?;

    let mut builder = Builder::new(schema, vec![0.0; margins])?;
    let mut coded = BTreeSet::new();
    for (position, tree) in trees.into_iter().enumerate() {
        add_tree(&mut builder, &mut coded, &Fields::parse(tree)?, position % margins)?;
    }
    Ok(Imported::with_codes(builder.finish(), coded, options))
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
        "regression" | "regression_l1" | "quantile" | "fair" | "mape" if squared => {
            Link::SignedSquare
        }
        "regression" | "regression_l1" | "quantile" | "fair" | "mape" | "huber" | "lambdarank"
        | "rank_xendcg" | "custom" => Link::Identity,
        "poisson" | "gamma" | "tweedie" => Link::Exp,
        "cross_entropy" => Link::Sigmoid,
        "cross_entropy_lambda" => Link::Softplus,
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
) -> Result<()> {
    if tree.find("is_linear").is_some_and(|flag| flag != "0") {
        let what = "this LightGBM model has linear models in its leaves";
        return Err(unsupported(what, "train with linear_tree=False"));
    }
    let leaves: usize = tree.number("num_leaves")?;
    at_most(leaves, limits::LEAVES, "leaves")?;
    let splits = leaves.checked_sub(1).ok_or_else(|| damaged("a tree is empty"))?;
    let amounts: Vec<f64> = tree.list("leaf_value", leaves)?;
    let features: Vec<usize> = tree.list("split_feature", splits)?;
    let thresholds: Vec<f64> = tree.list("threshold", splits)?;
    let decisions: Vec<u8> = tree.list("decision_type", splits)?;
    let left: Vec<i32> = tree.list("left_child", splits)?;
    let right: Vec<i32> = tree.list("right_child", splits)?;
    let mut sets = category_sets(tree)?;

    // Leaf `k` is written as `!k`. Here the leaves are numbered after the splits.
    let child = |child: i32| match usize::try_from(child) {
        Ok(split) if split < splits => Ok(split),
        Ok(_) => Err(damaged("a node is not in its tree")),
        Err(_) => Ok(splits + index(!child)?),
    };
    builder.tree(0, splits + leaves, |node| {
        if let Some(leaf) = node.checked_sub(splits) {
            return Ok(Node::Leaf(vec![(margin, amounts[leaf])]));
        }
        let goes_right = if decisions[node] & CATEGORICAL == 0 {
            numeric_set(thresholds[node], decisions[node])?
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
fn numeric_set(threshold: f64, decision: u8) -> Result<KeySet> {
    // The cells that are read as zero all go where zero goes.
    let above = Width::Double.above(match threshold {
        0.0..=ZERO => ZERO,
        ..0.0 => threshold.min((-ZERO).next_down()),
        _ => threshold,
    })?;
    let zero_goes_right = threshold < 0.0;
    let default_right = decision & DEFAULT_LEFT == 0;
    Ok(match decision & !DEFAULT_LEFT {
        0 => above.with_missing(zero_goes_right),
        ZERO_IS_MISSING if zero_goes_right != default_right => {
            let flip_zero = [key::from_f64(-ZERO), key::from_f64(ZERO) + 1];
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

/// The `name=value` lines of the header or of one tree.
struct Fields<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Fields<'a> {
    fn parse(section: &'a str) -> Result<Self> {
        const MOST_LINES: usize = 40;
        let lines = section.lines().map(str::trim_ascii).take(MOST_LINES + 1);
        let fields: Vec<_> = lines.map(|line| line.split_once('=').unwrap_or((line, ""))).collect();
        require(fields.len() <= MOST_LINES, "a tree or the header has too many lines")?;
        Ok(Self(fields))
    }

    fn find(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|field| field.0 == name).map(|field| field.1.trim_ascii())
    }

    fn get(&self, name: &str) -> Result<&'a str> {
        self.find(name).ok_or_else(|| damaged(format!("{name} is missing")))
    }

    fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        number(self.get(name)?, name)
    }

    fn list<T: FromStr>(&self, name: &str, count: usize) -> Result<Vec<T>> {
        let words = self.find(name).unwrap_or_default().split_ascii_whitespace().take(count + 1);
        let list: Result<Vec<T>, _> = words.map(str::parse).collect();
        let list = list.ok().filter(|list| list.len() == count);
        list.ok_or_else(|| damaged(format!("{name} is not a list of {count} valid entries")))
    }
}
