//! A forked child drops its parent's blocking client, and connects again. Like `fork.rs`, the test
//! has this program to itself.

#![cfg(all(unix, feature = "net"))]

use std::io::{self, BufRead, BufReader, Write};
use std::time::Duration;
use std::{panic, process};

use fork::{Fork, fork, waitpid};
use silentwood::net::blocking::{Client, Threads};
use silentwood::net::{
    Catalog, Error, Grant, Limits, Listener, ModelId, Remote, Service, Transport,
};
use silentwood::{Model, Options, Server};

const PATIENCE: Duration = Duration::from_secs(600);

fn model() -> Model {
    Model::load(include_bytes!("../../../fixtures/demo/model.json"), &Options::default()).unwrap()
}

/// Serves in a process of its own until the pipe is dropped, and gives its address.
fn serve() -> (String, io::PipeWriter) {
    let ((told, mut tell), (mut until_closed, open)) = (io::pipe().unwrap(), io::pipe().unwrap());
    if let Fork::Parent(_) = fork().unwrap() {
        drop(tell);
        return (BufReader::new(told).lines().next().unwrap().unwrap(), open);
    }
    drop(open);
    let (id, server) = (ModelId::new("demo", "1").unwrap(), Server::new(&model()).unwrap());
    let catalog = Catalog::new().model(id, server).unwrap().admit(Grant::anyone()).unwrap();
    let mut limits = Limits::default();
    limits.idle_timeout = PATIENCE;
    let service = Service::new(catalog, limits);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(Listener::bind("127.0.0.1:0", Transport::Loopback)).unwrap();
    writeln!(tell, "{}", listener.address()).unwrap();
    runtime.spawn(async move { service.listen(listener).await });
    let _ = io::copy(&mut until_closed, &mut io::sink());
    process::exit(0)
}

#[test]
fn a_child_leaves_its_parents_client_alone_and_computes_on_a_pool_of_its_own() {
    let (address, _serving) = serve();
    let connect = |threads| {
        let remote = Remote::tcp(&address).unwrap().timeout(PATIENCE).retry_for(Duration::ZERO);
        Client::connect(remote, None, threads).unwrap().wait().unwrap()
    };
    let model = model();
    let row = vec![1.5; model.schema().features.len()];
    let scores_rightly = |client: &Client| {
        let mut results = client.score([Ok::<_, ()>(((), row.clone()))].into_iter()).unwrap();
        results.next().unwrap().unwrap().unwrap().1.label == model.predict(&row).label
    };

    let parents = connect(Threads::Global);
    let Fork::Parent(child) = fork().unwrap() else {
        let passes = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let is_refused = matches!(parents.scorer(), Err(Error::Forked));
            drop(parents);
            is_refused && scores_rightly(&connect(Threads::Own(None)))
        }));
        process::exit(if passes.unwrap_or(false) { 0 } else { 1 });
    };
    assert_eq!(waitpid(child).unwrap(), 0);
    assert!(scores_rightly(&parents), "its one connection is as it was");
}
