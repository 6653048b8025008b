//! Streams rows through a scorer, which talks to a server elsewhere or in this process.

use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use silentwood::net::{Catalog, Grant, Limits, ModelId, Remote, Scorer, Service};
use silentwood::{Prediction, Server};
use tokio::runtime::{Builder, Runtime};

/// How far reading may run ahead of the results. It exceeds the rows in flight.
const READ_AHEAD: usize = 4096;
/// The two roles in one process need not guard against each other's pauses, such as a suspend.
pub const PATIENCE: Duration = Duration::from_secs(30 * 24 * 3600);
/// The buffer between the two roles in one process.
const PIPE_BYTES: usize = 1 << 20;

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

/// Scores each item that has cells, and gives all of them back in order. An error among the items
/// comes after the results of those before it.
///
/// The items are read on a thread of their own, so no result waits for a slow input.
pub fn score<T: Send + 'static>(
    scorer: &Scorer,
    items: impl Iterator<Item = Result<(T, Option<Vec<f64>>)>> + Send + 'static,
) -> Result<impl Iterator<Item = Result<(T, Option<Prediction>)>>> {
    let (rows, mut predictions) = {
        let _context = runtime()?.enter();
        scorer.stream()
    };
    let (sender, order) = mpsc::sync_channel(READ_AHEAD);
    let mut reader = Some(thread::spawn(move || {
        for item in items {
            let (tag, cells) = match item {
                Ok(item) => item,
                Err(error) => return drop(sender.send(Err(error))),
            };
            let stopped = sender.send(Ok((tag, cells.is_some()))).is_err()
                || cells.is_some_and(|cells| !rows.blocking_send((), cells));
            if stopped {
                return;
            }
        }
    }));
    Ok(std::iter::from_fn(move || {
        let Ok(item) = order.recv() else {
            // A reader that died must not pass for the end of the file.
            return reader.take()?.join().err().map(|_| Err(anyhow!("reading the rows failed")));
        };
        Some(item.and_then(|(tag, is_scored)| {
            if !is_scored {
                return Ok((tag, None));
            }
            let ((), prediction) = predictions.blocking_next()?.context("scoring stopped early")?;
            Ok((tag, Some(prediction)))
        }))
    }))
}
