//! A TLS client on BoringSSL, the library of Chromium. It resumes no session, as its clients resume none with the gate.

mod compression;
mod mirror;
mod signalling;
mod stream;
mod trust;

use std::{
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use rama_boring::{
    error::ErrorStack,
    pkey::PKey,
    ssl::{
        AlpnError, Ssl, SslAlert, SslContext, SslContextBuilder, SslMethod, SslMode, SslRenegotiateMode,
        SslVerifyError, SslVerifyMode, SslVersion, select_next_proto,
    },
    x509::X509,
};
use rama_boring_tokio::{HandshakeError, SslStreamBuilder};

#[cfg(fuzzing)]
pub use self::signalling::pad_over;
pub use self::{
    stream::Tls,
    trust::{Issuers, Roots},
};
use super::{Distrust, Hello, Identity, await_verdict, refused_client};
use crate::{
    model::Host,
    sys::net::{
        dial::{Error, Io, Offer, Stream},
        wire::Gather,
    },
};

/// The ciphers that Chromium allows.
const CIPHERS: &str = "ALL:!aPSK:!ECDSA+SHA1:!3DES";

static CONTEXT: LazyLock<Result<SslContext, ErrorStack>> =
    LazyLock::new(|| context().map(SslContextBuilder::build));

fn context() -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContextBuilder::new(SslMethod::tls())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_cipher_list(CIPHERS)?;
    context.set_mode(SslMode::ENABLE_PARTIAL_WRITE | SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    compression::register(&mut context)?;
    Ok(context)
}

pub struct Client {
    roots: Arc<Roots>,
    identity: Option<Arc<Identity>>,
    pub issuers: Arc<Issuers>,
}

/// What the callbacks of one handshake have seen.
#[derive(Default)]
struct Seen {
    distrust: OnceLock<Distrust>,
    wants_certificate: AtomicBool,
}

impl Client {
    pub fn new(roots: Arc<Roots>, identity: Option<Arc<Identity>>) -> Self {
        Self { roots, identity, issuers: Arc::default() }
    }

    /// With no `hello`, the site gets BoringSSL's own.
    pub(super) async fn connect(
        &self,
        io: impl Io + 'static,
        host: &Host,
        offer: Offer,
        hello: Option<&Hello>,
    ) -> Result<Stream, Error> {
        let (seen, start) = (Arc::<Seen>::default(), Instant::now());
        let mut ssl = self.ssl(host, &seen).map_err(tls_failed)?;
        mirror::shape(&mut ssl, offer, hello).map_err(tls_failed)?;
        let io = signalling::HelloPatcher::of(&mut ssl, hello, stream::under(io));
        let mut tls = match SslStreamBuilder::new(ssl, io).connect().await {
            Ok(tls) => Tls::new(tls),
            Err(error) => return Err(self.explain(&error, &seen)),
        };
        signalling::stop(&mut tls);
        if tls.ssl().current_cipher().is_none_or(|cipher| cipher.name().contains("DES")) {
            return Err(Error::Tls("it chose 3DES, which browsers refuse".into()));
        }
        if seen.wants_certificate.load(Relaxed) && tls.ssl().version() == Some(SslVersion::TLS1_3) {
            let verdict = await_verdict(tls.ticket_or_data(), start.elapsed()).await;
            verdict.map_err(|cause| refused_client(self.identity.as_ref(), cause))?;
        }
        let is_h2 = tls.ssl().selected_alpn_protocol() == Some(b"h2");
        Ok(Stream::new(Gather::new(tls), is_h2))
    }

    fn ssl(&self, host: &Host, seen: &Arc<Seen>) -> Result<Ssl, ErrorStack> {
        let mut ssl = new_ssl(CONTEXT.as_ref().map_err(Clone::clone)?, self.identity.as_deref())?;
        if let Host::Name(name) = host {
            ssl.set_hostname(name)?;
        }
        // BoringSSL refuses a renegotiation that changes the site's certificate.
        ssl.set_renegotiate_mode(SslRenegotiateMode::FREELY);
        let asked = seen.clone();
        ssl.set_certificate_callback(move |_| {
            asked.wants_certificate.store(true, Relaxed);
            Ok(())
        });
        let (roots, issuers, host, seen) =
            (self.roots.clone(), self.issuers.clone(), host.clone(), seen.clone());
        ssl.set_custom_verify_callback(SslVerifyMode::PEER, move |ssl| {
            roots.verify(ssl.peer_cert_chain().into_iter().flatten(), &issuers, &host).map_err(|distrust| {
                seen.distrust.get_or_init(|| distrust);
                SslVerifyError::Invalid(SslAlert::BAD_CERTIFICATE)
            })
        });
        Ok(ssl)
    }

    fn explain<S>(&self, error: &HandshakeError<S>, seen: &Seen) -> Error {
        let stack = error.as_ssl_error_stack();
        let cause = match (stack.as_ref().and_then(|stack| stack.first().reason()), error.as_io_error()) {
            (Some(reason), _) => stream::in_words(reason),
            (None, Some(error)) => error.to_string(),
            (None, None) => "it closed the connection".into(),
        };
        match seen.distrust.get() {
            // The site chose its chain by the roots that the client named, which the gate may not have.
            Some(distrust) if error.ssl().is_some_and(|ssl| ssl.peer_matched_trust_anchor()) => {
                Error::Tls(distrust.to_string())
            }
            Some(distrust) => Error::Certificate(distrust.clone().into()),
            None if seen.wants_certificate.load(Relaxed) => refused_client(self.identity.as_ref(), cause),
            None if cause.ends_with("no application protocol") => Error::NoProtocol,
            None => Error::Tls(cause),
        }
    }
}

fn new_ssl(context: &SslContext, identity: Option<&Identity>) -> Result<Ssl, ErrorStack> {
    let mut ssl = Ssl::new(context)?;
    let Some(Identity { certified, key }) = identity else { return Ok(ssl) };
    for (at, der) in certified.cert.iter().enumerate() {
        let certificate = X509::from_der(der)?;
        if at == 0 { ssl.set_certificate(&certificate) } else { ssl.add_chain_cert(&certificate) }?;
    }
    ssl.set_private_key(&*PKey::private_key_from_der(key.secret_der())?)?;
    Ok(ssl)
}

pub type Accepted<T> = Tls<stream::Under<T>>;

/// Answers a client, and says whether it agreed on h2.
pub async fn accept<T: Io>(io: T, identity: &Identity, offers_h2: bool) -> Option<(Accepted<T>, bool)> {
    let mut context = context().ok()?;
    let offered: &[u8] = if offers_h2 { b"\x02h2\x08http/1.1" } else { b"\x08http/1.1" };
    context
        .set_alpn_select_callback(move |_, asked| select_next_proto(offered, asked).ok_or(AlpnError::NOACK));
    context.set_num_tickets(0);
    let ssl = new_ssl(&context.build(), Some(identity)).ok()?;
    let tls = SslStreamBuilder::new(ssl, stream::under(io)).accept().await.ok()?;
    let is_h2 = tls.ssl().selected_alpn_protocol() == Some(b"h2");
    Some((Tls::new(tls), is_h2))
}

fn tls_failed(error: ErrorStack) -> Error {
    Error::Tls(error.to_string())
}
