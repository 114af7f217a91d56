//! A URL that the host's settings or a policy name, and one request of the gate's own to it.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderValue, Request, Response, header, uri::PathAndQuery};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;

use super::{
    causes,
    dial::{self, Dialer, Form, Stream},
    tls::Identity,
};
use crate::model::Target;

/// Failing before sending is not the same as failing after.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// No byte of the request left, or the site has said that it did not process it.
    #[error(transparent)]
    Unsent(dial::Error),
    /// It may have arrived.
    #[error("no answer: {0}")]
    Lost(String),
}

/// Not `Debug`, since its path may be a secret.
#[derive(Clone)]
pub struct Endpoint {
    pub target: Target,
    /// With the query.
    pub path: PathAndQuery,
}

impl Endpoint {
    /// An error never quotes `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let bad = |cause: &str| format!("{cause}; write https://HOST/PATH");
        let url = url::Url::parse(text).map_err(|error| bad(&format!("it is not a URL ({error})")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(bad("its scheme is neither http nor https"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(bad("it has a user or a password, which would not be sent"));
        }
        let path = &url[url::Position::BeforePath..url::Position::AfterQuery];
        Ok(Self {
            target: Target::of_url(&url).ok_or_else(|| bad("its host is not a name or an address"))?,
            path: path.parse().map_err(|_| bad("its path can't be put in a request"))?,
        })
    }

    /// Sends `request` here, once, on a connection of its own, and follows no redirect.
    pub async fn send(
        &self,
        dialer: &Dialer,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        self.send_as(None, dialer, request).await
    }

    /// The same, with a client certificate to show.
    pub async fn send_as(
        &self,
        certificate: Option<Arc<Identity>>,
        dialer: &Dialer,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        self.send_on(dialer.dial_own(&self.target, certificate).await.map_err(Failure::Unsent)?, request)
            .await
    }

    /// The same, on an HTTP/1 connection that the caller has made.
    pub async fn send_on(
        &self,
        stream: Stream,
        request: Request<Bytes>,
    ) -> Result<Response<Incoming>, Failure> {
        let unsent = |error: &dyn std::error::Error| Failure::Unsent(dial::Error::Closed(causes(error)));
        let (mut request, authority) = (request.map(Full::new), self.target.authority());
        *request.uri_mut() = match stream.form {
            Form::Origin => self.path.clone().into(),
            Form::Parent(_) => format!("http://{authority}{}", self.path)
                .parse::<http::Uri>()
                .map_err(|error| unsent(&error))?,
        };
        let headers = request.headers_mut();
        headers.extend(HeaderValue::try_from(authority).map(|host| (header::HOST, host)));
        let agent = HeaderValue::from_static(concat!("writegate/", env!("CARGO_PKG_VERSION")));
        headers.insert(header::USER_AGENT, agent);
        if let Form::Parent(Some(credentials)) = stream.form {
            headers.insert(header::PROXY_AUTHORIZATION, credentials);
        }
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream.io));
        let (mut sender, connection) = handshake.await.map_err(|error| unsent(&error))?;
        // It ends when the response has been read or dropped.
        tokio::spawn(connection);
        sender.send_request(request).await.map_err(|error| Failure::Lost(causes(&error)))
    }
}
