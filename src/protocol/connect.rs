//! Connect. Its GETs are reads like any other.

use http::StatusCode;
use serde_json::{Value, json};

use super::{About, Answer, Caller, Invent, Protocol, Reading, Refusal, Request, Success, service_path};

/// The flag of a stream's last frame.
const END_OF_STREAM: u8 = 2;
const STREAMS: [&str; 2] = ["application/connect+json", "application/connect+proto"];

pub struct Connect;

impl Protocol for Connect {
    fn about(&self) -> &'static About {
        &About { name: "connect", needs_names: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        service_path::read(request, self.recognises_head(request))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.is_post()
            && (request.action.headers.contains_key("connect-protocol-version")
                || stream_type(request).is_some()
                || request.media_type() == "application/proto" && service_path::method(request).is_some())
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        self.recognises_head(request).then(|| Box::new(Stream(stream_type(request))) as _)
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        self.recognises_head(request).then(|| match (stream_type(request), request.json()) {
            (Some(media_type), _) => {
                let first = service_path::first_frame(request, media_type.ends_with("json"), invent);
                Success::of(media_type, [first, service_path::envelope(END_OF_STREAM, "{}")].concat())
            }
            (None, Some(message)) => Success::json(&service_path::result(request, message, invent)),
            (None, None) => Success::of("application/proto", ""),
        })
    }

    fn results(&self, media_type: &str, answer: &[u8]) -> Option<Value> {
        let json = |(_, frame)| serde_json::from_slice::<Value>(frame).unwrap_or_default();
        STREAMS.contains(&media_type).then(|| service_path::frames(answer).map(json).collect())
    }
}

fn stream_type(request: &Request) -> Option<&'static str> {
    let media_type = request.media_type();
    STREAMS.into_iter().find(|known| *known == media_type)
}

/// The media type of a streaming call. `None` for a unary one.
struct Stream(Option<&'static str>);

impl Caller for Stream {
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let (_, code) = service_path::code(refusal);
        let Some(media_type) = self.0 else { return Answer::keys(refusal.status, [("code", code.into())]) };
        let end = json!({"error": {"code": code, "message": refusal.sentence}});
        Answer::bytes(StatusCode::OK, media_type, service_path::envelope(END_OF_STREAM, &end.to_string()))
    }
}
