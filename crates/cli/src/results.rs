//! Writes predictions as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use silentwood_core::output::Prediction;
use silentwood_core::schema::Schema;

/// The outputs that a model has.
#[derive(Clone, Debug)]
pub struct Outputs {
    /// The names of the numeric columns, in the order of [`numbers`].
    pub numeric: Vec<String>,
    /// Whether a `label` column follows them.
    pub has_label: bool,
}

/// Writes one line per row.
pub struct Writer<W: Write> {
    csv: csv::Writer<W>,
    outputs: Outputs,
    id: Option<String>,
}

impl Outputs {
    /// The outputs of a model with this schema.
    pub fn of(schema: &Schema) -> Self {
        let mut numeric = schema.output.columns();
        let has_label = numeric.pop_if(|name| name == "label").is_some();
        Self { numeric, has_label }
    }

    /// The names of all columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.numeric.iter().map(String::as_str).chain(self.has_label.then_some("label"))
    }
}

/// The numeric outputs of a prediction.
pub fn numbers(prediction: &Prediction) -> impl Iterator<Item = f64> {
    prediction.margins.iter().chain(&prediction.probabilities).chain(&prediction.values).copied()
}

impl<W: Write> Writer<W> {
    /// A writer whose first column is named `id`, if that is given.
    pub fn new(output: W, outputs: Outputs, id: Option<&str>) -> Self {
        Self { csv: csv::Writer::from_writer(output), outputs, id: id.map(str::to_owned) }
    }

    /// The cells of the header.
    pub fn header(&self) -> Vec<String> {
        let names = self.id.as_deref().into_iter().chain(self.outputs.names());
        names.map(|name| as_text(name).into_owned()).collect()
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
            None => cells.extend(self.outputs.names().map(|_| String::new())),
        }
        cells
    }

    /// Writes the header or a line.
    pub fn write(&mut self, cells: &[String]) -> io::Result<()> {
        self.csv.write_record(cells).map_err(io_error)
    }

    /// Hands all lines to the output.
    pub fn flush(&mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Keeps the kind of an I/O error, which the csv crate's own conversion drops.
pub fn io_error(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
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
