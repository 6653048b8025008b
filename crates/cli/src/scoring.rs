//! Streams rows through a scorer, which talks to a server elsewhere or in this process.

use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use silentwood::net::blocking::Client;
use silentwood::net::{self, Catalog, Grant, Limits, ModelId, Remote, Service};
use silentwood::{Prediction, Server};
use tokio::runtime::{Builder, Runtime};

use crate::console;
use crate::reader::Reader;
use crate::rows::{BadRow, Line, Row};

/// The two roles in one process need not guard against each other's pauses, such as a suspend.
pub const PATIENCE: Duration = Duration::from_secs(30 * 24 * 3600);
/// The buffer between the two roles in one process.
const PIPE_BYTES: usize = 1 << 20;

/// A row's results, or the row that could not be read. An outer error ends the run.
pub type Scored<T> = Result<Result<T, BadRow>>;

/// The runtime that moves messages. Computation runs on the rayon pool.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let build = || Builder::new_multi_thread().worker_threads(1).enable_all().build();
    RUNTIME.get_or_init(build).as_ref().context("cannot start the network thread")
}

/// A service of one model, for a client in this process.
pub fn private_service(server: Server) -> Result<Service> {
    let catalog =
        Catalog::new().model(ModelId::new("local", "1")?, server)?.admit(Grant::anyone())?;
    let mut limits = Limits::default();
    limits.key_memory = usize::MAX / 2;
    limits.memory = Some(usize::MAX / 2);
    limits.tickets = u64::MAX;
    limits.handshake_timeout = PATIENCE;
    limits.message_timeout = PATIENCE;
    limits.idle_timeout = PATIENCE;
    Ok(Service::new(catalog, limits))
}

/// Serves a model in this process, with the same messages as over a network.
pub fn in_process(server: Server) -> Result<Remote> {
    let service = private_service(server)?;
    let dial = move || {
        let service = service.clone();
        async move {
            let (near, far) = tokio::io::duplex(PIPE_BYTES);
            tokio::spawn(async move { service.serve(far).await });
            Ok(near)
        }
    };
    Ok(Remote::dial("this process", dial).timeout(PATIENCE))
}

/// Says why a file that has already failed is still sent.
pub fn announce_failure(rows: &Reader) {
    if let Some(error) = rows.failure() {
        console::say_later(error);
        console::warn_later(
            "dummy rows go out until the file ends, since the server could learn a cell from where \
             the run stops",
        );
    }
}

/// Sends each line, and gives back the rows in order. An error among the lines comes after the
/// results of those before it.
pub fn score(
    client: &Client,
    lines: impl Iterator<Item = Result<Line>> + Send + 'static,
) -> Result<impl Iterator<Item = Scored<(Row, Prediction)>>> {
    let (stopped, cause) = mpsc::channel();
    Ok(of_rows(client.score(UntilError { lines, stopped })?, cause))
}

/// The same, with each row's explanation after its prediction.
pub fn score_and_explain(
    [client, explainer]: [&Client; 2],
    lines: impl Iterator<Item = Result<Line>> + Send + 'static,
) -> Result<impl Iterator<Item = Scored<(Row, Prediction, Prediction)>>> {
    let (stopped, cause) = mpsc::channel();
    Ok(of_rows(client.score_and_explain(explainer, UntilError { lines, stopped })?, cause))
}

/// Drops the results of lines that are no rows, and adds the error that ended the lines.
fn of_rows<T>(
    results: impl Iterator<Item = Result<Result<T, Option<BadRow>>, net::Error>>,
    cause: mpsc::Receiver<anyhow::Error>,
) -> impl Iterator<Item = Scored<T>> {
    let results = results.filter_map(|result| match result {
        Ok(Ok(scored)) => Some(Ok(Ok(scored))),
        Ok(Err(Some(bad))) => Some(Ok(Err(bad))),
        Ok(Err(None)) => None,
        Err(error) => Some(Err(error.into())),
    });
    results.chain(std::iter::from_fn(move || cause.try_recv().ok().map(Err)))
}

/// Lines as the client takes them. Unlike the standard adapters, it passes on the size hint.
struct UntilError<L> {
    lines: L,
    stopped: mpsc::Sender<anyhow::Error>,
}

impl<L: Iterator<Item = Result<Line>>> Iterator for UntilError<L> {
    type Item = Result<(Row, Vec<f64>), Option<BadRow>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.lines.next()?.map_err(|error| self.stopped.send(error)).ok()? {
            Line::Row(row) => {
                let cells = row.cells.clone();
                Ok((row, cells))
            }
            Line::Bad(bad) => Err(Some(bad)),
            Line::Padding | Line::Void => Err(None),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.lines.size_hint().0, None)
    }
}
