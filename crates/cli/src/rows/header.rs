//! Finds where the table starts, what separates its cells, and which column is which.

use csv::StringRecord;
use silentwood::binding::{Column, Excerpt, Matches, Spelling};

use super::caution::{Caution, Form};
use super::error::{Error, Problem};
use super::layout::Layout;
use super::records::{DELIMITERS, PREAMBLE_LINES, Source};
use super::request::{Dialect, Matching, Request};
use super::text::{self, bare, is_garbled, split_strictly};

/// From this many columns on, `0,1,2,...` is taken for the header that pandas writes.
const CONVINCING_COUNT: usize = 5;
/// How the columns start in which pandas stores an index that has no name.
pub(super) const PANDAS_INDEX: &str = "__index_level_";

/// The next record of a file under one delimiter.
struct Candidate {
    line: u64,
    delimiter: u8,
    cells: StringRecord,
}

/// Reads up to the first row. With `caution`, the request comes from a server.
pub(super) fn find(
    source: &mut Source,
    request: &Request,
    dialect: &Dialect,
    mut caution: Option<&mut Caution>,
) -> Result<Layout, Error> {
    let (has_header, columns) = (dialect.header, &request.columns[..]);
    let by_position = request.matching == Matching::ByPosition || has_header == Some(false);
    let mut closest: Option<(Candidate, Matches)> = None;
    let (mut has_title, mut garbled, mut spaced) = (false, None, None);
    for _ in 0..PREAMBLE_LINES {
        let Some((line, text)) = source.peek_line()? else { break };
        let is_remark = is_comment(&text) || text.starts_with("sep=");
        garbled = garbled.or(is_garbled(&text).then_some(line));
        let split =
            |delimiter| Some(Candidate { line, delimiter, cells: source.peek_record(delimiter)? });
        let mut candidates: Vec<_> = DELIMITERS.into_iter().filter_map(split).collect();
        let form = Form::of(candidates.iter().map(|split| (split.delimiter, &split.cells)));
        if let Some(caution) = &mut caution {
            caution.meet(form, has_header, has_title);
            // A name that is the whole line must not choose how the rows are split.
            if candidates.iter().any(|candidate| candidate.cells.len() > 1) {
                candidates.retain(|candidate| candidate.cells.len() > 1);
            }
        }

        let named = candidates
            .iter()
            .map(|candidate| (candidate, text::find(&candidate.cells, column_names(request))));
        let named = named.max_by_key(|(candidate, found)| (found.count(), candidate.cells.len()));
        let (mut layout, mut names, mut title) = (None, 0, None);
        if let Some((candidate, found)) = named.filter(|_| has_header != Some(false)) {
            // A request for optional columns or text alone is met by any of them.
            let others = optional_names(request).chain(request.text.as_deref());
            let has_any = || text::find(&candidate.cells, others).count() > 0;
            names = found.count();
            if names == columns.len() && (names > 0 || has_any()) {
                layout = Some(candidate.by_name(found, request)?);
            } else if names > closest.as_ref().map_or(0, |(_, best)| best.count()) {
                closest = Some((Candidate { cells: candidate.cells.clone(), ..*candidate }, found));
            }
        }
        if layout.is_none() && by_position && !is_comment(&text) {
            let wide = |candidate: &&Candidate| candidate.cells.len() >= columns.len().max(2);
            let widest = || candidates.iter().max_by_key(|candidate| candidate.cells.len());
            let Some(candidate) = candidates.iter().find(wide).or_else(widest) else {
                return Err(Error::of_line(line, Problem::OpenQuote));
            };
            match candidate.is_title(columns, has_title) {
                true => title = Some(candidate),
                false => layout = Some(candidate.by_position(request, dialect)?),
            }
        }
        if let Some(layout) = layout {
            if layout.header.is_some() {
                source.skip_record(layout.delimiter);
                caution.map(Caution::count_line);
            }
            return Ok(Layout { has_title, ..layout });
        }

        let words = split_strictly(text.trim(), b' ', '"');
        spaced = spaced.or(words.is_some_and(|words| names_all(&words, request)).then_some(line));
        has_title |= !is_remark;
        if let Some(caution) = &mut caution {
            let is_free = is_remark && caution.padding.is_none();
            if !is_free && !caution.may_pass(source, form, names, columns.len()) {
                // What it would be as a header names the cause.
                title.map(|title| title.by_position(request, dialect)).transpose()?;
                break;
            }
            caution.count_line();
        }
        source.skip_line();
    }

    Err(match (closest, garbled, spaced) {
        (_, _, Some(line)) => Error::of_line(line, Problem::Spaces),
        (Some((header, _)), ..) if is_garbled(header.cells.as_slice()) => {
            Error::of_line(header.line, Problem::Encoding)
        }
        (Some((header, found)), ..) => header.lacks(&found, request),
        (None, Some(line), _) => Error::of_line(line, Problem::Encoding),
        (None, None, _) if has_title => {
            let names = Excerpt::list(column_names(request).chain(optional_names(request)));
            Error::of_file(Problem::NoHeader { names })
        }
        (None, None, _) => Error::of_file(Problem::Empty),
    })
}

