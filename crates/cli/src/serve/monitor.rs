//! The HTTP endpoints for a load balancer and for Prometheus.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, anyhow};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use silentwood::net::Service;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::{sleep, timeout};

use super::process;

/// The oldest makes way for a newcomer, so silent peers cannot keep a health check out.
const MOST_CONNECTIONS: usize = 64;
/// For a request and its response, after which the connection is closed.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub struct Monitor {
    socket: TcpListener,
    address: SocketAddr,
}

impl Monitor {
    pub async fn bind(address: &str) -> Result<Self> {
        let socket = TcpListener::bind(address).await.map_err(|cause| {
            anyhow!("cannot listen on {address}: {cause}; choose another --monitor address")
        })?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers until `serving` has ended, and then closes the port.
    pub async fn answer_during(self, service: &Service, serving: impl Future<Output = ()>) {
        tokio::select! {
            () = serving => {}
            never = self.accept(service) => match never {},
        }
    }

    async fn accept(&self, service: &Service) -> Infallible {
        // The service leaves a quarter of the open files to the rest of the process.
        let most = (process::open_files() / 16).clamp(1, MOST_CONNECTIONS);
        let mut open = VecDeque::<JoinHandle<()>>::new();
        loop {
            let Ok((stream, _)) = self.socket.accept().await else {
                sleep(Duration::from_millis(250)).await;
                continue;
            };
            open.retain(|connection| !connection.is_finished());
            if open.len() == most
                && let Some(oldest) = open.pop_front()
            {
                oldest.abort();
                let _ = oldest.await;
            }
            open.push_back(tokio::spawn(converse(stream, service.clone())));
            // A request that has arrived is answered before a crowd behind it can push it out.
            yield_now().await;
        }
    }
}

async fn converse(stream: TcpStream, service: Service) {
    let answer = service_fn(async |request| Ok::<_, Infallible>(respond(&request, &service)));
    let mut http = http1::Builder::new();
    let connection = http.keep_alive(false).max_buf_size(16 << 10);
    // There is nobody to tell of a peer's mistakes.
    let _ = timeout(TIME_LIMIT, connection.serve_connection(TokioIo::new(stream), answer)).await;
}

fn respond<B>(request: &Request<B>, service: &Service) -> Response<String> {
    const TEXT: &str = "text/plain; charset=utf-8";
    const PROMETHEUS: &str = "text/plain; version=0.0.4; charset=utf-8";
    let is_read = [Method::GET, Method::HEAD].contains(request.method());
    let (status, kind, body) = match request.uri().path() {
        "/health" | "/metrics" if !is_read => (StatusCode::METHOD_NOT_ALLOWED, TEXT, String::new()),
        "/health" => match service.health() {
            Ok(()) => (StatusCode::OK, TEXT, "serving\n".to_owned()),
            Err(state) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{state}\n")),
        },
        "/metrics" => (StatusCode::OK, PROMETHEUS, service.metrics()),
        _ => (StatusCode::NOT_FOUND, TEXT, String::new()),
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}
