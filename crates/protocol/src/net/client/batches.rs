//! Gathers a stream's rows, and cuts them into batches.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use silentwood_link::platform::{Instant, timeout};
use tokio::sync::mpsc;

/// How long an ordinary query that is not full waits for more rows.
const GATHER: Duration = Duration::from_millis(5);

pub(super) struct Queued<T> {
    pub tag: T,
    pub row: Vec<f64>,
    /// Whether the sender has another row at hand. A batch then waits for it however long it takes,
    /// or its size would show the time spent on reading cells.
    pub is_followed: bool,
}

/// What the next batch may be.
pub(super) struct Sizes {
    /// The most rows of an ordinary query.
    pub few: usize,
    /// The rows that are cheaper on a sheet, if any are.
    pub sheet: Option<RangeInclusive<usize>>,
    /// Whether more rows are worth a wait. Under a ticket, a row is done long before it ends.
    pub is_patient: bool,
}

pub(super) struct Batch<T> {
    pub tags: Vec<T>,
    pub rows: Vec<Vec<f64>>,
    pub is_sheet: bool,
}

pub(super) struct Batches<T> {
    input: mpsc::Receiver<Queued<T>>,
    /// Kept here, so that cancelling `next` loses no row.
    gathered: VecDeque<Queued<T>>,
    /// How many of those a server has declined in a sheet, and the most that it might take in one.
    declined: (usize, usize),
}

impl<T> Batches<T> {
    pub fn new(input: mpsc::Receiver<Queued<T>>) -> Self {
        Self { input, gathered: VecDeque::new(), declined: (0, 0) }
    }

    /// `None` once the input has ended and no row is left.
    pub async fn next(&mut self, Sizes { few, sheet, is_patient }: Sizes) -> Option<Batch<T>> {
        if self.gathered.is_empty() {
            self.gathered.push_back(self.input.recv().await?);
        }
        let (deadline, most) =
            (Instant::now() + GATHER, sheet.as_ref().map_or(few, |sheet| *sheet.end()));
        while self.gathered.len() < most {
            let next = if self.gathered.back().is_some_and(|last| last.is_followed) {
                self.input.recv().await
            } else if is_patient && self.gathered.len() < few {
                let left = deadline.saturating_duration_since(Instant::now());
                timeout(left, self.input.recv()).await.ok().flatten()
            } else {
                self.input.try_recv().ok()
            };
            let Some(next) = next else { break };
            self.gathered.push_back(next);
        }

        let (declined, allowed) = self.declined;
        let on_sheet = self.gathered.len().min(most).min(if declined > 0 { allowed } else { most });
        let is_sheet = sheet.is_some_and(|sheet| sheet.contains(&on_sheet));
        let count = if is_sheet { on_sheet } else { self.gathered.len().min(few) };
        self.declined = (declined.saturating_sub(count), 0);
        let (tags, rows) =
            self.gathered.drain(..count).map(|queued| (queued.tag, queued.row)).unzip();
        Some(Batch { tags, rows, is_sheet })
    }

    /// Takes back the rows of a declined sheet. The first `allowed` may go on a smaller one.
    pub fn put_back(&mut self, tags: Vec<T>, rows: Vec<Vec<f64>>, allowed: usize) {
        // Halving bounds how often a server can make the client ask again.
        let allowed = if self.declined.0 > 0 {
            allowed.min(rows.len() / 2)
        } else {
            allowed.min(rows.len() - 1)
        };
        self.declined = (self.declined.0 + rows.len(), allowed);
        for (tag, row) in tags.into_iter().zip(rows).rev() {
            self.gathered.push_front(Queued { tag, row, is_followed: false });
        }
    }
}
