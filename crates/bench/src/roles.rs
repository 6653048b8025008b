//! Both roles of some models in this process, timed in turns.

use std::time::Instant;

use anyhow::Result;
use silentwood::internals::converse;
use silentwood::{Client, Model, Prediction, Server, Session};

/// Both roles for one model, and what a row takes.
pub struct Roles {
    pub client: Client,
    pub session: Session,
    pub seconds: f64,
    pub bytes: usize,
}

impl Roles {
    pub fn new(model: &Model) -> Result<Self> {
        let client = Client::new(model.manifest())?;
        let session = Server::new(model)?.session(client.evaluation_keys())?;
        Ok(Self { client, session, seconds: 0.0, bytes: 0 })
    }

    /// The time of one query on the pool's threads, as the service computes, and its result.
    fn ask(&mut self, row: &[f64]) -> Result<(f64, Prediction)> {
        self.bytes = 0;
        let (start, count) = (Instant::now(), |message: &[u8]| self.bytes += message.len());
        let mut predictions =
            rayon::scope(|_| converse(&self.client, &self.session, &[row.to_vec()], count))?;
        Ok((start.elapsed().as_secs_f64(), predictions.remove(0)))
    }
}

/// Times `count` rows with each, after one that warms up. In turns, all meet the same noise.
pub fn take_turns(
    all: &mut [Roles],
    rows: &[Vec<f64>],
    count: usize,
    check: impl Fn(usize, &[f64], &Prediction) -> Result<()>,
) -> Result<()> {
    for (number, row) in rows.iter().cycle().take(1 + count).enumerate() {
        for (which, roles) in all.iter_mut().enumerate() {
            let (seconds, prediction) = roles.ask(row)?;
            check(which, row, &prediction)?;
            roles.seconds += if number == 0 { 0.0 } else { seconds / count as f64 };
        }
    }
    Ok(())
}
