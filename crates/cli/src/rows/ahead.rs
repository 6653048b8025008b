//! Reads ahead of the current row, so that a later number can tell what `1,234` means.
//!
//! How far and how long it looks depends on no cell: a server could time that.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::error::{Error, Problem};
use super::records::{Record, Records};

const MOST_RECORDS: usize = 1000;
const MOST_BYTES: usize = 16 << 20;
/// How long the first row of a pipe waits for more. Later rows see only what has arrived.
const FIRST_WAIT: Duration = Duration::from_millis(200);
/// The records between a pipe's thread and the queue.
const HANDED_OVER: usize = 16;

type Next = Result<Option<Record>, Error>;

/// The next records of a file.
pub(super) struct Ahead {
    /// `None` after the last record.
    feed: Option<Feed>,
    queue: VecDeque<Result<Record, Error>>,
    bytes: usize,
    wait: Duration,
}

enum Feed {
    Stored(Box<Records>),
    Live(Receiver<Next>),
}

impl Ahead {
    /// Unless `needs_mark`, a pipe's first row need not wait.
    pub fn new(mut records: Records, needs_mark: bool) -> Self {
        let feed = if records.is_live() {
            let (sender, receiver) = mpsc::sync_channel(HANDED_OVER);
            thread::spawn(move || {
                let mut goes_on = true;
                while goes_on {
                    let next = records.next();
                    goes_on = matches!(next, Ok(Some(_))) & sender.send(next).is_ok();
                }
            });
            Feed::Live(receiver)
        } else {
            Feed::Stored(Box::new(records))
        };
        let wait = if needs_mark { FIRST_WAIT } else { Duration::ZERO };
        Self { feed: Some(feed), queue: VecDeque::new(), bytes: 0, wait }
    }

    /// The next record. `observe` sees each record as soon as it is read.
    pub fn next(&mut self, mut observe: impl FnMut(&Record)) -> Option<Result<Record, Error>> {
        if self.queue.is_empty() {
            self.read(None, &mut observe);
        }
        let deadline = Instant::now() + std::mem::take(&mut self.wait);
        while self.queue.len() < MOST_RECORDS
            && self.bytes < MOST_BYTES
            && self.read(Some(deadline), &mut observe)
        {}
        let next = self.queue.pop_front()?;
        self.bytes -= next.as_ref().map_or(0, Record::memory);
        Some(next)
    }

    /// The next record, if it has been read.
    pub fn at_hand(&self) -> Option<&Record> {
        self.queue.front()?.as_ref().ok()
    }

    /// Reads no further.
    pub fn close(&mut self) {
        self.feed = None;
        self.queue.clear();
    }

    /// Queues one more record, if there is one by the deadline.
    fn read(&mut self, deadline: Option<Instant>, observe: impl FnOnce(&Record)) -> bool {
        let next = match &mut self.feed {
            None => return false,
            Some(Feed::Stored(records)) => records.next(),
            Some(Feed::Live(receiver)) => {
                let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
                match receiver.recv_timeout(left.unwrap_or(Duration::MAX)) {
                    Ok(next) => next,
                    Err(RecvTimeoutError::Timeout) => return false,
                    // A reader that died must not pass for the end of the file.
                    Err(RecvTimeoutError::Disconnected) => {
                        Err(Error::of_file(Problem::Io(io::Error::other("its reader failed"))))
                    }
                }
            }
        };
        match &next {
            Ok(Some(record)) => {
                observe(record);
                self.bytes += record.memory();
            }
            _ => self.feed = None,
        }
        self.queue.extend(next.transpose());
        self.feed.is_some()
    }
}
