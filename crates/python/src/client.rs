//! The blocking client, whose waits give way to Ctrl-C.

use std::collections::HashMap;
use std::task::Poll;
use std::time::Instant;

use pyo3::prelude::*;
use silentwood::binding::{Table, Unreadable};
use silentwood::net::{Scorer, Token, blocking};
use silentwood::{ManifestHash, Prediction};
use silentwood_cli::{ClientFlags, Inspection};

use crate::errors::{OptionError, ServiceError, caused, parsed};
use crate::table::{self, Packed};
use crate::threads::{self, TICK};

#[pyclass(module = "silentwood._native", frozen)]
pub struct Client(blocking::Client);

#[pymethods]
impl Client {
    #[new]
    fn new(
        py: Python,
        address: &str,
        flags: Vec<String>,
        token: Option<&str>,
        tick: Py<PyAny>,
    ) -> PyResult<Self> {
        let mut flags: ClientFlags = parsed(flags)?;
        if let Some(token) = token {
            flags = flags.with_token(Token::new(token).map_err(caused::<OptionError>)?);
        }
        let connected = py.detach(|| flags.connect(address, || Ok(call(&tick, 0)?)));
        connected.map(Self).map_err(caused::<ServiceError>)
    }

    /// A client of the model's explanation.
    fn explainer(&self, py: Python, tick: Py<PyAny>) -> PyResult<Self> {
        let check = || anyhow::Ok(call(&tick, 0)?);
        let connected = py.detach(|| self.0.explainer()?.wait_checking(TICK, check));
        connected.map(Self).map_err(caused::<ServiceError>)
    }

    fn schema(&self) -> PyResult<String> {
        Ok(table::schema_json(self.scorer()?.manifest().schema()))
    }

    fn model(&self) -> PyResult<(&str, &str)> {
        let model = self.scorer()?.model();
        Ok((model.name(), model.version()))
    }

    fn manifest_hash(&self) -> PyResult<String> {
        Ok(ManifestHash::of(self.scorer()?.manifest()).to_string())
    }

    fn hang_up(&self) -> PyResult<()> {
        self.scorer().map(Scorer::hang_up)
    }

    fn inspect(&self, py: Python) -> PyResult<(String, String)> {
        let manifest = self.scorer()?.manifest();
        let inspection = threads::apart(py, || Inspection::of_manifest(manifest))?;
        let inspection = inspection.map_err(caused::<ServiceError>)?;
        Ok((inspection.to_string(), inspection.json().to_string()))
    }

    fn traffic(&self) -> PyResult<HashMap<&str, u64>> {
        let traffic = self.scorer()?.traffic();
        Ok(HashMap::from([
            ("key_bytes", traffic.key_bytes * traffic.key_uploads),
            ("query_bytes", traffic.query_bytes),
            ("queries", traffic.queries),
            ("retries", traffic.retries),
            ("sheets", traffic.sheets),
            ("ticket_bytes", traffic.ticket_bytes),
            ("tickets_made", traffic.tickets_made),
            ("ticket_rows", traffic.ticket_rows),
            ("tickets_left", self.scorer()?.tickets_left() as u64),
        ]))
    }

    /// The results, and the error that ended them early, if one did.
    fn predict(
        &self,
        rows: &Bound<PyAny>,
        category_codes: bool,
        tick: Py<PyAny>,
    ) -> PyResult<(Packed, Option<PyErr>)> {
        let schema = self.scorer()?.manifest().schema();
        let table = table::bind(rows, schema, category_codes)?;
        Ok(rows.py().detach(|| {
            let mut results = Vec::new();
            let outcome = score(&self.0, &table, &tick, &mut results);
            (table::pack(schema, &table, results), outcome.err())
        }))
    }

    /// The results of the chosen rows, or of the first `count` of them.
    fn predict_chosen(
        &self,
        rows: &Bound<PyAny>,
        category_codes: bool,
        chosen: Vec<bool>,
        count: Option<usize>,
        tick: Py<PyAny>,
    ) -> PyResult<Packed> {
        let schema = self.scorer()?.manifest().schema();
        let table = table::bind(rows, schema, category_codes)?;
        rows.py().detach(|| {
            let all = table.results(table.rows().iter().map(|cells| ((), cells.clone())));
            let chosen =
                all.into_iter().zip(chosen).filter_map(|(row, is_chosen)| is_chosen.then_some(row));
            let results =
                self.0.score_chosen(chosen.collect(), count).map_err(caused::<ServiceError>)?;
            let mut done = Vec::new();
            collect(results, &tick, |result| {
                done.extend(result.map(|(tag, prediction)| tag.and(Some(prediction))).transpose());
            })?;
            Ok(table::pack(schema, &table, done))
        })
    }
}

impl Client {
    fn scorer(&self) -> PyResult<&Scorer> {
        self.0.scorer().map_err(caused::<ServiceError>)
    }
}

/// Adds each row's result to `done`. It takes the GIL only to call `tick`.
pub fn score(
    client: &blocking::Client,
    table: &Table,
    tick: &Py<PyAny>,
    done: &mut Vec<Result<Prediction, Unreadable>>,
) -> PyResult<()> {
    let results = client.predict_table(table).map_err(caused::<ServiceError>)?;
    collect(results, tick, |result| done.push(result.map(|(_, prediction)| prediction)))
}

fn collect<T>(
    mut results: blocking::Results<T, Unreadable>,
    tick: &Py<PyAny>,
    mut take: impl FnMut(Result<(T, Prediction), Unreadable>),
) -> PyResult<()> {
    let (mut ticked, mut done) = (Instant::now(), 0);
    loop {
        match results.next_within(TICK) {
            Poll::Ready(None) => return call(tick, done),
            Poll::Ready(Some(result)) => {
                take(result.map_err(caused::<ServiceError>)?);
                done += 1;
            }
            Poll::Pending => {}
        }
        if ticked.elapsed() >= TICK {
            call(tick, done)?;
            ticked = Instant::now();
        }
    }
}

/// Runs Python's signal handlers, and tells `tick` how many rows are done.
pub fn call(tick: &Py<PyAny>, done: usize) -> PyResult<()> {
    Python::attach(|py| {
        py.check_signals()?;
        tick.call1(py, (done,)).map(drop)
    })
}
