//! Tickets on a connection: making a book, and spending from one.

use std::time::Instant;

use silentwood_core::layout::SHEET_ROWS;

use super::gate::OpenKeys;
use super::sheets::{admit, stream};
use super::visit::{Visit, check_rows, receive_data, with_heartbeats};
use crate::admission::Sent;
use crate::net::compute::is_light;
use crate::net::error::Error;
use crate::net::message::{Response, out_of_place};
use crate::residues::message_len;

const BOOK: u64 = SHEET_ROWS as u64;
/// A weight, a mask and the value beside it, with their place in a message.
const BYTES_PER_WORK: usize = 24;

pub(super) async fn name_issuer(visit: &mut Visit<'_>, open: &OpenKeys) -> Result<(), Error> {
    let session = open.keys.session.sheets().ok_or_else(out_of_place)?;
    Ok(visit.link.send(&Response::Issuer(session.issuer())).await?)
}

/// Makes a book, or declines to.
pub(super) async fn make(
    visit: &mut Visit<'_>,
    open: &OpenKeys,
    version: u16,
) -> Result<(), Error> {
    let (state, quota) = (visit.state, visit.quota()?);
    let most = state.limits.tickets.min(quota.map_or(u64::MAX, |quota| quota.saturating_add(BOOK)));
    let Some(mut counted) = state.gate.start_book(visit.client, BOOK, most) else {
        return visit.decline("tickets", 0).await;
    };
    let Some(room) = admit(visit, open, version).await? else { return Ok(()) };
    visit.link.send(&Response::Ready).await?;

    let (session, maker) = (room.session.clone(), room.session.clone());
    let (sheet, seed) =
        visit.compute(&visit.turns(&open.keys), move || Ok(maker.make_tickets())).await?;
    for reply in stream(visit, open, room, sheet, |_| counted.keep()).await? {
        visit.link.send_data(&reply).await?;
    }
    state.metrics.tickets_made.with_label_values(&visit.metric_labels()).inc_by(BOOK);
    Ok(visit.link.send(&Response::Book(session.keep(seed))).await?)
}

/// Answers rows under tickets, or declines tickets that are spent or unknown.
pub(super) async fn spend(
    visit: &mut Visit<'_>,
    open: &OpenKeys,
    book: u64,
    first: usize,
    rows: usize,
) -> Result<(), Error> {
    let (state, started) = (visit.state, Instant::now());
    let session = open.keys.session.sheets().ok_or_else(out_of_place)?;
    check_rows(rows, visit.model.server.manifest().rows_per_query())?;
    // They are spent now, whatever follows.
    let Some(mut honouring) = session.spend(book, first..first.saturating_add(rows)) else {
        receive_data(visit.link, rows * message_len(&session.sheet.rounds[0])).await?;
        return visit.decline("spent", 0).await;
    };
    let (_permit, mut held) = visit.admit_query(rows).await?;
    state.gate.spend_tickets(visit.client, rows as u64);
    state.metrics.tickets_spent.with_label_values(&visit.metric_labels()).inc_by(rows as u64);

    let is_light = is_light(&session.sheet, rows);
    let room =
        state.gate.memory_for_query(open, rows * session.sheet.ticket_work() * BYTES_PER_WORK);
    let _memory = with_heartbeats(visit.link, room).await?;
    let last_reply = loop {
        if is_light {
            honouring.prepare();
        }
        let message = receive_data(visit.link, honouring.expected_bytes()).await?;
        let step = move || honouring.step(&message);
        let (next, reply) =
            if is_light { step()? } else { visit.compute(&visit.turns(&open.keys), step).await? };
        let Some(next) = next else { break reply };
        held.sent = if next.has_used_leaf_values() { Sent::Result } else { Sent::EarlyReplies };
        visit.link.send_data(&reply).await?;
        honouring = next;
    };
    visit.finish(held, &[last_reply], started).await?;
    if is_light && rows == 1 {
        session.draw_ahead(book, first + 1);
    }
    Ok(())
}
