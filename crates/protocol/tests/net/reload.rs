//! Reloading and draining, with queries in flight.

use std::time::Duration;

use silentwood::net::{Error, Refusal, Service};

use crate::frames::{FIRST_ROUND, LATER_ROUNDS, Relay};
use crate::setting::{
    LOANS, Owner, RETRAINED, connect, id, metric, reach, refusal, relayed, rows, service, until,
};

/// Does `change` between two rounds of a query, which must still give the right score.
async fn in_mid_query(
    service: &Service,
    change: impl FnOnce(),
) -> (silentwood::net::Scorer, Relay) {
    let (scorer, mut relay, _) = relayed(service, |remote| remote.retry_for(Duration::ZERO)).await;
    let relaying = async {
        relay.pass(&[FIRST_ROUND]).await;
        change();
        relay.pass(&[LATER_ROUNDS]).await;
    };
    tokio::join!(LOANS.serves(&scorer), relaying);
    (scorer, relay)
}

#[tokio::test]
async fn a_run_keeps_its_version_and_new_runs_get_the_next() {
    let service = LOANS.service();
    let (old, mut relay) =
        in_mid_query(&service, || service.reload(RETRAINED.public("2")).unwrap()).await;
    tokio::join!(LOANS.serves(&old), relay.pass(&[FIRST_ROUND, LATER_ROUNDS]));
    LOANS.serves(&connect(reach(&service).version("1")).await).await;
    let keys_of_one_version = metric(&service, "key_memory_bytes");

    let new = connect(reach(&service)).await;
    RETRAINED.serves(&new).await;
    assert_eq!([old.model(), new.model()], [&id("loans", "1"), &id("loans", "2")]);
    assert_eq!(metric(&service, "model_info{model=\"loans\",version=\"2\"}"), 1);

    // The old version and its keys go with its last run.
    let keys_of_both = metric(&service, "key_memory_bytes");
    drop(relay);
    until(|| metric(&service, "key_memory_bytes") == keys_of_both - keys_of_one_version).await;
    let pinned = reach(&service).version("1").describe().await;
    assert_eq!(refusal(pinned), Refusal::UnknownVersion { current: id("loans", "2") });
}

#[tokio::test]
async fn a_run_whose_version_is_gone_fails_and_does_not_mix() {
    let service = service(LOANS.public("1"), |limits| limits.old_version_timeout = Duration::ZERO);
    let scorer = connect(reach(&service)).await;
    service.reload(RETRAINED.public("2")).unwrap();
    // On the open connection, and then on a new one.
    for _ in 0..2 {
        assert!(matches!(refusal(scorer.predict(&rows(1)).await), Refusal::UnknownVersion { .. }));
    }
}

#[tokio::test]
async fn another_model_under_the_same_version_changes_nothing() {
    let service = LOANS.service();
    let outcome = service.reload(Owner::of("demo/model.json").public("1"));
    assert!(matches!(outcome, Err(Error::InvalidCatalog(text)) if text.contains("new version")));
    LOANS.serves(&connect(reach(&service)).await).await;
}

#[tokio::test]
async fn scores_end_with_the_reload_that_hides_them_and_no_reload_brings_them_back() {
    let service = LOANS.service();
    let old = connect(reach(&service)).await;
    service.reload(Owner::of("version2/model.sw").public("2")).unwrap();
    let pinned = reach(&service).version("1").describe().await;
    assert!(matches!(refusal(pinned), Refusal::UnknownVersion { .. }));
    assert!(matches!(refusal(old.predict(&rows(1)).await), Refusal::UnknownVersion { .. }));
    let outcome = service.reload(LOANS.public("3"));
    assert!(matches!(outcome, Err(Error::InvalidCatalog(text)) if text.contains("only its label")));
}

#[tokio::test]
async fn draining_finishes_the_query_and_refuses_the_rest() {
    let service = LOANS.service();
    let (scorer, mut relay) = in_mid_query(&service, || service.drain()).await;
    let one_row = rows(1);
    let (next, ()) = tokio::join!(scorer.predict(&one_row), relay.pass(&["<"]));
    assert_eq!(refusal(next), Refusal::Draining);
    assert_eq!(refusal(reach(&service).models().await), Refusal::Draining);
}
