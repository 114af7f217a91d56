//! What the gate itself says to a client.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use serde_json::{Value, json};

use super::exchange::Exchange;
use crate::{
    gate::Payload,
    model::{Action, Reason, State, Target, Write},
    protocol::{self, Answer, Caller, Content, ProtocolId},
    proxy::body::Reply,
    redact::Masker,
    sys::net::{Failure, dial},
    ui::html,
};

pub(super) const OWN_PAGES: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const DENIED: &str = "http_request_denied";
/// A larger body is not parsed for the sake of its answer, so a batch of this size is refused as a whole.
const MAX_ANSWERED_BY_PART: u64 = 64 << 10;

/// The code by which a client's program tells the two kinds of failure apart.
pub fn code(reason: Reason) -> &'static str {
    if reason == Reason::AnswerLost { "WRITEGATE_UNKNOWN" } else { "WRITEGATE_NOT_SENT" }
}

/// What a client is told of a write that got no answer from its origin.
pub fn sentence(write: &Write) -> String {
    match write.state {
        State::Unknown => format!("writegate can't tell whether this took effect: {}.", write.why()),
        State::Replayed => {
            format!(
                "Not sent again by writegate: {}.",
                write.detail.as_deref().unwrap_or(write.reason.explain())
            )
        }
        _ => format!("Not sent by writegate: {}.", write.why()),
    }
}

pub fn plain(status: StatusCode, message: &str) -> Response<Reply> {
    build(status, "text/plain; charset=utf-8", format!("writegate: {message}\n"))
}

pub fn build(status: StatusCode, content_type: &'static str, body: String) -> Response<Reply> {
    with_bytes(status, content_type, body.into())
}

