//! What a session changes in a request just before it leaves, and what it changes in the answer or keeps of it.

use http::{HeaderMap, Method, Response, StatusCode, header, request::Parts, uri::PathAndQuery};

use super::{connector::Connector, cookies};
use crate::{
    credentials::Credentials,
    gate::session::Recorder,
    model::Target,
    proxy::{body::Reply, headers},
};

impl Connector {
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
    pub fn document_path(&self, head: &Parts) -> Option<PathAndQuery> {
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
}
