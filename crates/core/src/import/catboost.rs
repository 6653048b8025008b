//! CatBoost's JSON, with numeric features.
//!
//! A row goes right if its float32 is above the border. The margin is `scale * sum + bias`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::builder::{self, Builder, Width, vector_leaf};
use super::error::{Result, damaged, number, quoted, unsupported};
use super::values::{Float, Names, Numbers};
use crate::forest::{Forest, Node, Split};
use crate::limits::{self, at_most, require};
use crate::output::{LabelRule, Link, Output, TIE};

#[derive(Deserialize)]
pub(super) struct File {
    features_info: Features,
    #[serde(default)]
    model_info: Info,
    oblivious_trees: Option<Vec<Oblivious>>,
    trees: Option<Vec<Nested>>,
    scale_and_bias: (f64, Numbers),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Features {
    float_features: Vec<FloatFeature>,
    categorical_features: Vec<IgnoredAny>,
    text_features: Vec<IgnoredAny>,
    embedding_features: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct FloatFeature {
    #[serde(default)]
    feature_id: String,
    flat_feature_index: usize,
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

#[derive(Default, Deserialize)]
struct Info {
    params: Option<Parameters>,
    #[serde(alias = "multiclass_params")]
    class_params: Option<Classes>,
    binclass_probability_threshold: Option<String>,
}

#[derive(Deserialize)]
struct Parameters {
    loss_function: Option<Loss>,
}

#[derive(Deserialize)]
struct Loss {
    #[serde(rename = "type")]
    name: String,
}

#[derive(Deserialize)]
struct Classes {
    #[serde(default)]
    class_label_type: String,
    class_names: Names,
    class_to_label: Vec<Float>,
    classes_count: usize,
}

/// A tree whose levels each share one test. Test `k` gives bit `k` of the leaf's number.
#[derive(Deserialize)]
struct Oblivious {
    splits: Option<Vec<Test>>,
    leaf_values: Vec<f64>,
}

#[derive(Deserialize)]
struct Nested {
    split: Option<Test>,
    left: Option<Box<Nested>>,
    right: Option<Box<Nested>>,
    value: Option<Numbers>,
}

/// The fields are absent from splits on other kinds of feature.
#[derive(Deserialize)]
struct Test {
    border: Option<Float>,
    float_feature_index: Option<u32>,
}

pub(super) fn import(file: File) -> Result<Forest> {
    let mut features = file.features_info.numeric()?;
    let (scale, Numbers(bias)) = file.scale_and_bias;
    let margins = builder::margins(bias.len())?;
    let named = features.iter().enumerate().any(|(index, feature)| {
        // Without names, a data frame's columns are numbered.
        !feature.feature_id.is_empty() && feature.feature_id != index.to_string()
    });
    let count = features.len();
    let names = features.iter_mut().filter(|_| named).map(|f| std::mem::take(&mut f.feature_id));
    let schema = builder::schema(count, names.collect(), file.model_info.output(margins)?)?;

    let mut builder = Builder::new(schema, bias)?;
    let leaf = |amounts: &[f64]| vector_leaf(amounts.iter().map(|amount| amount * scale));
    require(file.oblivious_trees.is_some() != file.trees.is_some(), "its trees are missing")?;
    for tree in file.oblivious_trees.into_iter().flatten() {
        let tests = tree.splits.unwrap_or_default();
        let leaves = 2_usize.saturating_pow(tests.len() as u32);
        at_most(leaves, limits::LEAVES, "leaves")?;
        require(tree.leaf_values.len() == leaves * margins, "a tree's leaves do not match it")?;
        // The root is 1, and node `n` has children `2n` and `2n + 1`.
        builder.tree(1, 2 * leaves, |node| match node.checked_sub(leaves) {
            Some(number) => Ok(leaf(&tree.leaf_values[number * margins..][..margins])),
            None => tests[tests.len() - 1 - node.ilog2() as usize].split(&features, 2 * node),
        })?;
    }
    for root in file.trees.into_iter().flatten() {
        let mut nodes = vec![Some(Box::new(root))];
        builder.tree(0, 2 * limits::LEAVES, |node| match nodes[node].take().map(|node| *node) {
            Some(Nested { split: Some(test), left, right, .. }) => {
                nodes.extend([left, right]);
                test.split(&features, nodes.len() - 2)
            }
            Some(Nested { value: Some(Numbers(amounts)), .. }) if amounts.len() == margins => {
                Ok(leaf(&amounts))
            }
            _ => Err(damaged("a node is neither a split nor a leaf")),
        })?;
    }
    Ok(builder.finish())
}

impl Features {
    fn numeric(self) -> Result<Vec<FloatFeature>> {
        let others = [
            ("categorical", self.categorical_features),
            ("text", self.text_features),
            ("embedding", self.embedding_features),
        ];
        if let Some((kind, _)) = others.iter().find(|(_, features)| !features.is_empty()) {
            let what = format!("this CatBoost model has {kind} features");
            return Err(unsupported(what, "encode them as numbers and train again"));
        }
        at_most(self.float_features.len(), limits::FEATURES, "features")?;
        let positions = self.float_features.iter().map(|feature| feature.flat_feature_index);
        require(positions.eq(0..self.float_features.len()), "its features are out of order")?;
        Ok(self.float_features)
    }
}

impl Test {
    /// The split whose children are `left` and the node after it.
    fn split(&self, features: &[FloatFeature], left: usize) -> Result<Node> {
        let unknown = || damaged("a split tests an unknown feature");
        let (Float(border), feature) =
            self.border.zip(self.float_feature_index).ok_or_else(unknown)?;
        let feature = feature as usize;
        let about = features.get(feature).ok_or_else(unknown)?;
        let missing_right = about.has_nans && about.nan_value_treatment == NanTreatment::Above;
        let goes_right = Width::Single.above(border.into())?.with_missing(missing_right);
        Ok(Node::Split(Split { feature, goes_right, left, right: left + 1 }))
    }
}

impl Info {
    fn output(self, margins: usize) -> Result<Output> {
        let Some(Loss { name }) = self.params.and_then(|params| params.loss_function) else {
            let what = "this CatBoost file does not name its loss function";
            return Err(unsupported(what, "save a trained model with format=\"json\""));
        };
        let link = match name.as_str() {
            "Logloss" | "CrossEntropy" | "Focal" | "MultiClassOneVsAll" => Link::Logistic,
            "MultiClass" => Link::Softmax,
            "MultiLogloss" | "MultiCrossEntropy" => Link::Sigmoid,
            "Poisson" | "Tweedie" => Link::Exp,
            "RMSEWithUncertainty" => Link::MeanAndVariance,
            "RMSE"
            | "MAE"
            | "MAPE"
            | "Quantile"
            | "MultiQuantile"
            | "Expectile"
            | "Huber"
            | "Lq"
            | "LogCosh"
            | "LogLinQuantile"
            | "MultiRMSE"
            | "MultiRMSEWithMissingValues"
            | "Cox"
            | "SurvivalAft"
            | "PairLogit"
            | "PairLogitPairwise"
            | "YetiRank"
            | "YetiRankPairwise"
            | "QueryRMSE"
            | "QuerySoftMax"
            | "QueryCrossEntropy"
            | "GroupQuantile"
            | "LambdaMart"
            | "StochasticFilter"
            | "StochasticRank" => Link::Identity,
            _ => {
                let what = format!("the CatBoost loss function {} is unknown", quoted(&name));
                return Err(unsupported(what, "train with a built-in loss function"));
            }
        };
        if !matches!(link, Link::Logistic | Link::Softmax) {
            return Ok(Output::regression(margins, link));
        }
        require(name.starts_with("Multi") == (margins > 1), "its loss does not fit its leaves")?;
        let mut output = Output::classifier(margins, Some(link));
        if let Some(classes) = self.class_params {
            output.classes = classes.names()?;
        }
        if let Some(threshold) = self.binclass_probability_threshold.filter(|_| margins == 1) {
            let threshold: f64 = number(&threshold, "binclass_probability_threshold")?;
            let logit = (threshold / (1.0 - threshold)).ln().clamp(f64::MIN, f64::MAX);
            output.label = Some(LabelRule::Above(logit + TIE));
        }
        Ok(output)
    }
}

impl Classes {
    fn names(self) -> Result<Vec<String>> {
        let Names(names) = self.class_names;
        at_most(self.class_to_label.len(), limits::CLASSES, "classes or targets")?;
        if self.classes_count.max(names.len()) > self.class_to_label.len() {
            let what = "this CatBoost model declares classes that its training data lacked";
            return Err(unsupported(what, "train without classes_count and class_names"));
        }
        let name = |&Float(label): &Float| match names.get(label as usize) {
            None if names.is_empty() => Ok(label.to_string()),
            None => Err(damaged("a class has no name")),
            // JSON drops the `.0` that Python prints.
            Some(name) if self.class_label_type == "Float" && name.parse::<i64>().is_ok() => {
                Ok(format!("{name}.0"))
            }
            Some(name) => {
                at_most(name.len(), limits::NAME_BYTES, "bytes in a name")?;
                Ok(name.clone())
            }
        };
        self.class_to_label.iter().map(name).collect()
    }
}
