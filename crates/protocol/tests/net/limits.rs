//! Overload gets a typed refusal, and one client cannot take everything.

use silentwood::net::{Error, Limit, Limits, Listener, Refusal, Remote, Service, Transport};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::frames::{End, Frame, pieces};
use crate::setting::{
    KEYS, LOANS, PATIENCE, connect, conversation, grant, metric, new_keys, reach, refusal, rows,
    service, token, until,
};

#[tokio::test]
async fn connections_are_limited_in_all_and_per_client() {
    let catalog = LOANS.listed("1").admit(grant("acme")).unwrap().admit(grant("bolt")).unwrap();
    let service = service(catalog.admit(grant("crux")).unwrap(), |limits| {
        (limits.connections, limits.connections_per_client) = (2, 1);
    });
    let [acme, bolt, crux] =
        ["acme", "bolt", "crux"].map(|name| reach(&service).token(token(name)));
    let first = connect(acme.clone()).await;
    assert_eq!(refusal(acme.describe().await), Refusal::Busy);
    let _second = connect(bolt).await;
    assert_eq!(refusal(crux.describe().await), Refusal::Busy);

    let patient = crux.retry_for(PATIENCE);
    let make_room = async {
        until(|| metric(&service, "failures_total{reason=\"busy\"}") > 2).await;
        drop(first);
    };
    tokio::join!(patient.describe(), make_room).0.unwrap();
}

#[tokio::test]
async fn a_pipeline_makes_do_with_the_connections_that_it_gets() {
    let service = service(LOANS.public("1"), |limits| limits.connections = 1);
    let scorer = connect(reach(&service).batch(1).in_flight(4).retry_for(PATIENCE)).await;
    LOANS.check(&scorer.predict(&rows(4)).await.unwrap());
    assert!(scorer.traffic().retries > 0);
}

/// Starts a query with cached keys, and leaves it open.
async fn open_query(service: &Service) -> End {
    let frames = conversation().await.client;
    let mut end = End::visiting(service, &[0, 1, 4, 5].map(|at| frames[at].clone())).await;
    for _offer_manifest_and_ready in 0..3 {
        end.next().await;
    }
    end
}

#[tokio::test]
async fn a_greedy_client_leaves_half_of_the_queue_to_others() {
    let service = service(LOANS.public("1"), |limits| limits.queries = 4);
    connect(reach(&service)).await;
    let mut held = Vec::new();
    for _ in 0..2 {
        held.push(open_query(&service).await);
        assert!(held.last_mut().unwrap().next().await.unwrap().is_data);
    }
    assert!(open_query(&service).await.next().await == Some(Frame::refusal(&Refusal::Busy)));
    LOANS.serves(&reach(&service).connect().await.unwrap()).await;
}

#[tokio::test]
async fn a_greedy_client_s_work_does_not_go_before_another_s() {
    let threads = rayon::current_num_threads();
    let backlog = 12 * threads;
    let service = service(LOANS.public("1"), |limits| {
        (limits.queries, limits.connections) = (4 * backlog, 4 * backlog)
    });
    connect(reach(&service)).await;
    let keys = new_keys(&LOANS);
    let modest = LOANS.record(&keys, |remote| remote, &service).await.client;
    let whole_query = |frames: &[Frame]| [0, 1, 4, 5, 6, 7].map(|at| frames[at].clone());

    let (greedy, mut ends) = (conversation().await.client, Vec::new());
    for _ in 0..backlog {
        ends.push(End::visiting(&service, &whole_query(&greedy)).await);
    }
    let mut last = End::visiting(&service, &whole_query(&modest)).await;
    for _offer_manifest_ready_and_replies in 0..6 {
        last.next().await.unwrap();
    }
    // In one queue, its last round would come after that of nearly all the others.
    assert!(metric(&service, "open_queries") as usize >= backlog / 2);
}

#[tokio::test]
async fn keys_are_cached_within_their_bound_and_sent_again_after_eviction() {
    let session = LOANS.server.session(&conversation().await.client[3].payload).unwrap();
    let room_for_one = session.memory_bytes() + LOANS.server.key_bytes();
    let service = service(LOANS.public("1"), |limits| limits.key_memory = room_for_one);
    let uploads = async |keys: &[u8]| {
        until(|| metric(&service, "connections") == 0).await;
        let scorer = reach(&service).connect_with_keys(keys).await.unwrap();
        LOANS.serves(&scorer).await;
        assert!((1..=room_for_one as u64).contains(&metric(&service, "key_memory_bytes")));
        scorer.traffic().key_uploads
    };
    let other = new_keys(&LOANS);
    assert_eq!([uploads(&KEYS).await, uploads(&KEYS).await], [1, 0]);
    assert_eq!([uploads(&other).await, uploads(&KEYS).await], [1, 1]);

    let _in_use = connect(reach(&service)).await;
    assert_eq!(refusal(reach(&service).connect_with_keys(&other).await), Refusal::Busy);
}

