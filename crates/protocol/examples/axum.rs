//! An axum application that scores its users' rows with somebody else's model.
//!
//! ```text
//! silentwood serve fixtures/demo/model.json --listen 127.0.0.1:7878
//! cargo run --release --example axum -- 127.0.0.1:7878 127.0.0.1:3000
//! curl 127.0.0.1:3000/score --json '[14.5, 28.46, null, 0.077, 0.269]'
//! ```

use std::error::Error;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use silentwood::net::{self, Remote, Scorer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, server, listen] = &arguments[..] else {
        return Err("give the server's address, then the one to listen on".into());
    };
    // One scorer serves all requests: its clones share the keys and the connections.
    let scorer = Remote::tcp(server)?.connect().await?;
    let application = Router::new().route("/score", post(score)).with_state(scorer);
    let listener = tokio::net::TcpListener::bind(listen).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, application).await?)
}

async fn score(
    State(scorer): State<Scorer>,
    Json(cells): Json<Vec<Option<f64>>>,
) -> Result<Json<Vec<f64>>, (StatusCode, String)> {
    let row = cells.into_iter().map(|cell| cell.unwrap_or(f64::NAN)).collect();
    match scorer.predict(&[row]).await {
        Ok(mut predictions) => Ok(Json(predictions.remove(0).margins)),
        Err(net::Error::Protocol(error @ silentwood::Error::RowLength { .. })) => {
            Err((StatusCode::UNPROCESSABLE_ENTITY, error.to_string()))
        }
        Err(error) => Err((StatusCode::BAD_GATEWAY, error.to_string())),
    }
}
