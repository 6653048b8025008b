//! Applies the lossy options to a forest, and measures what each one changed.

use crate::cluster::cluster;
use crate::forest::Forest;
use crate::metric::Judge;
use crate::options::{Options, OptionsError, Validation};
use crate::output::Output;
use crate::quantize::quantize;
use crate::report::{Change, Report, Size};

/// Quantises and then clusters, so that clustering validates the forest that will be served.
pub fn apply(forest: &mut Forest, options: &Options) -> Result<Report, OptionsError> {
    options.check()?;
    let original = Size::of(forest);
    let mut report = Report {
        original,
        served: original,
        quantizing: None,
        clustering: None,
        has_decision_threshold: false,
    };

    if let Some(bits) = options.quantize {
        let validation = validation(forest, options, "quantising")?;
        let has_labels = !validation.labels.is_empty();
        let judge =
            has_labels.then(|| Judge::new(&forest.schema.output, validation)).transpose()?;
        let before = Snapshot::take(forest, validation);
        quantize(forest, bits, &validation.rows)?;
        report.quantizing = Some(before.change(Snapshot::take(forest, validation), judge.as_ref()));
    }
    if let Some(intensity) = options.cluster {
        let validation = validation(forest, options, "clustering")?;
        let judge = Judge::new(&forest.schema.output, validation)?;
        let before = Snapshot::take(forest, validation);
        let report_progress =
            |progress| _ = options.cluster_progress.as_ref().map(|to| to.send(progress));
        cluster(
            forest,
            &judge,
            intensity,
            options.cluster_tolerance.unwrap_or(0.0),
            report_progress,
        );
        report.clustering = Some(before.change(Snapshot::take(forest, validation), Some(&judge)));
    }
    Ok(report)
}

fn validation<'a>(
    forest: &Forest,
    options: &'a Options,
    option: &'static str,
) -> Result<&'a Validation, OptionsError> {
    let validation = options.validation.as_ref().filter(|validation| !validation.rows.is_empty());
    let validation = validation.ok_or(OptionsError::NoValidation { option })?;
    let features = forest.schema.features.len();
    match validation.rows.iter().zip(1..).find(|(cells, _)| cells.len() != features) {
        Some((cells, row)) => Err(OptionsError::RowLength { row, found: cells.len(), features }),
        None => Ok(validation),
    }
}

/// A forest's size and its margins for the validation rows.
struct Snapshot {
    thresholds: usize,
    output: Output,
    margins: Vec<Vec<f64>>,
}

impl Snapshot {
    fn take(forest: &Forest, validation: &Validation) -> Self {
        let margins = validation.rows.iter().map(|row| forest.margins(&forest.schema.keys(row)));
        let (thresholds, output) = (Size::of(forest).thresholds, forest.schema.output.clone());
        Self { thresholds, output, margins: margins.collect() }
    }

    fn change(self, after: Self, judge: Option<&Judge>) -> Change {
        let pairs = self.margins.iter().zip(&after.margins);
        let changed = pairs.filter(|(before, after)| match self.output.class(before) {
            Some(class) => Some(class) != self.output.class(after),
            None => before != after,
        });
        Change {
            thresholds_before: self.thresholds,
            thresholds_after: after.thresholds,
            rows: self.margins.len(),
            predictions_changed: changed.count(),
            metric: judge.map(|judge| judge.metric(&self.margins, &after.margins)),
        }
    }
}
