//! A session's ways into sheets and tickets.

use std::ops::Range;
use std::sync::Arc;

use rand::RngExt;
use silentwood_bfv::Seed;
use silentwood_core::layout::{SHEET_ROWS, SheetLayout};
use silentwood_core::plan::sheet::{Purpose, SheetMaps};
use zeroize::Zeroizing;

use super::keyed::Keyed;
use super::sheet::ServerSheet;
use super::tickets::Honouring;

/// A session of a model that has sheets. Whatever its back end, they are computed on the processor.
#[derive(Clone)]
pub struct SheetSession {
    keyed: Arc<Keyed>,
    pub sheet: Arc<SheetLayout>,
}

/// The seed of a book that is being made. Its tickets can be spent once it is [kept](SheetSession::keep).
pub struct BookSeed(Zeroizing<Seed>);

impl SheetSession {
    pub(super) fn of(keyed: &Arc<Keyed>) -> Option<Self> {
        Some(Self { keyed: keyed.clone(), sheet: keyed.agreement().sheet.clone()? })
    }

    /// A sheet of so many rows.
    pub fn score(&self, rows: usize) -> ServerSheet {
        self.start(rows, Purpose::Rows).0
    }

    /// A sheet that makes a book of tickets.
    pub fn make_tickets(&self) -> (ServerSheet, BookSeed) {
        self.start(SHEET_ROWS, Purpose::Tickets)
    }

    /// Returns the number that the book's tickets go by.
    pub fn keep(&self, BookSeed(seed): BookSeed) -> u64 {
        self.keyed.books.add(seed)
    }

    /// Spends some tickets for good. `None` if any was spent before, or was not made here.
    pub fn spend(&self, book: u64, slots: Range<usize>) -> Option<Honouring> {
        self.keyed.books.spend(self.keyed.served.sheet_maps.get()?, book, slots)
    }

    /// Draws the first maps of a ticket that is likely to be spent next.
    pub fn draw_ahead(&self, book: u64, slot: usize) {
        self.keyed
            .served
            .sheet_maps
            .get()
            .inspect(|maps| self.keyed.books.draw_ahead(maps, book, slot));
    }

    /// A number that only this session has.
    pub fn issuer(&self) -> u128 {
        self.keyed.books.issuer
    }

    fn start(&self, rows: usize, purpose: Purpose) -> (ServerSheet, BookSeed) {
        let (served, seed) = (&self.keyed.served, Zeroizing::new(silentwood_bfv::rng().random()));
        let (plan, kernel) = (&served.circuit.plan, self.keyed.agreement().kernel);
        let make = || Arc::new(SheetMaps::new(plan, SheetLayout::clone(&self.sheet), kernel));
        (
            ServerSheet::new(served.sheet_maps.get_or_init(make).clone(), &seed, rows, purpose),
            BookSeed(seed),
        )
    }
}
