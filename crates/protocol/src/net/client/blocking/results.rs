//! The results of a blocking client's rows, in order.

use std::fmt;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::driver::{Driver, Unforked};
use crate::net::client::pipeline::Predictions;
use crate::net::client::scorer::Scorer;
use crate::net::error::Error;
use crate::{Prediction, binding};

/// A row's tag and prediction, or why it could not be read. An outer error ends the results.
type Item<T, E> = Result<Result<(T, Prediction), E>, Error>;

/// An iterator over each row's result. Dropping it abandons the queries under way.
pub struct Results<T, E>(Unforked<Running<T, E>>);

struct Running<T, E> {
    predictions: Predictions<Result<T, E>>,
    feeder: Option<JoinHandle<()>>,
    driver: Driver,
}

impl<T: Send + 'static, E: Send + 'static> Results<T, E> {
    pub(super) fn start(
        scorer: &Scorer,
        driver: &Driver,
        mut rows: impl Iterator<Item = Result<(T, Vec<f64>), E>> + Send + 'static,
    ) -> Result<Self, Error> {
        let (input, predictions) = {
            let _context = driver.handle.enter();
            scorer.stream()
        };
        let dummy = binding::dummy(scorer.manifest().schema());
        let feed = move || {
            while let Some(row) = rows.next() {
                let (tag, cells) = match row {
                    Ok((tag, cells)) => (Ok(tag), cells),
                    Err(unreadable) => (Err(unreadable), dummy.clone()),
                };
                if !input.blocking_queue(tag, cells, rows.size_hint().0 > 0) {
                    return;
                }
            }
        };
        let feeder = Some(thread::Builder::new().spawn(feed).map_err(Error::Threads)?);
        Ok(Self(Unforked::new(Running { predictions, feeder, driver: driver.clone() })))
    }
}

impl<T, E> Results<T, E> {
    /// Like [`next`](Iterator::next), but waits no longer than `patience`. Nothing is lost by that.
    pub fn next_within(&mut self, patience: Duration) -> Poll<Option<Item<T, E>>> {
        let running = match self.0.get_mut() {
            Ok(running) => running,
            Err(error) => return Poll::Ready(Some(Err(error))),
        };
        let Some(next) = running.driver.wait(patience, running.predictions.next()) else {
            return Poll::Pending;
        };
        Poll::Ready(match next {
            Ok(Some((tag, prediction))) => Some(Ok(tag.map(|tag| (tag, prediction)))),
            // A feeder that died must not pass for the end of the rows.
            Ok(None) => running
                .feeder
                .take()
                .and_then(|feeder| feeder.join().err())
                .map(|_| Err(Error::Panicked)),
            Err(error) => {
                // It may be waiting for a row that never comes.
                running.feeder = None;
                Some(Err(error))
            }
        })
    }
}

impl<T, E> Iterator for Results<T, E> {
    type Item = Item<T, E>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Poll::Ready(next) = self.next_within(Duration::MAX) {
                return next;
            }
        }
    }
}

impl<T, E> fmt::Debug for Results<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Results").finish_non_exhaustive()
    }
}
