//! Writes predictions as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use silentwood::{Output, Prediction, Schema};

/// The columns of the output.
#[derive(Clone, Debug)]
pub struct Format {
    id: Option<String>,
    outputs: Vec<String>,
}

/// Hands each line to its output at once, so that an interrupted run loses no result.
pub struct Writer<W: Write>(csv::Writer<W>);

impl Format {
    /// A model's outputs, after a column named `id` if that is given.
    pub fn new(schema: &Schema, id: Option<&str>) -> Self {
        Self::of(&schema.output, id)
    }

    /// The same for a model that has no schema.
    pub fn of(output: &Output, id: Option<&str>) -> Self {
        Self { id: id.map(str::to_owned), outputs: output.columns() }
    }

    /// Whether the first column is an identifier.
    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// The cells of the header.
    pub fn header(&self) -> Vec<String> {
        self.id.iter().chain(&self.outputs).map(|name| as_text(name).into_owned()).collect()
    }

    /// The cells of one line. A row without a prediction keeps its line, with empty outputs.
    pub fn line(&self, id: Option<&str>, prediction: Option<&Prediction>) -> Vec<String> {
        let id = self.id.as_ref().map(|_| as_text(id.unwrap_or_default()).into_owned());
        let mut cells: Vec<_> = id.into_iter().collect();
        match prediction {
            Some(prediction) => {
                // Unlike `Display`, this writes a very small or large number with an exponent.
                cells.extend(numbers(prediction).map(|number| format!("{number:?}")));
                cells.extend(prediction.label.as_deref().map(|label| as_text(label).into_owned()));
            }
            None => cells.extend(self.outputs.iter().map(|_| String::new())),
        }
        cells
    }
}

impl<W: Write> Writer<W> {
    /// A writer of comma-separated UTF-8.
    pub fn new(output: W) -> Self {
        Self(csv::Writer::from_writer(output))
    }

    /// Writes the header or a line.
    pub fn write(&mut self, cells: &[String]) -> io::Result<()> {
        // The csv crate's own conversion would hide a broken pipe.
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })?;
        self.0.flush()
    }
}

/// The numeric outputs of a prediction, in the order of its columns.
pub fn numbers(prediction: &Prediction) -> impl Iterator<Item = f64> {
    prediction.margins.iter().chain(&prediction.probabilities).chain(&prediction.values).copied()
}

/// Whether a result is within the promised tolerance of the expected one.
pub fn agree(found: f64, expected: f64) -> bool {
    let is_close = (found - expected).abs() <= 1e-5 + 1e-5 * expected.abs();
    found == expected || expected.is_finite() && is_close
}

/// `text`, behind an apostrophe if a spreadsheet would run it as a formula.
pub fn as_text(text: &str) -> Cow<'_, str> {
    let is_number = |rest: &str| {
        rest.starts_with(|first: char| first.is_ascii_digit() || first == '.')
            && rest.replace(',', ".").parse::<f64>().is_ok()
    };
    let mut characters = text.trim().chars();
    let is_formula = match (characters.next(), characters.as_str()) {
        (_, "") => false,
        (Some('+' | '-'), rest) => !is_number(rest),
        (first, _) => matches!(first, Some('=' | '@')),
    };
    if is_formula { format!("'{text}").into() } else { text.into() }
}
