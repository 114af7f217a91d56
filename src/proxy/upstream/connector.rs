//! Opens a session's connections to origins.

use std::sync::{Arc, OnceLock};

use http::{HeaderMap, Method, Response, StatusCode, header, request::Parts, uri::PathAndQuery};

use super::{
    cookies::{self, Cookies},
    issuers::MAX_FETCHES,
    local_network::{PublicPage, PublicSites},
};
use crate::{
    credentials::Credentials,
    gate::{Gate, session::Recorder},
    model::{Action, Channel, Target},
    policy,
    proxy::{Canaries, Shared, body::Reply, headers},
    sys::net::{
        Refusal, Space, dial,
        tls::{Hello, TlsClient},
    },
};

pub struct Connector {
    pub(super) gate: Arc<Gate>,
    shared: Arc<Shared>,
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

    /// The gate has decided a request by its URL, its body and the headers that choose what it does. A
    /// made-up id may still stand in another header, such as `Referer`, and must not reach the site.
    pub fn hide_made_up_ids(&self, headers: &mut HeaderMap) {
        let Some(ids) = self.gate.made_up_ids() else { return };
        while let Some((name, value)) = headers.iter().find(|(_, value)| ids.is_in(value.as_bytes())) {
            let (name, site) = (name.clone(), value.to_str().ok().and_then(|url| url::Url::parse(url).ok()));
            let site = site
                .map(|url| url.origin().ascii_serialization() + "/")
                .filter(|it| !ids.is_in(it.as_bytes()));
            match site.and_then(|site| site.try_into().ok()) {
                _ if name == header::COOKIE => cookies::retain(headers, |crumb| !ids.is_in(crumb.as_bytes())),
                // Some sites take a write only from a page of their own.
                Some(site) if name == header::REFERER => drop(headers.insert(name, site)),
                _ => drop(headers::take(headers, &name)),
            }
        }
    }

    /// The last change to a request before it leaves.
    pub fn put_credentials_in(&self, target: &Target, head: &mut Parts) {
        let credentials = &self.gate.session.credentials;
        if credentials.guards(target) {
            Credentials::headers_to_drop(&head.headers)
                .for_each(|name| drop(headers::take(&mut head.headers, &name)));
            let swap = credentials.swap_for(target, head.uri.path(), self.shared.dialer.is_secure(target));
            swap.head(&mut head.uri, &mut head.headers);
        }
    }

    /// The first change to an answer, so that nothing else in the gate sees a real value.
    pub fn take_credentials_out(&self, target: &Target, response: Response<Reply>) -> Response<Reply> {
        let credentials = &self.gate.session.credentials;
        if !credentials.guards(target) {
            return response;
        }
        credentials
            .scrub(target, self.shared.dialer.is_secure(target), response)
            .map(|body| Reply::Scrubbed(body.into()))
    }

    /// A copy of a request's headers, if the cookies in its answer are to be followed.
    pub fn cookie_context(&self, head: &Parts) -> Option<Box<HeaderMap>> {
        self.gate.stages().then(|| Box::new(head.headers.clone()))
    }

    /// What a request reads, if the session would remember its answer as a document.
    pub fn read_by(&self, head: &Parts) -> Option<PathAndQuery> {
        let is_wanted = self.gate.session.answers.is_some() && head.method == Method::GET;
        head.uri.path_and_query().filter(|_| is_wanted).cloned()
    }

    pub fn recorder<B>(
        &self,
        target: &Target,
        read: Option<PathAndQuery>,
        response: &Response<B>,
    ) -> Option<Recorder> {
        let read = read.as_ref().filter(|_| response.status() == StatusCode::OK).map(PathAndQuery::as_str);
        self.gate.session.answers.as_ref()?.recorder(target, read, response.headers())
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
        let ended = self.gate.session.ended.clone();
        tokio::spawn(async move { drop(ended.run_until_cancelled(connection).await) });
    }
}
