//! Frames on a byte stream, with every read and write bounded in size and time.
//!
//! Each side first sends `SWOD` and its wire version as a little-endian `u16`. Frames follow: a
//! [`Header`], then either a bincode message or raw data whose size the receiver already knows.
//! A ciphertext with a flipped bit still decrypts, to a wrong answer, so frames are numbered and
//! carry a checksum. That catches accidents; only TLS stops an attacker on the path.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use bincode::config::{Config, standard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio::io::{empty, join, sink};

use super::Error;

const MAGIC: [u8; 4] = *b"SWOD";
const VERSION: u16 = 1;
const HEADER_BYTES: usize = 20;
const MESSAGE_LIMIT: usize = 64 << 10;
/// A timeout applies to each piece, so that large keys cross a slow link and a trickle does not.
const PIECE_BYTES: usize = 256 << 10;

/// The most that a manifest may take on the wire.
pub(super) const MANIFEST_LIMIT: usize = 16 << 20;
/// How often a server that is computing says so.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(2);
/// No peer may keep this side waiting longer for one thing, however often it says so.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) const OUT_OF_PLACE: Error = Error::Damaged("a frame that does not belong here");

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

#[derive(Serialize, Deserialize)]
struct Header {
    /// Counts from 0 in each direction.
    sequence: u32,
    kind: Kind,
    length: u64,
    /// CRC-32 of the payload.
    checksum: u32,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Message,
    Data,
}

pub(super) enum Frame<M> {
    Message(M),
    Data(Vec<u8>),
}

/// One end of a connection. After an error or a cancelled call, nothing more can be received.
pub(super) struct Link {
    stream: BufStream<Box<dyn Stream>>,
    timeout: Duration,
    frames_sent: u32,
    frames_received: u32,
    bytes: u64,
}

impl Link {
    pub fn new(stream: Box<dyn Stream>, timeout: Duration) -> Self {
        let stream = BufStream::new(stream);
        Self { stream, timeout, frames_sent: 0, frames_received: 0, bytes: 0 }
    }

    /// The bytes that have passed in both directions.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Exchanges greetings. A client sends its token only after this has succeeded.
    pub async fn greet(&mut self) -> Result<(), Error> {
        self.greet_as(MAGIC, VERSION).await
    }

    /// The same for another conversation in these frames.
    pub async fn greet_as(&mut self, magic: [u8; 4], ours: u16) -> Result<(), Error> {
        self.write(&[&magic, &ours.to_le_bytes()]).await?;
        let greeting = self.read(magic.len() + 2).await?;
        match *greeting {
            [.., low, high] if greeting.starts_with(&magic) => {
                match u16::from_le_bytes([low, high]) {
                    theirs if theirs == ours => Ok(()),
                    theirs => Err(Error::WireVersion { ours, theirs }),
                }
            }
            // A TLS alert or handshake record.
            [0x15 | 0x16, 0x03, ..] => Err(Error::PeerUsesTls),
            _ => Err(Error::NotSilentWood),
        }
    }

    /// A link that only receives and one that only sends, with a timeout of its own.
    pub fn split(self, send_timeout: Duration) -> (Self, Self) {
        let (input, output) = tokio::io::split(self.stream);
        let receiver = Self::new(Box::new(join(input, sink())), self.timeout);
        let sender = Self::new(Box::new(join(empty(), output)), send_timeout);
        (
            Self { frames_received: self.frames_received, ..receiver },
            Self { frames_sent: self.frames_sent, ..sender },
        )
    }

    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<(), Error> {
        self.send_frame(Kind::Message, &encode(message)).await
    }

    pub async fn send_data(&mut self, data: &[u8]) -> Result<(), Error> {
        self.send_frame(Kind::Data, data).await
    }

    /// Receives a message, or data if its size is among `data_bytes`.
    pub async fn receive<M: DeserializeOwned>(
        &mut self,
        data_bytes: Option<RangeInclusive<usize>>,
    ) -> Result<Frame<M>, Error> {
        let header: Header = decode(&self.read(HEADER_BYTES).await?)?;
        if header.sequence != self.frames_received {
            return Err(Error::Damaged("a frame out of order"));
        }
        self.frames_received = self.frames_received.wrapping_add(1);

        let allowed = match header.kind {
            Kind::Message => 1..=MESSAGE_LIMIT,
            Kind::Data => data_bytes.ok_or(OUT_OF_PLACE)?,
        };
        let length = usize::try_from(header.length).ok().filter(|length| allowed.contains(length));
        let payload = self.read(length.ok_or(Error::Damaged("a frame of the wrong size"))?).await?;
        if crc32fast::hash(&payload) != header.checksum {
            return Err(Error::Damaged("a frame with a wrong checksum"));
        }
        match header.kind {
            Kind::Message => decode(&payload).map(Frame::Message),
            Kind::Data => Ok(Frame::Data(payload)),
        }
    }

    /// Waits for the next frame to begin. False if the peer left instead, as it may between frames.
    pub async fn has_more(&mut self, patience: Duration) -> Result<bool, Error> {
        let waiting = async { Ok(self.stream.fill_buf().await.is_ok_and(|next| !next.is_empty())) };
        within(patience, waiting).await
    }

    /// Stops sending, and discards input until the peer leaves. Closing a socket that has unread
    /// input resets it, and the peer might never see the last frame.
    pub async fn linger(&mut self) -> io::Result<()> {
        self.stream.shutdown().await?;
        tokio::io::copy_buf(&mut self.stream, &mut sink()).await.map(drop)
    }

    async fn send_frame(&mut self, kind: Kind, payload: &[u8]) -> Result<(), Error> {
        let (length, checksum) = (payload.len() as u64, crc32fast::hash(payload));
        let header = encode(&Header { sequence: self.frames_sent, kind, length, checksum });
        self.frames_sent = self.frames_sent.wrapping_add(1);
        self.write(&[&header, payload]).await
    }

    async fn write(&mut self, parts: &[&[u8]]) -> Result<(), Error> {
        for piece in parts.iter().flat_map(|part| part.chunks(PIECE_BYTES)) {
            transfer(self.timeout, self.stream.write_all(piece)).await?;
            self.bytes += piece.len() as u64;
        }
        transfer(self.timeout, self.stream.flush()).await
    }

    async fn read(&mut self, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; length];
        for piece in bytes.chunks_mut(PIECE_BYTES) {
            self.bytes += transfer(self.timeout, self.stream.read_exact(piece)).await? as u64;
        }
        Ok(bytes)
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Error::Timeout { after: limit }))
}

async fn transfer<T>(limit: Duration, io: impl Future<Output = io::Result<T>>) -> Result<T, Error> {
    within(limit, async { io.await.map_err(Error::from_stream) }).await
}

fn format() -> impl Config {
    standard().with_fixed_int_encoding().with_limit::<MESSAGE_LIMIT>()
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, format()).expect("plain structs and enums always encode")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match bincode::serde::decode_from_slice(bytes, format()) {
        Ok((value, used)) if used == bytes.len() => Ok(value),
        _ => Err(Error::Damaged("a frame that does not decode")),
    }
}
