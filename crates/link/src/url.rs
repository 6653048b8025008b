//! WebSocket addresses, and the origins of pages.

use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;

use crate::error::Error;

const MALFORMED: Error = Error::InvalidUrl(
    "is not valid; write HOST:PORT or a URL such as wss://scores.example.com/path",
);
const HAS_SECRET: Error =
    Error::InvalidUrl("has a user or a query, which gateways log; give the token apart from it");
pub(crate) const UNPROTECTED: Error =
    Error::InvalidUrl("has no TLS and is not on this machine; write wss://, or allow plain text");

/// `ws://` or `wss://`, a host, and perhaps a port and a path.
#[derive(Clone)]
pub(crate) struct Url {
    pub uri: Uri,
    pub host: String,
    pub has_tls: bool,
}

/// Where a page comes from: a scheme, a host and perhaps a port, as in `https://app.example.com`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin(String);

/// The URL that a browser opens for `address`. That may be `HOST:PORT`, which has TLS unless it is
/// on loopback or `plaintext` is allowed.
pub fn websocket_url(address: &str, plaintext: bool) -> Result<String, Error> {
    let address = address.trim();
    let bare = |scheme| Url::parse(&format!("{scheme}://{address}"));
    let may_be_plain = |url: &Url| plaintext || is_loopback(&url.host);
    let url = match address.contains("://") {
        true => Url::parse(address)?,
        false => bare("ws").ok().filter(may_be_plain).map_or_else(|| bare("wss"), Ok)?,
    };
    if url.has_tls || may_be_plain(&url) { Ok(url.uri.to_string()) } else { Err(UNPROTECTED) }
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.contains(['@', '?', '#']) {
            return Err(HAS_SECRET);
        }
        let uri: Uri = text.parse().map_err(|_| MALFORMED)?;
        let (host, has_tls) = match (host_of(&uri), uri.scheme_str()) {
            (Some(host), Some(scheme @ ("ws" | "wss"))) => (host, scheme == "wss"),
            _ => return Err(MALFORMED),
        };
        Ok(Self { host: host.trim_matches(['[', ']']).to_owned(), has_tls, uri })
    }
}

/// As browsers write it: in lower case, and without the scheme's own port.
impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let uri: Uri = text.to_ascii_lowercase().parse().map_err(|_| Error::InvalidOrigin)?;
        let is_bare = uri.path() == "/" && !text.contains(['@', '?', '#', '*']);
        let (Some(scheme), Some(host), true) = (uri.scheme_str(), host_of(&uri), is_bare) else {
            return Err(Error::InvalidOrigin);
        };
        Ok(Self(match (scheme, uri.port_u16()) {
            (_, None) | ("http", Some(80)) | ("https", Some(443)) => format!("{scheme}://{host}"),
            (_, Some(port)) => format!("{scheme}://{host}:{port}"),
        }))
    }
}

/// `None` also if what follows it is no port.
fn host_of(uri: &Uri) -> Option<&str> {
    let (host, authority) = (uri.host()?, uri.authority()?.as_str());
    Some(host).filter(|host| !host.is_empty() && (*host == authority || uri.port().is_some()))
}

/// Decided from the text, so that a forged DNS answer cannot turn TLS off.
pub(crate) fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browser_goes_without_tls_only_on_loopback_or_when_told_to() {
        let url = |address, plaintext| websocket_url(address, plaintext).unwrap();
        assert_eq!(url(" [::1]:7878 ", false), "ws://[::1]:7878/");
        assert_eq!(url("scores.example:7878", false), "wss://scores.example:7878/");
        assert_eq!(url("scores.example:7878", true), "ws://scores.example:7878/");
        assert_eq!(url("wss://scores.example/loans", true), "wss://scores.example/loans");
        for wrong in ["", "ws://scores.example", "https://scores.example", "localhost:99999"] {
            assert!(websocket_url(wrong, false).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_token_in_a_url_is_refused_and_not_repeated() {
        for url in ["wss://a:hunter2@scores.example", "wss://scores.example/?token=hunter2"] {
            assert!(!websocket_url(url, false).unwrap_err().to_string().contains("hunter2"));
        }
    }

    #[test]
    fn origins_are_equal_only_in_scheme_host_and_port() {
        let origin = |text: &str| text.parse::<Origin>().ok();
        assert_eq!(origin("HTTPS://App.example:443/"), Some(Origin("https://app.example".into())));
        assert_ne!(origin("http://app.example:443"), origin("http://app.example"));
        for wrong in ["*", "null", "app.example", "https://*.example", "https://app.example/page"] {
            assert_eq!(origin(wrong), None, "{wrong}");
        }
    }
}
