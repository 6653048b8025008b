//! Raises the engine's errors as the package's exceptions.

use std::fmt::Display;
use std::io;

use pyo3::prelude::*;
use pyo3::{PyTypeInfo, import_exception};
use silentwood::net::{self, Refusal};
use silentwood_cli::Usage;

import_exception!(silentwood.errors, BusyError);
import_exception!(silentwood.errors, InputError);
import_exception!(silentwood.errors, ModelError);
import_exception!(silentwood.errors, OptionError);
import_exception!(silentwood.errors, RefusedError);
import_exception!(silentwood.errors, ServiceError);
import_exception!(silentwood.errors, VerificationError);

pub fn raised<E: PyTypeInfo>(error: impl Display) -> PyErr {
    PyErr::new::<E, _>(error.to_string())
}

/// An error of the program's library: an `E`, unless its cause has an exception of its own.
pub fn caused<E: PyTypeInfo>(error: impl Into<anyhow::Error>) -> PyErr {
    let error = match error.into().downcast::<PyErr>() {
        Ok(python) => return python,
        Err(error) => error,
    };
    let text = format!("{error:#}");
    if error.is::<Usage>() {
        OptionError::new_err(text)
    } else if let Some(net::Error::Refused(refusal)) = error.downcast_ref() {
        match refusal {
            Refusal::Busy | Refusal::Full(_) | Refusal::Draining => BusyError::new_err(text),
            _ => RefusedError::new_err(text),
        }
    } else if let Some(cause) = error.downcast_ref::<io::Error>() {
        io::Error::new(cause.kind(), text).into()
    } else {
        PyErr::new::<E, _>(text)
    }
}

/// Keywords, by the parser of the flags that they stand for.
pub fn parsed<P: clap::Parser>(flags: Vec<String>) -> PyResult<P> {
    let matches = P::command().no_binary_name(true).try_get_matches_from(flags);
    matches.and_then(|matches| P::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let paragraphs = text.trim_start_matches("error: ").split("\n\n");
        let causes = paragraphs.take_while(|text| !text.starts_with(['U', 'F']));
        let words: Vec<_> = causes.flat_map(|text| text.split_whitespace().chain([";"])).collect();
        raised::<OptionError>(format_args!(
            "{} a keyword is a flag's name with underscores",
            words.join(" ").replace(" ;", ";")
        ))
    })
}
