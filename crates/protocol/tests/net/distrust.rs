//! A server that cheats learns nothing from how the client behaves.

use std::task::Poll;
use std::time::Duration;

use rand::Rng;
use serde_json::{Value, json};
use silentwood::binding::{Cell, Table};
use silentwood::net::blocking::{Client, Threads};
use silentwood::net::{Error, Remote, Scorer};
use silentwood::{Caps, Manifest, ManifestError, ManifestHash};
use silentwood_core::layout::{Parameters, parameters_of};

use crate::frames::{End, Frame, pieces};
use crate::setting::{KEYS, LOANS, conversation, reach, rows};

/// Overwrites the ciphertexts of a message, and keeps its form.
pub fn overwrite_ciphertexts(message: &mut [u8], mut fill: impl FnMut(&mut [u8])) {
    let mut rest = &mut message[18..];
    while let Some((length, after)) = rest.split_first_chunk_mut() {
        let ciphertext;
        (ciphertext, rest) = after.split_at_mut(u64::from_le_bytes(*length) as usize);
        fill(ciphertext);
    }
}

/// What a client sends in a run of three queries, when `forge` makes each reply's ciphertexts.
async fn behaviour(mut forge: impl FnMut(&mut [u8])) -> (Vec<Frame>, Vec<f64>) {
    let mut frames = conversation().await.server;
    let replies = frames.split_off(4);
    for mut reply in replies.iter().cycle().take(3 * replies.len()).cloned() {
        overwrite_ciphertexts(&mut reply.payload, &mut forge);
        frames.push(reply);
    }
    let (stream, mut end) = End::saying_only(&pieces(&frames).concat()).await;
    let scorer = Remote::over(stream).batch(1).connect_with_keys(&KEYS).await.unwrap();
    let predictions = scorer.predict(&rows(3)).await.unwrap();
    drop(scorer);
    (end.rest().await, predictions.iter().map(|prediction| prediction.margins[0]).collect())
}

#[tokio::test]
async fn forged_replies_change_nothing_that_the_server_sees() {
    let (honest, scores) = behaviour(|_| {}).await;
    let forgeries: [fn(&mut [u8]); 4] = [
        // Decrypts to zero in every slot: all coins and all leaves at once.
        |ciphertext| ciphertext.fill(0),
        // Decrypts to no zeros, or to a few in impossible places.
        |ciphertext| rand::rng().fill_bytes(ciphertext),
        |ciphertext| ciphertext.fill(0xa5),
        // The classic probe for one coefficient of the secret key.
        |ciphertext| {
            ciphertext.fill(0);
            *ciphertext.last_mut().unwrap() = 0x40;
        },
    ];
    for forge in forgeries {
        let (sent, forged_scores) = behaviour(forge).await;
        assert!(sent.iter().map(Frame::outline).eq(honest.iter().map(Frame::outline)));
        assert_ne!(forged_scores, scores);
    }
}

/// Connects to a server whose manifest has these changes to its caps and parameters.
async fn offered(changes: Value) -> Result<Scorer, Error> {
    fn changed<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T, changes: &Value) -> T {
        let mut fields = json!(value);
        for (name, field) in fields.as_object_mut().unwrap() {
            *field = changes.get(name).unwrap_or(field).clone();
        }
        serde_json::from_value(fields).unwrap()
    }
    let manifest: &Manifest = LOANS.model.manifest();
    let caps: Caps = changed(manifest.caps(), &changes);
    let parameters: Parameters = changed(parameters_of(manifest), &changes);
    let contents = (1u16, manifest.schema(), caps, parameters);

    let mut frames = conversation().await.server;
    frames[1].payload =
        bincode::serde::encode_to_vec(contents, bincode::config::standard()).unwrap();
    let (stream, mut end) = End::saying_only(&pieces(&frames).concat()).await;
    let outcome = Remote::over(stream).connect().await;
    if outcome.is_err() {
        assert_eq!(end.rest().await.len(), 1, "no keys follow the first request");
    }
    outcome
}

#[tokio::test]
async fn weak_parameters_and_exhausting_manifests_are_refused() {
    offered(json!({})).await.unwrap();
    let weak = offered(json!({ "primes": 5, "path_primes": 5, "prime_bits": 40 })).await;
    assert!(matches!(weak, Err(Error::Manifest(ManifestError::Insecure))), "{weak:?}");
    let small_ring = offered(json!({ "degree": 1024 })).await;
    assert!(
        matches!(small_ring, Err(Error::Manifest(ManifestError::Invalid { .. }))),
        "{small_ring:?}"
    );
    let long = offered(json!({ "shards": 2048, "limbs": 3 })).await;
    assert!(matches!(long, Err(Error::Manifest(ManifestError::TooLarge { .. }))), "{long:?}");

    let many_primes = json!({
        "degree": 32768, "limbs": 3, "prime_bits": 36, "primes": 23, "path_primes": 23,
        "leaves_per_shard": 32768, "compare_lanes": 1, "path_lanes": 1, "path_width": 64,
    });
    let heavy = offered(many_primes).await;
    assert!(matches!(heavy, Err(Error::Manifest(ManifestError::Invalid { .. }))), "{heavy:?}");
}

