//! Runs of many rows: their order, pipelining, and moving to another replica.

use silentwood::net::Error;

use crate::frames::{FIRST_ROUND, LATER_ROUNDS, WITH_CACHED_KEYS, WITH_UPLOAD};
use crate::setting::{LOANS, Owner, connect, reach, relayed, rows};

#[tokio::test]
async fn batches_of_any_size_come_out_in_order() {
    let scorer = connect(reach(&LOANS.service())).await;
    let count = scorer.manifest().rows_per_query() + 3;
    let predictions = scorer.predict(&rows(count)).await.unwrap();
    assert_eq!(predictions.len(), count);
    LOANS.check(&predictions);
    assert_eq!(scorer.predict(&[]).await.unwrap(), []);

    let too_short = scorer.predict(&[vec![1.0]]).await;
    assert!(matches!(too_short, Err(Error::Protocol(silentwood::Error::RowLength { .. }))));
    LOANS.serves(&scorer).await;
}

#[tokio::test]
async fn later_rows_do_not_wait_for_a_reply_to_earlier_ones() {
    let (service, rows) = (LOANS.service(), rows(3));
    let (scorer, mut first, mut board) =
        relayed(&service, |remote| remote.batch(1).in_flight(3)).await;
    let relaying = async {
        for _ in 0..2 {
            board.join(&service, &[WITH_CACHED_KEYS, FIRST_ROUND, LATER_ROUNDS]).await;
        }
        first.pass(&[FIRST_ROUND, LATER_ROUNDS]).await;
    };
    LOANS.check(&tokio::join!(scorer.predict(&rows), relaying).0.unwrap());
}

#[tokio::test]
async fn a_lost_query_starts_again_elsewhere_with_fresh_randomness() {
    let (scorer, mut first, mut board) = relayed(&LOANS.service(), |remote| remote).await;
    let relaying = async move {
        first.pass(&[FIRST_ROUND, "><"]).await;
        let lost = first.passed.client[5].payload.clone();
        drop(first);
        let second = board.join(&LOANS.service(), &[WITH_UPLOAD, FIRST_ROUND, LATER_ROUNDS]).await;
        let equal = lost.iter().zip(&second.passed.client[5].payload).filter(|(a, b)| a == b);
        assert!(equal.count() < lost.len() / 100);
    };
    tokio::join!(LOANS.serves(&scorer), relaying);
    assert_eq!((scorer.traffic().retries, scorer.traffic().key_uploads), (1, 2));
}

#[tokio::test]
async fn a_replica_with_another_manifest_is_noticed() {
    let (scorer, first, mut board) = relayed(&LOANS.service(), |remote| remote).await;
    drop(first);
    let (other, rows) = (Owner::of("demo/model.json").service(), rows(1));
    let (outcome, _) = tokio::join!(scorer.predict(&rows), board.join(&other, &["><<"]));
    assert!(matches!(outcome, Err(Error::ModelChanged { .. })), "{outcome:?}");
}

#[tokio::test]
async fn the_fewest_keys_are_smaller_and_give_the_same_scores_also_under_the_guard() {
    for guard in [false, true] {
        let mut options = silentwood::Options::default();
        options.guard = guard;
        let file = std::fs::read(crate::setting::fixture("xgb_binary/model.json")).unwrap();
        let model = silentwood::Model::load(&file, &options).unwrap();
        let owner =
            crate::setting::Owner { server: silentwood::Server::new(&model).unwrap(), model };
        let (service, (near, far)) = (owner.service(), tokio::io::duplex(1 << 16));
        tokio::spawn(async move { service.serve(far).await });
        let scorer = silentwood::net::Remote::over(near).fewest_keys().connect().await.unwrap();
        assert!(scorer.traffic().key_bytes < owner.server.key_bytes() as u64);
        owner.check(&scorer.predict(&crate::setting::rows(3)).await.unwrap());
    }
}
