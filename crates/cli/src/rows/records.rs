//! Splits a file into CSV records, each with its true line number.
//!
//! The csv crate counts only `\n`, and does not report a quote that is never closed. So it is fed
//! one line at a time from a [`Source`], which then holds exactly the text of the record it made.

use std::io::{self, BufRead, BufReader, Read};

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{Error, Problem};
use super::text::split_strictly;

/// In order of preference. The comma is last because it also occurs inside numbers.
pub(super) const DELIMITERS: [u8; 4] = *b"\t;|,";
/// How many lines of titles and comments may come before the table.
pub(super) const PREAMBLE_LINES: usize = 200;
/// The most text held for one record, which bounds what an unclosed quote can swallow.
const LIMIT_MIB: usize = 4;

const EXPORT: &str = "export its table as CSV";
/// The first bytes of files that people mistake for CSV, what each is, and what to do with it.
const BINARY_FILES: [(&[u8], &str, &str); 7] = [
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it, or pipe it in with `zstd -dc` and -"),
    (b"BZh91AY&SY", "compressed with bzip2", "unpack it, or pipe it in with `bzcat` and -"),
    (b"\xfd7zXZ\0", "compressed with xz", "unpack it, or pipe it in with `xzcat` and -"),
    (b"PK\x03\x04", "a zip archive or a workbook", "unpack it, or save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"),
    (b"\x93NUMPY", "a NumPy array", EXPORT),
    (b"SQLite format 3\0", "an SQLite database", EXPORT),
];

/// The cells of one row.
pub(super) struct Record {
    pub line: u64,
    pub cells: StringRecord,
    pub follows_blank: bool,
    /// Its text, if the csv crate has taken quotes out of it.
    quoted: Option<String>,
}

/// Decoded text that can be read again from the start of the current record.
pub(super) struct Source {
    input: BufReader<Box<dyn Read + Send>>,
    held: Vec<u8>,
    /// How much of `held` has been read.
    sent: usize,
    /// The line on which `held` starts.
    line: u64,
    after_carriage_return: bool,
    at_end: bool,
    /// Whether reading may wait for a writer, as with a pipe.
    is_live: bool,
    /// Whether a line has shown that the file writes a quote as `\"`.
    escapes_with_backslash: bool,
}

/// The records of a source whose delimiter is known.
pub(super) struct Records {
    csv: csv::Reader<Source>,
    delimiter: u8,
}

impl Record {
    /// Whether the record has separators only.
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.trim().is_empty())
    }

    /// Whether the csv crate made a cell of quotes that do not pair, as in `"Bob "B" Ray"`.
    pub fn has_stray_quote(&self, place: usize) -> bool {
        let cell = self.cells[place].trim();
        let lacks =
            |text: &String| !text.contains(cell) && !text.contains(&cell.replace('"', "\"\""));
        self.quoted.as_ref().is_some_and(lacks)
    }

    /// About how many bytes the record occupies.
    pub fn memory(&self) -> usize {
        let text = self.cells.as_slice().len() + self.quoted.as_ref().map_or(0, String::len);
        text + self.cells.len() * size_of::<usize>()
    }
}

impl Source {
    pub fn new(
        input: impl Read + Send + 'static,
        is_live: bool,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, Error> {
        let mut input = BufReader::new(input);
        let start = input.fill_buf().map_err(|error| Error::of_file(Problem::Io(error)))?;
        if let Some(&(_, kind, remedy)) = BINARY_FILES.iter().find(|file| start.starts_with(file.0))
        {
            return Err(Error::of_file(Problem::Binary { kind, remedy }));
        }
        let at_end = start.is_empty();
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.or(Some(UTF_8)))
            .bom_override(true)
            .build(input);
        Ok(Self {
            input: BufReader::new(Box::new(text)),
            held: Vec::new(),
            sent: 0,
            line: 1,
            after_carriage_return: false,
            at_end,
            is_live,
            escapes_with_backslash: false,
        })
    }

    /// Drops blank lines, and gives the number and text of the next line without consuming it.
    pub fn peek_line(&mut self) -> Result<Option<(u64, String)>, Error> {
        loop {
            self.sent = 0;
            let length = self.next_line().map(<[u8]>::len).map_err(|error| self.error(error))?;
            let text = String::from_utf8_lossy(&self.held[..length]);
            if length == 0 {
                return Ok(None);
            } else if !is_blank(&text) {
                return Ok(Some((self.line, text.into_owned())));
            }
            self.consume(length);
        }
    }

    /// Drops the line that [`Self::peek_line`] gave.
    pub fn skip_line(&mut self) {
        self.consume(line_length(&self.held).unwrap_or(self.held.len()));
    }

    /// Whether a line follows the one that [`Self::peek_line`] gave, without any wait.
    pub fn has_another_line_at_hand(&self) -> bool {
        let below = &self.held[line_length(&self.held).unwrap_or(self.held.len())..];
        let text = below.iter().chain(self.input.buffer());
        !self.is_live
            || text.skip_while(|byte| byte.is_ascii_whitespace()).any(|byte| b"\r\n".contains(byte))
    }

