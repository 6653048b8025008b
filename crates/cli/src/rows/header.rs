//! Finds where the table starts, what separates its cells, and which column is which.

use std::collections::HashMap;

use csv::StringRecord;

use super::cell::{Parser, bare, is_garbled, is_missing, tidy};
use super::error::{Error, Problem, list};
use super::records::{Record, Source};
use super::{Dialect, Matching, Request};

/// In order of preference. The comma is last because it also occurs inside numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// How many lines of titles and comments may come before the table.
const PREAMBLE_LINES: usize = 200;
/// From this many columns on, `0,1,2,...` is taken for the header that pandas writes.
const CONVINCING_COUNT: usize = 5;

/// Where a request's columns are in a file.
pub(super) struct Layout {
    pub delimiter: u8,
    pub header: Option<StringRecord>,
    /// The number of cells in each row.
    pub width: usize,
    /// The place of each requested column in a row.
    pub places: Vec<Option<usize>>,
    pub text: Option<usize>,
    /// Set where columns go by position: the number of cells before a trailing separator.
    positions_end: Option<usize>,
    /// The table's first line.
    line: u64,
    /// Whether lines other than comments were skipped above it.
    has_title: bool,
}

/// The next record of a file under one delimiter.
struct Candidate {
    line: u64,
    delimiter: u8,
    cells: StringRecord,
}

/// The columns that a header gives a request, and the first two that it cannot tell apart.
struct Matches {
    places: Vec<Option<usize>>,
    duplicate: Option<(usize, usize)>,
}

/// Reads up to the first row.
pub(super) fn find(
    source: &mut Source,
    request: &Request,
    parsers: &[Parser],
    dialect: &Dialect,
) -> Result<Layout, Error> {
    let has_header = dialect.header;
    let by_position = request.matching == Matching::ByPosition || has_header == Some(false);
    let mut closest: Option<(Candidate, Matches)> = None;
    let (mut has_title, mut garbled) = (false, None);
    for _ in 0..PREAMBLE_LINES {
        let Some((line, text)) = source.peek_line()? else { break };
        let is_comment = is_comment(&text);
        garbled = garbled.or(is_garbled(&text).then_some(line));
        let split =
            |delimiter| Some(Candidate { line, delimiter, cells: source.peek_record(delimiter)? });
        let candidates: Vec<_> = DELIMITERS.into_iter().filter_map(split).collect();

        let named = candidates
            .iter()
            .map(|candidate| (candidate, Matches::of(&candidate.cells, column_names(request))));
        let named = named.max_by_key(|(candidate, found)| (found.count(), candidate.cells.len()));
        let mut layout = None;
        if let Some((candidate, found)) = named.filter(|_| has_header != Some(false)) {
            // A request for optional columns or text alone is met by any of them.
            let others = optional_names(request).chain(request.text.as_deref());
            let has_any = || Matches::of(&candidate.cells, others).count() > 0;
            if found.count() == request.columns.len() && (found.count() > 0 || has_any()) {
                layout = Some(candidate.by_name(found, request)?);
            } else if found.count() > closest.as_ref().map_or(0, |(_, best)| best.count()) {
                closest = Some((Candidate { cells: candidate.cells.clone(), ..*candidate }, found));
            }
        }
        if layout.is_none() && by_position && !is_comment {
            let wide = |candidate: &&Candidate| candidate.cells.len() >= parsers.len().max(2);
            let widest = || candidates.iter().max_by_key(|candidate| candidate.cells.len());
            let Some(candidate) = candidates.iter().find(wide).or_else(widest) else {
                return Err(Error::of_line(line, Problem::OpenQuote));
            };
            if !candidate.is_title(parsers, has_title) {
                layout = Some(candidate.by_position(request, parsers, dialect)?);
            }
        }
        if let Some(layout) = layout {
            if layout.header.is_some() {
                source.skip_record(layout.delimiter);
            }
            return Ok(Layout { has_title, ..layout });
        }
        has_title |= !is_comment && !text.starts_with("sep=");
        source.skip_line();
    }

    Err(match (closest, garbled) {
        (Some((header, _)), _) if is_garbled(header.cells.as_slice()) => {
            Error::of_line(header.line, Problem::Encoding)
        }
        (Some((header, found)), _) => {
            let absent = column_names(request).zip(found.places).filter(|(_, at)| at.is_none());
            let names = list(absent.map(|(name, _)| name));
            Error::of_line(header.line, Problem::MissingColumns { names })
        }
        (None, Some(line)) => Error::of_line(line, Problem::Encoding),
        (None, None) if has_title => {
            let names = list(column_names(request).chain(optional_names(request)));
            Error::of_file(Problem::NoHeader { names })
        }
        (None, None) => Error::of_file(Problem::Empty),
    })
}

