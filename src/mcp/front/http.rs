//! Streamable HTTP and the older HTTP+SSE towards clients, each of which shows a bearer token.

mod sessions;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::Request,
    response::{
        IntoResponse, Response, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt, future::BoxFuture, stream};
use http::{Method, StatusCode, header, request::Parts, uri::Authority};
use serde_json::Value;
use tokio::net::TcpListener;

use self::sessions::Sessions;
use super::{Client, Front, Reply, Service, Transport, Via, client};
use crate::mcp::{
    LEGACY, MODERN, key,
    message::{self, Fault, MAX_BYTES, Message, Packet},
};

/// A request that is answered this soon gets plain JSON, whose status can tell of an error.
const SOON: Duration = Duration::from_millis(200);

/// Gives the name of the caller who has a token, or says why there is none.
pub type Callers = Arc<dyn Fn(String) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

struct Listener<S> {
    front: Arc<Front<S>>,
    callers: Callers,
    own_host: String,
    sessions: Arc<Sessions>,
}

/// An HTTP status, and the JSON-RPC error that explains it.
struct Refusal(StatusCode, Value);

fn refusal(status: StatusCode, why: impl ToString) -> Refusal {
    Refusal(status, message::response(Value::Null, Err(Fault::new(Fault::INVALID_REQUEST, why))))
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge =
            (self.0 == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.0, challenge, Json(self.1)).into_response()
    }
}

pub async fn serve_http(service: impl Service, socket: TcpListener, callers: Callers) -> std::io::Result<()> {
    let own_host = socket.local_addr()?.ip().to_string();
    let listener =
        Arc::new(Listener { front: Front::new(service), callers, own_host, sessions: Arc::default() });
    axum::serve(socket, Router::new().fallback(async move |request: Request| listener.answer(request).await))
        .await
}

fn value_of<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

impl<S: Service> Listener<S> {
    async fn answer(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let caller = self.caller(&head).await?;
        let in_query = head.uri.query().and_then(|query| query.strip_prefix("sessionId="));
        let unknown = || refusal(StatusCode::NOT_FOUND, "there is no such session");
        let session = value_of(&head, key::SESSION)
            .or(in_query)
            .map(|id| self.sessions.find(id, &caller).ok_or_else(unknown));
        match (&head.method, session) {
            (&Method::POST, session) => {
                let too_large = |_| refusal(StatusCode::PAYLOAD_TOO_LARGE, "a request may be at most 16 MiB");
                let packet = Packet::read(&axum::body::to_bytes(body, MAX_BYTES).await.map_err(too_large)?);
                let (outlet, outgoing) = client::outlet();
                let client = match (check(&head, &packet)?, session) {
                    (SessionUse::Sessionless, _) => {
                        Client::new(caller, Transport::Sessionless, outlet.clone())
                    }
                    (_, Some(session)) => session?.client.clone(),
                    (SessionUse::Opens, None) => self.sessions.open(caller).client.clone(),
                    (SessionUse::Needs, None) => {
                        return Err(refusal(
                            StatusCode::BAD_REQUEST,
                            "this request needs the Mcp-Session-Id header that `initialize` returned",
                        ));
                    }
                };
                // In HTTP+SSE, every answer comes on the one stream.
                let outlet = if in_query.is_some() { client.outlet.clone() } else { outlet };
                let via = Via { outlet, agent_session: value_of(&head, "agent-session-id").map(Into::into) };
                let replies = self.front.take(&client, packet, &via);
                let is_answered_here = in_query.is_none() && !replies.is_empty();
                deliver(replies, via, is_answered_here);
                Ok(match is_answered_here {
                    true => respond(&client, outgoing).await,
                    false => StatusCode::ACCEPTED.into_response(),
                })
            }
            (&Method::GET, Some(session)) => Ok(events(session?.listen().map(event))),
            (&Method::GET, None) if !head.headers.contains_key("mcp-protocol-version") => {
                let session = self.sessions.open(caller);
                let endpoint =
                    Event::default().event("endpoint").data(format!("/mcp?sessionId={}", session.client.id));
                let ends_with_stream = session.client.gone.clone().drop_guard();
                let messages = session.listen().map(move |message| (&ends_with_stream, event(message)).1);
                Ok(events(stream::iter([endpoint]).chain(messages)))
            }
            (&Method::DELETE, Some(session)) => {
                session?.client.gone.cancel();
                Ok(StatusCode::NO_CONTENT.into_response())
            }
            _ => Err(refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "this endpoint takes POST, and takes GET or DELETE only with a session",
            )),
        }
    }

    async fn caller(&self, head: &Parts) -> Result<String, Refusal> {
        let credential = value_of(head, "authorization").and_then(|it| it.split_once(' '));
        let token =
            credential.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, it)| it);
        let caller =
            (self.callers)(token.into()).await.map_err(|cause| refusal(StatusCode::UNAUTHORIZED, cause))?;
        let named = value_of(head, "host").and_then(|host| host.parse::<Authority>().ok());
        let is_own = |host: &str| {
            host.eq_ignore_ascii_case("localhost") || host.trim_matches(['[', ']']) == self.own_host
        };
        if head.headers.contains_key(header::ORIGIN) || !named.is_some_and(|it| is_own(it.host())) {
            return Err(refusal(
                StatusCode::FORBIDDEN,
                "a request must have no Origin header, and its Host must be localhost or this listener's address",
            ));
        }
        Ok(caller)
    }
}

