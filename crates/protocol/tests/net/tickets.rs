//! Tickets are made ahead, serve once, and give way to the ordinary rounds.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use silentwood::estimate;
use silentwood::net::{Error, Grant, Refusal, Remote, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};
use tokio::task::AbortHandle;

use crate::frames::{End, Frame};
use crate::setting::{
    LOANS, PATIENCE, connect, conversation, metric, reach, refusal, rows, service, until,
};

const USAGE: &str = r#"{client="anonymous",model="loans"}"#;

/// Leads to a service that can be changed, and keeps what the client sends while it is told to.
#[derive(Clone)]
struct Tap(Arc<Mutex<Tapped>>);

struct Tapped {
    service: Service,
    connections: Vec<AbortHandle>,
    sent: Option<Vec<u8>>,
}

impl Tap {
    fn to(service: &Service) -> (Remote, Self) {
        let tapped = Tapped { service: service.clone(), connections: Vec::new(), sent: None };
        let tap = Self(Arc::new(Mutex::new(tapped)));
        let dialled = tap.clone();
        let dial = move || {
            let ((near, middle), (onward, far)) = (duplex(1 << 20), duplex(1 << 20));
            let (tap, service) = (dialled.clone(), dialled.0.lock().unwrap().service.clone());
            let task = tokio::spawn(async move {
                let ((mut from, mut back), (mut replies, mut to)) =
                    (tokio::io::split(middle), tokio::io::split(onward));
                let forward = async {
                    let mut bytes = vec![0; 1 << 16];
                    while let Ok(length @ 1..) = from.read(&mut bytes).await {
                        tap.0
                            .lock()
                            .unwrap()
                            .sent
                            .iter_mut()
                            .for_each(|sent| sent.extend(&bytes[..length]));
                        let _ = to.write_all(&bytes[..length]).await;
                    }
                };
                let _ = tokio::join!(
                    forward,
                    tokio::io::copy(&mut replies, &mut back),
                    service.serve(far)
                );
            });
            dialled.0.lock().unwrap().connections.push(task.abort_handle());
            std::future::ready(Ok(near))
        };
        (Remote::dial("the tap", dial).timeout(PATIENCE).tickets(), tap)
    }

    /// Cuts every connection. Later ones lead to `service`.
    fn switch_to(&self, service: &Service) {
        let mut tapped = self.0.lock().unwrap();
        tapped.connections.drain(..).for_each(|connection| connection.abort());
        tapped.service = service.clone();
    }
}

#[tokio::test]
async fn rows_take_tickets_whose_stock_is_refilled_and_charged_only_when_spent() {
    let service = LOANS.service();
    let scorer = connect(reach(&service).tickets()).await;
    let planned = estimate(LOANS.model.manifest()).unwrap().sheet.unwrap();
    let made = scorer.traffic();
    assert_eq!((scorer.tickets_left(), made.query_bytes), (4096, 0));
    assert!(made.ticket_bytes >= planned.bytes as u64);
    assert_eq!(metric(&service, &format!("rows_total{USAGE}")), 0);

    LOANS.serves(&scorer).await;
    let framing = scorer.traffic().query_bytes - planned.bytes_per_ticket as u64;
    assert!(framing < 200, "{framing} bytes more than were planned");

    LOANS.check(&scorer.predict(&rows(2100)).await.unwrap());
    until(|| scorer.traffic().tickets_made == 8192).await;
    assert_eq!((scorer.traffic().ticket_rows, scorer.tickets_left()), (2101, 8192 - 2101));
    for series in ["rows_total", "tickets_spent_total"] {
        assert_eq!(metric(&service, &format!("{series}{USAGE}")), 2101);
    }
}

#[tokio::test]
async fn a_replayed_ticket_is_declined_and_no_other_replica_is_shown_one() {
    let (service, other) =
        (LOANS.service(), service(LOANS.public("1"), |limits| limits.tickets = 0));
    let (remote, tap) = Tap::to(&service);
    let scorer = connect(remote).await;
    tap.0.lock().unwrap().sent = Some(Vec::new());
    LOANS.serves(&scorer).await;

    // The same request and first message again, on a connection with the same keys.
    let sent = tap.0.lock().unwrap().sent.take().unwrap();
    let mut frames = conversation().await.client[..2].to_vec();
    let mut rest = &sent[..];
    for is_data in [false, true] {
        let length = u64::from_le_bytes(rest[8..16].try_into().unwrap()) as usize;
        frames.push(Frame { is_data, payload: rest[20..][..length].to_vec() });
        rest = &rest[20 + length..];
    }
    let mut replay = End::visiting(&service, &frames).await;
    let mut answers = Vec::new();
    for _ in 0..4 {
        answers.push(replay.next().await.unwrap());
    }
    assert_eq!(answers[3].outline(), (8, &[6, 0, 0, 0, 0, 0, 0, 0][..]), "declined");
    assert_eq!(metric(&service, r#"declined_total{reason="spent"}"#), 1);
    assert_eq!(metric(&service, &format!("rows_total{USAGE}")), 1);

    // A lost connection costs the ticket that was sent into it, and the others last.
    tap.switch_to(&service);
    LOANS.serves(&scorer).await;
    assert_eq!((scorer.traffic().ticket_rows, scorer.tickets_left()), (2, 4096 - 3));

    tap.switch_to(&other);
    LOANS.serves(&scorer).await;
    assert_eq!((scorer.traffic().ticket_rows, scorer.tickets_left()), (2, 4096 - 4));
    assert_eq!(metric(&other, r#"declined_total{reason="spent"}"#), 0);
}

#[tokio::test]
async fn a_client_has_only_so_many_tickets_made_and_its_quota_still_holds() {
    let catalog = LOANS.listed("1").admit(Grant::anyone().rows_per_hour(3)).unwrap();
    let service = service(catalog, |_| {});
    let first = connect(reach(&service).tickets()).await;
    let second = connect(reach(&service).tickets()).await;
    assert_eq!([first.tickets_left(), second.tickets_left()], [4096, 0]);
    assert_eq!(metric(&service, r#"declined_total{reason="tickets"}"#), 1);

    LOANS.serves(&second).await;
    LOANS.check(&first.predict(&rows(2)).await.unwrap());
    assert_eq!([first.traffic().ticket_rows, second.traffic().ticket_rows], [2, 0]);
    assert!(matches!(refusal(first.predict(&rows(1)).await), Refusal::Quota { remaining: 0, .. }));
}

#[tokio::test]
async fn a_short_row_costs_no_ticket_and_a_dropped_client_leaves_its_server() {
    let (service, (near, far)) = (LOANS.service(), duplex(1 << 20));
    let serving = tokio::spawn(async move { service.serve(far).await });
    let scorer = connect(Remote::over(near).timeout(PATIENCE).tickets()).await;
    assert!(matches!(scorer.predict(&[vec![1.0]]).await, Err(Error::Protocol(_))));
    LOANS.serves(&scorer).await;
    assert_eq!(scorer.tickets_left(), 4095);
    drop(scorer);
    tokio::time::timeout(Duration::from_secs(60), serving).await.unwrap().unwrap().unwrap();
}