/// Whether `cells` would serve as a header for the whole request.
pub(super) fn names_all(cells: &StringRecord, request: &Request) -> bool {
    let count = request.columns.len();
    count > 0 && Matches::of(cells, column_names(request)).count() == count
}

fn column_names(request: &Request) -> impl Iterator<Item = &str> + Clone {
    request.columns.iter().map(|column| column.name.as_str())
}

fn optional_names(request: &Request) -> impl Iterator<Item = &str> + Clone {
    request.optional.iter().map(|column| column.name.as_str())
}

impl Layout {
    /// What the user should know about how the file is being read.
    pub fn notes(&self, features: usize) -> Vec<String> {
        let mut notes = Vec::new();
        if self.has_title {
            notes.push(format!(
                "skipped the text above the table, which starts on line {}",
                self.line
            ));
        }
        if self.positions_end.is_some() {
            let first = if self.header.is_some() { "the header" } else { "the first row" };
            notes.push(format!(
                "columns are matched to the model's {features} features by position, not by name; \
                 line {} is taken as {first}",
                self.line,
            ));
        }
        notes
    }

    /// Refuses a row whose cells may have shifted.
    pub fn check_width(&self, record: &Record) -> Result<(), Error> {
        let (found, expected) = (record.cells.len(), self.width);
        if found < expected {
            return Err(self.error(record.line, found, Problem::ShortRow { found, expected }));
        }
        let expected = self.positions_end.unwrap_or(expected);
        if found > self.width || record.cells.iter().skip(expected).any(|c| !bare(c).is_empty()) {
            return Err(self.error(record.line, expected, Problem::LongRow { found, expected }));
        }
        Ok(())
    }

    /// An error in the cell at `place`.
    pub fn error(&self, line: u64, place: usize, problem: Problem) -> Error {
        let name = self.header.as_ref().and_then(|header| header.get(place));
        Error::of_cell(line, place, name, problem)
    }
}

impl Candidate {
    fn by_name(&self, found: Matches, request: &Request) -> Result<Layout, Error> {
        let mut places = self.unambiguous(found)?;
        let optional = self.optional(request)?.into_iter();
        let optional: Vec<_> = optional.map(|at| at.filter(|_| !places.contains(&at))).collect();
        places.extend(optional);
        Ok(self.layout(true, places, self.text(request)?, None))
    }

    fn by_position(
        &self,
        request: &Request,
        parsers: &[Parser],
        dialect: &Dialect,
    ) -> Result<Layout, Error> {
        let has_header = dialect.header.map_or_else(|| self.is_header(parsers), Ok)?;
        let text = match &request.text {
            Some(name) if !has_header => {
                let name = name.as_str().into();
                return Err(Error::of_line(self.line, Problem::TextNeedsHeader { name }));
            }
            _ => self.text(request)?,
        };
        let is_empty = |place: usize| bare(&self.cells[place]).is_empty();
        let is_index = |place| is_empty(place) || self.cells[place].starts_with("Unnamed: ");
        let optional = self.optional(request)?;
        let ignored = Matches::of(&self.cells, dialect.ignore.iter().map(String::as_str)).places;
        let taken = [&[text], &optional[..], &ignored].concat();
        let is_free = |place: &usize| !taken.contains(&Some(*place));
        let mut places: Vec<_> = (0..self.cells.len()).filter(is_free).collect();
        if has_header && places.first() == Some(&0) && is_index(0) {
            places.remove(0);
        }
        let mut end = self.cells.len();
        // In a row, an empty last cell is a missing value unless it is one too many.
        while (has_header || places.len() > parsers.len())
            && places.pop_if(|place| *place + 1 == end && is_empty(*place)).is_some()
        {
            end -= 1;
        }
        if places.len() != parsers.len() {
            let (found, expected) = (places.len(), parsers.len());
            let problem = match is_garbled(self.cells.as_slice()) {
                true => Problem::Encoding,
                false => {
                    Problem::ColumnCount { found, expected, names: list(column_names(request)) }
                }
            };
            return Err(Error::of_line(self.line, problem));
        }
        // Some of the model's own names, in other places: the order cannot be trusted.
        let named = Matches::of(&self.cells, column_names(request)).places;
        if has_header
            && named.iter().zip(&places).any(|(named, at)| named.is_some_and(|n| n != *at))
            && !self.counts_from_one(request)
        {
            let absent = column_names(request).zip(named).filter(|(_, at)| at.is_none());
            let names = list(absent.map(|(name, _)| name));
            return Err(Error::of_line(self.line, Problem::MissingColumns { names }));
        }
        let places = places.into_iter().map(Some).chain(optional).collect();
        Ok(self.layout(has_header, places, text, Some(end)))
    }

    /// Whether the header is `f1,f2,...` for a model whose columns are `f0,f1,...`.
    fn counts_from_one(&self, request: &Request) -> bool {
        let named = Matches::of(&self.cells, column_names(request)).places;
        named[0].is_none() && named[1..].iter().all(Option::is_some) && named.is_sorted()
    }

