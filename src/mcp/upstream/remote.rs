//! Streamable HTTP and the older HTTP+SSE towards a server, through the gate's own dialer. No request is ever repeated.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Either, Limited};
use hyper::body::Incoming;
use serde_json::Value;
use sse_stream::{Sse, SseStream};
use tokio::time::{sleep, timeout};

use super::{
    Connection, Error,
    audience::Audience,
    connection::{GRACE, Wire},
};
use crate::{
    body::strict::SealedBody,
    credentials::{Credentials, Scrubbed},
    mcp::{
        MODERN, key,
        message::{self, Fault, MAX_BYTES, Message, Packet},
    },
    sys::net::{Dialer, Endpoint, Failure},
};

/// The statuses by which a server, or what stands before it, turns a request away unprocessed.
const REFUSALS: [u16; 16] = [307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 411, 413, 415, 421, 429, 431];
const MAX_SILENT_STREAMS: u32 = 3;

type Content = Either<Incoming, Scrubbed>;
type Events = BoxStream<'static, Sse>;
type Headers = Vec<(String, String)>;

pub struct Remote {
    endpoint: Endpoint,
    token: Option<String>,
    dialer: Arc<Dialer>,
    credentials: Arc<Credentials>,
    session: OnceLock<String>,
    /// In HTTP+SSE, every answer comes on the stream that named the endpoint.
    has_one_stream: bool,
}

/// How to take up a stream that has ended.
#[derive(Default)]
struct Place {
    last_event: Option<String>,
    pause: Option<u64>,
}

impl Remote {
    pub fn new(
        endpoint: &Endpoint,
        token: Option<&str>,
        dialer: &Arc<Dialer>,
        credentials: &Arc<Credentials>,
    ) -> Self {
        let (endpoint, dialer, credentials) = (endpoint.clone(), dialer.clone(), credentials.clone());
        Self {
            endpoint,
            token: token.map(Into::into),
            dialer,
            credentials,
            session: OnceLock::new(),
            has_one_stream: false,
        }
    }

    pub async fn open_one_stream(self, audience: &Arc<Audience>) -> Result<Arc<Connection>, Error> {
        let mut events = self.open_stream(Vec::new()).await?;
        let named = timeout(GRACE, events.next())
            .await
            .ok()
            .flatten()
            .filter(|it| it.event.as_deref() == Some("endpoint"));
        let own = url::Url::parse(&format!("{}{}", self.endpoint.target, self.endpoint.path)).ok();
        let url =
            own.zip(named.and_then(|event| event.data)).and_then(|(own, named)| own.join(named.trim()).ok());
        // Another host must not get the token.
        let endpoint = url
            .and_then(|url| Endpoint::parse(url.as_str()).ok())
            .filter(|it| it.target == self.endpoint.target);
        let endpoint =
            endpoint.ok_or_else(|| Error::Unsent("its stream names no endpoint on its own host".into()))?;
        let connection =
            Connection::new(Wire::Http(Self { endpoint, has_one_stream: true, ..self }), audience);
        let reader = connection.clone();
        connection.spawn(async move {
            read(&reader, events, None, &mut Place::default()).await;
            reader.closed.cancel();
        });
        Ok(connection)
    }

    /// Opens the stream for what belongs to no request, if the server has one.
    pub async fn listen(&self, connection: &Arc<Connection>) {
        if self.has_one_stream {
            return;
        }
        let (connection, (opened, is_open)) = (connection.clone(), tokio::sync::oneshot::channel::<()>());
        connection.clone().spawn(async move {
            let Wire::Http(remote) = &connection.wire else { return };
            let first = remote.open_stream(remote.headers(&connection)).await;
            drop(opened);
            if let Ok(events) = first {
                remote.follow(&connection, events, None).await;
            }
        });
        let _ = timeout(GRACE / 10, is_open).await;
    }

    pub async fn end_session(&self, connection: &Connection) {
        if self.session.get().is_some() {
            let _ = self.send(Method::DELETE, self.headers(connection), Bytes::new()).await;
        }
    }

    /// Sends a message, and gives the connection what comes back. `id` is that of a request.
    pub async fn post(
        &self,
        connection: &Arc<Connection>,
        message: &Value,
        id: Option<u64>,
    ) -> Result<(), Error> {
        let headers = match message["params"]["_meta"][key::VERSION] == MODERN {
            true => modern_headers(connection, message),
            false => self.headers(connection),
        };
        let response = self.send(Method::POST, headers, message.to_string().into()).await?;
        let status = response.status();
        if message["method"] == "initialize"
            && let Some(session) = value_of(&response, key::SESSION)
        {
            let _ = self.session.set(session.into());
        }
        match id {
            Some(_) if status == StatusCode::OK && is_a_stream(&response) && !self.has_one_stream => {
                self.follow(connection, events(response), id).await;
            }
            Some(_) if !(status.is_success() && self.has_one_stream) => {
                take_body(connection, response, id).await?
            }
            _ => return Ok(()),
        }
        match id.is_some_and(|id| connection.flights.lock().is_open(id)) {
            true => Err(Error::Lost(format!("it answered {status}, with no MCP response"))),
            false => Ok(()),
        }
    }

