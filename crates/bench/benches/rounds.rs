//! Each role's share of each round, for one row, with empty pools.

use criterion::{BatchSize, Criterion};
use silentwood::{Client, ClientQuery, ClientStep, Server, ServerQuery, ServerStep};
use silentwood_bench::speed::Synthetic;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for leaves in [500, 5000] {
        let forest = Synthetic { leaves, features: 20 };
        let (model, rows) = (forest.model().unwrap(), forest.rows(1));
        let client = Client::new(model.manifest()).unwrap();
        let session = Server::new(&model).unwrap().session(client.evaluation_keys()).unwrap();
        let after = |rounds| {
            let (asking, message) = client.query(&rows).unwrap();
            (0..rounds)
                .fold((asking, session.query(1).unwrap(), message), |state, _| advance(state))
        };

        let mut group = criterion.benchmark_group(format!("{leaves} leaves"));
        group.bench_function("client: query", |bencher| bencher.iter(|| client.query(&rows)));
        for (round, name) in ["compare", "paths", "leaves"].into_iter().enumerate() {
            group.bench_function(format!("server: {name}"), |bencher| {
                let step = |(_, answering, message): State| answering.step(&message);
                bencher.iter_batched(|| after(round), step, BatchSize::PerIteration);
            });
            group.bench_function(format!("client: {name}"), |bencher| {
                let answered = || {
                    let (asking, answering, message) = after(round);
                    let (ServerStep::Continue(_, reply) | ServerStep::Done(reply)) =
                        answering.step(&message).unwrap();
                    (asking, reply)
                };
                bencher.iter_batched(
                    answered,
                    |(asking, reply)| asking.step(&reply),
                    BatchSize::PerIteration,
                );
            });
        }
    }
    criterion.final_summary();
}

/// Both roles, and the client's next message.
type State = (ClientQuery, ServerQuery, Vec<u8>);

fn advance((asking, answering, message): State) -> State {
    let Ok(ServerStep::Continue(answering, reply)) = answering.step(&message) else {
        panic!("the query ended")
    };
    let Ok(ClientStep::Continue(asking, message)) = asking.step(&reply) else {
        panic!("the query ended")
    };
    (asking, answering, message)
}
