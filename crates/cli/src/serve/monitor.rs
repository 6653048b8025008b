//! The HTTP endpoints for a load balancer and for Prometheus.

use std::net::SocketAddr;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use silentwood::net::Service;
use tokio::net::TcpListener;

/// Answers in the background, and returns the address that was bound.
pub async fn start(address: &str, service: &Service) -> Result<SocketAddr> {
    let listener = TcpListener::bind(address).await.map_err(|cause| {
        anyhow!("cannot listen on {address}: {cause}; choose another --monitor address")
    })?;
    let bound = listener.local_addr()?;
    let routes = Router::new().route("/health", get(health)).route("/metrics", get(metrics));
    tokio::spawn(axum::serve(listener, routes.with_state(service.clone())).into_future());
    Ok(bound)
}

async fn health(State(service): State<Service>) -> (StatusCode, &'static str) {
    match service.is_draining() {
        false => (StatusCode::OK, "serving\n"),
        true => (StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
    }
}

async fn metrics(State(service): State<Service>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], service.metrics())
}
