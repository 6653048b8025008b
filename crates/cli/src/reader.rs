//! Reads rows from whatever kind of file holds them. Its first bytes tell the kind, never its name.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use arrow_schema::DataType;
use csv::StringRecord;
use flate2::read::MultiGzDecoder;

use crate::columnar::{self, Format, Part, TypedRows};
use crate::rows::{
    BadRow, Dialect, Error, Input, Layout, Line, Lines, Problem, Request, Row, Rows,
};

const GZIP: &[u8] = b"\x1f\x8b";

/// The rows of a file or a folder. An outer error ends them.
pub enum Reader {
    Csv(Box<Rows>),
    Typed(Box<TypedRows>),
}

impl Reader {
    /// Opens a file, a folder of parts, or standard input for `-`. If it `is_for_server`, the
    /// request comes from one, which will count the [`lines`](Self::lines).
    pub fn open(
        path: &Path,
        is_for_server: bool,
        request: Request,
        dialect: &Dialect,
        warn: fn(String),
    ) -> Result<Self, Error> {
        if !path.is_dir() {
            let input = Input::open(path)?.for_server(is_for_server);
            return Self::of(
                input,
                Some(path).filter(|path| path.is_file()),
                request,
                dialect,
                warn,
            );
        }
        let (name, parts) = (path.display().to_string(), columnar::parts_in(path)?);
        Ok(Self::Typed(TypedRows::new(name, parts, request, dialect, warn)?.into()))
    }

    /// Reads `input`, which is the content of `path` if that is given.
    pub fn of(
        mut input: Input,
        mut path: Option<&Path>,
        request: Request,
        dialect: &Dialect,
        warn: fn(String),
    ) -> Result<Self, Error> {
        let mut start = peek(&mut input)?;
        if start.starts_with(GZIP) {
            (input.bytes, path) = (Box::new(MultiGzDecoder::new(input.bytes)), None);
            start = peek(&mut input)?;
        }
        let Some(format) = Format::of(&start) else {
            return Ok(Self::Csv(Rows::new(input, request, dialect, warn)?.into()));
        };
        let name = input.name.clone();
        let part = match path {
            Some(path) => Part::at(path.to_owned(), format, Vec::new()),
            None => Part::of(input, format)?,
        };
        Ok(Self::Typed(TypedRows::new(name, vec![part], request, dialect, warn)?.into()))
    }

    /// Skips rows of separators only, which mean nothing in a file of labels or results.
    pub fn skipping_empty_rows(self) -> Self {
        match self {
            Self::Csv(rows) => Self::Csv(rows.skipping_empty_rows().into()),
            typed => typed,
        }
    }

    pub fn layout(&self) -> &Layout {
        match self {
            Self::Csv(rows) => rows.layout(),
            Self::Typed(rows) => rows.layout(),
        }
    }

    /// The names of the cells that a [`BadRow`] has.
    pub fn names_in_bad_rows(&self) -> StringRecord {
        match self {
            Self::Csv(rows) => rows.layout().header.clone().unwrap_or_default(),
            Self::Typed(rows) => rows.used_names(),
        }
    }

    /// The type that the text column has in the file.
    pub fn text_type(&self) -> DataType {
        match self {
            Self::Csv(_) => DataType::Utf8,
            Self::Typed(rows) => rows.text_type(),
        }
    }

    /// Why no more rows can be read, if the end of the file must pass before that is an error.
    pub fn failure(&self) -> Option<&Error> {
        match self {
            Self::Csv(rows) => rows.failure(),
            Self::Typed(_) => None,
        }
    }

    /// Whether the request had a say in which line is the first row.
    pub fn is_padded(&self) -> bool {
        matches!(self, Self::Csv(rows) if rows.is_padded())
    }

    /// What finds out about how many rows there are, given the `path` that they come from.
    pub fn counter(&self, path: &Path) -> impl FnOnce() -> Option<u64> + use<> {
        let (known, path) = match self {
            Self::Csv(_) => (None, Some(path.to_owned()).filter(|path| path.is_file())),
            Self::Typed(rows) => (rows.stated_count(), None),
        };
        move || {
            let Some(path) = path else { return known };
            let mut file = BufReader::new(File::open(path).ok()?);
            let is_plain = !file.fill_buf().ok()?.starts_with(GZIP);
            is_plain.then(|| file.split(b'\n').map_while(Result::ok).skip(1).count() as u64)
        }
    }

    /// What to send. The size hint tells whether the next line is at hand.
    pub fn lines(self) -> Box<dyn Iterator<Item = Result<Line, Error>> + Send> {
        match self {
            Self::Csv(rows) => Box::new(Lines(*rows)),
            Self::Typed(rows) => {
                Box::new(rows.map(|row| Ok(row?.map_or_else(Line::Bad, Line::Row))))
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Result<Row, BadRow>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Csv(rows) => rows.next(),
            Self::Typed(rows) => rows.next(),
        }
    }
}

/// The first bytes, which stay to be read.
fn peek(input: &mut Input) -> Result<Vec<u8>, Error> {
    let mut bytes = BufReader::new(std::mem::replace(&mut input.bytes, Box::new(io::empty())));
    let start = bytes.fill_buf().map(<[u8]>::to_vec);
    let start = start.map_err(|error| Error::of_file(Problem::Io(error)).within(&input.name))?;
    // A terminal gives its end of input only once.
    if !start.is_empty() {
        input.bytes = Box::new(bytes);
    }
    Ok(start)
}
