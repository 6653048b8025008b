//! One client's unspent tickets.
//!
//! A ticket is work for the server when it is made, and is charged only when it is spent. So a
//! client may have only so many made that it does not spend. They are forgotten every hour, since a
//! client that has gone can never spend its own.

use std::time::{Duration, Instant};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Unspent {
    since: Option<Instant>,
    count: u64,
}

impl Unspent {
    /// Notes that a book is begun, unless that would leave more than `most` tickets unspent.
    pub fn make(&mut self, book: u64, most: u64, now: Instant) -> bool {
        if self.since.is_none_or(|since| now - since >= HOUR) {
            *self = Self { since: Some(now), count: 0 };
        }
        let fits = self.count + book <= most;
        self.count += if fits { book } else { 0 };
        fits
    }

    pub fn spend(&mut self, tickets: u64) {
        self.count = self.count.saturating_sub(tickets);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spending_or_an_hour_makes_room_for_more() {
        let (mut unspent, now) = (Unspent::default(), Instant::now());
        assert_eq!([(); 3].map(|()| unspent.make(10, 25, now)), [true, true, false]);
        unspent.spend(4);
        assert!(!unspent.make(10, 25, now));
        unspent.spend(1);
        assert_eq!([(); 2].map(|()| unspent.make(10, 25, now + HOUR / 2)), [true, false]);
        assert!(unspent.make(10, 25, now + HOUR));
    }
}
