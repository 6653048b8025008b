//! Links between parties, over loopback.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use silentwood_link::party::{Door, Invitation, Peer, PeerError, join};
use silentwood_link::{Error, Link, Listener, Route, Token, Transport};
use tokio::runtime::Runtime;

const PATIENT: Duration = Duration::from_secs(60);

struct Place {
    door: Door,
    address: String,
    runtime: Runtime,
}

impl Place {
    /// A door for a guest and a host, whose tokens are `g` and `h`.
    fn new(timeout: Duration) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener =
            runtime.block_on(Listener::bind("127.0.0.1:0", Transport::Loopback)).unwrap();
        let address = listener.address().to_string();
        let invitations = [("a guest", "g"), ("a host", "h")]
            .map(|(role, token)| Invitation { role, token: Token::new(token).ok() });
        let door = runtime
            .block_on(async { Door::open(listener, invitations.into(), timeout, |_, _| ()) });
        Self { door, address, runtime }
    }

    fn join(
        &self,
        role: &'static str,
        token: Option<&str>,
        timeout: Duration,
    ) -> Result<Peer, PeerError> {
        let invitation = Invitation { role, token: token.map(|token| Token::new(token).unwrap()) };
        let route = Route::tcp(&self.address).unwrap();
        self.runtime.block_on(join(&route, &invitation, timeout, PATIENT))
    }

    fn pair(&mut self, timeout: Duration) -> (Peer, Peer) {
        let near = self.join("a host", Some("h"), timeout).unwrap();
        let (index, far) = self.runtime.block_on(self.door.next()).unwrap();
        assert_eq!(index, 1);
        (near, far)
    }
}

#[test]
fn both_sides_can_send_at_once_and_finishing_loses_nothing() {
    let mut place = Place::new(PATIENT);
    let (near, far) = place.pair(PATIENT);
    let large = vec![7; 8 << 20];
    for peer in [&near, &far] {
        peer.send(large.clone()).unwrap();
    }
    assert!(near.receive().unwrap() == large && far.receive().unwrap() == large);

    thread::scope(|scope| {
        scope.spawn(move || {
            (0..100).for_each(|number| near.send(vec![number; number.into()]).unwrap());
            near.finish();
        });
        (0..100).for_each(|number| assert_eq!(far.receive().unwrap(), vec![number; number.into()]));
        assert!(matches!(far.receive(), Err(PeerError::Finished)));
    });
}

#[test]
fn only_the_invited_get_in_and_strangers_keep_nobody_out() {
    let mut place = Place::new(PATIENT);
    let _silent = TcpStream::connect(&place.address).unwrap();
    for (role, token, message) in [
        ("a host", None, "must show a token"),
        ("a host", Some("g"), "the token is not that of a host"),
        ("a client", Some("h"), "this port is for a guest or a host"),
    ] {
        let refusal = place.join(role, token, PATIENT).err().unwrap().to_string();
        assert!(refusal.contains(message), "{refusal}");
    }
    let inference = place.runtime.block_on(async {
        Link::new(Route::tcp(&place.address)?.open().await?, PATIENT).greet(*b"SWOD", 1).await
    });
    assert!(matches!(inference, Err(Error::NotSilentWood)));
    place.pair(PATIENT);
}

#[test]
fn a_party_that_stops_gives_its_reason_and_one_that_dies_is_missed() {
    let mut place = Place::new(PATIENT);
    let (near, far) = place.pair(PATIENT);
    near.stop("no\x1b[2J luck");
    assert_eq!(far.receive().unwrap_err().to_string(), "no [2J luck");
    assert_eq!(far.send(vec![1]).unwrap_err().to_string(), "no [2J luck");

    let (near, far) = place.pair(PATIENT);
    drop(near);
    assert!(
        matches!(far.receive(), Err(PeerError::Link(error)) if matches!(*error, Error::Lost(_)))
    );
}

#[test]
fn stopping_frees_a_thread_that_waits() {
    let mut place = Place::new(PATIENT);
    let (_idle, far) = place.pair(PATIENT);
    thread::scope(|scope| {
        scope.spawn(|| far.stop("too late"));
        assert_eq!(far.receive().unwrap_err().to_string(), "too late");
    });
}

#[test]
fn a_party_that_computes_is_waited_for() {
    let timeout = Duration::from_secs(2);
    let mut place = Place::new(timeout);
    let (near, far) = place.pair(timeout);
    thread::sleep(timeout * 3 / 2);
    near.send(vec![1]).unwrap();
    assert_eq!(far.receive().unwrap(), [1]);
}

/// The bytes are the first version of the opening, which later releases must still take.
#[test]
fn a_silent_party_is_given_up() {
    let mut place = Place::new(Duration::from_millis(500));
    let hello = b"\0\0\0\0\x06\0\0\0\0\0\0\0a host\x01\x01\0\0\0\0\0\0\0h";
    let (length, checksum) = (hello.len() as u64, crc32fast::hash(hello));
    let opening: [&[u8]; 5] =
        [b"SWFD\x01\0", &[0; 8], &length.to_le_bytes(), &checksum.to_le_bytes(), hello];
    let mut stream = TcpStream::connect(&place.address).unwrap();
    stream.write_all(&opening.concat()).unwrap();
    let mut greeting = [0; 6];
    stream.read_exact(&mut greeting).unwrap();
    assert_eq!(greeting, opening[0]);

    let (_, peer) = place.runtime.block_on(place.door.next()).unwrap();
    let ending = peer.receive().unwrap_err();
    assert!(matches!(ending, PeerError::Link(error) if matches!(*error, Error::Timeout { .. })));
}
