//! Opens a session's connections to origins.

use std::sync::{Arc, OnceLock};

use http::{Method, Response, StatusCode, request::Parts, uri::PathAndQuery};
use tokio_rustls::TlsConnector;

use crate::{
    gate::{Gate, session::Recorder},
    model::Target,
    proxy::Shared,
    sys::net::dial,
};

pub struct Connector {
    gate: Arc<Gate>,
    shared: Arc<Shared>,
    tls: OnceLock<TlsConnector>,
}

impl Connector {
    pub fn new(gate: Arc<Gate>, shared: Arc<Shared>) -> Self {
        Self { gate, shared, tls: OnceLock::new() }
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

    pub async fn dial(&self, target: &Target, offer: dial::Offer) -> Result<dial::Stream, dial::Error> {
        let dialer = &self.shared.dialer;
        let tls = self.tls.get_or_init(|| dialer.connector());
        dialer.dial(target, offer, tls, &|ip| self.gate.session.rules().names_address(ip)).await
    }

    /// Runs a connection until it closes or the session ends.
    pub fn drive(&self, connection: impl Future + Send + 'static) {
        let ended = self.gate.session.ended.clone();
        tokio::spawn(async move { drop(ended.run_until_cancelled(connection).await) });
    }
}
