use std::sync::OnceLock;

use serde_json::Value;

use super::path::Readings;
use crate::{
    body::{
        strict,
        strict::{Fields, SealedBody},
    },
    model::{Action, Channel},
    protocol::{
        graphql,
        graphql::Reading,
        message::{Meaning, Message, SocketKind},
        socket_io,
        socket_io::Packet,
    },
};

static OVERRIDE_HEADERS: [http::HeaderName; 3] = [
    http::HeaderName::from_static("x-http-method-override"),
    http::HeaderName::from_static("x-http-method"),
    http::HeaderName::from_static("x-method-override"),
];

/// A request as rules see it. Each part is parsed once, and only if a rule asks for it.
pub struct Request<'a> {
    pub action: Action<'a>,
    /// `None` if the body is too large, broke off, or has not been read.
    pub body: Option<&'a SealedBody>,
    pub message: Option<&'a Message>,
    pub tool: Option<&'a str>,
    /// The watcher saw it leave as a beacon or a ping.
    pub is_beacon: bool,
    path: OnceLock<Readings>,
    query: OnceLock<Fields>,
    graphql: OnceLock<Reading>,
    calls: OnceLock<Option<Vec<String>>>,
}

impl<'a> Request<'a> {
    pub fn new(action: Action<'a>, body: Option<&'a SealedBody>) -> Self {
        Self {
            action,
            body,
            message: None,
            tool: None,
            is_beacon: false,
            path: OnceLock::new(),
            query: OnceLock::new(),
            graphql: OnceLock::new(),
            calls: OnceLock::new(),
        }
    }

    /// One message on the socket that `handshake` opened.
    pub fn message(handshake: Action<'a>, message: &'a Message) -> Self {
        let has_body = message.meaning != Meaning::Control;
        let action = Action {
            channel: Channel::Message,
            method: "MESSAGE",
            headers: &message.headers,
            has_body,
            ..handshake
        };
        Self { message: Some(message), ..Self::new(action, Some(&message.body)) }
    }

    pub(super) fn path(&self) -> &Readings {
        self.path.get_or_init(|| Readings::of(self.action.path))
    }

