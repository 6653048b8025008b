//! The thread that moves a blocking client's messages, and the waits for it.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use silentwood_bfv::PerProcess;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::net::error::Error;

/// A runtime on a thread of its own, which ends when the last clone is dropped.
#[derive(Clone)]
pub(super) struct Driver {
    pub handle: Handle,
    _alive: Arc<oneshot::Sender<()>>,
}

impl Driver {
    pub fn start() -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(Error::Threads)?;
        let (handle, (alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
        let builder = thread::Builder::new().name("silentwood-client".into());
        builder.spawn(move || runtime.block_on(dropped)).map_err(Error::Threads)?;
        Ok(Self { handle, _alive: Arc::new(alive) })
    }

    /// Waits for `future` on the caller's thread. `None` if `patience` ran out.
    pub fn wait<T>(&self, patience: Duration, future: impl Future<Output = T>) -> Option<T> {
        self.handle.block_on(async { tokio::time::timeout(patience, future).await.ok() })
    }
}

/// A value that only the process which made it may use or drop.
///
/// A forked child has none of its threads. Dropping it there could wait for a lock that one of them
/// held, or take the parent's sockets out of the poller that both share.
pub(super) struct Unforked<T> {
    value: Option<T>,
    is_own: PerProcess<bool>,
}

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        let is_own = PerProcess::new();
        *is_own.lock() = true;
        Self { value: Some(value), is_own }
    }

    pub fn get(&self) -> Result<&T, Error> {
        self.value.as_ref().filter(|_| *self.is_own.lock()).ok_or(Error::Forked)
    }

    pub fn get_mut(&mut self) -> Result<&mut T, Error> {
        self.value.as_mut().filter(|_| *self.is_own.lock()).ok_or(Error::Forked)
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.get().is_err() {
            mem::forget(self.value.take());
        }
    }
}
