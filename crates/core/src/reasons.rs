//! Reason codes: the features that pushed a row most towards a class, or away from it.

use crate::contributions::Contributions;
use crate::output::TIE;
use crate::schema::Schema;

/// Which way a reason pushes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It makes the class likelier, or the value higher.
    Towards,
    /// It makes the class less likely, or the value lower.
    AwayFrom,
}

/// A rule that picks reasons. It is checked before any row is sent, and then cannot fail.
///
/// | Model | A feature's push towards a class is its contribution to |
/// | --- | --- |
/// | Two classes and one margin | That margin for the second class, and its negative for the first |
/// | A margin for each class | The class's own margin |
/// | Calibrated in folds | The same, averaged over the folds |
/// | No classes | The margin whose number stands for the class: `0` if there is one |
#[derive(Clone, Debug)]
pub struct Reasons {
    classes: Vec<String>,
    /// The number of a class or a margin, unless each row has its own.
    chosen: Option<usize>,
    direction: Direction,
    folds: usize,
    /// The margins of each.
    per_fold: usize,
    features: usize,
    count: usize,
}

/// The model cannot give the reasons that were asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants and their fields")]
pub enum ReasonsError {
    #[error("the model has no class {class:?}; ask about one of {classes:?}")]
    #[non_exhaustive]
    UnknownClass { class: String, classes: Vec<String> },
    #[error(
        "the model predicts numbers, not classes; ask about a margin by its number, from 0 to {last}"
    )]
    #[non_exhaustive]
    UnknownMargin { last: usize },
    #[error("{count} reasons cannot be given; ask for 1 to {features}, the number of features")]
    #[non_exhaustive]
    Count { count: usize, features: usize },
}

impl Reasons {
    /// The rule for up to `count` reasons. `schema` is that of the model that scores.
    pub fn new(
        schema: &Schema,
        direction: Direction,
        class: &str,
        count: usize,
    ) -> Result<Self, ReasonsError> {
        let (rule, output) = (Self::for_own_class(schema, count)?, &schema.output);
        let chosen = if rule.classes.is_empty() {
            let margin = class.parse().ok().filter(|&margin| margin < output.margins);
            margin.ok_or(ReasonsError::UnknownMargin { last: output.margins.saturating_sub(1) })?
        } else {
            let classes = rule.classes.clone();
            rule.position(class)
                .ok_or(ReasonsError::UnknownClass { class: class.to_owned(), classes })?
        };
        Ok(Self { chosen: Some(chosen), direction, ..rule })
    }

    /// The rule for pushes towards each row's own class, or without classes up the first margin.
    pub fn for_own_class(schema: &Schema, count: usize) -> Result<Self, ReasonsError> {
        let (output, features) = (&schema.output, schema.features.len());
        if !(1..=features).contains(&count) {
            return Err(ReasonsError::Count { count, features });
        }
        let folds = output.calibration.as_ref().map_or(1, |calibration| calibration.folds());
        let (classes, per_fold) = (output.classes.clone(), output.margins / folds);
        Ok(Self {
            classes,
            chosen: None,
            direction: Direction::Towards,
            folds,
            per_fold,
            features,
            count,
        })
    }

    /// The names of the reasons: `reason_1` and so on.
    pub fn columns(&self) -> Vec<String> {
        (1..=self.count).map(|rank| format!("reason_{rank}")).collect()
    }

    /// One row's reasons as indices of the schema's features, the strongest first. Only a rule
    /// [for its own class](Self::for_own_class) reads its `label`.
    ///
    /// A feature that did not push that way is no reason, so there may be fewer than were asked
    /// for. Of pushes within 5e-6 of each other the earlier feature's wins, so that rounding under
    /// encryption does not order equal ones.
    pub fn of(&self, contributions: &Contributions, label: Option<&str>) -> Vec<usize> {
        let mut pushes = self.pushes(contributions, label);
        let next = || {
            let strongest = pushes.iter().copied().fold(0.0, f64::max);
            let feature = pushes.iter().position(|&push| push > TIE && push >= strongest - TIE)?;
            pushes[feature] = 0.0;
            Some(feature)
        };
        std::iter::from_fn(next).take(self.count).collect()
    }