#[tokio::test]
async fn silent_sockets_do_not_keep_a_client_out() {
    let service = service(LOANS.public("1"), |limits| limits.connections = 1);
    let listener = Listener::bind("127.0.0.1:0", Transport::Loopback).await.unwrap();
    let address = listener.address();
    tokio::spawn(async move { service.listen(listener).await });
    let mut silent = Vec::new();
    for _ in 0..350 {
        silent.push(TcpStream::connect(address).await.unwrap());
    }
    let remote = Remote::tcp(&address.to_string()).unwrap();
    // Once while the server waits to see if they speak WebSocket, and once after it has greeted them.
    LOANS.serves(&connect(remote.clone()).await).await;
    silent.last_mut().unwrap().read_u8().await.unwrap();
    LOANS.serves(&connect(remote).await).await;
}

#[tokio::test]
async fn plain_tcp_is_not_bound_beyond_loopback_unasked() {
    let outcome = Listener::bind("0.0.0.0:0", Transport::Loopback).await;
    assert!(matches!(outcome, Err(Error::Exposed { .. })));
}

#[tokio::test]
async fn a_new_run_takes_a_connection_from_one_that_has_them_all_even_with_the_same_keys() {
    let other_keys = new_keys(&LOANS);
    for (keys, pin) in [(&other_keys, true), (&*KEYS, false), (&*KEYS, true)] {
        let catalog = LOANS.listed("1").admit(grant("acme")).unwrap();
        let service = service(catalog, |limits| limits.connections_per_client = 2);
        let acme = reach(&service).token(token("acme"));
        let greedy = connect(acme.clone().batch(1).in_flight(2)).await;
        LOANS.check(&greedy.predict(&rows(2)).await.unwrap());
        assert_eq!(metric(&service, "connections"), 2);

        let remote = if pin { acme.version("1") } else { acme };
        let newcomer = remote.retry_for(PATIENCE).connect_with_keys(keys).await.unwrap();
        LOANS.serves(&newcomer).await;
        LOANS.check(&greedy.predict(&rows(2)).await.unwrap());
        assert_eq!(metric(&service, "connections"), 2);
    }
}

#[tokio::test]
async fn a_refusal_names_its_limit_to_a_client_that_asks() {
    let refused = async |adjust: fn(&mut Limits)| {
        let service = service(LOANS.public("1"), adjust);
        let score =
            async |remote: Remote| remote.connect_with_keys(&KEYS).await?.predict(&rows(1)).await;
        [
            refusal(score(reach(&service)).await),
            refusal(score(reach(&service).naming_limits()).await),
        ]
    };
    let full = |limit| [Refusal::Busy, Refusal::Full(limit)];
    let too_small = |limit| [Refusal::Fault, Refusal::TooSmall(limit)];
    assert_eq!(refused(|limits| limits.connections = 0).await, full(Limit::Connections(0)));
    assert_eq!(refused(|limits| limits.queries = 0).await, full(Limit::Queries(0)));
    assert_eq!(refused(|limits| limits.key_memory = 9).await, too_small(Limit::KeyMemory(9)));
    assert_eq!(refused(|limits| limits.memory = Some(9)).await, too_small(Limit::Memory(9)));

    // A server that names none.
    let (stream, _end) =
        End::saying_only(&pieces(&[Frame::refusal(&Refusal::Busy)]).concat()).await;
    assert_eq!(refusal(Remote::over(stream).naming_limits().models().await), Refusal::Busy);
}

#[tokio::test]
async fn a_query_waits_for_the_memory_that_another_holds() {
    let roomy = service(LOANS.public("1"), |limits| limits.memory = Some(1 << 30));
    connect(reach(&roomy)).await;
    let mut held = open_query(&roomy).await;
    held.next().await.unwrap();
    // A sixteenth is for freed polynomials.
    let for_one_query = (metric(&roomy, "memory_bytes") as usize - (1 << 26)) * 16 / 15 + 16;

    let service = service(LOANS.public("1"), |limits| limits.memory = Some(for_one_query));
    let scorer = connect(reach(&service).retry_for(PATIENCE)).await;
    let mut held = open_query(&service).await;
    held.next().await.unwrap();
    let give_way = async {
        until(|| metric(&service, "open_queries") == 2).await;
        assert!(metric(&service, "memory_bytes") <= for_one_query as u64);
        drop(held);
    };
    tokio::join!(LOANS.serves(&scorer), give_way);
}
