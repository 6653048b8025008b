//! Gathers rows into batches, keeps several queries under way, and restores the order.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::order::Order;
use super::scorer::{Answered, Overdraft, Scorer};
use crate::Prediction;
use crate::binding::{Table, Unreadable};
use crate::client::Answer;
use crate::net::error::Error;

/// How long a batch that is not full waits for more rows.
const GATHER: Duration = Duration::from_millis(5);

impl Scorer {
    /// Scores `rows`, each with one cell per feature and NaN for a missing one.
    ///
    /// An error drops the predictions before it. Where a quota may end, use [`stream`](Self::stream).
    pub async fn predict(&self, rows: &[Vec<f64>]) -> Result<Vec<Prediction>, Error> {
        // Rows that are scored before an error would be paid for and dropped.
        let (input, mut output) = start(self.clone(), Overdraft::Refuse);
        let feed = async move {
            for (row, count) in rows.iter().zip(1..) {
                if !input.queue((), row.clone(), count < rows.len()).await {
                    break;
                }
            }
            Ok(())
        };
        let collect = async {
            let mut predictions = Vec::with_capacity(rows.len());
            while let Some(((), prediction)) = output.next().await? {
                predictions.push(prediction);
            }
            Ok::<_, Error>(predictions)
        };
        Ok(tokio::try_join!(feed, collect)?.1)
    }

    /// Scores a table of named cells. A row that cannot be read is sent as a dummy, and gets its
    /// cause in place of a prediction.
    pub async fn predict_table(
        &self,
        table: &Table,
    ) -> Result<Vec<Result<Prediction, Unreadable>>, Error> {
        Ok(table.results(self.predict(table.rows()).await?))
    }

    /// Scores any number of rows in bounded memory. Each goes in with a tag, which stays on this
    /// machine, and comes out once, in order. Feed and drain the two ends concurrently.
    ///
    /// ```no_run
    /// # async fn example(scorer: silentwood::net::Scorer) -> Result<(), silentwood::net::Error> {
    /// let (rows, mut predictions) = scorer.stream();
    /// tokio::spawn(async move {
    ///     for id in 0..1_000_000 {
    ///         if !rows.send(id, vec![f64::from(id), 0.31, 4.0]).await {
    ///             break;
    ///         }
    ///     }
    /// });
    /// while let Some((id, prediction)) = predictions.next().await? {
    ///     println!("{id}: {:?}", prediction.margins);
    /// }
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Panics
    ///
    /// If called outside a tokio runtime.
    pub fn stream<T: Send + 'static>(&self) -> (Rows<T>, Predictions<T>) {
        start(self.clone(), Overdraft::ScoreFirstRows)
    }
}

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
    /// predictions of all the rows that were scored, and ends the stream.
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

fn start<T: Send + 'static>(scorer: Scorer, overdraft: Overdraft) -> (Rows<T>, Predictions<T>) {
    let (batch, in_flight) = scorer.window();
    let (rows, input) = mpsc::channel(batch);
    let (output, predictions) = mpsc::channel(batch * in_flight);
    let batches = Batches { input, size: batch, gathered: Vec::new() };
    tokio::spawn(async move {
        tokio::select! {
            () = output.closed() => {}
            outcome = drive(scorer, batches, overdraft, &output) => if let Err(error) = outcome {
                let _ = output.send(Err(error)).await;
            }
        }
    });
    (Rows(rows), Predictions(predictions))
}

async fn drive<T>(
    scorer: Scorer,
    mut batches: Batches<T>,
    overdraft: Overdraft,
    output: &mpsc::Sender<Output<T>>,
) -> Result<(), Error> {
    let (_, in_flight) = scorer.window();
    let (mut window, mut order) = (VecDeque::new(), Order::default());
    let mut more_input = true;
    loop {
        tokio::select! {
            batch = batches.next(), if more_input && window.len() < in_flight => match batch {
                Some((tags, rows)) => {
                    let task = tokio::spawn(scorer.clone().query(rows, order.next(), overdraft));
                    window.push_back(Query { tags, task });
                }
                None => more_input = false,
            },
            Some((tags, Answered { answers, error })) = oldest(&mut window) => {
                for row in tags.into_iter().zip(answers) {
                    let _ = output.send(Ok(row)).await;
                }
                error.map_or(Ok(()), Err)?;
            }
            else => return Ok(()),
        }
    }
}

/// Waits for the oldest query, if there is one, and only then removes it.
async fn oldest<T>(window: &mut VecDeque<Query<T>>) -> Option<(Vec<T>, Answered)> {
    let panicked = |_| Answered { answers: Vec::new(), error: Some(Error::Panicked) };
    let answered = (&mut window.front_mut()?.task).await.unwrap_or_else(panicked);
    Some((std::mem::take(&mut window.pop_front()?.tags), answered))
}

/// Each query is a task, so that it goes on while the consumer is slow.
struct Query<T> {
    tags: Vec<T>,
    task: JoinHandle<Answered>,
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
