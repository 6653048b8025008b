//! CatBoost's JSON.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, Visitor};

use super::info::Info;
use super::saved::{
    self, Combination, Feature, FloatFeature, Kind, Node, Saved, Statistic, Table, Test, Tree,
};
use super::tables::NO_ENTRY;
use crate::import::error::{Result, damaged, unsupported};
use crate::import::values::{Float, Numbers};
use crate::limits::{self, at_most, require};

/// CatBoost writes an empty list or object as `null`.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
pub(super) struct File {
    features_info: Features,
    model_info: Option<Info>,
    #[serde(default, deserialize_with = "present")]
    oblivious_trees: Option<List<Oblivious>>,
    trees: List<Nested>,
    ctr_data: Option<BTreeMap<String, Counts>>,
    /// Absent from the files of old versions.
    scale_and_bias: Option<(f64, Option<Numbers>)>,
}

#[derive(Deserialize)]
struct Features {
    float_features: List<FloatInfo>,
    categorical_features: List<CategoricalInfo>,
    ctrs: List<Ctr>,
    text_features: List<IgnoredAny>,
    embedding_features: List<IgnoredAny>,
}

#[derive(Deserialize)]
struct FloatInfo {
    #[serde(default)]
    feature_id: String,
    feature_index: Option<i32>,
    flat_feature_index: i32,
    borders: List<Float>,
    has_nans: bool,
    nan_value_treatment: NanTreatment,
}

#[derive(Deserialize, PartialEq)]
enum NanTreatment {
    #[serde(rename = "AsIs", alias = "AsFalse")]
    Below,
    #[serde(rename = "AsTrue")]
    Above,
}

#[derive(Deserialize)]
struct CategoricalInfo {
    #[serde(default)]
    feature_id: String,
    feature_index: i32,
    flat_feature_index: i32,
    /// The hashes of its one-hot tests.
    values: List<i32>,
}

#[derive(Deserialize)]
struct Ctr {
    /// The key of its table.
    identifier: String,
    elements: Vec<Operand>,
    ctr_type: CtrType,
    target_border_idx: i32,
    prior_numerator: Float,
    #[serde(rename = "prior_denomerator")]
    prior_denominator: Float,
    shift: Float,
    scale: Float,
    borders: List<Float>,
}

#[derive(Clone, Copy, Deserialize)]
enum CtrType {
    Borders,
    Buckets,
    #[serde(alias = "BinarizedTargetMeanValue")]
    FloatTargetMeanValue,
    #[serde(alias = "FeatureFreq")]
    Counter,
}

#[derive(Deserialize)]
struct Counts {
    /// Each entry's hash and then its counts, `hash_stride` items in all.
    hash_map: Vec<Item>,
    hash_stride: usize,
    counter_denominator: i32,
}

#[derive(Clone, Copy)]
enum Item {
    Hash(u64),
    Count(f64),
}

#[derive(Deserialize)]
struct Oblivious {
    splits: List<Operand>,
    leaf_values: Vec<f64>,
}

#[derive(Deserialize)]
struct Nested {
    split: Option<Operand>,
    left: Option<Box<Nested>>,
    right: Option<Box<Nested>>,
    value: Option<Numbers>,
}

/// A tree's test or a combination's part. Each kind has only some of the fields.
#[derive(Deserialize)]
struct Operand {
    float_feature_index: Option<i32>,
    border: Option<Float>,
    cat_feature_index: Option<i32>,
    value: Option<i32>,
    split_index: Option<usize>,
}

