//! A link that a task keeps alive while its owner computes.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc};
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::signal::{PeerError, Signal};
use crate::error::Error;
use crate::frame::{Frame, Link};

/// The most bytes in one message.
const DATA_LIMIT: usize = 8 << 20;
/// The messages that may wait in each direction. So both sides can send before either receives.
const QUEUE: usize = 16;
/// Often enough for a peer whose timeout is a second.
const HEARTBEAT: Duration = Duration::from_millis(250);
/// How long a party that has failed tries to say why.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Another party. Its methods block, so they are for threads outside the runtime, which must have
/// a worker thread. Dropping it looks like a crash to the other side.
pub struct Peer {
    outbox: mpsc::Sender<Frame<Signal>>,
    inbox: Mutex<mpsc::Receiver<Vec<u8>>>,
    /// Set before the queues close.
    ending: Arc<OnceLock<PeerError>>,
    task: AbortHandle,
    runtime: Handle,
}

impl Peer {
    /// Takes over a link, whose timeout is how long the other side may be silent.
    pub(super) fn new(link: Link) -> Self {
        let (outbox, mut outgoing) = mpsc::channel(QUEUE);
        let (incoming, inbox) = mpsc::channel(QUEUE);
        let ending = Arc::new(OnceLock::new());
        let outcome = ending.clone();
        // A peer that is busy need not read. Only its silence shows that it is gone.
        let (receiver, sender) = link.split(Link::LONGEST_WAIT);
        let task = tokio::spawn(async move {
            let cause = tokio::select! {
                cause = receive_all(receiver, &incoming) => cause,
                cause = send_all(sender, &mut outgoing) => cause,
            };
            outcome.get_or_init(|| cause);
        });
        let (task, runtime) = (task.abort_handle(), Handle::current());
        Self { outbox, inbox: Mutex::new(inbox), ending, task, runtime }
    }

    /// Queues a message.
    pub fn send(&self, message: Vec<u8>) -> Result<(), PeerError> {
        self.outbox.blocking_send(Frame::Data(message)).map_err(|_| self.cause())
    }

    /// Waits for the next message, as long as the other side shows signs of life.
    pub fn receive(&self) -> Result<Vec<u8>, PeerError> {
        self.inbox.blocking_lock().blocking_recv().ok_or_else(|| self.cause())
    }

    /// Why the link has ended, if it has.
    pub fn ending(&self) -> Option<PeerError> {
        self.ending.get().cloned()
    }

    /// Ends the link once the other side has all that was sent.
    pub fn finish(&self) {
        self.end(Signal::Done, Link::LONGEST_WAIT);
    }

    /// Ends the link, and shows `reason` to the other side. It also frees any thread that waits in
    /// another method, which is how to set a deadline.
    pub fn stop(&self, reason: &str) {
        let stopped = PeerError::stopped(reason);
        let signal = Signal::Stop(stopped.to_string());
        self.ending.get_or_init(|| stopped);
        self.end(signal, LAST_WORDS);
    }

    /// The other side hangs up when it reads `signal`. Hanging up first could reset the connection
    /// and lose the last frames.
    fn end(&self, signal: Signal, patience: Duration) {
        let discard = async { while self.inbox.lock().await.recv().await.is_some() {} };
        let both = async { tokio::join!(self.outbox.send(Frame::Message(signal)), discard) };
        let _ = self.runtime.block_on(async { timeout(patience, both).await });
        self.task.abort();
    }

    fn cause(&self) -> PeerError {
        self.ending().unwrap_or(PeerError::Panicked)
    }
}

async fn receive_all(mut link: Link, incoming: &mpsc::Sender<Vec<u8>>) -> PeerError {
    loop {
        match link.receive(Some(0..=DATA_LIMIT)).await {
            Ok(Frame::Data(message)) => drop(incoming.send(message).await),
            Ok(Frame::Message(Signal::Alive)) => {}
            Ok(Frame::Message(Signal::Done)) => return PeerError::Finished,
            Ok(Frame::Message(Signal::Stop(reason))) => return PeerError::stopped(&reason),
            Ok(Frame::Message(_)) => return Error::OUT_OF_PLACE.into(),
            Err(error) => return error.into(),
        }
    }
}

async fn send_all(mut link: Link, outgoing: &mut mpsc::Receiver<Frame<Signal>>) -> PeerError {
    loop {
        let sent = match timeout(HEARTBEAT, outgoing.recv()).await {
            Ok(Some(Frame::Data(message))) => link.send_data(&message).await,
            Ok(Some(Frame::Message(signal))) => link.send(&signal).await,
            Ok(None) => return PeerError::Finished,
            Err(_) => link.send(&Signal::Alive).await,
        };
        match sent {
            Ok(()) => {}
            // The reason may still be on its way in, and receiving notices the loss too.
            Err(Error::Lost(_)) => while outgoing.recv().await.is_some() {},
            Err(error) => return error.into(),
        }
    }
}
