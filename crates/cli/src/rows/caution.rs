//! Keeps the search for a header from telling a server what the rows hold.
//!
//! The search compares lines with names that the server chose. If it named a cell's value, the
//! number of rows that follow, or a refusal, would tell whether and where the value occurs. So from
//! the first line that may be a row, every line is sent, as padding if need be, and a failure waits
//! for the end of the file. Which line that is follows from the file's form, not from any name.

use csv::StringRecord;
use silentwood::binding::Spelling;

use super::records::{DELIMITERS, Source};
use super::text::{bare, split_strictly};

/// The state of one search.
#[derive(Default)]
pub(super) struct Caution {
    /// Set once a line may be a row.
    pub padding: Option<Padding>,
}

/// What a search owes the server.
#[derive(Clone, Copy)]
pub(super) struct Padding {
    /// The lines that it consumed since one may have been a row.
    pub lines: usize,
    /// What splits the rest of the file if the search fails.
    pub delimiter: u8,
}

/// What a line looks like under the delimiter that gives it the most cells.
#[derive(Clone, Copy)]
pub(super) struct Form {
    delimiter: u8,
    cells: usize,
    /// The cells that are neither missing nor values. An index's empty name counts.
    words: usize,
    /// Whether any delimiter shows a number or a truth value.
    has_values: bool,
}

impl Form {
    pub fn of<'a>(splits: impl Iterator<Item = (u8, &'a StringRecord)> + Clone) -> Self {
        let is_value = |cell| Spelling::is_value(bare(cell));
        let has_values = splits.clone().any(|(_, cells)| cells.iter().any(is_value));
        let Some((delimiter, cells)) = splits.max_by_key(|(_, cells)| cells.len()) else {
            return Self { delimiter: b',', cells: 0, words: 0, has_values };
        };
        let is_word = |cell: &&str| !Spelling::is_missing_word(bare(cell));
        let words = cells.iter().filter(is_word).count();
        let has_index = words > 0 && bare(&cells[0]).is_empty();
        Self { delimiter, cells: cells.len(), words: words + usize::from(has_index), has_values }
    }
}

impl Caution {
    /// Notes a line before any name is compared with it.
    pub fn meet(&mut self, form: Form, has_header: Option<bool>, after_title: bool) {
        let is_empty_row = form.cells > 0 && form.words == 0 && !after_title;
        if has_header.map_or(form.has_values || is_empty_row, |has_header| !has_header) {
            self.start_padding(form);
        }
    }

    /// Whether the search may look below a line that does not start the table.
    ///
    /// The line has `named` of the `wanted` names. If it is plainly the header, a refusal tells
    /// only of the header, and saves sending a whole file of padding.
    pub fn may_pass(
        &mut self,
        source: &mut Source,
        form: Form,
        named: usize,
        wanted: usize,
    ) -> bool {
        if self.padding.is_some() {
            // Waiting for a pipe would show that this line was not taken for a row.
            return source.has_another_line_at_hand();
        }
        if form.words <= 1 && wanted > 1 {
            return true;
        }
        let is_title = (named == 0 || 2 * named < wanted)
            && source.any_line_below(|line| could_be_below_title(line, form));
        if is_title {
            self.start_padding(form);
        }
        is_title
    }

    /// Notes that the search consumed a line.
    pub fn count_line(&mut self) {
        self.padding.iter_mut().for_each(|padding| padding.lines += 1);
    }

    fn start_padding(&mut self, form: Form) {
        self.padding.get_or_insert(Padding { lines: 0, delimiter: form.delimiter });
    }
}

/// Whether `line` shows that one above it is a title: it is wider, or could be a header too.
fn could_be_below_title(line: &str, title: Form) -> bool {
    let split = |delimiter| Some((delimiter, split_strictly(line, delimiter, '"')?));
    let splits: Vec<_> = DELIMITERS.into_iter().filter_map(split).collect();
    let form = Form::of(splits.iter().map(|(delimiter, cells)| (*delimiter, cells)));
    let is_wider = |(delimiter, cells): &(u8, StringRecord)| {
        *delimiter == title.delimiter && cells.len() > title.cells
    };
    let is_all_words = form.words >= title.words || form.words == form.cells && form.cells > 0;
    splits.iter().any(is_wider) || !form.has_values && is_all_words
}