/// The same for a file that stores its columns' names apart from its rows.
pub fn of_names(names: &[&str], request: &Request, dialect: &Dialect) -> Result<Layout, Error> {
    let header = Candidate { line: 0, delimiter: b',', cells: names.into() };
    let found = text::find(&header.cells, column_names(request));
    let layout = if found.count() == request.columns.len() {
        header.by_name(found, request)
    } else if request.matching == Matching::ByPosition || dialect.header == Some(false) {
        let indices = names.iter().filter(|name| name.starts_with(PANDAS_INDEX));
        let ignore = dialect.ignore.iter().cloned().chain(indices.map(|&name| name.into()));
        let dialect = Dialect { header: Some(true), ignore: ignore.collect(), ..*dialect };
        header.by_position(request, &dialect)
    } else {
        Err(header.lacks(&found, request))
    };
    layout.map_err(Error::without_line)
}

/// Whether `cells` would serve as a header for the whole request.
fn names_all(cells: &StringRecord, request: &Request) -> bool {
    let count = request.columns.len();
    count > 0 && text::find(cells, column_names(request)).count() == count
}

fn column_names(request: &Request) -> impl Iterator<Item = &str> + Clone {
    request.columns.iter().map(Column::name)
}

fn optional_names(request: &Request) -> impl Iterator<Item = &str> + Clone {
    request.optional.iter().map(Column::name)
}

impl Candidate {
    fn by_name(&self, found: Matches, request: &Request) -> Result<Layout, Error> {
        let mut places = self.unambiguous(found)?;
        let optional = self.optional(request)?.into_iter();
        let optional: Vec<_> = optional.map(|at| at.filter(|_| !places.contains(&at))).collect();
        places.extend(optional);
        Ok(self.layout(true, places, self.text(request)?, None))
    }

    fn by_position(&self, request: &Request, dialect: &Dialect) -> Result<Layout, Error> {
        let columns = &request.columns[..];
        let has_header = dialect.header.map_or_else(|| self.is_header(columns), Ok)?;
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
        let ignored = text::find(&self.cells, dialect.ignore.iter().map(String::as_str)).places;
        let taken = [&[text], &optional[..], &ignored].concat();
        let is_free = |place: &usize| !taken.contains(&Some(*place));
        let mut places: Vec<_> = (0..self.cells.len()).filter(is_free).collect();
        if has_header && places.first() == Some(&0) && is_index(0) {
            places.remove(0);
        }
        let mut end = self.cells.len();
        // In a row, an empty last cell is a missing value unless it is one too many.
        while (has_header || places.len() > columns.len())
            && places.pop_if(|place| *place + 1 == end && is_empty(*place)).is_some()
        {
            end -= 1;
        }
        if places.len() != columns.len() {
            let (found, expected) = (places.len(), columns.len());
            let problem = match is_garbled(self.cells.as_slice()) {
                true => Problem::Encoding,
                false => Problem::ColumnCount {
                    found,
                    expected,
                    names: Excerpt::list(column_names(request)),
                },
            };
            return Err(Error::of_line(self.line, problem));
        }
        let named = text::find(&self.cells, column_names(request));
        if has_header && !named.allow(places.iter().copied()) {
            return Err(self.lacks(&named, request));
        }
        let places = places.into_iter().map(Some).chain(optional).collect();
        Ok(self.layout(has_header, places, text, Some(end)))
    }

    fn lacks(&self, found: &Matches, request: &Request) -> Error {
        let names = Excerpt::list(found.absent(column_names(request)));
        Error::of_line(self.line, Problem::MissingColumns { names })
    }

    /// A title starts with text and does not fill the table's width. An empty row may follow it.
    fn is_title(&self, columns: &[Column], after_title: bool) -> bool {
        let filled: Vec<_> = self.cells.iter().map(bare).filter(|cell| !cell.is_empty()).collect();
        let is_text = |cell: &&str| !is_missing(cell) && !is_value(columns, cell);
        filled.first().map_or(after_title, |first| is_text(first) && filled.len() < columns.len())
    }

    fn is_header(&self, columns: &[Column]) -> Result<bool, Error> {
        let cells: Vec<_> = self.cells.iter().map(bare).collect();
        let values: Vec<_> = cells.iter().copied().filter(|cell| is_value(columns, cell)).collect();
        let has_text = cells.iter().any(|cell| !is_missing(cell) && !is_value(columns, cell));
        let counts = values.len() == columns.len()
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
        self.unambiguous(text::find(&self.cells, optional_names(request)))
    }

    /// The place of the text column, if the request has one.
    fn text(&self, request: &Request) -> Result<Option<usize>, Error> {
        let Some(name) = request.text.as_deref() else { return Ok(None) };
        match self.unambiguous(text::find(&self.cells, [name]))?[0] {
            None => Err(Error::of_line(
                self.line,
                Problem::MissingColumns { names: Excerpt::list([name]) },
            )),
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

fn is_missing(cell: &str) -> bool {
    Spelling::is_missing_word(cell)
}

fn is_value(columns: &[Column], cell: &str) -> bool {
    let is_category = || columns.iter().any(|column| column.has_category(cell));
    Spelling::is_value(cell) || !is_missing(cell) && is_category()
}
