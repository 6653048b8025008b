//! XGBoost's JSON and UBJSON.
//!
//! A row goes left if its float32 is below the threshold, and right if its category is in the
//! node's set. Missing cells follow `default_left`.

mod attributes;
mod covers;

use std::collections::BTreeSet;

use serde::Deserialize;

use self::attributes::{Attributes, Best};
use self::covers::Covers;
use super::builder::{self, Builder, Width, vector_leaf};
use super::choices::{ImportOptions, Imported};
use super::error::{Result, damaged, entry, index, number, quoted, unsupported};
use super::values::{Flag, Float};
use crate::forest::{Node, Split};
use crate::key::{self, KeySet};
use crate::limits::{self, at_most, counted, require};
use crate::output::{EXPECTILE_GAP, Link, Output};
use crate::schema::{Categories, Schema, Unseen};
use crate::warning::Warning;

/// The major, minor and patch version of the library that wrote a file.
type Version = [u32; 3];

#[derive(Deserialize)]
pub(super) struct File {
    learner: Learner,
    version: Vec<u32>,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: Attributes,
    #[serde(default)]
    feature_names: Vec<String>,
    #[serde(default)]
    feature_types: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: Parameters,
    objective: Objective,
}

#[derive(Deserialize)]
struct Parameters {
    base_score: String,
    num_class: String,
    num_feature: String,
    num_target: Option<String>,
}

#[derive(Deserialize)]
struct Objective {
    name: String,
}

#[derive(Deserialize)]
struct Booster {
    name: String,
    model: Option<Ensemble>,
    /// Up to 3.2, DART wraps a plain booster and keeps the trees' weights beside it.
    gbtree: Option<Box<Booster>>,
    weight_drop: Option<Vec<Float>>,
}

/// All optional, because a linear booster has none of it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Ensemble {
    cats: Encodings,
    gbtree_model_param: Counts,
    iteration_indptr: Option<Vec<u32>>,
    tree_info: Vec<u32>,
    trees: Vec<Tree>,
    weight_drop: Option<Vec<Float>>,
}

#[derive(Default, Deserialize)]
struct Counts {
    num_parallel_tree: Option<String>,
    num_trees: String,
}

#[derive(Default, Deserialize)]
struct Encodings {
    enc: Vec<Encoding>,
}

/// One feature's categories: text cut at `offsets`, or integers if there is no such field.
#[derive(Deserialize)]
struct Encoding {
    offsets: Option<Vec<u32>>,
    #[serde(rename = "type")]
    integer_type: Option<u8>,
    values: Vec<i64>,
}

#[derive(Deserialize)]
struct Tree {
    id: Option<usize>,
    tree_param: TreeParameters,
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    split_conditions: Vec<Float>,
    default_left: Vec<Flag>,
    split_type: Option<Vec<u8>>,
    #[serde(default)]
    categories: Vec<u32>,
    #[serde(default)]
    categories_nodes: Vec<u32>,
    #[serde(default)]
    categories_segments: Vec<u32>,
    #[serde(default)]
    categories_sizes: Vec<u32>,
    #[serde(default)]
    base_weights: Vec<Float>,
    leaf_weights: Option<Vec<Float>>,
}

#[derive(Deserialize)]
struct TreeParameters {
    num_nodes: String,
    size_leaf_vector: String,
}

