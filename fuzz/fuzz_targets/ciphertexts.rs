//! The keys and the six messages of a query, changed, through the state machines and SEAL.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use silentwood::{Client, ClientStep, Model, Options, Server, ServerStep, Session};

static ROLES: LazyLock<(Client, Server, Session)> = LazyLock::new(|| {
    let file = include_bytes!("../../fixtures/xgb_binary/model.json");
    let server = Server::new(&Model::load(file, &Options::default()).unwrap()).unwrap();
    let client = Client::new(server.manifest()).unwrap();
    let session = server.session(client.evaluation_keys()).unwrap();
    (client, server, session)
});

// Which message, where in it, how often to repeat the bytes that go there, and those bytes.
fuzz_target!(|input: (u8, u32, u16, &[u8])| {
    let (target, place, repeats, bytes) = input;
    let (client, server, session) = &*ROLES;
    let change = |number: u8, mut message: Vec<u8>| {
        if number == target % 7 {
            let place = place as usize % message.len();
            let bytes = bytes.iter().cycle().take(bytes.len() * (1 + usize::from(repeats)));
            message[place..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        }
        message
    };
    if target % 7 == 6 {
        return drop(server.session(&change(6, client.evaluation_keys().to_vec())));
    }
    let (mut asking, mut message) = client.query(&[vec![1.0; 4]]).unwrap();
    let mut answering = session.query(1).ok();
    for round in 0..3 {
        let reply;
        (answering, reply) = match answering.unwrap().step(&change(2 * round, message)) {
            Ok(ServerStep::Continue(next, reply)) => (Some(next), reply),
            Ok(ServerStep::Done(reply)) => (None, reply),
            Err(_) => return,
        };
        let Ok(ClientStep::Continue(next, answer)) = asking.step(&change(2 * round + 1, reply))
        else {
            return;
        };
        (asking, message) = (next, answer);
    }
});
