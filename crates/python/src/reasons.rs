//! Reason codes, for contributions that Python holds.

use pyo3::prelude::*;
use silentwood::{Direction, Reasons, Schema};
use silentwood_core::contributions::from_numbers;

use crate::errors::{OptionError, raised};
use crate::table;

/// Each row's reasons as positions among the features. `schema` is that of the model that scores.
#[pyfunction]
pub fn find_reasons(
    schema: &str,
    numbers: &[u8],
    is_towards: bool,
    name: &str,
    count: usize,
) -> PyResult<Vec<Vec<usize>>> {
    let schema: Schema = serde_json::from_str(schema).map_err(raised::<OptionError>)?;
    let direction = if is_towards { Direction::Towards } else { Direction::AwayFrom };
    let rule = Reasons::new(&schema, direction, name, count).map_err(raised::<OptionError>)?;
    let numbers = table::numbers(numbers, f64::from_ne_bytes);
    let rows = numbers.chunks(schema.output.margins * (schema.features.len() + 1));
    Ok(rows.map(|row| rule.of(&from_numbers(&schema, row.to_vec()), None)).collect())
}
