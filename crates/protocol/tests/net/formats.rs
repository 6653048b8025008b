//! Frames and files of each released version, which every later build must read.
//!
//! The compiled model fixes its caps, so none of this depends on what the planner would choose now.
//! To stay small, the recorded evaluation keys are zeros, and blocks of zeros are not stored.

use std::fs;
use std::sync::LazyLock;

use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};
use silentwood::internals::with_new_evaluation_keys;
use silentwood::net::{Refusal, Remote, Service};
use silentwood::{Client, Model, Options, Reveal};

use crate::distrust::overwrite_ciphertexts;
use crate::frames::{End, FIRST_ROUND, Frame, LATER_ROUNDS, Switchboard, WITH_UPLOAD, pieces};
use crate::setting::{LOANS, Owner, fixture, grant, id, new_keys, refusal, rows, service, token};

const BLOCK_BYTES: usize = 256;
static COMPILED: LazyLock<Owner> = LazyLock::new(|| Owner::of("version1/model.sw"));
static LABELS: LazyLock<Owner> = LazyLock::new(|| Owner::of("version2/model.sw"));

fn recorded_service() -> Service {
    service(COMPILED.listed("1").admit(grant("acme")).unwrap(), |_| {})
}

fn as_recorded(remote: Remote) -> Remote {
    remote.token(token("acme")).model("loans").version("1")
}

fn refusals() -> [Refusal; 13] {
    let available = vec![id("homes", "2"), id("loans", "1")];
    [
        Refusal::CredentialRequired,
        Refusal::UnknownToken,
        Refusal::UnknownCertificate,
        Refusal::UnknownModel { available: available.clone() },
        Refusal::SeveralModels { available },
        Refusal::UnknownVersion { current: id("loans", "1") },
        Refusal::Quota { rows_per_hour: 3, remaining: 2, renews_in_seconds: 1 },
        Refusal::Busy,
        Refusal::Draining,
        Refusal::TimedOut,
        Refusal::Damaged,
        Refusal::Invalid,
        Refusal::Fault,
    ]
}

fn store(name: &str, bytes: &[u8]) {
    let block = |block: &[u8]| (block != [0; BLOCK_BYTES]).then(|| ByteBuf::from(block));
    let blocks: Vec<_> = bytes.chunks(BLOCK_BYTES).map(block).collect();
    let stored = bincode::serde::encode_to_vec(blocks, bincode::config::standard()).unwrap();
    fs::write(fixture(name), stored).unwrap();
}

fn load(name: &str) -> Vec<u8> {
    let stored = fs::read(fixture(name)).unwrap();
    let (blocks, _): (Vec<Option<ByteBuf>>, _) =
        bincode::serde::decode_from_slice(&stored, bincode::config::standard()).unwrap();
    blocks
        .into_iter()
        .flat_map(|block| block.map_or(vec![0; BLOCK_BYTES], ByteBuf::into_vec))
        .collect()
}

async fn frames(name: &str) -> Vec<Frame> {
    End::reading(&load(name)).await.rest().await
}

/// In a key file, and in the frames of the client that uploaded them.
fn blank_evaluation_keys(keys: &mut Vec<u8>, sent: &mut [Frame]) {
    let upload = &mut sent[3].payload;
    overwrite_ciphertexts(upload, |key| key.fill(0));
    keys.truncate(keys.len() - upload.len() - 32);
    keys.extend(&*upload);
    keys.extend(Sha256::digest(&keys));
    let digest = Sha256::digest(upload);
    sent[1].payload[4..].copy_from_slice(&digest);
}

/// Never run this again once the formats are released.
#[tokio::test]
#[ignore = "it replaces the fixtures"]
async fn record_version_1() {
    fs::create_dir_all(fixture("version1")).unwrap();
    fs::write(fixture("version1/model.sw"), LOANS.model.compile()).unwrap();
    let (service, mut keys) = (recorded_service(), new_keys(&COMPILED));
    let mut query = COMPILED.record(&keys, as_recorded, &service).await;

    blank_evaluation_keys(&mut keys, &mut query.client);
    store("version1/keys.sparse", &keys);

    let (remote, mut board) = Switchboard::new();
    let remote = as_recorded(remote);
    let list = tokio::join!(remote.models(), board.join(&service, &["><"])).1.passed;
    for (name, frames) in [
        ("version1/query-client.sparse", query.client),
        ("version1/query-server.sparse", query.server),
        ("version1/list-client.sparse", list.client),
        ("version1/list-server.sparse", list.server),
        ("version1/refusals.sparse", refusals().iter().map(Frame::refusal).collect()),
    ] {
        store(name, &pieces(&frames).concat());
    }
}

