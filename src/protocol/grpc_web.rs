//! gRPC-web, in binary and in base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Value, json};

use super::{About, Answer, Caller, Invent, Protocol, Reading, Refusal, Request, Success, service_path};

/// The flag of the frame that holds the trailers.
const TRAILERS: u8 = 0x80;
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub struct GrpcWeb;

impl Protocol for GrpcWeb {
    fn about(&self) -> &'static About {
        &About { name: "grpc-web", needs_names: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        service_path::read(request, self.recognises_head(request))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.is_post() && request.media_type().starts_with("application/grpc-web")
    }

    fn caller(&self, request: &Request) -> Option<Box<dyn Caller>> {
        self.recognises_head(request).then(|| Box::new(Encoding::of(&request.media_type())) as _)
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        let encoding = self.recognises_head(request).then(|| Encoding::of(&request.media_type()))?;
        let first = service_path::first_frame(request, matches!(encoding, Encoding::Json), invent);
        let (media_type, body) =
            encoding.spell([first, service_path::envelope(TRAILERS, "grpc-status: 0\r\n")].concat());
        Some(Success::of(media_type, body))
    }

    fn results(&self, media_type: &str, answer: &[u8]) -> Option<Value> {
        let stream = match media_type.starts_with("application/grpc-web").then(|| Encoding::of(media_type))? {
            // Each part of the stream has its own padding.
            Encoding::Base64 => {
                answer.chunks(4).flat_map(|it| BASE64_STANDARD.decode(it)).flatten().collect()
            }
            _ => answer.to_vec(),
        };
        let result = |(flags, frame): (u8, &[u8])| {
            let trailers = String::from_utf8_lossy(frame).to_ascii_lowercase();
            match trailers.lines().find_map(|line| Some(line.strip_prefix("grpc-status:")?.trim())) {
                Some(code) if flags == TRAILERS && code != "0" => {
                    json!({"error": format!("gRPC status {code}")})
                }
                _ => serde_json::from_slice(frame).unwrap_or_default(),
            }
        };
        Some(service_path::frames(&stream).map(result).collect())
    }
}

enum Encoding {
    Proto,
    Json,
    Base64,
}

impl Encoding {
    fn of(media_type: &str) -> Self {
        match media_type {
            own if own.starts_with("application/grpc-web-text") => Self::Base64,
            own if own.ends_with("+json") => Self::Json,
            _ => Self::Proto,
        }
    }

    /// The media type and the body of an answer with these frames.
    fn spell(&self, frames: Vec<u8>) -> (&'static str, Vec<u8>) {
        match self {
            Self::Proto => ("application/grpc-web+proto", frames),
            Self::Json => ("application/grpc-web+json", frames),
            Self::Base64 => ("application/grpc-web-text", BASE64_STANDARD.encode(frames).into()),
        }
    }
}

impl Caller for Encoding {
    /// The status is in the body, which a page of another origin can read too.
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let (code, _) = service_path::code(refusal);
        let message = utf8_percent_encode(refusal.sentence, ESCAPED);
        let frame =
            service_path::envelope(TRAILERS, &format!("grpc-status: {code}\r\ngrpc-message: {message}\r\n"));
        let (media_type, body) = self.spell(frame);
        Answer::bytes(StatusCode::OK, media_type, body)
    }
}
