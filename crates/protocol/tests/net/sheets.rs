//! Many rows go on a sheet where that is cheaper and the server takes one.

use silentwood::net::{Error, Grant, Refusal, Scorer};
use silentwood::{Prediction, estimate};

use crate::frames::Frame;
use crate::setting::{LOANS, connect, metric, reach, relayed, rows, service, until};

fn least() -> usize {
    estimate(LOANS.model.manifest()).unwrap().sheet.unwrap().least_rows
}

/// The results of a stream that has all its rows at hand, and how it ended.
async fn stream(scorer: &Scorer, count: usize) -> (Vec<Prediction>, Option<Error>) {
    let (input, mut output) = scorer.stream();
    for (number, row) in rows(count).into_iter().enumerate() {
        assert!(tokio::task::unconstrained(input.send(number, row)).await);
    }
    drop(input);
    let mut found = Vec::new();
    loop {
        match output.next().await {
            Ok(Some((number, prediction))) => {
                assert_eq!(number, found.len());
                found.push(prediction);
            }
            end => return (found, end.err()),
        }
    }
}

#[tokio::test]
async fn a_long_input_takes_sheets_and_its_short_end_ordinary_queries() {
    let service = LOANS.service();
    let scorer = connect(reach(&service)).await;
    let found = scorer.predict(&rows(4096 + 3)).await.unwrap();
    LOANS.check(&found);
    let (traffic, planned) = (scorer.traffic(), estimate(LOANS.model.manifest()).unwrap());
    assert_eq!((found.len(), traffic.sheets, traffic.queries), (4096 + 3, 1, 2));
    assert_eq!(metric(&service, r#"rows_total{client="anonymous",model="loans"}"#), 4096 + 3);

    let beyond = traffic.query_bytes as usize - planned.sheet.unwrap().bytes;
    assert!(beyond < 3 * planned.bytes_per_row, "{beyond} bytes more than were planned");
}

#[tokio::test]
async fn a_quota_gets_a_sheet_of_what_is_left_and_then_refuses() {
    let quota = least() + 1;
    let catalog = LOANS.listed("1").admit(Grant::anyone().rows_per_hour(quota as u64)).unwrap();
    let scorer = connect(reach(&service(catalog, |_| {}))).await;
    let (found, end) = stream(&scorer, quota + 50).await;
    LOANS.check(&found);
    assert_eq!((found.len(), scorer.traffic().sheets), (quota, 1));
    assert!(matches!(end, Some(Error::Refused(Refusal::Quota { remaining: 0, .. }))), "{end:?}");
}

#[tokio::test]
async fn a_tight_quota_takes_ordinary_queries() {
    let catalog = LOANS.listed("1").admit(Grant::anyone().rows_per_hour(20)).unwrap();
    let service = service(catalog, |_| {});
    let scorer = connect(reach(&service)).await;
    let (found, end) = stream(&scorer, least()).await;
    LOANS.check(&found);
    assert_eq!((found.len(), scorer.traffic().sheets), (20, 0));
    assert_eq!(metric(&service, r#"declined_total{reason="quota"}"#), 1);
    assert!(matches!(end, Some(Error::Refused(Refusal::Quota { .. }))), "{end:?}");
}

#[tokio::test]
async fn a_server_without_memory_for_a_sheet_scores_the_rows_in_ordinary_queries() {
    let planned = estimate(LOANS.model.manifest()).unwrap();
    let memory = planned.server_memory_bytes + planned.sheet.unwrap().server_memory_bytes / 2;
    let service = service(LOANS.public("1"), |limits| limits.memory = Some(memory));
    let scorer = connect(reach(&service)).await;
    let found = scorer.predict(&rows(least())).await.unwrap();
    LOANS.check(&found);
    assert_eq!((found.len(), scorer.traffic().sheets), (least(), 0));
    assert_eq!(metric(&service, r#"declined_total{reason="memory"}"#), 1);
}

#[tokio::test]
async fn a_sheet_is_counted_against_the_memory_and_holds_no_single_row_up() {
    let service = LOANS.service();
    let (scorer, mut relay, _board) = relayed(&service, |remote| remote).await;
    let idle = metric(&service, "memory_bytes");
    let long = tokio::spawn(async move { scorer.predict(&rows(least())).await });
    // The request, its admission, the first key and a ciphertext. Then the client stalls.
    relay.pass(&["><>>"]).await;
    let planned = estimate(LOANS.model.manifest()).unwrap().sheet.unwrap().server_memory_bytes;
    assert_eq!(metric(&service, "memory_bytes") - idle, planned as u64);
    LOANS.serves(&connect(reach(&service)).await).await;

    relay.server.send(&Frame { is_data: true, payload: vec![0; 10] }).await;
    assert!(relay.server.next().await == Some(Frame::refusal(&Refusal::Damaged)));
    until(|| metric(&service, "memory_bytes") == idle).await;
    assert_eq!(metric(&service, r#"rows_total{client="anonymous",model="loans"}"#), 1);
    long.abort();
}

#[tokio::test]
async fn a_short_row_among_many_is_an_error_before_any_is_sent() {
    let scorer = connect(reach(&LOANS.service())).await;
    let mut rows = rows(least());
    rows[7].pop();
    let outcome = scorer.predict(&rows).await;
    assert!(matches!(outcome, Err(Error::Protocol(silentwood::Error::RowLength { .. }))));
    assert_eq!(scorer.traffic().query_bytes, 0);
}
