//! gRPC-web, in binary and in base64.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::StatusCode;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{About, Answer, Caller, Protocol, Reading, Refusal, Request, service_path};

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
        self.recognises_head(request).then(|| {
            Box::new(match request.media_type() {
                own if own.starts_with("application/grpc-web-text") => Encoding::Base64,
                own if own.ends_with("+json") => Encoding::Json,
                _ => Encoding::Proto,
            }) as _
        })
    }
}

enum Encoding {
    Proto,
    Json,
    Base64,
}

impl Caller for Encoding {
    /// The status is in the body, which a page of another origin can read too.
    fn refusal(&self, refusal: &Refusal) -> Answer {
        let ((code, _), message) =
            (service_path::code(refusal), utf8_percent_encode(refusal.sentence, ESCAPED));
        let frame =
            service_path::envelope(TRAILERS, &format!("grpc-status: {code}\r\ngrpc-message: {message}\r\n"));
        match self {
            Self::Proto => Answer::bytes(StatusCode::OK, "application/grpc-web+proto", frame),
            Self::Json => Answer::bytes(StatusCode::OK, "application/grpc-web+json", frame),
            Self::Base64 => {
                Answer::bytes(StatusCode::OK, "application/grpc-web-text", BASE64_STANDARD.encode(frame))
            }
        }
    }
}
