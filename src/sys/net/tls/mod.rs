//! TLS towards a server. BoringSSL speaks to sites, with the hello of the client that asks. rustls makes the
//! gate's own requests, and speaks to sites too in a build without the `boringssl` feature.

mod hello;
pub mod own;
#[cfg(feature = "boringssl")]
pub mod site;

use std::{sync::Arc, time::Duration};

use rustls::{pki_types::PrivateKeyDer, sign::CertifiedKey};

pub use self::hello::Hello;
use super::dial::{Error, Io, Offer, Stream};
use crate::model::Host;

/// The least time that a site gets to refuse a certificate. One that takes it usually says so sooner, by a ticket.
const MIN_PATIENCE: Duration = Duration::from_millis(250);
const UNKNOWN_ISSUER: &str = "for a private CA, set WRITEGATE_UPSTREAM_CA";
const OUT_OF_DATE: &str = "the site must renew it, unless this machine's clock is wrong";
const OTHER_NAME: &str = "use a name that it was issued for";
const UNFIT: &str = "the site needs a new one";

/// A client's certificate and its key.
pub struct Identity {
    pub certified: Arc<CertifiedKey>,
    pub key: PrivateKeyDer<'static>,
}

/// Why a site's certificate is refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error("its certificate is not trusted ({cause}); {remedy}")]
pub struct Distrust {
    pub cause: String,
    pub remedy: String,
    /// Where the chain says that its missing issuer can be fetched.
    pub issuer_urls: Vec<String>,
}

impl Distrust {
    fn new(cause: impl ToString, remedy: &str) -> Self {
        Self { cause: cause.to_string(), remedy: remedy.into(), issuer_urls: Vec::new() }
    }
}

pub enum TlsClient {
    Own(own::Client),
    #[cfg(feature = "boringssl")]
    Site(site::Client),
}

impl TlsClient {
    #[cfg_attr(not(feature = "boringssl"), expect(unused_variables, reason = "rustls has one hello"))]
    pub(super) async fn connect(
        &self,
        io: impl Io + 'static,
        host: &Host,
        offer: Offer,
        hello: Option<&Hello>,
    ) -> Result<Stream, Error> {
        match self {
            Self::Own(client) => client.connect(io, host, offer).await,
            #[cfg(feature = "boringssl")]
            Self::Site(client) => client.connect(io, host, offer, hello).await,
        }
    }

    pub(super) fn mirrors(&self) -> bool {
        !matches!(self, Self::Own(_))
    }

    /// Adds the certificates of a downloaded file to those that may complete a chain. False if it has none.
    #[cfg_attr(not(feature = "boringssl"), expect(unused_variables, reason = "rustls asks for no issuer"))]
    pub fn learn_issuers(&self, file: &[u8]) -> bool {
        match self {
            Self::Own(_) => false,
            #[cfg(feature = "boringssl")]
            Self::Site(client) => client.issuers.learn(file),
        }
    }
}

fn refused_client(identity: Option<&Arc<Identity>>, cause: impl ToString) -> Error {
    let remedy = match identity {
        Some(_) => "it asked for a client certificate, and refused the one from the `client_certs` rule",
        None => "it asked for a client certificate, and no `client_certs` rule gives it one",
    };
    Error::ClientCertificate(remedy, cause.to_string())
}

/// In TLS 1.3 a site judges the client's certificate after the client has finished its handshake. A write that was
/// sent meanwhile would have an unknown outcome, so this waits for the site to send a ticket or data.
async fn await_verdict(
    ticket_or_data: impl Future<Output = Result<(), String>>,
    handshake: Duration,
) -> Result<(), String> {
    tokio::time::timeout(MIN_PATIENCE.max(2 * handshake), ticket_or_data).await.unwrap_or(Ok(()))
}