pub(super) fn import(
    file: File,
    covers: Option<Covers>,
    options: &ImportOptions,
) -> Result<Imported> {
    let version: Version = file.version.try_into().map_err(|_| damaged("it has no version"))?;
    if let [major @ (0 | 4..), minor, _] = version {
        let what = format!("the file was written by XGBoost {major}.{minor}");
        return Err(unsupported(what, "load it in XGBoost 1.0 to 3.x and save it again"));
    }
    let Learner { attributes, learner_model_param: parameters, objective, .. } = file.learner;
    let targets = parameters.num_target.as_ref().map_or(Ok(1), |n| number(n, "num_target"))?;
    let margins =
        builder::margins(number::<usize>(&parameters.num_class, "num_class")?.max(targets))?;
    let output = output(&objective.name, margins, version)?;
    // Up to 1.3.0, this objective's base score is a probability although its output is not.
    let is_probability = objective.name == "binary:logitraw" && version < [1, 3, 1];
    let link = if is_probability { Some(Link::Sigmoid) } else { output.link };
    let base = base(&parameters.base_score, margins, link, version)?;
    let features = number(&parameters.num_feature, "num_feature")?;
    let mut schema = builder::schema(features, file.learner.feature_names, output)?;
    attributes.describe(&mut schema)?;

    let ensemble = file.learner.gradient_booster.ensemble()?;
    mark_categories(&mut schema, &file.learner.feature_types);
    if !options.category_codes {
        ensemble.cats.name_categories(&mut schema, version)?;
    }
    let saved = ensemble.trees.len();
    let best = if options.all_trees { None } else { attributes.best()? };
    let used = best.map_or(Ok(saved), |best| ensemble.trees_through(best, margins))?;
    counted(ensemble.trees.iter().take(used).map(Tree::leaves).sum(), limits::LEAVES, "leaves")?;

    let mut builder = Builder::new(schema, base)?;
    let mut coded = BTreeSet::new();
    let weights = ensemble.weight_drop.unwrap_or_default();
    let mut covers = covers.map(Covers::by_tree);
    for (position, tree) in ensemble.trees.into_iter().enumerate().take(used) {
        require(tree.id.is_none_or(|id| id == position), "its trees are not numbered from 0")?;
        let margin = index(entry(&ensemble.tree_info, position, "tree_info")?)?;
        let weight = weights.get(position).map_or(1.0, |weight| weight.0.into());
        let covers = covers.as_mut().and_then(Iterator::next);
        tree.add_to(&mut builder, &mut coded, margin, margins, weight, covers.as_deref())?;
    }
    let (forest, covers) = builder.finish_with_covers();
    let mut imported = Imported { covers, ..Imported::with_codes(forest, coded, options) };
    imported.warnings.extend((used < saved).then_some(Warning::TreesLeftOut { used, saved }));
    Ok(imported)
}

fn output(objective: &str, margins: usize, version: Version) -> Result<Output> {
    let link = match objective {
        "binary:logistic" if margins == 1 => {
            return Ok(Output::classifier(1, Some(Link::Logistic)));
        }
        "binary:hinge" if margins == 1 => return Ok(Output::classifier(1, Some(Link::Step))),
        "multi:softprob" | "multi:softmax" => {
            if margins == 1 {
                let what = "this XGBoost model has a multi-class objective and one class";
                return Err(unsupported(what, "train it on labels of two classes or more"));
            }
            let link = (objective == "multi:softprob").then_some(Link::Softmax);
            return Ok(Output::classifier(margins, link));
        }
        "binary:logistic" | "reg:logistic" => Link::Sigmoid,
        "binary:hinge" => Link::Step,
        "count:poisson" | "reg:gamma" | "reg:tweedie" | "survival:cox" | "survival:aft" => {
            Link::Exp
        }
        "reg:quantileerror" if version >= [3, 4, 0] => Link::Sorted,
        "reg:expectileerror" => Link::Expectiles,
        "reg:squarederror"
        | "reg:linear"
        | "reg:squaredlogerror"
        | "reg:pseudohubererror"
        | "reg:absoluteerror"
        | "reg:quantileerror"
        | "binary:logitraw"
        | "rank:pairwise"
        | "rank:ndcg"
        | "rank:map" => Link::Identity,
        _ => {
            let what = format!("the XGBoost objective {} is unknown", quoted(objective));
            return Err(unsupported(what, "train with a built-in objective"));
        }
    };
    Ok(Output::regression(margins, link))
}

/// Where the margins start. The file holds one score or a list, on the far side of the link.
fn base(scores: &str, margins: usize, link: Option<Link>, version: Version) -> Result<Vec<f64>> {
    let scores = scores.trim_matches(['[', ']']).split(',').take(limits::CLASSES + 1);
    let mut scores: Vec<f32> = scores.map(|s| number(s, "base_score")).collect::<Result<_>>()?;
    if let [shared] = scores[..] {
        scores = vec![shared; margins];
    }
    // In float32, as XGBoost does it: near a probability of 1 the rounding shows.
    let margin = |k: usize| match link {
        Some(Link::Logistic | Link::Sigmoid) => {
            let bound = if version >= [3, 2, 0] { 1e-6 } else { 0.0 };
            -(1.0 / scores[k].clamp(bound, 1.0 - bound) - 1.0).ln()
        }
        Some(Link::Exp) => scores[k].ln(),
        Some(Link::Expectiles) if k > 0 => {
            let least = EXPECTILE_GAP as f32;
            let gap = (scores[k] - scores[k - 1] - least).max(least);
            gap + (-(-gap).exp_m1()).ln()
        }
        _ => scores[k],
    };
    Ok((0..scores.len()).map(|k| margin(k).into()).collect())
}