/// How a POST stands to a protocol session.
enum SessionUse {
    /// It is a request of 2026-07-28, which has no sessions.
    Sessionless,
    /// It is `initialize`.
    Opens,
    /// It needs a session that is open already.
    Needs,
}

/// The headers must say what the body does.
fn check(head: &Parts, packet: &Packet) -> Result<SessionUse, Refusal> {
    let bad =
        |id: &Value, fault| Err(Refusal(StatusCode::BAD_REQUEST, message::response(id.clone(), Err(fault))));
    let version = value_of(head, "mcp-protocol-version");
    let (id, method, params) = match &packet.messages[..] {
        [] => return Err(refusal(StatusCode::BAD_REQUEST, "the body is empty")),
        [Message::Unreadable { id, fault, role }] if *role != crate::mcp::outline::Role::Response => {
            return bad(id, fault.clone());
        }
        [Message::Request { id, method, params }] => (id, method, params),
        _ => return Ok(if version == Some(MODERN) { SessionUse::Sessionless } else { SessionUse::Needs }),
    };
    let in_body = params["_meta"][key::VERSION].as_str();
    if method == "initialize" {
        return Ok(SessionUse::Opens);
    } else if [version, in_body].into_iter().flatten().all(|version| LEGACY.contains(&version)) {
        return Ok(SessionUse::Needs);
    }
    let names_it = |name| {
        let given = value_of(head, "mcp-name");
        given == Some(&*message::in_header(name)) || given == Some(&*message::in_base64(name))
    };
    let fits = version == in_body
        && value_of(head, "mcp-method") == Some(method)
        && message::name_in(method, params).is_none_or(names_it);
    match fits {
        true => Ok(SessionUse::Sessionless),
        false => bad(
            id,
            Fault::new(
                Fault::HEADER_MISMATCH,
                "the header MCP-Protocol-Version, Mcp-Method or Mcp-Name does not match the body",
            ),
        ),
    }
}

/// Sends each response as it comes. With `ends_outlet`, a null follows, which ends the stream.
fn deliver(replies: Vec<Reply>, via: Via, ends_outlet: bool) {
    tokio::spawn(async move {
        let responses = stream::FuturesUnordered::from_iter(replies).filter_map(std::future::ready);
        let all = responses.chain(stream::iter(ends_outlet.then_some(Value::Null)));
        all.for_each(async |message| drop(via.outlet.send(message).await)).await;
    });
}

async fn respond(client: &Client, mut outgoing: tokio::sync::mpsc::Receiver<Value>) -> Response {
    let mut first = None;
    if client.transport == Transport::Sessionless {
        first = tokio::time::timeout(SOON, outgoing.recv()).await.ok().flatten();
    }
    if let Some(response) = first.take_if(|first| first.get("id").is_some()) {
        let status = match response["error"]["code"].as_i64() {
            Some(Fault::NO_METHOD) => StatusCode::NOT_FOUND,
            Some(Fault::NO_VERSION | Fault::NO_CAPABILITY | Fault::INVALID_REQUEST) => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        };
        return (status, Json(response)).into_response();
    }
    let messages = stream::iter(first).chain(stream::poll_fn(move |cx| outgoing.poll_recv(cx)));
    let session = (client.transport == Transport::Session).then(|| [(key::SESSION, client.id.clone())]);
    (session, events(messages.take_while(|message| std::future::ready(!message.is_null())).map(event)))
        .into_response()
}

fn event(message: Value) -> Event {
    Event::default().event("message").data(message.to_string())
}

fn events(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}
