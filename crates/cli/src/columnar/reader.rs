//! The rows of some parts, one at a time.

use std::vec;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType};
use csv::StringRecord;
use silentwood::binding::Spelling;

use super::cells::{Cells, is_printable, is_scorable, plain_type};
use super::panics::{damaged, decoding};
use super::part::{Batches, Constant, Part};
use crate::rows::{BadRow, Dialect, Error, Layout, Problem, Request, Row, layout_of_names};

/// The most rows whose cells are converted at once.
const SLICE_ROWS: usize = 1024;

/// The rows of Parquet or Arrow files. An outer error ends them.
pub struct TypedRows {
    name: String,
    request: Request,
    dialect: Dialect,
    /// Of the first part.
    layout: Layout,
    text_type: DataType,
    stated_count: Option<u64>,
    current: Option<Reading>,
    later: vec::IntoIter<Part>,
    rows_read: u64,
    warn: fn(String),
    warned_of_column: Vec<bool>,
}

/// A part that is being read. Its constants stand after its stored columns.
struct Reading {
    name: String,
    is_live: bool,
    constants: Vec<Constant>,
    layout: Layout,
    text_type: DataType,
    stated_count: Option<u64>,
    /// The places of the columns that its batches have.
    stored: Vec<usize>,
    batches: Batches,
    /// What is left of a batch after the slice.
    rest: Option<RecordBatch>,
    slice: Slice,
}

#[derive(Default)]
struct Slice {
    /// For each requested column.
    cells: Vec<Cells>,
    text: Option<Cells>,
    rows: std::ops::Range<usize>,
}

impl TypedRows {
    /// Checks the columns of all parts, so that a wrong one does not cost a run.
    pub fn new(
        name: String,
        parts: Vec<Part>,
        request: Request,
        dialect: &Dialect,
        warn: fn(String),
    ) -> Result<Self, Error> {
        let mut later = parts.into_iter();
        let first = Reading::start(&mut later.next().expect("there is a part"), &request, dialect)?;
        let mut stated_count = first.stated_count;
        for part in later.as_mut_slice() {
            let Reading { layout, text_type, stated_count: rows, name, .. } =
                Reading::start(part, &request, dialect)?;
            if let Some(place) = layout.text.filter(|_| text_type != first.text_type) {
                return Err(layout
                    .error(0, place, Problem::OtherType)
                    .without_line()
                    .within(&name));
            }
            stated_count = stated_count.zip(rows).and_then(|(sum, rows)| sum.checked_add(rows));
        }
        for note in first.layout.notes(request.columns.len()) {
            warn(format!("{name}: {note}"));
        }
        Ok(Self {
            name,
            request,
            dialect: dialect.clone(),
            layout: first.layout.clone(),
            text_type: first.text_type.clone(),
            stated_count,
            warned_of_column: vec![false; first.layout.places.len()],
            current: Some(first),
            later,
            rows_read: 0,
            warn,
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn text_type(&self) -> DataType {
        self.text_type.clone()
    }

    /// The number of rows, if all parts state theirs.
    pub fn stated_count(&self) -> Option<u64> {
        self.stated_count
    }

    /// The text column's name, and those of the requested columns.
    pub fn used_names(&self) -> StringRecord {
        let (names, Layout { text, places, .. }) =
            (Vec::from_iter(self.layout.names()), &self.layout);
        text.iter().chain(places.iter().flatten()).map(|&place| names[place]).collect()
    }

    /// Moves on until the slice has a row, or the parts have ended.
    fn fill(&mut self) -> Result<(), Error> {
        while let Some(reading) = &mut self.current {
            match reading.fill() {
                Ok(true) => break,
                Ok(false) => {
                    let start = |mut part| Reading::start(&mut part, &self.request, &self.dialect);
                    self.current = self.later.next().map(start).transpose()?;
                }
                Err(problem) => return Err(Error::of_file(problem).within(&reading.name)),
            }
        }
        Ok(())
    }

    fn next_row(&mut self) -> Option<Result<Row, BadRow>> {
        let Reading { layout, slice, .. } = self.current.as_mut()?;
        let (row, line) = (slice.rows.next()?, self.rows_read + 1);
        self.rows_read = line;
        let error =
            |place, problem| layout.error(line, place, problem).counting_rows().within(&self.name);

        let text = slice.text.as_ref().and_then(|text| text.text(row));
        let mut first_error = layout
            .text
            .zip(slice.text.as_ref())
            .and_then(|(place, text)| text.get(row).err().map(|problem| error(place, problem)));
        let mut cells = vec![f64::NAN; layout.places.len()];
        // No early end, whose speed would tell a server which cell was unreadable.
        for (index, place) in layout.places.iter().enumerate() {
            let (Some(place), column) = (*place, self.request.column(index)) else { continue };
            // The file has nulls for missing cells, so a category's text is only ever its name.
            let mut spelling = Spelling::default();
            (spelling.missing_words, spelling.loose_names) =
                (column.is_numeric(), column.is_numeric());
            let cell = slice.cells[index].get(row);
            match cell.and_then(|cell| column.read(cell, &spelling).map_err(Problem::Cell)) {
                Ok(reading) => {
                    cells[index] = reading.value;
                    if reading.is_unseen && reading.value.is_nan() && !self.warned_of_column[index]
                    {
                        self.warned_of_column[index] = true;
                        (self.warn)(error(place, Problem::UnseenIsMissing).to_string());
                    }
                }
                Err(problem) => _ = first_error.get_or_insert_with(|| error(place, problem)),
            }
        }
        let Some(error) = first_error else { return Some(Ok(Row { line, cells, text })) };
        let found =
            slice.cells.iter().zip(&self.layout.places).filter(|(_, place)| place.is_some());
        let used = slice.text.iter().chain(found.map(|(cells, _)| cells));
        let record = used.map(|cells| cells.text(row).unwrap_or_default()).collect();
        Some(Err(BadRow { error, record, text }))
    }
}

impl Iterator for TypedRows {
    type Item = Result<Result<Row, BadRow>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Err(error) = self.fill() {
            self.current = None;
            return Some(Err(error));
        }
        self.next_row().map(Ok)
    }

    /// A stored file promises another row up to its end, which then ends the wait for it.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let is_at_hand = |reading: &Reading| {
            !reading.is_live || !reading.slice.rows.is_empty() || reading.rest.is_some()
        };
        (self.current.as_ref().is_some_and(is_at_hand).into(), None)
    }
}

