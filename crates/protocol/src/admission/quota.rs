//! One client's rows per hour.
//!
//! A query holds its rows from its start, and pays when it has got something for them. Nobody can
//! tell a lost connection from a client that hangs up, and the early replies tell a modified client
//! something of the thresholds. So only as many interrupted rows are forgiven as the quota has.

use std::time::{Duration, Instant};

use super::limits::{Denial, Limit};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Quota {
    hour: Option<Hour>,
    /// By the queries under way.
    held: u64,
}

struct Hour {
    end: Instant,
    charged: u64,
    forgiven: u64,
}

/// Where a client stands in the hour that its quota counts. With it, a service can go on where
/// another left off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// The time since the hour began.
    pub elapsed: Duration,
    /// The rows that it was charged.
    pub charged: u64,
    /// Those of interrupted queries, which it was not charged.
    pub forgiven: u64,
}

impl Standing {
    /// The time for which a quota holds.
    pub const HOUR: Duration = HOUR;
}

/// What a query has been sent, whether or not it arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sent {
    NoReply,
    /// Replies from which no result follows.
    EarlyReplies,
    Result,
}

impl Quota {
    /// Holds `rows` until [`settle`](Self::settle).
    pub fn hold(&mut self, rows: u64, quota: Option<u64>, now: Instant) -> Result<(), Denial> {
        let (held, hour) = (self.held, self.hour(now));
        if let Some(rows_per_hour) = quota {
            let remaining = rows_per_hour.saturating_sub(hour.charged);
            // What is left is not known until the queries under way have ended.
            if held > 0 && remaining > 0 && held + rows > remaining {
                return Err(Denial::Full(Limit::RowsPerHour(rows_per_hour)));
            }
            if rows > remaining {
                let renews_in_seconds = (hour.end - now).as_secs_f64().ceil() as u64;
                return Err(Denial::Quota { rows_per_hour, remaining, renews_in_seconds });
            }
        }
        self.held += rows;
        Ok(())
    }

    /// Ends the hold on `rows`, and returns whether they were charged.
    pub fn settle(&mut self, rows: u64, quota: Option<u64>, sent: Sent, now: Instant) -> bool {
        self.held -= rows;
        let hour = self.hour(now);
        let may_forgive = quota.is_none_or(|quota| hour.forgiven.saturating_add(rows) <= quota);
        match sent {
            Sent::NoReply => false,
            Sent::EarlyReplies if may_forgive => {
                hour.forgiven = hour.forgiven.saturating_add(rows);
                false
            }
            Sent::EarlyReplies | Sent::Result => {
                hour.charged = hour.charged.saturating_add(rows);
                true
            }
        }
    }

    pub fn standing(&mut self, now: Instant) -> Standing {
        let &mut Hour { end, charged, forgiven } = self.hour(now);
        Standing { elapsed: HOUR.saturating_sub(end - now), charged, forgiven }
    }

    /// Counts at least what `earlier` does, unless its hour is over. Order and repeats do not matter.
    pub fn restore(&mut self, earlier: Standing, now: Instant) {
        let Some(left) = HOUR.checked_sub(earlier.elapsed) else { return };
        let hour = self.hour.get_or_insert(Hour { end: now, charged: 0, forgiven: 0 });
        hour.end = hour.end.max(now + left);
        hour.charged = hour.charged.max(earlier.charged);
        hour.forgiven = hour.forgiven.max(earlier.forgiven);
    }

    /// An hour begins with the first query after the last one has ended.
    fn hour(&mut self, now: Instant) -> &mut Hour {
        self.hour.take_if(|hour| now >= hour.end);
        self.hour.get_or_insert(Hour { end: now + HOUR, charged: 0, forgiven: 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIVE: Option<u64> = Some(5);

    fn query(quota: &mut Quota, rows: u64, sent: Sent, now: Instant) -> Result<bool, Denial> {
        quota.hold(rows, FIVE, now).map(|()| quota.settle(rows, FIVE, sent, now))
    }

    fn spent(remaining: u64, renews_in_seconds: u64) -> Denial {
        Denial::Quota { rows_per_hour: 5, remaining, renews_in_seconds }
    }

    #[test]
    fn a_quota_renews_after_an_hour_and_a_refusal_costs_nothing() {
        let (mut quota, start) = (Quota::default(), Instant::now());
        let mut score = |rows, after| query(&mut quota, rows, Sent::Result, start + after);
        assert_eq!(score(3, Duration::ZERO), Ok(true));
        assert_eq!(score(3, HOUR / 2), Err(spent(2, 1800)));
        assert_eq!(score(2, HOUR / 2), Ok(true));
        assert_eq!(score(1, HOUR - Duration::from_millis(1)), Err(spent(0, 1)));
        assert_eq!(score(5, HOUR), Ok(true));
    }

    #[test]
    fn a_restored_quota_keeps_its_rows_and_the_end_of_its_hour() {
        let (mut quota, now) = (Quota::default(), Instant::now());
        for (elapsed, charged) in [(2 * HOUR, 5), (HOUR / 4, 4), (HOUR / 4, 1)] {
            quota.restore(Standing { elapsed, charged, forgiven: 0 }, now);
        }
        assert_eq!(query(&mut quota, 2, Sent::Result, now), Err(spent(1, 2700)));
        assert_eq!(query(&mut quota, 5, Sent::Result, now + 3 * HOUR / 4), Ok(true));
    }

    #[test]
    fn queries_under_way_neither_overdraw_a_quota_nor_end_it() {
        let (mut quota, now) = (Quota::default(), Instant::now());
        quota.hold(4, FIVE, now).unwrap();
        assert_eq!(quota.hold(2, FIVE, now), Err(Denial::Full(Limit::RowsPerHour(5))));
        assert!(!quota.settle(4, FIVE, Sent::NoReply, now));
        assert_eq!(query(&mut quota, 5, Sent::Result, now), Ok(true));
    }

    #[test]
    fn interrupted_queries_are_forgiven_up_to_the_quota_in_each_hour() {
        let (mut quota, start) = (Quota::default(), Instant::now());
        for now in [start, start + HOUR] {
            let mut end = |sent| query(&mut quota, 5, sent, now);
            assert_eq!([(); 9].map(|()| end(Sent::NoReply)), [Ok(false); 9]);
            let outcomes = [(); 3].map(|()| end(Sent::EarlyReplies));
            assert_eq!(outcomes, [Ok(false), Ok(true), Err(spent(0, 3600))]);
        }
    }
}
