//! The framing, written a second time from its description, and a relay that passes frames by hand.

use std::io;

use silentwood::net::{Refusal, Remote, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::mpsc;

pub const GREETING: &[u8] = b"SWOD\x01\x00";
pub const HEADER_BYTES: usize = 20;
const WORKING: [u8; 4] = [1, 0, 0, 0];
/// Holds a whole conversation, so that no write waits for a reader.
const BUFFER_BYTES: usize = 64 << 20;

/// The frames that open a connection, `>` from the client and `<` from the server.
pub const WITH_UPLOAD: &str = "><<><>><";
pub const WITH_CACHED_KEYS: &str = "><<><";
/// A query up to its first reply, and from there on.
pub const FIRST_ROUND: &str = ">><";
pub const LATER_ROUNDS: &str = "><><";

#[derive(Clone, PartialEq)]
pub struct Frame {
    pub is_data: bool,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn refusal(refusal: &Refusal) -> Self {
        Self {
            is_data: false,
            payload: bincode::serde::encode_to_vec((0u32, refusal), fixed()).unwrap(),
        }
    }

    fn to_bytes(&self, sequence: usize) -> Vec<u8> {
        let Self { is_data, payload } = self;
        let header =
            (sequence as u32, u32::from(*is_data), payload.len(), crc32fast::hash(payload));
        [&bincode::encode_to_vec(header, fixed()).unwrap(), &payload[..]].concat()
    }

    /// All that a peer without the secret key can tell of it.
    pub fn outline(&self) -> (usize, &[u8]) {
        (self.payload.len(), if self.is_data { &[] } else { &self.payload })
    }
}

pub fn fixed() -> impl bincode::config::Config {
    bincode::config::standard().with_fixed_int_encoding()
}

/// The greeting, then each frame with its header.
pub fn pieces(frames: &[Frame]) -> Vec<Vec<u8>> {
    let numbered = frames.iter().enumerate().map(|(sequence, frame)| frame.to_bytes(sequence));
    std::iter::once(GREETING.to_vec()).chain(numbered).collect()
}

/// The test's end of a connection.
pub struct End {
    stream: DuplexStream,
    sent: usize,
    is_greeted: bool,
}

impl End {
    /// A stream on which `bytes` are waiting, and its other end.
    pub async fn saying(bytes: &[u8]) -> (DuplexStream, Self) {
        let (theirs, mut stream) = duplex(BUFFER_BYTES);
        stream.write_all(bytes).await.unwrap();
        (theirs, Self { stream, sent: 0, is_greeted: false })
    }

    /// Like [`End::saying`], with the end of the stream after the bytes.
    pub async fn saying_only(bytes: &[u8]) -> (DuplexStream, Self) {
        let (theirs, mut end) = Self::saying(bytes).await;
        end.stream.shutdown().await.unwrap();
        (theirs, end)
    }

    /// An end that receives `bytes`.
    pub async fn reading(bytes: &[u8]) -> Self {
        let (stream, other) = Self::saying(bytes).await;
        Self { stream, ..other }
    }

    /// Connects to `service`, and sends it these frames.
    pub async fn visiting(service: &Service, frames: &[Frame]) -> Self {
        let (stream, end) = Self::saying(&pieces(frames).concat()).await;
        let service = service.clone();
        tokio::spawn(async move { service.serve(stream).await });
        Self { sent: frames.len(), ..end }
    }

    pub async fn send(&mut self, frame: &Frame) {
        self.stream.write_all(&frame.to_bytes(self.sent)).await.unwrap();
        self.sent += 1;
    }

    /// The next frame that is no heartbeat, or `None` at the end of the stream.
    pub async fn next(&mut self) -> Option<Frame> {
        if !std::mem::replace(&mut self.is_greeted, true) {
            assert_eq!(self.read(GREETING.len()).await?, GREETING);
        }
        loop {
            let ((_, kind, length, checksum), _): ((u32, u32, usize, u32), _) =
                bincode::decode_from_slice(&self.read(HEADER_BYTES).await?, fixed()).unwrap();
            let payload = self.read(length).await?;
            assert_eq!(crc32fast::hash(&payload), checksum);
            if payload != WORKING {
                return Some(Frame { is_data: kind == 1, payload });
            }
        }
    }

    /// Every frame until the end of the stream.
    pub async fn rest(&mut self) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let Some(frame) = self.next().await {
            frames.push(frame);
        }
        frames
    }

    async fn read(&mut self, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).await.ok().map(|_| bytes)
    }
}

/// What each side has sent.
#[derive(Clone, Default)]
pub struct Conversation {
    pub client: Vec<Frame>,
    pub server: Vec<Frame>,
}

/// One connection, on which nothing moves until the test says so.
pub struct Relay {
    pub client: End,
    pub server: End,
    pub passed: Conversation,
}

impl Relay {
    pub async fn pass(&mut self, directions: &[&str]) {
        for direction in directions.concat().chars() {
            let (from, to, passed) = match direction {
                '>' => (&mut self.client, &mut self.server, &mut self.passed.client),
                _ => (&mut self.server, &mut self.client, &mut self.passed.server),
            };
            let frame = from.next().await.expect("another frame");
            to.send(&frame).await;
            passed.push(frame);
        }
    }
}

/// The connections that a client has opened.
pub struct Switchboard(mpsc::UnboundedReceiver<End>);

impl Switchboard {
    pub fn new() -> (Remote, Self) {
        let (calls, board) = mpsc::unbounded_channel();
        let dial = move || {
            let calls = calls.clone();
            async move {
                let (stream, end) = End::saying(GREETING).await;
                calls
                    .send(end)
                    .map(|()| stream)
                    .map_err(|_| io::ErrorKind::ConnectionRefused.into())
            }
        };
        (Remote::dial("the relay", dial).timeout(crate::setting::PATIENCE), Self(board))
    }

    /// Joins the next connection to `service`, and passes these frames.
    pub async fn join(&mut self, service: &Service, directions: &[&str]) -> Relay {
        let (client, server) = (self.0.recv().await.unwrap(), End::visiting(service, &[]).await);
        let mut relay = Relay { client, server, passed: Conversation::default() };
        relay.pass(directions).await;
        relay
    }
}