fn mark_categories(schema: &mut Schema, types: &[String]) {
    for (feature, _) in schema.features.iter_mut().zip(types).filter(|(_, kind)| *kind == "c") {
        feature.categories = Some(Categories { names: Vec::new(), unseen: Unseen::Refused });
    }
}

impl Booster {
    fn ensemble(self) -> Result<Ensemble> {
        let ensemble = match self.name.as_str() {
            "gbtree" => self.model,
            "dart" => self.gbtree.and_then(|inner| inner.model),
            "gblinear" => {
                let what = "this is an XGBoost linear booster (gblinear), which has no trees";
                return Err(unsupported(what, "train with booster=\"gbtree\""));
            }
            other => {
                let what = format!("the XGBoost booster {} is unknown", quoted(other));
                return Err(unsupported(what, "train with booster=\"gbtree\""));
            }
        };
        let mut ensemble = ensemble.ok_or_else(|| damaged("its trees are missing"))?;
        let trees = ensemble.trees.len();
        counted(trees, limits::TREES, "trees")?;
        ensemble.trees.sort_by_key(|tree| tree.id);
        let stated: usize = number(&ensemble.gbtree_model_param.num_trees, "num_trees")?;
        require(stated == trees, "num_trees does not match its trees")?;
        require(ensemble.tree_info.len() == trees, "tree_info does not match its trees")?;
        ensemble.weight_drop = self.weight_drop.or(ensemble.weight_drop);
        let weights = ensemble.weight_drop.as_ref().map(Vec::len);
        // From 3.3, trees added without dropout have no weight.
        let fit = if self.name == "dart" { weights == Some(trees) } else { weights <= Some(trees) };
        require(fit, "weight_drop does not match its trees")?;
        Ok(ensemble)
    }
}

impl Ensemble {
    /// The number of trees up to the end of the best round.
    fn trees_through(&self, best: Best, margins: usize) -> Result<usize> {
        let Best { rounds, trees_per_margin } = best;
        if let Some(starts) = &self.iteration_indptr {
            return starts.get(rounds).map_or(Ok(self.trees.len()), |&end| index(end));
        }
        let parallel = match &self.gbtree_model_param.num_parallel_tree {
            Some(count) => number(count, "num_parallel_tree")?,
            // Before 1.6 it is not saved. A round has all trees of one margin, then of the next.
            None if margins > 1 => self.tree_info.iter().take_while(|&&margin| margin == 0).count(),
            None => trees_per_margin.map_or(1, |trees| trees / rounds),
        };
        Ok(rounds.saturating_mul(margins).saturating_mul(parallel.max(1)))
    }
}

impl Encodings {
    fn name_categories(&self, schema: &mut Schema, version: Version) -> Result<()> {
        let fit = self.enc.is_empty() || self.enc.len() == schema.features.len();
        require(fit, "its categories do not match its features")?;
        let counts = self.enc.iter().map(|e| e.offsets.as_ref().map_or(e.values.len(), Vec::len));
        at_most(counts.sum(), limits::CATEGORIES + self.enc.len(), "category names")?;
        for (feature, encoding) in schema.features.iter_mut().zip(&self.enc) {
            let names = encoding.names(&feature.name, version)?;
            if !names.is_empty() {
                feature.categories = Some(Categories { names, unseen: Unseen::Refused });
            }
        }
        Ok(())
    }
}

impl Encoding {
    fn names(&self, feature: &str, version: Version) -> Result<Vec<String>> {
        let Some(offsets) = &self.offsets else {
            // UBJSON has no uint16 or uint32, so they are stored as signed.
            let name = |&value: &i64| match self.integer_type {
                Some(12) => (value as u16).to_string(),
                Some(14) => (value as u32).to_string(),
                _ => value.to_string(),
            };
            return Ok(self.values.iter().map(name).collect());
        };
        let bytes: Vec<u8> = self.values.iter().map(|&byte| byte as u8).collect();
        // These versions count characters where they should count bytes, and lose the text's end.
        if version < [3, 4, 0] && !bytes.is_ascii() {
            let what = format!(
                "XGBoost {}.{} garbles category names that are not ASCII, as in feature {}",
                version[0],
                version[1],
                quoted(feature)
            );
            return Err(unsupported(what, "use --category-codes and give codes, or rename them"));
        }
        let name = |ends: &[u32]| {
            let name = bytes.get(index(ends[0])?..index(ends[1])?).map(str::from_utf8);
            let name = name.and_then(Result::ok).map(str::to_owned);
            name.ok_or_else(|| damaged("a category's name is unreadable"))
        };
        offsets.windows(2).map(name).collect()
    }
}

