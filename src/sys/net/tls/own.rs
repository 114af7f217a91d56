//! A TLS client on rustls, which checks certificates as the operating system does.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::Poll,
    time::Instant,
};

use rustls::{
    AlertDescription, CertificateError, ClientConfig, ProtocolVersion, SignatureScheme,
    client::{ResolvesClientCert, Resumption},
    pki_types::{CertificateDer, ServerName},
    sign::CertifiedKey,
};
use rustls_platform_verifier::Verifier;
use tokio::io::AsyncBufRead;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{Distrust, Identity, await_verdict, refused_client};
use crate::{
    model::Host,
    sys::net::{
        dial::{Error, Io, Offer, Stream},
        wire::{Gather, ReadAhead, TLS_BUFFER},
    },
};

/// Trusts these roots beside the system's.
pub fn verifying(extra_roots: Vec<CertificateDer<'static>>) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = Verifier::new_with_extra_roots(extra_roots, provider.clone())?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

type Config = Result<ClientConfig, rustls::Error>;

/// What [`verifying`] gives, made for the first connection, since most runs have none.
pub type Trust = Arc<LazyLock<Config, Box<dyn FnOnce() -> Config + Send>>>;

pub fn trust(extra_roots: Vec<CertificateDer<'static>>) -> Trust {
    Arc::new(LazyLock::new(Box::new(|| verifying(extra_roots))))
}

pub struct Client {
    trust: Trust,
    connector: OnceLock<TlsConnector>,
    auth: Arc<ClientAuth>,
}

struct ClientAuth {
    identity: Option<Arc<Identity>>,
    /// How often sites have asked for a certificate. If that grows during a handshake, its site may have.
    asked: AtomicU64,
}

impl std::fmt::Debug for ClientAuth {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ClientAuth")
    }
}

impl ResolvesClientCert for ClientAuth {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.asked.fetch_add(1, Relaxed);
        Some(self.identity.as_ref()?.certified.clone())
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl Client {
    pub fn new(trust: Trust, identity: Option<Arc<Identity>>) -> Self {
        Self {
            trust,
            connector: OnceLock::new(),
            auth: Arc::new(ClientAuth { identity, asked: AtomicU64::new(0) }),
        }
    }

    /// It has a store of tickets of its own.
    fn connector(&self) -> Result<&TlsConnector, Error> {
        let config = LazyLock::force(&self.trust).as_ref().map_err(|error| Error::Tls(error.to_string()))?;
        Ok(self.connector.get_or_init(|| {
            let mut config = config.clone();
            (config.resumption, config.client_auth_cert_resolver) =
                (Resumption::in_memory_sessions(256), self.auth.clone());
            Arc::new(config).into()
        }))
    }

    pub(super) async fn connect(
        &self,
        io: impl Io + 'static,
        host: &Host,
        offer: Offer,
    ) -> Result<Stream, Error> {
        let name = ServerName::try_from(host.bare()).map_err(|error| Error::Tls(error.to_string()))?;
        let connector = self.connector()?.with_alpn(offer.protocols().iter().map(|it| it.to_vec()).collect());
        let (asked_before, start) = (self.auth.asked.load(Relaxed), Instant::now());
        let was_asked = || self.auth.asked.load(Relaxed) > asked_before;
        let identity = self.auth.identity.as_ref();
        let mut stream = connector
            .connect_with(name, ReadAhead::new(io), |tls| tls.set_buffer_limit(Some(TLS_BUFFER)))
            .await
            .map_err(|error| match tls_error(&error) {
                Some(rustls::Error::InvalidCertificate(cause)) => Error::Certificate(distrust(cause).into()),
                Some(rustls::Error::AlertReceived(AlertDescription::NoApplicationProtocol)) => {
                    Error::NoProtocol
                }
                _ if was_asked() => refused_client(identity, error),
                _ => Error::Tls(error.to_string()),
            })?;
        if was_asked() && stream.get_ref().1.protocol_version() == Some(ProtocolVersion::TLSv1_3) {
            let verdict = await_verdict(ticket_or_data(&mut stream), start.elapsed()).await;
            verdict.map_err(|cause| refused_client(identity, cause))?;
        }
        let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Stream::new(Gather::new(stream), is_h2))
    }
}

/// Waits for a ticket or for data, and consumes no data.
async fn ticket_or_data(stream: &mut TlsStream<impl Io>) -> Result<(), String> {
    poll_fn(|cx| match Pin::new(&mut *stream).poll_fill_buf(cx).map_ok(<[u8]>::is_empty) {
        Poll::Ready(Ok(false)) => Poll::Ready(Ok(())),
        Poll::Ready(Ok(true)) => Poll::Ready(Err("it closed the connection".to_owned())),
        Poll::Ready(Err(error)) => Poll::Ready(Err(error.to_string())),
        Poll::Pending if stream.get_ref().1.tls13_tickets_received() > 0 => Poll::Ready(Ok(())),
        Poll::Pending => Poll::Pending,
    })
    .await
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

fn distrust(cause: &CertificateError) -> Distrust {
    use CertificateError::*;
    let remedy = match cause {
        Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => super::OUT_OF_DATE,
        NotValidForName | NotValidForNameContext { .. } => super::OTHER_NAME,
        UnknownIssuer | BadSignature => super::UNKNOWN_ISSUER,
        _ => super::UNFIT,
    };
    Distrust::new(cause, remedy)
}
