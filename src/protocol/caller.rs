//! Answers that the gate gives in a client's own protocol, over HTTP.

use http::StatusCode;
use serde_json::Value;

use super::Refusal;

/// What a protocol keeps of a request in order to answer it. It outlives the request's body.
pub trait Caller: Send + Sync {
    fn refusal(&self, error: &Refusal) -> Answer;
}

pub struct Answer {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub content: Content,
}

pub enum Content {
    /// Keys to set in the gate's usual JSON object, whose other keys the client ignores.
    Keys(Vec<(&'static str, Value)>),
    Bytes(Vec<u8>),
}

impl Answer {
    pub(super) fn keys<const N: usize>(status: StatusCode, keys: [(&'static str, Value); N]) -> Self {
        Self { status, content_type: "application/json", content: Content::Keys(keys.into()) }
    }

    pub(super) fn bytes(status: StatusCode, content_type: &'static str, bytes: impl Into<Vec<u8>>) -> Self {
        Self { status, content_type, content: Content::Bytes(bytes.into()) }
    }
}

/// A made-up answer that says that all went well.
pub struct Success {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

impl Success {
    pub(super) fn of(content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: StatusCode::OK, content_type, body: body.into() }
    }

    pub fn json(json: &Value) -> Self {
        Self::of("application/json", json.to_string())
    }

    pub fn empty() -> Self {
        Self { status: StatusCode::NO_CONTENT, ..Self::of("text/plain", "") }
    }
}
