//! Gathers rows into batches, keeps several queries under way, and restores the order.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::Scorer;
use crate::Prediction;
use crate::client::Answer;
use crate::net::Error;

/// How long a batch that is not full waits for more rows.
const GATHER: Duration = Duration::from_millis(5);

/// The input of [`Scorer::stream`]. Dropping it ends the stream.
pub struct Rows<T>(mpsc::Sender<Queued<T>>);

struct Queued<T> {
    tag: T,
    row: Vec<f64>,
    /// Whether the sender has another row at hand. A batch then waits for it however long it takes,
    /// or its size would show the time spent on reading cells.
    is_followed: bool,
}

impl<T> Rows<T> {
    /// Queues a row, waiting for room. False if the stream has stopped; [`Predictions`] says why.
    pub async fn send(&self, tag: T, row: Vec<f64>) -> bool {
        self.queue(tag, row, false).await
    }

    /// [`send`](Self::send) for a thread outside the runtime.
    pub fn blocking_send(&self, tag: T, row: Vec<f64>) -> bool {
        self.blocking_queue(tag, row, false)
    }

    pub(super) async fn queue(&self, tag: T, row: Vec<f64>, is_followed: bool) -> bool {
        self.0.send(Queued { tag, row, is_followed }).await.is_ok()
    }

    pub(super) fn blocking_queue(&self, tag: T, row: Vec<f64>, is_followed: bool) -> bool {
        self.0.blocking_send(Queued { tag, row, is_followed }).is_ok()
    }
}

/// The output of [`Scorer::stream`]. Dropping it abandons the queries under way.
pub struct Predictions<T>(mpsc::Receiver<Output<T>>);

type Output<T> = Result<(T, Answer), Error>;

impl<T> Predictions<T> {
    /// The next row's tag and prediction, or `None` after the last. An error comes after the
    /// predictions of all earlier batches, and ends the stream.
    pub async fn next(&mut self) -> Result<Option<(T, Prediction)>, Error> {
        self.0.recv().await.map(predict).transpose()
    }

    /// [`next`](Self::next) for a thread outside the runtime.
    pub fn blocking_next(&mut self) -> Result<Option<(T, Prediction)>, Error> {
        self.0.blocking_recv().map(predict).transpose()
    }
}

fn predict<T>(output: Output<T>) -> Result<(T, Prediction), Error> {
    output.map(|(tag, answer)| (tag, answer.predict()))
}

pub(super) fn start<T: Send + 'static>(
    scorer: Scorer,
    batch: usize,
    lanes: usize,
) -> (Rows<T>, Predictions<T>) {
    let (rows, input) = mpsc::channel(batch);
    let (output, predictions) = mpsc::channel(batch * lanes);
    let batches = Batches { input, size: batch, gathered: Vec::new() };
    tokio::spawn(async move {
        tokio::select! {
            () = output.closed() => {}
            outcome = drive(scorer, batches, lanes, &output) => if let Err(error) = outcome {
                let _ = output.send(Err(error)).await;
            }
        }
    });
    (Rows(rows), Predictions(predictions))
}

async fn drive<T>(
    scorer: Scorer,
    mut batches: Batches<T>,
    lanes: usize,
    output: &mpsc::Sender<Output<T>>,
) -> Result<(), Error> {
    let mut window = VecDeque::new();
    let mut more_input = true;
    loop {
        tokio::select! {
            batch = batches.next(), if more_input && window.len() < lanes => match batch {
                Some((tags, rows)) => {
                    let task = tokio::spawn(scorer.clone().query(rows.into()));
                    window.push_back(Query { tags, task });
                }
                None => more_input = false,
            },
            Some(answered) = oldest(&mut window) => {
                for row in answered? {
                    let _ = output.send(Ok(row)).await;
                }
            }
            else => return Ok(()),
        }
    }
}

/// Waits for the oldest query, if there is one, and only then removes it.
async fn oldest<T>(window: &mut VecDeque<Query<T>>) -> Option<Result<Vec<(T, Answer)>, Error>> {
    let outcome = (&mut window.front_mut()?.task).await.unwrap_or(Err(Error::Panicked));
    let mut query = window.pop_front()?;
    Some(outcome.map(|answers| query.tags.drain(..).zip(answers).collect()))
}

/// Each query is a task, so that it goes on while the consumer is slow.
struct Query<T> {
    tags: Vec<T>,
    task: JoinHandle<Result<Vec<Answer>, Error>>,
}

impl<T> Drop for Query<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Batches<T> {
    input: mpsc::Receiver<Queued<T>>,
    size: usize,
    /// Kept here, so that cancelling `next` loses no row.
    gathered: Vec<Queued<T>>,
}

impl<T> Batches<T> {
    async fn next(&mut self) -> Option<(Vec<T>, Vec<Vec<f64>>)> {
        if self.gathered.is_empty() {
            self.gathered.push(self.input.recv().await?);
        }
        let deadline = Instant::now() + GATHER;
        while self.gathered.len() < self.size {
            let next = match self.gathered.last().is_some_and(|last| last.is_followed) {
                true => self.input.recv().await,
                false => timeout_at(deadline, self.input.recv()).await.ok().flatten(),
            };
            let Some(next) = next else { break };
            self.gathered.push(next);
        }
        Some(self.gathered.drain(..).map(|queued| (queued.tag, queued.row)).unzip())
    }
}

impl<T> fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Predictions<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Predictions").finish_non_exhaustive()
    }
}
