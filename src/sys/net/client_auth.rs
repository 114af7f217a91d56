//! A TLS client that may have a certificate, and learns whether a site took it before any request is sent.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
    time::Duration,
};

use rustls::{
    ClientConfig, ProtocolVersion, SignatureScheme,
    client::{ResolvesClientCert, Resumption},
    sign::CertifiedKey,
};
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

/// The least time that a site gets to refuse a certificate. One that takes it usually says so sooner, by a ticket.
const MIN_PATIENCE: Duration = Duration::from_millis(250);

pub struct TlsClient {
    pub(super) connector: TlsConnector,
    auth: Arc<ClientAuth>,
}

#[derive(Debug)]
struct ClientAuth {
    certificate: Option<Arc<CertifiedKey>>,
    asked: AtomicU64,
}

impl ResolvesClientCert for ClientAuth {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked.fetch_add(1, Relaxed);
        self.certificate.clone()
    }

    fn has_certs(&self) -> bool {
        self.certificate.is_some()
    }
}

impl TlsClient {
    /// It has a store of tickets of its own.
    pub(super) fn new(mut config: ClientConfig, certificate: Option<Arc<CertifiedKey>>) -> Self {
        let auth = Arc::new(ClientAuth { certificate, asked: AtomicU64::new(0) });
        (config.resumption, config.client_auth_cert_resolver) =
            (Resumption::in_memory_sessions(256), auth.clone());
        Self { connector: Arc::new(config).into(), auth }
    }

    /// How often sites have asked for a certificate. If that grows during a handshake, its site may have.
    pub(super) fn times_asked(&self) -> u64 {
        self.auth.asked.load(Relaxed)
    }

    pub(super) fn remedy(&self) -> &'static str {
        match self.auth.certificate {
            Some(_) => "it asked for a client certificate, and refused that of the `client_certs` rule",
            None => "it asked for a client certificate, and no `client_certs` rule gives it one",
        }
    }
}

/// In TLS 1.3 a site judges the certificate after the client has finished its handshake. A write that was sent
/// meanwhile would have an unknown outcome, so this waits for the site's next word, and consumes no data.
pub(super) async fn await_verdict<T: AsyncRead + AsyncWrite + Unpin>(
    stream: &mut TlsStream<T>,
    handshake: Duration,
) -> Result<(), String> {
    if stream.get_ref().1.protocol_version() != Some(ProtocolVersion::TLSv1_3) {
        return Ok(());
    }
    let verdict = poll_fn(|cx| match Pin::new(&mut *stream).poll_fill_buf(cx).map_ok(<[u8]>::is_empty) {
        Poll::Ready(Ok(false)) => Poll::Ready(Ok(())),
        Poll::Ready(Ok(true)) => Poll::Ready(Err("it closed the connection".to_owned())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(error.to_string())),
        Poll::Pending if stream.get_ref().1.tls13_tickets_received() > 0 => Poll::Ready(Ok(())),
        Poll::Pending => Poll::Pending,
    });
    tokio::time::timeout(MIN_PATIENCE.max(2 * handshake), verdict).await.unwrap_or(Ok(()))
}
