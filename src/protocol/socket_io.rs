//! Socket.IO, on a socket or by polling.

use http::HeaderName;
use serde_json::{Value, json};

use super::{About, Calls, Effect, Frame, Invent, Protocol, Reading, Refusal, Request, Success};
use crate::{
    body::strict::{SealedBody, json},
    model::Channel,
};

pub struct SocketIo;

impl Protocol for SocketIo {
    fn about(&self) -> &'static About {
        &About { name: "socket.io", socket_name: Some("socket.io"), is_assumed: true, ..About::USUAL }
    }

    fn read(&self, request: &Request) -> Reading {
        if let Some(message) = request.message_in(self.about().name) {
            let name =
                message.body.json().filter(|_| message.is_understood).and_then(|data| data[0].as_str());
            return Reading::named(name.map(|name| vec![name.into()]));
        }
        let has =
            |wanted: &str| request.query().iter().any(|(name, _)| name.split('[').next() == Some(wanted));
        if request.action.channel != Channel::Http || request.action.method != "POST" || !has("EIO") {
            return Reading::Absent;
        }
        // With `j`, a server reads the body as a form that holds the packets in its field `d`.
        let Some(text) = request.body.and_then(SealedBody::text).filter(|_| !has("j")) else {
            return Reading::UNCLEAR;
        };
        let mut names = Vec::new();
        for packet in payload(text) {
            match packet {
                Packet::Control => {}
                Packet::Event(event) => names.push(event.name),
                Packet::Other => return Reading::UNCLEAR,
            }
        }
        let effect = if names.is_empty() { Effect::Control } else { Effect::Unknown };
        Reading::Clear(Calls::new(names, effect))
    }

    fn recognises_head(&self, request: &Request) -> bool {
        ["EIO", "transport"].iter().all(|wanted| request.query().iter().any(|(name, _)| name == wanted))
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        let header =
            |namespace: &str| Some((HeaderName::from_static("socket-io-namespace"), namespace.parse().ok()?));
        match packet(text) {
            Packet::Control if matches!(text, "2" | "3") => Some(Frame::Heartbeat),
            Packet::Control => Some(Frame::Control),
            Packet::Event(Event { namespace: "", data, .. }) => {
                Some(Frame::Call { payload: data.into(), header: None })
            }
            Packet::Event(Event { namespace, data, .. }) => Some(Frame::Call {
                payload: data.into(),
                header: Some(header(namespace.trim_end_matches(','))?),
            }),
            Packet::Other => None,
        }
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        payload.starts_with('[').then(|| format!("42{payload}"))
    }

    /// Only an event whose sender awaits an acknowledgement can be answered.
    fn refusal(&self, message: &str, Refusal { sentence, .. }: &Refusal) -> Option<Vec<String>> {
        let Packet::Event(Event { namespace, ack, .. }) = packet(message) else { return None };
        (!ack.is_empty())
            .then(|| vec![format!("43{namespace}{ack}{}", json!([{"error": sentence, "message": sentence}]))])
    }

    /// An acknowledgement would have to come in the answer to another request, so there is none.
    fn success(&self, request: &Request, _: &mut dyn Invent) -> Option<Success> {
        (request.is_post() && self.recognises_head(request)).then(|| Success::of("text/plain", "ok"))
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let Packet::Event(Event { namespace, ack, data, name }) = packet(message) else { return None };
        let result =
            invent.result(&name, &serde_json::from_str::<Vec<Value>>(data).ok()?.split_off(1).into());
        (!ack.is_empty()).then(|| vec![format!("43{namespace}{ack}{}", json!([result]))])
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let ack = || {
            let (number, data) = reply.split_at(reply.strip_prefix("43").and(reply.find('['))?);
            Some((number.to_owned(), serde_json::from_str(data).ok()?))
        };
        Vec::from_iter(ack())
    }
}

#[derive(Debug, PartialEq)]
pub enum Packet<'a> {
    /// A heartbeat, an upgrade, or joining or leaving a namespace.
    Control,
    Event(Event<'a>),
    /// An acknowledgement, binary data, or what can't be read.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Event<'a> {
    /// With its comma, as in `/chat,`. Empty for the main one.
    pub namespace: &'a str,
    /// The number under which the sender awaits an answer, if it does.
    pub ack: &'a str,
    /// A JSON array: the event's name, then its arguments.
    pub data: &'a str,
    pub name: String,
}

pub fn packet(text: &str) -> Packet<'_> {
    fn split_namespace(text: &str) -> (&str, &str) {
        text.split_at(if text.starts_with('/') {
            text.find(',').map_or(text.len(), |comma| comma + 1)
        } else {
            0
        })
    }
    let is_object = |text: &str| json::parse(text.as_bytes()).is_some_and(|json| json.is_object());
    match text.split_at_checked(2).map(|(kind, rest)| (kind, split_namespace(rest))) {
        _ if matches!(text, "1" | "2" | "3" | "5" | "6" | "2probe" | "3probe") => Packet::Control,
        // What comes with joining is the client's credential.
        Some(("40", (_, auth))) if auth.is_empty() || is_object(auth) => Packet::Control,
        Some(("41", (_, ""))) => Packet::Control,
        Some(("42", (namespace, rest))) => {
            let (ack, data) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
            let name = json::parse(data.as_bytes())
                .and_then(|json| json.as_array()?.first()?.as_str().map(str::to_owned));
            name.map_or(Packet::Other, |name| Packet::Event(Event { namespace, ack, data, name }))
        }
        _ => Packet::Other,
    }
}

/// The packets of a polling POST. U+001E separates them, or in revision 3 each follows its length.
pub fn payload(text: &str) -> Vec<Packet<'_>> {
    let (mut packets, mut rest) = (Vec::new(), text);
    while let Some((length, tail)) =
        rest.split_once(':').and_then(|(length, tail)| Some((length.parse().ok()?, tail)))
    {
        // Lengths count UTF-16 units or bytes, as the server likes, and these agree only on ASCII.
        let Some((first, tail)) =
            tail.split_at_checked(length).filter(|_| text.is_ascii() && !text.contains('\u{1e}'))
        else {
            return vec![Packet::Other];
        };
        packets.push(packet(first));
        rest = tail;
    }
    match (packets.is_empty(), rest.is_empty()) {
        (true, _) => text.split('\u{1e}').map(packet).collect(),
        (false, true) => packets,
        (false, false) => vec![Packet::Other],
    }
}
