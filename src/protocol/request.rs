//! A request or a message as the protocols see it. Each part is parsed once, when it is first asked for.

use std::sync::OnceLock;

use super::{ALL, CallKey, Caller, Calls, Invent, Message, ProtocolId, Reading, Success, dash};
use crate::{
    body::strict::{self, Fields, SealedBody},
    model::{Action, Channel},
};

pub struct Request<'a> {
    pub action: Action<'a>,
    /// `None` if the body is too large, broke off, or has not been read.
    pub body: Option<&'a SealedBody>,
    pub message: Option<&'a Message>,
    query: OnceLock<Fields>,
    /// Boxed, since a plain read needs none of them.
    readings: OnceLock<Box<[OnceLock<Box<Reading>>; ALL.len()]>>,
}

impl<'a> Request<'a> {
    pub fn new(action: Action<'a>, body: Option<&'a SealedBody>, message: Option<&'a Message>) -> Self {
        Self { action, body, message, query: OnceLock::new(), readings: OnceLock::new() }
    }

    /// The query's pairs. Some origins also split a query at `;`, so the pairs that they would find are
    /// added.
    pub fn query(&self) -> &Fields {
        self.query.get_or_init(|| {
            let query = self.action.query.unwrap_or_default();
            let mut fields = strict::form(query.as_bytes());
            let hidden = query.split('&').flat_map(|pair| pair.split(';').skip(1));
            fields.extend(hidden.flat_map(|pair| strict::form(pair.as_bytes())));
            fields
        })
    }

    /// Whether a name in the query may hold one of `words`. Most queries need not be parsed.
    pub fn query_mentions(&self, words: &[&str]) -> bool {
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
    pub fn fields(&self) -> Option<&Fields> {
        static NONE: Fields = Fields::new();
        if self.action.has_body { self.body?.fields() } else { Some(&NONE) }
    }

    pub fn reading(&self, protocol: ProtocolId) -> &Reading {
        self.readings.get_or_init(Box::default)[protocol.0].get_or_init(|| Box::new(self.read(protocol)))
    }

    fn read(&self, protocol: ProtocolId) -> Reading {
        let about = protocol.about();
        let shares_the_key = |other: &ProtocolId| other.about().key == about.key;
        let has_it =
            |earlier: ProtocolId| earlier.about().is_assumed && *self.reading(earlier) != Reading::Absent;
        match self.message.and_then(|message| Some((message, message.protocol?))) {
            Some((message, own)) if own == protocol => match &message.calls {
                _ if message.is_control => Reading::control(),
                Some(calls) => Reading::Clear(calls.clone()),
                None if about.is_assumed => protocol.read(self),
                None => Reading::UNCLEAR,
            },
            Some((_, own)) if shares_the_key(&own) => Reading::Absent,
            _ if !about.is_assumed && self.action.channel != Channel::Http => Reading::Absent,
            _ if about.is_assumed
                && ProtocolId::all().take(protocol.0).filter(shares_the_key).any(has_it) =>
            {
                Reading::Absent
            }
            _ => protocol.read(self),
        }
    }

    pub fn readings(&self) -> impl Iterator<Item = (ProtocolId, &Reading)> {
        ProtocolId::all().map(|protocol| (protocol, self.reading(protocol)))
    }

    /// The readings in the protocols whose calls say whether they write. A protocol that can't be in this
    /// request is skipped unparsed.
    pub fn telling_readings(&self) -> impl Iterator<Item = (ProtocolId, &Reading)> {
        let may_be_here = |id: &&ProtocolId| self.action.has_body || id.may_be_in_query(self);
        ProtocolId::telling().iter().filter(may_be_here).map(|&protocol| (protocol, self.reading(protocol)))
    }

    /// The names of the calls that a rule's `key` is matched against if the rule names no protocol. `None` if
    /// they can't be read for certain.
    pub fn names(&self, key: CallKey) -> Option<&[String]> {
        let is_meant =
            |id: &ProtocolId| id.about().key == key && (id.about().is_assumed || self.message.is_some());
        let mut readings = ProtocolId::all().filter(is_meant).map(|id| self.reading(id));
        readings.find(|reading| **reading != Reading::Absent).map_or(Some(&[]), Reading::names)
    }

    /// The readings in the other protocols with this key. They can make a rule tighten, but never loosen.
    pub fn unassumed_readings(&self, key: CallKey) -> impl Iterator<Item = &Reading> {
        let others = ProtocolId::all().filter(move |id| id.about().key == key && !id.about().is_assumed);
        others.map(|id| self.reading(id))
    }

    /// The calls of each protocol that can read it.
    pub fn calls(&self) -> impl Iterator<Item = &Calls> {
        self.readings().filter_map(|(_, reading)| reading.calls())
    }

    /// The message, if its socket speaks the protocol of this name.
    pub(super) fn message_in(&self, name: &str) -> Option<&'a Message> {
        self.message.filter(|message| message.protocol.is_some_and(|id| id.about().name == name))
    }

    /// What is needed to refuse the request in its own protocol, if that has a form for errors.
    pub fn caller(&self) -> Option<Box<dyn Caller>> {
        self.is_post().then(|| ProtocolId::all().find_map(|protocol| protocol.caller(self)))?
    }

    /// A made-up success, if the request is of a protocol that has answers of its own.
    pub fn success(&self, invent: &mut dyn Invent) -> Option<Success> {
        let own = ProtocolId::all().find_map(|protocol| protocol.success(self, invent));
        own.or_else(|| dash::success(self, invent))
    }

    pub fn json(&self) -> Option<&'a serde_json::Value> {
        self.body.filter(|_| self.action.has_body)?.json()
    }

    pub(super) fn is_post(&self) -> bool {
        self.action.method == "POST"
    }

    /// The first value of a name in the query.
    pub(super) fn parameter(&self, wanted: &str) -> Option<&str> {
        self.query().iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    /// The value of a header that comes once.
    pub(super) fn only_header(&self, name: &str) -> Option<&'a str> {
        self.action.header(name).filter(|_| self.action.headers.get_all(name).iter().count() == 1)
    }

    /// The body's media type in lower case. Empty if there is none, or the header is ambiguous.
    pub(super) fn media_type(&self) -> String {
        self.only_header("content-type").and_then(strict::split_header).unwrap_or_default().0
    }

    /// The body, if it is whole and certainly UTF-8, whatever its media type.
    pub(super) fn utf8(&self) -> Option<&'a str> {
        let (_, parameters) = strict::split_header(self.only_header("content-type")?)?;
        let is_utf8 =
            parameters.iter().all(|(name, value)| name != "charset" || value.eq_ignore_ascii_case("utf-8"));
        let body = self.body.filter(|_| is_utf8 && !self.action.headers.contains_key("content-encoding"))?;
        str::from_utf8(body.bytes()).ok()
    }

    /// The segments of the path, the last one first.
    pub(super) fn segments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.action.path.rsplit('/')
    }

    /// Whether every server would split the path in the same way, up to its last segment.
    pub(super) fn has_plain_folders(&self) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        self.segments().skip(1).all(|folder| !folder.ends_with('.') && folder.bytes().all(is_plain))
    }

    pub(super) fn offers_subprotocol(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let offered = self.action.header("sec-websocket-protocol").unwrap_or_default();
        offered.split(',').any(|name| is_wanted(name.trim()))
    }
}
