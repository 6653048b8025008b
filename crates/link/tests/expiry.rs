//! A certificate counts for nothing outside its time, whatever was agreed before.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use silentwood_link::{ClientTls, Error, Link, Route, ServerTls, Stream};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, HandshakeKind, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const PATIENT: Duration = Duration::from_secs(600);
const DAY: Duration = Duration::from_secs(86_400);

type Authority = CertifiedIssuer<'static, KeyPair>;

fn terms(name: &str, from: SystemTime, until: SystemTime) -> CertificateParams {
    let mut terms = CertificateParams::new([name.to_owned()]).unwrap();
    terms.distinguished_name.push(DnType::CommonName, name);
    (terms.not_before, terms.not_after) = (from.into(), until.into());
    terms
}

fn authority(name: &str, until: SystemTime, above: Option<&Authority>) -> Authority {
    let mut terms = terms(name, until - 9 * DAY, until);
    terms.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    match above {
        Some(above) => Authority::signed_by(terms, key, above).unwrap(),
        None => Authority::self_signed(terms, key).unwrap(),
    }
}

/// A certificate for two days, and its key.
fn issue(authority: &Authority, until: SystemTime) -> [Vec<u8>; 2] {
    let key = KeyPair::generate().unwrap();
    let certificate = terms("localhost", until - 2 * DAY, until).signed_by(&key, authority);
    [certificate.unwrap().pem().into(), key.serialize_pem().into()]
}

fn tomorrow() -> SystemTime {
    SystemTime::now() + DAY
}

/// The greeting also carries any session tickets across.
async fn greeted(stream: Box<dyn Stream>) -> Result<Link, Error> {
    let mut link = Link::new(stream, PATIENT);
    link.greet(*b"TEST", 1).await.map(|()| link)
}

/// A route with one stream, and that stream's other end.
fn route(tls: &ClientTls) -> (Route, Box<dyn Stream>) {
    let (near, far) = tokio::io::duplex(1 << 16);
    let near = Mutex::new(Some(near));
    let dial = move || std::future::ready(Ok(near.lock().unwrap().take().unwrap()));
    (Route::dial("localhost", dial).tls(tls.clone()), Box::new(far))
}

struct Sides {
    client: ClientTls,
    server: ServerTls,
}

/// Whose certificate runs out.
#[derive(Clone, Copy, PartialEq)]
enum Expiring {
    Client,
    Server,
    /// The one between the server's and the root.
    Intermediate,
}

impl Sides {
    fn new(expiring: Expiring, end: SystemTime) -> Self {
        let until = |whose| if whose == expiring { end } else { tomorrow() };
        let root = authority("root", tomorrow(), None);
        let middle = authority("middle", until(Expiring::Intermediate), Some(&root));
        let [chain, key] = issue(&root, until(Expiring::Client));
        let client = ClientTls::authority(root.pem().as_bytes()).unwrap().identity(&chain, &key);
        let [leaf, key] = issue(&middle, until(Expiring::Server));
        let chain = [leaf, middle.pem().into()].concat();
        let server = ServerTls::new(&chain, &key, Some(root.pem().as_bytes()));
        Self { client: client.unwrap(), server: server.unwrap() }
    }

    /// The client's end and the server's.
    async fn connect(&self) -> (Result<Link, Error>, Result<Link, Error>) {
        let (route, far) = route(&self.client);
        tokio::join!(async { greeted(route.open().await?).await }, async {
            greeted(self.server.accept(far).await?.0).await
        })
    }

    /// Two sides, and a connection that they made before the certificate ran out, as it now has.
    async fn outlived(expiring: Expiring) -> (Self, Link, Link) {
        // A slow machine needs a longer life to connect in.
        for seconds in [3, 15, 120] {
            let end = SystemTime::now() + Duration::from_secs(seconds);
            let sides = Self::new(expiring, end);
            if let (Ok(client), Ok(server)) = sides.connect().await {
                let left = end.duration_since(SystemTime::now()).unwrap_or_default();
                tokio::time::sleep(left + Duration::from_millis(1100)).await;
                return (sides, client, server);
            }
        }
        panic!("current certificates do not connect");
    }
}

#[track_caller]
fn assert_says<T>(outcome: Result<T, Error>, words: &str) {
    let message = outcome.err().expect("it is refused").to_string();
    assert!(message.contains(words), "{message}");
}

