//! A stream inside WebSocket's binary messages, whose bounds mean nothing.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use http::StatusCode;
use http::header::ORIGIN;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, ReadBuf};
use tokio_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Bytes, Error as WebSocketError, Message};
use tokio_tungstenite::{WebSocketStream, accept_hdr_async, client_async_with_config};

use crate::error::Error;
use crate::frame::Stream;
use crate::url::{Origin, Url};

/// The most that a message may hold. All is sent in smaller ones, which gateways pass too.
const MESSAGE_LIMIT: usize = 1 << 20;
const SENT_BYTES: usize = 60 << 10;
/// A client that says nothing for so long is waiting for a greeting, and not sending HTTP.
const FIRST_WAIT: Duration = Duration::from_secs(3);
const NOT_A_PAGE: &str = "HTTP/1.1 426 Upgrade Required\r\nupgrade: websocket\r\nconnection: close\r\n\
    content-type: text/plain\r\ncontent-length: 38\r\n\r\nThis port takes SilentWood's clients.\n";

struct Tunnel {
    socket: WebSocketStream<Box<dyn Stream>>,
    unread: Bytes,
}

/// The stream inside `stream` if that starts with HTTP, or else `stream` itself. The caller bounds
/// the time.
///
/// A browser always names its page's origin, which must be one of `origins`. Other clients name
/// none, and could name any.
pub async fn accept_websocket(
    stream: Box<dyn Stream>,
    origins: &[Origin],
) -> Result<Box<dyn Stream>, Error> {
    let mut stream = BufReader::new(stream);
    let start = tokio::time::timeout(FIRST_WAIT, stream.fill_buf()).await.unwrap_or(Ok(&[]));
    if !start.map_err(Error::from_stream)?.starts_with(b"G") {
        return Ok(Box::new(stream));
    }
    let mut foreign = None;
    #[allow(clippy::result_large_err, reason = "tungstenite fixes the type")]
    let check = |request: &Request, response| {
        let named = request.headers().get_all(ORIGIN).iter();
        let mut named = named.map(|origin| String::from_utf8_lossy(origin.as_bytes()));
        let is_listed = |origin: &str| origin.parse().is_ok_and(|origin| origins.contains(&origin));
        foreign = named
            .find(|origin| !is_listed(origin))
            .map(|origin| origin.chars().take(100).collect());
        let mut refusal = ErrorResponse::new(None);
        *refusal.status_mut() = StatusCode::FORBIDDEN;
        if foreign.is_some() { Err(refusal) } else { Ok(response) }
    };
    // The handshake only borrows the stream, so that a request for a page can still be answered.
    if accept_hdr_async(&mut stream, check).await.is_ok() {
        let stream: Box<dyn Stream> = Box::new(stream);
        let socket = WebSocketStream::from_raw_socket(stream, Role::Server, Some(config())).await;
        return Ok(Box::new(Tunnel { socket, unread: Bytes::new() }));
    }
    if foreign.is_none() {
        let _ = stream.write_all(NOT_A_PAGE.as_bytes()).await;
    }
    let _ = stream.shutdown().await;
    Err(foreign.map_or(Error::NotSilentWood, |origin| Error::ForeignOrigin { origin }))
}

pub(crate) async fn connect(url: &Url, stream: Box<dyn Stream>) -> io::Result<Box<dyn Stream>> {
    let (socket, _) =
        client_async_with_config(&url.uri, stream, Some(config())).await.map_err(lost)?;
    Ok(Box::new(Tunnel { socket, unread: Bytes::new() }))
}

fn config() -> WebSocketConfig {
    // Without the last, the answers to a peer that pings and never reads would pile up.
    WebSocketConfig::default()
        .max_message_size(Some(MESSAGE_LIMIT))
        .max_frame_size(Some(MESSAGE_LIMIT))
        .max_write_buffer_size(MESSAGE_LIMIT)
}

fn lost(error: WebSocketError) -> io::Error {
    match error {
        WebSocketError::Io(error) => error,
        other => io::Error::other(other),
    }
}

impl AsyncRead for Tunnel {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            match ready!(self.socket.poll_next_unpin(context)).transpose().map_err(lost)? {
                None | Some(Message::Close(_)) => return Poll::Ready(Ok(())),
                Some(Message::Binary(bytes)) if !bytes.is_empty() => self.unread = bytes,
                Some(Message::Text(_)) => {
                    return Poll::Ready(Err(io::Error::other("it sent text")));
                }
                // Yields, so that a flood of pings keeps neither others nor a timeout waiting.
                Some(_) => {
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        let length = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Tunnel {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.socket.poll_ready_unpin(context)).map_err(lost)?;
        let piece = &bytes[..bytes.len().min(SENT_BYTES)];
        self.socket.start_send_unpin(Message::binary(piece.to_vec())).map_err(lost)?;
        Poll::Ready(Ok(piece.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_flush_unpin(context).map_err(lost)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_close_unpin(context).map_err(lost)
    }
}