    /// How far each feature pushed that way, in the units of the margin. It is negative for one
    /// that pushed the other way.
    pub fn pushes(&self, contributions: &Contributions, label: Option<&str>) -> Vec<f64> {
        let class = self.chosen.or_else(|| self.position(label?)).unwrap_or(0);
        let sign = if self.direction == Direction::Towards { 1.0 } else { -1.0 };
        let mut pushes = vec![0.0; self.features];
        for (margin, (amounts, _)) in contributions.margins().enumerate() {
            let share = match (self.classes.len(), self.per_fold) {
                (2, 1) => [-1.0, 1.0][class],
                _ => f64::from(margin % self.per_fold == class),
            };
            let weight = sign * share / self.folds as f64;
            pushes.iter_mut().zip(amounts).for_each(|(push, amount)| *push += weight * amount);
        }
        pushes
    }

    fn position(&self, class: &str) -> Option<usize> {
        self.classes.iter().position(|name| name == class)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Direction::{AwayFrom, Towards};
    use super::*;
    use crate::contributions::explanation_schema;
    use crate::output::{Explain, LabelRule, Link, Output};

    /// Up to three reasons among four features, given each margin's contributions.
    fn reasons(output: &Output, way: Direction, class: &str, margins: &[[f64; 4]]) -> Vec<usize> {
        let schema = Schema::numeric(4, output.clone());
        let explanation = explanation_schema(&schema, Explain::Shap);
        let numbers = margins.iter().flat_map(|own| own.iter().copied().chain([99.0])).collect();
        let contributions = Contributions::new(&explanation, explanation.output.predict(numbers));
        Reasons::new(&schema, way, class, 3).unwrap().of(&contributions.unwrap(), None)
    }

    #[test]
    fn one_margin_speaks_for_the_second_class_and_against_the_first() {
        let (output, row) = (Output::classifier(1, Some(Link::Logistic)), [[0.1, -0.4, 0.3, 0.0]]);
        assert_eq!(reasons(&output, Towards, "1", &row), [2, 0]);
        assert_eq!(reasons(&output, AwayFrom, "0", &row), [2, 0]);
        assert_eq!(reasons(&output, Towards, "0", &row), [1]);
        assert_eq!(reasons(&Output::identity(1), Towards, "0", &row), [2, 0]);
    }

    #[test]
    fn each_of_several_classes_has_its_own_margin() {
        let rows = [[1.0, 2.0, 3.0, 4.0], [-1.0, -3.0, 5.0, -2.0], [0.0; 4]];
        let output = Output::classifier(3, Some(Link::Softmax));
        assert_eq!(reasons(&output, Towards, "0", &rows), [3, 2, 1]);
        assert_eq!(reasons(&output, AwayFrom, "1", &rows), [1, 3, 0]);
        assert!(reasons(&output, Towards, "2", &rows).is_empty());
    }

    #[test]
    fn the_folds_of_a_calibration_are_averaged() {
        let curve = json!([{ "Sigmoid": { "slope": -1.0, "offset": 0.0 } }]);
        let calibration = serde_json::from_value(json!({ "folds": [curve, curve], "rounding": 0 }));
        let output = Output {
            calibration: Some(calibration.unwrap()),
            label: Some(LabelRule::Likeliest),
            ..Output::classifier(2, Some(Link::Identity))
        };
        let folds = [[3.0, -1.0, 1.0, 0.0], [-4.0, 3.0, 2.0, 0.0]];
        assert_eq!(reasons(&output, Towards, "1", &folds), [2, 1]);
        assert_eq!(reasons(&output, Towards, "0", &folds), [0]);
    }

    #[test]
    fn rounding_neither_makes_a_reason_nor_orders_equal_ones() {
        let row = [[4e-7, 0.5 - 4e-7, 0.5 + 4e-7, f64::NAN]];
        assert_eq!(reasons(&Output::identity(1), Towards, "0", &row), [1, 2]);
    }

    #[test]
    fn a_rule_that_cannot_work_is_refused_with_the_choices() {
        let refusal = |output, class, count| {
            Reasons::new(&Schema::numeric(4, output), Towards, class, count)
                .unwrap_err()
                .to_string()
        };
        assert!(refusal(Output::classifier(1, None), "yes", 1).contains(r#"["0", "1"]"#));
        assert!(refusal(Output::identity(2), "2", 1).contains("from 0 to 1"));
        assert!(refusal(Output::identity(1), "0", 0).contains("1 to 4"));
        assert!(refusal(Output::identity(1), "0", 5).contains("1 to 4"));
    }
}
