//! Bounds the connections that are being greeted or refused, which anyone can open.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, PoisonError};

use tokio::sync::oneshot;

use crate::error::Error;

/// Holds the connections that are not admitted yet. When it is full, whoever has waited longest
/// leaves, so silent peers cannot keep clients out.
#[derive(Debug)]
pub struct Lobby {
    waiting: Mutex<VecDeque<oneshot::Sender<()>>>,
    capacity: usize,
}

impl Default for Lobby {
    fn default() -> Self {
        Self::new(Self::CAPACITY)
    }
}

impl Lobby {
    /// How many may wait at once by default.
    pub const CAPACITY: usize = 256;

    /// A lobby in which so many may wait, and at least one.
    pub fn new(capacity: usize) -> Self {
        Self { waiting: Mutex::default(), capacity }
    }

    /// Does `work`, unless too many others arrive first.
    pub async fn wait<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        tokio::select! {
            biased;
            _ = self.enter() => Err(Error::Lost(io::Error::other("too many others are waiting")).into()),
            outcome = work => outcome,
        }
    }

    fn enter(&self) -> oneshot::Receiver<()> {
        let (stay, evicted) = oneshot::channel();
        let mut waiting = self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.retain(|stay| !stay.is_closed());
        if waiting.len() >= self.capacity {
            waiting.pop_front();
        }
        waiting.push_back(stay);
        evicted
    }
}
