//! The protocols that ride on HTTP and WebSockets. Each is one file, which implements [`Protocol`].

mod graphql;
mod json_rpc;
mod message;
mod request;
mod socket_io;

use std::ops::Deref;

use serde_json::Value;

#[cfg(fuzzing)]
pub use self::socket_io::{Packet, packet, payload};
pub use self::{
    message::{Frame, Message, SocketKind},
    request::Request,
};

/// Of two protocols that share a policy key, the first that recognises a request has it.
const ALL: [&dyn Protocol; 3] = [&graphql::Graphql, &socket_io::SocketIo, &json_rpc::JsonRpc];

pub trait Protocol: Sync {
    fn about(&self) -> &'static About;

    /// The calls that a request or a message holds.
    fn read(&self, request: &Request) -> Reading;

    /// Whether a request with no body may hold a call. It runs for each read, so it must be cheap.
    fn may_be_in_query(&self, _request: &Request) -> bool {
        false
    }

    /// Whether the URL and headers alone show that a request or a handshake is of this protocol.
    fn recognises_head(&self, _request: &Request) -> bool {
        false
    }

    /// Takes apart a text message on a socket of this protocol. `None` if it is not understood.
    fn frame<'a>(&self, _text: &'a str) -> Option<Frame<'a>> {
        None
    }

    /// The message that had this [`Frame::payload`], as far as a verdict on it goes.
    fn reframe(&self, _payload: &str) -> Option<String> {
        None
    }

    /// The reply that tells a client that its message was not sent, if the protocol has one.
    fn refusal(&self, _message: &str, _error: &Refusal) -> Option<String> {
        None
    }

    /// The answer to [`Reading::HashOnly`] that makes the client send the text.
    fn request_for_text(&self) -> Option<Value> {
        None
    }
}

pub struct About {
    /// As `protocol` on a `reads` rule.
    pub name: &'static str,
    /// As `protocol` on a `sockets` rule.
    pub socket_name: Option<&'static str>,
    /// The key by which a rule names its calls.
    pub key: CallKey,
    /// Whether each call says whether it reads. If so, reads, writes and the sign-in share one URL.
    pub tells_effects: bool,
    /// Whether a `reads` rule that names no calls could never match.
    pub needs_names: bool,
    /// How a hint introduces the rule for a request, and for a socket.
    pub request_hint: &'static str,
    pub socket_hint: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CallKey {
    Graphql,
    Calls,
}

impl CallKey {
    pub fn name(self) -> &'static str {
        match self {
            Self::Graphql => "graphql",
            Self::Calls => "calls",
        }
    }
}

/// Why a message was not sent.
pub struct Refusal<'a> {
    pub sentence: &'a str,
    pub code: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// It is not of this protocol.
    Absent,
    /// It may be, and can't be read for certain.
    Unclear {
        may_write: bool,
    },
    /// It names its calls by these hashes alone, and is otherwise a read.
    HashOnly(Vec<String>),
    Clear(Calls),
}

#[derive(Debug, PartialEq)]
pub struct Calls {
    /// Repeats count each.
    pub names: Vec<String>,
    /// The strongest among the calls. A server runs all of them or picks one, so they share a verdict.
    pub effect: Effect,
    /// Whether the request itself says which protocol it speaks. Any JSON can have a `method`.
    pub is_declared: bool,
    /// Strings that stand inside the calls and not in a field, among which a sign-in's secret may be.
    pub literals: Vec<String>,
    /// The hashes of the stored calls whose text came too.
    pub hashes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It keeps a connection going, and reaches no application code.
    Control,
    Read,
    /// The protocol does not say, so only a rule that names the call makes it a read.
    Unknown,
    Write,
}

impl Calls {
    fn new(names: Vec<String>, effect: Effect) -> Self {
        Self { names, effect, is_declared: true, literals: Vec::new(), hashes: Vec::new() }
    }
}

impl Reading {
    pub fn calls(&self) -> Option<&Calls> {
        if let Self::Clear(calls) = self { Some(calls) } else { None }
    }

    pub fn effect(&self) -> Option<Effect> {
        self.calls().map(|calls| calls.effect)
    }

    pub fn shows_a_write(&self) -> bool {
        self.effect() == Some(Effect::Write) || *self == Self::Unclear { may_write: true }
    }
}

/// One of the protocols, as a value that can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProtocolId(usize);

impl ProtocolId {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..ALL.len()).map(Self)
    }
}

impl Deref for ProtocolId {
    type Target = dyn Protocol;

    fn deref(&self) -> &Self::Target {
        ALL[self.0]
    }
}
