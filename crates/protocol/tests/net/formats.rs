//! Frames and files of each format's first version, which every later build must read.
//!
//! The compiled model fixes its caps, so none of this depends on what the planner would choose now.
//! To stay small, the recorded evaluation keys are zeros, and blocks of zeros are not stored.

use std::fs;
use std::sync::LazyLock;

use serde_bytes::ByteBuf;
use sha2::{Digest, Sha256};
use silentwood::Client;
use silentwood::internals::with_new_evaluation_keys;
use silentwood::net::{Refusal, Remote, Service};

use crate::distrust::overwrite_ciphertexts;
use crate::frames::{End, Frame, LATER_ROUNDS, Switchboard, WITH_UPLOAD, pieces};
use crate::setting::{LOANS, Owner, fixture, grant, id, new_keys, refusal, rows, service, token};

const BLOCK_BYTES: usize = 256;
static COMPILED: LazyLock<Owner> = LazyLock::new(|| Owner::of("version1/model.sw"));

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
    fs::write(fixture("version1").join(name), stored).unwrap();
}

fn load(name: &str) -> Vec<u8> {
    let stored = fs::read(fixture("version1").join(name)).unwrap();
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

/// Never run this again once the formats are released.
#[tokio::test]
#[ignore = "it replaces the fixtures"]
async fn record_version_1() {
    fs::create_dir_all(fixture("version1")).unwrap();
    fs::write(fixture("version1/model.sw"), LOANS.model.compile()).unwrap();
    let (service, mut keys) = (recorded_service(), new_keys(&COMPILED));
    let mut query = COMPILED.record(&keys, as_recorded, &service).await;

    let upload = &mut query.client[3].payload;
    overwrite_ciphertexts(upload, |key| key.fill(0));
    keys.truncate(keys.len() - upload.len() - 32);
    keys.extend(&*upload);
    keys.extend(Sha256::digest(&keys));
    let digest = Sha256::digest(upload);
    query.client[1].payload[4..].copy_from_slice(&digest);
    store("keys.sparse", &keys);

    let (remote, mut board) = Switchboard::new();
    let remote = as_recorded(remote);
    let list = tokio::join!(remote.models(), board.join(&service, &["><"])).1.passed;
    for (name, frames) in [
        ("query-client.sparse", query.client),
        ("query-server.sparse", query.server),
        ("list-client.sparse", list.client),
        ("list-server.sparse", list.server),
        ("refusals.sparse", refusals().iter().map(Frame::refusal).collect()),
    ] {
        store(name, &pieces(&frames).concat());
    }
}

#[tokio::test]
async fn a_client_reads_its_old_keys_and_an_old_server() {
    let (stream, mut end) = End::saying_only(&load("query-server.sparse")).await;
    let scorer = as_recorded(Remote::over(stream)).connect_with_keys(&load("keys.sparse")).await;
    LOANS.serves(&scorer.unwrap()).await;
    let (now, then) = (end.rest().await, frames("query-client.sparse").await);
    assert!(now.iter().map(Frame::outline).eq(then.iter().map(Frame::outline)));

    let (stream, mut end) = End::saying_only(&load("list-server.sparse")).await;
    assert_eq!(as_recorded(Remote::over(stream)).models().await.unwrap(), [id("loans", "1")]);
    assert!(end.rest().await == frames("list-client.sparse").await);

    let recorded = frames("refusals.sparse").await;
    assert_eq!(recorded.len(), refusals().len());
    for (frame, expected) in recorded.into_iter().zip(refusals()) {
        let (stream, _end) = End::saying_only(&pieces(&[frame]).concat()).await;
        assert_eq!(refusal(Remote::over(stream).models().await), expected);
    }
}

#[tokio::test]
async fn a_server_reads_its_old_model_and_an_old_client() {
    for name in ["list", "query"] {
        let (stream, mut end) = End::saying_only(&load(&format!("{name}-client.sparse"))).await;
        recorded_service().serve(stream).await.unwrap();
        let (now, then) = (end.rest().await, frames(&format!("{name}-server.sparse")).await);
        assert!(now.iter().map(Frame::outline).eq(then.iter().map(Frame::outline)));
    }
}

/// The client asks about another row, and the relay puts the recorded query in its place.
#[tokio::test]
async fn an_old_query_still_means_its_row() {
    let keys = with_new_evaluation_keys(COMPILED.model.manifest(), &load("keys.sparse")).unwrap();
    let (recorded, other_row) = (frames("query-client.sparse").await, &rows(4)[3..]);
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
    let (manifest, keys) = (COMPILED.model.manifest(), load("keys.sparse"));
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
