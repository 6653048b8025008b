//! A server on a loopback port, and a client that streams rows to it.
//!
//! ```text
//! cargo run --release --example over_tcp -- fixtures/demo/model.json
//! ```

use std::error::Error;

use silentwood::net::{Catalog, Grant, Limits, Listener, ModelId, Remote, Service, Transport};
use silentwood::{Model, Options, Server};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a model file")?;

    // The owner.
    let model = Model::load(&std::fs::read(path)?, &Options::default())?;
    let catalog = Catalog::new()
        .model(ModelId::new("example", "1")?, Server::new(&model)?)?
        .admit(Grant::anyone())?;
    let listener = Listener::bind("127.0.0.1:0", Transport::Loopback).await?;
    let address = listener.address().to_string();
    tokio::spawn(async move { Service::new(catalog, Limits::default()).listen(listener).await });

    // The client.
    let scorer = Remote::tcp(&address)?.connect().await?;
    let features = scorer.manifest().schema().features.len();
    let (rows, mut predictions) = scorer.stream();
    tokio::spawn(async move {
        for number in 0..20 {
            if !rows.send(number, vec![f64::from(number); features]).await {
                break;
            }
        }
    });
    while let Some((number, prediction)) = predictions.next().await? {
        println!("row {number}: {:?}", prediction.margins);
    }
    println!("{:?}", scorer.traffic());
    Ok(())
}
