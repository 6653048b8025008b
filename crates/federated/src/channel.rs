//! The way to one other party.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

/// Whole messages to and from one peer, in order. Both calls block.
///
/// The algorithms never have two peers send to each other at once, so `send` may wait for the
/// peer's `receive`.
pub trait Channel: Send {
    /// Sends one message.
    fn send(&mut self, message: &[u8]) -> io::Result<()>;

    /// The next message. One of more than `most` bytes is an error, found before it is stored.
    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>>;
}

impl<C: Channel + ?Sized> Channel for &mut C {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        (**self).send(message)
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        (**self).receive(most)
    }
}

/// A channel between two threads. Dropping one end fails the other's calls.
#[derive(Debug)]
pub struct MemoryChannel {
    outgoing: SyncSender<Vec<u8>>,
    incoming: Receiver<Vec<u8>>,
}

impl MemoryChannel {
    /// Both ends. They hold no message back, so what works on them works on any socket.
    pub fn pair() -> (Self, Self) {
        let ((to_second, from_first), (to_first, from_second)) = (sync_channel(0), sync_channel(0));
        (
            Self { outgoing: to_second, incoming: from_second },
            Self { outgoing: to_first, incoming: from_first },
        )
    }
}

impl Channel for MemoryChannel {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.outgoing.send(message.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn receive(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let message = self.incoming.recv().map_err(|_| io::ErrorKind::UnexpectedEof)?;
        if message.len() > most {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is too long"));
        }
        Ok(message)
    }
}
