//! From margins to the outputs that the training library reports.

use serde::{Deserialize, Serialize};

use crate::addition;
use crate::calibration::Calibration;
use crate::limits::{self, Invalid, at_most, require};

/// Margins closer than this are tied.
///
/// Votes tie exactly, but float32 weights and fixed-point sums move each margin by up to about
/// 2e-6. Without this allowance the rounding would pick the label.
pub const TIE: f64 = 5e-6;

/// The least gap that XGBoost keeps between neighbouring expectiles.
pub(crate) const EXPECTILE_GAP: f64 = 1e-6;

/// How margins become a prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    /// The number of margins that the forest sums.
    pub margins: usize,
    /// Whether the training library reports the margins. If not, predictions leave them out.
    pub reports_margins: bool,
    /// The positive factor by which margins are multiplied on their way into the link.
    pub scale: f64,
    /// The function from scaled margins to probabilities or values, if the model has either.
    pub link: Option<Link>,
    /// How the class follows from the unscaled margins, if the model is a classifier.
    pub label: Option<LabelRule>,
    /// The name of each class. Empty if there is no label rule.
    pub classes: Vec<String>,
    /// Whether the classes are text, although all their names read as numbers or truth values.
    #[serde(default, skip_serializing_if = "addition::is_default")]
    #[serde(deserialize_with = "addition::read")]
    pub has_text_classes: bool,
    /// Curves that follow the link, which then takes one fold's margins at a time.
    #[serde(default, skip_serializing_if = "addition::is_default")]
    #[serde(deserialize_with = "addition::read")]
    pub(crate) calibration: Option<Calibration>,
    /// Set in an explanation, whose margins are another model's contributions and baselines.
    #[serde(default, skip_serializing_if = "addition::is_default")]
    #[serde(deserialize_with = "addition::read")]
    pub explains: Option<Explain>,
}

/// A function of the scaled margins `m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Link {
    /// Values `m`.
    Identity,
    /// Values `exp(m)`.
    Exp,
    /// Values `1 / (1 + exp(-m))`.
    Sigmoid,
    /// Values `ln(1 + exp(m))`.
    Softplus,
    /// Values `m * |m|`.
    SignedSquare,
    /// Values 1 where `m` exceeds [`TIE`], and 0 elsewhere.
    Step,
    /// Values `m` in ascending order, so that quantiles do not cross.
    Sorted,
    /// Values that start at the first margin and rise by the softplus of each later one.
    Expectiles,
    /// Values `m` for the first margin, a mean, and `exp(2 m)` for the second, its variance.
    MeanAndVariance,
    /// Probabilities `1 / (1 + exp(-m))`. A single margin is that of the second of two classes.
    Logistic,
    /// Probabilities in proportion to `exp(m)`.
    Softmax,
    /// Probabilities `m`. A single margin is that of the second of two classes.
    Shares,
    /// Values `exp(m) - 1`.
    ExpM1,
    /// Values `-2^-m`: an isolation forest's score, for a mean depth of `m`.
    Isolation,
}

/// How the class follows from the margins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LabelRule {
    /// Class 1 if the only margin is strictly above this number, and class 0 otherwise. The number
    /// already lies [`TIE`] to one side of the library's cut, so that a tie goes the library's way.
    Above(f64),
    /// The first class whose margin is at least the largest margin minus [`TIE`].
    Largest,
    /// The same among the calibrated probabilities, in place of the margins.
    Likeliest,
}

/// What a client learns of each row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reveal {
    /// The margins, and all that follows from them.
    #[default]
    Scores,
    /// The class, and nothing more.
    Label,
}

/// How a margin is shared out among the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Explain {
    /// Exact, path-dependent TreeSHAP values, as the training libraries give them. Each level of the
    /// trees makes them up to four times as costly.
    Shap,
    /// Each split on the row's path credits its feature with the change in the mean, as in
    /// XGBoost's `approx_contribs`. It takes no more leaves than the scores do.
    Path,
}

/// The result for one row. A field is empty where the model has no such output.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// The raw scores.
    pub margins: Vec<f64>,
    /// The probability of each class.
    pub probabilities: Vec<f64>,
    /// The final outputs of a model that is not a classifier.
    pub values: Vec<f64>,
    /// The predicted class.
    pub label: Option<String>,
}

/// Results are the client's secret.
impl std::fmt::Debug for Prediction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Prediction").finish_non_exhaustive()
    }
}