#[tokio::test]
async fn a_client_cannot_resume_with_an_expired_certificate() {
    let (client, server) = Sides::outlived(Expiring::Client).await.0.connect().await;
    assert_says(server, "certificate expired");
    assert_says(client, "CertificateExpired");
}

#[tokio::test]
async fn a_client_does_not_resume_with_an_expired_server() {
    let (client, _) = Sides::outlived(Expiring::Server).await.0.connect().await;
    assert_says(client, "certificate expired");
}

/// Each side must hold alone, against a peer that would resume.
#[tokio::test]
#[allow(deprecated, reason = "the peer is to have rustls's defaults")]
async fn neither_side_resumes_a_session() {
    let root = authority("root", tomorrow(), None);
    let [chain, key] = issue(&root, tomorrow());

    let mut roots = RootCertStore::empty();
    roots.add(root.der().clone()).unwrap();
    let client = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let (client, ours) = (TlsConnector::from(Arc::new(client)), ServerTls::new(&chain, &key, None));
    let ours = ours.unwrap();
    for _ in 0..2 {
        let (near, far) = tokio::io::duplex(1 << 16);
        let connect = async {
            let stream = client.connect("localhost".try_into().unwrap(), near).await.unwrap();
            assert_eq!(stream.get_ref().1.handshake_kind(), Some(HandshakeKind::Full));
            greeted(Box::new(stream)).await
        };
        let accept = async { greeted(ours.accept(Box::new(far)).await?.0).await };
        tokio::try_join!(connect, accept).unwrap();
    }

    let chain = vec![CertificateDer::from_pem_slice(&chain).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(&key).unwrap();
    let server = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
    let server = TlsAcceptor::from(Arc::new(server.unwrap()));
    let ours = ClientTls::authority(root.pem().as_bytes()).unwrap();
    for _ in 0..2 {
        let (route, far) = route(&ours);
        let accept = async {
            let stream = server.accept(far).await.unwrap();
            assert_eq!(stream.get_ref().1.handshake_kind(), Some(HandshakeKind::Full));
            greeted(Box::new(stream)).await
        };
        tokio::try_join!(async { greeted(route.open().await?).await }, accept).unwrap();
    }
}

#[tokio::test]
async fn a_server_hears_no_more_from_a_client_that_has_expired() {
    let (_, mut client, mut server) = Sides::outlived(Expiring::Client).await;
    client.send(&1u8).await.unwrap();
    assert_says(server.receive::<u8>(None).await, "certificate has expired");
}

#[tokio::test]
async fn a_client_says_no_more_to_a_server_that_has_expired() {
    let (of_server, of_authority) =
        tokio::join!(Sides::outlived(Expiring::Server), Sides::outlived(Expiring::Intermediate));
    for (_, mut client, _server) in [of_server, of_authority] {
        let outcome = client.send(&1u8).await;
        // A client tries again after a loss, and so meets a renewed certificate.
        assert!(matches!(outcome, Err(Error::Lost(_))));
        assert_says(outcome, "certificate has expired");
    }
}

#[test]
fn a_server_takes_only_a_current_certificate() {
    let (yesterday, root) = (SystemTime::now() - DAY, authority("root", tomorrow(), None));
    let server = |issuer: &Authority, until, others: &[&Authority]| {
        let [mut chain, key] = issue(issuer, until);
        others.iter().for_each(|other| chain.extend(other.pem().into_bytes()));
        ServerTls::new(&chain, &key, None)
    };
    assert_says(server(&root, yesterday, &[]), "it has expired");
    assert_says(server(&root, tomorrow() + 2 * DAY, &[]), "it is not valid yet");
    let key = KeyPair::generate().unwrap();
    let backwards = terms("localhost", tomorrow(), yesterday).signed_by(&key, &root).unwrap();
    let (chain, key) = (backwards.pem(), key.serialize_pem());
    assert_says(ServerTls::new(chain.as_bytes(), key.as_bytes(), None), "it has expired");

    let [old, new] = [yesterday, tomorrow()].map(|until| authority("middle", until, Some(&root)));
    assert_says(server(&old, tomorrow(), &[&old, &root]), "its issuer's certificate has expired");
    // Clients pass over what they do not need.
    assert!(server(&new, tomorrow(), &[&old, &new]).is_ok());
    assert!(server(&root, tomorrow(), &[&old]).is_ok());
}