#[tokio::test]
async fn an_offer_of_another_model_than_the_pinned_one_is_refused() {
    let bytes = pieces(&conversation().await.server).concat();
    let pins: [fn(Remote) -> Remote; 2] =
        [|remote| remote.version("2"), |remote| remote.model("homes")];
    for pin in pins {
        let (stream, _end) = End::saying_only(&bytes).await;
        assert!(matches!(pin(Remote::over(stream)).describe().await, Err(Error::Damaged(_))));
    }
}

/// A server that declares `age` as the categories 0 to `oldest`, and replies to four queries.
async fn forging_the_schema(oldest: u32) -> (Remote, End) {
    let manifest: &Manifest = LOANS.model.manifest();
    let mut schema = json!(manifest.schema());
    let names: Vec<_> = (0..=oldest).map(|age| age.to_string()).collect();
    schema["features"][0]["categories"] = json!({ "names": names, "unseen": "Refused" });
    let schema: silentwood::Schema = serde_json::from_value(schema).unwrap();
    let honest = manifest.to_bytes();
    let encoded =
        |schema| bincode::serde::encode_to_vec((1u16, schema), bincode::config::standard());
    let after_schema = &honest[encoded(manifest.schema()).unwrap().len()..];

    let mut frames = conversation().await.server;
    frames[1].payload = [&encoded(&schema).unwrap(), after_schema].concat();
    let replies = frames.split_off(4);
    frames.extend(replies.iter().cycle().take(4 * replies.len()).cloned());
    let (stream, end) = End::saying_only(&pieces(&frames).concat()).await;
    (Remote::over(stream).batch(1), end)
}

fn ages(manifest: &Manifest) -> Table {
    let mut table = Table::positional(manifest.schema(), 4).unwrap();
    for age in [70, 20, 64, 65] {
        table.push(&[Cell::Integer(age), Cell::Missing, Cell::Missing, Cell::Missing]);
    }
    table
}

#[tokio::test]
async fn a_forged_schema_changes_nothing_that_the_server_sees() {
    let mut seen = Vec::new();
    for (oldest, readable) in [(99, [true; 4]), (64, [false, true, true, false]), (0, [false; 4])] {
        let (remote, mut end) = forging_the_schema(oldest).await;
        let scorer = remote.connect_with_keys(&KEYS).await.unwrap();
        let results = scorer.predict_table(&ages(scorer.manifest())).await.unwrap();
        assert!(results.iter().map(Result::is_ok).eq(readable));
        drop(scorer);
        seen.push(end.rest().await);

        let (remote, mut end) = forging_the_schema(oldest).await;
        let blocking = move || {
            let client =
                Client::connect(remote, Some(&KEYS), Threads::Own(None)).unwrap().wait().unwrap();
            let results = client.predict_table(&ages(client.scorer().unwrap().manifest())).unwrap();
            assert!(results.map(|result| result.unwrap().is_ok()).eq(readable));
        };
        tokio::task::spawn_blocking(blocking).await.unwrap();
        seen.push(end.rest().await);
    }
    for frames in &seen {
        assert!(frames.iter().map(Frame::outline).eq(seen[0].iter().map(Frame::outline)));
    }
}

#[tokio::test]
async fn a_pinned_manifest_admits_no_other_and_nothing_is_sent_for_it() {
    let pinned = ManifestHash::of(LOANS.model.manifest());
    let (remote, mut end) = forging_the_schema(64).await;
    let outcome = remote.manifest_hash(pinned.clone()).connect().await;
    assert!(matches!(outcome, Err(Error::OtherManifest { .. })), "{outcome:?}");
    assert_eq!(end.rest().await.len(), 1, "no keys follow the first request");

    let (remote, _end) = forging_the_schema(64).await;
    assert!(remote.manifest_hash(pinned.clone()).describe().await.is_err());
    let reparsed = pinned.to_string().to_uppercase().parse().unwrap();
    reach(&LOANS.service()).manifest_hash(reparsed).describe().await.unwrap();
}

#[test]
fn rows_that_are_slow_to_read_do_not_change_the_size_of_a_query() {
    let remote = reach(&LOANS.service()).batch(3);
    let client = Client::connect(remote, Some(&KEYS), Threads::Global).unwrap().wait().unwrap();
    let (go, gate) = std::sync::mpsc::channel();
    let slow = rows(3).into_iter().map(move |row| gate.recv().map(|()| ((), row)));
    let mut results = client.score(slow).unwrap();
    for _ in 0..3 {
        assert!(matches!(results.next_within(Duration::from_millis(30)), Poll::Pending));
        go.send(()).unwrap();
    }
    LOANS.check(&Vec::from_iter(results.map(|result| result.unwrap().unwrap().1)));
    assert_eq!(client.scorer().unwrap().traffic().queries, 1);
}

#[test]
fn a_client_can_stop_waiting_for_a_silent_server() {
    let (stream, _silent) = tokio::io::duplex(64);
    let connecting = Client::connect(Remote::over(stream), None, Threads::Global).unwrap();
    let stop = || Err(Box::<dyn std::error::Error>::from("interrupted"));
    let outcome = connecting.wait_checking(Duration::from_millis(1), stop);
    assert_eq!(outcome.unwrap_err().to_string(), "interrupted");
}