fn with_bytes(status: StatusCode, content_type: &'static str, body: Bytes) -> Response<Reply> {
    let mut response = Response::new(Reply::text(body));
    *response.status_mut() = status;
    response.headers_mut().extend([
        (header::CONTENT_TYPE, HeaderValue::from_static(content_type)),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}

/// What must be remembered of a request to answer it in a form that its sender can read.
pub struct ResponseFormat {
    pub(super) is_navigation: bool,
    pub(super) origin: Option<HeaderValue>,
    caller: Option<Box<dyn Caller>>,
    /// Of the request's headers, those that only a made-up answer needs.
    pub(super) context: Vec<(HeaderName, HeaderValue)>,
}

struct Refusal<'a> {
    status: StatusCode,
    /// The error type of RFC 9209.
    error: &'static str,
    reason: Reason,
    title: &'static str,
    sentence: String,
    write: Option<&'a Write>,
}

impl ResponseFormat {
    pub fn of(action: &Action) -> Self {
        Self {
            is_navigation: action.is_navigation(),
            origin: action.headers.get(header::ORIGIN).cloned(),
            caller: None,
            context: Vec::new(),
        }
    }

    /// For a request that may be a write, and is then answered in its own protocol.
    pub fn of_call(exchange: &Exchange) -> Self {
        let action = exchange.action();
        let is_small = exchange.size() <= MAX_ANSWERED_BY_PART;
        let body = is_small.then(|| exchange.intake.sealed(action.headers)).flatten();
        let caller = protocol::Request::new(action, body.as_ref(), None).caller();
        Self { caller, ..Self::of(&action) }
    }

    /// The answer to a write that got none from its origin.
    pub fn not_sent(&self, write: &Write) -> Response<Reply> {
        let (status, error) = match write.reason {
            Reason::OriginUnreachable => (StatusCode::BAD_GATEWAY, "destination_unavailable"),
            Reason::AnswerLost => (StatusCode::BAD_GATEWAY, "connection_terminated"),
            Reason::PersistedQuery => (StatusCode::OK, DENIED),
            // A browser shows its own error for some failed navigations, and drivers throw.
            _ if self.is_navigation
                && status_of(write.reason) == StatusCode::FORBIDDEN
                && !is_about_the_place(write.reason) =>
            {
                (StatusCode::OK, DENIED)
            }
            reason => (status_of(reason), DENIED),
        };
        let title = match write.state {
            State::Unknown => "Outcome unknown",
            State::Replayed => "Sent already",
            _ => "Not sent",
        };
        let sentence = sentence(write);
        self.answer(Refusal { status, error, reason: write.reason, title, sentence, write: Some(write) })
    }

    /// The answer to a read that may not go.
    pub fn refused(&self, target: &Target, reason: Reason) -> Response<Reply> {
        let sentence =
            format!("writegate refused this request to {}: {}.", target.authority(), reason.explain());
        self.answer(Refusal {
            status: status_of(reason),
            error: DENIED,
            reason,
            title: "Refused",
            sentence,
            write: None,
        })
    }

    /// The answer to a request that needed no record, and failed.
    pub fn failed(&self, target: &Target, failure: &Failure, masker: &Masker) -> Response<Reply> {
        let (status, error, reason, cause) = match failure {
            Failure::Unsent(error) => {
                let status = match error {
                    dial::Error::Refused(_) => StatusCode::FORBIDDEN,
                    dial::Error::Timeout => StatusCode::GATEWAY_TIMEOUT,
                    _ => StatusCode::BAD_GATEWAY,
                };
                (status, error.proxy_status(), error.reason(), error.to_string())
            }
            Failure::Lost(cause) => {
                (StatusCode::BAD_GATEWAY, "connection_terminated", Reason::AnswerLost, cause.clone())
            }
        };
        let (title, verb) = if status == StatusCode::FORBIDDEN {
            ("Refused", "refused to reach")
        } else {
            ("No answer", "got no answer from")
        };
        let sentence = masker.text(&format!("writegate {verb} {}: {cause}.", target.authority()));
        self.answer(Refusal { status, error, reason, title, sentence, write: None })
    }

    fn answer(&self, refusal: Refusal) -> Response<Reply> {
        let Refusal { status, error, reason, title, sentence, write } = refusal;
        let mut response = if self.is_navigation {
            build(status, "text/html; charset=utf-8", html::notice(title, &sentence, write, None))
        } else {
            let body = match reason {
                Reason::PersistedQuery => {
                    ProtocolId::all().find_map(|protocol| protocol.request_for_text()).unwrap_or_default()
                }
                // Apps look for the reason under different names.
                _ => json!({
                    "message": sentence, "error": sentence, "errorMessage": sentence,
                    "errors": [{"message": sentence, "extensions": {"code": code(reason)}}],
                    "reason": reason,
                    "id": write.map(|write| &write.id),
                    "state": write.map(|write| write.state),
                    "hint": write.and_then(|write| write.hint.as_ref()),
                }),
            };
            let refusal = protocol::Refusal { sentence: &sentence, code: code(reason), status };
            match self.caller.as_ref().filter(|_| reason != Reason::PersistedQuery) {
                Some(caller) => in_protocol(caller.refusal(&refusal), body),
                None => build(status, "application/json", format!("{body}\n")),
            }
        };
        let mut set = |name: &'static str, value: &[u8]| {
            response
                .headers_mut()
                .extend(HeaderValue::from_bytes(value).map(|value| (HeaderName::from_static(name), value)));
        };
        set("proxy-status", format!("writegate; error={error}").as_bytes());
        set("content-security-policy", OWN_PAGES.as_bytes());
        if let Some(write) = write {
            set("writegate-id", write.id.as_bytes());
        }
        if let Some(origin) = &self.origin {
            set("access-control-allow-origin", origin.as_bytes());
            set("access-control-allow-credentials", b"true");
            set("access-control-expose-headers", b"Writegate-Id, Proxy-Status");
        }
        response
    }
}

/// `usual` is the gate's own JSON object.
fn in_protocol(Answer { status, content_type, content }: Answer, mut usual: Value) -> Response<Reply> {
    let body = match content {
        Content::Bytes(bytes) => bytes,
        Content::Keys(keys) => {
            keys.into_iter().for_each(|(key, value)| usual[key] = value);
            format!("{usual}\n").into()
        }
    };
    with_bytes(status, content_type, body.into())
}

fn status_of(reason: Reason) -> StatusCode {
    if reason == Reason::HostMismatch { StatusCode::BAD_REQUEST } else { StatusCode::FORBIDDEN }
}

fn is_about_the_place(reason: Reason) -> bool {
    matches!(reason, Reason::HostNotAllowed | Reason::AddressRefused | Reason::NotProxied)
}