    /// A legacy server may end a stream at any time, and go on with it when it is asked.
    async fn follow(&self, connection: &Arc<Connection>, mut events: Events, id: Option<u64>) {
        let (mut place, mut silent) = (Place::default(), 0);
        loop {
            silent = if read(connection, events, id, &mut place).await { 0 } else { silent + 1 };
            let can_go_on = place.last_event.is_some() && !connection.is_modern();
            if id.is_some_and(|id| {
                !can_go_on || !connection.flights.lock().is_open(id) || silent > MAX_SILENT_STREAMS
            }) {
                return;
            }
            sleep(Duration::from_millis(place.pause.unwrap_or(1000).clamp(10, 60_000))).await;
            let mut headers = self.headers(connection);
            headers.extend(place.last_event.clone().map(|last| ("last-event-id".into(), last)));
            let Ok(next) = self.open_stream(headers).await else { return };
            events = next;
        }
    }

    fn headers(&self, connection: &Connection) -> Headers {
        let version = connection.about()["protocolVersion"].as_str();
        let named =
            [("mcp-protocol-version", version), (key::SESSION, self.session.get().map(String::as_str))];
        named.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect()
    }

    async fn open_stream(&self, headers: Headers) -> Result<Events, Error> {
        match self.send(Method::GET, headers, Bytes::new()).await? {
            response if response.status() == StatusCode::OK && is_a_stream(&response) => Ok(events(response)),
            response => Err(Error::Refused(response.status())),
        }
    }

    async fn send(
        &self,
        method: Method,
        mut headers: Headers,
        body: Bytes,
    ) -> Result<Response<Content>, Error> {
        headers.extend(self.token.as_ref().map(|token| ("authorization".into(), format!("Bearer {token}"))));
        let mut request = Request::new(body);
        *request.method_mut() = method;
        let usual = [
            (header::ACCEPT, "application/json, text/event-stream"),
            (header::CONTENT_TYPE, "application/json"),
        ];
        request.headers_mut().extend(usual.map(|(name, value)| (name, HeaderValue::from_static(value))));
        for (name, value) in headers {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, value) =
                header.ok_or_else(|| Error::Unsent(format!("the header {name:?} can't be sent")))?;
            request.headers_mut().insert(name, value);
        }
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
        let response =
            endpoint.send_as(certificate, &self.dialer, request).await.map_err(|failure| match failure {
                Failure::Unsent(cause) => Error::Unsent(cause.to_string()),
                lost => Error::Lost(lost.to_string()),
            })?;
        Ok(match credentials.guards(target) {
            true => credentials.scrub(target, is_secure, response).map(Either::Right),
            false => response.map(Either::Left),
        })
    }
}

fn modern_headers(connection: &Connection, request: &Value) -> Headers {
    let (method, params) = (request["method"].as_str().unwrap_or_default(), &request["params"]);
    let mut headers =
        vec![("mcp-protocol-version".into(), MODERN.into()), ("mcp-method".into(), method.into())];
    if let Some(name) = message::name_in(method, params) {
        headers.push(("mcp-name".into(), message::in_header(name).into()));
        let tool = connection.catalog.get(name).filter(|_| method == "tools/call");
        headers.extend(tool.iter().flat_map(|tool| tool.headers(&params["arguments"])));
    }
    headers
}

async fn take_body(
    connection: &Arc<Connection>,
    response: Response<Content>,
    id: Option<u64>,
) -> Result<(), Error> {
    let status = response.status();
    let body = Limited::new(response.into_body(), MAX_BYTES)
        .collect()
        .await
        .map(|body| Packet::read(&body.to_bytes()));
    // 2026-07-28 gives its own errors with 400 and 404, and those say more than the status.
    let is_its_own_error = |packet: &Packet| match &packet.messages[..] {
        [Message::Response { id, answer: Err(Fault { code, .. }) }] => {
            !id.is_null() && !(-32019..=-32000).contains(code)
        }
        _ => false,
    };
    match body {
        Ok(packet) if matches!(status.as_u16(), 400 | 404) && is_its_own_error(&packet) => {
            connection.take(packet, id)
        }
        _ if REFUSALS.contains(&status.as_u16()) => return Err(Error::Refused(status)),
        Ok(packet) if status.is_success() || is_its_own_error(&packet) => connection.take(packet, id),
        Ok(_) => {}
        Err(error) => return Err(Error::Lost(error.to_string())),
    }
    Ok(())
}

/// Reads until the stream ends or the request `id` is answered, and says whether it had any event.
async fn read(connection: &Arc<Connection>, mut events: Events, id: Option<u64>, place: &mut Place) -> bool {
    let mut had_any = false;
    while id.is_none_or(|id| connection.flights.lock().is_open(id))
        && let Some(event) = events.next().await
    {
        *place =
            Place { last_event: event.id.or(place.last_event.take()), pause: event.retry.or(place.pause) };
        had_any = true;
        if event.event.is_none_or(|kind| kind == "message") {
            connection.take(Packet::read(event.data.unwrap_or_default().as_bytes()), id);
        }
    }
    had_any
}

fn value_of<'a>(response: &'a Response<Content>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_a_stream(response: &Response<Content>) -> bool {
    value_of(response, "content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
}

/// The stream ends at an event that is too large or can't be read.
fn events(response: Response<Content>) -> Events {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let parsed = unparsed.clone();
    let bytes = response.into_body().into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        let fits = unparsed.fetch_add(chunk.len(), Relaxed) <= MAX_BYTES;
        if fits { Ok(chunk) } else { Err(std::io::Error::other("an event is too large")) }
    });
    let events = SseStream::from_bytes_stream(bytes).inspect(move |_| parsed.store(0, Relaxed));
    events.scan((), |(), event| std::future::ready(event.ok())).boxed()
}
