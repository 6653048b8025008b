//! Writes predictions as CSV.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result};
use silentwood::Prediction;

use crate::{console, files};

/// The columns of the output.
#[derive(Clone, Debug)]
pub struct Format {
    id: Option<String>,
    outputs: Vec<String>,
    is_for_spreadsheets: bool,
}

/// Hands each line to its output at once, so that an interrupted run loses no result.
pub struct Writer {
    csv: csv::Writer<Box<dyn Write>>,
    place: String,
    is_terminal: bool,
}

impl Format {
    /// Outputs with these names, after a column named `id` if that is given.
    pub fn new(outputs: Vec<String>, id: Option<&str>) -> Self {
        Self { id: id.map(str::to_owned), outputs, is_for_spreadsheets: true }
    }

    /// For a file with types, in which no text can pass for a formula.
    pub fn verbatim(self) -> Self {
        Self { is_for_spreadsheets: false, ..self }
    }

    /// The cell that holds a text.
    pub fn text(&self, text: &str) -> String {
        if self.is_for_spreadsheets { as_text(text).into_owned() } else { text.to_owned() }
    }

    /// Whether the first column is an identifier.
    pub fn has_id(&self) -> bool {
        self.id.is_some()
    }

    /// The cells of the header.
    pub fn header(&self) -> Vec<String> {
        self.id.iter().chain(&self.outputs).map(|name| self.text(name)).collect()
    }

    /// The cells of one line. A row without a prediction keeps its line, with empty outputs.
    pub fn line(&self, id: Option<&str>, prediction: Option<&Prediction>) -> Vec<String> {
        let label = prediction.and_then(|prediction| prediction.label.as_deref());
        self.line_of(id, prediction.into_iter().flat_map(numbers), label)
    }

    /// The same from a row's numbers and its label.
    pub fn line_of(
        &self,
        id: Option<&str>,
        numbers: impl IntoIterator<Item = f64>,
        label: Option<&str>,
    ) -> Vec<String> {
        let id = self.id.as_ref().map(|_| self.text(id.unwrap_or_default()));
        let mut cells: Vec<_> = id.into_iter().collect();
        cells.extend(numbers.into_iter().map(number_as_text));
        cells.extend(label.map(|label| self.text(label)));
        cells.resize(usize::from(self.has_id()) + self.outputs.len(), String::new());
        cells
    }
}

impl Writer {
    /// Writes comma-separated UTF-8 to a new file, or else to standard output.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        Ok(match path {
            Some(path) => Self::new(files::create(path)?, &path.display().to_string(), b','),
            None => Self::new(io::stdout(), "standard output", b','),
        })
    }

    /// Writes below the lines that a file has.
    pub fn append(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path);
        let file = file.with_context(|| files::cannot_write(path))?;
        Ok(Self::new(file, &path.display().to_string(), b','))
    }

    /// Messages call the output `place`.
    pub fn new(output: impl Write + IsTerminal + 'static, place: &str, delimiter: u8) -> Self {
        let (is_terminal, output) = (output.is_terminal(), Box::new(output) as Box<dyn Write>);
        let csv = csv::WriterBuilder::new().delimiter(delimiter).flexible(true).from_writer(output);
        Self { csv, place: place.to_owned(), is_terminal }
    }

    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }

    /// Writes the header or a line. Only a terminal gets control characters escaped.
    pub fn write(&mut self, cells: &[String]) -> Result<()> {
        let written = match self.is_terminal {
            true => {
                self.csv.write_record(cells.iter().map(|cell| console::harmless(cell).into_owned()))
            }
            false => self.csv.write_record(cells),
        };
        // The csv crate's own conversion would hide a broken pipe.
        let written = written.map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        });
        written
            .and_then(|()| self.csv.flush())
            .map_err(|error| console::write_error(error, &self.place))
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

/// Unlike `Display`, this writes a very small or large number with an exponent.
pub fn number_as_text(number: f64) -> String {
    format!("{number:?}")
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

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn only_formulas_are_escaped() {
        for text in ["-123", "+4420", "-1.5e3", "-0,5", "007", "a=b", "-", "", " x"] {
            assert_eq!(as_text(text), text);
        }
        for text in ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "-inf", "\t=1", " =1", "+44 20"] {
            assert_eq!(as_text(text), format!("'{text}"));
        }
    }
}
