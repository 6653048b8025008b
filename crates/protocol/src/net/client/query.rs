//! Scores one batch of a run: on a sheet, under tickets, or by the ordinary rounds.
//!
//! The choice follows from the number of rows, the manifest and what the server says in the clear.

use std::sync::Arc;

use super::order::Position;
use super::run::{Ready, Run};
use crate::client::{Answer, SheetClient};
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::message::{Request, Response, SHEET_VERSION, out_of_place};
use crate::net::refusal::Refusal;

/// The answers to a batch's first rows, and why the others have none.
pub(super) struct Answered {
    pub answers: Vec<Answer>,
    pub rest: Rest,
}

pub(super) enum Rest {
    None,
    Failed(Error),
    /// The rows of a sheet that the server declined, and the most that it might take in one.
    Declined(Vec<Vec<f64>>, usize),
}

/// What to do with a batch that the quota covers only in part.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overdraft {
    ScoreFirstRows,
    Refuse,
}

/// Scores as many rows as an ordinary query takes.
pub(super) async fn few(
    run: Arc<Run>,
    rows: Vec<Vec<f64>>,
    position: Position,
    overdraft: Overdraft,
) -> Answered {
    // Before the permit, which an earlier query may still need.
    await_turn(&run, &position).await;
    let _permit = run.in_flight.acquire().await;

    let may_split = overdraft == Overdraft::ScoreFirstRows && !run.remote.has_one_stream;
    let (mut answers, mut end) = (Vec::new(), rows.len());
    while answers.len() < rows.len() {
        let part: Arc<[_]> = rows[answers.len()..end].into();
        let admitted = || position.set_admitted(end == rows.len());
        let attempt = || async {
            await_turn(&run, &position).await;
            let outcome = attempt_few(&run, part.clone(), admitted).await;
            outcome.inspect_err(|_| position.set_admitted(false))
        };
        match run.retrying(attempt).await {
            Ok(more) => {
                answers.extend(more);
                end = rows.len();
            }
            Err(Error::Refused(Refusal::Quota { remaining, .. }))
                if may_split && (1..part.len() as u64).contains(&remaining) =>
            {
                end = answers.len() + remaining as usize;
            }
            Err(error) => return Answered { answers, rest: Rest::Failed(error) },
        }
    }
    Answered { answers, rest: Rest::None }
}

/// Scores rows on a sheet, or hands them back. No later query of its stream may have begun.
pub(super) async fn sheet(
    run: Arc<Run>,
    client: SheetClient,
    rows: Vec<Vec<f64>>,
    position: Position,
) -> Answered {
    await_turn(&run, &position).await;
    let _permit = run.in_flight.acquire().await;
    let rows = Arc::new(rows);
    let outcome = run.retrying(|| attempt_sheet(&run, &client, rows.clone())).await;
    position.set_admitted(true);
    let (answers, rest) = match outcome {
        Ok(Ok(answers)) => (answers, Rest::None),
        Ok(Err(most)) => (Vec::new(), Rest::Declined(Arc::unwrap_or_clone(rows), most)),
        Err(error) => (Vec::new(), Rest::Failed(error)),
    };
    Answered { answers, rest }
}

async fn await_turn(run: &Run, position: &Position) {
    if run.has_quota {
        position.reached().await;
    }
}

async fn attempt_few(
    run: &Run,
    rows: Arc<[Vec<f64>]>,
    admitted: impl Fn(),
) -> Result<Vec<Answer>, Error> {
    run.client.0.agreement.check_cells(&rows)?;
    let has_tickets = |ready: &Ready| ready.issuer.is_some() && run.stock.left(ready.issuer) > 0;
    let mut ready = run.check_out(has_tickets).await?;
    let (connection, issuer) = (&mut ready.connection, ready.issuer);
    let before = connection.bytes();
    let outcome = async {
        let taken = issuer.and_then(|issuer| run.stock.take(issuer, rows.len()));
        if let Some((taken, client)) = taken.zip(run.sheets()) {
            let book = taken.book;
            match connection.spend(&client, &run.compute, taken, &rows, &admitted).await? {
                Some(answers) => {
                    lock(&run.traffic).ticket_rows += rows.len() as u64;
                    return Ok(answers);
                }
                None => run.stock.discard(book),
            }
        }
        connection.query(&run.client, &run.compute, rows, &admitted).await
    }
    .await;
    {
        let mut traffic = lock(&run.traffic);
        traffic.query_bytes += ready.connection.bytes() - before;
        traffic.queries += u64::from(outcome.is_ok());
    }
    run.check_in(ready, outcome.as_ref().err());
    if issuer.is_some_and(|issuer| run.stock.is_low(issuer)) {
        run.stock_is_low.notify_one();
    }
    outcome
}

/// The answers, or the most rows that the server might take instead.
async fn attempt_sheet(
    run: &Run,
    client: &SheetClient,
    rows: Arc<Vec<Vec<f64>>>,
) -> Result<Result<Vec<Answer>, usize>, Error> {
    let request = Request::Sheet { version: SHEET_VERSION, rows: rows.len() as u32 };
    let scorer = client.clone();
    let sheet = run.compute.run(move || scorer.score(&rows)).await?;
    let mut ready = run.check_out(|_| true).await?;
    let before = ready.connection.bytes();
    let outcome = match run.unless_older(ready.connection.ask(&request).await) {
        Ok(None) => return Ok(Err(0)),
        Ok(Some(Response::Ready)) => ready.connection.stream(&run.compute, sheet).await.map(Ok),
        Ok(Some(Response::Declined { rows })) => Ok(Err(rows as usize)),
        Ok(Some(_)) => Err(out_of_place()),
        Err(error) => Err(error),
    };
    {
        let (mut traffic, answered) = (lock(&run.traffic), u64::from(matches!(outcome, Ok(Ok(_)))));
        traffic.query_bytes += ready.connection.bytes() - before;
        (traffic.queries, traffic.sheets) = (traffic.queries + answered, traffic.sheets + answered);
    }
    run.check_in(ready, outcome.as_ref().err());
    Ok(outcome?.map(|sheet| {
        let rows = sheet.into_occupants().into_iter();
        rows.map(|row| client.answer(row.outcome(&client.sheet))).collect()
    }))
}
