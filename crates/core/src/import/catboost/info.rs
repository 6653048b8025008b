//! A model's metadata, from which its link and its classes follow.

use serde::Deserialize;

use crate::import::error::{Result, quoted, unsupported};
use crate::import::json;
use crate::import::values::{Float, Names};
use crate::limits::{self, at_most, require};
use crate::output::{LabelRule, Link, Output, TIE};

#[derive(Default, Deserialize)]
pub(super) struct Info {
    params: Option<Parameters>,
    /// A [`Loss`] as JSON. A sum of models has no `params`, but this if all had the same loss.
    loss_function: Option<String>,
    class_params: Option<Classes>,
    /// The former name of `class_params`.
    multiclass_params: Option<Classes>,
    binclass_probability_threshold: Option<String>,
}

#[derive(Deserialize)]
struct Parameters {
    loss_function: Option<Loss>,
    data_processing_options: Option<DataOptions>,
}

#[derive(Deserialize)]
struct DataOptions {
    class_names: Option<Names>,
}

#[derive(Deserialize)]
struct Loss {
    #[serde(rename = "type")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Classes {
    class_label_type: String,
    class_names: Names,
    /// For each class that training saw, its place among the names, or else its label.
    class_to_label: Vec<Float>,
    classes_count: usize,
}

/// The built-in losses whose prediction is the margin.
const PLAIN_LOSSES: &[&str] = &[
    "RMSE",
    "MAE",
    "MAPE",
    "RMSPE",
    "Quantile",
    "MultiQuantile",
    "Expectile",
    "Huber",
    "Lq",
    "LogCosh",
    "LogLinQuantile",
    "MultiRMSE",
    "MultiRMSEWithMissingValues",
    "Cox",
    "SurvivalAft",
    "PairLogit",
    "PairLogitPairwise",
    "YetiRank",
    "YetiRankPairwise",
    "QueryRMSE",
    "QuerySoftMax",
    "QueryCrossEntropy",
    "GroupQuantile",
    "LambdaMart",
    "StochasticFilter",
    "StochasticRank",
    "UserPerObjMetric",
    "UserQuerywiseMetric",
    "Combination",
];

impl Info {
    /// From the keys and values of a binary file.
    pub(super) fn from_pairs(pairs: Vec<(&[u8], &[u8])>) -> Result<Self> {
        let value = |key: &str| {
            let pair = pairs.iter().find(|pair| pair.0 == key.as_bytes());
            pair.map(|pair| pair.1).filter(|value| !value.is_empty())
        };
        let text = |key| value(key).map(|value| String::from_utf8_lossy(value).into_owned());
        Ok(Self {
            params: value("params").map(json::parse).transpose()?,
            loss_function: text("loss_function"),
            class_params: value("class_params").map(json::parse).transpose()?,
            multiclass_params: value("multiclass_params").map(json::parse).transpose()?,
            binclass_probability_threshold: text("binclass_probability_threshold"),
        })
    }

    pub(super) fn has_several_targets(&self) -> Result<bool> {
        let losses = [
            "MultiRMSE",
            "MultiLogloss",
            "MultiCrossEntropy",
            "SurvivalAft",
            "PythonUserDefinedMulti",
        ];
        Ok(self.loss()?.is_some_and(|loss| losses.iter().any(|name| loss.starts_with(name))))
    }

    pub(super) fn output(&self, margins: usize) -> Result<Output> {
        let classes = self.class_names()?;
        let link = match self.loss()?.as_deref() {
            Some("Logloss" | "CrossEntropy" | "Focal" | "MultiClassOneVsAll") => Link::Logistic,
            Some("MultiClass") if margins == 1 => Link::Logistic,
            Some("MultiClass") => Link::Softmax,
            Some("MultiLogloss" | "MultiCrossEntropy") => {
                return Ok(Output::regression(margins, Link::Sigmoid));
            }
            Some("Poisson" | "Tweedie") => Link::Exp,
            Some("RMSEWithUncertainty") => Link::MeanAndVariance,
            Some(loss) if PLAIN_LOSSES.contains(&loss) => Link::Identity,
            // The user's own loss, or a sum of models with different ones. CatBoost then goes by
            // whether there are classes, and by the number of margins.
            None | Some("PythonUserDefinedPerObject" | "PythonUserDefinedMultiTarget") => {
                match (&classes, margins) {
                    (None, _) => Link::Identity,
                    (Some(_), 1) => Link::Logistic,
                    (Some(_), _) => Link::Softmax,
                }
            }
            Some(loss) => {
                let what = format!("the CatBoost loss function {} is unknown", quoted(loss));
                return Err(unsupported(what, "train with a loss function of CatBoost 1.2"));
            }
        };
        if !matches!(link, Link::Logistic | Link::Softmax) {
            return Ok(Output::regression(margins, link));
        }
        let mut output = Output::classifier(margins, Some(link));
        if let Some(classes) = classes {
            if classes.len() > output.classes.len() {
                let what = "this CatBoost model declares classes that its training data lacked";
                return Err(unsupported(what, "train without classes_count and class_names"));
            } else if classes.len() == 1 {
                let what = "this CatBoost model was trained on a single class";
                return Err(unsupported(what, "train on rows of two classes or more"));
            }
            require(classes.len() == output.classes.len(), "a class has no name")?;
            output.classes = classes;
        }
        // CatBoost too passes over a threshold that is no number.
        let threshold = self.binclass_probability_threshold.as_ref().filter(|_| margins == 1);
        if let Some(threshold) = threshold.and_then(|text| text.parse::<f64>().ok()) {
            let logit = (threshold / (1.0 - threshold)).ln().clamp(f64::MIN, f64::MAX);
            output.label = Some(LabelRule::Above(logit + TIE));
        }
        Ok(output)
    }

    fn loss(&self) -> Result<Option<String>> {
        if let Some(Parameters { loss_function: Some(loss), .. }) = &self.params {
            return Ok(Some(loss.name.clone()));
        }
        let name = |text: &String| Ok(json::parse::<Loss>(text.as_bytes())?.name);
        self.loss_function.as_ref().map(name).transpose()
    }

    fn class_names(&self) -> Result<Option<Vec<String>>> {
        let names = match self.class_params.as_ref().or(self.multiclass_params.as_ref()) {
            Some(classes) => Some(classes.names()?),
            None => self.params.as_ref().and_then(Parameters::class_names),
        };
        Ok(names.filter(|names| !names.is_empty()))
    }
}

impl Parameters {
    fn class_names(&self) -> Option<Vec<String>> {
        Some(self.data_processing_options.as_ref()?.class_names.as_ref()?.0.clone())
    }
}

impl Classes {
    fn names(&self) -> Result<Vec<String>> {
        let Names(names) = &self.class_names;
        let count = self.classes_count.max(self.class_to_label.len());
        at_most(count, limits::CLASSES, "classes or targets")?;
        if !self.class_to_label.is_sorted_by(|a, b| a.0 < b.0) {
            let what = "the classes of this CatBoost file are not in the order of its margins";
            return Err(unsupported(what, "use the file that CatBoost itself saves"));
        }
        let spell = |name: &String| match name.parse::<i64>() {
            // JSON drops the `.0` that Python prints.
            Ok(_) if self.class_label_type == "Float" => format!("{name}.0"),
            _ => name.clone(),
        };
        Ok(if !names.is_empty() {
            names.iter().map(spell).collect()
        } else if self.classes_count > 0 {
            (0..self.classes_count).map(|class| class.to_string()).collect()
        } else {
            self.class_to_label.iter().map(|label| (label.0 as i32).to_string()).collect()
        })
    }
}
