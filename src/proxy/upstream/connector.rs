//! Opens a session's connections to origins.

use std::sync::{Arc, OnceLock};

use http::request::Parts;

use super::{
    cookies::Cookies,
    issuers::MAX_FETCHES,
    local_network::{PublicPage, PublicSites},
};
use crate::{
    gate::Gate,
    model::{Action, Channel, Target},
    policy,
    proxy::{Canaries, Shared},
    sys::net::{
        Refusal, Space, dial,
        tls::{Hello, TlsClient},
    },
};

pub struct Connector {
    pub(super) gate: Arc<Gate>,
    pub(super) shared: Arc<Shared>,
    /// One for each of the session's client certificates, and a last one with none.
    tls: Vec<OnceLock<TlsClient>>,
    pub(super) cookies: Cookies,
    pub(super) public_sites: PublicSites,
}

impl Connector {
    pub fn new(gate: Arc<Gate>, shared: Arc<Shared>) -> Self {
        let tls = (0..=gate.session.credentials.certificates.len()).map(|_| OnceLock::new()).collect();
        Self { gate, shared, tls, cookies: Cookies::default(), public_sites: PublicSites::default() }
    }

    /// Refuses a public page's request to a local address.
    pub fn check_local_network(
        &self,
        target: &Target,
        space: Space,
        head: &Parts,
    ) -> Result<(), dial::Error> {
        let (method, path, headers) = (head.method.as_str(), head.uri.path(), &head.headers);
        let action =
            Action { channel: Channel::Http, method, target, path, query: None, headers, has_body: false };
        let session = &self.gate.session;
        let page = match (space == Space::Local).then(|| self.public_sites.page_behind(&action)).flatten() {
            None => return Ok(()),
            Some(PublicPage(Some(page))) if session.rules().opens_local_network_to(&page) => return Ok(()),
            Some(PublicPage(page)) => page.map_or("a page with no origin".into(), |page| page.to_string()),
        };
        session.note_gap(&format!("{page} was kept from {target}: {}", Refusal::LocalNetwork));
        Err(Refusal::LocalNetwork.into())
    }

    /// Whether a site may be dialled before any request for it has been decided. A browser's own calls must not be.
    pub fn may_ask(&self, target: &Target) -> bool {
        !Canaries::is_canary(target)
            && !policy::is_vendor_host(&target.host)
            && self.gate.check_own_get(target, "/", None).is_ok()
    }

    /// `hello` is that of the client for whom the connection is made.
    pub async fn dial(
        &self,
        target: &Target,
        offer: dial::Offer,
        hello: Option<&Hello>,
    ) -> Result<dial::Stream, dial::Error> {
        let credentials = &self.gate.session.credentials;
        let at = credentials.certificate_for(target).unwrap_or(credentials.certificates.len());
        let identity = || credentials.certificates.get(at).map(|it| it.1.clone());
        let tls = self.tls[at].get_or_init(|| self.shared.dialer.site_client(identity()));
        let mut tried = Vec::new();
        loop {
            let mut distrust = match self.dial_with(tls, target, offer, hello).await {
                Err(dial::Error::Certificate(distrust)) => distrust,
                dialled => return dialled,
            };
            let is_new = tried.len() < MAX_FETCHES && !tried.contains(&distrust.issuer_urls);
            if !is_new || !Box::pin(self.fetch_issuer(tls, &mut distrust)).await {
                return Err(dial::Error::Certificate(distrust));
            }
            tried.push(distrust.issuer_urls);
        }
    }

    pub(super) async fn dial_with(
        &self,
        tls: &TlsClient,
        target: &Target,
        offer: dial::Offer,
        hello: Option<&Hello>,
    ) -> Result<dial::Stream, dial::Error> {
        let is_named = |ip| self.gate.session.rules().names_address(ip);
        let stream = self.shared.dialer.dial(target, offer, tls, hello, &is_named).await?;
        if stream.space == Space::Public {
            self.public_sites.note(target);
        }
        Ok(stream)
    }

    /// Runs a connection until it closes or the session ends.
    pub fn drive(&self, connection: impl Future + Send + 'static) {
        let (ended, connection) = (self.gate.session.ended.clone(), Box::pin(connection));
        tokio::spawn(async move { drop(ended.run_until_cancelled(connection).await) });
    }
}
