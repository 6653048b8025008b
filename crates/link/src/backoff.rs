//! The pause between attempts.

use std::fmt::Display;
use std::time::Duration;

use crate::platform::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Pauses that grow from 20 ms to 2 s.
#[derive(Debug)]
pub struct Backoff {
    patience: Duration,
    first_failure: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    /// Gives up once `patience` has passed since the first failure.
    pub fn new(patience: Duration) -> Self {
        Self { patience, first_failure: None, pause: FIRST_PAUSE }
    }

    /// Pauses before another attempt, or returns `error` if patience has run out.
    pub async fn wait<E: Display>(&mut self, error: E) -> Result<(), E> {
        if self.first_failure.get_or_insert_with(Instant::now).elapsed() >= self.patience {
            return Err(error);
        }
        tracing::debug!(%error, "trying again");
        // Clients that failed together must not return together.
        sleep(self.pause.mul_f64(rand::random_range(0.5..1.0))).await;
        self.pause = (self.pause * 2).min(LONGEST_PAUSE);
        Ok(())
    }

    /// Counts patience from the next failure again.
    pub fn renew(&mut self) {
        self.first_failure = None;
    }
}
