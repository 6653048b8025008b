//! What to take from a file, and what its user has said about it.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;
use silentwood::binding::{Column, Mark};
use silentwood::{Schema, Unseen};

/// The columns to take from a file.
pub struct Request {
    /// The columns to read as numbers, in the order of a row's cells.
    pub columns: Vec<Column>,
    /// How to find them.
    pub matching: Matching,
    /// More columns, whose cells follow. They always go by name, and may be absent.
    pub optional: Vec<Column>,
    /// A column to copy as it is, such as an identifier.
    pub text: Option<String>,
}

/// How columns are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// The header names every column.
    ByName,
    /// Columns go by position, unless the header happens to name them all.
    ByPosition,
}

/// What the user has said about a file's form.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Reading rows")]
pub struct Dialect {
    /// The decimal mark, where numbers such as 1,234 leave it open
    #[arg(long, value_name = "MARK", value_parser = marks())]
    pub decimal: Option<Mark>,
    /// Whether the file has a header; without one, columns go by position
    #[arg(long, value_name = "yes|no", hide_possible_values = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub header: Option<bool>,
    /// A column that a model without names must not take for a feature; may be repeated
    #[arg(long, value_name = "COLUMN")]
    pub ignore: Vec<String>,
    /// The encoding of a file without a byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Categorical columns hold the model's codes, not category names
    #[arg(long)]
    pub category_codes: bool,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as utf-8, windows-1252, shift_jis or utf-16le")
}

fn marks() -> impl TypedValueParser<Value = Mark> {
    let names =
        [PossibleValue::new("point").help("1,234.5"), PossibleValue::new("comma").help("1.234,5")];
    PossibleValuesParser::new(names)
        .map(|name| if name == "point" { Mark::Point } else { Mark::Comma })
}

impl Request {
    /// The features of a model, and a text column.
    pub fn features(schema: &Schema, text: Option<&str>, dialect: &Dialect) -> Self {
        let column = |feature| Column::of(feature, dialect.category_codes);
        Self {
            columns: schema.features.iter().map(column).collect(),
            matching: if schema.named { Matching::ByName } else { Matching::ByPosition },
            optional: Vec::new(),
            text: text.map(str::to_owned),
        }
    }

    /// The column of a row's cell with this index.
    pub fn column(&self, index: usize) -> &Column {
        self.columns.get(index).unwrap_or_else(|| &self.optional[index - self.columns.len()])
    }
}

/// A column of a model's classes, or of numbers if it has none.
pub fn classes(name: &str, schema: &Schema) -> Column {
    Column::categorical(name, &schema.output.classes, Unseen::Refused)
}
