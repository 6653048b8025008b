//! Gathers the rows of concurrent requests into queries.
//!
//! A request never waits for company. Those that arrive while all turns are taken go out together.

use std::sync::Arc;

use silentwood::Prediction;
use silentwood::net::Scorer;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::failure::Failure;
use crate::console;

/// The groups of requests that are under way at once.
const TURNS: usize = 4;

/// The way to one scorer. The proxy's limit on rows bounds its queue.
pub struct Gatherer {
    pub scorer: Scorer,
    queue: mpsc::UnboundedSender<Waiting>,
}

struct Waiting {
    rows: Vec<Vec<f64>>,
    caller: oneshot::Sender<Result<Vec<Prediction>, Failure>>,
}

impl Gatherer {
    /// Its queries run on the current runtime.
    pub fn start(scorer: Scorer) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        tokio::spawn(gather(scorer.clone(), waiting));
        Self { scorer, queue }
    }

    pub async fn predict(&self, rows: Vec<Vec<f64>>) -> Result<Vec<Prediction>, Failure> {
        let (caller, answer) = oneshot::channel();
        let _ = self.queue.send(Waiting { rows, caller });
        answer.await.unwrap_or_else(|_| Err(silentwood::net::Error::Panicked.into()))
    }
}

async fn gather(scorer: Scorer, mut waiting: mpsc::UnboundedReceiver<Waiting>) {
    let turns = Arc::new(Semaphore::new(TURNS));
    while let Ok(turn) = turns.clone().acquire_owned().await {
        let mut group = Vec::new();
        if waiting.recv_many(&mut group, usize::MAX).await == 0 {
            return;
        }
        group.retain(|request| !request.caller.is_closed());
        let scorer = scorer.clone();
        tokio::spawn(async move {
            answer(&scorer, group).await;
            drop(turn);
        });
    }
}

async fn answer(scorer: &Scorer, mut group: Vec<Waiting>) {
    let counts = Vec::from_iter(group.iter().map(|request| request.rows.len()));
    let rows = Vec::from_iter(group.iter_mut().flat_map(|request| request.rows.drain(..)));
    let abandoned = async {
        for request in &mut group {
            request.caller.closed().await;
        }
    };
    let outcome = tokio::select! {
        outcome = scorer.predict(&rows) => outcome,
        () = abandoned => return,
    };
    let mut outcome = outcome.map(Vec::into_iter).map_err(Failure::from);
    if let Err(Failure { message, is_outdated: false, .. }) = &outcome {
        console::warn_later(message);
    }
    for (request, count) in group.into_iter().zip(counts) {
        let own = outcome.as_mut().map(|predictions| predictions.take(count).collect());
        let _ = request.caller.send(own.map_err(|failure| failure.clone()));
    }
}
