//! Each fault on each message, in both directions.

use std::time::Duration;

use silentwood::Prediction;
use silentwood::net::{Error, Refusal, Remote};
use tokio::io::DuplexStream;
use tokio::task::JoinSet;

use crate::frames::{End, Frame, GREETING, HEADER_BYTES, pieces};
use crate::setting::{KEYS, LOANS, connect, conversation, metric, reach, rows, service};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Drop,
    Truncate,
    CorruptStart,
    CorruptEnd,
    Replay,
    Reorder,
}

impl Fault {
    /// Each fault at each of `count` messages.
    fn everywhere(count: usize) -> impl Iterator<Item = (Self, usize)> {
        use Fault::*;
        let faults = [Drop, Truncate, CorruptStart, CorruptEnd, Replay, Reorder];
        let all = faults.into_iter().flat_map(move |fault| (0..count).map(move |at| (fault, at)));
        all.filter(move |&case| case != (Reorder, count - 1))
    }

    fn apply<T: Clone>(
        self,
        at: usize,
        mut all: Vec<T>,
        bytes: fn(&mut T) -> &mut Vec<u8>,
    ) -> Vec<T> {
        let target = bytes(&mut all[at]);
        match self {
            Self::Truncate => target.truncate(target.len() / 2),
            Self::CorruptStart => target[0] ^= 0x10,
            Self::CorruptEnd => *target.last_mut().unwrap() ^= 0x10,
            Self::Drop => drop(all.remove(at)),
            Self::Replay => all.insert(at, all[at].clone()),
            Self::Reorder => all.swap(at, at + 1),
        }
        all
    }

    /// As a broken network does it.
    fn in_transit(self, at: usize, frames: &[Frame]) -> Vec<u8> {
        self.apply(at, pieces(frames), |piece| piece).concat()
    }

    /// As a hostile peer does it, with valid numbers and checksums.
    fn at_the_source(self, at: usize, frames: &[Frame]) -> Vec<u8> {
        pieces(&self.apply(at, frames.to_vec(), |frame| &mut frame.payload)).concat()
    }
}

/// A client's frames, which name keys that no server has, and so are valid every time.
async fn client_frames() -> Vec<Frame> {
    let mut frames = conversation().await.client;
    frames[1].payload[4..].fill(0);
    frames
}

async fn score_over(stream: DuplexStream, timeout: Duration) -> Result<Vec<Prediction>, Error> {
    Remote::over(stream).timeout(timeout).connect_with_keys(&KEYS).await?.predict(&rows(1)).await
}

/// Every way to fall silent: before each message, and in the middle of it.
fn stalls(frames: &[Frame]) -> Vec<Vec<u8>> {
    let pieces = pieces(frames);
    let cut = |at: usize, kept: usize| [&pieces[..at].concat(), &pieces[at][..kept]].concat();
    (0..pieces.len()).flat_map(|at| [cut(at, 0), cut(at, pieces[at].len() - 1)]).collect()
}

#[tokio::test]
async fn a_damaged_request_ends_only_its_connection() {
    let (service, frames) = (LOANS.service(), client_frames().await);
    let bystander = connect(reach(&service)).await;
    let (intact, _end) = End::saying_only(&pieces(&frames).concat()).await;
    service.serve(intact).await.unwrap();

    for (fault, at) in Fault::everywhere(frames.len() + 1) {
        let (stream, _end) = End::saying_only(&fault.in_transit(at, &frames)).await;
        let error = service.serve(stream).await.err();
        let is_greeting = matches!(error, Some(Error::NotSilentWood | Error::WireVersion { .. }));
        let is_frame = matches!(error, Some(Error::Damaged(_) | Error::Lost(_)));
        assert!(is_frame || is_greeting && at == 0, "{fault:?} at {at}: {error:?}");
        LOANS.serves(&bystander).await;
    }
    assert_eq!([metric(&service, "connections"), metric(&service, "open_queries")], [1, 0]);
}

#[tokio::test]
async fn a_hostile_client_ends_only_its_connection() {
    let (service, frames) = (LOANS.service(), client_frames().await);
    let bystander = connect(reach(&service)).await;
    for (fault, at) in Fault::everywhere(frames.len()) {
        let (stream, _end) = End::saying_only(&fault.at_the_source(at, &frames)).await;
        // Asking the cache is optional and may be repeated. A changed ciphertext is a ciphertext.
        let is_valid =
            matches!((fault, at), (Fault::Drop | Fault::Replay, 1) | (Fault::CorruptEnd, _));
        let outcome = service.serve(stream).await;
        assert!(is_valid || outcome.is_err(), "{fault:?} at {at}");
        assert_eq!(metric(&service, "failures_total{reason=\"fault\"}"), 0, "{outcome:?}");
        LOANS.serves(&bystander).await;
    }
}

#[tokio::test]
async fn residues_out_of_range_are_refused() {
    let (service, frames) = (LOANS.service(), client_frames().await);
    for at in (0..frames.len()).filter(|&at| frames[at].is_data) {
        let mut frames = frames.clone();
        frames[at].payload.iter_mut().rev().take(64).for_each(|byte| *byte = 0xff);
        let answers = End::visiting(&service, &frames).await.rest().await;
        assert!(answers.last() == Some(&Frame::refusal(&Refusal::Invalid)), "frame {at}");
    }
}

