//! `silentwood serve` on background threads.

use std::num::NonZeroUsize;

use pyo3::prelude::*;
use silentwood::net::Token;
use silentwood_cli::serve::{self, Serving, Settings};

use crate::errors::{OptionError, ServiceError, caused, parsed};
use crate::model::Model;
use crate::threads::{self, TICK};

#[pyclass(module = "silentwood._native", frozen)]
pub struct Server(Option<Serving>);

#[derive(clap::Parser)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[arg(long, env = "SILENTWOOD_THREADS")]
    threads: Option<NonZeroUsize>,
}

#[pymethods]
impl Server {
    #[new]
    fn new(py: Python, model: &Model, flags: Vec<String>, token: Option<&str>) -> PyResult<Self> {
        let Flags { mut settings, threads } = parsed(flags)?;
        if let Some(token) = token {
            settings = settings.with_token(Token::new(token).map_err(caused::<OptionError>)?);
        }
        let runtime = threads::for_serving(threads)?;
        let serving =
            py.detach(|| serve::start(settings, model.0.clone().into(), runtime.handle()));
        serving.map(|serving| Self(Some(serving))).map_err(caused::<ServiceError>)
    }

    fn addresses(&self) -> Option<(String, Option<String>)> {
        let serving = self.0.as_ref()?;
        Some((serving.address().to_string(), serving.monitor_address().map(|at| at.to_string())))
    }

    fn warnings(&self) -> Vec<String> {
        self.0.iter().flat_map(Serving::warnings).cloned().collect()
    }

    fn drain(&self) {
        self.own().inspect(|serving| serving.drain());
    }

    fn wait(&self, py: Python) -> PyResult<()> {
        while self.own().is_some_and(|serving| !py.detach(|| serving.wait_for(TICK))) {
            py.check_signals()?;
        }
        Ok(())
    }
}

impl Server {
    /// A forked child leaves the service to its parent.
    fn own(&self) -> Option<&Serving> {
        self.0.as_ref().filter(|_| threads::is_serving())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.own().is_none() {
            std::mem::forget(self.0.take());
        }
    }
}
