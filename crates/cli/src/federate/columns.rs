//! What training and prediction have to say about a party's own columns, by name.

use silentwood::binding::Excerpt;
use silentwood_federated::{Error, State};

use crate::console;

pub fn warn_of_constant(state: &State, names: &[String]) {
    if let Some(names) = listed(&state.constant_columns(), names) {
        console::warn(format_args!(
            "the model ignores {names}, where the common rows have one value or none"
        ));
    }
}

pub fn warn_of_misscaled(state: &State, names: &[String]) {
    if let Some(names) = listed(&state.misscaled_columns(), names) {
        console::warn(format_args!(
            "an older release took rounding errors for the spread of {names}, so any other value \
             there gives a meaningless score; train afresh"
        ));
    }
}

/// Names the column that `error` is about. The name stays out of what the other parties are told.
pub fn named(error: Error, names: &[String]) -> anyhow::Error {
    let name = match error {
        Error::Outlier { column } => names.get(column),
        _ => None,
    };
    match name {
        Some(name) => {
            anyhow::Error::from(error).context(format!("column {}", Excerpt::from(&**name)))
        }
        None => error.into(),
    }
}

fn listed(columns: &[usize], names: &[String]) -> Option<String> {
    let names = columns.iter().filter_map(|&column| names.get(column));
    (!columns.is_empty()).then(|| Excerpt::list(names.map(String::as_str)))
}
