//! Streamable HTTP towards a server, through the gate's own dialer. No request is ever repeated.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Limited};
use hyper::body::Incoming;
use rmcp::{
    model::{ClientJsonRpcMessage, JsonRpcMessage},
    transport::streamable_http_client::{
        SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    },
};
use sse_stream::{Sse, SseStream};

use super::MAX_MESSAGE_BYTES;
use crate::{
    body::strict::SealedBody,
    credentials::{Credentials, Scrubbed},
    sys::net::{Dialer, Endpoint, Failure},
};

const SESSION: &str = "mcp-session-id";

pub type Error = StreamableHttpError<Failure>;
type Content = Either<Incoming, Scrubbed>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;

#[derive(Clone)]
pub struct Remote {
    pub endpoint: Endpoint,
    pub dialer: Arc<Dialer>,
    pub credentials: Arc<Credentials>,
}

impl Remote {
    async fn send(
        &self,
        method: Method,
        named: Vec<(&str, Option<String>)>,
        token: Option<String>,
        others: Headers,
        body: Bytes,
    ) -> Result<Response<Content>, Error> {
        let mut request = Request::builder()
            .method(method)
            .header(header::ACCEPT, "application/json, text/event-stream")
            .header(header::CONTENT_TYPE, "application/json");
        let bearer = ("authorization", token.map(|token| format!("Bearer {token}")));
        for (name, value) in
            named.into_iter().chain([bearer]).filter_map(|(name, value)| Some((name, value?)))
        {
            request = request.header(name, value);
        }
        let mut request = request.body(body).map_err(|_| unexpected("a header can't be sent".into()))?;
        request.headers_mut().extend(others);
        let (Endpoint { target, path }, credentials) = (&self.endpoint, &self.credentials);
        let (is_secure, mut uri) = (self.dialer.is_secure(target), path.clone().into());
        let swap = credentials.swap_for(target, path.path(), is_secure);
        swap.add_placeholders(request.headers_mut());
        swap.head(&mut uri, request.headers_mut());
        let real = swap.body(request.body(), &|bytes| SealedBody::new(&HeaderMap::new(), bytes));
        let request = request.map(|body| real.map_or(body, Into::into));
        let endpoint =
            Endpoint { target: target.clone(), path: uri.path_and_query().unwrap_or(path).clone() };
        let certificate =
            credentials.certificate_for(target).map(|at| credentials.certificates[at].1.clone());
        let response = endpoint.send_as(certificate, &self.dialer, request).await.map_err(Error::Client)?;
        Ok(match credentials.guards(target) {
            true => credentials.scrub(target, is_secure, response).map(Either::Right),
            false => response.map(Either::Left),
        })
    }
}

impl StreamableHttpClient for Remote {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        others: Headers,
    ) -> Result<StreamableHttpPostResponse, Error> {
        let named = vec![(SESSION, session.as_deref().map(str::to_owned))];
        let response =
            self.send(Method::POST, named, token, others, serde_json::to_vec(&message)?.into()).await?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (status, opened, kind) = (response.status(), header(SESSION), header("content-type"));
        let is_request = matches!(message, JsonRpcMessage::Request(_));
        match status {
            StatusCode::NOT_FOUND if session.is_some() => return Err(Error::SessionExpired),
            _ if status.is_success() && !is_request => return Ok(StreamableHttpPostResponse::Accepted),
            StatusCode::OK if kind.is_some_and(|kind| kind.starts_with("text/event-stream")) => {
                return Ok(StreamableHttpPostResponse::Sse(events(response), opened));
            }
            _ => {}
        }
        let body = Limited::new(response.into_body(), MAX_MESSAGE_BYTES).collect().await;
        let body = body.map_err(|error| Error::Client(Failure::Lost(error.to_string())))?.to_bytes();
        match serde_json::from_slice(&body) {
            Ok(answer @ JsonRpcMessage::Response(_)) if status.is_success() => Ok(answer),
            Ok(JsonRpcMessage::Error(error)) if error.id.is_some() => Ok(JsonRpcMessage::Error(error)),
            _ => Err(unexpected(format!("it answered {status}, with no MCP message"))),
        }
        .map(|answer| StreamableHttpPostResponse::Json(answer, opened))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        others: Headers,
    ) -> Result<(), Error> {
        let named = vec![(SESSION, Some(session.to_string()))];
        self.send(Method::DELETE, named, token, others, Bytes::new()).await.map(drop)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        others: Headers,
    ) -> Result<Events, Error> {
        let named = vec![(SESSION, session.as_deref().map(str::to_owned)), ("last-event-id", last_event)];
        let response = self.send(Method::GET, named, token, others, Bytes::new()).await?;
        if response.status() == StatusCode::OK {
            Ok(events(response))
        } else {
            Err(Error::ServerDoesNotSupportSse)
        }
    }
}

fn unexpected(what: String) -> Error {
    Error::UnexpectedServerResponse(what.into())
}

/// The stream ends in an error at an event that is too large.
fn events(response: Response<Content>) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let parsed = unparsed.clone();
    let bytes = response.into_body().into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        let fits = unparsed.fetch_add(chunk.len(), Relaxed) <= MAX_MESSAGE_BYTES;
        if fits { Ok(chunk) } else { Err(std::io::Error::other("an event is too large")) }
    });
    SseStream::from_bytes_stream(bytes).inspect(move |_| parsed.store(0, Relaxed)).boxed()
}