    /// A title starts with text and does not fill the table's width. An empty row may follow it.
    fn is_title(&self, parsers: &[Parser], after_title: bool) -> bool {
        let filled: Vec<_> = self.cells.iter().map(bare).filter(|cell| !cell.is_empty()).collect();
        let is_text = |cell: &&str| !is_missing(cell) && !is_value(parsers, cell);
        filled.first().map_or(after_title, |first| is_text(first) && filled.len() < parsers.len())
    }

    fn is_header(&self, parsers: &[Parser]) -> Result<bool, Error> {
        let cells: Vec<_> = self.cells.iter().map(bare).collect();
        let values: Vec<_> = cells.iter().copied().filter(|cell| is_value(parsers, cell)).collect();
        let has_text = cells.iter().any(|cell| !is_missing(cell) && !is_value(parsers, cell));
        let counts = values.len() == parsers.len()
            && values.iter().zip(0..).all(|(cell, number)| cell.parse() == Ok(number));
        let has_index = cells.len() > values.len() && cells[0].is_empty();
        match (has_text, values.is_empty()) {
            _ if counts && (has_text || has_index || values.len() >= CONVINCING_COUNT) => Ok(true),
            (true, true) => Ok(true),
            (false, _) if !counts => Ok(false),
            _ => Err(Error::of_line(self.line, Problem::AmbiguousHeader)),
        }
    }

    fn optional(&self, request: &Request) -> Result<Vec<Option<usize>>, Error> {
        self.unambiguous(Matches::of(&self.cells, optional_names(request)))
    }

    /// The place of the text column, if the request has one.
    fn text(&self, request: &Request) -> Result<Option<usize>, Error> {
        let Some(name) = request.text.as_deref() else { return Ok(None) };
        match self.unambiguous(Matches::of(&self.cells, [name]))?[0] {
            None => Err(Error::of_line(self.line, Problem::MissingColumns { names: list([name]) })),
            place => Ok(place),
        }
    }

    fn unambiguous(&self, found: Matches) -> Result<Vec<Option<usize>>, Error> {
        let Some((first, second)) = found.duplicate else { return Ok(found.places) };
        let problem = Problem::DuplicateColumn { first: first + 1 };
        Err(Error::of_cell(self.line, second, self.cells.get(second), problem))
    }

    fn layout(
        &self,
        has_header: bool,
        places: Vec<Option<usize>>,
        text: Option<usize>,
        positions_end: Option<usize>,
    ) -> Layout {
        Layout {
            delimiter: self.delimiter,
            header: has_header.then(|| self.cells.clone()),
            width: self.cells.len(),
            places,
            text,
            positions_end,
            line: self.line,
            has_title: false,
        }
    }
}

/// A row can also start with `#`, if its first cell is a spreadsheet's `#N/A` or `#DIV/0!`.
fn is_comment(line: &str) -> bool {
    let first = line.split(DELIMITERS.map(char::from)).next().unwrap_or_default().trim();
    let is_cell = is_missing(first) || first.ends_with(['!', '?']) && !first.contains(' ');
    first.starts_with('#') && !is_cell
}

fn is_value(parsers: &[Parser], cell: &str) -> bool {
    let mut categorical = parsers.iter().filter(|parser| !parser.is_numeric());
    let known = Parser::Numbers.is_value(cell) || categorical.any(|parser| parser.is_value(cell));
    known && !is_missing(cell)
}

impl Matches {
    /// Pairs names with cells, strictly first, so that a model may have both `age` and `Age`.
    fn of<'a>(cells: &StringRecord, names: impl IntoIterator<Item = &'a str> + Clone) -> Self {
        let mut places = vec![None; names.clone().into_iter().count()];
        let mut taken = vec![false; cells.len()];
        let mut duplicate = None;
        for spelling in [tidy, loose] {
            let mut free = HashMap::<_, Vec<_>>::new();
            for (place, cell) in cells.iter().enumerate().filter(|(place, _)| !taken[*place]) {
                free.entry(spelling(cell)).or_default().push(place);
            }
            let wanted = names.clone().into_iter().zip(&mut places);
            for (name, place) in wanted.filter(|(_, place)| place.is_none()) {
                let Some(found) = free.remove(&spelling(name)) else { continue };
                *place = Some(found[0]);
                taken[found[0]] = true;
                duplicate = duplicate.or(found.get(1).map(|&second| (found[0], second)));
            }
        }
        Self { places, duplicate }
    }

    fn count(&self) -> usize {
        self.places.iter().flatten().count()
    }
}

/// A name without its letter case. LightGBM saves the spaces in a name as underscores, and NumPy
/// puts `# ` before a header.
fn loose(name: &str) -> String {
    let name = tidy(name);
    name.strip_prefix("# ").unwrap_or(&name).to_lowercase().replace(' ', "_")
}
