//! Compares encrypted results with clear-text ones, or with the training library's.

use anyhow::{Context, Result, bail, ensure};
use silentwood::binding::{Cell, Column, Excerpt, Matches, Spelling};
use silentwood::{Prediction, Reveal, Schema};

use crate::console::{counted, printable};
use crate::results::{agree, numbers};
use crate::rows;

/// The tally of `silentwood verify`.
pub struct Verification {
    classes: Vec<String>,
    outputs: Vec<Column>,
    /// For each output, its place among the expected columns. `None` if the reference is the forest.
    places: Option<Vec<Option<usize>>>,
    rows: u64,
    different: u64,
    largest: f64,
}

impl Verification {
    /// Against the served forest in the clear, which checks the encryption and not the import.
    pub fn against_clear_text(schema: &Schema) -> Self {
        let (classes, outputs) = (schema.output.classes.clone(), output_columns(schema));
        Self { classes, outputs, places: None, rows: 0, different: 0, largest: 0.0 }
    }

    /// Against the library's results, in columns with these `names`. At least one must be among
    /// those that `predict` writes, and others are ignored.
    pub fn against_columns(schema: &Schema, names: &[&str]) -> Result<Self> {
        let outputs = schema.output.columns();
        let places = Matches::of(names, outputs.iter().map(String::as_str)).places;
        let is_output = |name: &str| match name.trim().to_lowercase().split_once('_') {
            Some(("margin" | "prob" | "value", index)) => index.parse::<usize>().is_ok(),
            _ => name.trim().eq_ignore_ascii_case("label"),
        };
        // The library's scores may stand beside its labels, although this model withholds them.
        let has_the_label = schema.output.reveal() == Reveal::Label && places[0].is_some();
        let unused = names.iter().zip(0..).filter(|(_, place)| !places.contains(&Some(*place)));
        if let Some((name, _)) = unused.filter(|_| !has_the_label).find(|(name, _)| is_output(name))
        {
            bail!(
                "it has a column {}, but the model gives {}; use its own results",
                name.trim(),
                outputs.join(", ")
            );
        }
        ensure!(
            places.iter().any(Option::is_some),
            "it has none of the columns {}; name them so",
            Excerpt::list(outputs.iter().map(String::as_str))
        );
        Ok(Self { places: Some(places), ..Self::against_clear_text(schema) })
    }

    /// Adds a row with its clear-text prediction, and describes the first output that differs.
    pub fn compare(&mut self, found: &Prediction, clear: &Prediction) -> Option<String> {
        self.compare_numbers(found, &self.numbers(clear))
    }

    /// The same for a row of the expected columns, which has a cell for each of their names.
    pub fn compare_cells(&mut self, found: &Prediction, cells: &[Cell]) -> Result<Option<String>> {
        let places = self.places.as_ref().context("no expected columns were named")?;
        let read = |(output, place): (&Column, &Option<usize>)| {
            let cell = place.and_then(|place| cells.get(place).copied()).unwrap_or(Cell::Missing);
            let reading = output.read(cell, &Spelling::default());
            Ok(reading.with_context(|| format!("the expected {}", output.name()))?.value)
        };
        let wanted: Vec<_> = self.outputs.iter().zip(places).map(read).collect::<Result<_>>()?;
        Ok(self.compare_numbers(found, &wanted))
    }

    /// What was and was not checked, or an error if any row differs from `reference`.
    pub fn conclusion(&self, reference: &str) -> Result<String> {
        let (rows, different) = (counted(self.rows, "row"), self.different);
        ensure!(self.rows > 0, "there are no rows, so nothing was verified");
        let remedy = match self.places {
            Some(_) => {
                "check that it is for this model and these rows, and mind --missing, \
                 --all-trees, --decision-threshold and the lossy options"
            }
            None => {
                "unless a server runs another model, this is a fault in silentwood; please report it"
            }
        };
        ensure!(different == 0, "{different} of {rows} differ from {reference}; {remedy}");

        let names = |compared| {
            let outputs = self.outputs.iter().enumerate();
            let chosen = outputs.filter(|(index, _)| self.is_compared(*index) == compared);
            chosen.map(|(_, output)| output.name()).collect::<Vec<_>>().join(", ")
        };
        let agreement = format!(
            "the encrypted results of {rows} agree with {reference} in {}; the largest difference \
             is {:.1e}",
            names(true),
            self.largest
        );
        Ok(match (&self.places, names(false)) {
            (None, _) => format!(
                "checked: {agreement}\nnot checked: that this forest, as read from its file, gives \
                 what the trained model gives; for that, pass the library's own results with \
                 --expected"
            ),
            (Some(_), absent) if absent.is_empty() => format!("ok: {agreement}"),
            (Some(_), absent) => format!("ok: {agreement}\nnot checked: {absent}, which it lacks"),
        })
    }

    /// `wanted` has a number for each output, and the label as its class's index.
    pub(crate) fn compare_numbers(&mut self, found: &Prediction, wanted: &[f64]) -> Option<String> {
        let found = self.numbers(found);
        let compared = || (0..found.len()).filter(|&index| self.is_compared(index));
        let is_label = |index: usize| self.outputs[index].name() == "label";
        let differs = |&index: &usize| match is_label(index) {
            true => found[index] != wanted[index],
            false => !agree(found[index], wanted[index]),
        };
        let difference = compared().find(differs).map(|index| {
            let show = |value: f64| match self.classes.get(value as usize) {
                Some(class) if is_label(index) && !value.is_nan() => printable(class),
                _ => format!("{value:?}"),
            };
            let name = self.outputs[index].name();
            format!("{name} is {}, not {}", show(found[index]), show(wanted[index]))
        });
        let gaps = compared().map(|index| (found[index] - wanted[index]).abs());
        self.largest = gaps.fold(self.largest, f64::max);
        self.rows += 1;
        self.different += u64::from(difference.is_some());
        difference
    }

    fn is_compared(&self, output: usize) -> bool {
        self.places.as_ref().is_none_or(|places| places[output].is_some())
    }

    fn numbers(&self, prediction: &Prediction) -> Vec<f64> {
        let class = |label| self.classes.iter().position(|class| class == label);
        let label = prediction.label.as_ref().and_then(class);
        numbers(prediction).chain(label.map(|index| index as f64)).collect()
    }
}

/// The readers of the columns that `predict` writes.
pub fn output_columns(schema: &Schema) -> Vec<Column> {
    let column = |name: String| match name.as_str() {
        "label" => rows::classes(&name, schema),
        _ => Column::numeric(name),
    };
    schema.output.columns().into_iter().map(column).collect()
}
