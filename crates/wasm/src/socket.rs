//! Streams over the sockets that JavaScript opens.

use std::io;

use js_sys::{Error, Uint8Array};
use silentwood::net::Remote;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::sync::{mpsc, oneshot};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::spawn_local;

/// The most in one WebSocket message.
const PIECE_BYTES: usize = 256 << 10;

#[wasm_bindgen]
extern "C" {
    /// `Network` of `web/src/socket.ts`.
    #[derive(Clone)]
    pub type Network;

    #[wasm_bindgen(method, catch)]
    fn open(this: &Network, url: &str) -> Result<Socket, JsValue>;

    type Socket;

    #[wasm_bindgen(method, catch)]
    async fn opened(this: &Socket) -> Result<(), JsValue>;

    /// A `Uint8Array`, or nothing at the end.
    #[wasm_bindgen(method)]
    async fn read(this: &Socket) -> JsValue;

    #[wasm_bindgen(method)]
    async fn write(this: &Socket, bytes: Uint8Array);

    #[wasm_bindgen(method)]
    fn close(this: &Socket);
}

type Opened = oneshot::Sender<io::Result<DuplexStream>>;

/// The server at `url`. JavaScript's objects are not `Send`, so a task keeps them, and the client
/// gets one end of a pipe.
pub fn remote(url: String, network: Network) -> Remote {
    let (dial, mut dialled) = mpsc::unbounded_channel::<Opened>();
    let remote = Remote::dial(&url, move || {
        let (opened, stream) = oneshot::channel();
        let _ = dial.send(opened);
        async { stream.await.map_err(io::Error::other)? }
    });
    spawn_local(async move {
        while let Some(opened) = dialled.recv().await {
            match network.open(&url) {
                Ok(socket) => spawn_local(async move {
                    carry(&socket, opened).await;
                    socket.close();
                }),
                Err(error) => _ = opened.send(Err(io_error(&error))),
            }
        }
    });
    remote
}

async fn carry(socket: &Socket, mut opened: Opened) {
    let (near, far) = tokio::io::duplex(PIECE_BYTES);
    tokio::select! {
        () = opened.closed() => return,
        outcome = socket.opened() => {
            let _ = opened.send(outcome.map(|()| near).map_err(|error| io_error(&error)));
        }
    }
    let (mut from_client, mut to_client) = tokio::io::split(far);
    let receive = async {
        while let Ok(bytes) = socket.read().await.dyn_into::<Uint8Array>()
            && to_client.write_all(&bytes.to_vec()).await.is_ok()
        {}
        let _ = to_client.shutdown().await;
        // The client may still be sending, and reads a refusal only after that.
        std::future::pending().await
    };
    let send = async {
        let mut piece = vec![0; PIECE_BYTES];
        while let Ok(length @ 1..) = from_client.read(&mut piece).await {
            socket.write(piece[..length].into()).await;
        }
    };
    tokio::select! {
        () = receive => {}
        () = send => {}
    }
}

fn io_error(error: &JsValue) -> io::Error {
    io::Error::other(
        error.dyn_ref::<Error>().map(|error| String::from(error.message())).unwrap_or_default(),
    )
}
