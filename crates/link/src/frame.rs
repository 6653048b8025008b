//! Frames on a byte stream, with every read and write bounded in size and time.
//!
//! Each side first sends four bytes that name the conversation, and its version as a little-endian
//! `u16`. Frames follow: a [`Header`], then a bincode message or raw data of an expected size.
//! A ciphertext with a flipped bit still decrypts, to a wrong answer, so frames are numbered and
//! carry a checksum. That catches accidents; only TLS stops an attacker on the path.

use std::io;
use std::ops::RangeInclusive;
use std::time::Duration;

use bincode::config::{Config, standard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};

use crate::error::Error;

const HEADER_BYTES: usize = 20;
const MESSAGE_LIMIT: usize = 64 << 10;
/// A timeout applies to each piece, so that large keys cross a slow link and a trickle does not.
const PIECE_BYTES: usize = 256 << 10;

/// Anything that carries bytes both ways.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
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

/// What a [`Link`] receives.
pub enum Frame<M> {
    /// A value of at most 64 KiB.
    Message(M),
    /// Bytes that the link does not look into.
    Data(Vec<u8>),
}

/// One end of a connection. After an error or a cancelled call, nothing more can be received.
pub struct Link {
    stream: BufStream<Box<dyn Stream>>,
    timeout: Duration,
    frames_sent: u32,
    frames_received: u32,
    bytes: u64,
}

impl Link {
    /// No peer may keep this side waiting longer for one thing, however often it asks for patience.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(3600);

    /// Takes over `stream`. Each 256 KiB that is read or written may take `timeout`.
    pub fn new(stream: Box<dyn Stream>, timeout: Duration) -> Self {
        let stream = BufStream::new(stream);
        Self { stream, timeout, frames_sent: 0, frames_received: 0, bytes: 0 }
    }

    /// The bytes that have passed in both directions.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Exchanges greetings, which must name the same conversation and version. A token is sent only
    /// after this has succeeded.
    pub async fn greet(&mut self, magic: [u8; 4], ours: u16) -> Result<(), Error> {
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
    #[cfg(feature = "party")]
    pub(crate) fn split(self, send_timeout: Duration) -> (Self, Self) {
        use tokio::io::{empty, join, sink};

        let (input, output) = tokio::io::split(self.stream);
        let receiver = Self::new(Box::new(join(input, sink())), self.timeout);
        let sender = Self::new(Box::new(join(empty(), output)), send_timeout);
        (
            Self { frames_received: self.frames_received, ..receiver },
            Self { frames_sent: self.frames_sent, ..sender },
        )
    }

    /// Sends a [`Frame::Message`]. It panics on a type that bincode cannot encode.
    pub async fn send(&mut self, message: &(impl Serialize + Sync)) -> Result<(), Error> {
        self.send_frame(Kind::Message, &encode(message)).await
    }

    /// Sends a [`Frame::Data`].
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
            Kind::Data => data_bytes.ok_or(Error::OUT_OF_PLACE)?,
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
    pub async fn linger(&mut self) -> Result<(), Error> {
        self.stream.shutdown().await.map_err(Error::Lost)?;
        tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink())
            .await
            .map(drop)
            .map_err(Error::Lost)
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

/// Does `work`, or fails with [`Error::Timeout`] after `limit`.
pub async fn within<T, E: From<Error>>(
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    crate::platform::timeout(limit, work).await.map_err(|_| Error::Timeout { after: limit })?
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
