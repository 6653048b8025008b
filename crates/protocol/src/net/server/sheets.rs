//! Sheets on a connection: their admission, and their ciphertexts.

use std::sync::Arc;
use std::time::Instant;

use silentwood_core::layout::{SHEET_ROWS, least_sheet_rows};
use silentwood_link::{Link, within};

use super::gate::{OpenKeys, Permit};
use super::visit::{Visit, check_rows, receive_data, with_heartbeats};
use crate::admission::Sent;
use crate::net::error::Error;
use crate::net::message::{Response, SHEET_VERSION};
use crate::net::refusal::Refusal;
use crate::server::{ServerSheet, SheetSession};
use crate::streaming::{Streaming, Wanted};

/// What a sheet holds while it is under way.
pub(super) struct Room {
    pub session: SheetSession,
    _memory: Permit,
    _query: Permit,
}

/// Answers a sheet of rows, or declines it.
pub(super) async fn score(
    visit: &mut Visit<'_>,
    open: &OpenKeys,
    version: u16,
    rows: usize,
) -> Result<(), Error> {
    let (quota, started) = (visit.quota()?, Instant::now());
    check_rows(rows, SHEET_ROWS)?;
    // A sheet is as much work for one row as for all, and a quota must bound that too.
    let manifest = visit.model.server.manifest();
    if open
        .keys
        .session
        .sheets()
        .is_some_and(|own| 2 * rows < least_sheet_rows(manifest, &own.sheet))
    {
        return visit.decline("unsupported", 0).await;
    }
    let mut held = match visit.hold_rows(rows, quota) {
        Ok(held) => held,
        Err(Refusal::Quota { remaining, .. }) => return visit.decline("quota", remaining).await,
        Err(_) => return visit.decline("quota", 0).await,
    };
    let Some(room) = admit(visit, open, version).await? else { return Ok(()) };
    visit.link.send(&Response::Ready).await?;

    let session = room.session.clone();
    let sheet = visit.compute(&visit.turns(&open.keys), move || Ok(session.score(rows))).await?;
    let note = |sheet: &ServerSheet| {
        held.sent = if sheet.has_used_leaf_values() { Sent::Result } else { Sent::EarlyReplies };
    };
    let last_replies = stream(visit, open, room, sheet, note).await?;
    visit.state.metrics.sheets.with_label_values(&visit.metric_labels()).inc();
    visit.finish(held, &last_replies, started).await
}

/// Waits for room for a sheet. `None` if it has been declined.
pub(super) async fn admit(
    visit: &mut Visit<'_>,
    open: &OpenKeys,
    version: u16,
) -> Result<Option<Arc<Room>>, Error> {
    let (state, bytes) = (visit.state, visit.model.footprint.sheet);
    let Some(session) = open.keys.session.sheets().filter(|_| version == SHEET_VERSION) else {
        return visit.decline("unsupported", 0).await.map(|()| None);
    };
    let _query = state.gate.start_query(visit.id)?;
    let waiting = state.unless_draining(async {
        Ok(match bytes <= state.most_sheet_bytes {
            true => state.gate.memory_for_sheet(visit.client, bytes).await,
            false => None,
        })
    });
    match with_heartbeats(visit.link, waiting).await? {
        Some(_memory) => Ok(Some(Arc::new(Room { session, _memory, _query }))),
        None => visit.decline("memory", 0).await.map(|()| None),
    }
}

/// Runs a sheet, and returns the replies of its last step. It calls `replying` before any others.
pub(super) async fn stream(
    visit: &mut Visit<'_>,
    open: &OpenKeys,
    room: Arc<Room>,
    mut sheet: ServerSheet,
    mut replying: impl FnMut(&ServerSheet) + Send,
) -> Result<Vec<Vec<u8>>, Error> {
    let (turns, mut replies) = (visit.turns(&open.keys), Vec::<Vec<u8>>::new());
    // A client that trickles must not hold this much memory for ever.
    within(Link::LONGEST_WAIT, async {
        while let Some(Wanted { count, bytes }) = sheet.wanted() {
            for reply in replies {
                replying(&sheet);
                visit.link.send_data(&reply).await?;
            }
            let mut received = Vec::with_capacity(count);
            within(visit.state.limits.message_timeout, async {
                for _ in 0..count {
                    received.push(receive_data(visit.link, bytes).await?);
                }
                Ok::<_, Error>(())
            })
            .await?;
            // A step goes on, and needs its memory, even if the client leaves.
            let room = room.clone();
            let step = move || sheet.step(&received).map(|replies| (sheet, replies, room));
            (sheet, replies, _) = visit.compute(&turns, step).await?;
        }
        Ok(replies)
    })
    .await
}
