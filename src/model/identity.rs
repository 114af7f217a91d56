//! What tells one write from another. A signature groups writes; an identity identifies one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Headers that choose what a request does, as its URL does.
pub const DECISIVE_HEADERS: [&str; 12] = [
    "content-encoding",
    "content-range",
    "content-type",
    "destination",
    "next-action",
    "overwrite",
    "soapaction",
    "socket-io-namespace",
    "x-amz-target",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
];

/// Keyed hashes of the raw request. They are the same under any masking and with any cookie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    /// Names the key and the way of hashing. Hashes can be compared only where this is equal.
    pub key: String,
    /// Of the method, the URL and the headers that choose what it does.
    pub head: String,
    /// Equal for a write and anything that may be its retry. Absent unless the body was read whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<String>,
    /// Equal only for the very same write, its tokens aside. Absent unless the body was read whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact: Option<String>,
    /// Of what the listed fields leave out of the body, where they leave something out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<String>,
    /// Stands in for `repeat`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<BodyStart>,
}

/// What is known of a body that was not read whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BodyStart {
    /// The length that its request declared.
    pub length: Option<u64>,
    /// Whether `hash` is of its fields, which leaves out tokens and boundaries, or of its bytes.
    pub of_fields: bool,
    /// How many bytes were hashed.
    pub bytes: usize,
    pub hash: String,
}