impl Output {
    /// The names of a prediction's fields, in order: `margin_k`, `prob_k`, `value_k` and `label`.
    pub fn columns(&self) -> Vec<String> {
        let shape = self.predict(vec![0.0; self.margins]);
        let groups =
            [("margin", shape.margins), ("prob", shape.probabilities), ("value", shape.values)];
        let numbered = groups
            .into_iter()
            .flat_map(|(name, group)| (0..group.len()).map(move |k| format!("{name}_{k}")));
        numbered.chain(self.label.map(|_| "label".to_owned())).collect()
    }

    /// [`Reveal::Label`] if the label is the only column. The margins then stay encrypted or masked.
    pub fn reveal(&self) -> Reveal {
        match (self.reports_margins, self.link, self.label) {
            (false, None, Some(_)) => Reveal::Label,
            _ => Reveal::Scores,
        }
    }

    /// The outputs of a forest with `margins` margins and no link.
    #[doc(hidden)]
    pub fn identity(margins: usize) -> Self {
        Self::regression(margins, Link::Identity)
    }

    /// The outputs of a model without classes.
    #[doc(hidden)]
    pub fn regression(margins: usize, link: Link) -> Self {
        Self {
            margins,
            reports_margins: true,
            scale: 1.0,
            link: Some(link),
            label: None,
            classes: Vec::new(),
            has_text_classes: false,
            calibration: None,
            explains: None,
        }
    }

    /// The outputs of a classifier whose classes are named 0, 1 and so on. One margin means two
    /// classes, cut at zero. The first of tied classes wins.
    #[doc(hidden)]
    pub fn classifier(margins: usize, link: Option<Link>) -> Self {
        let label = Some(if margins == 1 { LabelRule::Above(TIE) } else { LabelRule::Largest });
        let classes = (0..margins.max(2)).map(|class| class.to_string()).collect();
        Self { link, label, classes, ..Self::identity(margins) }
    }

    /// Applies the link and the label rule.
    #[doc(hidden)]
    pub fn predict(&self, margins: Vec<f64>) -> Prediction {
        let (probabilities, values) = self.probabilities_and_values(&margins);
        let label = self.class(&margins).and_then(|class| self.classes.get(class)).cloned();
        let margins = if self.reports_margins { margins } else { Vec::new() };
        Prediction { margins, probabilities, values, label }
    }

    /// The index of the class for these margins, if the model is a classifier.
    pub(crate) fn class(&self, margins: &[f64]) -> Option<usize> {
        self.label.map(|rule| match rule {
            LabelRule::Likeliest => rule.class(&self.probabilities_and_values(margins).0),
            _ => rule.class(margins),
        })
    }

    /// One of the two is empty.
    fn probabilities_and_values(&self, margins: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let link = |margins: &[f64]| {
            let scaled = margins.iter().map(|margin| margin * self.scale).collect();
            self.link.map(|link| link.apply(scaled)).unwrap_or_default()
        };
        let probabilities = match (&self.calibration, self.link) {
            (Some(calibration), _) => calibration.probabilities(margins, link),
            (None, Some(Link::Logistic | Link::Softmax | Link::Shares)) => link(margins),
            (None, _) => return (Vec::new(), link(margins)),
        };
        match probabilities[..] {
            [second] => (vec![1.0 - second, second], Vec::new()),
            _ => (probabilities, Vec::new()),
        }
    }

    /// Whether it needs format version 3.
    pub(crate) fn is_extended(&self) -> bool {
        self.has_text_classes
            || self.calibration.is_some()
            || matches!(self.link, Some(Link::ExpM1 | Link::Isolation))
    }

