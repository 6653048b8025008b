//! Arrow's columns as the cells that the binding reads.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Float64Array};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use silentwood::binding::Cell;

use crate::results::number_as_text;
use crate::rows::Problem;

/// A small file can repeat one text in every row, and each row under way holds a copy.
const LIMIT_KIB: usize = 16;
/// It holds every signed and unsigned integer.
const INTEGERS: DataType = DataType::Decimal128(38, 0);

/// Some rows of one column.
pub enum Cells {
    Numbers(Float64Array),
    Integers(Decimal128Array),
    Truths(BooleanArray),
    Texts(BinaryViewArray),
    Constant(Option<String>),
}

/// The plainest type with the same values. A time zone only says how to show a moment.
pub fn plain_type(stored: &DataType) -> DataType {
    match stored {
        DataType::Dictionary(_, values) => plain_type(values),
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("+00:00".into())),
        DataType::Null => DataType::Utf8,
        _ if is_text(stored) => DataType::Utf8,
        _ => stored.clone(),
    }
}

/// Whether a model can take a column of this [plain type](plain_type).
pub fn is_scorable(plain: &DataType) -> bool {
    plain.is_numeric() || matches!(plain, DataType::Utf8 | DataType::Boolean)
}

/// Whether it can be copied to the output.
pub fn is_printable(plain: &DataType) -> bool {
    use DataType::{Date32, Date64, Time32, Time64, Timestamp};
    is_scorable(plain) || matches!(plain, Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..))
}

fn is_text(stored: &DataType) -> bool {
    use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
    matches!(stored, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

impl Cells {
    /// A decimal goes by its digits, which gives the nearest float as dividing would not.
    pub fn of(column: &ArrayRef) -> Result<Self, ArrowError> {
        Ok(match plain_type(column.data_type()) {
            DataType::Boolean => {
                Self::Truths(cast(column, &DataType::Boolean)?.as_boolean().clone())
            }
            plain if plain.is_floating() => {
                Self::Numbers(cast(column, &DataType::Float64)?.as_primitive().clone())
            }
            plain if plain.is_integer() => {
                Self::Integers(cast(&cast(column, &plain)?, &INTEGERS)?.as_primitive().clone())
            }
            _ => Self::as_text(column)?,
        })
    }

    pub fn as_text(column: &ArrayRef) -> Result<Self, ArrowError> {
        let text = match plain_type(column.data_type()) {
            DataType::Utf8 => column.clone(),
            plain => cast(&cast(column, &plain)?, &DataType::Utf8)?,
        };
        Ok(Self::Texts(cast(&text, &DataType::BinaryView)?.as_binary_view().clone()))
    }

    pub fn get(&self, row: usize) -> Result<Cell<'_>, Problem> {
        Ok(match self {
            Self::Numbers(cells) if cells.is_valid(row) => Cell::Number(cells.value(row)),
            Self::Integers(cells) if cells.is_valid(row) => Cell::Integer(cells.value(row)),
            Self::Truths(cells) if cells.is_valid(row) => Cell::Truth(cells.value(row)),
            Self::Texts(cells) if cells.is_valid(row) => match cells.value(row) {
                long if long.len() > LIMIT_KIB << 10 => {
                    return Err(Problem::LongCell { limit_kib: LIMIT_KIB });
                }
                bytes => Cell::Text(str::from_utf8(bytes).map_err(|_| Problem::NotText)?),
            },
            Self::Constant(Some(text)) => Cell::Text(text),
            _ => Cell::Missing,
        })
    }

    /// The cell as CSV would hold it. `None` if it is missing or unreadable.
    pub fn text(&self, row: usize) -> Option<String> {
        Some(match self.get(row).ok()? {
            Cell::Number(number) => number_as_text(number),
            Cell::Integer(integer) => integer.to_string(),
            Cell::Truth(truth) => truth.to_string(),
            Cell::Text(text) => text.to_owned(),
            _ => return None,
        })
    }
}
