//! A client gets exactly its quota's rows, and pays for no others.

use silentwood::Prediction;
use silentwood::net::{Refusal, Scorer, Service};

use crate::frames::{End, FIRST_ROUND, Frame, LATER_ROUNDS, WITH_CACHED_KEYS, pieces};
use crate::setting::{
    LOANS, connect, conversation, metric, reach, refusal, relayed, rows, service, until,
};

const CHARGED: &str = "rows_total{client=\"anonymous\",model=\"loans\"}";

fn with_quota(rows: u64) -> Service {
    service(LOANS.public("1"), |limits| limits.rows_per_hour = Some(rows))
}

/// Streams more rows than the quota has.
async fn until_refused(scorer: &Scorer, count: usize) -> (Vec<Prediction>, Refusal) {
    let ((input, mut output), mut found) = (scorer.stream(), Vec::new());
    tokio::spawn(async move {
        for row in rows(count) {
            input.send((), row).await;
        }
    });
    loop {
        match output.next().await {
            Ok(Some(((), prediction))) => found.push(prediction),
            outcome => return (found, refusal(outcome)),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_gets_the_quota_s_rows_in_order_and_then_the_refusal() {
    // Below one batch; within the third, with a last batch that would fit; and on a boundary.
    for (quota, batch, count) in [(3, 8, 8), (7, 3, 10), (4, 1, 9)] {
        let service = with_quota(quota);
        let scorer = connect(reach(&service).batch(batch).in_flight(8)).await;
        let (found, refused) = until_refused(&scorer, count).await;
        LOANS.check(&found);
        assert_eq!([found.len() as u64, metric(&service, CHARGED)], [quota; 2]);
        assert!(matches!(refused, Refusal::Quota { remaining: 0, .. }), "{refused}");
    }
}

#[tokio::test]
async fn a_call_that_would_drop_a_part_of_a_batch_is_not_charged_for_it() {
    let service = with_quota(2);
    let refused = refusal(connect(reach(&service)).await.predict(&rows(3)).await);
    assert!(matches!(refused, Refusal::Quota { remaining: 2, .. }));
}

#[tokio::test]
async fn a_query_that_is_lost_and_repeated_is_charged_once() {
    let service = with_quota(1);
    let (scorer, mut first, mut board) = relayed(&service, |remote| remote).await;
    let relaying = async {
        first.pass(&[FIRST_ROUND]).await;
        drop(first);
        until(|| metric(&service, "open_queries") == 0).await;
        board.join(&service, &[WITH_CACHED_KEYS, FIRST_ROUND, LATER_ROUNDS]).await
    };
    tokio::join!(LOANS.serves(&scorer), relaying);
    assert_eq!((scorer.traffic().retries, metric(&service, CHARGED)), (1, 1));
}

/// Sends this many rounds of a recorded query, hangs up, and counts the replies.
async fn replies_after(service: &Service, rounds: usize) -> usize {
    let frames = conversation().await.client;
    let sent: Vec<Frame> = [&frames[..2], &frames[4..5 + rounds]].concat();
    let (stream, mut end) = End::saying_only(&pieces(&sent).concat()).await;
    let _ = service.serve(stream).await;
    let manifest = 1;
    end.rest().await.iter().filter(|frame| frame.is_data).count() - manifest
}

#[tokio::test]
async fn hanging_up_gives_no_free_scores_and_only_one_quota_of_early_replies() {
    for (rounds, replies) in [(3, [3, 0, 0]), (2, [2, 2, 0]), (1, [1, 1, 0])] {
        let service = with_quota(1);
        connect(reach(&service)).await;
        for expected in replies {
            assert_eq!(replies_after(&service, rounds).await, expected, "{rounds} rounds");
        }
    }
}
