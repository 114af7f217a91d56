//! Where the proxy's requests and messages meet the session's credentials.

use bytes::Bytes;
use http::{HeaderMap, header};
use tokio_tungstenite::tungstenite::Message as Frame;

use super::{Proxy, headers, server::exchange::Exchange, socket::message::SocketInfo};
use crate::{body::strict::SealedBody, credentials::Swap, gate::Payload, model::Target, protocol::Message};

impl Proxy {
    /// `None` in a session with no placeholders.
    fn swap_for<'a>(&'a self, target: &'a Target, path: &str) -> Option<Swap<'a>> {
        let credentials = &self.gate.session.credentials;
        credentials
            .has_placeholders()
            .then(|| credentials.swap_for(target, path, self.shared.dialer.is_secure(target)))
    }
}

/// Returns a parser for a body that has been decompressed already, so it ignores `Content-Encoding`.
fn parser(headers: &HeaderMap) -> impl Fn(Bytes) -> SealedBody + use<> {
    let types =
        headers.get_all(header::CONTENT_TYPE).iter().map(|value| (header::CONTENT_TYPE, value.clone()));
    let headers = HeaderMap::from_iter(types);
    move |bytes| SealedBody::new(&headers, bytes)
}

impl Exchange {
    fn swap(&self) -> Option<Swap<'_>> {
        self.proxy.swap_for(&self.origin.target, self.head.uri.path())
    }

    /// Whether its body must be read before it goes, to find a placeholder in it.
    pub(super) fn may_hold_a_placeholder(&self) -> bool {
        self.proxy.gate.session.credentials.has_placeholders() && !self.intake.is_empty()
    }

    pub(super) fn has_a_field_rule(&self) -> bool {
        self.swap().is_some_and(|swap| swap.wants_body())
    }

    pub(super) fn note_strays_in_head(&self) {
        let Some(swap) = self.swap() else { return };
        self.proxy
            .gate
            .session
            .note_strays(swap.strays_in_head(&self.head.uri, &self.head.headers), &self.action());
    }

    /// Of a body that is too large to be parsed, only what has been read is searched.
    pub(super) fn note_strays_in_body(&self) {
        let Some(swap) = self.swap().filter(|_| !self.intake.is_empty()) else { return };
        let mut strays = Vec::new();
        match self.intake.sealed(&self.head.headers) {
            Some(body) => strays = swap.strays_in_body(body.bytes(), &parser(&self.head.headers)),
            None => drop(self.each_chunk(&mut |chunk| strays.extend(swap.placeholders_in(chunk)))),
        }
        strays.sort_unstable();
        strays.dedup();
        self.proxy.gate.session.note_strays(strays, &self.action());
    }

    /// Only for a request that the gate has let go. Its head is swapped as it is sent.
    pub(super) fn put_credentials_in_body(&mut self) {
        let real = self.swap().filter(Swap::wants_body).and_then(|swap| {
            swap.body(self.intake.sealed(&self.head.headers)?.unpacked()?, &parser(&self.head.headers))
        });
        let Some(real) = real else { return };
        headers::take(&mut self.head.headers, &header::CONTENT_ENCODING);
        self.head
            .headers
            .get_mut(header::CONTENT_LENGTH)
            .into_iter()
            .for_each(|length| *length = real.len().into());
        self.intake.replace(real.into());
    }
}

impl SocketInfo {
    fn swap(&self) -> Option<Swap<'_>> {
        self.proxy.swap_for(&self.target, self.uri.path())
    }

    fn parser(&self, frame: &Frame) -> impl Fn(Bytes) -> SealedBody + use<> {
        let (protocol, is_text) = (self.protocol, frame.is_text());
        move |bytes| Message::read(protocol, bytes, is_text).body
    }

    pub(super) fn note_strays(&self, frame: &Frame) {
        let Some(swap) = self.swap() else { return };
        let strays = swap.strays_in_body(&frame.clone().into_data(), &self.parser(frame));
        self.proxy.gate.session.note_strays(strays, &self.action(&HeaderMap::new()));
    }

    /// Only for a message that the gate has let go. A binary one may hold lengths, so it stays as it is.
    pub(super) fn with_credentials(&self, frame: Frame) -> Frame {
        let Frame::Text(text) = &frame else { return frame };
        let real = self
            .swap()
            .and_then(|swap| String::from_utf8(swap.body(text.as_bytes(), &self.parser(&frame))?).ok());
        real.map_or(frame, Frame::text)
    }

    /// For a message from the site.
    pub(super) fn scrubbed(&self, frame: Frame) -> Frame {
        let credentials = &self.proxy.gate.session.credentials;
        match frame {
            _ if !credentials.guards(&self.target) => frame,
            Frame::Text(text) => Frame::text(credentials.scrubber().scrub_text(&text)),
            Frame::Binary(bytes) => Frame::binary(credentials.scrubber().scrub(&bytes)),
            Frame::Close(Some(mut close)) => {
                close.reason = credentials.scrubber().scrub_text(&close.reason).into();
                Frame::Close(Some(close))
            }
            other => other,
        }
    }
}