impl Tree {
    /// Pruning leaves its nodes in the lists, with this in place of a feature.
    const PRUNED: u32 = i32::MAX as u32;

    fn leaves(&self) -> usize {
        let nodes = self.left_children.iter().zip(&self.split_indices);
        nodes.filter(|&(&left, &feature)| left == -1 && feature != Self::PRUNED).count()
    }

    fn add_to(
        &self,
        builder: &mut Builder,
        coded: &mut BTreeSet<usize>,
        margin: usize,
        margins: usize,
        weight: f64,
        covers: Option<&[f64]>,
    ) -> Result<()> {
        let count: usize = number(&self.tree_param.num_nodes, "num_nodes")?;
        let lengths = [
            self.left_children.len(),
            self.right_children.len(),
            self.split_indices.len(),
            self.split_conditions.len(),
            self.default_left.len(),
            self.split_type.as_ref().map_or(count, Vec::len),
        ];
        require(lengths == [count; 6], "a tree's lists do not match its num_nodes")?;
        let width: usize = number(&self.tree_param.size_leaf_vector, "size_leaf_vector")?;
        require(width <= 1 || width == margins, "its leaves do not match its outputs")?;
        let amount = |value: &Float| f64::from(value.0) * weight;

        builder.covered_tree(count, covers, |node| match self.left_children[node] {
            -1 if width <= 1 => {
                Ok(Node::Leaf(vec![(margin, amount(&self.split_conditions[node]))]))
            }
            -1 => Ok(vector_leaf(self.vector(node, width)?.iter().map(amount))),
            left => {
                let feature = index(self.split_indices[node])?;
                let threshold = f64::from(self.split_conditions[node].0);
                let values = match self.split_type.as_ref().map_or(0, |types| types[node]) {
                    // No cell is below NaN, the midpoint of two infinities, and `max` drops it.
                    0 => Width::Single.at_least(threshold.max(f64::NEG_INFINITY))?,
                    1 => {
                        coded.insert(feature);
                        self.category_set(node)?
                    }
                    _ => return Err(damaged("a split is of an unknown type")),
                };
                let goes_right = values.with_missing(!self.default_left[node].0);
                let (left, right) = (index(left)?, index(self.right_children[node])?);
                Ok(Node::Split(Split { feature, goes_right, left, right }))
            }
        })
    }

    fn vector(&self, node: usize, width: usize) -> Result<&[Float]> {
        let (vectors, position) = match &self.leaf_weights {
            Some(vectors) => (vectors, index(self.right_children[node])?),
            None => (&self.base_weights, node),
        };
        vectors.chunks_exact(width).nth(position).ok_or_else(|| damaged("a leaf has no values"))
    }

    /// Fractions truncate, so code `c` is the cells from `c` up to `c + 1`.
    fn category_set(&self, node: usize) -> Result<KeySet> {
        let no_set = || damaged("a categorical split has no categories");
        let position = self.categories_nodes.binary_search(&(node as u32)).map_err(|_| no_set())?;
        let segment = |position| entry(&self.categories_segments, position, "categories_segments");
        let start = index(segment(position)?)?;
        let end = start + index(entry(&self.categories_sizes, position, "categories_sizes")?)?;
        // Overlapping sets would let a small file take quadratic time.
        require(
            segment(position + 1).map_or(true, |next| end <= next as usize),
            "category sets overlap",
        )?;
        let mut codes = self.categories.get(start..end).ok_or_else(no_set)?.to_vec();
        at_most(codes.len(), limits::CATEGORIES, "categories in a split")?;
        require(codes.iter().all(|&code| code < 1 << 24), "a category's code is too large")?;
        codes.sort_unstable();
        codes.dedup();
        let ends = codes.iter().flat_map(|&code| [code, code + 1]);
        Ok(ends.map(|end| key::from_f32(end as f32)).collect::<Vec<_>>().into())
    }
}
