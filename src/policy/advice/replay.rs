//! A request that is decided and never sent: one that was typed, or rebuilt from a recorded write.

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::{
    body::strict::SealedBody,
    model::{Action, Channel, DoubtfulRead, Holder, Target, Write},
    policy::{Decision, Request, Rules},
    protocol::{Message, ProtocolId, SocketKind},
};

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a URL that starts with http://, https://, ws:// or wss://")]
pub struct Error(String);

pub struct Replay {
    channel: Channel,
    method: String,
    target: Target,
    path: String,
    query: Option<String>,
    headers: HeaderMap,
    has_body: bool,
    /// `None` if the record does not hold the whole body.
    body: Option<SealedBody>,
    tool: Option<String>,
    pub(super) is_beacon: bool,
}

impl Replay {
    /// A `ws` or `wss` URL stands for its handshake. The path is kept as it is spelled.
    pub fn new(method: &str, url: &str, mut headers: HeaderMap, body: Bytes) -> Result<Self, Error> {
        let bad = || Error(url.to_owned());
        let parsed = url::Url::parse(url).map_err(|_| bad())?;
        let target = Target::of_url(&parsed).ok_or_else(bad)?;
        let (_, rest) = url.split('#').next().unwrap_or_default().split_once("://").ok_or_else(bad)?;
        let (place, query) = rest.split_once('?').map_or((rest, None), |(place, query)| (place, Some(query)));
        if parsed.scheme().starts_with("ws") {
            headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        }
        let is_upgrade = headers.contains_key(header::UPGRADE);
        let replay = Self {
            channel: Channel::Http,
            method: method.to_owned(),
            target,
            path: format!("/{}", place.split_once('/').unwrap_or_default().1),
            query: query.map(str::to_owned),
            has_body: !body.is_empty(),
            body: Some(SealedBody::new(&headers, body)),
            headers,
            tool: None,
            is_beacon: false,
        };
        let is_handshake = is_upgrade && replay.request().can_be_a_handshake();
        Ok(Self { channel: if is_handshake { Channel::Socket } else { Channel::Http }, ..replay })
    }

    pub(super) fn of(write: &Write) -> Result<Self, Error> {
        let shown = &*write.request;
        let headers = shown.headers.iter().filter_map(|(name, value)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        });
        // The text of a body is recorded decoded.
        let headers = headers.filter(|(name, _)| name != header::CONTENT_ENCODING).collect();
        let text = shown.body.text.as_deref().or((shown.body.size == 0).then_some(""));
        let whole = text.filter(|_| shown.body.complete && !shown.body.cut);
        let bytes = Bytes::copy_from_slice(whole.unwrap_or_default().as_bytes());
        // No rule looks at the URL of a tool.
        let url = if write.call.is_some() { "http://tool/" } else { &shown.url };
        let replay = Self::new(&shown.method, url, headers, bytes)?;
        Ok(Self {
            tool: write.call.as_ref().map(|call| call.tool.clone()),
            channel: write.channel,
            has_body: replay.has_body || whole.is_none(),
            body: whole.and(replay.body),
            ..replay
        })
    }

    pub fn decide(&self, rules: &Rules, holder: Holder) -> Decision {
        let request = self.request();
        if self.channel != Channel::Message {
            return rules.decide(&request, holder);
        }
        rules.decide(
            &Request::message(
                self.action(),
                &self.message(rules.socket_protocol(&request).and_then(SocketKind::protocol)),
            ),
            holder,
        )
    }

    /// A call on a socket is recorded without its frame, which is put back here.
    pub(super) fn message(&self, protocol: Option<ProtocolId>) -> Message {
        let text = self.text().unwrap_or_default();
        let frame = protocol.and_then(|protocol| protocol.reframe(text)).unwrap_or_else(|| text.to_owned());
        Message::read(protocol, frame.into(), self.text().is_some())
    }

    fn text(&self) -> Option<&str> {
        self.body.as_ref()?.text()
    }

    pub fn action(&self) -> Action<'_> {
        Action {
            channel: self.channel,
            method: &self.method,
            target: &self.target,
            path: &self.path,
            query: self.query.as_deref(),
            headers: &self.headers,
            has_body: self.has_body,
        }
    }

    pub fn request(&self) -> Request<'_> {
        let mut request = Request::new(self.action(), self.body.as_ref());
        (request.tool, request.is_beacon) = (self.tool.as_deref(), self.is_beacon);
        request
    }

    pub(super) fn protocol_by_head(&self) -> Option<ProtocolId> {
        let request = self.request();
        ProtocolId::all().find(|protocol| protocol.recognises_head(&request))
    }

    /// A socket of no known protocol is taken to speak plain JSON.
    pub(super) fn socket_protocol(&self) -> Option<ProtocolId> {
        self.protocol_by_head()
            .or_else(|| ProtocolId::all().find(|id| id.about().socket_name == Some("json")))
    }

    pub(super) fn of_read(read: &DoubtfulRead) -> Result<Self, Error> {
        Self::new(&read.method, &read.url, HeaderMap::new(), Bytes::new())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.body.is_some()
    }
}