    /// The prediction that is only a class, or the last one if there are not that many.
    #[doc(hidden)]
    pub fn label_alone(&self, class: usize) -> Prediction {
        let label = self.classes.get(class).or(self.classes.last()).cloned();
        Prediction { margins: Vec::new(), probabilities: Vec::new(), values: Vec::new(), label }
    }

    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        if self.explains.is_some() {
            at_most(self.margins, limits::CONTRIBUTIONS, "contributions")?;
            let is_raw = self.link.is_none() && self.label.is_none();
            require(is_raw, "its contributions have a link or a label")?;
        } else {
            at_most(self.margins, limits::CLASSES, "classes or targets")?;
        }
        let has_columns = self.reports_margins || self.link.is_some() || self.label.is_some();
        require(self.margins > 0 && has_columns, "it has no outputs")?;
        require(self.scale.is_normal() && self.scale > 0.0, "its link has no positive scale")?;
        let classes_fit = match self.label {
            None => self.classes.is_empty(),
            Some(LabelRule::Above(cut)) => {
                cut.is_finite() && self.margins == 1 && self.classes.len() == 2
            }
            Some(LabelRule::Largest) => self.classes.len() == self.margins,
            Some(LabelRule::Likeliest) => self.calibration.is_some(),
        };
        if let Some(calibration) = &self.calibration {
            require(self.link.is_some(), "its calibration follows no link")?;
            calibration.validate(self.margins, self.classes.len())?;
        }
        if self.reveal() == Reveal::Label {
            at_most(self.margins, limits::LABEL_CLASSES, "classes behind a label")?;
        }
        require(classes_fit, "its classes do not match its outputs")
    }
}

impl Link {
    fn apply(self, mut margins: Vec<f64>) -> Vec<f64> {
        let softplus = |m: f64| m.max(0.0) + (-m.abs()).exp().ln_1p();
        let each = |function: &dyn Fn(f64) -> f64| margins.iter().map(|&m| function(m)).collect();
        match self {
            Self::Identity => margins,
            Self::Exp => each(&f64::exp),
            Self::ExpM1 => each(&f64::exp_m1),
            Self::Isolation => each(&|m| -(-m).exp2()),
            Self::Sigmoid | Self::Logistic => each(&|m| 1.0 / (1.0 + (-m).exp())),
            Self::Softplus => each(&softplus),
            Self::SignedSquare => each(&|m| m * m.abs()),
            Self::Step => each(&|m| f64::from(m > TIE)),
            Self::Shares => each(&|m| m.clamp(0.0, 1.0)),
            Self::Softmax => {
                let top = largest(&margins);
                let total: f64 = margins.iter().map(|m| (m - top).exp()).sum();
                each(&|m| (m - top).exp() / total)
            }
            Self::Sorted => {
                margins.sort_by(f64::total_cmp);
                margins
            }
            Self::MeanAndVariance => {
                margins.iter_mut().skip(1).for_each(|m| *m = (2.0 * *m).exp());
                margins
            }
            Self::Expectiles => {
                for k in 1..margins.len() {
                    margins[k] = margins[k - 1] + EXPECTILE_GAP + softplus(margins[k]);
                }
                margins
            }
        }
    }
}

impl LabelRule {
    /// The index of the class for these margins, or for these probabilities if it is `Likeliest`.
    pub fn class(self, margins: &[f64]) -> usize {
        match self {
            Self::Above(cut) => margins.first().is_some_and(|&margin| margin > cut).into(),
            Self::Largest | Self::Likeliest => {
                let tied = largest(margins) - TIE;
                margins.iter().position(|&margin| margin >= tied).unwrap_or(0)
            }
        }
    }
}

fn largest(margins: &[f64]) -> f64 {
    margins.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_does_not_break_a_tie() {
        let label = |margins: &[f64]| {
            Output::classifier(margins.len(), None).predict(margins.to_vec()).label.unwrap()
        };
        assert_eq!(label(&[0.2, 0.4 - 2e-6, 0.4 + 2e-6]), "1");
        assert_eq!(label(&[0.2, 0.4, 0.4 + 1e-5]), "2");
        assert_eq!(label(&[2e-6]), "0");
        assert_eq!(label(&[1e-5]), "1");
    }

    #[test]
    fn any_margins_fill_the_columns() {
        for link in [Link::Softmax, Link::Shares, Link::Sorted, Link::Expectiles] {
            let output = Output::classifier(3, Some(link));
            for margin in [f64::NAN, f64::INFINITY, f64::MIN] {
                let row = output.predict(vec![margin; 3]);
                let numbers = row.margins.len() + row.probabilities.len() + row.values.len();
                assert_eq!(numbers + row.label.iter().len(), output.columns().len());
            }
        }
    }

    #[test]
    fn outputs_without_a_column_are_refused() {
        let silent = Output { reports_margins: false, link: None, ..Output::identity(1) };
        assert!(silent.columns().is_empty() && silent.validate().is_err());
    }

    #[test]
    fn softmax_does_not_overflow() {
        let row = Output::classifier(2, Some(Link::Softmax)).predict(vec![1e6, 1e6]);
        assert_eq!(row.probabilities, [0.5, 0.5]);
    }
}
