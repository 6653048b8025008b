//! A user's rows, bound to a model's features.

use std::fmt;

use super::cell::{Cell, Spelling};
use super::column::Column;
use super::error::{ColumnsError, Excerpt, Problem, Unreadable};
use super::names::Matches;
use crate::schema::Schema;

/// Rows of named cells, as a model takes them. Adding a row never fails: one that cannot be read
/// keeps its place as a [`dummy`], and gets no result.
pub struct Table {
    sources: Vec<Source>,
    width: usize,
    spelling: Spelling,
    dummy: Vec<f64>,
    rows: Vec<Vec<f64>>,
    unreadable: Vec<Unreadable>,
    /// Why no row can be read, in a table of records.
    refusal: Option<ColumnsError>,
}

/// Where a feature's cells come from.
struct Source {
    column: Column,
    place: usize,
    first_unseen_row: Option<usize>,
}

/// What is sent in place of a row that cannot be read. Encrypted, it looks like any other.
pub fn dummy(schema: &Schema) -> Vec<f64> {
    vec![f64::NAN; schema.features.len()]
}

impl Table {
    /// An empty table with these column names, in any order and among any others. For a model
    /// without names, columns go by position unless they are named `f0`, `f1` and so on.
    pub fn named(schema: &Schema, names: &[impl AsRef<str>]) -> Result<Self, ColumnsError> {
        let names: Vec<_> = names.iter().map(AsRef::as_ref).collect();
        let found = Matches::of(&names, feature_names(schema));
        if found.count() < schema.features.len() {
            if !schema.named && found.allow(0..) {
                return Self::positional(schema, names.len());
            }
            let names = Excerpt::list(found.absent(feature_names(schema)));
            return Err(ColumnsError::Missing { names });
        }
        match found.duplicate {
            Some((first, _)) => {
                Err(ColumnsError::Duplicate { name: Excerpt::from(names[first]).to_string() })
            }
            None => Ok(Self::new(schema, found.places.into_iter().flatten(), names.len())),
        }
    }

    /// Like [`named`](Self::named), for records that leave out their missing cells. Their `keys` are
    /// as secret as their cells, so a feature that none has makes every row unreadable, and is no
    /// reason to send nothing.
    pub fn of_records(schema: &Schema, keys: &[impl AsRef<str>]) -> Self {
        Self::named(schema, keys).unwrap_or_else(|refusal| Self {
            refusal: Some(refusal),
            ..Self::new(schema, std::iter::empty(), keys.len())
        })
    }

    /// An empty table whose `width` columns are the model's features, in order.
    pub fn positional(schema: &Schema, width: usize) -> Result<Self, ColumnsError> {
        let expected = schema.features.len();
        if width != expected {
            let names = Excerpt::list(feature_names(schema));
            return Err(ColumnsError::Count { found: width, expected, names });
        }
        Ok(Self::new(schema, 0..width, width))
    }

    /// Reads the text of later rows in this way.
    pub fn with_spelling(self, spelling: Spelling) -> Self {
        Self { spelling, ..self }
    }

    /// Reads the categorical cells of later rows as codes, not as names.
    pub fn with_category_codes(mut self, schema: &Schema) -> Self {
        for (source, feature) in self.sources.iter_mut().zip(&schema.features) {
            source.column = Column::of(feature, true);
        }
        self
    }

    /// For each feature, the place of its column. No other column is read.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().map(|source| source.place)
    }

    /// Adds a row that has a cell for each of the table's columns.
    pub fn push(&mut self, cells: &[Cell<'_>]) {
        let (found, expected) = (cells.len(), self.width);
        match found == expected {
            true => self.push_with(|place| cells[place]),
            false => self.push_unreadable(0, Problem::RowLength { found, expected }),
        }
    }

    /// Adds a row whose cells `cell` gives by their column's place.
    pub fn push_with<'a>(&mut self, mut cell: impl FnMut(usize) -> Cell<'a>) {
        let (mut row, mut first_problem) =
            (self.dummy.clone(), self.refusal.clone().map(|refusal| (0, refusal.into())));
        // No early end, whose speed would tell which cell was unreadable.
        for (feature, source) in self.sources.iter_mut().enumerate() {
            match source.column.read(cell(source.place), &self.spelling) {
                Ok(reading) => {
                    row[feature] = reading.value;
                    if reading.is_unseen && reading.value.is_nan() {
                        source.first_unseen_row.get_or_insert(self.rows.len());
                    }
                }
                Err(problem) => _ = first_problem.get_or_insert((feature, problem)),
            }
        }
        match first_problem {
            Some((feature, problem)) => self.push_unreadable(feature, problem),
            None => self.rows.push(row),
        }
    }

    /// The rows to send: one for each that was added. Send all of them, whatever is unreadable.
    pub fn rows(&self) -> &[Vec<f64>] {
        &self.rows
    }

    /// The rows that cannot be read, in order. A server must not see you act on this.
    pub fn unreadable(&self) -> &[Unreadable] {
        &self.unreadable
    }

    /// The features in which an unseen category was taken as missing, each with the first such row.
    pub fn unseen(&self) -> impl Iterator<Item = (&str, usize)> {
        let sources = self.sources.iter();
        sources.filter_map(|source| Some((source.column.name(), source.first_unseen_row?)))
    }

    /// Each row's result, given the predictions of [`rows`](Self::rows) or of the first of them.
    pub fn results<P>(
        &self,
        predictions: impl IntoIterator<Item = P>,
    ) -> Vec<Result<P, Unreadable>> {
        let mut unreadable = self.unreadable.iter().peekable();
        let result = |(row, prediction)| match unreadable.next_if(|bad| bad.row == row) {
            Some(bad) => Err(bad.clone()),
            None => Ok(prediction),
        };
        predictions.into_iter().enumerate().map(result).collect()
    }

    fn new(schema: &Schema, places: impl Iterator<Item = usize>, width: usize) -> Self {
        let source = |(feature, place)| Source {
            column: Column::of(feature, false),
            place,
            first_unseen_row: None,
        };
        Self {
            sources: schema.features.iter().zip(places).map(source).collect(),
            width,
            spelling: Spelling::default(),
            dummy: dummy(schema),
            rows: Vec::new(),
            unreadable: Vec::new(),
            refusal: None,
        }
    }

    fn push_unreadable(&mut self, feature: usize, problem: Problem) {
        // Shortened, since a server could make every row unreadable in a column with a long name.
        let name = self.sources.get(feature).map_or("", |source| source.column.name());
        let column = name.chars().take(60).collect();
        self.unreadable.push(Unreadable { row: self.rows.len(), column, problem });
        self.rows.push(self.dummy.clone());
    }
}

fn feature_names(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.features.iter().map(|feature| feature.name.as_str())
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("rows", &self.rows.len()).finish_non_exhaustive()
    }
}
