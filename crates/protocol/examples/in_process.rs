//! Both roles in one process, through the state machines alone. Carry the byte strings over any
//! transport you like.
//!
//! ```text
//! cargo run --release --example in_process -- fixtures/demo/model.json
//! ```

use std::error::Error;

use silentwood::{Client, ClientStep, Manifest, Model, Options, Server, ServerStep};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of a model file")?;
    let server = Server::new(&Model::load(&std::fs::read(path)?, &Options::default())?)?;

    // Once per client: the manifest goes one way, and the evaluation keys the other.
    let manifest = Manifest::from_bytes(&server.manifest().to_bytes())?;
    let client = Client::new(&manifest)?;
    let session = server.session(client.evaluation_keys())?;

    let row = vec![1.0; manifest.schema().features.len()];
    let (mut asking, mut message) = client.query(&[row])?;
    let mut answering = Some(session.query(1)?);
    while let Some(query) = answering {
        let reply;
        (answering, reply) = match query.step(&message)? {
            ServerStep::Continue(next, reply) => (Some(next), reply),
            ServerStep::Done(reply) => (None, reply),
        };
        println!("{} bytes sent, {} received", message.len(), reply.len());
        (asking, message) = match asking.step(&reply)? {
            ClientStep::Continue(next, message) => (next, message),
            ClientStep::Done(predictions) => {
                println!("margins: {:?}", predictions[0].margins);
                break;
            }
        };
    }
    Ok(())
}
