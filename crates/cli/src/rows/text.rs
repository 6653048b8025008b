//! What CSV and its encodings leave in the text of a cell.

use csv::StringRecord;
use silentwood::binding::Matches;

/// A cell without its quotes. After a space, the csv crate leaves them on.
pub(super) fn unquoted(text: &str) -> &str {
    let inside = text.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inside.filter(|_| text.starts_with(' ')).unwrap_or(text)
}

/// A cell without the quotes and spaces around it.
pub(super) fn bare(text: &str) -> &str {
    unquoted(text).trim()
}

/// Whether the decoder had to replace bytes, or met the zero bytes of a binary or UTF-16 file.
pub(super) fn is_garbled(text: &str) -> bool {
    text.contains([char::REPLACEMENT_CHARACTER, '\0'])
}

/// Whether `text` is a whole number in other than its plain digits, which pandas would read as one.
pub(super) fn is_odd_integer(text: &str) -> bool {
    let integer = text.trim().trim_end_matches(".0").parse::<i128>();
    integer.is_ok_and(|integer| integer.to_string() != text)
}

/// Where `names` stand among the cells of a line.
pub(super) fn find<'a>(cells: &StringRecord, names: impl IntoIterator<Item = &'a str>) -> Matches {
    Matches::of(&cells.iter().map(unquoted).collect::<Vec<_>>(), names)
}

/// The cells of one line in which `escape` stands before each quote, and before itself, inside
/// quotes. `None` if a quote stands anywhere else.
pub(super) fn split_strictly(line: &str, delimiter: u8, escape: char) -> Option<StringRecord> {
    let mut letters = line.trim_end_matches(['\r', '\n']).chars().peekable();
    let (delimiter, mut cells) = (char::from(delimiter), StringRecord::new());
    loop {
        let mut cell = String::new();
        if letters.next_if_eq(&'"').is_some() {
            loop {
                let letter = letters.next()?;
                match letters.next_if(|&next| letter == escape && [escape, '"'].contains(&next)) {
                    Some(escaped) => cell.push(escaped),
                    None if letter == '"' => break,
                    None => cell.push(letter),
                }
            }
        } else {
            cell.extend(std::iter::from_fn(|| letters.next_if(|&l| l != delimiter && l != '"')));
        }
        cells.push_field(&cell);
        match letters.next() {
            None => return Some(cells),
            Some(letter) if letter == delimiter => {}
            Some(_) => return None,
        }
    }
}
