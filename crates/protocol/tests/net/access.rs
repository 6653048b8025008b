//! Who may use which model, and what is counted.

use silentwood::net::{Catalog, Error, Grant, Refusal};

use crate::setting::{
    LOANS, RETRAINED, connect, grant, id, metric, reach, refusal, rows, service, token,
};

fn two_models() -> Catalog {
    LOANS.listed("1").model(id("homes", "7"), RETRAINED.server.clone()).unwrap()
}

#[tokio::test]
async fn a_token_opens_its_own_models_and_no_others() {
    let catalog = two_models().admit(grant("acme").models(["loans"])).unwrap().admit(grant("bolt"));
    let service = service(catalog.unwrap(), |_| {});
    let [acme, bolt, stranger] =
        ["acme", "bolt", "stranger"].map(|name| reach(&service).token(token(name)));
    let (loans, both) = (vec![id("loans", "1")], vec![id("homes", "7"), id("loans", "1")]);

    assert_eq!(refusal(reach(&service).models().await), Refusal::CredentialRequired);
    assert_eq!(refusal(stranger.describe().await), Refusal::UnknownToken);
    assert_eq!(acme.models().await.unwrap(), loans);
    for name in ["homes", "absent"] {
        let refused = refusal(acme.clone().model(name).describe().await);
        assert_eq!(refused, Refusal::UnknownModel { available: loans.clone() });
    }
    let pinned = acme.clone().version("2").describe().await;
    assert_eq!(refusal(pinned), Refusal::UnknownVersion { current: id("loans", "1") });
    assert_eq!(refusal(bolt.describe().await), Refusal::SeveralModels { available: both });

    LOANS.check(&connect(acme).await.predict(&rows(3)).await.unwrap());
    RETRAINED.serves(&connect(bolt.model("homes")).await).await;
    let rows = |client, model| {
        metric(&service, &format!("rows_total{{client=\"{client}\",model=\"{model}\"}}"))
    };
    assert_eq!([rows("acme", "loans"), rows("bolt", "homes"), rows("bolt", "loans")], [3, 1, 0]);
}

#[tokio::test]
async fn a_reload_revokes_even_an_open_connection() {
    let service = service(two_models().admit(grant("acme")).unwrap(), |_| {});
    let acme = reach(&service).token(token("acme"));
    let (loans, homes) =
        (connect(acme.clone().model("loans")).await, connect(acme.model("homes")).await);

    service.reload(two_models().admit(grant("acme").models(["loans"])).unwrap()).unwrap();
    assert!(matches!(refusal(homes.predict(&rows(1)).await), Refusal::UnknownModel { .. }));
    LOANS.serves(&loans).await;

    service.reload(two_models()).unwrap();
    assert_eq!(refusal(loans.predict(&rows(1)).await), Refusal::UnknownToken);
    assert_eq!(refusal(reach(&service).models().await), Refusal::CredentialRequired);
}

#[tokio::test]
async fn a_quota_is_one_client_s_and_outlasts_a_reload() {
    let catalog = || LOANS.listed("1").admit(grant("acme").rows_per_hour(2))?.admit(grant("bolt"));
    let service = service(catalog().unwrap(), |limits| limits.rows_per_hour = Some(1));
    for (client, quota) in [("acme", 2), ("bolt", 1)] {
        let scorer = connect(reach(&service).token(token(client))).await;
        LOANS.check(&scorer.predict(&rows(quota as usize)).await.unwrap());
        service.reload(catalog().unwrap()).unwrap();
        let refused = refusal(scorer.predict(&rows(1)).await);
        assert!(
            matches!(refused, Refusal::Quota { rows_per_hour, remaining: 0, .. } if rows_per_hour == quota)
        );
    }
}

#[test]
fn a_catalog_refuses_to_contradict_itself() {
    let with_acme = || LOANS.listed("1").admit(grant("acme")).unwrap();
    let bolt = || Grant::client("bolt").unwrap();
    for (outcome, problem) in [
        (with_acme().model(id("loans", "2"), LOANS.server.clone()), "two models"),
        (with_acme().admit(grant("acme")), "listed twice"),
        (with_acme().admit(bolt()), "no token or certificate"),
        (with_acme().admit(bolt().token(&token("acme"))), "same credential"),
        (with_acme().admit(grant("bolt").models(["laons"])), "no model \"laons\""),
    ] {
        assert!(matches!(outcome, Err(Error::InvalidCatalog(text)) if text.contains(problem)));
    }
}

#[tokio::test]
async fn debug_output_and_metrics_hold_no_token() {
    let service = service(LOANS.listed("1").admit(grant("acme")).unwrap(), |_| {});
    let scorer = connect(reach(&service).token(token("acme"))).await;
    let shown = format!("{service:?} {scorer:?} {:?} {}", grant("acme"), service.metrics());
    assert!(shown.contains("acme") && !shown.contains("secret of"), "{shown}");
}

#[tokio::test]
async fn revoking_ahead_of_a_reload_takes_away_and_gives_nothing() {
    let before = [grant("acme"), grant("bolt").models(["loans"]), grant("crux")];
    let service =
        service(before.iter().cloned().try_fold(two_models(), Catalog::admit).unwrap(), |_| {});
    assert!(!service.revoke(&before));
    assert!(!service.revoke(&[grant("acme"), Grant::client("bolt").unwrap()]), "no credential");

    let rotated = Grant::client("acme").unwrap().token(&token("rotated")).models(["homes"]);
    assert!(service.revoke(&[rotated, grant("bolt"), grant("newcomer"), Grant::anyone()]));
    let models = async |name| reach(&service).token(token(name)).models().await;
    assert_eq!(models("rotated").await.unwrap(), [id("homes", "7")]);
    assert_eq!(models("bolt").await.unwrap(), [id("loans", "1")]);
    for name in ["acme", "crux", "newcomer"] {
        assert_eq!(refusal(models(name).await), Refusal::UnknownToken);
    }
    assert_eq!(refusal(reach(&service).models().await), Refusal::CredentialRequired);
}