pub(super) fn read(file: File) -> Result<Saved> {
    let features = file.features_info;
    let has = |features: List<IgnoredAny>| features.is_some_and(|features| !features.is_empty());
    saved::refuse_other_features(has(features.text_features), has(features.embedding_features))?;
    let floats = features.float_features.unwrap_or_default();
    let categoricals = features.categorical_features.unwrap_or_default();
    let ctrs = features.ctrs.unwrap_or_default();
    let tests = saved::numbered_tests(
        floats.iter().map(|float| (float.index(), borders(&float.borders))).collect(),
        categoricals.iter().filter_map(|c| Some((c.feature_index, c.values.clone()?))).collect(),
        ctrs.iter().map(|ctr| borders(&ctr.borders)).collect(),
    );

    let (scale, bias) = file.scale_and_bias.unwrap_or((1.0, None));
    let bias = bias.map_or(Vec::new(), |Numbers(bias)| bias);
    let mut saved = Saved {
        floats: floats.into_iter().map(FloatFeature::from).collect(),
        categoricals: categoricals.into_iter().map(Feature::from).collect(),
        statistics: Vec::new(),
        tables: Vec::new(),
        trees: Vec::new(),
        nodes: Vec::new(),
        amounts: Vec::new(),
        margins: bias.len().max(1),
        scale,
        bias,
        info: file.model_info.unwrap_or_default(),
    };
    add_statistics(&mut saved, &ctrs, file.ctr_data.unwrap_or_default())?;

    require(file.oblivious_trees.is_some() != file.trees.is_some(), "its trees are missing")?;
    for tree in file.oblivious_trees.into_iter().flatten().flatten() {
        let splits = tree.splits.unwrap_or_default();
        let leaves = 2_usize.saturating_pow(splits.len() as u32);
        at_most(leaves, limits::LEAVES, "leaves")?;
        let tests = splits.iter().map(|split| split.test(&tests)).collect::<Result<_>>()?;
        let first_amount = add_leaves(&mut saved, leaves, &tree.leaf_values)?;
        saved.trees.push(Tree::Symmetric { tests, first_amount });
    }
    for root in file.trees.into_iter().flatten() {
        let root = add_node(&mut saved, root, &tests)?;
        saved.trees.push(Tree::Nested { root });
    }
    Ok(saved)
}

/// Returns where their amounts start. The first leaves set the number of margins.
fn add_leaves(saved: &mut Saved, leaves: usize, amounts: &[f64]) -> Result<usize> {
    if saved.amounts.is_empty() {
        saved.margins = (amounts.len() / leaves).max(1);
    }
    require(
        amounts.len() == leaves.saturating_mul(saved.margins),
        "a tree's leaves do not match it",
    )?;
    saved.amounts.extend(amounts);
    Ok(saved.amounts.len() - amounts.len())
}

/// The limit on JSON's nesting bounds the recursion.
fn add_node(saved: &mut Saved, nested: Nested, tests: &[Test]) -> Result<usize> {
    let node = match nested {
        Nested { split: Some(split), left: Some(left), right: Some(right), .. } => Node::Split {
            test: split.test(tests)?,
            children: [add_node(saved, *left, tests)?, add_node(saved, *right, tests)?],
        },
        Nested { value: Some(Numbers(amounts)), .. } => {
            Node::Leaf { first_amount: add_leaves(saved, 1, &amounts)? }
        }
        _ => return Err(damaged("a node is neither a split nor a leaf")),
    };
    saved.nodes.push(node);
    Ok(saved.nodes.len() - 1)
}

fn add_statistics(
    saved: &mut Saved,
    ctrs: &[Ctr],
    mut data: BTreeMap<String, Counts>,
) -> Result<()> {
    let mut table_of = HashMap::new();
    for ctr in ctrs {
        if let Some(counts) = data.remove(&ctr.identifier) {
            table_of.insert(&ctr.identifier, saved.tables.len());
            saved.tables.push(ctr.table(counts)?);
        }
        let table = table_of.get(&ctr.identifier);
        saved.statistics.push(Statistic {
            table: *table.ok_or_else(|| damaged("a statistic has no table"))?,
            class: ctr.target_border_idx,
            prior_numerator: ctr.prior_numerator.0,
            prior_denominator: ctr.prior_denominator.0,
            shift: ctr.shift.0,
            scale: ctr.scale.0,
        });
    }

    // A combination can have a table for each target, each set of classes and each summand. JSON
    // keeps only one of them. Statistics are sorted by table first, so the others show as disorder.
    let order = |s: &Statistic| (s.class, s.prior_numerator, s.prior_denominator, s.shift, s.scale);
    let mut neighbours = saved.statistics.iter().zip(saved.statistics.iter().skip(1));
    let disorder = neighbours.any(|(a, b)| a.table == b.table && order(a) >= order(b));
    let counts_targets = saved.tables.iter().any(|table| table.kind != Kind::Frequency);
    if disorder || counts_targets && saved.info.has_several_targets()? {
        let what = "this model has several tables of statistics for one categorical feature, and \
                    CatBoost's JSON keeps only one of them";
        return Err(unsupported(what, "save the trained model with save_model(\"model.cbm\")"));
    }
    Ok(())
}