#[tokio::test]
async fn a_size_is_checked_before_anything_is_allocated_or_awaited() {
    let (service, recorded) = (LOANS.service(), conversation().await);
    let announce = |frames: &[Frame], at: usize| {
        let mut pieces = pieces(&frames[..=at]);
        pieces[at + 1].truncate(HEADER_BYTES);
        pieces[at + 1][8..16].copy_from_slice(&(1u64 << 46).to_le_bytes());
        pieces.concat()
    };
    let is_too_large = |error| matches!(error, Error::Damaged("a frame of the wrong size"));
    let frames = client_frames().await;
    for at in 0..frames.len() {
        let (stream, _end) = End::saying_only(&announce(&frames, at)).await;
        assert!(is_too_large(service.serve(stream).await.unwrap_err()));
    }
    for at in 0..recorded.server.len() {
        let (stream, _end) = End::saying_only(&announce(&recorded.server, at)).await;
        assert!(is_too_large(score_over(stream, Duration::MAX).await.unwrap_err()));
    }
}

#[tokio::test]
async fn a_client_that_stalls_in_any_state_is_dropped() {
    let brief = Duration::from_millis(300);
    let service = service(LOANS.public("1"), |limits| {
        (limits.handshake_timeout, limits.message_timeout, limits.idle_timeout) =
            (brief, brief, brief);
    });
    let mut visits = JoinSet::new();
    for bytes in stalls(&client_frames().await) {
        let service = service.clone();
        visits.spawn(async move {
            let (stream, mut end) = End::saying(&bytes).await;
            assert!(matches!(service.serve(stream).await, Err(Error::Timeout { .. })));
            assert!(end.rest().await.last() == Some(&Frame::refusal(&Refusal::TimedOut)));
        });
    }
    visits.join_all().await;

    // This one sends everything and reads nothing.
    let (theirs, mut ours) = tokio::io::duplex(4096);
    let bytes = pieces(&client_frames().await).concat();
    let (outcome, _) =
        tokio::join!(service.serve(theirs), tokio::io::AsyncWriteExt::write_all(&mut ours, &bytes));
    assert!(matches!(outcome, Err(Error::Timeout { .. })));

    assert_eq!([metric(&service, "connections"), metric(&service, "open_queries")], [0, 0]);
    let (stream, _end) = End::saying_only(&bytes).await;
    service.serve(stream).await.unwrap();
}

#[tokio::test]
async fn a_damaged_reply_is_an_error_and_never_a_wrong_score() {
    let frames = conversation().await.server;
    for (fault, at) in Fault::everywhere(frames.len() + 1) {
        let (stream, _end) = End::saying_only(&fault.in_transit(at, &frames)).await;
        match score_over(stream, Duration::MAX).await {
            // The copy comes after the query has ended.
            Ok(scores) if (fault, at) == (Fault::Replay, frames.len()) => LOANS.check(&scores),
            Err(Error::NotSilentWood | Error::WireVersion { .. }) if at == 0 => {}
            Err(Error::Damaged(_) | Error::Lost(_)) => {}
            other => panic!("{fault:?} at {at}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn a_hostile_server_causes_no_panic() {
    let frames = conversation().await.server;
    for (fault, at) in Fault::everywhere(frames.len()) {
        let (stream, _end) = End::saying_only(&fault.at_the_source(at, &frames)).await;
        let is_valid = fault == Fault::CorruptEnd
            || (fault, at) == (Fault::Drop, 2)
            || (fault, at) == (Fault::Replay, frames.len() - 1);
        match score_over(stream, Duration::MAX).await {
            Err(Error::Panicked) => panic!("{fault:?} at {at}"),
            outcome => assert!(is_valid || outcome.is_err(), "{fault:?} at {at}"),
        }
    }
}

#[tokio::test]
async fn a_server_that_stalls_in_any_state_is_left() {
    for bytes in stalls(&conversation().await.server) {
        let (stream, _end) = End::saying(&bytes).await;
        let outcome = score_over(stream, Duration::from_millis(20)).await;
        assert!(matches!(outcome, Err(Error::Timeout { .. })), "{outcome:?}");
    }
}

#[tokio::test]
async fn other_protocols_and_versions_are_told_apart() {
    let greeted_with = async |bytes: &[u8]| {
        let (stream, _end) = End::saying_only(bytes).await;
        Remote::over(stream).models().await.unwrap_err()
    };
    assert!(matches!(greeted_with(b"HTTP/1.1 400 Bad Request").await, Error::NotSilentWood));
    assert!(matches!(greeted_with(b"\x15\x03\x03\x00\x02\x02\x32").await, Error::PeerUsesTls));
    assert!(matches!(
        greeted_with(b"SWOD\x02\x00").await,
        Error::WireVersion { ours: 1, theirs: 2 }
    ));
    assert!(matches!(greeted_with(GREETING).await, Error::Lost(_)));
}

#[tokio::test]
async fn a_timeout_that_is_given_can_lengthen_the_greeting() {
    let waited = async |remote: Remote| match remote.models().await {
        Err(Error::Timeout { after }) => after.as_secs(),
        other => panic!("{other:?}"),
    };
    let silent = Remote::dial("nobody", std::future::pending::<std::io::Result<DuplexStream>>);
    let patient = silent.clone().timeout(Duration::from_secs(11));
    assert_eq!(tokio::join!(waited(silent), waited(patient)), (10, 11));
}