impl Reading {
    fn start(part: &mut Part, request: &Request, dialect: &Dialect) -> Result<Self, Error> {
        let name = part.name.clone();
        let of_file = |problem| Error::of_file(problem).within(&name);
        let opened = part.open().map_err(of_file)?;
        let (schema, stated_count) = (opened.schema(), opened.rows());
        let mut constants = part.constants.clone();
        // Polars also stores the columns that it names folders by.
        constants.retain(|(name, _)| schema.column_with_name(name).is_none());

        let names = schema.fields().iter().map(|field| field.name());
        let names = names.chain(constants.iter().map(|(name, _)| name)).map(String::as_str);
        let layout = layout_of_names(&Vec::from_iter(names), request, dialect);
        let layout = layout.map_err(|error| error.within(&name))?;
        let stored = Vec::from_iter((0..schema.fields().len()).filter(|&place| layout.uses(place)));
        let mut text_type = DataType::Utf8;
        for &place in &stored {
            let plain = plain_type(schema.field(place).data_type());
            let fits =
                if layout.places.contains(&Some(place)) { is_scorable } else { is_printable };
            if !fits(&plain) {
                let problem = Problem::ColumnType(plain.to_string().chars().take(60).collect());
                return Err(layout.error(0, place, problem).without_line().within(&name));
            }
            text_type = if layout.text == Some(place) { plain } else { text_type };
        }
        let batches = opened.batches(stored.clone()).map_err(of_file)?;
        let (is_live, (rest, slice)) = (part.is_live, Default::default());
        Ok(Self {
            name,
            is_live,
            constants,
            layout,
            text_type,
            stated_count,
            stored,
            batches,
            rest,
            slice,
        })
    }

    /// False if the part has no more rows.
    fn fill(&mut self) -> Result<bool, Problem> {
        while self.slice.rows.is_empty() {
            let next = self.rest.take().map(Ok);
            let Some(batch) = decoding(|| next.or_else(|| self.batches.next()).transpose())? else {
                return Ok(false);
            };
            let (taken, all) = (batch.num_rows().min(SLICE_ROWS), batch.num_rows());
            self.rest = (taken < all).then(|| batch.slice(taken, all - taken));
            self.slice = decoding(|| self.convert(&batch.slice(0, taken)).map_err(damaged))?;
        }
        Ok(true)
    }

    fn convert(&self, batch: &RecordBatch) -> Result<Slice, ArrowError> {
        let first_constant = self.layout.width - self.constants.len();
        let column = |place: usize, convert: fn(&_) -> _| match self.stored.binary_search(&place) {
            Ok(at) => convert(batch.column(at)),
            Err(_) => Ok(Cells::Constant(self.constants[place - first_constant].1.clone())),
        };
        let cells = self.layout.places.iter().map(|place| match *place {
            Some(place) => column(place, Cells::of),
            None => Ok(Cells::Constant(None)),
        });
        Ok(Slice {
            cells: cells.collect::<Result<_, _>>()?,
            text: self.layout.text.map(|place| column(place, Cells::as_text)).transpose()?,
            rows: 0..batch.num_rows(),
        })
    }
}
