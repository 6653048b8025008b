//! Moves computation from the async threads to the rayon pool, in a fair order.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rayon::ThreadPool;
use silentwood_core::layout::SheetLayout;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, oneshot, watch};

use super::error::Error;

/// Whether a round of so many tickets is done sooner on the spot than on the pool, and is too short
/// to hold other connections up.
pub(super) fn is_light(sheet: &SheetLayout, rows: usize) -> bool {
    rows * sheet.ticket_work() <= 200_000
}

/// A first-come queue that lets as many jobs through at once as the pool has threads.
#[derive(Clone)]
pub(super) struct Turns(Arc<Semaphore>);

impl Default for Turns {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(rayon::current_num_threads())))
    }
}

impl Turns {
    pub async fn take(&self) -> OwnedSemaphorePermit {
        self.0.clone().acquire_owned().await.expect("the semaphore is never closed")
    }
}

#[derive(Default)]
pub(super) struct Compute {
    turns: Turns,
    /// Each job that is waiting or running holds a receiver, so "closed" means idle.
    jobs: watch::Sender<()>,
    idle_turn: Arc<Mutex<()>>,
    /// In place of the global one.
    pool: Option<Arc<ThreadPool>>,
}

impl Compute {
    /// Computes on `pool`, or else on the global one.
    pub fn on(pool: Option<Arc<ThreadPool>>) -> Self {
        let own =
            |pool: &Arc<ThreadPool>| Turns(Arc::new(Semaphore::new(pool.current_num_threads())));
        let turns = pool.as_ref().map(own).unwrap_or_default();
        Self { turns, jobs: watch::Sender::default(), idle_turn: Arc::default(), pool }
    }

    /// Runs `job` when its turn comes. Dropping the future leaves the queue.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T, crate::Error> + Send + 'static,
    ) -> Result<T, Error> {
        let pending = self.jobs.subscribe();
        let turn = self.turns.take().await;
        Ok(on_pool(self.pool.as_deref(), (pending, turn), job).await??)
    }

    /// Awaits `wait`. Until then, calls `prepare` whenever no job is pending, as long as it
    /// returns true.
    pub async fn meanwhile<T>(
        &self,
        wait: impl Future<Output = T>,
        prepare: impl FnOnce() -> bool + Clone + Send + 'static,
    ) -> T {
        let fill = async move {
            loop {
                // A browser has one thread, on which the awaited message must be able to arrive.
                #[cfg(target_arch = "wasm32")]
                silentwood_link::platform::sleep(std::time::Duration::ZERO).await;
                let turn = self.idle_turn.clone().lock_owned().await;
                self.jobs.closed().await;
                if !on_pool(self.pool.as_deref(), turn, prepare.clone()).await.unwrap_or(false) {
                    return std::future::pending::<Infallible>().await;
                }
            }
        };
        tokio::select! {
            biased;
            outcome = wait => outcome,
            never = fill => match never {},
        }
    }
}

/// Holds `guard` until `job` has ended, even if nobody awaits the result any more.
async fn on_pool<T: Send + 'static>(
    pool: Option<&ThreadPool>,
    guard: impl Send + 'static,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    let (done, result) = oneshot::channel();
    let work = move || {
        // rayon aborts the process if a spawned job unwinds.
        let outcome = catch_unwind(AssertUnwindSafe(job));
        drop(guard);
        let _ = done.send(outcome);
    };
    match pool {
        _ if cfg!(target_arch = "wasm32") => work(),
        Some(pool) => pool.spawn(work),
        None => rayon::spawn(work),
    }
    result.await.ok().and_then(Result::ok).ok_or(Error::Panicked)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_panic_is_an_error_and_frees_its_turn() {
        let compute = Compute::default();
        for _ in 0..=rayon::current_num_threads() {
            let outcome = compute.run::<()>(|| panic!("on purpose")).await;
            assert!(matches!(outcome, Err(Error::Panicked)));
        }
        assert_eq!(compute.run(|| Ok(7)).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn idle_work_waits_for_jobs_and_stops_when_full() {
        let compute = Compute::default();
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let prepare = move || counter.fetch_add(1, SeqCst) < 2;
        let pause = || tokio::time::sleep(Duration::from_millis(20));

        let pending_job = compute.jobs.subscribe();
        compute.meanwhile(pause(), prepare.clone()).await;
        assert_eq!(calls.load(SeqCst), 0);

        drop(pending_job);
        let until_full = async {
            while calls.load(SeqCst) < 3 {
                pause().await;
            }
            pause().await;
        };
        compute.meanwhile(until_full, prepare).await;
        assert_eq!(calls.load(SeqCst), 3);
    }
}
