//! One message from a client, read in the protocol that a policy gives its socket.

use std::borrow::Cow;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use super::{Calls, Invent, ProtocolId, Refusal, invent::Blank};
use crate::body::strict::{LIMIT, SealedBody};

/// How a `sockets` rule gates a socket, from the loosest way to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SocketKind {
    Unguarded,
    Speaks(ProtocolId),
    Listen,
}

impl SocketKind {
    /// Every kind, with the name that a policy gives it.
    pub fn all() -> Vec<(&'static str, Self)> {
        let spoken = ProtocolId::all().filter_map(|id| Some((id.about().socket_name?, Self::Speaks(id))));
        spoken.chain([("listen", Self::Listen), ("unguarded", Self::Unguarded)]).collect()
    }

    pub fn protocol(self) -> Option<ProtocolId> {
        if let Self::Speaks(id) = self { Some(id) } else { None }
    }
}

/// What a protocol makes of one message.
pub enum Frame<'a> {
    /// It only says that the client is there, so it may overtake other messages.
    Heartbeat,
    /// It opens or ends a connection or a subscription.
    Control,
    Call {
        /// The part that is shown, and that rules on fields see.
        payload: Cow<'a, str>,
        /// Anything else that distinguishes this call, such as a namespace, in the form of a header.
        header: Option<(HeaderName, HeaderValue)>,
    },
    /// Calls that have been read already. The payload is as above.
    Listed { payload: String, calls: Calls },
}

#[derive(Clone)]
pub struct Message {
    /// The protocol of its socket.
    pub protocol: Option<ProtocolId>,
    /// Whether that protocol understood it. If not, `body` is all of it.
    pub is_understood: bool,
    pub is_control: bool,
    pub is_heartbeat: bool,
    pub(super) calls: Option<Calls>,
    /// Stand-in headers, so that rules can treat the message as a request's body.
    pub headers: HeaderMap,
    pub body: SealedBody,
    whole: Bytes,
}

impl Message {
    pub fn read(protocol: Option<ProtocolId>, whole: Bytes, is_text: bool) -> Self {
        let text = str::from_utf8(&whole).ok().filter(|text| is_text && text.len() <= LIMIT);
        let frame = text.zip(protocol).and_then(|(text, protocol)| protocol.frame(text));
        let (is_understood, is_heartbeat) = (frame.is_some(), matches!(frame, Some(Frame::Heartbeat)));
        let is_control = is_heartbeat || matches!(frame, Some(Frame::Control));
        let (body, header, calls) = match frame {
            None => (whole.clone(), None, None),
            Some(Frame::Heartbeat | Frame::Control) => (Bytes::new(), None, None),
            Some(Frame::Call { payload: Cow::Borrowed(part), header }) => {
                (whole.slice_ref(part.as_bytes()), header, None)
            }
            Some(Frame::Call { payload: Cow::Owned(payload), header }) => (payload.into(), header, None),
            Some(Frame::Listed { payload, calls }) => (payload.into(), None, Some(calls)),
        };
        let content_type =
            HeaderValue::from_static(if is_text { "text/plain" } else { "application/octet-stream" });
        let headers = header.into_iter().chain([(header::CONTENT_TYPE, content_type)]).collect();
        let body = SealedBody::new(&headers, body);
        Self { protocol, is_understood, is_control, is_heartbeat, calls, headers, body, whole }
    }

    /// The protocol's own way of telling the client that this was not sent, if it has one.
    pub fn refusal(&self, error: &Refusal) -> Option<Vec<String>> {
        self.protocol.filter(|_| self.is_understood)?.refusal(str::from_utf8(&self.whole).ok()?, error)
    }

    /// The protocol's own way of telling the client that this succeeded. Empty if it awaits no reply.
    pub fn acknowledge(&self, invent: &mut dyn Invent) -> Vec<String> {
        let protocol = self.protocol.filter(|_| self.is_understood);
        let replies = protocol.zip(str::from_utf8(&self.whole).ok());
        replies.and_then(|(protocol, text)| protocol.acknowledge(text, invent)).unwrap_or_default()
    }

    /// The results in `replies`, each under the number of its call.
    pub fn results_in(&self, replies: &[String]) -> Vec<(String, serde_json::Value)> {
        let each = |protocol: ProtocolId| replies.iter().flat_map(move |reply| protocol.replies(reply));
        self.protocol.into_iter().flat_map(each).collect()
    }

    /// The numbers under which its calls will be answered, in order.
    pub fn awaited(&self) -> Vec<String> {
        self.results_in(&self.acknowledge(&mut Blank)).into_iter().map(|(number, _)| number).collect()
    }
}
