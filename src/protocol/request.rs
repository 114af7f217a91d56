//! A request or a message as the protocols see it. Each part is parsed once, when it is first asked for.

use std::sync::OnceLock;

use super::{ALL, CallKey, Calls, Effect, Message, ProtocolId, Reading};
use crate::{
    body::strict::{self, Fields, SealedBody},
    model::Action,
};

pub struct Request<'a> {
    pub action: Action<'a>,
    /// `None` if the body is too large, broke off, or has not been read.
    pub body: Option<&'a SealedBody>,
    pub message: Option<&'a Message>,
    query: OnceLock<Fields>,
    readings: [OnceLock<Box<Reading>>; ALL.len()],
}

impl<'a> Request<'a> {
    pub fn new(action: Action<'a>, body: Option<&'a SealedBody>, message: Option<&'a Message>) -> Self {
        Self { action, body, message, query: OnceLock::new(), readings: Default::default() }
    }

    /// Some origins also part a query at `;`, so the pairs of both readings count.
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
        self.readings[protocol.0].get_or_init(|| {
            let has_it = |earlier: ProtocolId| {
                earlier.about().key == protocol.about().key && *self.reading(earlier) != Reading::Absent
            };
            let own = self.message.filter(|message| message.protocol == Some(protocol));
            Box::new(match own {
                Some(message) if message.is_control => {
                    Reading::Clear(Calls::new(Vec::new(), Effect::Control))
                }
                _ if ProtocolId::all().take(protocol.0).any(has_it) => Reading::Absent,
                _ => protocol.read(self),
            })
        })
    }

    pub fn readings(&self) -> impl Iterator<Item = (ProtocolId, &Reading)> {
        ProtocolId::all().map(|protocol| (protocol, self.reading(protocol)))
    }

    /// The readings in the protocols that say of each call whether it writes, where one may be here.
    pub fn telling_readings(&self) -> impl Iterator<Item = (ProtocolId, &Reading)> {
        let may_be_here =
            |id: &ProtocolId| id.about().tells_effects && (self.action.has_body || id.may_be_in_query(self));
        ProtocolId::all().filter(may_be_here).map(|protocol| (protocol, self.reading(protocol)))
    }

    /// The calls that a rule names under `key`. `None` if they can't be told.
    pub fn names(&self, key: CallKey) -> Option<&[String]> {
        let readings = ProtocolId::all().filter(|id| id.about().key == key).map(|id| self.reading(id));
        match readings.into_iter().find(|reading| **reading != Reading::Absent) {
            None => Some(&[]),
            Some(reading) => reading.calls().map(|calls| &calls.names[..]),
        }
    }

    /// The calls of each protocol that can read it.
    pub fn calls(&self) -> impl Iterator<Item = &Calls> {
        self.readings().filter_map(|(_, reading)| reading.calls())
    }

    /// The message, if its socket speaks the protocol of this name.
    pub(super) fn message_in(&self, name: &str) -> Option<&'a Message> {
        self.message.filter(|message| message.protocol.is_some_and(|id| id.about().name == name))
    }
}