    /// Whether `test` holds for a line near the top, below the one that [`Self::peek_line`] gave.
    pub fn any_line_below(&mut self, test: impl Fn(&str) -> bool) -> bool {
        self.sent = line_length(&self.held).unwrap_or(self.held.len());
        let lines = std::iter::from_fn(|| {
            let line = self.next_line().ok().filter(|line| !line.is_empty())?.to_vec();
            self.sent += line.len();
            Some(String::from_utf8_lossy(&line).into_owned())
        });
        lines.filter(|line| !is_blank(line)).take(PREAMBLE_LINES).any(|line| test(&line))
    }

    /// The next record as `delimiter` would split it, if that is valid CSV. Nothing is consumed
    /// until [`Self::skip_record`].
    pub fn peek_record(&mut self, delimiter: u8) -> Option<StringRecord> {
        if let Some(cells) = self.backslashed_record(delimiter) {
            return Some(cells);
        }
        let mut cells = StringRecord::new();
        let found = reader(&mut *self, delimiter).read_record(&mut cells).ok()?;
        (found && quotes_close(&cells, &self.held[..self.sent])).then_some(cells)
    }

    /// Drops the next record.
    pub fn skip_record(&mut self, delimiter: u8) {
        self.peek_record(delimiter);
        self.consume(self.sent);
    }

    /// Reads the next line if it writes a quote as `\"`, as Spark and R's `write.table` do. Until a
    /// line cannot be read in the usual way, a backslash is text.
    fn backslashed_record(&mut self, delimiter: u8) -> Option<StringRecord> {
        self.sent = 0;
        let is_known = self.escapes_with_backslash;
        let line = str::from_utf8(self.next_line().ok()?).ok()?;
        let is_shown = || line.contains("\\\"") && split_strictly(line, delimiter, '"').is_none();
        if !(line.contains('\\') && (is_known || is_shown())) {
            return None;
        }
        let cells = split_strictly(line, delimiter, '\\')?;
        (self.sent, self.escapes_with_backslash) = (line.len(), true);
        Some(cells)
    }

    /// The unread text up to and including the next `\r` or `\n`.
    fn next_line(&mut self) -> io::Result<&[u8]> {
        let mut length = line_length(&self.held[self.sent..]);
        // A terminal gives its end of input only once.
        while length.is_none() && !self.at_end {
            if self.held.len() > LIMIT_MIB << 20 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let available = self.input.fill_buf()?;
            let end = line_length(available);
            let taken = end.unwrap_or(available.len());
            self.held.extend_from_slice(&available[..taken]);
            self.input.consume(taken);
            self.at_end = taken == 0;
            length = end.map(|_| self.held.len() - self.sent);
        }
        let unread = &self.held[self.sent..];
        Ok(&unread[..length.unwrap_or(unread.len())])
    }

    fn consume(&mut self, length: usize) {
        for byte in self.held.drain(..length) {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_carriage_return);
            self.after_carriage_return = byte == b'\r';
        }
        self.sent = 0;
    }

    fn error(&self, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::FileTooLarge => {
                Error::of_line(self.line, Problem::TooLong { limit_mib: LIMIT_MIB })
            }
            _ => Error::of_file(Problem::Io(error)),
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.next_line()?.read(buffer)?;
        self.sent += length;
        Ok(length)
    }
}

impl Records {
    pub fn new(source: Source, delimiter: u8) -> Self {
        Self { csv: reader(source, delimiter), delimiter }
    }

    pub fn is_live(&self) -> bool {
        self.csv.get_ref().is_live
    }

    pub fn next(&mut self) -> Result<Option<Record>, Error> {
        let expected_line = self.csv.get_ref().line;
        let Some((line, _)) = self.csv.get_mut().peek_line()? else { return Ok(None) };
        let follows_blank = line > expected_line;
        let source = self.csv.get_mut();
        if let Some(cells) = source.backslashed_record(self.delimiter) {
            source.consume(source.sent);
            return Ok(Some(Record { line, cells, follows_blank, quoted: None }));
        }
        let mut cells = StringRecord::new();
        let found = self.csv.read_record(&mut cells);
        let source = self.csv.get_mut();
        let found = found.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => source.error(error),
            _ => Error::of_line(line, Problem::Encoding),
        })?;
        let text = &source.held[..source.sent];
        if !quotes_close(&cells, text) {
            return Err(Error::of_line(line, Problem::OpenQuote));
        }
        let quoted = text.contains(&b'"').then(|| String::from_utf8_lossy(text).into_owned());
        source.consume(source.sent);
        Ok(found.then_some(Record { line, cells, follows_blank, quoted }))
    }
}

fn reader<R: Read>(source: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(source)
}

fn line_length(text: &[u8]) -> Option<usize> {
    text.iter().position(|byte| matches!(byte, b'\r' | b'\n')).map(|end| end + 1)
}

/// A tab may be a separator, so a line that has one is not blank.
fn is_blank(line: &str) -> bool {
    line.chars().all(|character| character.is_whitespace() && character != '\t')
}

/// Whether each cell that spans lines was properly quoted in `text`. If not, a stray quote has
/// swallowed the rows below it.
fn quotes_close(cells: &StringRecord, text: &[u8]) -> bool {
    let mut spanning = cells.iter().filter(|cell| cell.contains(['\r', '\n'])).peekable();
    if spanning.peek().is_none() {
        return true;
    }
    let text = String::from_utf8_lossy(text);
    let mut rest = &*text;
    spanning.all(|cell| {
        let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
        rest.split_once(&quoted).map(|(_, after)| rest = after).is_some()
    })
}
