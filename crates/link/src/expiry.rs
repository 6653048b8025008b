//! When certificates run out. A handshake checks the peer's once, and never a side's own.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, KeyUsage};

/// A stream that is lost once the peer's certificate has expired, so that no connection outlives it.
pub struct Expiring<S> {
    stream: S,
    end: Option<UnixTime>,
}

/// What would make every client refuse this chain today, and the remedy.
pub fn fault(chain: &[CertificateDer<'_>]) -> Option<&'static str> {
    let (chain, now) = (parse(chain), UnixTime::now());
    let (leaf, others) = chain.split_first()?;
    let is_current = |certificate| has_begun(certificate, now) && !has_ended(certificate, now);
    let mut issuers = others.iter().filter(|other| other.subject() == leaf.issuer()).peekable();
    if !has_begun(leaf, now) {
        Some("it is not valid yet; check its dates and this machine's clock")
    } else if has_ended(leaf, now) {
        Some("it has expired; renew it")
    } else if issuers.peek().is_some() && !issuers.any(is_current) {
        Some("its issuer's certificate has expired or is not valid yet; renew the chain")
    } else {
        None
    }
}

/// The first end that is still to come in a chain that has just been verified.
pub fn end_of(verified: &[CertificateDer<'_>]) -> Option<UnixTime> {
    let (chain, now) = (parse(verified), UnixTime::now());
    let (leaf, others) = chain.split_first()?;
    // A chain may hold expired certificates that verification did not need.
    let needed = others.iter().filter(|other| !has_ended(other, now));
    needed.chain([leaf]).filter_map(end).min()
}

impl<S: Unpin> Expiring<S> {
    pub fn new(stream: S, end: Option<UnixTime>) -> Self {
        Self { stream, end }
    }

    fn current(&mut self) -> io::Result<Pin<&mut S>> {
        if self.end.is_some_and(|end| UnixTime::now() > end) {
            let cause = "the other side's certificate has expired";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
        }
        Ok(Pin::new(&mut self.stream))
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Expiring<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.get_mut().current()?.poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Expiring<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().current()?.poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

fn parse<'a>(chain: &'a [CertificateDer<'a>]) -> Vec<EndEntityCert<'a>> {
    chain.iter().filter_map(|der| der.try_into().ok()).collect()
}

fn has_begun(certificate: &EndEntityCert<'_>, now: UnixTime) -> bool {
    !matches!(objection(certificate, now), Some(webpki::Error::CertNotValidYet { .. }))
}

fn has_ended(certificate: &EndEntityCert<'_>, now: UnixTime) -> bool {
    end(certificate).is_some_and(|end| now > end)
}

fn end(certificate: &EndEntityCert<'_>) -> Option<UnixTime> {
    match objection(certificate, UnixTime::since_unix_epoch(Duration::MAX))? {
        webpki::Error::CertExpired { not_after, .. } => Some(not_after),
        // It ends before it begins.
        webpki::Error::InvalidCertValidity => Some(UnixTime::since_unix_epoch(Duration::ZERO)),
        _ => None,
    }
}

/// webpki shows a certificate's dates only in its objections, and checks them before all else.
fn objection(certificate: &EndEntityCert<'_>, time: UnixTime) -> Option<webpki::Error> {
    certificate.verify_for_usage(&[], &[], &[], time, KeyUsage::server_auth(), None, None).err()
}
