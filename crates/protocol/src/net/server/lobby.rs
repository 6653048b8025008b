//! Bounds the connections that are being greeted or refused, which anyone can open.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use tokio::sync::oneshot;

use crate::net::{Error, lock};

pub(super) const PLACES: usize = 256;

/// When it is full, whoever has waited longest leaves. So silent peers cannot keep clients out.
#[derive(Default)]
pub(in crate::net) struct Lobby(Mutex<VecDeque<oneshot::Sender<()>>>);

impl Lobby {
    /// Does `work`, unless too many others arrive first.
    pub async fn wait<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::select! {
            biased;
            _ = self.enter() => Err(Error::Lost(io::Error::other("too many others are waiting"))),
            outcome = work => outcome,
        }
    }

    fn enter(&self) -> oneshot::Receiver<()> {
        let (place, lost) = oneshot::channel();
        let mut places = lock(&self.0);
        places.retain(|place| !place.is_closed());
        if places.len() == PLACES {
            places.pop_front();
        }
        places.push_back(place);
        lost
    }
}
