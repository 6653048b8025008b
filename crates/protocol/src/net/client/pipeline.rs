//! Keeps several queries of a stream under way, and restores the order of their rows.

use std::collections::VecDeque;
use std::fmt;
use std::ops::RangeInclusive;

use silentwood_link::platform::{JoinHandle, spawn};
use tokio::sync::mpsc;

use super::batches::{Batch, Batches, Queued, Sizes};
use super::order::Order;
use super::query::{self, Answered, Overdraft, Rest};
use super::scorer::Scorer;
use crate::Prediction;
use crate::binding::{Table, Unreadable};
use crate::client::Answer;
use crate::net::error::Error;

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
    let run = &scorer.run;
    let (few, in_flight) = run.remote.window(run.client.manifest());
    let sheet =
        run.sheets().and_then(|client| run.remote.sheet_rows(run.client.manifest(), &client.sheet));
    // Room for a sheet's rows on both sides, so that the next one starts as soon as the last ends.
    let most = sheet.as_ref().map_or(0, |sheet| *sheet.end());
    let (rows, input) = mpsc::channel(few.max(most));
    let (output, predictions) = mpsc::channel((few * in_flight).max(most));
    let pipeline = Pipeline { scorer, few, sheet, in_flight, overdraft };
    spawn(async move {
        tokio::select! {
            () = output.closed() => {}
            outcome = pipeline.drive(Batches::new(input), &output) => if let Err(error) = outcome {
                let _ = output.send(Err(error)).await;
            }
        }
    });
    (Rows(rows), Predictions(predictions))
}

struct Pipeline {
    scorer: Scorer,
    few: usize,
    sheet: Option<RangeInclusive<usize>>,
    in_flight: usize,
    overdraft: Overdraft,
}

impl Pipeline {
    async fn drive<T>(
        self,
        mut batches: Batches<T>,
        output: &mpsc::Sender<Output<T>>,
    ) -> Result<(), Error> {
        let run = &self.scorer.run;
        let (mut window, mut order) = (VecDeque::<Query<T>>::new(), Order::default());
        let mut more_input = true;
        loop {
            // A sheet may be handed back, so nothing starts behind it.
            let has_room =
                window.len() < self.in_flight && !window.back().is_some_and(|last| last.is_sheet);
            let (client, has_tickets) = (run.sheets(), run.usable_tickets() >= self.few);
            let sheet = self.sheet.clone().filter(|_| client.is_some() && !has_tickets);
            let sizes = Sizes { few: self.few, sheet, is_patient: !has_tickets };
            tokio::select! {
                batch = batches.next(sizes), if more_input && has_room => match batch {
                    Some(Batch { tags, rows, is_sheet }) => {
                        let (run, position) = (run.clone(), order.next());
                        let task = match client.filter(|_| is_sheet) {
                            Some(client) => spawn(query::sheet(run, client, rows, position)),
                            None => spawn(query::few(run, rows, position, self.overdraft)),
                        };
                        window.push_back(Query { tags, is_sheet, task });
                    }
                    None => more_input = false,
                },
                Some((mut tags, Answered { answers, rest })) = oldest(&mut window) => {
                    let unanswered = tags.split_off(answers.len());
                    for row in tags.into_iter().zip(answers) {
                        let _ = output.send(Ok(row)).await;
                    }
                    match rest {
                        Rest::None => {}
                        Rest::Failed(error) => return Err(error),
                        Rest::Declined(rows, allowed) => batches.put_back(unanswered, rows, allowed),
                    }
                }
                else => return Ok(()),
            }
        }
    }
}

/// Waits for the oldest query, if there is one, and only then removes it.
async fn oldest<T>(window: &mut VecDeque<Query<T>>) -> Option<(Vec<T>, Answered)> {
    let panicked = |_| Answered { answers: Vec::new(), rest: Rest::Failed(Error::Panicked) };
    let answered = (&mut window.front_mut()?.task).await.unwrap_or_else(panicked);
    Some((std::mem::take(&mut window.pop_front()?.tags), answered))
}

/// Each query is a task, so that it goes on while the consumer is slow.
struct Query<T> {
    tags: Vec<T>,
    is_sheet: bool,
    task: JoinHandle<Answered>,
}

impl<T> Drop for Query<T> {
    fn drop(&mut self) {
        self.task.abort();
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
