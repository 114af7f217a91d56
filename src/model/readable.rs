//! What makes a write readable beyond its plain fields. It is for display, and decides nothing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Field;

/// The fields inside a body, or inside one of its values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decoded {
    pub format: Encoding,
    /// The index in `body.fields` of the value that was decoded. Absent for the whole body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<usize>,
    /// The protobuf message that a schema names for this method.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    pub fields: Vec<Field>,
    /// True if `fields` does not account for all of it.
    pub cut: bool,
    /// True if a secret in it could not be masked in place, so that what it came from is not shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_source: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Protobuf,
    Grpc,
    GrpcWeb,
    Connect,
    Msgpack,
    Xml,
    Soap,
    XmlRpc,
    Batch,
    Json,
    Base64Json,
}

impl Encoding {
    pub fn words(self) -> &'static str {
        match self {
            Self::Protobuf => "protobuf",
            Self::Grpc => "gRPC",
            Self::GrpcWeb => "gRPC-web",
            Self::Connect => "Connect",
            Self::Msgpack => "MessagePack",
            Self::Xml => "XML",
            Self::Soap => "SOAP",
            Self::XmlRpc => "XML-RPC",
            Self::Batch => "a batch",
            Self::Json => "JSON",
            Self::Base64Json => "base64 JSON",
        }
    }
}

/// How a saved document differs from the one that the session read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    /// The URL of the GET whose answer it was compared with.
    pub read: String,
    pub fields: Vec<FieldChange>,
    /// How many more changes there are than `fields` lists.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more: usize,
    /// How many fields were compared in full, and are equal.
    pub unchanged: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldChange {
    pub change: ChangeKind,
    /// As in the write, or for what was removed, as in the answer.
    pub name: String,
    /// The name, title or id of the list's item that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<String>,
    /// For a long text, in place of `old` and `new`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<LineChange>,
    /// True if the values or the lines are not shown in full.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LineChange {
    /// `added` or `removed`.
    pub change: ChangeKind,
    /// From 1: in the new text if it was added, and otherwise in the old.
    pub number: usize,
    /// `…` stands for a long part that is the same in both texts.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
    /// The items of a list are in another order.
    Reordered,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