    /// Visits every segment of every reading of the path. Most paths need not be read for that.
    pub(super) fn each_segment(&self, visit: impl FnMut(&str)) {
        let path = self.action.path;
        if path.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'/' | b'-' | b'_' | b'.')) {
            path.split('/').map(|segment| segment.trim_end_matches('.')).for_each(visit);
        } else {
            self.path().segments().for_each(visit);
        }
    }

    /// Some origins also part a query at `;`, so the pairs of both readings count.
    pub(super) fn query(&self) -> &Fields {
        self.query.get_or_init(|| {
            let query = self.action.query.unwrap_or_default();
            let mut fields = strict::form(query.as_bytes());
            let hidden = query.split('&').flat_map(|pair| pair.split(';').skip(1));
            fields.extend(hidden.flat_map(|pair| strict::form(pair.as_bytes())));
            fields
        })
    }

    /// Whether a name in the query may hold one of `words`. Most queries need not be parsed.
    fn query_mentions(&self, words: &[&str]) -> bool {
        let names = self
            .action
            .query
            .into_iter()
            .flat_map(|query| query.split(['&', ';']))
            .filter_map(|pair| pair.split('=').next());
        names.map(str::as_bytes).any(|name| {
            let holds =
                |word: &&str| name.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()));
            name.contains(&b'%') || !name.is_ascii() || words.iter().any(holds)
        })
    }

    /// `None` if there is a body, and it can't be read.
    pub(super) fn fields(&self) -> Option<&Fields> {
        static NONE: Fields = Fields::new();
        if self.action.has_body { self.body?.fields() } else { Some(&NONE) }
    }

    pub fn graphql(&self) -> &Reading {
        self.graphql.get_or_init(|| {
            let body = self.action.has_body.then_some(self.body);
            match self.message {
                None => graphql::read(self.query(), body),
                // The server may find a payload in it, and run that.
                Some(Message { protocol: Some(SocketKind::GraphqlWs), meaning: Meaning::Opaque, .. }) => {
                    Reading::Unclear { may_mutate: true }
                }
                // The handshake's query is no part of a message.
                Some(_) => graphql::read(&Fields::new(), body),
            }
        })
    }

    pub fn may_hold_graphql(&self) -> bool {
        self.action.has_body || self.query_mentions(&["query", "extensions", "operation", "doc", "hash"])
    }

    /// The JSON-RPC methods or Socket.IO events that it calls. `None` if that can't be told.
    pub fn calls(&self) -> Option<&[String]> {
        let find = || {
            if let Some(Meaning::Event { name, .. }) = self.message.map(|message| &message.meaning) {
                return Some(vec![name.clone()]);
            }
            if let Some(packets) = self.polled() {
                let events = packets.into_iter().filter(|packet| *packet != Packet::Control);
                return events
                    .map(|packet| if let Packet::Event(event) = packet { Some(event.name) } else { None })
                    .collect();
            }
            // Some servers take the method from a form or the query, too.
            let names_a_method =
                |fields: &Fields| fields.iter().any(|(name, _)| strict::fold(name) == "method");
            let fields = self.fields().filter(|_| !names_a_method(self.query()))?;
            let Some(entries) = self.entries() else { return (!names_a_method(fields)).then(Vec::new) };
            let named: Vec<_> =
                entries.iter().filter_map(|entry| entry.get("method")?.as_str()).map(str::to_owned).collect();
            let has_none =
                || !fields.iter().any(|(name, _)| strict::fold(name).rsplit("].").next() == Some("method"));
            (named.len() == entries.len() || (named.is_empty() && has_none())).then_some(named)
        };
        self.calls.get_or_init(find).as_deref()
    }

    /// Whether it says itself that it is JSON-RPC or Socket.IO. Any JSON can have a `method`.
    pub fn names_its_protocol(&self) -> bool {
        self.is_socket_io()
            || self
                .entries()
                .is_some_and(|entries| entries.iter().all(|entry| entry.get("jsonrpc").is_some()))
    }

    pub(super) fn is_socket_io(&self) -> bool {
        self.message.is_some_and(|message| matches!(message.meaning, Meaning::Event { .. }))
            || self.polled().is_some()
    }

    /// A Socket.IO POST that holds no event.
    pub fn is_idle_polling(&self) -> bool {
        self.polled().is_some()
            && self.calls().is_some_and(<[_]>::is_empty)
            && self.overrides().next().is_none()
    }

    fn polled(&self) -> Option<Vec<Packet<'a>>> {
        let is_polling = self.action.channel == Channel::Http
            && self.action.method == "POST"
            && self.query().iter().any(|(name, _)| name == "EIO");
        Some(socket_io::payload(self.body.filter(|_| is_polling)?.text()?))
    }

    /// The JSON body, or each entry of a batch.
    fn entries(&self) -> Option<&'a [Value]> {
        let json = self.body.filter(|_| self.action.has_body)?.json()?;
        Some(json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice))
    }

    /// The other methods that this request asks the origin to take it for.
    pub(super) fn overrides(&self) -> impl Iterator<Item = &str> {
        let in_headers = OVERRIDE_HEADERS.iter().flat_map(|name| self.action.headers.get_all(name));
        let in_query = self.query_mentions(&["method"]).then(|| self.query());
        let named =
            in_query.into_iter().chain(self.fields()).flatten().filter(|(name, _)| is_override_name(name));
        in_headers
            .map(|value| value.to_str().unwrap_or("?"))
            .chain(named.map(|(_, value)| value.as_str()))
            .filter(|method| !method.eq_ignore_ascii_case(self.action.method))
    }

    /// A GET, HEAD or OPTIONS that is nothing more.
    pub(super) fn is_plain_read(&self) -> bool {
        self.action.has_safe_method() && !self.action.has_body && self.overrides().next().is_none()
    }

    pub(super) fn is_plain_handshake(&self) -> bool {
        let hides_a_mutation = || match self.graphql() {
            Reading::Clear(calls) => !calls.is_read,
            other => *other == Reading::Unclear { may_mutate: true },
        };
        self.action.is_websocket()
            && self.action.method == "GET"
            && self.is_plain_read()
            && !hides_a_mutation()
    }
}

/// PHP reads `.method` as `_method`, and `_method[]` as a list of them.
fn is_override_name(name: &str) -> bool {
    let name = name.split('[').next().unwrap_or_default().trim();
    let others = ["_method", ".method", "__method", "_http_method", "$httpMethod", "x-tunneled-method"];
    let names = OVERRIDE_HEADERS.iter().map(http::HeaderName::as_str).chain(others);
    names.into_iter().any(|known| name.eq_ignore_ascii_case(known))
}
