//! Keeps a run's tickets in stock.
//!
//! A book is made when the count of tickets says so. No row has a say in when.

use std::sync::Arc;
use std::time::Duration;

use silentwood_core::layout::SHEET_ROWS;
use silentwood_link::platform::{JoinHandle, sleep, spawn};

use super::connection::Connection;
use super::run::{Ready, Run};
use crate::client::SheetClient;
use crate::client::ticket::BlankTicket;
use crate::net::error::Error;
use crate::net::lock::lock;
use crate::net::message::{Request, Response, SHEET_VERSION, out_of_place};

/// How long a book that was declined or has failed is not asked for again.
const PAUSE: Duration = Duration::from_secs(10);

/// The task that makes books in the background. Dropping it abandons the one under way.
pub(super) struct Refill(JoinHandle<()>);

impl Refill {
    /// Makes the first book, unless the server declines it, and then goes on in the background.
    pub async fn start(run: Arc<Run>) -> Result<Self, Error> {
        run.retrying(|| make_book(&run)).await?;
        Ok(Self(spawn(async move {
            loop {
                run.stock_is_low.notified().await;
                // A failure shows in the next query too, whose caller can be told.
                if !make_book(&run).await.unwrap_or(false) {
                    sleep(PAUSE).await;
                }
            }
        })))
    }
}

impl Drop for Refill {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Makes a book for a connection that needs one. False if that was not possible.
async fn make_book(run: &Run) -> Result<bool, Error> {
    let Some(client) = run.sheets().filter(|_| run.stock.make_room()) else { return Ok(false) };
    let _only_stream = match run.remote.has_one_stream {
        true => Some(run.in_flight.acquire().await),
        false => None,
    };
    let low_issuer = |ready: &Ready| ready.issuer.filter(|&issuer| run.stock.is_low(issuer));
    let mut ready = run.check_out(|ready| low_issuer(ready).is_some()).await?;
    let before = ready.connection.bytes();
    let outcome = match low_issuer(&ready) {
        Some(issuer) => make_on(&mut ready.connection, run, client, issuer).await,
        None => Ok(true),
    };
    lock(&run.traffic).ticket_bytes += ready.connection.bytes() - before;
    run.check_in(ready, outcome.as_ref().err());
    outcome
}

async fn make_on(
    connection: &mut Connection,
    run: &Run,
    client: SheetClient,
    issuer: u128,
) -> Result<bool, Error> {
    match connection.ask(&Request::Book { version: SHEET_VERSION }).await? {
        Response::Ready => {}
        Response::Declined { .. } => return Ok(false),
        _ => return Err(out_of_place()),
    }
    let sheet = run.compute.run(move || Ok(client.make_tickets())).await?;
    let blanks = connection.stream(&run.compute, sheet).await?.into_occupants();
    let Response::Book(number) = connection.response().await? else { return Err(out_of_place()) };
    run.stock.add(issuer, number, blanks.into_iter().map(BlankTicket::into_ticket).collect());
    lock(&run.traffic).tickets_made += SHEET_ROWS as u64;
    Ok(true)
}
