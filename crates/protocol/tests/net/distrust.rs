//! A server that cheats learns nothing from how the client behaves.

use rand::Rng;
use serde_json::{Value, json};
use silentwood::net::{Error, Remote, Scorer};
use silentwood::{Caps, Manifest, ManifestError};
use silentwood_core::plan::Parameters;

use crate::frames::{End, Frame, pieces};
use crate::setting::{KEYS, LOANS, conversation, rows};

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
    let parameters: Parameters = changed(manifest.parameters(), &changes);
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
