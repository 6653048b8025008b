//! Splits a file into CSV records, each with its true line number.
//!
//! The csv crate counts only `\n`, and does not report a quote that is never closed. So it is fed
//! one line at a time from a [`Source`], which then holds exactly the text of the record it made.

use std::io::{self, BufRead, BufReader, Read};

use csv::StringRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{Error, Problem};

/// The most text held for one record, which bounds what an unclosed quote can swallow.
const LIMIT_MIB: usize = 4;

/// The cells of one row.
pub(super) struct Record {
    pub line: u64,
    pub cells: StringRecord,
    pub follows_blank: bool,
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
}

/// The records of a source whose delimiter is known.
pub(super) struct Records(csv::Reader<Source>);

impl Record {
    /// Whether the record has separators only.
    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.trim().is_empty())
    }

    /// About how many bytes the record occupies.
    pub fn memory(&self) -> usize {
        self.cells.as_slice().len() + self.cells.len() * size_of::<usize>()
    }
}

impl Source {
    pub fn new(input: impl Read + Send + 'static, encoding: Option<&'static Encoding>) -> Self {
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.or(Some(UTF_8)))
            .bom_override(true)
            .build(input);
        Self {
            input: BufReader::new(Box::new(text)),
            held: Vec::new(),
            sent: 0,
            line: 1,
            after_carriage_return: false,
            at_end: false,
        }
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

    /// The next record as `delimiter` would split it, if that is valid CSV. Nothing is consumed
    /// until [`Self::skip_record`].
    pub fn peek_record(&mut self, delimiter: u8) -> Option<StringRecord> {
        self.sent = 0;
        let mut cells = StringRecord::new();
        let found = reader(&mut *self, delimiter).read_record(&mut cells).ok()?;
        (found && quotes_close(&cells, &self.held[..self.sent])).then_some(cells)
    }

    /// Drops the next record.
    pub fn skip_record(&mut self, delimiter: u8) {
        self.peek_record(delimiter);
        self.consume(self.sent);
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
        Self(reader(source, delimiter))
    }

    pub fn next(&mut self) -> Result<Option<Record>, Error> {
        let expected_line = self.0.get_ref().line;
        let Some((line, _)) = self.0.get_mut().peek_line()? else { return Ok(None) };
        let mut cells = StringRecord::new();
        let found = self.0.read_record(&mut cells);
        let source = self.0.get_mut();
        let found = found.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => source.error(error),
            _ => Error::of_line(line, Problem::Encoding),
        })?;
        if !quotes_close(&cells, &source.held[..source.sent]) {
            return Err(Error::of_line(line, Problem::OpenQuote));
        }
        source.consume(source.sent);
        Ok(found.then_some(Record { line, cells, follows_blank: line > expected_line }))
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
