//! The protocols that ride on HTTP and WebSockets. Each implements [`Protocol`] in a module of its own, and
//! is listed in `ALL`. "Add a protocol" in `docs/architecture.md` shows how.

mod action_cable;
mod batch;
mod call;
mod caller;
mod connect;
mod dash;
mod ddp;
mod google_batch;
mod graphql;
mod grpc_web;
mod invent;
mod json_rpc;
mod json_socket;
mod message;
mod next_action;
mod odata;
mod phoenix;
mod request;
mod service_path;
mod signalr;
mod socket_io;
#[cfg(test)]
mod tests;
mod trpc;
mod twirp;

use std::{ops::Deref, sync::LazyLock};

use http::StatusCode;
use serde_json::Value;

#[cfg(fuzzing)]
pub use self::socket_io::{Packet, packet, payload};
pub use self::{
    caller::{Answer, Caller, Content, Success},
    invent::Invent,
    message::{Frame, Message, SocketKind},
    request::Request,
};

/// The order matters in three ways. If two assumed protocols share a policy key, the first that recognises a
/// request reads it. The first protocol that offers an answer to a request gives it. If two `sockets` rules
/// match, the one with the later protocol applies, so the fallback comes first.
const ALL: &[&dyn Protocol] = &[
    &json_socket::JsonSocket,
    &graphql::Graphql,
    &socket_io::SocketIo,
    &json_rpc::JsonRpc,
    &next_action::NextAction,
    &grpc_web::GrpcWeb,
    &connect::Connect,
    &twirp::Twirp,
    &odata::OData,
    &google_batch::GoogleBatch,
    &action_cable::ActionCable,
    &phoenix::Phoenix,
    &ddp::Ddp,
    &signalr::SignalR,
    &trpc::Trpc,
];

/// Only `about` must be written. Every other method has a default that means "not of this protocol".
pub trait Protocol: Sync {
    fn about(&self) -> &'static About;

    /// Finds the calls that a request holds. A protocol that [is assumed](About::is_assumed) is also given
    /// socket messages here. Any other lists a message's calls in [`Protocol::frame`].
    fn read(&self, _request: &Request) -> Reading {
        Reading::Absent
    }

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

    /// Rebuilds a message from the recorded payload of its [`Frame`], so that a policy can be tried on it
    /// again. The result need only get the same verdict. `None` if the payload will do as it is.
    fn reframe(&self, _payload: &str) -> Option<String> {
        None
    }

    /// The replies that tell a client that its message was not sent. `None` if the protocol has none.
    fn refusal(&self, _message: &str, _error: &Refusal) -> Option<Vec<String>> {
        None
    }

    /// Keeps what is needed to refuse this POST in the protocol's own form. `None` if the request is not of
    /// this protocol, or the gate's usual answer will do.
    fn caller(&self, _request: &Request) -> Option<Box<dyn Caller>> {
        None
    }

    /// A made-up success. `None` if the request is not of this protocol.
    fn success(&self, _request: &Request, _invent: &mut dyn Invent) -> Option<Success> {
        None
    }

    /// The results in an answer, as JSON with each in the same place from one run to the next. `None` if
    /// the answer is not of this protocol, or is such JSON already.
    fn results(&self, _media_type: &str, _answer: &[u8]) -> Option<Value> {
        None
    }

    /// The replies that tell a client that its message succeeded. Empty if it awaits none.
    fn acknowledge(&self, _message: &str, _invent: &mut dyn Invent) -> Option<Vec<String>> {
        None
    }

    /// The results in a message from a server, each under the number of the call that it answers.
    fn replies(&self, _reply: &str) -> Vec<(String, Value)> {
        Vec::new()
    }

    /// The answer to [`Reading::HashOnly`] that makes the client send the text.
    fn request_for_text(&self) -> Option<Value> {
        None
    }
}

/// What an HTTP answer says, as JSON. `Null` if that can't be told.
pub fn results(media_type: &str, answer: &[u8]) -> Value {
    let own = ALL.iter().find_map(|protocol| protocol.results(media_type, answer));
    own.or_else(|| serde_json::from_slice(answer).ok()).unwrap_or_default()
}

/// How a policy names a protocol, and how far its calls can be trusted to say what they do.
pub struct About {
    /// The value of `protocol` that names it on a `reads` rule.
    pub name: &'static str,
    /// The value of `protocol` that names it on a `sockets` rule. `None` if it is not spoken on sockets.
    pub socket_name: Option<&'static str>,
    /// The key by which a rule names its calls.
    pub key: CallKey,
    /// Whether a rule that names no protocol means this one. The calls of any other protocol match for
    /// certain only if the rule, or their socket's rule, names that protocol. Otherwise `get*` would open
    /// every URL that ends in such a word.
    pub is_assumed: bool,
    /// Whether each call says whether it reads, in a GET too. If so, reads, writes and the sign-in
    /// share one URL.
    pub tells_effects: bool,
    /// Whether a `reads` rule that names no calls could never match.
    pub needs_names: bool,
}

impl About {
    /// The defaults: a rule must name the protocol, and lists its calls under `calls`.
    const USUAL: Self = Self {
        name: "",
        socket_name: None,
        key: CallKey::Calls,
        is_assumed: false,
        tells_effects: false,
        needs_names: false,
    };
}

/// The key under which a rule lists the calls that it matches.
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

/// Why a request or a message has no answer from its origin.
pub struct Refusal<'a> {
    pub sentence: &'a str,
    pub code: &'a str,
    /// The status that says so in plain HTTP.
    pub status: StatusCode,
}

impl Refusal<'_> {
    /// Whether the gate forbade it. If not, the origin failed.
    fn is_forbidden(&self) -> bool {
        self.status.is_client_error()
    }
}

/// What one protocol finds in one request.
#[derive(Debug, PartialEq)]
pub enum Reading {
    /// The request is not of this protocol.
    Absent,
    /// The request may be of this protocol, but can't be read for certain.
    Unclear {
        may_write: bool,
    },
    /// The request names stored calls by these hashes and sends no text for them. Nothing else in it writes.
    HashOnly(Vec<String>),
    Clear(Calls),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calls {
    /// A call that is made twice is listed twice.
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

/// What a call does, from the weakest effect to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    const UNCLEAR: Self = Self::Unclear { may_write: false };

    fn control() -> Self {
        Self::Clear(Calls::new(Vec::new(), Effect::Control))
    }

    /// Calls of which only the names are known. `None` stands for names that can't be read for certain.
    fn named(names: Option<Vec<String>>) -> Self {
        names.map_or(Self::UNCLEAR, |names| Self::Clear(Calls::new(names, Effect::Unknown)))
    }

    pub fn calls(&self) -> Option<&Calls> {
        if let Self::Clear(calls) = self { Some(calls) } else { None }
    }

    /// The names of the calls. `None` if they can't be read for certain.
    pub fn names(&self) -> Option<&[String]> {
        if *self == Self::Absent { Some(&[]) } else { self.calls().map(|calls| &calls.names[..]) }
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

    /// The protocols that [tell effects](About::tells_effects). Every read asks for them, so the list is
    /// cached.
    fn telling() -> &'static [Self] {
        static TELLING: LazyLock<Vec<ProtocolId>> =
            LazyLock::new(|| ProtocolId::all().filter(|id| id.about().tells_effects).collect());
        &TELLING
    }
}

impl Deref for ProtocolId {
    type Target = dyn Protocol;

    fn deref(&self) -> &Self::Target {
        ALL[self.0]
    }
}
