//! `silentwood._native`. It carries values between Python and the engine, and holds no rule.
//!
//! Options arrive as the command line's flags, and its parsers read them. `_native.pyi` has the
//! signatures as Python sees them.
#![cfg(feature = "extension")]

mod client;
mod errors;
mod forest;
mod model;
mod reasons;
mod server;
mod table;
mod threads;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        client::Client,
        forest::{Forest, Tree},
        model::Model,
        reasons::find_reasons,
        server::Server,
        table::seem_text,
        threads::settle,
    };

    #[pymodule_export]
    const TIE: f64 = silentwood_core::output::TIE;
    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `silentwood` program, and ends the process.
    #[pyfunction]
    fn run(py: Python, arguments: Vec<OsString>) {
        py.detach(|| silentwood_cli::exit(silentwood_cli::run(arguments)))
    }
}
