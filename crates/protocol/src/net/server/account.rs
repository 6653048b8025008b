//! Counts what is in use, in all and per client.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::net::compute::Turns;
use crate::net::{Refusal, lock};

const HOUR: Duration = Duration::from_secs(3600);

/// How much of something is held.
#[derive(Default)]
pub(super) struct Tally(Arc<AtomicUsize>);

/// Part of a [`Tally`], given back on drop.
pub(super) struct Held {
    tally: Arc<AtomicUsize>,
    amount: usize,
}

impl Tally {
    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn take(&self, amount: usize, limit: usize) -> Result<Held, Refusal> {
        let add = |held: usize| held.checked_add(amount).filter(|&sum| sum <= limit);
        self.0.fetch_update(SeqCst, SeqCst, add).map_err(|_| Refusal::Busy)?;
        Ok(Held { tally: self.0.clone(), amount })
    }
}

impl Held {
    pub fn shrink_to(&mut self, amount: usize) {
        let freed = self.amount.saturating_sub(amount);
        self.tally.fetch_sub(freed, SeqCst);
        self.amount -= freed;
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.tally.fetch_sub(self.amount, SeqCst);
    }
}

/// One client's claim on the processors. A step takes one of these turns before it joins the
/// common queue, so a client with many queries has no more steps there than the pool has threads.
#[derive(Default)]
pub(super) struct Share {
    pub turns: Turns,
    pub queries: Tally,
}

/// What is remembered under a client's name, across connections and reloads.
#[derive(Default)]
pub(super) struct Account {
    pub share: Arc<Share>,
    pub connections: Tally,
    /// When the current hour began, and the rows since.
    usage: Mutex<Option<(Instant, u64)>>,
}

impl Account {
    /// Rows count when a query starts, since its first reply already says something of the model.
    pub fn charge(&self, rows: u64, quota: Option<u64>, now: Instant) -> Result<(), Refusal> {
        let mut usage = lock(&self.usage);
        let (since, used) = usage.filter(|(since, _)| now - *since < HOUR).unwrap_or((now, 0));
        if let Some(rows_per_hour) = quota
            && used + rows > rows_per_hour
        {
            return Err(Refusal::Quota {
                rows_per_hour,
                remaining: rows_per_hour.saturating_sub(used),
                renews_in_seconds: (since + HOUR - now).as_secs_f64().ceil() as u64,
            });
        }
        *usage = Some((since, used + rows));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_renews_after_an_hour_and_a_refusal_costs_nothing() {
        let (account, start) = (Account::default(), Instant::now());
        let charge = |rows, after| account.charge(rows, Some(5), start + after);
        assert_eq!(charge(3, Duration::ZERO), Ok(()));
        let refusal = Refusal::Quota { rows_per_hour: 5, remaining: 2, renews_in_seconds: 1800 };
        assert_eq!(charge(3, HOUR / 2), Err(refusal));
        assert_eq!(charge(2, HOUR / 2), Ok(()));
        assert_eq!(charge(5, HOUR), Ok(()));
    }
}
