//! The tickets that a client has ready.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use silentwood_bfv::PerProcess;
use silentwood_core::layout::SHEET_ROWS;

use crate::client::ticket::Ticket;

/// With fewer tickets than this for a connection, the next book is made.
const LOW: usize = SHEET_ROWS / 2;
/// Enough for two replicas, or for one and its successor.
const MOST_BOOKS: usize = 3;
/// A book that has not been used for so long may make way: its replica has probably gone.
const STALE: Duration = Duration::from_secs(60);

/// Books, by the session that issued each. A forked process finds none.
#[derive(Default)]
pub(super) struct Stock(PerProcess<Vec<Book>>);

struct Book {
    issuer: u128,
    number: u64,
    /// Those of its last slots.
    tickets: VecDeque<Ticket>,
    used: Instant,
}

/// Neighbouring tickets of one book. They never go back, whatever becomes of their query.
pub(super) struct Taken {
    pub book: u64,
    pub first: u32,
    pub tickets: Vec<Ticket>,
}

impl Stock {
    pub fn add(&self, issuer: u128, number: u64, tickets: VecDeque<Ticket>) {
        self.0.lock().push(Book { issuer, number, tickets, used: Instant::now() });
    }

    /// Takes `count` tickets that this issuer honours. What is left of an older book goes to waste
    /// if it is too few.
    pub fn take(&self, issuer: u128, count: usize) -> Option<Taken> {
        let mut books = self.0.lock();
        books.retain(|book| book.issuer != issuer || book.tickets.len() >= count);
        let book = books.iter_mut().find(|book| book.issuer == issuer)?;
        let first = (SHEET_ROWS - book.tickets.len()) as u32;
        book.used = Instant::now();
        Some(Taken { book: book.number, first, tickets: book.tickets.drain(..count).collect() })
    }

    /// Drops a book that its server no longer has.
    pub fn discard(&self, number: u64) {
        self.0.lock().retain(|book| book.number != number);
    }

    /// The tickets of one issuer, or of all.
    pub fn left(&self, issuer: Option<u128>) -> usize {
        let books = self.0.lock();
        let own = books.iter().filter(|book| issuer.is_none_or(|issuer| book.issuer == issuer));
        own.map(|book| book.tickets.len()).sum()
    }

    pub fn is_low(&self, issuer: u128) -> bool {
        self.left(Some(issuer)) < LOW
    }

    /// Whether another book fits, if need be in the place of a stale one.
    pub fn make_room(&self) -> bool {
        let mut books = self.0.lock();
        books.retain(|book| !book.tickets.is_empty());
        let stale = books.iter().position(|book| book.used.elapsed() > STALE);
        if let Some(stale) = stale.filter(|_| books.len() >= MOST_BOOKS) {
            books.remove(stale);
        }
        books.len() < MOST_BOOKS
    }
}
