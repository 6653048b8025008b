//! The owner's options on a classifier's decision: where it is cut, and whether it is all that
//! clients learn.

use crate::forest::{Forest, Node};
use crate::key;
use crate::limits;
use crate::options::{DECISION_THRESHOLDS, Options, OptionsError};
use crate::output::{LabelRule, Link, Output, Reveal, TIE};

/// Makes the label rule the one that will be served. The lossy options are judged by it.
pub fn set_rule(forest: &mut Forest, options: &Options) -> Result<(), OptionsError> {
    let output = &forest.schema.output;
    let (classes, label_alone) = (output.classes.len(), options.reveal == Some(Reveal::Label));
    match classes {
        0 | 1 if label_alone => return Err(OptionsError::NoLabel),
        classes if label_alone && classes > limits::LABEL_CLASSES => {
            return Err(OptionsError::TooManyClasses { classes });
        }
        _ => {}
    }
    if output.calibration.is_some() && (label_alone || options.decision_threshold.is_some()) {
        let cut = calibrated_cut(forest, options.decision_threshold.unwrap_or(0.5))?;
        forest.schema.output.label = Some(LabelRule::Above(cut + TIE));
        return Ok(());
    }
    let cut = options.decision_threshold.map(|share| cut(output, share)).transpose()?;
    if (output.margins, classes) == (2, 2) && label_alone {
        keep_difference(forest);
    }
    match (cut, &mut forest.schema.output.label) {
        (Some(cut), Some(LabelRule::Above(served))) => *served = cut + TIE,
        (Some(_), _) => return Err(OptionsError::ThresholdOfTwoMargins),
        (None, _) => {}
    }
    Ok(())
}

/// Leaves only the classes in the public schema. The cut moves into the base score, which is secret.
///
/// Returns a score range that has room for any decision threshold, so that the caps show none.
pub fn hide_scores(forest: &mut Forest) -> f64 {
    let bound = forest.score_bound();
    let output = &mut forest.schema.output;
    let extremes =
        [DECISION_THRESHOLDS.start(), DECISION_THRESHOLDS.end()].map(|&share| cut(output, share));
    let room = match output.calibration.take() {
        Some(_) => beyond(bound) + TIE,
        None => extremes.into_iter().flatten().fold(0.0, |room, cut| (cut.abs() + TIE).max(room)),
    };
    if let Some(LabelRule::Above(cut)) = &mut output.label {
        forest.base[0] -= std::mem::take(cut);
    }
    (output.reports_margins, output.link, output.scale) = (false, None, 1.0);
    bound + room
}

/// The margin, or the difference of two, at which the second class has this probability.
fn cut(output: &Output, probability: f64) -> Result<f64, OptionsError> {
    let scaled = match (output.classes.len(), output.margins, output.link) {
        (2, 1, Some(Link::Logistic)) | (2, 2, Some(Link::Softmax)) => {
            (probability / (1.0 - probability)).ln()
        }
        (2, 1, Some(Link::Shares)) => probability,
        (2, 2, Some(Link::Shares)) => 2.0 * probability - 1.0,
        (2, ..) => return Err(OptionsError::NoProbability),
        (classes, ..) => return Err(OptionsError::NotBinary { classes }),
    };
    Ok(scaled / output.scale)
}

/// The highest margin at which the second class has at most this calibrated probability.
fn calibrated_cut(forest: &Forest, probability: f64) -> Result<f64, OptionsError> {
    let (output, end) = (&forest.schema.output, beyond(forest.score_bound()));
    let second = |margin: f64| output.predict(vec![margin]).probabilities[1];
    if output.margins > 1 || second(-end) > second(end) {
        return Err(OptionsError::CalibratedLabel);
    }
    let (mut low, mut high) = (key::from_f64(-end), key::from_f64(end));
    while high - low > 1 {
        let middle = low.midpoint(high);
        if second(key::to_f64(middle)) <= probability { low = middle } else { high = middle }
    }
    Ok(key::to_f64(low))
}

/// A cut that no margin within `bound` reaches, for a curve that never crosses the threshold.
fn beyond(bound: f64) -> f64 {
    bound + 1.0
}

/// Two classes need only the second margin less the first, which saves a round trip.
fn keep_difference(forest: &mut Forest) {
    forest.base = vec![forest.base[1] - forest.base[0]];
    for node in forest.trees.iter_mut().flat_map(|tree| &mut tree.nodes) {
        if let Node::Leaf(amounts) = node {
            let signed = amounts.iter().map(|&(margin, amount)| [-amount, amount][margin]);
            *amounts = vec![(0, signed.sum())];
        }
    }
    let output = &mut forest.schema.output;
    output.link = (output.link == Some(Link::Softmax)).then_some(Link::Logistic);
    (output.margins, output.label) = (1, Some(LabelRule::Above(TIE)));
}
