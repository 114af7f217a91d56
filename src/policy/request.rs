//! A request as rules see it.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use super::{Link, readings::Readings};
use crate::{
    body::{
        overrides::{BodyKind, Overrides},
        strict::SealedBody,
    },
    model::{Action, Channel},
    protocol::{self, Message},
};

/// Each part is parsed once, and only if a rule asks for it.
pub struct Request<'a> {
    content: protocol::Request<'a>,
    pub tool: Option<&'a str>,
    /// The watcher saw it leave as a beacon or a ping.
    pub is_beacon: bool,
    /// What a scan found in a body that is too large to be sealed.
    pub scanned: Option<Overrides>,
    /// The placeholders of the session's credentials, by the names of their variables.
    pub placeholders: Option<Arc<BTreeMap<String, String>>>,
    path: OnceLock<Readings>,
    overrides: OnceLock<Overrides>,
    link: OnceLock<Link>,
}

impl<'a> Deref for Request<'a> {
    type Target = protocol::Request<'a>;

    fn deref(&self) -> &Self::Target {
        &self.content
    }
}

impl<'a> Request<'a> {
    /// `body` is `None` if it is too large, broke off, or has not been read.
    pub fn new(action: Action<'a>, body: Option<&'a SealedBody>) -> Self {
        Self::of(protocol::Request::new(action, body, None))
    }

    /// One message on the socket that `handshake` opened.
    pub fn message(handshake: Action<'a>, message: &'a Message) -> Self {
        let action = Action {
            channel: Channel::Message,
            method: "MESSAGE",
            headers: &message.headers,
            has_body: !message.is_control,
            ..handshake
        };
        Self::of(protocol::Request::new(action, Some(&message.body), Some(message)))
    }

    fn of(content: protocol::Request<'a>) -> Self {
        Self {
            content,
            tool: None,
            is_beacon: false,
            scanned: None,
            placeholders: None,
            path: OnceLock::new(),
            overrides: OnceLock::new(),
            link: OnceLock::new(),
        }
    }

    pub(super) fn path(&self) -> &Readings {
        self.path.get_or_init(|| Readings::of(self.action.path))
    }

    pub fn link(&self) -> &Link {
        self.link.get_or_init(|| Link::of(self))
    }

    /// Visits every segment of every reading of the path. Most paths are plain enough to be split directly.
    pub(super) fn each_segment(&self, visit: impl FnMut(&str)) {
        let path = self.action.path;
        if path.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'/' | b'-' | b'_' | b'.')) {
            path.split('/').map(|segment| segment.trim_end_matches('.')).for_each(visit);
        } else {
            self.path().segments().for_each(visit);
        }
    }

    /// The methods that this request asks the origin to take it for. A plain name in the query, such
    /// as `method`, is left out if it `is_explained`.
    pub(super) fn overrides(&self, is_explained: impl Fn(&str) -> bool) -> Overrides {
        let in_query = self.query_mentions(&["method"]).then(|| self.query());
        let mut found = self
            .overrides
            .get_or_init(|| {
                let mut found = Overrides::in_headers(self.action.headers);
                in_query.into_iter().for_each(|query| found.extend(&Overrides::in_fields(query)));
                found.extend(&self.overrides_in_body());
                found
            })
            .clone();
        found.extend(&Overrides::in_plain_names(
            in_query.into_iter().flatten().filter(|(name, _)| !is_explained(name)),
        ));
        found
    }

    fn overrides_in_body(&self) -> Overrides {
        match (self.body, &self.scanned) {
            _ if !self.action.has_body => Overrides::default(),
            (Some(body), _) => body.overrides(self.action.headers),
            (None, Some(scanned)) => scanned.clone(),
            (None, None)
                if self.action.channel != Channel::Http
                    || BodyKind::of(self.action.headers) == BodyKind::Opaque =>
            {
                Overrides::default()
            }
            (None, None) => Overrides::unknown(),
        }
    }

    pub(super) fn is_overridden(&self) -> bool {
        self.overrides(|_| false).changes(self.action.method)
    }

    /// Whether it is a GET, HEAD or OPTIONS with no body and no method override.
    pub(super) fn is_plain_read(&self) -> bool {
        self.action.has_safe_method() && !self.action.has_body && !self.is_overridden()
    }

    /// Whether it may open a socket: a GET with no body, no override and no write in its query.
    pub fn can_be_a_handshake(&self) -> bool {
        self.action.method == "GET"
            && self.is_plain_read()
            && !self.telling_readings().any(|(_, reading)| reading.shows_a_write())
    }
}