fn borders(borders: &List<Float>) -> Vec<f32> {
    borders.iter().flatten().map(|border| border.0).collect()
}

/// Tells a field that is `null` from one that is absent.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

impl FloatInfo {
    fn index(&self) -> i32 {
        self.feature_index.unwrap_or(self.flat_feature_index)
    }
}

impl From<FloatInfo> for FloatFeature {
    fn from(info: FloatInfo) -> Self {
        let (index, position) = (info.index(), info.flat_feature_index);
        Self {
            feature: Feature { name: info.feature_id, index, position },
            missing_is_above: info.has_nans && info.nan_value_treatment == NanTreatment::Above,
        }
    }
}

impl From<CategoricalInfo> for Feature {
    fn from(info: CategoricalInfo) -> Self {
        Self { name: info.feature_id, index: info.feature_index, position: info.flat_feature_index }
    }
}

impl Operand {
    fn test(&self, numbered: &[Test]) -> Result<Test> {
        match *self {
            Self { float_feature_index: Some(float), border: Some(Float(border)), .. } => {
                Ok(Test::Above { float, border })
            }
            Self { cat_feature_index: Some(categorical), value: Some(hash), .. } => {
                Ok(Test::OneHot { categorical, hash })
            }
            Self { split_index, .. } => split_index
                .and_then(|number| numbered.get(number).copied())
                .ok_or_else(|| damaged("a split tests an unknown feature")),
        }
    }
}

impl Ctr {
    fn table(&self, data: Counts) -> Result<Table> {
        let mut combination = Combination { categoricals: Vec::new(), tests: Vec::new() };
        for element in &self.elements {
            match (element.cat_feature_index, element.value) {
                (Some(categorical), None) => combination.categoricals.push(categorical),
                _ => combination.tests.push(element.test(&[])?),
            }
        }
        let kind = match self.ctr_type {
            CtrType::Borders => Kind::AboveClass,
            CtrType::Buckets => Kind::InClass,
            CtrType::FloatTargetMeanValue => Kind::Mean,
            CtrType::Counter => Kind::Frequency,
        };

        let mismatch = || damaged("a table's counts do not match its entries");
        let width = data.hash_stride.checked_sub(1).ok_or_else(mismatch)?;
        let (mut hashes, mut counts) = (Vec::new(), Vec::new());
        for entry in data.hash_map.chunks(data.hash_stride) {
            match entry {
                [Item::Hash(NO_ENTRY), ..] => continue,
                [Item::Hash(hash), own @ ..] if own.len() == width => hashes.push(*hash),
                _ => return Err(mismatch()),
            }
            for item in &entry[1..] {
                let Item::Count(count) = *item else { return Err(mismatch()) };
                counts.push(count);
            }
        }
        let denominator = data.counter_denominator;
        Ok(Table { combination, kind, hashes, counts, width, denominator })
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor)
    }
}

struct ItemVisitor;

impl Visitor<'_> for ItemVisitor {
    type Value = Item;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a hash or a count")
    }

    fn visit_i64<E>(self, count: i64) -> Result<Item, E> {
        Ok(Item::Count(count as f64))
    }

    fn visit_u64<E>(self, count: u64) -> Result<Item, E> {
        Ok(Item::Count(count as f64))
    }

    fn visit_f64<E>(self, sum: f64) -> Result<Item, E> {
        Ok(Item::Count(sum))
    }

    fn visit_str<E: de::Error>(self, hash: &str) -> Result<Item, E> {
        hash.parse().map(Item::Hash).map_err(E::custom)
    }
}
