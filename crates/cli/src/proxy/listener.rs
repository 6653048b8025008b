//! Accepts callers' connections, up to a limit.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::{sleep, timeout};

use super::{Proxy, endpoints};
use crate::signals;

/// The most that a request's line and headers may take.
const HEAD_BYTES: usize = 64 << 10;

/// A clone is held while a whole request waits for its results.
pub type Busy = Arc<()>;

struct Caller {
    task: JoinHandle<()>,
    busy: std::sync::Weak<()>,
}

impl Caller {
    fn is_busy(&self) -> bool {
        self.busy.strong_count() > 1
    }
}

/// Serves until `stop` is set and the requests under way are answered.
pub async fn run(socket: TcpListener, proxy: Arc<Proxy>, stop: &AtomicBool) {
    let mut open = VecDeque::<Caller>::new();
    while !stop.load(SeqCst) {
        let stream = match timeout(signals::POLL, socket.accept()).await {
            Ok(Ok((stream, _))) => stream,
            Ok(Err(_)) => {
                sleep(signals::POLL).await;
                continue;
            }
            Err(_) => continue,
        };
        open.retain(|caller| !caller.task.is_finished());
        if open.len() >= proxy.limits.max_connections.get() {
            // The oldest that is idle or slow makes way. If none is, the newcomer is turned away.
            let Some(oldest) = open.iter().position(|caller| !caller.is_busy()) else { continue };
            open.remove(oldest).inspect(|caller| caller.task.abort());
        }
        let busy = Busy::default();
        open.push_back(Caller {
            busy: Arc::downgrade(&busy),
            task: tokio::spawn(converse(stream, proxy.clone(), busy)),
        });
        // A request that has arrived is taken before a crowd behind it can push it out.
        yield_now().await;
    }
    drop(socket);
    // The last pause lets the last answers out.
    while {
        let was_busy = open.iter().any(Caller::is_busy);
        sleep(signals::POLL).await;
        was_busy
    } {}
}

async fn converse(stream: TcpStream, proxy: Arc<Proxy>, busy: Busy) {
    let _ = stream.set_nodelay(true);
    let answer = service_fn(async |request| {
        Ok::<_, Infallible>(endpoints::respond(&proxy, request, &busy).await)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(proxy.limits.request_timeout);
    // There is nobody to tell of a caller's mistakes in HTTP itself.
    let _ = http.max_buf_size(HEAD_BYTES).serve_connection(TokioIo::new(stream), answer).await;
}