/// Nor this. The client's ciphertexts are zeros too.
#[tokio::test]
#[ignore = "it replaces the fixtures"]
async fn record_version_2() {
    let mut options = Options::default();
    options.reveal = Some(Reveal::Label);
    let model = Model::load(&fs::read(fixture("xgb_multiclass/model.json")).unwrap(), &options);
    fs::create_dir_all(fixture("version2")).unwrap();
    fs::write(fixture("version2/model.sw"), model.unwrap().compile()).unwrap();

    let ((remote, mut board), mut keys) = (Switchboard::new(), new_keys(&LABELS));
    let client = async { remote.connect_with_keys(&keys).await?.predict(&label_rows()).await };
    let service = LABELS.service();
    let relay = board.join(&service, &[WITH_UPLOAD, FIRST_ROUND, LATER_ROUNDS, LATER_ROUNDS]);
    let mut query = tokio::join!(client, relay).1.passed;
    blank_evaluation_keys(&mut keys, &mut query.client);
    for frame in &mut query.client[5..] {
        overwrite_ciphertexts(&mut frame.payload, |ciphertext| ciphertext.fill(0));
    }
    store("version2/keys.sparse", &keys);
    store("version2/query-client.sparse", &pieces(&query.client).concat());
    store("version2/query-server.sparse", &pieces(&query.server).concat());
}

/// Two rows of different classes.
fn label_rows() -> Vec<Vec<f64>> {
    let mut rows = rows(20);
    rows.dedup_by_key(|row| LABELS.model.predict(row).label);
    rows[..2].to_vec()
}

#[tokio::test]
async fn both_sides_read_an_old_query_for_labels() {
    let recorded = ["client", "server"].map(|side| format!("version2/query-{side}.sparse"));
    let (stream, mut end) = End::saying_only(&load(&recorded[1])).await;
    let scorer = Remote::over(stream).connect_with_keys(&load("version2/keys.sparse")).await;
    let found = scorer.unwrap().predict(&label_rows()).await.unwrap();
    assert!(found.into_iter().eq(label_rows().iter().map(|row| LABELS.model.predict(row))));
    let asked = end.rest().await;

    let (stream, mut end) = End::saying_only(&load(&recorded[0])).await;
    LABELS.service().serve(stream).await.unwrap();
    for (now, name) in [asked, end.rest().await].iter().zip(&recorded) {
        assert!(now.iter().map(Frame::outline).eq(frames(name).await.iter().map(Frame::outline)));
    }
}

#[tokio::test]
async fn a_client_reads_its_old_keys_and_an_old_server() {
    let (stream, mut end) = End::saying_only(&load("version1/query-server.sparse")).await;
    let scorer =
        as_recorded(Remote::over(stream)).connect_with_keys(&load("version1/keys.sparse")).await;
    LOANS.serves(&scorer.unwrap()).await;
    let (now, then) = (end.rest().await, frames("version1/query-client.sparse").await);
    assert!(now.iter().map(Frame::outline).eq(then.iter().map(Frame::outline)));

    let (stream, mut end) = End::saying_only(&load("version1/list-server.sparse")).await;
    assert_eq!(as_recorded(Remote::over(stream)).models().await.unwrap(), [id("loans", "1")]);
    assert!(end.rest().await == frames("version1/list-client.sparse").await);

    let recorded = frames("version1/refusals.sparse").await;
    assert_eq!(recorded.len(), refusals().len());
    for (frame, expected) in recorded.into_iter().zip(refusals()) {
        let (stream, _end) = End::saying_only(&pieces(&[frame]).concat()).await;
        assert_eq!(refusal(Remote::over(stream).models().await), expected);
    }
}

#[tokio::test]
async fn a_server_reads_its_old_model_and_an_old_client() {
    for name in ["list", "query"] {
        let (stream, mut end) =
            End::saying_only(&load(&format!("version1/{name}-client.sparse"))).await;
        recorded_service().serve(stream).await.unwrap();
        let (now, then) =
            (end.rest().await, frames(&format!("version1/{name}-server.sparse")).await);
        assert!(now.iter().map(Frame::outline).eq(then.iter().map(Frame::outline)));
    }
}

/// The client asks about another row, and the relay puts the recorded query in its place.
#[tokio::test]
async fn an_old_query_still_means_its_row() {
    let keys =
        with_new_evaluation_keys(COMPILED.model.manifest(), &load("version1/keys.sparse")).unwrap();
    let (recorded, other_row) = (frames("version1/query-client.sparse").await, &rows(4)[3..]);
    assert_ne!(LOANS.model.predict(&other_row[0]), LOANS.model.predict(&rows(1)[0]));
    let (remote, mut board) = Switchboard::new();
    let client =
        async { as_recorded(remote).connect_with_keys(&keys).await?.predict(other_row).await };
    let relay = async {
        let mut relay = board.join(&recorded_service(), &[WITH_UPLOAD, ">"]).await;
        relay.client.next().await;
        relay.server.send(&recorded[5]).await;
        relay.pass(&["<", LATER_ROUNDS]).await;
    };
    LOANS.check(&tokio::join!(client, relay).0.unwrap());
}

#[test]
fn a_key_file_is_refused_if_damaged_or_newer() {
    let (manifest, keys) = (COMPILED.model.manifest(), load("version1/keys.sparse"));
    let changed = |at: usize| {
        let mut keys = keys.clone();
        keys[at] ^= 2;
        Client::from_secret_bytes(manifest, &keys).unwrap_err()
    };
    assert_eq!(changed(16), silentwood::Error::Version { found: 3 });
    for at in [0, 20, 1000, keys.len() - 1] {
        assert_eq!(changed(at), silentwood::Error::KeysDamaged);
    }
    for length in [0, 17, keys.len() - 1] {
        let error = Client::from_secret_bytes(manifest, &keys[..length]).unwrap_err();
        assert_eq!(error, silentwood::Error::KeysDamaged);
    }
}
